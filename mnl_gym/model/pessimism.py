"""The mathematics of Han, Blanchet and Zhou's Algorithm 1: a lower bound on each item's utility."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from mnl_gym.model.arrays import Floats, Ints, flags, floats, positive, probability, whole
from mnl_gym.model.likelihood import Choices, feature_shape, newton_fit
from mnl_gym.model.linalg import cholesky, widths

#: The chance that any bound fails.
DELTA = 0.05

#: As a prior, this ridge gives a typical item's utility a standard deviation of 10.
RIDGE = 0.01


class RidgeFit(NamedTuple):
    """A penalised maximum-likelihood estimate."""

    theta: Floats
    hessian: Floats  #: H_D(θ) plus the ridge


class BurnIn(NamedTuple):
    """Theorem 1's condition, `width <= limit`."""

    width: float  #: the largest standard error of a shown row's utility, the paper's ζ
    limit: float

    @property
    def met(self) -> bool:
        return self.width <= self.limit

    @property
    def shortfall(self) -> float:
        """About how many times as many customers the condition needs."""
        return (self.width / self.limit) ** 2


def require_log(log: object) -> None:
    """Refuse what is no log, and a log with so many terms that its features are sparse."""
    data = getattr(log, "data", None)
    if not isinstance(data, Choices):
        raise ValueError(f"log must be a ChoiceLog, not {type(log).__name__}")
    if not isinstance(data.features, np.ndarray):
        raise ValueError(f"only fit takes a log with {data.features.shape[1]:,} terms")


def shown_items(data: Choices, row_items: Ints, n_items: int) -> NDArray[np.bool_]:
    """Whether any customer saw each item, when row k of `data` is the item `row_items[k]`."""
    return np.bincount(row_items, np.repeat(data.visits, np.diff(data.starts)), n_items) > 0


def distinct_rows(data: Choices) -> Floats:
    """The distinct feature vectors that customers saw. The paper's N_eff is their number.

    Args:
        data: a log's `data`.
    """
    shown = np.flatnonzero(shown_items(data, data.rows, len(data.features)))
    # A 64-bit hash tells rows apart without sorting, and so copying, a large log's features.
    keys = np.zeros(len(shown), np.uint64)
    for column in data.features.T:
        keys ^= (column[shown] + 0.0).view(np.uint64)  # -0.0 is 0.0
        keys ^= keys >> np.uint64(31)
        keys *= np.uint64(0xBF58476D1CE4E5B9)
        keys ^= keys >> np.uint64(29)
    return data.features.take(shown[np.sort(np.unique(keys, return_index=True)[1])], axis=0)


def weak_ridge(data: Choices, strength: float = RIDGE, catalogue: Floats | None = None) -> Floats:
    """A ridge matrix shaped like the features shown, so that their units do not matter.

    Args:
        data: a log's `data`.
        strength: the reciprocal of a typical utility's prior variance.
        catalogue: `(N, d)` further rows for the ridge to cover, such as items never shown.
    """
    rows = distinct_rows(data)
    rows = rows if catalogue is None else np.concatenate((catalogue, rows))
    return positive("ridge", strength) * feature_shape(rows)


def estimate(data: Choices, ridge: Floats | None = None) -> RidgeFit:
    """Line 2 of Algorithm 1, with the weak ridge unless given another `(d, d)` matrix."""
    ridge = weak_ridge(data) if ridge is None else ridge
    theta, _, hessian, _ = newton_fit(data, ridge, np.zeros(len(ridge)))
    return RidgeFit(theta, hessian)


def standard_errors(features: Floats, hessian: Floats) -> Floats:
    """Each row's ‖x‖ in the norm of `hessian`⁻¹."""
    # Without the jitter the factor drops a direction that no offer spans, as if it were known.
    return widths(cholesky(hessian + np.diag(1e-12 * hessian.diagonal())), features)


def tuned_radius(bounds: int, delta: float = DELTA) -> float:
    """The normal quantile at which this many one-sided bounds all hold with chance 1 - δ."""
    return max(0.0, -float(ndtri(probability("delta", delta) / max(bounds, 1))))


def theory_radius(n_eff: int, delta: float = DELTA, bias: float = 0.0) -> float:
    """Theorem 1's radius, doubled as in (3) and (9) since the Hessian is taken at the estimate.

    `bias` is √λ W, which Algorithm 1 sends to zero.
    """
    return 72 * math.sqrt(math.log(max(n_eff, 1) / probability("delta", delta))) + 128 * bias


def lcb_utilities(
    utilities: ArrayLike,
    errors: ArrayLike,
    n_shown: int,
    shown: ArrayLike | None = None,
    radius: float | None = None,
) -> Floats:
    """Algorithm 1's pessimistic utilities, the logarithm of its equation (3).

    Hand these to `best_assortment` as they are. Separation gives bounds so low that their
    exponentials would round to zero and lose their order.

    Args:
        utilities: `(N,)` each item's estimated utility.
        errors: `(N,)` their standard errors.
        n_shown: the number of items that the log showed, whose bounds share δ.
        shown: `(N,)` whether the log showed each item. One that it did not gets -inf. By default
            every item gets its bound.
        radius: how many standard errors below its estimate a utility is put. By default, the
            normal quantile at 0.05 / `n_shown`.
    """
    u, e = floats("utilities", utilities, 1), floats("errors", errors, 1, nonnegative=True)
    if len(e) != len(u):
        raise ValueError(f"errors has {len(e)} entries, but utilities has {len(u)}")
    if radius is None:
        radius = tuned_radius(whole("n_shown", n_shown, 0))
    lower = u - positive("radius", radius, or_zero=True) * e
    return lower if shown is None else np.where(flags("shown", shown, len(u)), lower, -np.inf)


def checked_estimate(theta: ArrayLike, hessian: ArrayLike, dim: int) -> RidgeFit:
    """An estimate and its Hessian as arrays, if they are for `dim` features."""
    coefficients = floats("theta", theta, 1)
    if len(coefficients) != dim:
        raise ValueError(f"theta has {len(coefficients)} entries, but there are {dim} features")
    matrix = floats("hessian", hessian, 2)
    if matrix.shape != (dim, dim):
        raise ValueError(f"hessian has shape {matrix.shape}, but there are {dim} features")
    return RidgeFit(coefficients, matrix)


def burn_in(data: Choices, hessian: Floats, delta: float = DELTA, bias: float = 0.0) -> BurnIn:
    """Theorem 1's condition, where `bias` is √λ W. The theorem takes `hessian` at the truth."""
    rows = distinct_rows(data)
    scale = math.sqrt(len(hessian) * math.log(max(len(rows), 1) / probability("delta", delta)))
    width = standard_errors(rows, hessian).max() if len(rows) else math.inf
    return BurnIn(float(width), 1 / (64 * max(scale, bias)))
