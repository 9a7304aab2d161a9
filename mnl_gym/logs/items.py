"""A catalogue that is read without a log, and the log of what was then offered from it."""

from collections.abc import Hashable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mnl_gym.logs.by_item import item_medians, varies
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.columns import Columns, Names, given, listed
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.reading.joining import check_finite, read_catalogue
from mnl_gym.logs.reading.spelling import match
from mnl_gym.logs.reading.table import no_column
from mnl_gym.logs.reading.terms import Terms
from mnl_gym.logs.sparse import dense
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.likelihood import Choices


@dataclass(frozen=True, eq=False)
class Items:
    """N items, in the order of their catalogue's rows."""

    labels: tuple[Hashable, ...]
    values: dict[str, list[Any]]  #: by column of the formula, each item's value
    revenues: Floats  #: (N,)
    design: Design
    features: Floats  #: (N, d)
    names: tuple[str, ...]  #: of the features
    groups: dict[str, list[Hashable]]  #: by column that a rule names, each item's label
    unavailable: Sequence[int] = ()  #: the rows that the catalogue marks as out of stock

    @classmethod
    def read(
        cls,
        source: TableLike,
        *,
        item: Names = "item",
        features: Names = "1",
        revenue: str | None = None,
        like: Design | None = None,
        groups: Sequence[str] = (),
    ) -> Self:
        """A catalogue under a formula, or under the design of an earlier catalogue or a log.

        A category that is new to `like` adds features; the old ones keep their names and meaning.
        """
        design = deepcopy(like) or Design(Terms.of(features).text, listed(item), revenue)
        terms, design.revenue = Terms(design.formula), revenue or design.revenue
        if design.revenue is None:
            raise ValueError("name the column of revenues with revenue")
        texts = [n for n, only in terms.variables.items() if only or n in design.levels]
        numbers = [*terms.variables, design.revenue]
        texts += [name for name in groups if name not in numbers]
        flags = [name for name in given(design.available) if name not in (*numbers, *texts)]
        wanted = Columns("the catalogue", [*design.item, *texts], numbers + flags, flags)
        table, labels = read_catalogue(source, design, wanted)
        if like is None:
            values = design.learn_kinds(terms, table)
            design.learn_values(terms, values, np.arange(len(table)))
        else:
            values = {
                name: design.extended(name, design.cells(table, name)) for name in terms.variables
            }
        plain = {name: column.tolist() for name, column in values.items()}
        grouped = {name: table.labels(name) for name in groups}
        sets = {name: [own[k] for k in codes] for name, (codes, own) in grouped.items()}
        found = cls.of(labels, plain, table.revenues(design.revenue), design, sets)
        check_finite(table, found.features, found.names)
        gone = np.flatnonzero(~table.available(design.available))
        return replace(found, unavailable=gone.tolist())

    @classmethod
    def of(
        cls,
        labels: Iterable[Hashable],
        values: dict[str, Any],
        revenues: Floats,
        design: Design,
        groups: dict[str, list[Hashable]],
    ) -> Self:
        """From plain values, which `design` turns into features."""
        columns = {name: design.typed(name, column) for name, column in values.items()}
        x, names = design.matrix(columns, len(revenues))
        return cls(tuple(labels), values, revenues, design, dense(x), names, groups)

    def under(self, design: Design) -> Self:
        """The same items, with the features of a later design."""
        return self.of(self.labels, self.values, self.revenues, design, self.groups)


def log_of(
    versions: Sequence[Items],
    version: Ints,
    offers: Sequence[Ints],
    bought: Ints,
    before: ChoiceLog | None = None,
) -> ChoiceLog:
    """The log of n offers that were made from a changing catalogue.

    Args:
        versions: the catalogues, each read `like` the one before. The last gives the design.
        version: `(n,)` which of them each offer was made from.
        offers: the places in that catalogue of each offer's items.
        bought: `(n,)` the position in the offer of the item bought, or -1.
        before: an earlier log with revenues and no-purchases, whose design the first catalogue
            took. Its situations come first.
    """
    design, sizes = deepcopy(versions[-1].design), np.array([*map(len, offers)], np.int64)
    offsets = np.cumsum([0, *(len(each.labels) for each in versions)])
    rows = np.concatenate([np.zeros(0, np.int64), *offers]) + offsets[version].repeat(sizes)
    place: dict[Hashable, int] = {x: k for k, x in enumerate(before.items if before else ())}
    for each in versions:
        known = match(each.labels, list(place))
        for label in np.fromiter(each.labels, object)[known < 0]:
            place[label] = len(place)
    owners = np.concatenate([match(each.labels, list(place)) for each in versions])
    values = {n: [v for each in versions for v in each.values[n]] for n in versions[-1].values}
    revenues = np.concatenate([each.revenues for each in versions])
    sold, visits = np.zeros(len(rows)), np.ones(len(sizes))
    sold[(sizes.cumsum() - sizes + bought)[np.asarray(bought) >= 0]] = 1.0
    forced, customers, panels = np.zeros(0, np.bool_), None, {}
    if before is not None:
        if before.purchases_only or before.row_revenues is None:
            raise ValueError("the earlier log needs revenues and the visits with no purchase")
        for name in values:
            if (column := before.column(name)) is None:
                raise no_column(name, list(before.names), "the earlier log")
            values[name] += column.tolist()
        rows = np.concatenate((len(owners) + np.arange(len(before.row_items)), rows))
        owners, revenues = np.r_[owners, before.row_items], np.r_[revenues, before.row_revenues]
        if len(before.data.forced):
            forced = np.r_[before.data.forced, np.zeros(len(sizes), np.bool_)]
        if before.customers is not None:
            customers = _with_new(before.customers, len(sizes))
        panels = {name: _with_new(codes, len(sizes)) for name, codes in before.panels.items()}
        sizes, sold = np.r_[before.sizes, sizes], np.r_[before.data.bought, sold]
        visits = np.r_[before.data.visits, visits]

    # An item that was never offered counts once, with its latest values, towards what is typical.
    latest = pd.Series(np.arange(offsets[-1])).groupby(owners[: offsets[-1]]).last()
    counted = np.r_[rows, latest[~latest.index.isin(owners[rows])].to_numpy()]
    columns = {name: design.typed(name, column) for name, column in values.items()}
    varying = design.learn_typical({n: c[counted] for n, c in columns.items()}, owners[counted])
    earned = (revenues[counted, None], owners[counted], len(place))
    if varies(*earned)[0] and design.revenue and design.revenue not in varying:
        varying.append(design.revenue)
    x, vectors, first = design.distinct_rows(columns, len(owners))
    design = replace(design, attributes={})
    starts, outside = np.r_[0, sizes.cumsum()], before.data.outside if before else 0.0
    on_sale = np.delete(owners[offsets[-2] : offsets[-1]], list(versions[-1].unavailable))
    return ChoiceLog(
        data=Choices(x, vectors[rows], starts, sold, visits, outside, forced),
        row_items=owners[rows],
        row_revenues=revenues[rows],
        features=design.catalogue(design.typical, len(place)),
        revenues=item_medians(*earned).ravel(),
        items=tuple(place),
        names=versions[-1].names,
        customers=customers,
        panels=panels,
        varying=tuple(varying),
        notes=before.notes if before else (),
        withdrawn=tuple(np.delete(np.fromiter(place, object), on_sale)),
        design=design,
        columns={n: design.packed(columns[n][first]) for n in varying if n in columns},
    )


def _with_new(codes: Ints, count: int) -> Ints:
    """These situations' groups, and then a new group for each of `count` more."""
    return np.append(codes, codes.max() + 1 + np.arange(count))
