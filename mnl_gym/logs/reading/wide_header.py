"""Which items a wide table has, and which column gives each of their variables."""

import json
import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import Columns, spreads
from mnl_gym.logs.reading.layouts import Wide, is_none, numbered_label, plain_label, split_cell
from mnl_gym.logs.reading.table import Table
from mnl_gym.logs.text import some_labels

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
    by_sales = [found[k] for k in np.argsort(np.bincount(codes + 1)[1:], stable=True)]
    picks = [cells.text(pick) for cell in by_sales for pick in split_cell(cell, None)]
    known = {*map(plain_label, picks), *map(numbered_label, picks)}
    known = known if wide is True else set(map(plain_label, wide))
    # An item is spelt as it mostly is where it was bought, whatever the header's case.
    spelt = {plain_label(pick): pick for pick in picks if not pick.isdigit()}
    items: dict[Any, dict[str, str]] = {}
    for variable, columns in _spread_columns(table, wanted.stems, known).items():
        for column, label in columns.items():
            items.setdefault(spelt.setdefault(plain_label(label), label), {})[variable] = column
    if not items:
        raise ValueError(
            f"the log has no columns named like price.beach for the formula's variables and the "
            f"items {sorted(known)[:3]}; give wide a mapping of each item to its columns"
        )
    if wide is not True and (absent := known - {*map(plain_label, [*items, none])}):
        raise ValueError(f"wide lists {min(absent)!r}, but the log has no columns for that item")
    real = {label: own for label, own in items.items() if not is_none(label, none)}
    sold = [label for label in real if plain_label(label) in known]
    unsold = _unsold_items(real, sold, wanted) if wide is True else []
    if unsold and not _fill_gaps(unsold, sold):
        raise ValueError(
            f"is column {min(items[unsold[0]].values())!r} an item that nobody bought, or no item? "
            f"Column {chosen!r} holds {some_labels(map(cells.text, found))}. Give wide the list of "
            f"items (--wide-map), such as {json.dumps(sold[:9])} with or without {unsold[0]!r}"
        )
    for label in real.keys() - {*sold, *unsold}:
        del items[label]
    table.notes.append(f"The header names these items: {', '.join(items)}.")
    return items


def _spread_columns(
    table: Table, variables: Iterable[str], known: set[str]
) -> dict[str, dict[str, str]]:
    """Each variable's columns with their labels, joined in the way that finds most known items."""

    def covered(way: dict[str, str]) -> int:
        return len(known.intersection(map(plain_label, way.values())))

    ways = {name: spreads(name, table.header) for name in variables}
    best = {name: max(own, key=covered) for name, own in ways.items()}
    # A column called just `price` gives way only to a full set of prices.
    full = max([2, *map(covered, best.values())])
    best = {
        n: way for n, way in best.items() if covered(way) >= (full if n in table.columns else 1)
    }
    for name, way in best.items():
        first: dict[str, str] = {}
        rivals = (
            each for own in ways[name] if covered(own) == covered(way) for each in own.items()
        )
        for column, label in rivals:
            if (key := plain_label(label)) in known and first.setdefault(key, column) != column:
                raise ValueError(
                    f"columns {first[key]!r} and {column!r} could both give the {name} of "
                    f"{label!r}; give wide a mapping of each item to its columns"
                )
    return best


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


def _fill_gaps(unsold: list[str], sold: list[str]) -> bool:
    """Whether the labels together count from 1 up to one that sold."""
    numbers = [str(k) for k in range(1, len(sold + unsold) + 1)]
    labels = set(map(plain_label, sold + unsold))
    return labels == set(numbers) and numbers[-1] in map(plain_label, sold)


def _is_derived(label: str, labels: Collection[str], sold: Collection[str]) -> bool:
    """Whether `label` sums up the items, or is one of a series such as per_kg_a and per_kg_b."""
    patterns = (r"(.+[._ -]){}()", r"(){}([._ -].+)")
    found = (re.fullmatch(p.format(re.escape(item)), label) for item in sold for p in patterns)
    return label.lower() in _SUMMARIES or any(
        sum(m[1] + item + m[2] in labels for item in sold) > len(sold) / 2 for m in found if m
    )
