"""Turning tables with one row for each visit into tables with one row for each item shown."""

import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import Columns, spreads
from mnl_gym.logs.reading.spelling import caseless
from mnl_gym.logs.reading.table import Column, Table
from mnl_gym.logs.text import some_labels
from mnl_gym.model.arrays import Floats, Ints

#: For each item, the column (or the constant) that gives each of its variables.
Wide = Mapping[Hashable, Mapping[str, str | float]]

#: What follows `price_` in a column that describes the visit, not an item.
_SUMMARIES = {
    *("paid", "chosen", "choice", "bought", "purchased", "selected", "picked", "sold"),
    *("total", "sum", "avg", "average", "mean", "median", "min", "max"),
    *("last", "prev", "previous", "ref", "reference"),
}


def mapped_columns(wide: object) -> list[str]:
    """The columns that a mapping names."""
    if isinstance(wide, bool) or (wide and isinstance(wide, list | tuple)):
        return []
    if isinstance(wide, Mapping) and wide and all(isinstance(m, Mapping) for m in wide.values()):
        given = [column for mapping in wide.values() for column in mapping.values()]
        if all(isinstance(column, str | Real) for column in given):
            return [column for column in given if isinstance(column, str)]
    raise ValueError("wide must be True, list the items, or give each item's variables a column")


def wide_mapping(table: Table, wanted: Columns, wide: Any, chosen: str, none: Hashable) -> Wide:
    """Each item's columns, as given or as names like `price.beach` imply."""
    if isinstance(wide, Mapping):
        return wide
    codes, found = table.distinct(chosen)
    sales: Counter[str] = Counter()
    for cell, count in zip(found, np.bincount(codes + 1)[1:], strict=True):
        sales.update({spell(p): count for p in _split(cell, None) for spell in (_plain, _number)})
    if wide is not True:
        sales = Counter(map(_plain, wide))

    def covered(labels: Iterable[str]) -> int:
        return sum(sales[_plain(label)] > 0 for label in labels)

    items: dict[Any, dict[str, str]] = {}
    # An item is spelt as it is where it was bought, whatever the header's case.
    by_sales = (cells.text(found[k]) for k in np.argsort(np.bincount(codes + 1)[1:], stable=True))
    spelt = {_plain(text): text for text in by_sales if not text.isdigit()}
    spellings: dict[str, str] = {}
    ways = {name: max(spreads(name, table.header), key=covered) for name in wanted.stems}
    for variable, best in ways.items():
        # A column called just `price` gives way only to a full set of prices.
        if covered(best) >= (
            max(2, *map(covered, ways.values())) if variable in table.columns else 1
        ):
            for label, column in best.items():
                name = spellings.setdefault(_plain(label), spelt.get(_plain(label), label))
                items.setdefault(name, {})[variable] = column
    if not items:
        raise ValueError(
            f"the log has no columns named like price.beach for the formula's variables and the "
            f"items {list(sales)[:3]}; give wide a mapping of each item to its columns"
        )
    if wide is not True and (absent := sales.keys() - map(_plain, [*items, none])):
        raise ValueError(f"wide lists {min(absent)!r}, but the log has no columns for that item")
    real = {label: own for label, own in items.items() if not _is_none(label, none)}
    sold = [label for label in real if covered([label])]
    unsold = _unsold_items(real, sold, wanted) if wide is True else []
    numbered = {*map(_plain, sold + unsold)} == {str(k + 1) for k in range(len(sold + unsold))}
    if unsold and not numbered:
        raise ValueError(
            f"is column {min(items[unsold[0]].values())!r} an item that nobody bought, or no item? "
            f"Column {chosen!r} holds {some_labels(map(cells.text, found))}. "
            f"Give wide the list of items, such as {json.dumps(sold[:9])} (--wide-map)"
        )
    for label in real.keys() - {*sold, *unsold}:
        del items[label]
    table.notes.append(f"The header names these items: {', '.join(items)}.")
    return items


def _is_none(label: Hashable, none: Hashable) -> bool:
    return none is not None and _plain(label) == _plain(none)


def _unsold_items(found: dict[str, dict[str, str]], sold: list[str], wanted: Columns) -> list[str]:
    """The labels that nobody bought, less those that plainly come from other columns."""
    variables = max((len(found[label]) for label in sold), default=0)
    return [
        label
        for label, columns in found.items()
        if label not in sold
        and len(columns) >= variables
        and {*wanted.labels, *wanted.measures}.isdisjoint(columns.values())
        and not _is_derived(label, found, sold)
    ]


def _is_derived(label: str, labels: Collection[str], sold: Collection[str]) -> bool:
    """Whether `label` sums up the items, or is one of a series such as per_kg_a and per_kg_b."""
    patterns = (r"(.+[._ -]){}()", r"(){}([._ -].+)")
    found = (re.fullmatch(p.format(re.escape(item)), label) for item in sold for p in patterns)
    return label.lower() in _SUMMARIES or any(
        sum(m[1] + item + m[2] in labels for item in sold) > len(sold) / 2 for m in found if m
    )


def unfold_wide(
    table: Table, wide: Wide, item: str, chosen: str, none: Hashable
) -> tuple[Ints, Floats]:
    """Give each item of each visit a row, in place, and return the rows' visits and purchases."""
    n, labels = len(table), list(wide)
    items, visits = np.repeat(np.arange(len(labels)), n), np.tile(np.arange(n), len(labels))
    stacked, origins = {}, {}
    for variable in {variable: None for mapping in wide.values() for variable in mapping}:
        for label in labels:
            if variable not in wide[label] and not _is_none(label, none):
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
    lists = [_split(cell, separator) for cell in found]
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


def _split(cell: object, separator: str | None) -> list[object]:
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


def _plain(label: object) -> str:
    """A label without its case, spaces or leading zeros."""
    return _number(text) if (text := cells.text(label)).isdigit() else cells.fold(caseless(text))


def _number(label: object) -> str:
    """As `_plain`, where choice2 and 2.0 both stand for item 2."""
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
    baskets = [[p for p in _split(c, separator) if cells.fold(p) not in nothing] for c in found]
    buyers, entries = _expand(codes, baskets)
    picks = [pick for basket in baskets for pick in basket]
    rows = np.full(len(buyers), -1)
    for ours, theirs in ((cells.text, cells.text), (_plain, _plain), (_plain, _number)):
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
