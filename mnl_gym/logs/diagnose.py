"""Why a log may have no maximum-likelihood estimate, in terms of its own columns."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, lapack, solve_triangular

from mnl_gym.logs.log import ChoiceLog, holds_counts
from mnl_gym.logs.sparse import dense, derivatives
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import Choices


def spans_constant(features: Any) -> bool:
    """Whether some combination of the columns is 1 in every row.

    A column that is constant at another value, such as a price that never moved, does not count:
    its coefficient would pass for an effect when it is only the intercept.
    """
    low, high = _range(features)
    usable = (low < high) | (high == 1)
    scale = usable / np.where(usable, np.maximum(high, -low), 1.0)
    gram = dense(features.T @ features) * np.outer(scale, scale)
    factor, kept, _ = _independent(gram, 1e-14 * gram.diagonal().max(initial=0))
    weights = np.zeros(len(scale))
    if len(kept):
        sums = (features.sum(axis=0) * scale)[kept]
        weights[kept] = cho_solve((factor[: len(kept)], True), sums) * scale[kept]
    return bool(np.abs(features @ weights - 1).max() < 1e-7)


def spread_at_zero(data: Choices) -> Floats:
    """The Hessian at θ = 0: how the features vary within the offers."""
    return derivatives(data, np.zeros(data.features.shape[1]))[2]


def inert(data: Choices, spread: Floats) -> NDArray[np.bool_]:
    """The features that never tell an offer's options apart, beyond rounding."""
    rounding = 1e-26 * float(data.visits.sum()) * magnitudes(data.features) ** 2
    return spread.diagonal() <= rounding


def collinearity(data: Choices, spread: Floats, names: Sequence[str]) -> str | None:
    """Names the features that the offers cannot tell apart, if there are any."""
    if (idle := inert(data, spread)).any():
        if data.outside > -np.inf:
            return f"{_listed(np.array(names)[idle])}: zero in every row, so it has no effect"
        return (
            f"{_listed(np.array(names)[idle])}: constant within every set, so it cancels out of "
            "a log of purchases only. It can enter by item, as in age:item"
        )
    size = np.sqrt(spread.diagonal())
    factor, kept, spare = _independent(spread / np.outer(size, size), 1e-11)
    if not len(spare):
        return None
    involved = np.ones(len(names))
    recipes = solve_triangular(factor[: len(kept)], factor[len(kept) :].T, lower=True, trans="T")
    involved[kept] = np.linalg.norm(recipes, axis=1)
    return (
        f"{_listed(np.array(names)[involved > 1e-5 * involved.max()])}: collinear, so their "
        "effects cannot be told apart"
    )


def never_bought(log: ChoiceLog, data: Choices) -> str | None:
    """The commonest separation, found without fitting: a feature that only unbought rows have."""
    x, early = data.features, slice(20_000)
    if len(sold := data.rows[early][data.bought[early] > 0]) and magnitudes(x[sold]).all():
        return None
    sold = data.rows[data.bought > 0]
    shown = np.bincount(data.rows, np.repeat(data.visits, log.sizes), x.shape[0]) @ x
    low, high = _range(x)
    unsold = (np.bincount(sold, minlength=x.shape[0]) @ x == 0) & (low >= 0) & (shown > 0)
    if not unsold.any():
        return None
    return separation(log, np.divide(-30, high, np.zeros(len(high)), where=unsold))


def separation(log: ChoiceLog, escape: Floats) -> str:
    """Say what runs away, if the likelihood keeps rising along `escape`."""
    low, high = _range(log.data.features)
    reach = np.abs(escape) * (high - low)
    culprits = _listed(np.array(log.names)[reach >= 0.2 * reach.max()])
    unsold = np.flatnonzero((log.times_bought == 0) & (log.times_shown > 0))
    shift = log.features @ escape
    unsold = unsold[shift[unsold] < shift[log.times_bought > 0].min(initial=np.inf) - 5]
    cause = (
        f"Never bought: {_listed(log.items[i] for i in unsold)}"
        if len(unsold)
        else "Is a category never or always bought, or does a column leak the outcome?"
    )
    return (
        f"{culprits}: separation. Some choices are predicted perfectly, so the estimate is "
        f"infinite. {cause}"
    )


def leaks(log: ChoiceLog) -> NDArray[np.bool_]:
    """The features, such as an amount paid, that change for an item only when it is bought."""
    data = log.data
    passed = (data.bought < log.row_visits) & (holds_counts(log) | (data.bought == 0))
    comparable = np.isin(log.row_items, log.row_items[passed])
    found = np.zeros(len(log.names), np.bool_)
    for k in range(len(found) if passed.any() else 0):
        column = data.features[data.rows, k]
        found[k] = not np.ptp(column[passed]) and np.ptp(column[comparable])
    return found


def outlier(log: ChoiceLog) -> str:
    """Names the feature whose extreme is furthest beyond its usual spread."""
    wide = np.argsort(-magnitudes(log.data.features))[:50]
    x = dense(log.data.features[:, wide])
    gaps = np.abs(x - np.median(x, axis=0))
    usual = [np.median(column[column > 0]) if column.any() else 1.0 for column in gaps.T]
    at = int(np.argmax(gaps.max(axis=0) / usual))
    k, extreme = wide[at], x[gaps[:, at].argmax(), at]
    return f"{log.names[k]!r}: the fit did not converge. Is its value {extreme:g} a mistake?"


def magnitudes(features: Any) -> Floats:
    """Each column's largest absolute value."""
    if isinstance(features, np.ndarray):
        return _magnitudes(features)
    return dense(abs(features).max(axis=0)).ravel()


def _range(features: Any) -> tuple[Floats, Floats]:
    return dense(features.min(axis=0)).ravel(), dense(features.max(axis=0)).ravel()


def _independent(gram: Floats, tolerance: float) -> tuple[Floats, Ints, Ints]:
    """The pivoted Cholesky factor, the columns that it keeps, and those that they span."""
    factor, order, rank, _ = lapack.dpstrf(gram, tolerance, lower=True)
    return np.tril(factor[:, :rank]), order[:rank] - 1, order[rank:] - 1


@kernel
def _magnitudes(features: Floats) -> Floats:
    largest = np.zeros(features.shape[1])
    for row in range(len(features)):
        for a in range(len(largest)):
            if abs(features[row, a]) > largest[a]:
                largest[a] = abs(features[row, a])
    return largest


def _listed(names: Iterable[object]) -> str:
    every = [repr(str(name) if isinstance(name, str) else name) for name in names]
    return ", ".join(every[:12]) + (f" and {len(every) - 12} more" if len(every) > 12 else "")
