"""`read_log`: from a user's table to a `ChoiceLog`."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mnl_gym.logs.diagnose import spans_constant
from mnl_gym.logs.log import ChoiceLog, typical
from mnl_gym.logs.reading import cells, layouts
from mnl_gym.logs.reading.columns import Columns
from mnl_gym.logs.reading.design import INTERCEPT, Design, Terms
from mnl_gym.logs.reading.files import Format, TableLike, read_table
from mnl_gym.logs.reading.situations import Situations, refuse_totals
from mnl_gym.logs.reading.table import Column, Table, combine, firsts, no_column
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.likelihood import Choices

Names = str | Sequence[str]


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
    wide: bool | layouts.Wide = False,
    shown: str | None = None,
    catalog: TableLike | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> ChoiceLog:
    """Read a CSV, TSV, compressed, Parquet or Excel file, or a DataFrame.

    By default each row is an item shown in a `situation`, and `chosen` says whether it was bought.
    A situation with no chosen row is a no-purchase. `features` is a formula or a list of columns.

    Other layouts:
        visitors: the column that counts each situation's customers; `chosen` then counts units.
        wide: each row is a visit, with columns like `price.beach`; `chosen` names the item bought.
            Or a mapping such as `{"car": {"price": "CAR_CO", "seats": 0}, ...}`.
        shown: each row is a visit, and this column lists its items; `chosen` names the one bought.
        catalog: a table of items, which supplies any columns that the log lacks.

    Other columns:
        revenue: what a sale of the row earns.
        available: yes or no; the other cells of an unavailable row are ignored.
        customer: who chose; standard errors are then clustered.
        weight: how many customers a situation stands for.
        propensity: the chance that the logging policy made a situation's offer.

    `none` is the item label that stands for no purchase. `split_baskets` counts each purchase in
    a situation as a visit of its own. `encoding`, `decimal` and `sheet` settle a file's doubts.
    """
    terms, form = Terms.of(features), Format(encoding, decimal, sheet)
    keys, item, people = _listed(situation), _listed(item), _listed(customer)
    sources = layouts.mapped_columns(wide)
    if by_visit := bool(wide or shown):
        if visitors or (wide and shown) or len(item) != 1:
            raise ValueError(
                "wide and shown each stand alone, with one item column and no visitors"
            )
        keys = []
    elif not keys or not item:
        raise ValueError("give the situation and item columns, or else wide or shown")
    if chosen in terms.variables:
        raise ValueError(f"column {chosen!r} is the outcome, so it cannot be a feature too")

    per_item = [name for name in (*terms.variables, revenue, available) if name]
    per_item = [name for name in dict.fromkeys(per_item) if name not in item]
    categories = [name for name, only in terms.variables.items() if only]
    labels = [*keys, *people, *categories, *([chosen, shown] if by_visit else item)]
    wanted = Columns(
        "the log",
        labels=[name for name in labels if name and not (by_visit and name in item)],
        measures=[n for n in (chosen, *per_item, *sources, weight, propensity, visitors) if n],
        optional=set(per_item) - set(sources) if wide or catalog is not None else (),
        spread=wide is True,
    )
    table = read_table(source, wanted, form)

    if wide:
        mapping = layouts.spread_columns(table, per_item, chosen) if wide is True else wide
        situations = layouts.unfold_wide(table, mapping, item[0], chosen, none)
    elif shown:
        situations = layouts.unfold_lists(table, shown, item[0], chosen, none)
    else:
        situations = table.groups(keys)
    whole = Situations(table, situations)
    bought = table.numbers(chosen, ", nor a yes or no", nonnegative=True)
    refuse_totals(table, [*keys, *item], bought)
    offered = _offered(table, item, available, none, by_visit)
    table.check(chosen, (bought > 0) & ~offered[0], f"it was bought, but {available!r} says no")
    visits = whole.visits(chosen, bought, visitors, split_baskets)
    weights = whole.value(weight) if weight else np.ones(len(visits))
    chances = whole.chances(propensity) if propensity else None
    customers = whole.shared(people[0], table.groups(people)) if people else None

    if not (keep := offered[0] & offered[1]).all():
        table.take(keep)
        situations, bought = situations[keep], bought[keep]
    visits, bought = visits * weights, bought * weights[situations]
    if not bought.any():
        raise ValueError(
            f"column {chosen!r} records no purchase at all, so there is nothing to fit"
        )
    design = Design(terms.text, item, revenue, encoding=encoding, decimal=decimal)
    if missing := [name for name in per_item if name not in table.columns]:
        if catalog is None or available in missing:
            raise no_column(missing[-1], table.header, table.title)
        revenue = _join(table, catalog, design, missing, terms)

    idle = visits - np.bincount(situations, bought, len(visits))
    purchases_only = bool((idle <= 1e-9 * visits).all())
    row_items, items = table.items(item)
    revenues = table.numbers(revenue, nonnegative=True) if revenue else None
    x, rows, names, varying = _features(table, design, terms, row_items, purchases_only)
    catalogue = design.matrix(_typical_values(design), len(items))[0]
    item_revenues = None
    if revenue and revenues is not None:
        medians, differs = typical(revenues[:, None], row_items, len(items))
        item_revenues = medians.ravel()
        varying += [revenue] if differs[0] and revenue not in varying else []
    pairs = np.sort(situations * len(items) + row_items)
    if repeats := len(np.unique(pairs[1:][pairs[1:] == pairs[:-1]] // len(items))):
        table.notes.append(f"{repeats:,} situations show an item twice; each row counts as shown.")

    order = np.argsort(situations, kind="stable")
    starts = np.concatenate(([0], np.bincount(situations, minlength=len(visits)).cumsum()))
    outside = -math.inf if purchases_only else 0.0
    return ChoiceLog(
        data=Choices(x, rows[order], starts, bought[order], visits, outside),
        row_items=row_items[order],
        row_revenues=None if revenues is None else revenues[order],
        features=catalogue,
        revenues=item_revenues,
        items=items,
        names=names,
        propensities=chances,
        customers=customers,
        varying=tuple(varying),
        notes=tuple(table.notes),
        design=design,
    )


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _offered(
    table: Table, item: list[str], available: str | None, none: Hashable, by_visit: bool
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which rows are available, and which are real items, not the row for no purchase."""
    real = np.ones(len(table), np.bool_)
    if none is not None:
        parts = layouts.key(none)
        if len(parts) not in (1, len(item)):
            raise ValueError(f"none must be one label, or one for each of the columns {item}")
        real[:] = False
        for name, part in zip(item, parts, strict=False):
            codes, found = table.distinct(name)
            real |= np.array([*(cells.text(value) != part for value in found), part != ""])[codes]
        if real.all() and not by_visit:
            raise ValueError(f"none is {none!r}, but column {item[0]!r} never holds that")
    if available not in table.columns:
        return np.ones_like(real), real
    assert available is not None
    flags = table.numbers(available, ", nor a yes or no")
    table.check(available, (flags != 0) & (flags != 1), "{} is not a yes or no")
    return flags == 1, real


def _join(
    table: Table, source: TableLike, design: Design, missing: list[str], terms: Terms
) -> str | None:
    """Take the `missing` columns from a catalogue, and return the revenue column if we have it."""
    labels = [*design.item, *(name for name in missing if terms.variables.get(name))]
    wanted = Columns("the catalogue", labels, missing, optional=missing)
    catalog = read_table(source, wanted, Format(design.encoding, design.decimal, inherited=True))
    revenue = design.revenue
    only_earns = revenue in missing and revenue in catalog.columns.keys() - terms.variables.keys()
    if only_earns and (layouts.catalogue_rows(table, catalog, design.item) < 0).any():
        # Items that are no longer sold have no margin today, and fitting needs none.
        missing, revenue = [name for name in missing if name != revenue], None
    for name in missing:
        is_number = name in catalog.columns and not terms.variables.get(name)
        if is_number and catalog.decimal != table.decimal and catalog.holds_numbers(name):
            catalog.columns[name] = catalog.numbers(name)
    if missing:
        layouts.join(table, catalog, design.item, missing)
    table.notes += catalog.notes
    return revenue


def _features(
    table: Table, design: Design, terms: Terms, row_items: Ints, purchases_only: bool
) -> tuple[Floats, Ints, tuple[str, ...], list[str]]:
    """The feature vectors, each row's index into them, their names, and the columns that vary."""
    values = design.learn(terms, table)
    table.columns.clear()
    varying = [name for name in values if _note_typical(design, name, values[name], row_items)]
    rows, first = _distinct_rows(values, len(table))
    if len(first) < len(table):
        values = {name: column[first] for name, column in values.items()}
    design.dropped = [INTERCEPT] if purchases_only else []
    x, names = design.matrix(values, len(first))
    del values
    if not np.isfinite(x).all():
        at, term = np.argwhere(~np.isfinite(x))[0]
        raise ValueError(f"the term {names[term]!r} is not finite in {table.row(first[at])}")
    if names[0] == INTERCEPT and spans_constant(x[:, 1:]):
        design.dropped = [INTERCEPT]
        x, names = x[:, 1:].copy(), names[1:]
    return x, rows, names, varying


def _distinct_rows(values: dict[str, Column], count: int) -> tuple[Ints, Ints]:
    """Each row's index among the distinct rows, and where those are; unless few rows repeat."""
    rows = np.zeros(count, np.int64)
    for column in values.values():
        rows = combine([rows, pd.factorize(column)[0]], sort=False)
        if rows.max() > count // 2:
            rows = np.arange(count)
            return rows, rows
    return rows, firsts(rows)


def _note_typical(design: Design, name: str, column: Column, row_items: Ints) -> bool:
    """Note each item's median, or its commonest category, and say whether its rows differ."""
    n_items = int(row_items.max()) + 1
    if name not in design.levels:
        medians, differs = typical(column[:, None], row_items, n_items)
        design.typical[name] = medians.ravel().tolist()
        return differs[0]
    levels = design.levels[name]
    codes = pd.Index(levels).get_indexer(column)
    pairs = pd.Series(row_items * len(levels) + codes).value_counts().sort_index()
    best = pairs.groupby(pairs.index.to_numpy() // len(levels)).idxmax()
    design.typical[name] = [levels[pair % len(levels)] for pair in best]
    return len(pairs) > n_items


def _typical_values(design: Design) -> dict[str, Column]:
    return {name: design.column(name, values) for name, values in design.typical.items()}
