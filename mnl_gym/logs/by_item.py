"""What each item's rows have in common: their medians, and whether they differ at all."""

import numpy as np

from mnl_gym.model.arrays import Floats, Ints

_BLOCK = 2**16  #: numbers that are handled at a time, so that they stay in the cache


def varies(values: Floats, row_items: Ints, n_items: int) -> list[bool]:
    """Whether each column differs between the rows of some item."""
    found, known = np.zeros(values.shape[1], np.bool_), np.full((n_items, values.shape[1]), np.nan)
    for first in range(0, len(values), step := _BLOCK // values.shape[1] + 1):
        block, items = values[first : first + step], row_items[first : first + step]
        new = np.isnan(known[items, 0])
        known[items[new]] = block[new]
        found |= (block != known[items]).any(axis=0)
        if found.all():
            break
    return [bool(flag) for flag in found]


def item_medians(values: Floats, row_items: Ints, n_items: int) -> Floats:
    """Each item's median in each column, or 0 if it has no rows."""
    order = np.argsort(row_items.astype(np.min_scalar_type(n_items)), kind="stable")
    counts = np.bincount(row_items, minlength=n_items)
    starts = counts.cumsum() - counts
    medians = np.zeros((n_items, values.shape[1]))
    for count in np.unique(counts[counts > 0]):  # items with as many rows make one rectangle
        alike, middle = np.flatnonzero(counts == count), count // 2
        step = max(1, _BLOCK // (count * values.shape[1]))
        for first in range(0, len(alike), step):
            items = alike[first : first + step]
            block = values.take(order[starts[items, None] + np.arange(count)], axis=0)
            block = np.ascontiguousarray(block.transpose(0, 2, 1))
            block.partition(middle)  # vectorised for one place, where np.median asks for three
            below = block[..., middle] if count % 2 else block[..., :middle].max(axis=2)
            medians[items] = (below + block[..., middle]) / 2
    return medians
