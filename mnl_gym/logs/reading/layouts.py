"""Turning tables with one row for each visit into tables with one row for each item shown."""

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from numbers import Real

import numpy as np
import pandas as pd

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import spread
from mnl_gym.logs.reading.table import Column, Table, as_column, concatenate, no_column
from mnl_gym.model.arrays import Ints

#: For each item, the column (or the constant) that gives each of its variables.
Wide = Mapping[Hashable, Mapping[str, str | float]]

#: What follows `price_` in a column that describes the visit, not an item.
_SUMMARIES = {"paid", "chosen", "bought", "total", "sum", "avg", "average", "mean", "min", "max"}


def mapped_columns(wide: bool | Wide) -> list[str]:
    """The columns that a mapping names."""
    if isinstance(wide, bool):
        return []
    if isinstance(wide, Mapping) and wide and all(isinstance(m, Mapping) for m in wide.values()):
        given = [column for mapping in wide.values() for column in mapping.values()]
        if all(isinstance(column, str | Real) for column in given):
            return [column for column in given if isinstance(column, str)]
    raise ValueError("wide must be True, or give each item's variables a column or a number")


def spread_columns(table: Table, variables: Sequence[str], chosen: str) -> Wide:
    """The mapping that names like `price.beach` imply, for variables that have no column."""
    wide: dict[Hashable, dict[str, str]] = {}
    spellings: dict[str, str] = {}
    for variable in variables:
        if variable not in table.columns:
            for label, column in spread(variable, table.header).items():
                label = spellings.setdefault(cells.fold(label), label)
                wide.setdefault(label, {})[variable] = column
    if not wide:
        raise ValueError(
            "the log has no columns named like price.beach for the formula's variables; "
            "give wide a mapping of each item to its columns"
        )
    if odd := (_SUMMARIES & spellings.keys()) - set(map(cells.fold, table.distinct(chosen)[1])):
        column = next(iter(wide[spellings[min(odd)]].values()))
        raise ValueError(
            f"column {column!r} would be read as an item that nobody bought; remove it, or give "
            "wide a mapping of each item to its columns (--wide-map)"
        )
    table.notes.append(f"The header names these items: {', '.join(map(str, wide))}.")
    return wide


def unfold_wide(table: Table, wide: Wide, item: str, chosen: str, none: Hashable) -> Ints:
    """Give each item of each visit a row, in place, and return the rows' visits."""
    n, labels = len(table), list(wide)
    items, visits = np.repeat(np.arange(len(labels)), n), np.tile(np.arange(n), len(labels))
    stacked, origins = {}, {}
    for variable in {variable: None for mapping in wide.values() for variable in mapping}:
        for label in labels:
            if variable not in wide[label]:
                raise ValueError(
                    f"the log has no {variable!r} column for the item {label!r}; "
                    "a mapping given as wide can name one, or a constant"
                )
        given = [wide[label][variable] for label in labels]
        stacked[variable] = concatenate(
            [table.columns[c] if isinstance(c, str) else np.full(n, float(c)) for c in given]
        )
        origins[variable] = _repeated(list(map(repr, given)), items)
    bought = _purchases(table, chosen, none, visits, items, labels, None)
    for column in {c for mapping in wide.values() for c in mapping.values()} & {*stacked}:
        del table.columns[str(column)]
    table.take(visits)
    table.columns |= stacked | {item: _repeated(labels, items), chosen: bought}
    table.origins |= origins
    return visits


def unfold_lists(table: Table, shown: str, item: str, chosen: str, none: Hashable) -> Ints:
    """As `unfold_wide`, where the column `shown` lists each visit's items."""
    codes, found = table.distinct(shown)
    joined = "".join(cell for cell in found if isinstance(cell, str))
    separator = next((mark for mark in "|;," if mark in joined), ",")
    lists = [_split(cell, separator) for cell in found]
    table.check(shown, np.array([*(not each for each in lists), True])[codes], "{} lists no items")
    flat, labels = pd.factorize(np.array([label for each in lists for label in each], object))
    visits, items = _expand(codes, [len(each) for each in lists], flat)
    bought = _purchases(table, chosen, none, visits, items, list(labels), separator)
    del table.columns[shown]
    table.take(visits)
    table.columns |= {item: _repeated(list(labels), items), chosen: bought}
    return visits


def join(table: Table, catalog: Table, item: Sequence[str], names: Sequence[str]) -> None:
    """Add the catalogue's columns `names` to the rows of `table`."""
    for name in names:
        if name not in catalog.columns:
            raise no_column(name, table.header + catalog.header, "the log, with its catalogue,")
    places = catalogue_rows(table, catalog, item)
    table.check(
        item[0], places < 0, f"the item {{}} is not in the catalogue, which has {names[0]!r}"
    )
    for name in names:
        table.columns[name] = catalog.columns[name][places]
        sources = [f"{name!r} (catalogue {catalog.row(k)})" for k in range(len(catalog))]
        table.origins[name] = _repeated(sources, places)


def catalogue_rows(table: Table, catalog: Table, item: Sequence[str]) -> Ints:
    """Each row's place in the catalogue, or -1."""
    place = {key(label): k for k, label in enumerate(listed_items(catalog, item))}
    codes, labels = table.items(item)
    return np.array([place.get(key(label), -1) for label in labels], np.int64)[codes]


def listed_items(catalog: Table, item: Sequence[str]) -> tuple[Hashable, ...]:
    """A catalogue's labels, row by row. Each must appear once."""
    codes, labels = catalog.items(item)
    catalog.check(item[0], pd.Index(codes).duplicated(), "the item {} is listed twice")
    return tuple(labels[k] for k in codes)


def key(label: object) -> tuple[str, ...]:
    """An item's label in the form by which items are matched."""
    return tuple(map(cells.text, label if isinstance(label, tuple | list) else [label]))


def _repeated(labels: Sequence[object], codes: Ints) -> Column:
    return as_column(pd.Series(labels, dtype=object))[codes]


def _split(cell: object, separator: str | None) -> list[object]:
    """The labels in a list, or in text such as `a|b` or `["a", "b"]`."""
    if isinstance(cell, tuple):
        return list(cell)
    if not isinstance(cell, str) or separator is None:
        return [cell] if cells.text(cell) else []
    if cell.startswith('["'):
        with suppress(ValueError):
            return list(map(cells.text, json.loads(cell)))
    inner = re.sub(r"^\[(.*)\]$|^\{(.*)\}$", r"\1\2", cell.strip())
    parts = (re.sub(r"""^(["'])(.*)\1$""", r"\2", part.strip()) for part in inner.split(separator))
    return [part for part in parts if part]


def _expand(codes: Ints, lengths: list[int], flat: Ints) -> tuple[Ints, Ints]:
    """Each entry's row and value, if row k has list `codes[k]` of those end to end in `flat`."""
    counts = np.array([*lengths, 0], np.int64)
    sizes = counts[codes]
    rows = np.repeat(np.arange(len(codes)), sizes)
    shift = (counts.cumsum() - counts)[codes] - (sizes.cumsum() - sizes)
    return rows, flat[np.arange(len(rows)) + shift[rows]]


def _purchases(
    table: Table,
    chosen: str,
    none: Hashable,
    visits: Ints,
    items: Ints,
    labels: Sequence[object],
    separator: str | None,
) -> Column:
    """How often each (visit, item) was bought, where `chosen` names what each visit bought."""
    spell = cells.text if separator else lambda label: cells.fold(cells.text(label))
    place = {spell(label): k for k, label in enumerate(labels)}
    nothing = None if none is None else spell(none)
    codes, found = table.distinct(chosen)
    baskets = [[p for p in map(spell, _split(c, separator)) if p != nothing] for c in found]
    place = {f"{label}.0": k for label, k in place.items()} | place  # as saved beside empty cells
    flat = np.array([place.get(p, len(labels)) for basket in baskets for p in basket], np.int64)
    buyers, picks = _expand(codes, [len(basket) for basket in baskets], flat)

    width = len(labels) + 1
    pairs, first = np.unique(visits * width + items, return_index=True)
    at = np.searchsorted(pairs, buyers * width + picks).clip(max=len(pairs) - 1)
    stray = np.bincount(buyers, pairs[at] != buyers * width + picks, len(table)) > 0
    table.check(
        chosen,
        stray,
        "{} is not among the items shown. If it stands for no purchase, give it as none (--none)",
    )
    return np.bincount(first[at], minlength=len(visits))
