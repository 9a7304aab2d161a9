"""`Catalogue`: the items that can be offered today, in the terms of a log's model."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from mnl_gym.logs.checks.prices import price_columns
from mnl_gym.logs.defaults import defaults
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import Columns, given
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.reading.joining import check_encodings, check_finite, read_catalogue
from mnl_gym.logs.reading.spelling import key, match
from mnl_gym.logs.reading.strays import note_extreme
from mnl_gym.logs.reading.table import Table, no_column
from mnl_gym.logs.reading.terms import Terms
from mnl_gym.logs.text import label_text, some_labels
from mnl_gym.model.arrays import Floats, Ints

#: A price this many times any that the item had in the log, or as small a part, is mistyped.
_SLIP = 6


@dataclass
class Catalogue:
    """N items. Those in `unknown` have a category that the log lacks, so no model covers them."""

    labels: tuple[Hashable, ...]
    features: Floats  #: (N, d)
    revenues: Floats  #: (N,)
    logged: Ints  #: (N,) each item's place in the log's own catalogue, or -1 if it is new
    values: dict[str, list[Any]]  #: by column, what the features were made from
    unknown: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    stated: Collection[str] = ()  #: the columns that a table gave, and not the log
    unavailable: Sequence[int] = ()  #: the items that are known not to be on sale
    delisted: Sequence[Hashable] = ()  #: the labels of the log's items that are not among these
    groups: dict[str, list[Hashable]] = field(default_factory=dict)  #: by column, for rules
    amounts: dict[str, Floats] = field(default_factory=dict)  #: by column, for rules
    slips: dict[int, ValueError] = field(default_factory=dict)  #: the prices that look mistyped

    @classmethod
    def of(
        cls,
        log: ChoiceLog,
        source: TableLike | None = None,
        revenue: str | None = None,
        *,
        revenues: bool = True,
        groups: Sequence[str] = (),
        amounts: Sequence[str] = (),
    ) -> Self:
        """The items of `source`, whose column `revenue` says what they earn, or else the log's.

        With `revenues` false, none are needed. `groups` and `amounts` name further columns to
        find, of labels and of numbers, in `source` or else in the log.
        """
        table, usual = None, defaults(log)
        if source is not None:
            shelf, table = cls._read(log, source, revenue, revenues, groups, amounts)
        elif revenue is not None:
            raise ValueError("catalog_revenue names a column of the catalog, but none is given")
        elif revenues and usual.revenues is None:
            raise ValueError("the log has no revenues; name their column with revenue (--revenue)")
        else:
            earned = np.zeros(len(log.items)) if usual.revenues is None else usual.revenues
            values, notes = usual.values if log.design else {}, _default_notes(log, log.varying)
            shelf = cls(
                log.items, usual.features, earned, np.arange(len(earned)), values, {}, notes
            )
            shelf.unavailable = match(log.withdrawn, log.items).tolist()
        for name in groups:
            if table is not None and name in table.columns:
                codes, found = table.labels(name)
                shelf.groups[name] = [found[k] for k in codes]
            else:
                shelf.groups[name] = shelf._logged_column(log, name, table)
        for name in amounts:
            if table is not None and name in table.columns:
                shelf.amounts[name] = table.numbers(name, nonnegative=True)
                continue
            numbers = np.array(
                [cells.number(v, ".") for v in shelf._logged_column(log, name, table)]
            )
            if len(bad := np.flatnonzero(~(numbers >= 0))):
                raise ValueError(f"the log's {name!r} is not an amount for {shelf.named(bad)}")
            shelf.amounts[name] = numbers
        return shelf

    @classmethod
    def _read(
        cls,
        log: ChoiceLog,
        source: TableLike,
        revenue: str | None,
        needed: bool,
        groups: Sequence[str],
        amounts: Sequence[str],
    ) -> tuple[Self, Table]:
        design, usual = Design.of(log), defaults(log)
        earning = design.revenue if revenue is None else revenue
        if needed and earning is None:
            raise ValueError("name the column of revenues with revenue (--revenue)")
        variables = list(Terms(design.formula).variables)
        used = given(*variables, earning if needed else None)
        measures = given(*design.numeric, earning if needed else None, design.available, *amounts)
        labels = [name for name in given(*design.item, *variables, *groups) if name not in measures]
        optional = {*labels, *measures} - {*design.item, revenue}
        wanted = Columns("the catalogue", labels, measures, optional)
        table, items = read_catalogue(source, design, wanted)
        check_encodings(design, log.items, table, items)
        logged = _places(log, table, design.item[0], items)
        own = tuple(item if k < 0 else log.items[k] for item, k in zip(items, logged, strict=True))

        def from_log(name: str, typical: Any) -> list[Any]:
            if typical is None or (logged.min() < 0 and name not in (*usual.traits, usual.slot)):
                raise no_column(name, table.header, table.title)
            return [typical[k] for k in logged]

        unknown: dict[int, str] = {}
        values = {
            name: _values(table, design, name, unknown)
            if name in table.columns
            else from_log(name, usual.values[name])
            for name in variables
        }
        features = design.catalogue(values, len(table))
        check_finite(table, features, log.names)
        earned = np.zeros(len(table))
        if needed and earning in table.columns:
            earned = table.revenues(earning)
            note_extreme(table, earning, earned, np.arange(len(table)), "item")
        elif needed and earning is not None:
            earned = np.array(from_log(earning, usual.revenues))
        notes = [*table.remarks(), *_range_notes(log, own, features, unknown)]
        if absent := [n for n in used if n not in (*table.columns, *usual.traits, usual.slot)]:
            notes.append(f"The catalogue has no {', '.join(absent)}, so the log's values are used.")
            notes += _default_notes(log, absent)
        gone = np.flatnonzero(~table.available(design.available)).tolist()
        shelf = cls(own, features, earned, logged, values, unknown, notes, [*table.columns], gone)
        shelf.delisted = [log.items[k] for k in np.setdiff1d(range(len(log.items)), logged)]
        for price in price_columns(log) if needed else ():
            shelf.slips |= _slips(log, table, price, np.array(values[price]), logged)
        return shelf, table

    def _logged_column(self, log: ChoiceLog, name: str, table: Table | None) -> list[Any]:
        """A column that the log has one value of for each item, as a value for each of ours."""
        design, usual = Design.of(log), defaults(log)
        known: dict[str, Any] = design.attributes | usual.values
        known |= dict(zip(design.item, zip(*map(key, log.items), strict=True), strict=False))
        if design.revenue is not None and usual.revenues is not None:
            known.setdefault(design.revenue, usual.revenues.tolist())
        known = {n: each for n, each in known.items() if n not in (*usual.traits, usual.slot)}
        found = [n for n in known if n == name] or [
            n for n in known if cells.fold(n) == cells.fold(name)
        ]
        if not found:
            where = "the log, among what describes its items,"
            if table is not None:
                where = "the catalogue, with the log,"
            raise no_column(name, [*known, *(table.header if table else ())], where)
        column = [None if k < 0 else known[found[0]][k] for k in self.logged]
        if blank := [k for k, value in enumerate(column) if value is None]:
            raise ValueError(f"no {name!r} is known for {self.named(blank)}; a catalog can give it")
        return column

    @cached_property
    def _places_by_name(self) -> dict[tuple[str, ...], int]:
        place = {key(label): k for k, label in enumerate(self.labels)}
        return {(mark.join(name),): k for name, k in place.items() for mark in "/,"} | place

    def named(self, places: Iterable[int]) -> str:
        """The first few of these items' labels."""
        return some_labels(self.labels[i] for i in places)

    def find(self, name: str, labels: Iterable[Hashable], *, modelled: bool = True) -> Ints:
        """The places of the items that the argument `name` lists, each once, in its order.

        Text may name an item as `Store/Vanilla/16` or `Store,Vanilla,16`, or several as `a,b`.
        Unless they must be `modelled`, delisted items are passed over.
        """
        place = self._places_by_name

        def locate(label: object) -> int | None:
            if key(label) in place:
                return place[key(label)]
            names = list(place)
            return None if (at := match([label], names)[0]) < 0 else place[names[at]]

        found = []
        for label in (
            labels if isinstance(labels, Iterable) and type(labels) is not str else [labels]
        ):
            several = isinstance(label, str) and locate(label) is None
            for part in str(label).split(",") if several else [label]:
                if (at := locate(part)) is None:
                    if not modelled and match([part], self.delisted)[0] >= 0:
                        continue
                    close = get_close_matches(label_text(part), map(label_text, self.labels), n=1)
                    hint = f". Did you mean {close[0]!r}?" if close else ""
                    raise ValueError(f"{name} names {part!r}, which is not in the catalogue{hint}")
                found.append(at)
                if modelled and found[-1] in self.unknown:
                    raise ValueError(f"cannot predict for {part!r}: {self.unknown[found[-1]]}")
        return np.array(list(dict.fromkeys(found)), np.int64)

    def refuse_slips(self, places: Iterable[int]) -> None:
        """Raise a `ValueError` that names the cell, if one of these items' prices is mistyped."""
        if mistyped := self.slips.keys() & set(places):
            raise self.slips[min(mistyped)]

    def from_log(self, counts: Floats) -> Floats:
        """A count for each of the log's items, as one for each of ours; 0 if it is new."""
        return np.append(counts, 0.0)[self.logged]

    def earned_per_showing(self, log: ChoiceLog) -> Floats:
        """Each item's revenue, times the share of its showings in the log that sold."""
        return self.revenues * self.from_log(log.times_bought / log.times_shown.clip(min=1e-300))


def _places(log: ChoiceLog, table: Table, column: str, items: Sequence[Hashable]) -> Ints:
    """Each item's place in the log, or -1. One that may be a misspelling is refused."""

    def loose(label: Hashable) -> tuple[str, ...]:
        return tuple(cells.fold(part).lstrip("0") for part in key(label))

    logged = match(items, log.items)
    gone = {loose(log.items[k]): log.items[k] for k in np.setdiff1d(range(len(log.items)), logged)}
    for at in np.flatnonzero(logged < 0).tolist():
        if (twin := gone.get(loose(items[at]))) is not None:
            problem = f"the log spells {label_text(items[at])!r} as {label_text(twin)!r}"
            raise table.fault(column, at, problem)
    return logged


def _slips(
    log: ChoiceLog, table: Table, name: str, prices: Floats, logged: Ints
) -> dict[int, ValueError]:
    """An error for each price such as 1100 for 11.00, unless half or more have moved as far."""
    if (past := log.column(name)) is None:
        return {}
    ends = np.full((2, len(log.items) + 1), np.nan)
    np.fmin.at(ends[0], log.row_items, past)
    np.fmax.at(ends[1], log.row_items, past)
    low, high = ends[:, logged]
    far = (low > 0) & ((prices > _SLIP * high) | (prices < low / _SLIP))
    if far.sum() >= np.count_nonzero(low > 0) / 2:
        return {}
    nearest = prices.clip(low, high)
    problem = (
        "{:.12g} is far from the {:g} that this item cost in the log. Correct it or remove the "
        "row. If it is right, recommend takes the item in must_include"
    )
    return {
        at: table.fault(name, at, problem.format(prices[at], nearest[at]))
        for at in np.flatnonzero(far).tolist()
    }


def _range_notes(
    log: ChoiceLog, labels: Sequence[Hashable], features: Floats, unknown: Collection[int]
) -> list[str]:
    """A sentence for each term that the catalogue takes beyond what the log has seen."""
    low, high = log.data.features.min(axis=0), log.data.features.max(axis=0)
    slack = 1e-9 * np.maximum(high, -low)
    beyond = (features < low - slack) | (features > high + slack)
    beyond[list(unknown)] = False
    return [
        f"The log's {log.names[k]} runs from {low[k]:g} to {high[k]:g}, so only the model speaks "
        f"for {some_labels(compress(labels, beyond[:, k]))}."
        for k in np.flatnonzero(beyond.any(axis=0))
    ]


def _values(table: Table, design: Design, name: str, unknown: dict[int, str]) -> list[Any]:
    """A catalogue's column. A category that the log lacks is noted, and given a stand-in."""
    stated = design.cells(table, name)
    if name not in design.levels:
        return list(stated.tolist())
    column, new = design.recoded(name, stated)
    for at in np.flatnonzero(new).tolist():
        unknown[at] = f"the log never shows {name} = {stated[at : at + 1].tolist()[0]!r}"
    return list(column.tolist())


def _default_notes(log: ChoiceLog, names: Iterable[str]) -> list[str]:
    """What was assumed of these columns, if they vary within an item."""
    usual = defaults(log)
    varying = [n for n in names if n in log.varying and n not in (*usual.traits, usual.slot)]
    notes = []
    if own := ", ".join(name for name in varying if name not in usual.levelled):
        notes.append(
            f"An item's {own} varies in the log, so its typical value is used: the median of "
            "numbers, or the commonest category. A catalog can give today's."
        )
    if own := ", ".join(name for name in varying if name in usual.levelled):
        notes.append(
            f"The items' {own} moves together in the log, so it is taken as on the median visit. "
            "A catalog can give today's."
        )
    return notes
