"""Turning tables with one row for each visit into tables with one row for each item shown."""

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.spelling import caseless
from mnl_gym.logs.reading.table import Column, Table
from mnl_gym.model.arrays import Floats, Ints

#: For each item, the column (or the constant) that gives each of its variables.
Wide = Mapping[Hashable, Mapping[str, str | float]]


def unfold_wide(
    table: Table, wide: Wide, item: str, chosen: str, none: Hashable
) -> tuple[Ints, Floats]:
    """Give each item of each visit a row, in place, and return the rows' visits and purchases."""
    n, labels = len(table), list(wide)
    items, visits = np.repeat(np.arange(len(labels)), n), np.tile(np.arange(n), len(labels))
    stacked, origins = {}, {}
    for variable in {variable: None for mapping in wide.values() for variable in mapping}:
        for label in labels:
            if variable not in wide[label] and not is_none(label, none):
                raise ValueError(
                    f"the log has no {variable!r} column for the item {label!r}; "
                    "a mapping given as wide can name one, or a constant"
                )
        given = [wide[label].get(variable, 1) for label in labels]  # no purchase is available
        stacked[variable] = np.concatenate(
            [table.columns[c] if isinstance(c, str) else np.full(n, float(c)) for c in given]
        )
        origins[variable] = repeated(list(map(repr, given)), items)
        grid = pd.to_numeric(stacked[variable], errors="coerce").reshape(-1, n)
        if n > 9 and grid[:, -1].all() and np.allclose(2 * grid[:, -1], np.nansum(grid, axis=1)):
            raise table.fault(str(given[0]), n - 1, "it adds up the rows above; delete it")
    bought = _purchases(table, chosen, none, visits, items, labels, None)
    table.take(visits)
    table.columns |= stacked | {item: repeated(labels, items)}
    table.origins |= origins
    table.case_sensitive.add(item)
    return visits, bought


def unfold_lists(
    table: Table, shown: str, item: str, chosen: str, none: Hashable
) -> tuple[Ints, Floats]:
    """As `unfold_wide`, where the column `shown` lists each visit's items."""
    codes, found = table.distinct(shown)
    joined = "".join(cell for cell in found if isinstance(cell, str))
    separator = next((mark for mark in "|;," if mark in joined), ",")
    lists = [split_cell(cell, separator) for cell in found]
    empty = [not each or cells.ERROR.fullmatch(str(each[0])) for each in lists]
    table.check(shown, np.array([*empty, True], bool)[codes], "{} lists no items")
    flat, labels = pd.factorize(np.array([label for each in lists for label in each], object))
    visits, entries = _expand(codes, lists)
    bought = _purchases(table, chosen, none, visits, flat[entries], list(labels), separator)
    table.take(visits)
    table.columns[item] = repeated(list(labels), flat[entries])
    return visits, bought


def repeated(labels: Sequence[object], codes: Ints) -> Column:
    return np.fromiter(labels, object)[codes]


def split_cell(cell: object, separator: str | None) -> list[object]:
    """The labels in a list, or in text such as `a|b` or `["a", "b"]`."""
    if isinstance(cell, tuple):
        return [label for label in cell if not pd.isna(label)]
    if not isinstance(cell, str) or separator is None:
        return [cell] if cells.text(cell) else []
    if cell.startswith('["'):
        with suppress(ValueError):
            return [cells.text(label) for label in json.loads(cell) if label is not None]
    inner = re.sub(r"^\[(.*)\]$|^\{(.*)\}$", r"\1\2", cell.strip())
    parts = (re.sub(r"""^(["'])(.*)\1$""", r"\2", part.strip()) for part in inner.split(separator))
    return [part for part in parts if part]


def _expand(codes: Ints, lists: list[list[object]]) -> tuple[Ints, Ints]:
    """Row k has `lists[codes[k]]`. Each entry's row, and its place in the lists laid end to end."""
    counts = np.array([*map(len, lists), 0], np.int64)
    sizes = counts[codes]
    rows = np.repeat(np.arange(len(codes)), sizes)
    shift = (counts.cumsum() - counts)[codes] - (sizes.cumsum() - sizes)
    return rows, np.arange(len(rows)) + shift[rows]


def plain_label(label: object) -> str:
    """A label without its case, spaces or leading zeros."""
    return (
        numbered_label(text)
        if (text := cells.text(label)).isdigit()
        else cells.fold(caseless(text))
    )


def is_none(label: Hashable, none: Hashable) -> bool:
    return none is not None and plain_label(label) == plain_label(none)


def numbered_label(label: object) -> str:
    """As `plain_label`, where choice2 and 2.0 both stand for item 2."""
    return re.sub(r"^[^\W\d]*0*(\d+)([.,]0)?$", r"\1", cells.fold(label))


def _purchases(
    table: Table,
    chosen: str,
    none: Hashable,
    visits: Ints,
    items: Ints,
    labels: Sequence[object],
    separator: str | None,
) -> Floats:
    """How often each (visit, item) was bought, where `chosen` names what each visit bought."""
    if chosen not in table.columns:  # situations to predict
        return np.zeros(len(visits))
    codes, found = table.distinct(chosen)
    nothing = () if none is None else (cells.fold(none), cells.fold(none) + ".0")
    baskets = [[p for p in split_cell(c, separator) if cells.fold(p) not in nothing] for c in found]
    buyers, entries = _expand(codes, baskets)
    picks = [pick for basket in baskets for pick in basket]
    rows = np.full(len(buyers), -1)
    for ours, theirs in (
        (cells.text, cells.text),
        (plain_label, plain_label),
        (plain_label, numbered_label),
    ):
        if (rows < 0).any():
            keys = pd.factorize(np.array([*map(ours, labels), *map(theirs, picks)], object))[0]
            pairs, first = np.unique(visits * len(keys) + keys[items], return_index=True)
            at = pd.Index(pairs).get_indexer(
                pd.Index(buyers * len(keys) + keys[len(labels) + entries])
            )
            rows = np.where((rows < 0) & (at >= 0), first[at], rows)
    table.check(
        chosen,
        np.bincount(buyers, rows < 0, len(table)) > 0,
        "{} is not among the items shown. If it stands for no purchase, give it as none (--none)",
    )
    return np.bincount(rows, minlength=len(visits)).astype(np.float64)
