"""What is recorded of a run, round by round."""

from dataclasses import dataclass
from functools import cache
from itertools import compress, count
from operator import itemgetter, ne
from typing import Any

import numpy as np

from mnl_gym.agent import Problem
from mnl_gym.model.arrays import Floats, Ints

#: The keys that every environment's `info` has. Any other number in it is an extra measure.
_STANDARD = {"regret", "cumulative_regret", "expected_revenue", "exact"}
_NUMBER = (float, int, np.floating, np.integer, np.bool_)


@dataclass(frozen=True)
class Run:
    """What `run` returns. Each array has an entry for each round that was played."""

    regret: Floats
    reward: Floats
    seconds: Floats  #: the agent's time, compiling excluded
    exact: bool  #: False where regret is against a fitted model, not the truth
    benchmark: Floats  #: regret plus expected revenue; NaN if `info` has no "expected_revenue"
    switches: Floats  #: 1 where the offer differs from the one before
    extras: dict[str, Floats]  #: each other number in `info`; 0 in a round that lacks it
    dropped_share: float  #: of the items that the agent asked for; NaN if none can be dropped
    #: The distance of the agent's `theta` from the truth after some rounds, if both have one.
    theta_error: dict[int, float]

    @property
    def loss(self) -> float:
        """The share of the best revenue that was lost."""
        return _share(self.regret.sum(), self.benchmark.sum())

    @property
    def late_loss(self) -> float:
        """The same over the last fifth of the rounds."""
        return _share(self.regret[self.late].sum(), self.benchmark[self.late].sum())

    @property
    def late(self) -> slice:
        """The last fifth of the rounds."""
        return slice(len(self.regret) * 4 // 5, None)


@cache
def checkpoints(horizon: int) -> Ints:
    """At most 150 rounds, counted from 1, that cover a linear axis and a logarithmic one."""
    rounds = np.concatenate([np.linspace(0, horizon, 101)[1:], np.geomspace(1, horizon, 50)])
    return np.unique(rounds.round().clip(1).astype(np.int64))


class Ledger:
    """Gathers rounds in a list and files them many at a time, which is quicker than one by one."""

    def __init__(self, problem: Problem) -> None:
        #: For each round in turn: the agent's seconds, the reward, `info` and the offer as a list.
        self.pending: list[Any] = []
        self._problem, self._filed = problem, 0
        self._columns = np.zeros((5, problem.horizon))
        self._extras: dict[str, Floats] = {}
        self._offer: list[Any] | None = None
        self._items_offered = 0

    def file(self) -> None:
        """Move the pending rounds into arrays."""
        if not self.pending:
            return
        seconds, rewards, infos, offers = (self.pending[k::4] for k in range(4))
        self.pending.clear()
        rounds = slice(self._filed, self._filed + len(infos))
        self._filed = rounds.stop
        try:
            regrets = list(map(itemgetter("regret"), infos))
        except KeyError:
            raise ValueError("the environment's step must put 'regret' in its info") from None
        revenues = [info.get("expected_revenue", np.nan) for info in infos]
        for row, values in enumerate((regrets, rewards, seconds, revenues)):
            self._columns[row, rounds] = np.fromiter(values, np.float64, len(infos))
        self._columns[4, rounds][self._switches(offers)] = 1.0

        for key in set().union(*infos) - _STANDARD:
            values = [info.get(key) for info in infos]
            if any(isinstance(value, _NUMBER) for value in values):
                column = self._extras.setdefault(str(key), np.zeros(self._problem.horizon))
                column[rounds] = [value if isinstance(value, _NUMBER) else 0 for value in values]
        if "dropped" in self._extras:
            padding = self._problem.n_items
            self._items_offered += sum(len(offer) - offer.count(padding) for offer in offers)

    def close(self, last_seconds: float, exact: bool, theta_error: dict[int, float]) -> Run:
        """The run, whose last round also gets the seconds that the agent took after it."""
        self.file()
        regret, reward, seconds, revenue, switches = self._columns[:, : self._filed]
        seconds[-1] += last_seconds
        extras = {key: self._extras[key][: self._filed] for key in sorted(self._extras)}
        dropped = extras["dropped"].sum() if "dropped" in extras else np.nan
        return Run(
            regret=regret,
            reward=reward,
            seconds=seconds.clip(0),
            exact=exact,
            benchmark=regret + revenue,
            switches=switches,
            extras=extras,
            dropped_share=_share(dropped, dropped + self._items_offered),
            theta_error=theta_error,
        )

    def _switches(self, offers: list[list[Any]]) -> list[int]:
        """The places of the offers that hold other items than the one before."""
        before = [offers[0] if self._offer is None else self._offer, *offers]
        self._offer, padding = offers[-1], self._problem.n_items
        unequal = compress(count(), map(ne, offers, before))
        return [t for t in unequal if {*offers[t], padding} != {*before[t], padding}]


def _share(part: float, total: float) -> float:
    return float(part / total) if total else 0.0
