"""`OfflineMNL-v0`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.agent import Observation
from mnl_gym.envs.actions import INVALID, as_items, bad_action, read_offer
from mnl_gym.envs.customers import purchase
from mnl_gym.envs.market import Info, Market, Step
from mnl_gym.envs.observation import nothing_offered, observation
from mnl_gym.envs.settings import Settings, check_function, largest_norm
from mnl_gym.envs.tasks import with_task
from mnl_gym.logs.log import ChoiceLog, checked
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import feature_shape, newton_fit
from mnl_gym.model.seeds import stream

LoggingPolicy = Callable[[int, np.random.Generator], ArrayLike]

#: The most visits in a replayed log, and the most rows in a simulated one. All are in memory.
MAX_VISITS = 20_000_000


class OfflineMNL(Market):
    """Replays a log, one visit a step. The action is a recommendation, and changes no data.

    Model: the log's. Without `log`, each reset simulates one, in which
        `logging_policy(round, generator)` makes the offers; by default K items at random.
        A situation with a count or a whole weight is replayed once for each of its customers.
    Keywords: those of a fixed market or mixture with no rules, `log` and `logging_policy`.
    Regret: of the recommendation, against the true model if the log is simulated or `theta` is
        given. Otherwise against a fit to the whole log, and `info["exact"]` is false.
    """

    id = "OfflineMNL-v0"

    def __init__(self, *, render_mode: str | None = None, **keywords: Any) -> None:
        super().__init__(render_mode=render_mode, **keywords)
        problem, simulated = self.problem, self._simulated
        if problem.has_rules or self._instance.moves or self.settings.choice_model:
            raise ValueError(
                "a replay has one fixed logit, so it takes no available, stock, groups or "
                "choice_model, and nothing by round; record such a market with RecordLog"
            )
        most = MAX_VISITS // problem.capacity if simulated else len(self._situations)
        if problem.horizon > most:
            raise ValueError(f"horizon is {problem.horizon:,}, but the log's limit is {most:,}")
        slots = self._slots if simulated else max(1, int(self.log.sizes.max()))
        self._declare(replace(problem, controls_offers=False), slots)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        obs, info = super().reset(seed=seed, options=options)
        return obs, info | {"exact": self.exact}

    def step(self, action: ArrayLike) -> Step:
        problem, supply = self.problem, self.supply
        if self.key < 0 or self.round >= problem.horizon:
            raise gym.error.ResetNeeded("call reset before step, and when the log has run out")
        items = np.empty(problem.capacity, np.int64)
        size = read_offer(as_items(action, problem), problem.n_items, items)
        if size == INVALID:
            raise bad_action(action, problem)

        log, data = self.log, self.log.data
        assert log.row_revenues is not None
        situation, pick = self._situations[self.round], self._picks[self.round]
        rows = slice(data.starts[situation], data.starts[situation + 1])
        shown = rows.stop - rows.start
        offered, x, r, choice, slot = nothing_offered(problem, self._slots)
        offered[:shown], r[:shown] = log.row_items[rows], log.row_revenues[rows]
        x[:shown] = data.features[data.rows[rows]]
        reward = 0.0
        if pick >= 0:
            choice, slot, reward = offered[pick], pick, r.item(pick)

        info = self._score(self.truth.expected_revenue(items[:size], supply.revenues))
        self._last = (offered.copy(), choice, supply.revenues)
        obs = observation(supply.features, supply.revenues, offered, x, r, choice, slot)
        return obs, reward, False, self.round >= problem.horizon, info | {"exact": self.exact}

    def _settle(self, keywords: dict[str, Any]) -> Settings:
        keywords = with_task(self.id, keywords)
        log: ChoiceLog | None = keywords.pop("log", None)
        self._simulated = log is None
        self.exact = log is None or keywords.get("theta") is not None
        if log is not None:
            _check_replay(log, keywords)
            self._take_up(log)
            keywords = _keywords_of(log, len(self._situations), keywords)
        self._policy: LoggingPolicy | None = keywords.pop("logging_policy", None)
        if self._policy is not None:
            check_function("logging_policy", self._policy, "round", "generator")
        mixed = {"weights", "n_classes"} & keywords.keys()
        return Settings("mixture" if mixed else "linear", **keywords)

    def _take_up(self, log: ChoiceLog) -> None:
        """List each visit's situation, and the slot that it bought from, or -1."""
        self.log, data = log, log.data
        rows = np.repeat(np.arange(len(data.bought)), data.bought.astype(np.int64))
        buyers = log.row_situations[rows]
        idle = data.visits.astype(np.int64) - np.bincount(buyers, minlength=len(log))
        situations = np.concatenate((buyers, np.repeat(np.arange(len(log)), idle)))
        picks = np.concatenate((rows - data.starts[buyers], np.full(idle.sum(), -1)))
        # Counts do not say who came first, and all the buyers in a row would mislead a learner.
        order = np.argsort(situations + 0.5 * stream(0, "replay order").random(len(picks)))
        self._situations, self._picks = situations[order], picks[order]

    def _begin(self, episode: int) -> None:
        if not self._simulated:
            return
        problem, generator = self.problem, stream(episode, "logging policy")
        n, k, rounds = problem.n_items, problem.capacity, problem.horizon
        propensities = None
        if self._policy is None:
            offered = _random_offers(generator.random((rounds, k)), n)
            if chance := 1 / math.comb(n, k):  # it can round to zero
                propensities = np.full(rounds, chance)
        else:
            offered = np.empty((rounds, k), np.int64)
            for t in range(rounds):
                offer = self._policy(t, generator)
                if read_offer(as_items(offer, problem), n, offered[t]) == INVALID:
                    raise ValueError(f"logging_policy in round {t}: {bad_action(offer, problem)}")
        truth = self.truth
        choices = _serve_all(offered, truth.utilities, truth.weights, truth.outside, self.key)
        self._take_up(
            ChoiceLog.from_arrays(
                self.features,
                offered,
                choices,
                self.revenues,
                propensities=propensities,
                outside_weight=problem.outside_weight,
            )
        )


def log_bounds(log: ChoiceLog) -> dict[str, Any]:
    """A `Problem`'s bounds that cover a log's rows and its catalogue."""
    revenues = [r.max() for r in (log.row_revenues, log.revenues) if r is not None]
    return {
        "feature_bound": max(largest_norm(log.data.features), largest_norm(log.features)) or 1.0,
        "revenue_bound": float(max(revenues, default=0.0)) or 1.0,
    }


def _check_replay(log: object, keywords: dict[str, Any]) -> None:
    log = checked(log)
    for name in ("features", "revenues", "outside_weight", "logging_policy", "redraw_instance"):
        if keywords.get(name) is not None and keywords[name] is not False:
            raise ValueError(f"{name} cannot be given with log, which has settled it")
    if log.revenues is None:
        raise ValueError("log has no revenues; give read_log a revenue= column")
    if log.purchases_only:
        raise ValueError(
            "log holds purchases only, so agents would learn that everyone buys; use "
            "mnl_gym.recommend or mnl_gym.simulator, which take a no_purchase_rate"
        )
    if (log.data.visits % 1).any() or (log.data.bought % 1).any():
        raise ValueError("log has fractional weights, and a replay needs whole customers")
    if log.data.visits.sum() > MAX_VISITS:
        raise ValueError(
            f"log has {log.data.visits.sum():,.0f} visits; the limit is {MAX_VISITS:,}"
        )


def _keywords_of(log: ChoiceLog, visits: int, given: dict[str, Any]) -> dict[str, Any]:
    """The `given` keywords, with the catalogue, bounds and fitted model of a user's log."""
    own: dict[str, Any] = {
        "features": log.features,
        "revenues": log.revenues,
        "horizon": visits,
        "outside_weight": math.exp(log.data.outside),
        **log_bounds(log),
    }
    keywords = own | {name: value for name, value in given.items() if value is not None}
    for name, least in log_bounds(log).items():
        if keywords[name] < least:
            raise ValueError(f"{name} is {keywords[name]:g}, but the log's rows reach {least:g}")
    if "theta" not in keywords:
        ridge = 1e-4 * feature_shape(log.data.features)
        keywords["theta"] = newton_fit(log.data, ridge, np.zeros(len(ridge)))[0]
    return keywords


@kernel
def _random_offers(draws: Floats, n_items: int) -> Ints:
    """Distinct items for each row of uniform `draws`, by the first steps of a shuffle."""
    offers, deck = np.empty(draws.shape, np.int64), np.arange(n_items)
    for t in range(len(draws)):
        for k in range(draws.shape[1]):
            other = k + int(draws[t, k] * (n_items - k))
            deck[k], deck[other] = deck[other], deck[k]
            offers[t, k] = deck[k]
    return offers


@kernel
def _serve_all(offers: Ints, utilities: Floats, weights: Floats, outside: float, key: int) -> Ints:
    """What each customer buys. The offers are left sorted."""
    n_items = utilities.shape[1]
    choices = np.full(len(offers), n_items)
    for t in range(len(offers)):
        items = offers[t, : read_offer(offers[t], n_items, offers[t])]
        slot = purchase(utilities, weights, items, outside, key, t)
        if slot < len(items):
            choices[t] = items[slot]
    return choices
