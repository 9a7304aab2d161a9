"""`Catalogue`: the items that can be offered today, in the terms of a log's model."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import compress
from typing import Any, Self

import numpy as np

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import Columns
from mnl_gym.logs.reading.design import Design, Terms
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.reading.joining import read_catalogue
from mnl_gym.logs.reading.spelling import key, match
from mnl_gym.logs.reading.table import Table, no_column
from mnl_gym.logs.text import label_text, some_labels
from mnl_gym.model.arrays import Floats, Ints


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

    @classmethod
    def of(
        cls,
        log: ChoiceLog,
        source: TableLike | None = None,
        revenue: str | None = None,
        *,
        revenues: bool = True,
    ) -> Self:
        """The items of `source`, whose column `revenue` says what they earn, or else the log's.

        With `revenues` false, none are needed and all are zero.
        """
        if source is not None:
            return cls._read(log, source, revenue, revenues)
        if revenue is not None:
            raise ValueError("catalog_revenue names a column of the catalog, but none is given")
        if revenues and log.revenues is None:
            raise ValueError("the log has no revenues; name their column with revenue (--revenue)")
        count = len(log.items)
        return cls(
            log.items,
            log.features,
            np.zeros(count) if log.revenues is None else log.revenues,
            np.arange(count),
            log.design.typical if log.design else {},
            notes=_typical_notes(log.varying),
        )

    @classmethod
    def _read(cls, log: ChoiceLog, source: TableLike, revenue: str | None, needed: bool) -> Self:
        design = log.design or _plain_design(log)
        earning = design.revenue if revenue is None else revenue
        if needed and earning is None:
            raise ValueError("name the column of revenues with revenue (--revenue)")
        variables = list(Terms(design.formula).variables)
        measures = [*design.numeric, *([earning] if needed and earning is not None else [])]
        labels = [*design.item, *(name for name in variables if name not in design.numeric)]
        optional = {*variables, *measures} - {*design.item, revenue}
        wanted = Columns("the catalogue", labels, measures, optional)
        table, items = read_catalogue(source, design, wanted)
        logged = _places(log, table, design.item[0], items)
        own = tuple(item if k < 0 else log.items[k] for item, k in zip(items, logged, strict=True))

        def from_log(name: str, typical: Any) -> list[Any]:
            if typical is None or logged.min() < 0:
                raise no_column(name, table.header, table.title)
            return [typical[k] for k in logged]

        unknown: dict[int, str] = {}
        values = {
            name: _values(table, design, name, unknown)
            if name in table.columns
            else from_log(name, design.typical[name])
            for name in variables
        }
        features = design.catalogue(values, len(table))
        if not np.isfinite(features).all():
            at, term = np.argwhere(~np.isfinite(features))[0]
            raise ValueError(
                f"{log.names[term]!r} is not finite in the catalogue's {table.row(at)}"
            )
        earned = np.zeros(len(table))
        if needed and earning in table.columns:
            earned = table.numbers(earning, nonnegative=True)
        elif needed and earning is not None:
            earned = np.array(from_log(earning, log.revenues))
        notes = [*table.remarks(), *_range_notes(log, own, features, unknown)]
        if absent := [n for n in dict.fromkeys(labels + measures) if n not in table.columns]:
            notes.append(f"The catalogue has no {', '.join(absent)}, so the log's values are used.")
            notes += _typical_notes([name for name in absent if name in log.varying])
        return cls(own, features, earned, logged, values, unknown, notes)

    def find(self, name: str, labels: Iterable[Hashable], *, modelled: bool = True) -> Ints:
        """The places of the items that the argument `name` lists, each once, in its order.

        Text may name an item as `Store/Vanilla/16` or `Store,Vanilla,16`, or several as `a,b`.
        """
        place = {key(label): k for k, label in enumerate(self.labels)}
        place = {(mark.join(name),): k for name, k in place.items() for mark in "/,"} | place
        names = list(place)

        def locate(label: object) -> int | None:
            if key(label) in place:
                return place[key(label)]
            return None if (at := match([label], names)[0]) < 0 else place[names[at]]

        found = []
        for label in (
            labels if isinstance(labels, Iterable) and type(labels) is not str else [labels]
        ):
            several = isinstance(label, str) and locate(label) is None
            for part in str(label).split(",") if several else [label]:
                if (at := locate(part)) is None:
                    close = get_close_matches(label_text(part), map(label_text, self.labels), n=1)
                    hint = f". Did you mean {close[0]!r}?" if close else ""
                    raise ValueError(f"{name} names {part!r}, which is not in the catalogue{hint}")
                found.append(at)
                if modelled and found[-1] in self.unknown:
                    raise ValueError(f"cannot predict for {part!r}: {self.unknown[found[-1]]}")
        return np.array(list(dict.fromkeys(found)), np.int64)

    def from_log(self, counts: Floats) -> Floats:
        """A count for each of the log's items, as one for each of ours; 0 if it is new."""
        return np.append(counts, 0.0)[self.logged]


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
    found: list[Any]
    if name in design.numeric:
        numbers, codes = np.unique(table.numbers(name), return_inverse=True)
        found = numbers.tolist()
    else:
        codes, found = table.labels(name)
    if name in design.levels:
        places = match(found, design.levels[name])
        for at in np.flatnonzero(places[codes] < 0).tolist():
            unknown[at] = f"the log never shows {name} = {found[codes[at]]!r}"
        found = [design.levels[name][max(k, 0)] for k in places]
    return [found[k] for k in codes]


def _plain_design(log: ChoiceLog) -> Design:
    """For a log made from arrays: a column for each feature, with `item` and `revenue`."""
    return Design(
        f"0 + {Terms.of(log.names).text}",
        ["item"],
        "revenue",
        numeric=list(log.names),
        typical=dict(zip(log.names, log.features.T.tolist(), strict=True)),
    )


def _typical_notes(varying: Iterable[str]) -> list[str]:
    if not (names := ", ".join(varying)):
        return []
    return [
        f"An item's {names} varies in the log, so its typical value is used: the median of "
        "numbers, or the commonest category. A catalog can give today's."
    ]
