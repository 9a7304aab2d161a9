"""`sup-linear-mnl-fast`: SupLinearMNL's independent bins and levels, in time polynomial in N and K.

A level tests one assortment in place of all: the best for the earlier levels' upper bounds, raised
by `boost` times this level's widths. If that set is wide it is offered, and the round joins this
level's bin. If it is narrow, no other set can be both wide and good, so the level updates the
bounds, eliminates items and passes the round on. docs/sup-linear-mnl-fast.md has the argument.

Assumes: contexts that do not depend on past outcomes, for the bins to be independent.
"""

import math

import numpy as np

from agents.shared.estimate import REFIT
from agents.shared.setup import Refit
from agents.shared.sup.levels import Levelled
from agents.shared.sup.width import attractions, curvature_terms, set_width
from mnl_gym.agent import Problem
from mnl_gym.model.arrays import Floats, Ints, positive
from mnl_gym.model.assortment import optimum, replace_least
from mnl_gym.model.choice import revenue_of
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import add_round
from mnl_gym.model.linalg import add_scaled
from mnl_gym.model.rules import at_most

GRID = {"radius": (0.125, 0.18, 0.25, 0.35), "ridge": (0.05, 0.12, 0.3, 0.7)}

#: Level 1's threshold. With the default constants an empty bin is a few times wider.
_WIDEST = 2.0


class SupLinearMnlFast(Levelled):
    """Elimination of items by levels.

    `radius` is an item's width w in standard errors. Each level's threshold is the last one's
    divided by `ratio`, and it eliminates at `margin` times its threshold.
    """

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        radius: float = 0.25,
        boost: float = 4.0,
        ridge: float = 0.3,
        margin: float = 0.5,
        ratio: float = math.sqrt(2),
        refit: Refit = REFIT,
    ) -> None:
        self._radius, self._margin = positive("radius", radius), positive("margin", margin)
        self._boost, self._ratio = positive("boost", boost, or_zero=True), positive("ratio", ratio)
        if ratio < 1.1:
            raise ValueError(f"ratio must be at least 1.1, not {ratio!r}")
        # As in Algorithm 3, the last threshold is at most 1/√T.
        levels = 1 + math.ceil(math.log(_WIDEST * math.sqrt(problem.horizon), ratio))
        super().__init__(problem, levels, ridge, True, refit)

    def _begin(self, features: Floats, revenues: Floats) -> None:
        n = len(revenues)
        #: The survivors, and for each its features, revenue, upper bound and that bound's weight.
        self._items, self._features, self._revenues = np.arange(n), features.copy(), revenues
        self._upper, self._precision = np.zeros(n), np.zeros(n)

    def _visit(self, level: int, features: Floats) -> Ints | None:
        own, capacity, outside = self.bins[level], self._problem.capacity, self._outside
        threshold = _WIDEST / self._ratio ** (level - 1)
        w = own.widths(self._features, self._radius)
        offer, width = _candidate(self._upper, w, self._boost, self._revenues, capacity, outside)
        if width > threshold:
            return self._items[offer]
        _average_in(self._upper, self._precision, own.utilities(self._features), w)
        if level == self._levels:
            self._final = self._items[
                optimum(self._upper, self._revenues, at_most(capacity), outside, 0.0)
            ]
            return None
        kept = survivors(self._upper, self._revenues, capacity, outside, self._margin * threshold)
        if len(kept) < len(self._items):
            self._items, self._revenues = self._items[kept], self._revenues[kept]
            self._upper, self._precision = self._upper[kept], self._precision[kept]
            self._features = self._features.take(kept, axis=0)
        return None

    def _inform(self, level: int, shown: Floats) -> None:
        # The level before serves as the pilot: its estimate owes nothing to this bin.
        pilot = self.bins[level - 1].estimate.theta
        add_round(self.bins[level].information, 1.0, shown, 0, pilot, self._outside)


@kernel
def _candidate(
    upper: Floats, w: Floats, boost: float, revenues: Floats, capacity: int, outside: float
) -> tuple[Ints, float]:
    """The best assortment for the utilities `upper + boost * w`, and its width (7)."""
    raised = upper.copy()
    add_scaled(raised, boost, w)
    items = optimum(raised, revenues, at_most(capacity), outside, 0.0)
    weights = attractions(upper[items], outside)
    shares, peaks = curvature_terms(weights, w[items])
    return items, set_width(shares, weights, peaks, np.arange(len(items)))


@kernel
def _average_in(upper: Floats, precision: Floats, utilities: Floats, w: Floats) -> None:
    """Make each bound the mean of the levels' own, weighted by 1/w²; so it holds if they all do."""
    for i in range(len(w)):
        weight = 1.0 / max(w[i] * w[i], 1e-200)  # a row of zeros has no width
        precision[i] += weight
        upper[i] += weight / precision[i] * (utilities[i] + w[i] - upper[i])


@kernel
def survivors(
    utilities: Floats, revenues: Floats, capacity: int, outside: float, margin: float
) -> Ints:
    """The items that are in a set earning at least τ, and earn τ themselves; τ = best - `margin`.

    A set earns τ if its gains v(r - τ) add up to τ, so an item's best company is the K - 1 largest
    gains. An item that is among those itself is counted twice, but survives either way.
    """
    best = optimum(utilities, revenues, at_most(capacity), outside, 0.0)
    tau = revenue_of(utilities, revenues, best, outside, 0.0) - max(margin, 1e-12)
    gains = attractions(utilities, outside)
    largest, holders = np.zeros(capacity), np.zeros(capacity, np.int64)
    for i in range(len(gains)):
        gains[i] *= revenues[i] - tau
        if gains[i] > largest[0]:
            replace_least(largest, holders, gains[i], i)
    needed = tau
    for k in range(1, capacity):  # the heap's root is the K-th largest
        needed -= largest[k]
    kept, count = np.empty(len(gains), np.int64), 0
    for i in range(len(gains)):
        if gains[i] >= needed and revenues[i] >= tau:
            kept[count] = i
            count += 1
    return kept[:count]
