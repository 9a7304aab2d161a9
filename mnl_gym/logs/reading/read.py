"""`read_log`: from a user's table to a `ChoiceLog`."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mnl_gym.logs.diagnose import spans_constant
from mnl_gym.logs.log import ChoiceLog, item_medians, varies
from mnl_gym.logs.reading import layouts, situations, strays
from mnl_gym.logs.reading.columns import Names, given, listed
from mnl_gym.logs.reading.design import INTERCEPT, Design, distinct
from mnl_gym.logs.reading.files import Format, TableLike
from mnl_gym.logs.reading.joining import join
from mnl_gym.logs.reading.offers import Layout, per_item_columns
from mnl_gym.logs.reading.situations import Situations
from mnl_gym.logs.reading.table import Column, Table, no_column
from mnl_gym.logs.reading.terms import Terms
from mnl_gym.logs.sparse import compact_features, dense
from mnl_gym.model.arrays import Floats, Ints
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
    needed = per_item_columns(design)
    whole = layout.unfold(
        source, design, Format(encoding, decimal, sheet), () if catalog is None else needed
    )
    table, design.encoding = whole.table, whole.table.code_page

    # Count the customers, then keep the rows that were offered to them.
    real = situations.real_items(table, design.item, none)
    if none is not None and real.all() and not layout.by_visit:
        raise ValueError(f"none is {none!r}, but column {design.item[0]!r} never holds that")
    visits = whole.visits(chosen, visitors, split_baskets)
    weights = np.ones(len(visits)) if weight is None else whole.shared(weight)
    chances = None if propensity is None else whole.chances(propensity)
    customers = whole.shared(people[0], table.groups(people)) if people else None
    panels = keys if visitors is not None and len(keys) > 1 else []
    groups = {name: table.groups([name])[whole.first] for name in panels}
    forced = whole.keep_offers(chosen, available, real, visits)
    if not (weights * whole.total(whole.bought)).any():
        raise ValueError(f"column {chosen!r} records no purchase at all; there is nothing to fit")
    whole.settle_case(design.item)
    if missing := [name for name in needed if name not in table.columns]:
        if catalog is None or available in missing:
            raise no_column(missing[-1], table.header, table.title)
        join(table, catalog, design, missing)
    layout.events = whole.merge_events(table.groups(design.item))
    if none is None and visitors is None:
        weights = weights * ~strays.stray_no_purchases(whole, weights)
    purchases_only = bool((whole.total(whole.bought) >= visits * (1 - 1e-9))[weights > 0].all())
    if purchases_only or not forced.any():
        forced = forced[:0]
    else:
        table.notes.append(f"Buying nothing was not allowed in {forced.sum():,} situations.")

    # Turn the columns into features.
    row_items, items = table.items(design.item)
    values, revenues, varying, spoiled = _values(whole, design, row_items)
    weights = weights * (whole.total(spoiled) == 0)
    described = ((name, table.by_item(name, row_items)) for name in table.attributes)
    design.attributes = {name: own for name, own in described if own is not None}
    design.layout = layout.saved()
    table.columns.clear()
    if purchases_only:
        design.dropped = [INTERCEPT]
        design.cancelled = [
            name for name in values if whole.same_throughout(design.packed(values[name]))
        ]
    x, rows, names = _features(table, design, values)
    restorable = () if issparse(x) else names

    order, starts = whole.in_order()
    bought, outside = whole.bought * weights[whole.of_row], -math.inf if purchases_only else 0.0
    return ChoiceLog(
        data=Choices(x, rows[order], starts, bought[order], visits * weights, outside, forced),
        row_items=row_items[order],
        row_revenues=None if revenues is None else revenues[order],
        features=design.catalogue(design.typical, len(items)),
        revenues=None
        if revenues is None
        else item_medians(revenues[:, None], row_items, len(items)).ravel(),
        items=items,
        names=names,
        propensities=chances,
        customers=customers,
        varying=tuple(varying),
        notes=tuple(table.remarks()),
        design=design,
        columns={
            n: design.packed(values[n]) for n in varying if n in values and n not in restorable
        },
        panels=groups,
    )


def _values(
    whole: Situations, design: Design, items: Ints
) -> tuple[dict[str, Column], Floats | None, list[str], Any]:
    """The formula's columns, the revenues, which of these vary, and the rows that are mistyped."""
    table, terms, revenue, count = (
        whole.table,
        Terms(design.formula),
        design.revenue,
        items.max() + 1,
    )
    values = design.learn_kinds(terms, table)
    varying = design.learn_values(terms, values, items)
    numbers = {name: values[name] for name in design.numeric if name not in design.levels}
    usual = {name: np.array(design.typical[name]) for name in numbers}
    revenues = None
    if revenue is not None and revenue in table.columns:
        revenues = strays.unit_revenues(whole, revenue, items, numbers)
        if revenue not in numbers and not any(revenues is each for each in numbers.values()):
            numbers[revenue] = revenues
            usual[revenue] = item_medians(revenues[:, None], items, count).ravel()
    spoiled = np.zeros(len(items), np.bool_)
    for name, column in numbers.items():
        if name not in design.item:
            strays.note_extreme_item(table, name, usual[name], items)
            if (mended := strays.mistyped(table, name, column, usual[name], items)) is not None:
                spoiled |= mended != column
                values |= {name: mended} if name in values else {}
                if revenues is column or name == revenue:
                    revenues = mended
    if spoiled.any():
        varying = design.learn_values(terms, values, items)
    if revenues is not None and varies(revenues[:, None], items, count)[0]:
        varying = given(*varying, revenue)
    return values, revenues, varying, spoiled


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
