"""The values that a log's items are taken to have, when no catalogue gives today's."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mnl_gym.logs.by_item import item_medians
from mnl_gym.logs.checks.prices import price_columns
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.traits import Traits
from mnl_gym.model.arrays import Floats, Ints

_TRIAL = 100_000  #: the rows that tell whether a column moves together for all items


class Defaults(NamedTuple):
    """Each item's median or commonest value, unless a visit's items move together."""

    values: dict[str, list[Any]]  #: by column of the formula
    features: Floats
    revenues: Floats | None
    levelled: list[str]  #: the columns that were taken at one common level
    traits: tuple[str, ...]  #: the columns that describe a visit, not an item
    slot: str | None  #: the column that tells an offer's places apart
    slots: list[Any]


_known: WeakKeyDictionary[ChoiceLog, Defaults] = WeakKeyDictionary()


def defaults(log: ChoiceLog) -> Defaults:
    """The log's defaults. They take several passes over it, so they are found once."""
    if log not in _known:
        _known[log] = _find(log)
    return _known[log]


def _find(log: ChoiceLog) -> Defaults:
    traits = Traits.of(log)
    design, features, revenues = traits.design, log.features, log.revenues
    slot = None if traits.slot in price_columns(log) else traits.slot  # as in a rotated price test
    values, levelled = dict(design.typical), []
    for name in log.varying:
        measured = name in design.numeric and name not in {*design.levels, *traits.visit, slot}
        column = log.column(name) if measured else None
        if column is not None and (own := _at_one_level(log, column)) is not None:
            values[name] = own.tolist()
            levelled.append(name)
    if levelled:
        features = design.catalogue(values, len(log.items))
    if log.row_revenues is not None and design.revenue in log.varying:
        if design.revenue in design.numeric and log.design:
            revenues = np.array(values[design.revenue])
        elif (own := _at_one_level(log, log.row_revenues)) is not None:
            revenues, levelled = own, [*levelled, design.revenue]
    return Defaults(values, features, revenues, levelled, traits.visit, slot, traits.slots)


def _at_one_level(log: ChoiceLog, column: Floats) -> Floats | None:
    """Each item's value on the median visit, if a visit's level explains much of the column.

    A hotel's rooms are all dear on the same nights. One that is mostly left on those nights has a
    median price that never went with the other rooms' medians.
    """
    owners, items = log.row_situations, log.row_items
    trial = slice(0, int(np.searchsorted(owners, owners[: _TRIAL + 1][-1], "right")))
    if (
        len(np.unique(column[trial])) < 2
        or _levels(column[trial], items[trial], owners[trial])[1] > 0.7
    ):
        return None
    levels = _levels(column, items, owners)[0]
    own = item_medians((column - levels)[:, None], items, len(log.items)).ravel()
    own += np.quantile(levels[log.data.starts[:-1][log.sizes > 0]], 0.5, method="lower")
    cents = np.allclose(column[trial], column[trial].round(2), rtol=0, atol=1e-9)
    return np.asarray((own.round(2) if cents else own).clip(column.min(), column.max()))


def _levels(column: Floats, items: Ints, owners: Ints) -> tuple[Floats, float]:
    """Fit the column as an item's value plus a visit's level, by least squares.

    Returns each row's level, and the share of the variance within items that is left.
    """
    sizes, counts = np.bincount(owners)[owners], np.bincount(items).clip(min=1)

    def within(values: Floats) -> Floats:
        return np.asarray(values - np.bincount(owners, values)[owners] / sizes)

    gaps = column - (np.bincount(items, column) / counts)[items]
    before, after = len(column) - len(np.unique(items)), len(column) - len(np.unique(owners))
    after -= len(np.unique(items)) - 1
    if after < 10 or not gaps.any():
        return gaps, 1.0
    root = np.sqrt(counts)  # scales the equations so that a few iterations solve them

    def normal(scaled: Floats) -> Floats:
        """The small ridge settles the constant that items and visits could trade."""
        return np.asarray(np.bincount(items, within((scaled / root)[items])) / root + 1e-9 * scaled)

    operator = LinearOperator((len(root), len(root)), normal, dtype=np.float64)
    close = 1e-7 * float(np.linalg.norm(gaps))
    moves = cg(operator, np.bincount(items, within(gaps)) / root, atol=close, maxiter=50)[0] / root
    left = gaps - moves[items]
    rest = within(left)
    return left - rest, float(rest @ rest / after / (gaps @ gaps / before))
