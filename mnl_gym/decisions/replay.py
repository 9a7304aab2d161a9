"""Estimates of a policy's revenue from the logged visits that saw what it offers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from mnl_gym.decisions.outlook import Interval, Outlook
from mnl_gym.decisions.plan import Plan
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.shares import by_offer
from mnl_gym.model.arrays import Floats, Ints

#: An estimate that rests on fewer visits, or fewer independent groups of them, is refused.
MIN_VISITS, MIN_GROUPS = 10, 3


class NoSupport(ValueError):
    """The log cannot answer by this method."""


@dataclass(frozen=True)
class Value:
    """One method's estimate."""

    revenue: float  #: from one visitor
    interval: Interval
    effective_visits: float | None  #: Kish's effective sample size; the model uses every visit


class Replay:
    """The visits that agree with a plan, where a sale of each logged row earns `revenues`."""

    def __init__(self, log: ChoiceLog, outlook: Outlook, plan: Plan, revenues: Floats) -> None:
        self._log, self._outlook, self._plan, self._revenues = log, outlook, plan, revenues
        self._offers = offers = outlook.exam.offers
        self._kinds = np.array([offers.find(outlook.shelf.logged[a]) for a in plan.assortments])
        mix = np.bincount(plan.lotteries, log.data.visits) @ plan.chances / log.data.visits.sum()
        if unseen := mix[self._kinds < 0].sum():
            share = f", on {100 * unseen:.3g}% of its visits" if len(mix) > 1 else ""
            raise NoSupport(f"the log never shows exactly what the policy offers{share}")
        drawn = plan.chances.tocoo()
        #: (n,) the policy's chance of making the logged offer
        self._agreement = self._as_logged(drawn.data, drawn.row, drawn.col, plan.lotteries)

    def estimate(self, method: str, level: float) -> Value:
        """By "replay", "snips" or "dr", each of which gives a visit an importance weight."""
        data, weights = self._log.data, self._weights(method)
        total = float(weights @ data.visits)
        earned = by_offer(data, data.bought * self._revenues)
        # Each customer adds `offset + weight * revenue` to the estimate's error.
        if method == "dr":
            offset, total = self._predicted(weights), float(data.visits.sum())
            value = float(offset @ data.visits + weights @ earned) / total
            offset -= value
        else:
            value = float(weights @ earned) / total
            offset = -weights * value
        squares = by_offer(data, data.bought * self._revenues**2)
        variance = float(
            offset**2 @ data.visits + 2 * (offset * weights) @ earned + weights**2 @ squares
        )
        noises = self._outlook.exam.noises
        variance *= noises[0].scale
        freedom = effective = self._effective(weights)
        for groups in (each for noise in noises for each in noise.groupings):
            sizes = np.bincount(groups, weights * data.visits)
            if (count := np.count_nonzero(sizes)) < MIN_GROUPS:
                raise NoSupport(
                    f"the policy matches {count} independent groups of visits, and {MIN_GROUPS} "
                    "are needed"
                )
            scores = np.bincount(groups, offset * data.visits + weights * earned)
            variance = max(variance, np.sum(scores**2 / (1 - sizes / sizes.sum())))
            freedom = min(freedom, max(sizes.sum() ** 2 / (sizes @ sizes), 2.0))

        # A few visits can all earn the same. One more at each extreme keeps the interval honest.
        top = float(self._revenues[np.repeat(weights > 0, self._log.sizes)].max(initial=0.0))
        value = min(max(value, 0.0), top)
        error = math.sqrt(
            max(variance, 0) / total**2 + (value**2 + (top - value) ** 2) / effective**2
        )
        reach = float(stdtrit(freedom - 1, 0.5 + level / 2)) * error
        return Value(value, (max(value - reach, 0.0), min(value + reach, top)), effective)

    def _weights(self, method: str) -> Floats:
        visits, chances = self._log.data.visits, self._log.propensities
        if method == "replay":
            chances = self._frequencies()
        elif chances is None:
            raise NoSupport("the log has no propensities")
        weights = np.where(visits > 0, self._agreement / chances, 0.0)
        if (effective := self._effective(weights)) < MIN_VISITS * (1 - 1e-9):
            raise NoSupport(
                f"the policy matches {effective:.3g} effective visits, and {MIN_VISITS} are needed"
            )
        # Weights average 1 if the propensities are right and the logger could always have agreed.
        gaps = visits * (weights - 1)
        if abs(gaps.sum()) > 5 * math.sqrt(gaps @ gaps) + 1e-6 * visits.sum():
            raise NoSupport(
                f"the importance weights average {weights @ visits / visits.sum():.3g}, not 1, so "
                "some of the policy's offers had no chance in the log, or the propensities are "
                "wrong"
            )
        return weights

    def _frequencies(self) -> Floats:
        """`(n,)` how often the logged offer was made, to visitors like this one if they differ."""
        kinds, visits, chances = self._offers.kinds, self._log.data.visits, self._log.propensities
        used = np.isin(kinds, self._kinds)
        if chances is not None and not self._offers.agree(chances)[used].all():
            raise NoSupport("an offer's propensity changes from visit to visit")
        matches = np.count_nonzero(self._agreement) // len(self._kinds)
        alike = self._outlook.crowd.reduced(int(np.clip(matches // 20, 1, 32))).of_situation
        cells = np.unique(kinds * (alike.max() + 1) + alike, return_inverse=True)[1]
        seen, came = np.bincount(cells, visits)[cells], np.bincount(alike, visits)[alike]
        return np.asarray(seen.clip(min=1e-300) / came.clip(min=1e-300))

    def _effective(self, weights: Floats) -> float:
        visits, scale = self._log.data.visits, self._outlook.exam.noises[0].scale
        return float((weights @ visits) ** 2 / (weights**2 @ visits or 1.0) / scale)

    def _predicted(self, weights: Floats) -> Floats:
        """`(n,)` the model's revenue for the policy, less the weighted one for the logged offer."""
        outlook = self._outlook
        showings, cells, cell, chances = self._plan.showings(outlook.crowd, self._log.data.visits)
        values = chances * outlook.forecast.revenues(showings)
        logged = self._as_logged(values, cell, showings.which, cells)
        ratio = np.divide(weights, self._agreement, np.zeros(len(cells)), where=weights > 0)
        return np.asarray(np.bincount(cell, values)[cells] - ratio * logged)

    def _as_logged(self, values: Floats, rows: Any, which: Any, own: Ints) -> Floats:
        """`(n,)` the sum of the `values` in each situation's `own` row that are for its offer."""
        shape = own.max() + 1, len(self._offers.visits)
        table = csr_array((values, (rows, self._kinds[which].clip(min=0))), shape)
        return np.asarray(table[own, self._offers.kinds]).ravel()
