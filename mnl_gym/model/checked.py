"""The likelihood for callers outside the package, with every argument checked.

The kernels in `likelihood` check no bounds, so other kernels call those and users call these.
"""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model import likelihood
from mnl_gym.model.arrays import Floats, floats, indices
from mnl_gym.model.likelihood import Choices


def derivatives(data: Choices, theta: ArrayLike) -> tuple[float, Floats, Floats]:
    """The negative log-likelihood, its gradient `(d,)` and its Hessian `(d, d)`.

    Args:
        data: the offers and what sold in each, such as a `ChoiceLog`'s `data`.
        theta: `(d,)` the coefficients.
    """
    data = checked_choices(data)
    return likelihood.derivatives(data, _coefficients("theta", theta, data))


def newton_fit(
    data: Choices, ridge: ArrayLike, start: ArrayLike
) -> tuple[Floats, float, Floats, bool]:
    """Minimise the negative log-likelihood plus θᵀ ridge θ / 2, by Newton's method.

    Args:
        data: the offers and what sold in each, such as a `ChoiceLog`'s `data`.
        ridge: `(d, d)`, symmetric and positive semi-definite. Zeros give the plain estimate.
        start: `(d,)` the first guess at θ.

    Returns:
        θ, the penalised loss and Hessian there, and whether it converged to a millionth of a
        standard error. Separated data can converge too, to a vast θ with vaster errors.
    """
    data = checked_choices(data)
    theta = _coefficients("start", start, data)
    return likelihood.newton_fit(data, _penalty(ridge, len(theta)), theta)


def checked_choices(data: object) -> Choices:
    """A copy of `data` with the types that kernels take, if its fields fit together."""
    if not isinstance(data, Choices):
        raise ValueError(f"data must be a Choices, such as log.data, not {type(data).__name__}")
    features = floats("data.features", data.features, 2)
    rows = indices("data.rows", data.rows, 1, len(features) - 1)
    starts = indices("data.starts", data.starts, 1, len(rows))
    bought = floats("data.bought", data.bought, 1, nonnegative=True)
    visits = floats("data.visits", data.visits, 1, nonnegative=True)
    if not features.shape[1]:
        raise ValueError("data.features has no columns")
    if len(bought) != len(rows):
        raise ValueError(f"data.bought has {len(bought)} entries, but data.rows has {len(rows)}")
    if len(starts) != len(visits) + 1:
        raise ValueError(f"data.starts must have {len(visits) + 1} entries, one more than visits")
    sizes = np.diff(starts)
    if starts[0] != 0 or starts[-1] != len(rows) or (sizes < 0).any():
        raise ValueError(f"data.starts must rise from 0 to {len(rows)}, the number of rows")
    if not (isinstance(data.outside, Real) and data.outside < math.inf):
        raise ValueError(f"data.outside must be a finite number or -inf, not {data.outside!r}")
    sold = np.bincount(np.repeat(np.arange(len(visits)), sizes), bought, len(visits))
    if len(excess := np.flatnonzero(sold > visits * (1 + 1e-8))):
        raise ValueError(f"data.bought exceeds data.visits in offer {excess[0]}")
    forced = indices("data.forced", data.forced, 1, 1).astype(np.bool_)
    if len(forced) not in (0, len(visits)):
        raise ValueError(f"data.forced must be empty, or have {len(visits)} entries as visits does")
    must_buy = (data.outside == -math.inf) | (forced if len(forced) else False)
    if len(idle := np.flatnonzero(must_buy & (sold < visits * (1 - 1e-8)))):
        raise ValueError(
            f"data.outside or data.forced rules out the no-purchase in offer {idle[0]}"
        )
    return Choices(features, rows, starts, bought, visits, float(data.outside), forced)


def _coefficients(name: str, value: ArrayLike, data: Choices) -> Floats:
    theta, dim = floats(name, value, 1), data.features.shape[1]
    if len(theta) != dim:
        raise ValueError(f"{name} has {len(theta)} entries, but data has {dim} features")
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(data.features @ theta).all():
            raise ValueError(f"{name} is so large that a utility overflows")
    return theta


def _penalty(ridge: ArrayLike, dim: int) -> Floats:
    matrix = floats("ridge", ridge, 2)
    if matrix.shape != (dim, dim):
        raise ValueError(f"ridge has shape {matrix.shape}, but data has {dim} features")
    size = np.sqrt(np.abs(matrix.diagonal()))
    size[size == 0] = 1.0
    unit = matrix / np.outer(size, size)  # so that the features' units do not matter
    if np.abs(unit - unit.T).max() > 1e-8 or np.linalg.eigvalsh(unit)[0] < -1e-8:
        raise ValueError("ridge must be symmetric and positive semi-definite")
    return matrix
