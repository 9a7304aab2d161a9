"""From an action to the offer that a customer sees."""

from itertools import combinations

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from mnl_gym.agent import Problem
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.assortment import sort_items
from mnl_gym.model.jit import lean_kernel

#: What `read_offer` and `lay_out` return for an action with an item out of range or too many.
INVALID = -1

INT64 = np.dtype(np.int64)


def as_items(action: ArrayLike, problem: Problem) -> Ints:
    """An action as a vector of whole numbers. Their range is left to `read_offer`."""
    if type(action) is ndarray and action.dtype is INT64 and action.ndim == 1:
        return action
    try:
        array = np.asarray(list(action) if isinstance(action, set) else action)
    except ValueError:
        raise bad_action(action, problem) from None
    kind = array.dtype.kind
    if array.ndim != 1 or kind not in "iuf":
        raise bad_action(action, problem)
    if kind == "f" and not ((array == np.floor(array)) & (abs(array) <= problem.n_items)).all():
        raise bad_action(action, problem)
    return array.astype(np.int64)


def every_action(n_items: int, capacity: int) -> Ints:
    """Each offer as a row, padded with `n_items`, from the smallest offers to the largest."""
    offers = (s for size in range(capacity + 1) for s in combinations(range(n_items), size))
    padded = (s + (n_items,) * (capacity - len(s)) for s in offers)
    return np.fromiter(padded, np.dtype((np.int64, (capacity,))))


def bad_action(action: object, problem: Problem) -> ValueError:
    return ValueError(
        f"action must list at most {problem.capacity} items, as whole numbers from 0 to "
        f"{problem.n_items - 1} ({problem.n_items} is an empty slot), not {action!r}"
    )


@lean_kernel
def read_offer(action: Ints, n_items: int, offered: Ints) -> int:
    """Fill `offered` with the action's distinct items, sorted and padded, and count them."""
    if len(action) > len(offered):
        return INVALID
    for k in range(len(offered)):
        offered[k] = action[k] if k < len(action) else n_items
        if not 0 <= offered[k] <= n_items:
            return INVALID
    sort_items(offered)
    size = 0
    for k in range(len(offered)):
        item, offered[k] = offered[k], n_items
        if item < n_items and (size == 0 or item != offered[size - 1]):
            offered[size] = item
            size += 1
    return size


@lean_kernel
def lay_out(
    action: Ints,
    features: Floats,
    revenues: Floats,
    offered: Ints,
    offered_features: Floats,
    offered_revenues: Floats,
) -> int:
    """Fill the three `offered` arrays for an action. Returns its size, or `INVALID`."""
    size = read_offer(action, len(revenues), offered)
    for k in range(len(offered)):
        offered_revenues[k] = revenues[offered[k]] if k < size else 0.0
        for a in range(features.shape[1]):
            offered_features[k, a] = features[offered[k], a] if k < size else 0.0
    return size
