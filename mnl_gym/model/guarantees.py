"""What Han, Blanchet and Zhou guarantee for Algorithm 1, from how often a log showed each item."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Floats, Ints, floats
from mnl_gym.model.assortment import best_assortment
from mnl_gym.model.likelihood import Choices
from mnl_gym.model.pessimism import require_log
from mnl_gym.model.quantities import kappa


class PricedLog(Protocol):
    """What the bounds read of a `ChoiceLog`."""

    @property
    def data(self) -> Choices: ...

    @property
    def row_items(self) -> Ints: ...

    @property
    def features(self) -> Floats: ...

    @property
    def revenues(self) -> Floats | None: ...


class _Terms(NamedTuple):
    leading: float
    second: float
    top_revenue: float


def coverage_bound(log: PricedLog, theta: ArrayLike, capacity: int) -> float:
    """Proposition 1's bound on `item_coverage` of the best assortment S*: √K D / √(D* n*).

    D* is 1 plus the attractions of S*, D the largest such sum over the log's offers, and n* the
    fewest customers who saw an item of S*. The paper leaves out the √K, and without it the bound
    fails when attractions are small. It is infinite if an item of S* was never shown.

    Args:
        log: a `ChoiceLog` with revenues and no-purchases, whose items keep their features.
        theta: `(d,)` the true coefficients.
        capacity: the most items in S*. K is the number that it has.
    """
    return _terms(log, theta, capacity).leading


def gap_bound(log: PricedLog, theta: ArrayLike, capacity: int) -> float:
    """Corollary 1's bound on the revenue that Algorithm 1 loses: `coverage_bound` + K / (κ n*).

    As in the paper, it holds after Theorem 2's burn-in and up to constants and logarithms. The
    paper's revenues are at most 1, so the bound is multiplied by the largest.

    Args:
        log: a `ChoiceLog` with revenues and no-purchases, whose items keep their features.
        theta: `(d,)` the true coefficients.
        capacity: the most items in an assortment.
    """
    leading, second, top_revenue = _terms(log, theta, capacity)
    return top_revenue * (leading + second)


def _terms(log: PricedLog, theta: ArrayLike, capacity: int) -> _Terms:
    require_log(log)
    data, items, taste = log.data, log.row_items, floats("theta", theta, 1)
    if len(taste) != log.features.shape[1]:
        raise ValueError(f"theta has {len(taste)} entries, not {log.features.shape[1]}")
    if log.revenues is None:
        raise ValueError("the bound is about the best assortment, so the log needs revenues")
    if data.outside == -math.inf or data.forced.any():
        raise ValueError("the bound needs a log in which every customer could buy nothing")
    if not np.array_equal(data.features[data.rows], log.features[items]):
        raise ValueError("the bound needs items whose features are the same in every offer")

    utilities, sizes = log.features @ taste - data.outside, np.diff(data.starts)
    best, top_revenue = best_assortment(utilities, log.revenues, capacity), log.revenues.max()
    if len(best) == 0:
        return _Terms(0.0, 0.0, 0.0)
    fewest = np.bincount(items, data.visits.repeat(sizes), len(utilities))[best].min()
    least_kappa = kappa(utilities, max(capacity, int(sizes.max(initial=0))))
    if fewest == 0 or least_kappa == 0:
        return _Terms(math.inf, math.inf, float(top_revenue))
    v = np.exp(utilities)
    totals = 1 + np.bincount(np.arange(len(sizes)).repeat(sizes), v[items], len(sizes))
    leading = totals[data.visits > 0].max() * math.sqrt(len(best) / (1 + v[best].sum()) / fewest)
    return _Terms(float(leading), float(len(best) / (least_kappa * fewest)), float(top_revenue))
