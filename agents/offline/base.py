"""What the offline agents share: the evidence, from a replay or a whole log, and when to refit."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agents.shared.history import History, shown_features
from agents.shared.setup import Refit, growth_factor
from mnl_gym.agent import Observation, Problem, Unsupported
from mnl_gym.logs.log import ChoiceLog, checked
from mnl_gym.model.arrays import Floats, Ints, floats
from mnl_gym.model.assortment import optimum
from mnl_gym.model.likelihood import Choices
from mnl_gym.model.pessimism import distinct_rows
from mnl_gym.model.rules import at_most


class Evidence(NamedTuple):
    """A catalogue of N items, and what customers did."""

    data: Choices
    features: Floats  #: (N, d)
    revenues: Floats | None  #: (N,)
    seen: Floats  #: (N,) customers who were shown the item
    bought: Floats  #: (N,) those of them who bought it
    idle: Floats  #: (N,) those of them who bought nothing

    def items_of(self, features: Floats) -> Ints:
        """The catalogue's item with each row's features, or -1. Of twins, the one most seen."""
        if np.array_equal(features, self.features):
            return np.arange(len(features))
        order = np.argsort(self.seen, kind="stable")
        places = {tuple(self.features[item]): item for item in order}
        return np.array([places.get(tuple(row), -1) for row in features], np.int64)

    def shown(self, features: Floats) -> NDArray[np.bool_]:
        """Whether a customer saw each row, or the item of the catalogue that it stands for."""
        shown: NDArray[np.bool_] = np.append(self.seen > 0, False)[self.items_of(features)]
        if not np.array_equal(features, self.features):
            logged = set(map(tuple, distinct_rows(self.data).tolist()))
            shown |= np.array([tuple(row) in logged for row in features.tolist()], bool)
        return shown


class OfflineAgent(ABC):
    """Recommends the best assortment for the utilities that a subclass learns from the evidence.

    On a replay it learns again once the customers have grown by `refit`, and for the last step.
    """

    off_policy = True

    def __init__(self, problem: Problem, refit: Refit) -> None:
        if problem.controls_offers:
            raise Unsupported("this agent learns from a log and never explores; use OfflineMNL-v0")
        self._problem, self._outside = problem, math.log(problem.outside_weight)
        self._growth = growth_factor(refit)
        self._evidence: Evidence | None = None  # as of the last refit
        self._learned = 0  # the customers of the replay at that time
        self._offer: Ints | None = None
        self._start(None)

    @abstractmethod
    def _learn(self, evidence: Evidence) -> None:
        """Prepare whatever `_utilities` needs."""

    @abstractmethod
    def _utilities(self, evidence: Evidence, features: Floats) -> Floats:
        """A pessimistic utility for each row; -inf for one that must not be offered."""

    def fit(self, log: ChoiceLog) -> None:
        """Learn from `log`, in place of anything seen so far."""
        problem = self._problem
        if checked(log).features.shape != (problem.n_items, problem.dim):
            raise ValueError(
                f"the log's features have shape {log.features.shape}, but the agent was built for "
                f"{problem.n_items} items with {problem.dim} features"
            )
        data, sizes = log.data, np.diff(log.data.starts)
        offer = np.repeat(np.arange(len(sizes)), sizes)
        idle = np.maximum(data.visits - np.bincount(offer, data.bought, len(sizes)), 0.0)
        self._start(data)
        for tally, counts in zip(
            self._tallies, (data.visits[offer], data.bought, idle[offer]), strict=True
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
            self._refit(self._evidence.features, self._evidence.revenues)
        utilities = self._utilities(self._evidence, x)
        # Only -inf may become 0, which means never to offer the item.
        return np.where(utilities > -np.inf, np.exp(utilities.clip(-700, 700)), 0.0)

    def act(self, obs: Observation) -> Ints:
        customers = self._history.customers
        due = customers >= self._growth * self._learned or customers == self._problem.horizon - 1
        if self._evidence is None or (due and customers > self._learned):
            self._refit(obs["features"], obs["revenues"])
        assert self._evidence is not None
        if self._offer is None:
            utilities = self._utilities(self._evidence, obs["features"])
            capacity = self._problem.capacity
            self._offer = optimum(utilities, obs["revenues"], at_most(capacity), self._outside, 0.0)
        return self._offer.copy()

    def update(self, obs: Observation) -> None:
        shown, slot = shown_features(obs), obs["chosen_slot"]
        self._history.add(shown, slot)
        seen, bought, idle = self._tallies
        items = obs["offered"][: len(shown)]
        np.add.at(seen, items, 1.0)
        if slot < len(shown):
            bought[items[slot]] += 1.0
        else:
            np.add.at(idle, items, 1.0)

    def _start(self, logged: Choices | None) -> None:
        self._logged, self._history = logged, History(self._problem)
        self._tallies = np.zeros((3, self._problem.n_items))

    def _refit(self, features: Floats, revenues: Floats | None) -> None:
        self._learned = self._history.customers
        self._offer = None
        data = self._history.data
        if self._logged is None:  # a region may keep the counts, which later customers alter
            data = data._replace(bought=data.bought.copy(), visits=data.visits.copy())
        else:
            data = _joined(self._logged, data) if self._learned else self._logged
        evidence = Evidence(data, features, revenues, *self._tallies.copy())
        self._learn(evidence)
        self._evidence = evidence


def _joined(first: Choices, second: Choices) -> Choices:
    return Choices(
        np.concatenate((first.features, second.features)),
        np.concatenate((first.rows, second.rows + len(first.features))),
        np.concatenate((first.starts[:-1], second.starts + len(first.rows))),
        np.concatenate((first.bought, second.bought)),
        np.concatenate((first.visits, second.visits)),
        first.outside,
    )
