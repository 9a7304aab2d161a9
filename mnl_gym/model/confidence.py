"""Five confidence regions for utilities, each built from a `ChoiceLog`.

Every region has `lower(features)`, `upper(features)` and `interval(features)`, and fails with a
chance of at most `delta`. The two that are sets of θ also have `contains(theta)`. The published
ones assume features in the unit ball, so they are scaled by their largest norm; `theta_bound`
bounds ‖θ‖ in the log's own units.
"""

import math
from typing import Protocol

import numpy as np

from mnl_gym.model import pessimism
from mnl_gym.model.arrays import Floats, Ints, positive, probability, whole
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import Choices
from mnl_gym.model.mirror import every_round_constants, mirror_step, radius_2024, radius_2025
from mnl_gym.model.pessimism import (
    DELTA,
    RIDGE,
    BurnIn,
    distinct_rows,
    estimate,
    lcb_utilities,
    require_log,
    weak_ridge,
)
from mnl_gym.model.quantities import kappa_bound
from mnl_gym.model.regions import (
    Band,
    ConditionalBand,
    Ellipsoid,
    GradientSet,
    LikelihoodSet,
    Region,
)
from mnl_gym.model.seeds import stream

__all__ = [
    "DELTA",
    "RIDGE",
    "VANISHING_RIDGE",
    "Band",
    "BurnIn",
    "ConditionalBand",
    "Ellipsoid",
    "GradientSet",
    "LikelihoodSet",
    "Region",
    "distinct_rows",
    "every_round_constants",
    "gradient_set",
    "kappa_interval",
    "lcb_utilities",
    "lemma9_radius",
    "lemma9_ridge",
    "mirror_ellipsoid",
    "radius_2024",
    "radius_2025",
    "theorem1_interval",
    "tuned_interval",
    "weak_ridge",
]

#: Stands for no ridge. The paper's Section 4 takes "λ very close to 0".
VANISHING_RIDGE = 1e-8

#: Mirror descent takes a step for each customer, however they were counted.
MAX_MIRROR_CUSTOMERS = 20_000_000


class Log(Protocol):
    """What a region reads of a `ChoiceLog`."""

    @property
    def data(self) -> Choices: ...

    @property
    def features(self) -> Floats: ...


def tuned_interval(
    log: Log, delta: float = DELTA, *, ridge: float = RIDGE, n_bounds: int | None = None
) -> Band:
    """The large-sample interval: a normal quantile of standard errors, with a weak ridge.

    Args:
        log: a `ChoiceLog`.
        delta: the chance that the region fails.
        ridge: the reciprocal of a typical utility's prior variance.
        n_bounds: how many one-sided bounds share δ; by default both ends for every item.
    """
    require_log(log)
    bounds = 2 * len(log.features) if n_bounds is None else whole("n_bounds", n_bounds, 0)
    theta, hessian = estimate(log.data, weak_ridge(log.data, ridge))
    return Band(theta, pessimism.tuned_radius(bounds, delta), hessian)


def theorem1_interval(
    log: Log, delta: float = DELTA, *, ridge: float = 0.0, theta_bound: float | None = None
) -> ConditionalBand:
    """Han, Blanchet and Zhou's Theorem 1, for choices that are independent given the offers.

    The theorem's Hessian is at the truth. This one is at the estimate, so the radius is doubled,
    as in their Algorithm 1, and `burn_in` is an estimate too.

    Args:
        log: a `ChoiceLog`.
        delta: the chance that the region fails.
        ridge: λ. Any but 0 needs `theta_bound`.
        theta_bound: a bound on ‖θ‖, in the log's own units.
    """
    require_log(log)
    bias = 0.0
    if positive("ridge", ridge, or_zero=True):
        bias = math.sqrt(ridge) * _utility_bound(log, theta_bound)
    theta, hessian = estimate(log.data, (ridge or VANISHING_RIDGE) * _identity(log))
    radius = pessimism.theory_radius(len(distinct_rows(log.data)), delta, bias)
    return ConditionalBand(
        theta, radius, hessian, pessimism.burn_in(log.data, hessian, delta, bias)
    )


def kappa_interval(
    log: Log, delta: float = DELTA, *, theta_bound: float | None = None, kappa: float | None = None
) -> ConditionalBand:
    """Oh and Iyengar (2021): (5/κ) √log(N_eff/δ) ‖x‖ in the norm of V⁻¹, V the Gram matrix.

    Give `kappa`, or `theta_bound` for its worst case. The burn-in is λ_min(V) ≥ d²/κ⁴, in the
    form that Han, Blanchet and Zhou quote; the factor 5 is not checked against the source.

    Args:
        log: a `ChoiceLog`.
        delta: the chance that the region fails.
        theta_bound: a bound on ‖θ‖, in the log's own units.
        kappa: a lower bound on every p_i p_0.
    """
    require_log(log)
    data, unit = log.data, _identity(log)
    if kappa is None:
        bound = _utility_bound(log, theta_bound)
        if data.outside == -math.inf:
            raise ValueError("κ is 0 for a log that is conditional on a purchase")
        kappa = kappa_bound(bound, _widest(data), math.exp(data.outside))
    if not 1e-100 < positive("kappa", kappa, or_zero=True) <= 0.25:
        raise ValueError(f"kappa must be above 1e-100 and at most 1/4, not {kappa:g}")
    shown = data.features[data.rows]
    gram = (shown.T * np.repeat(data.visits, np.diff(data.starts))) @ shown
    gram += VANISHING_RIDGE * unit
    n_eff = max(len(distinct_rows(data)), 1)
    radius = 5 / kappa * math.sqrt(math.log(n_eff / probability("delta", delta)))
    least = max(np.linalg.eigvalsh(gram)[0] / unit[0, 0], VANISHING_RIDGE)
    burn_in = BurnIn(1 / math.sqrt(least), kappa**2 / len(unit))
    return ConditionalBand(estimate(data, VANISHING_RIDGE * unit).theta, radius, gram, burn_in)


def gradient_set(log: Log, delta: float = DELTA, *, theta_bound: float | None) -> GradientSet:
    """Lemma 9's set (26), after Perivier and Goyal (2022). It allows adaptive offers.

    Args:
        log: a `ChoiceLog`.
        delta: the chance that the region fails.
        theta_bound: a bound on ‖θ‖, in the log's own units.
    """
    require_log(log)
    data, bound = log.data, _utility_bound(log, theta_bound)
    dim = data.features.shape[1]
    ridge = lemma9_ridge(dim, bound) * _identity(log)
    radius = lemma9_radius(
        data.visits.sum(), dim, _widest(data), bound, probability("delta", delta)
    )
    return GradientSet(estimate(data, ridge).theta, radius, data, ridge)


def mirror_ellipsoid(
    log: Log, delta: float = DELTA, *, theta_bound: float | None, seed: int = 0
) -> Ellipsoid:
    """Lee and Oh (2025), Theorem 1: one pass of online mirror descent. It allows adaptive offers.

    Args:
        log: a `ChoiceLog`.
        delta: the chance that the region fails.
        theta_bound: a bound on ‖θ‖, in the log's own units.
        seed: shuffles the customers of a log of counts, which has no order. That needs offers that
            did not depend on earlier choices.
    """
    require_log(log)
    data, unit = log.data, _identity(log)
    bound = _utility_bound(log, theta_bound)
    step_size, ridge = every_round_constants(len(unit), bound)
    offers, slots = _customers(data, seed)
    theta, hessian = np.zeros(len(unit)), ridge * unit
    _descend(data, offers, slots, theta, hessian, step_size, unit, bound)
    radius = radius_2025(
        len(offers), len(unit), bound, step_size, ridge, probability("delta", delta)
    )
    return Ellipsoid(theta, radius, hessian)


def lemma9_ridge(dim: int, bound: float) -> float:
    """Lemma 9's λ, for features in the unit ball and ‖θ‖ ≤ `bound`.

    Args:
        dim: d, the number of features.
        bound: W.
    """
    return math.sqrt(dim / max(bound, 1e-12))


def lemma9_radius(customers: float, dim: int, capacity: int, bound: float, delta: float) -> float:
    """The right-hand side of (26), for features in the unit ball.

    Args:
        customers: n, those in the log.
        dim: d, the number of features.
        capacity: K, the most items in an offer.
        bound: W, the bound on ‖θ‖.
        delta: the chance that the set misses θ.
    """
    return (
        4 * math.sqrt(dim * (1 + bound)) * math.log(4 * capacity * max(customers, 1) * dim / delta)
    )


def _feature_bound(log: Log) -> float:
    norms = (np.linalg.norm(x, axis=1).max(initial=0.0) for x in (log.features, log.data.features))
    return float(max(norms)) or 1.0


def _identity(log: Log) -> Floats:
    """The identity matrix for features scaled into the unit ball, in the log's own units."""
    return _feature_bound(log) ** 2 * np.eye(log.features.shape[1])


def _utility_bound(log: Log, theta_bound: float | None) -> float:
    if theta_bound is None:
        raise ValueError("this region needs theta_bound, a bound on the norm of theta")
    return positive("theta_bound", theta_bound, or_zero=True) * _feature_bound(log)


def _widest(data: Choices) -> int:
    return int(np.diff(data.starts).max(initial=1))


def _customers(data: Choices, seed: int) -> tuple[Ints, Ints]:
    """Each customer's offer, and the slot that they bought: the offer's size for none."""
    if (data.visits % 1).any() or (data.bought % 1).any():
        raise ValueError("mirror descent takes one customer at a time, so weights must be whole")
    if data.visits.sum() > MAX_MIRROR_CUSTOMERS:
        raise ValueError(f"mirror descent serves at most {MAX_MIRROR_CUSTOMERS:,} customers")
    sizes = np.diff(data.starts)
    every = np.arange(len(sizes))
    owner = np.repeat(every, sizes)
    idle = data.visits - np.bincount(owner, data.bought, len(sizes))
    counts = np.concatenate((data.bought, idle)).astype(np.int64)
    offers = np.concatenate((owner, every)).repeat(counts)
    slots = np.concatenate((np.arange(len(owner)) - data.starts[owner], sizes)).repeat(counts)
    counted = (data.visits > 1).any()
    order = stream(seed, "mirror order").permutation(len(offers)) if counted else offers.argsort()
    return offers[order], slots[order]


@kernel
def _descend(
    data: Choices,
    offers: Ints,
    slots: Ints,
    theta: Floats,
    hessian: Floats,
    step_size: float,
    ball: Floats,
    bound: float,
) -> None:
    origin = np.zeros(len(theta))
    for t in range(len(offers)):
        rows = data.rows[data.starts[offers[t]] : data.starts[offers[t] + 1]]
        shown = np.empty((len(rows), len(theta)))
        for j in range(len(rows)):
            for a in range(len(theta)):
                shown[j, a] = data.features[rows[j], a]
        mirror_step(theta, hessian, shown, slots[t], data.outside, step_size, origin, ball, bound)
