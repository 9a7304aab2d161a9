"""Taking the columns that a log lacks from a catalogue."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from mnl_gym.logs.reading.columns import Columns
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.files import TableLike, read_table
from mnl_gym.logs.reading.format import COMMON_CODE_PAGES, Format
from mnl_gym.logs.reading.layouts import repeated
from mnl_gym.logs.reading.situations import keep_apart
from mnl_gym.logs.reading.spelling import key, match, refuse_garbled
from mnl_gym.logs.reading.table import Table, no_column
from mnl_gym.logs.reading.terms import Terms
from mnl_gym.model.arrays import Floats


def read_catalogue(
    source: TableLike, design: Design, wanted: Columns
) -> tuple[Table, list[Hashable]]:
    """A catalogue and its items, row by row. Each must appear once."""
    table = read_table(source, wanted, Format(design.encoding, design.decimal, inherited=True))
    keep_apart(table, design.item, np.max)
    codes, labels = table.items(design.item)
    table.check(design.item[0], pd.Index(codes).duplicated(), "the item {} is listed twice")
    return table, [labels[k] for k in codes]


def check_finite(catalog: Table, features: Floats, names: Sequence[str]) -> None:
    """Name the first term and row of a catalogue for which the formula gives no number."""
    if not np.isfinite(features).all():
        at, term = np.argwhere(~np.isfinite(features))[0]
        raise ValueError(f"{names[term]!r} is not finite in the catalogue's {catalog.row(at)}")


def check_encodings(
    design: Design, logged: Sequence[Hashable], catalog: Table, listed: Sequence[Hashable]
) -> None:
    """Refuse an item that the log and the catalogue spell apart only because one was misread."""
    ours, theirs = ({part for item in items for part in key(item)} for items in (logged, listed))
    refuse_garbled(ours - theirs, design.encoding, theirs - ours, COMMON_CODE_PAGES)
    refuse_garbled(theirs - ours, catalog.code_page, ours - theirs, COMMON_CODE_PAGES)


def join(table: Table, source: TableLike, design: Design, names: Sequence[str]) -> None:
    """Add the catalogue's columns `names` to the rows of `table`."""
    variables = Terms(design.formula).variables
    labels = [*design.item, *(name for name in names if variables.get(name))]
    wanted = Columns("the catalogue", labels, names, names, item=design.item)
    catalog, listed = read_catalogue(source, design, wanted)
    table.case_sensitive |= catalog.case_sensitive & {*design.item}
    codes, items = table.items(design.item)
    check_encodings(design, items, catalog, listed)
    places = match(items, listed)[codes]
    for name in names:
        if name not in catalog.columns:
            raise no_column(name, table.header + catalog.header, "the log, with its catalogue,")
        if name not in variables and places.min() < 0:
            continue  # items that are no longer sold have no margin today, and fitting needs none
        problem = f"the item {{}} is not in the catalogue, which has {name!r}"
        table.check(design.item[0], places < 0, problem)
        if name not in labels and catalog.decimal != table.decimal and catalog.holds_numbers(name):
            catalog.columns[name] = catalog.numbers(name)
        table.columns[name] = catalog.columns[name][places]
        sources = [f"{name!r} (catalogue {catalog.row(k)})" for k in range(len(catalog))]
        table.origins[name] = repeated(sources, places)
    for name in set(catalog.attributes) - table.columns.keys():
        if own := catalog.by_item(name, np.arange(len(catalog))):
            table.columns[name] = repeated([*own, None], places)
            table.attributes.append(name)
    table.notes += catalog.remarks()
