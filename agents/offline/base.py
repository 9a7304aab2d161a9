"""What the offline agents share: the evidence, from a replay or a whole log, and when to refit."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym import ChoiceLog, Observation, Problem, Unsupported, confidence
from mnl_gym.model import Choices
from mnl_gym.toolkit import (
    Bools,
    Floats,
    History,
    Ints,
    Refit,
    Shop,
    Units,
    checked_log,
    floats,
    growth_factor,
)


class LogSummary(NamedTuple):
    """A catalogue of N items, and what customers did."""

    data: Choices
    features: Floats  #: (N, d)
    revenues: Floats | None  #: (N,)
    seen: Floats  #: (N,) customers who were shown the item
    bought: Floats  #: (N,) those of them who bought it, when they could have bought nothing
    idle: Floats  #: (N,) those of them who bought nothing

    def items_of(self, features: Floats) -> Ints:
        """The catalogue's item with each row's features, or -1. Of twins, the one most seen."""
        if np.array_equal(features, self.features):
            return np.arange(len(features))
        order = np.argsort(self.seen, kind="stable")
        places = {tuple(self.features[item]): item for item in order}
        return np.array([places.get(tuple(row), -1) for row in features], np.int64)

    def shown(self, features: Floats) -> Bools:
        """Whether a customer saw each row, or the item of the catalogue that it stands for."""
        shown: Bools = np.append(self.seen > 0, False)[self.items_of(features)]
        if not np.array_equal(features, self.features):
            logged = set(map(tuple, confidence.distinct_rows(self.data).tolist()))
            shown |= np.array([tuple(row) in logged for row in features.tolist()], bool)
        return shown


class OfflineAgent(ABC):
    """Recommends the best assortment for the utilities that a subclass learns from the evidence.

    On a replay it learns again once the customers have grown by `refit`, and for the last step.
    """

    off_policy = True

    def __init__(self, problem: Problem, refit: Refit) -> None:
        self._shop, self._problem = Shop(problem), problem
        if problem.controls_offers:
            raise Unsupported("this agent learns from a log and never explores; use OfflineMNL-v0")
        self._growth = growth_factor(refit)
        self._evidence: LogSummary | None = None  # as of the last refit
        self._learned = 0  # the customers of the replay at that time
        self._steps = 0  # the recommendations made
        self._scores: Floats | None = None  # the catalogue's utilities since that refit
        self._start(None)

    @abstractmethod
    def _learn(self, evidence: LogSummary) -> None:
        """Prepare whatever `_utilities` needs."""

    @abstractmethod
    def _utilities(self, evidence: LogSummary, features: Floats) -> Floats:
        """A pessimistic utility for each row; -inf for one that must not be offered."""

    def fit(self, log: ChoiceLog) -> None:
        """Learn from `log`, in place of anything seen so far."""
        problem = self._problem
        if checked_log(log).features.shape != (problem.n_items, problem.dim):
            raise ValueError(
                f"the log's features have shape {log.features.shape}, but the agent was built for "
                f"{problem.n_items} items with {problem.dim} features"
            )
        data, offer = log.data, log.row_situations
        idle = np.maximum(data.visits - np.bincount(offer, data.bought, len(log)), 0.0)
        freely_bought = data.bought * ~_forced(data)[offer]
        self._start(data)
        for tally, counts in zip(
            self._tallies, (data.visits[offer], freely_bought, idle[offer]), strict=True
        ):
            np.add.at(tally, log.row_items, counts)
        self._refit(log.features, log.revenues)

    def attractions(self, features: ArrayLike) -> Floats:
        """The pessimistic exp(utility) of each row of a catalogue, after `fit` or a replay."""
        x = floats("features", features, 2)
        if x.shape[1] != self._problem.dim:
            raise ValueError(f"features has {x.shape[1]} columns, not {self._problem.dim}")
        if self._evidence is None:
            raise ValueError("call fit(log) before attractions")
        if self._history.customers > self._learned:
            self._refit(*self._catalogue)
        utilities = self._utilities(self._evidence, self._coordinates(x))
        # Only -inf may become 0, which means never to offer the item.
        return np.where(utilities > -np.inf, np.exp(utilities.clip(-700, 700)), 0.0)

    def act(self, obs: Observation) -> Ints:
        features, revenues, _ = self._shop.catalogue(obs)
        customers, self._steps = self._history.customers, self._steps + 1
        last = max(self._steps, customers + 1) == self._problem.horizon
        due = last or customers >= self._growth * self._learned
        if self._evidence is None or (due and customers > self._learned):
            self._refit(features, revenues)
        assert self._evidence is not None
        if self._scores is None:
            self._scores = self._utilities(self._evidence, self._coordinates(features))
        return self._shop.best(obs, self._scores)

    def update(self, obs: Observation) -> None:
        items, shown, slot = self._shop.customer(obs)
        self._history.add(shown, slot)
        seen, bought, idle = self._tallies
        np.add.at(seen, items, 1.0)
        if slot < len(items):
            bought[items[slot]] += 1.0
        else:
            np.add.at(idle, items, 1.0)

    def _coordinates(self, features: Floats) -> Floats:
        """Features as `_learn` and `_utilities` get them."""
        return features

    def _start(self, logged: Choices | None) -> None:
        self._logged, self._history = logged, History(self._problem)
        self._tallies = np.zeros((3, self._problem.n_items))

    def _refit(self, features: Floats, revenues: Floats | None) -> None:
        self._catalogue, self._scores = (features, revenues), None
        self._learned, data = self._history.customers, self._history.data
        if self._logged is None:  # a region may keep the counts, which later customers alter
            data = data._replace(bought=data.bought.copy(), visits=data.visits.copy())
        else:
            data = _joined(self._logged, data) if self._learned else self._logged
        features = self._coordinates(features)
        data = data._replace(features=self._coordinates(data.features))
        evidence = LogSummary(data, features, revenues, *self._tallies.copy())
        self._learn(evidence)
        self._evidence = evidence


class LinearAgent(OfflineAgent):
    """An offline agent that estimates θ. Its `_learn` sets `_mean`.

    If `unit_free`, it works in the coordinates of `Units`, where an offset costs no precision.
    """

    def __init__(self, problem: Problem, refit: Refit, unit_free: bool) -> None:
        super().__init__(problem, refit)
        self._units, self._mean = Units(problem, unit_free), np.zeros(problem.dim)

    @property
    def theta(self) -> Floats:
        """The estimate as of the last refit."""
        return self._units.coefficients(self._mean)

    def _coordinates(self, features: Floats) -> Floats:
        return self._units.coordinates(features)


def _forced(data: Choices) -> Bools:
    return data.forced if len(data.forced) else np.zeros(len(data.visits), np.bool_)


def _joined(first: Choices, second: Choices) -> Choices:
    return Choices(
        np.concatenate((first.features, second.features)),
        np.concatenate((first.rows, second.rows + len(first.features))),
        np.concatenate((first.starts[:-1], second.starts + len(first.rows))),
        np.concatenate((first.bought, second.bought)),
        np.concatenate((first.visits, second.visits)),
        first.outside,
        np.concatenate((_forced(first), _forced(second))),
    )
