"""From padded arrays, with a line for each situation, to the fields of a `ChoiceLog`."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.logs.by_item import item_medians, varies
from mnl_gym.model.arrays import Floats, Ints, floats, indices, positive, whole
from mnl_gym.model.jit import lean_kernel
from mnl_gym.model.likelihood import Choices


def fields(
    features: ArrayLike,
    offered: ArrayLike,
    choices: ArrayLike,
    revenues: ArrayLike | None,
    *,
    weights: ArrayLike | None,
    propensities: ArrayLike | None,
    customers: ArrayLike | None,
    outside_weight: float,
    n_items: int | None,
    names: Sequence[str] | None,
) -> dict[str, Any]:
    """Check the arguments of `ChoiceLog.from_arrays`, and lay them out by row."""
    x = floats("features", features, 2, 3)
    r = None if revenues is None else floats("revenues", revenues, 1, 2, nonnegative=True)
    try:
        offers = indices("offered", offered, 2, 2**31)
        chosen = indices("choices", choices, 1, 2**31)
    except ValueError as error:
        raise ValueError(
            f"{error}. With N items, pad short offers with N, and write N for no purchase"
        ) from None
    n_items = _catalogue_size(x, r, offers, chosen, n_items)
    n, d = len(offers), x.shape[-1]
    names = tuple(f"x{k}" for k in range(d)) if names is None else tuple(map(str, names))
    if len(set(names)) != d or len(names) != d:
        raise ValueError(f"names must hold {d} different names, one for each feature")
    weight = positive("outside_weight", outside_weight, or_zero=True)
    if weight == 0 and (chosen == n_items).any():
        raise ValueError("outside_weight is 0, but choices holds a no-purchase")
    visits = np.ones(n) if weights is None else _visits(weights, n)

    shown = offers < n_items
    padded = not shown.all()

    def by_row(array: Any) -> Any:
        return array[shown] if padded else array.reshape(-1, *array.shape[2:])

    rows = row_items = by_row(offers)
    catalogue: Any = x
    row_revenues, varying = None, list[str]()
    if x.ndim == 3:
        x, rows = by_row(x), np.arange(len(rows))
        catalogue = partial(item_medians, x, row_items, n_items)  # put off, as a fit needs none
        varying += compress(names, varies(x, row_items, n_items))
    if r is not None:
        row_revenues = r[row_items] if r.ndim == 1 else by_row(r)
        if r.ndim == 2:
            r = item_medians(row_revenues[:, None], row_items, n_items).ravel()
            varying += compress(["revenue"], varies(row_revenues[:, None], row_items, n_items))
    sizes = shown.sum(axis=1) if padded else np.full(n, offers.shape[1])
    starts = np.concatenate(([0], sizes.cumsum()))
    bought = by_row(_sales(offers, chosen, visits, n_items))
    outside = math.log(weight) if weight else -math.inf
    return {
        "data": Choices(x, rows, starts, bought, visits, outside),
        "row_items": row_items,
        "row_revenues": row_revenues,
        "features": catalogue,
        "revenues": r,
        "items": tuple(range(n_items)),
        "names": names,
        "propensities": None if propensities is None else _chances(propensities, n),
        "customers": None if customers is None else _numbered(customers, n),
        "varying": tuple(varying),
    }


def _catalogue_size(
    x: Floats, r: Floats | None, offers: Ints, chosen: Ints, n_items: int | None
) -> int:
    """N, if the arrays agree with it and with each other."""
    if not (offers.size and x.size):
        raise ValueError(f"{'features' if offers.size else 'offered'} is empty")
    _expect("choices", chosen, (len(offers),))
    if x.ndim == 3:
        _expect("features", x, (*offers.shape, x.shape[-1]))
    if n_items is not None:
        n_items = whole("n_items", n_items)
    elif x.ndim == 2:
        n_items = len(x)
    else:
        n_items = len(r) if r is not None and r.ndim == 1 else _padding(x, offers, chosen)
    if x.ndim == 2:
        _expect("features", x, (n_items, x.shape[-1]))
    if r is not None:
        _expect("revenues", r, (n_items,) if r.ndim == 1 else offers.shape)
    for name, array in (("offered", offers), ("choices", chosen)):
        if array.max() > n_items:
            raise ValueError(f"{name} holds {array.max()}, but there are {n_items} items")
    return n_items


def _sales(offers: Ints, chosen: Ints, visits: Floats, n_items: int) -> Floats:
    """How many customers bought from each slot. An item shown twice sells from its first."""
    bought = np.zeros(offers.shape)
    if (stray := _sell(offers, chosen, visits, n_items, bought)) >= 0:
        raise ValueError(f"choices[{stray}] is {chosen[stray]}, which was not offered")
    return bought


@lean_kernel
def _sell(offers: Ints, chosen: Ints, visits: Floats, n_items: int, bought: Floats) -> int:
    """Fill `bought`. Returns the first situation whose choice was not offered, or -1."""
    for s in range(len(offers)):
        if chosen[s] < n_items:
            slot = -1
            for j in range(offers.shape[1] - 1, -1, -1):
                slot = j if offers[s, j] == chosen[s] else slot
            if slot < 0:
                return s
            bought[s, slot] = visits[s]
    return -1


def _visits(weights: ArrayLike, n: int) -> Floats:
    visits = floats("weights", weights, 1, nonnegative=True)
    _expect("weights", visits, (n,))
    if not visits.any():
        raise ValueError("weights are all zero")
    return visits


def _expect(name: str, array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the other arguments need {shape}")


def _padding(x: Floats, offers: Ints, chosen: Ints) -> int:
    """N, where no array has that length: the largest number is padding or else the last item."""
    top = int(max(offers.max(), chosen.max()))
    at_top = offers == top
    if ((chosen == top) & ~at_top.any(axis=1)).any() or not x[at_top].any():
        return top
    if (at_top[:, :-1] & ~at_top[:, 1:]).any():
        return top + 1
    raise ValueError(f"cannot tell whether {top} in offered is an item or padding; give n_items")


def _chances(propensities: ArrayLike, n: int) -> Floats:
    chances = floats("propensities", propensities, 1)
    _expect("propensities", chances, (n,))
    if chances.min() <= 0 or chances.max() > 1:
        raise ValueError("propensities must be above 0 and at most 1")
    return chances


def _numbered(customers: ArrayLike, n: int) -> Ints:
    labels = np.asarray(customers)
    _expect("customers", labels, (n,))
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)
