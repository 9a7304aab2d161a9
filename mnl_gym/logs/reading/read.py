"""`read_log`: from a user's table to a `ChoiceLog`."""

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from mnl_gym.logs.diagnose import spans_constant
from mnl_gym.logs.log import ChoiceLog, typical
from mnl_gym.logs.reading import layouts, situations
from mnl_gym.logs.reading.columns import Columns
from mnl_gym.logs.reading.design import INTERCEPT, Design, Terms
from mnl_gym.logs.reading.files import Format, TableLike, read_table
from mnl_gym.logs.reading.joining import join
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
        weight: how many customers a situation stands for.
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
    terms, sources = Terms.of(features), layouts.mapped_columns(wide)
    keys, item, people = _listed(situation), _listed(item), _listed(customer)
    if by_visit := bool(wide) or shown is not None:
        if visitors is not None or (wide and shown) or len(item) != 1:
            raise ValueError("wide and shown each stand alone, with one item and no visitors")
    elif not keys or not item:
        raise ValueError("give the situation and item columns, or else wide or shown")
    if chosen in terms.variables and not (by_visit and chosen in item):
        raise ValueError(f"column {chosen!r} is the outcome, so it cannot be a feature too")
    per_item = [name for name in _given(*terms.variables, revenue, available) if name not in item]
    categories = [name for name in per_item if terms.variables.get(name)]
    elsewhere = per_item if wide or catalog is not None else ()
    wanted = Columns(
        "the log",
        labels=_given(*keys, *people, *categories, *([chosen, shown] if by_visit else item)),
        measures=_given(chosen, *per_item, *sources, weight, propensity, visitors),
        optional={*elsewhere, *(keys if by_visit else ())} - {*sources},
        stems=per_item if wide and not isinstance(wide, Mapping) else (),
    )
    table = read_table(source, wanted, Format(encoding, decimal, sheet))

    # Make the table long: a row for each item shown.
    if by_visit and keys and {*keys} <= table.columns.keys():
        twice = pd.Index(table.groups(keys)).duplicated()
        table.check(keys[0], twice, "the visit {} is repeated, but each row must be a whole visit")
    if wide:
        mapping = layouts.wide_mapping(table, wanted, wide, chosen, none)
        of_row, bought = layouts.unfold_wide(table, mapping, item[0], chosen, none)
    elif shown is not None:
        of_row, bought = layouts.unfold_lists(table, shown, item[0], chosen, none)
    else:
        bought = table.numbers(chosen, ", nor a yes or no", nonnegative=True)
        single = visitors is None and not split_baskets
        of_row = situations.number_situations(table, keys, item, bought, single)
        situations.refuse_totals(table, [*keys, *item], bought)

    # Count the customers, then keep the rows that were offered to them.
    whole, real = (
        situations.Situations(table, of_row, bought),
        situations.real_items(table, item, none),
    )
    if none is not None and real.all() and not by_visit:
        raise ValueError(f"none is {none!r}, but column {item[0]!r} never holds that")
    visits = whole.visits(chosen, visitors, split_baskets)
    weights = np.ones(len(visits)) if weight is None else whole.shared(weight)
    chances = None if propensity is None else whole.chances(propensity)
    customers = whole.shared(people[0], table.groups(people)) if people else None
    forced = whole.keep_offers(chosen, available, real, visits)
    if not (weights * whole.total(whole.bought)).any():
        raise ValueError(f"column {chosen!r} records no purchase at all; there is nothing to fit")
    whole.settle_case(item)
    encoding = encoding or table.code_page
    design = Design(terms.text, item, revenue, encoding=encoding, decimal=decimal)
    if missing := [name for name in per_item if name not in table.columns]:
        if catalog is None or available in missing:
            raise no_column(missing[-1], table.header, table.title)
        join(table, catalog, design, missing)
    whole.merge_events(table.groups(item))
    purchases_only = bool((whole.total(whole.bought) >= visits * (1 - 1e-9))[weights > 0].all())
    if purchases_only or not forced.any():
        forced = forced[:0]
    else:
        table.notes.append(f"Buying nothing was not allowed in {forced.sum():,} situations.")

    # Turn the columns into features.
    row_items, items = table.items(item)
    revenues, item_revenues, differs = None, None, [False]
    if revenue is not None and revenue in table.columns:
        revenues = table.numbers(revenue, nonnegative=True)
        item_revenues, differs = typical(revenues[:, None], row_items, len(items))
    values, varying = design.learn(terms, table, row_items)
    table.columns.clear()
    x, rows, names = _features(table, design, values, purchases_only)

    order = np.argsort(whole.of_row, kind="stable")
    starts = np.concatenate(([0], np.bincount(whole.of_row, minlength=len(visits)).cumsum()))
    bought, outside = whole.bought * weights[whole.of_row], -math.inf if purchases_only else 0.0
    return ChoiceLog(
        data=Choices(x, rows[order], starts, bought[order], visits * weights, outside, forced),
        row_items=row_items[order],
        row_revenues=None if revenues is None else revenues[order],
        features=design.catalogue(design.typical, len(items)),
        revenues=None if item_revenues is None else item_revenues.ravel(),
        items=items,
        names=names,
        propensities=chances,
        customers=customers,
        varying=tuple(_given(*varying, revenue if differs[0] else None)),
        notes=tuple(table.remarks()),
        design=design,
    )


def _listed(names: Names | None) -> list[str]:
    return _given(*([names] if names is None or np.isscalar(names) else names))


def _given(*names: str | None) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def _features(
    table: Table, design: Design, values: dict[str, Column], purchases_only: bool
) -> tuple[Floats, Ints, tuple[str, ...]]:
    """The feature vectors, each row's index into them, and their names. `values` is used up."""
    rows, first = _distinct_rows(values, len(table))
    if len(first) < len(table):
        values |= {name: column[first] for name, column in values.items()}
    design.dropped = [INTERCEPT] if purchases_only else []
    x, names = design.matrix(values, len(first))
    values.clear()
    if not np.isfinite(x).all():
        at, term = np.argwhere(~np.isfinite(x))[0]
        raise ValueError(f"the term {names[term]!r} is not finite in {table.row(first[at])}")
    if names[0] == INTERCEPT and spans_constant(x[:, 1:]):
        design.dropped = [INTERCEPT]
        x, names = x[:, 1:].copy(), names[1:]
    return x, rows, names


def _distinct_rows(values: dict[str, Column], count: int) -> tuple[Ints, Ints]:
    """Each row's index among the distinct rows, and where those are; unless few rows repeat."""
    rows = np.zeros(count, np.int64)
    for column in values.values():
        rows = combine([rows, pd.factorize(column)[0]], sort=False)
        if rows.max() > count // 2:
            rows = np.arange(count)
            return rows, rows
    return rows, firsts(rows)
