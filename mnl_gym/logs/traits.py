"""What a log's columns say of the visit or of a place in the offer, and not of the item."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.table import Column, combine, firsts
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.seeds import stream

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Traits:
    """The means to give any item the features that it would have had on any logged visit."""

    log: ChoiceLog
    design: Design
    visit: tuple[str, ...]  #: the columns, such as a segment or a weekday, that describe the visit
    slot: str | None  #: the column that tells an offer's places apart
    slots: list[Any]  #: its sorted values in the largest offer

    @classmethod
    def of(cls, log: ChoiceLog) -> Self:
        design = Design.of(log)
        visit, slot, slots = [], None, []
        for name in log.varying:
            if name == design.revenue or (column := log.column(name)) is None:
                continue
            numbers = _numbers(column)
            if _describes_visit(log, numbers):
                visit.append(name)
            elif slot is None and _numbers_places(log, numbers):
                start = log.data.starts[at := log.sizes.argmax()]
                slot, slots = name, sorted(column[start : start + log.sizes[at]].tolist())
        return cls(log, design, tuple(visit), slot, slots)

    def visitors(self, most: int = 256) -> tuple[dict[str, Column], Floats, Ints]:
        """The log's V kinds of visitor: their traits, their shares, and each situation's kind.

        Past `most` kinds, situations are sorted by their traits, one after another, and cut into
        strata of equal weight. A visitor drawn from each stratum stands for it.
        """
        log, weights = self.log, self.log.data.visits * (self.log.sizes > 0)
        first = log.data.starts[:-1].clip(max=len(log.row_items) - 1)
        columns = {name: log.column(name)[first] for name in self.visit}
        codes = [np.unique(_numbers(each), return_inverse=True)[1] for each in columns.values()]
        codes.sort(key=np.max)  # so that a few categories are not scattered by an income
        kinds = combine(codes, sort=True) if codes else np.zeros(len(log), np.int64)
        examples, shares = firsts(kinds), np.bincount(kinds, weights) / weights.sum()
        if len(examples) > most:
            ends = shares.cumsum()
            middles = ((ends - shares / 2) * most).astype(np.int64)
            strata = np.unique(middles, return_inverse=True)[1]
            shares, kinds = np.bincount(strata, shares), strata[kinds]
            points = shares.cumsum() - shares * stream(0, "visitors").random(len(shares))
            examples = examples[np.searchsorted(ends, points).clip(max=len(ends) - 1)]
        return {name: column[examples] for name, column in columns.items()}, shares, kinds

    def rows(
        self,
        item_values: Values,
        items: Ints,
        visitor_values: Values,
        visitors: Ints,
        slots: ArrayLike | None = None,
    ) -> Floats:
        """`(R, d)` the features of item `items[k]`, seen by `visitors[k]` in the slot `slots[k]`.

        Args:
            item_values: by column, a value for each item, as in `Catalogue.values`.
            items: `(R,)` indices into those.
            visitor_values: by column, a value for each visitor, as from `visitors`.
            visitors: `(R,)` indices into those.
            slots: `(R,)` values of the slot's column. Without them, each item has its own.
        """
        design = self.design
        values = {
            name: design.typed(name, visitor_values[name])[visitors]
            if name in visitor_values
            else design.typed(name, item_values.get(name, typical))[items]
            for name, typical in design.typical.items()
        }
        if slots is not None and self.slot is not None:
            values[self.slot] = design.typed(self.slot, slots)
        features: Floats = design.matrix(values, len(items))[0]
        return features


def _numbers(column: Column) -> Floats:
    return np.asarray(column.codes if isinstance(column, pd.Categorical) else column, np.float64)


def _describes_visit(log: ChoiceLog, values: Floats) -> bool:
    """Whether a column is the same for all the items of a visit, and would be for any others."""
    lead = np.repeat(log.data.starts[:-1], log.sizes)
    if (values != values[lead]).any():
        return False
    if np.count_nonzero(log.row_items != log.row_items[lead]) >= 10:
        return True
    # With one item a visit, a trait's values are shared between items, but their prices are not.
    order = np.argsort(values, kind="stable")
    ranks = np.searchsorted(values[order], values) + np.searchsorted(values[order], values, "right")
    ranges = pd.Series(ranks).groupby(log.row_items).agg(["min", "max", "size"])
    middle = ranks[order[len(order) // 2]]
    spans = (ranges["min"] <= middle) & (ranges["max"] >= middle)
    return bool(ranges["size"] @ spans >= 0.9 * len(values))


def _numbers_places(log: ChoiceLog, values: Floats) -> bool:
    """Whether offers share out a column's values, as they do positions or one featured place."""
    if len(np.unique(values[:10_000])) > 2 * log.sizes.max():  # spares a large log the rest
        return False
    codes, levels = pd.factorize(values)
    sizes, situations = log.sizes, log.row_situations
    if len(levels) > 2 * sizes.max() or sizes.max() < 2:
        return False
    numbered = levels.min() in (0, 1) and np.array_equal(
        np.sort(levels), np.arange(len(levels)) + levels.min()
    )
    if numbered and len(levels) > 2 and pd.Index(situations * len(levels) + codes).is_unique:
        return True  # even if some places were left empty
    keys = stream(0, "places").integers(2**30, size=len(levels))
    sets = pd.DataFrame({"size": sizes, "key": np.bincount(situations, keys[codes], len(log))})
    commonest = sets[sizes > 1].value_counts().groupby("size").max().sum()
    return bool(commonest >= 0.99 * np.count_nonzero(sizes > 1))
