"""Why a log may have no maximum-likelihood estimate, in terms of its own columns."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Floats
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import Choices, derivatives


def spans_constant(features: Floats) -> bool:
    """Whether some combination of the columns is 1 in every row.

    A column that is constant at another value, such as a price that never moved, does not count:
    its coefficient would pass for an effect when it is only the intercept.
    """
    low, high = features.min(axis=0), features.max(axis=0)
    usable = (low < high) | (high == 1)
    scale = usable / np.where(usable, np.maximum(high, -low), 1.0)
    gram = features.T @ features * np.outer(scale, scale)
    weights = scale * np.linalg.lstsq(gram, features.sum(axis=0) * scale, rcond=1e-14)[0]
    return bool(np.abs(features @ weights - 1).max() < 1e-7)


def spread_at_zero(data: Choices) -> Floats:
    """The Hessian at θ = 0: how the features vary within the offers."""
    return derivatives(data, np.zeros(data.features.shape[1]))[2]


def inert(data: Choices, spread: Floats) -> NDArray[np.bool_]:
    """The features that never tell an offer's options apart, beyond rounding."""
    rounding = 1e-26 * float(data.visits.sum()) * _magnitudes(data.features) ** 2
    return spread.diagonal() <= rounding


def collinearity(data: Choices, spread: Floats, names: Sequence[str]) -> str | None:
    """Names the features that the offers cannot tell apart, if there are any."""
    if (idle := inert(data, spread)).any():
        if data.outside > -np.inf:
            return f"{_listed(np.array(names)[idle])}: zero in every row, so it has no effect"
        return (
            f"{_listed(np.array(names)[idle])}: constant within every set, so it cancels out of "
            "a log of purchases only. It can enter for one item, as in I(age * (item == 'a'))"
        )
    size = np.sqrt(spread.diagonal())
    values, vectors = np.linalg.eigh(spread / np.outer(size, size))
    involved = np.linalg.norm(vectors[:, values < 1e-12], axis=1)
    if not involved.any():
        return None
    return (
        f"{_listed(np.array(names)[involved > 1e-5 * involved.max()])}: collinear, so their "
        "effects cannot be told apart"
    )


def separation(log: ChoiceLog, theta: Floats, loss: float, hessian: Floats) -> str | None:
    """Names the features along which the likelihood rises for ever, if there are any.

    Newton's method stops there only once the curvature has all but vanished, so a fit whose
    errors are moderate needs no further pass over the log.
    """
    data, size = log.data, np.sqrt(hessian.diagonal())
    if size.all() and (least := np.linalg.eigvalsh(hessian / np.outer(size, size))[0]) > 0:
        largest_error = (_magnitudes(data.features) / size).max() / np.sqrt(least)
        if largest_error < 1e3:
            return None
    spread = spread_at_zero(data)
    scale = np.sqrt(spread.diagonal())
    root = np.linalg.cholesky(spread / np.outer(scale, scale)) * scale[:, None]
    inverse = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(inverse @ hessian @ inverse.T)
    flat = vectors[:, values < 1e-7]
    escape = inverse.T @ flat @ flat.T @ root.T @ theta
    # An outlier flattens the curvature too, but there a step further on changes the loss.
    change = derivatives(data, theta + escape)[0] - loss
    if not escape.any() or abs(change) > 1e-6 * data.visits.mean():
        return None
    return _separated(log, escape)


def never_bought(log: ChoiceLog) -> str | None:
    """The commonest separation, found without fitting: a feature that only unbought rows have."""
    data = log.data
    sold = data.rows[data.bought > 0]
    escape = np.zeros(len(log.names))
    for k in np.flatnonzero(~data.features[sold[:1000]].any(axis=0)):
        column = data.features[:, k]
        if not column[sold].any() and column.min() >= 0 and column[data.rows].any():
            escape[k] = -30 / column.max()
    return _separated(log, escape) if escape.any() else None


def _separated(log: ChoiceLog, escape: Floats) -> str:
    """Say what runs away, if the likelihood keeps rising along `escape`."""
    reach = np.abs(escape) * np.ptp(log.data.features, axis=0)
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
    passed = data.bought < np.repeat(data.visits, log.sizes)
    comparable = np.isin(log.row_items, log.row_items[passed])
    found = np.zeros(len(log.names), np.bool_)
    for k in range(len(found) if passed.any() else 0):
        column = data.features[data.rows, k]
        found[k] = not np.ptp(column[passed]) and np.ptp(column[comparable])
    return found


def outlier(log: ChoiceLog) -> str:
    """Names the feature whose extreme is furthest beyond its usual spread."""
    gaps = np.abs(log.data.features - np.median(log.data.features, axis=0))
    usual = [np.median(column[column > 0]) if column.any() else 1.0 for column in gaps.T]
    k = int(np.argmax(gaps.max(axis=0) / usual))
    extreme = log.data.features[gaps[:, k].argmax(), k]
    return f"{log.names[k]!r}: the fit did not converge. Is its value {extreme:g} a mistake?"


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
