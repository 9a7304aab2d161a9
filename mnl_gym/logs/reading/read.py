"""`read_log`: from a user's table to a `ChoiceLog`."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from mnl_gym.logs.by_item import item_medians, varies
from mnl_gym.logs.diagnose import spans_constant
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading import layouts, situations, strays
from mnl_gym.logs.reading.columns import Names, given, listed
from mnl_gym.logs.reading.dates import chronology
from mnl_gym.logs.reading.design import INTERCEPT, Design, distinct
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.reading.format import Format
from mnl_gym.logs.reading.joining import join
from mnl_gym.logs.reading.offers import Layout, per_item_columns
from mnl_gym.logs.reading.repeats import settle_repeats
from mnl_gym.logs.reading.situations import Situations
from mnl_gym.logs.reading.table import Column, Table, no_column
from mnl_gym.logs.reading.terms import Terms
from mnl_gym.logs.sparse import compact_features, dense
from mnl_gym.model.arrays import Bools, Floats, Ints
from mnl_gym.model.likelihood import Choices


def read_log(
    source: TableLike,
    *,
    chosen: str,
    features: Names,
    situation: Names | None = None,
    item: Names = "item",
    revenue: str | None = None,
    available: str | None = None,
    customer: Names | None = None,
    weight: str | None = None,
    propensity: str | None = None,
    none: Hashable = None,
    visitors: str | None = None,
    split_baskets: bool = False,
    wide: bool | Sequence[Hashable] | layouts.Wide = False,
    shown: str | None = None,
    catalog: TableLike | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> ChoiceLog:
    """Read a table of what was shown and what was bought. By default a row is an item shown.

    Args:
        source: a CSV, TSV, compressed, Parquet or Excel file, or a pandas, Polars or Arrow table.
        chosen: whether the row was bought; a situation with no such row is a no-purchase. With
            `visitors` it counts units, and with `wide` or `shown` it names the item bought.
        features: a formula, or a list of columns.
        situation: the column or columns that tell visits apart.
        item: the column or columns that name an item.
        revenue: what a sale of the row earns.
        available: yes or no; the other cells of an unavailable row are ignored.
        customer: who chose; standard errors are then clustered.
        weight: how many customers a situation stands for: a count, or a survey's weight.
        propensity: the chance that the logging policy made a situation's offer.
        none: the item label that stands for no purchase.
        visitors: the column that counts each situation's customers.
        split_baskets: count each purchase in a situation as a visit of its own.
        wide: each row is a visit, with columns like `price.beach`. True, or a list of the items,
            or a mapping such as `{"car": {"price": "CAR_CO", "seats": 0}, ...}`.
        shown: each row is a visit, and this column lists its items.
        catalog: a table of items, which supplies any columns that the log lacks.
        encoding: of a text file, such as "cp1250", in place of the detected one.
        decimal: "." or ",", for a file that leaves it in doubt.
        sheet: a workbook's sheet, if several have the columns.
    """
    terms, keys, people = Terms.of(features), listed(situation), listed(customer)
    design = Design(terms.text, listed(item), revenue, decimal=decimal, available=available)
    layout = Layout(
        chosen, keys, people, weight, propensity, none, visitors, split_baskets, wide, shown
    )
    needed, form = per_item_columns(design), Format(encoding, decimal, sheet)
    whole = layout.unfold(source, design, form, optional=() if catalog is None else needed)
    table, design.encoding = whole.table, encoding or whole.table.code_page
    who = _count_visitors(whole, layout, design)
    whole.settle_case(design.item)
    if missing := [name for name in needed if name not in table.columns]:
        if catalog is None or available in missing:
            raise no_column(missing[-1], table.header, table.title)
        join(table, catalog, design, missing)
    layout.events = settle_repeats(whole, table.groups(design.item), needed)
    design.layout = layout.saved()
    return _assemble(whole, design, who)


class _Visitors(NamedTuple):
    """Who is behind each of n situations."""

    visits: Floats  #: before any weight
    weights: Floats
    forced: Bools  #: where buying nothing was not allowed
    purchases_only: bool
    propensities: Floats | None
    customers: Ints | None
    panels: dict[str, Ints]
    chronology: Ints | None
    baskets: Floats | None


def _count_visitors(whole: Situations, layout: Layout, design: Design) -> _Visitors:
    """Count the customers, and keep only the rows that were offered to them."""
    table, chosen, people = whole.table, layout.chosen, layout.customer
    real = situations.real_items(table, design.item, layout.none)
    if layout.none is not None and real.all() and not layout.by_visit:
        raise ValueError(f"none is {layout.none!r}, but column {design.item[0]!r} never holds that")
    visits = whole.visits(chosen, layout.visitors, layout.split_baskets)
    weights = np.ones(len(visits)) if layout.weight is None else whole.shared(layout.weight)
    for name, sizes in ((layout.weight, weights), (layout.visitors, visits)):
        if name is not None:
            strays.note_extreme(table, name, sizes, whole.of_row, "situation")
    chances = None if layout.propensity is None else whole.chances(layout.propensity)
    customers = whole.customers(people) if people else None
    keys = layout.situation if layout.visitors is not None and len(layout.situation) > 1 else []
    panels = {name: table.groups([name])[whole.first] for name in keys}
    places = chronology(whole, layout)
    table.clocks.clear()

    forced = whole.keep_offers(chosen, design.available, real, visits)
    sold = whole.total(whole.bought)
    if not (weights * sold).any():
        raise ValueError(f"column {chosen!r} records no purchase at all; there is nothing to fit")
    if layout.none is None and layout.visitors is None:
        weights = weights * ~strays.stray_no_purchases(whole, weights)
    purchases_only = bool((sold >= visits * (1 - 1e-9))[weights > 0].all())
    if purchases_only or not forced.any():
        forced = forced[:0]
    else:
        table.notes.append(f"Buying nothing was not allowed in {forced.sum():,} situations.")
    baskets = visits if layout.visitors is None and visits.max() > 1 else None
    return _Visitors(
        visits, weights, forced, purchases_only, chances, customers, panels, places, baskets
    )


def _assemble(whole: Situations, design: Design, who: _Visitors) -> ChoiceLog:
    """Turn the offers' columns into features, and put the rows in their situations' order."""
    table = whole.table
    row_items, items = table.items(design.item)
    values, revenues, varying, mistyped = _values(whole, design, row_items)
    described = ((name, table.by_item(name, row_items)) for name in table.attributes)
    design.attributes = {name: own for name, own in described if own is not None}
    table.columns.clear()
    if who.purchases_only:
        design.dropped = [INTERCEPT]
        design.cancelled = [n for n, c in values.items() if whole.same_throughout(design.packed(c))]
    x, rows, names = _features(table, design, values)
    kept = [name for name in values if name in varying and (issparse(x) or name not in names)]

    order, starts = whole.in_order()
    weights = who.weights * (whole.total(mistyped) == 0)
    bought, visits = (whole.bought * weights[whole.of_row])[order], who.visits * weights
    outside = -math.inf if who.purchases_only else 0.0
    return ChoiceLog(
        data=Choices(x, rows[order], starts, bought, visits, outside, who.forced),
        row_items=row_items[order],
        row_revenues=None if revenues is None else revenues[order],
        features=design.catalogue(design.typical, len(items)),
        revenues=None if revenues is None else _medians(revenues, row_items),
        items=items,
        names=names,
        propensities=who.propensities,
        customers=who.customers,
        varying=tuple(varying),
        notes=tuple(table.remarks()),
        design=design,
        columns={name: design.packed(values[name]) for name in kept},
        panels=who.panels,
        chronology=who.chronology,
        baskets=who.baskets,
    )


def _values(
    whole: Situations, design: Design, items: Ints
) -> tuple[dict[str, Column], Floats | None, list[str], Bools]:
    """The formula's columns, the revenues, which of these vary, and the rows that are mistyped."""
    table, terms, revenue = whole.table, Terms(design.formula), design.revenue
    values = design.learn_kinds(terms, table)
    varying = design.learn_values(terms, values, items)
    numbers = {n: values[n] for n in design.numeric if n not in (*design.levels, *design.item)}
    usual = {name: np.array(design.typical[name]) for name in numbers}
    if revenue is not None and revenue in table.columns:
        revenue, earned = strays.unit_revenues(whole, revenue, items, numbers)
        design.revenue, numbers[revenue] = revenue, earned
        usual[revenue] = _medians(numbers[revenue], items)
    mistyped = np.zeros(len(items), np.bool_)
    for name, column in numbers.items():
        strays.note_extreme(table, name, usual[name], items, "item")
        numbers[name] = strays.mended(table, name, column, usual[name], items)
        mistyped |= numbers[name] != column
    if mistyped.any():
        values |= {name: numbers[name] for name in design.numeric if name in numbers}
        varying = design.learn_values(terms, values, items)
    revenues = None if revenue is None else numbers.get(revenue)
    if revenues is not None and varies(revenues[:, None], items, items.max() + 1)[0]:
        varying = given(*varying, revenue)
    return values, revenues, varying, mistyped


def _medians(values: Floats, items: Ints) -> Floats:
    return item_medians(values[:, None], items, items.max() + 1).ravel()


def _features(
    table: Table, design: Design, values: dict[str, Column]
) -> tuple[Any, Ints, tuple[str, ...]]:
    """The feature vectors, each row's index into them, and their names.

    `values` is cut down to a value for each feature vector.
    """
    rows, first = distinct(values, len(table))
    if len(first) < len(table):
        values |= {name: column[first] for name, column in values.items()}
    x, names = design.matrix(values, len(first))
    refuse_infinite(table, x, first, names)
    if names[0] == INTERCEPT and spans_constant(others := compact_features(x)[:, 1:]):
        design.dropped = [INTERCEPT]
        x, names = others if issparse(x) else x[:, 1:].copy(), names[1:]
    return x, rows, names


def refuse_infinite(table: Table, x: Any, first: Ints, names: Sequence[str]) -> None:
    """Name a term that is not finite, where row `first[k]` of `table` gave the vector `x[k]`."""
    with np.errstate(all="ignore"):
        sums = x @ np.ones(len(names))
    for at in np.flatnonzero(~np.isfinite(sums)):
        if not (finite := np.isfinite(dense(x[[at]]))).all():
            raise ValueError(
                f"the term {names[int(finite.argmin())]!r} is not finite in {table.row(first[at])}"
            )
