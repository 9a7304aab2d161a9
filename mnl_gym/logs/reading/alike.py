"""Reading a second table in the terms of a log, to predict its choices or to score them."""

from dataclasses import replace

import numpy as np

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading import situations
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.reading.format import Format
from mnl_gym.logs.reading.joining import join
from mnl_gym.logs.reading.layouts import repeated
from mnl_gym.logs.reading.offers import Layout, per_item_columns
from mnl_gym.logs.reading.read import refuse_infinite
from mnl_gym.logs.reading.repeats import merge_rows
from mnl_gym.logs.reading.spelling import match
from mnl_gym.logs.reading.table import Table, combine, no_column
from mnl_gym.model.arrays import Ints
from mnl_gym.model.likelihood import Choices


def read_like(
    log: ChoiceLog, source: TableLike, catalog: TableLike | None, outcomes: bool
) -> tuple[Choices, Ints]:
    """A table's choices, with the features of `log`, and where each of its options went.

    The options are a long table's rows, or else each visit's items in turn. An option's place is
    one of the R rows of the choices, or R plus its situation if it stands for no purchase, or -1
    if it was unavailable.
    """
    if log.design is None or not log.design.layout:
        raise ValueError(
            "the fitted log does not record a table's layout; give a log from read_log"
        )
    design = replace(log.design, revenue=None)
    layout = replace(Layout(**design.layout), customer=[], propensity=None)
    if not outcomes:
        layout = replace(layout, weight=None, visitors=None)
    form = Format(design.encoding, design.decimal, inherited=True)
    whole = layout.unfold(source, design, form, per_item_columns(design), outcomes)
    table, of_option = whole.table, whole.of_row
    real = situations.real_items(table, design.item, layout.none)
    there = table.available(design.available)
    visits = whole.visits(layout.chosen, layout.visitors, layout.split_baskets)
    weights = np.ones(len(visits)) if layout.weight is None else whole.shared(layout.weight)
    forced = (whole.total(~real) > 0) & (whole.total(~real & there) == 0)
    if outcomes:
        forced = whole.keep_offers(layout.chosen, design.available, real, visits)
    else:
        whole.keep(there & real)
    merged = np.arange(len(table))
    if layout.events:
        merged = combine([whole.of_row, table.groups(design.item)], sort=False)
        merge_rows(whole, merged)

    _complete(table, log, design, catalog)
    values = {}
    for name in design.typical:
        values[name], new = design.recoded(name, design.cells(table, name))
        table.check(name, new, "the fitted log never shows {}")
    x, rows, first = design.distinct_rows(values, len(table))
    refuse_infinite(table, x, first, log.names)
    order, starts = whole.in_order()
    bought = (whole.bought * weights[whole.of_row])[order]
    places = np.where(there, len(order) + of_option, -1)
    places[there & real] = np.argsort(order)[merged]
    if layout.by_visit:
        places = places[np.argsort(of_option, kind="stable")]
    data = Choices(x, rows[order], starts, bought, visits * weights, log.data.outside, forced)
    return data, places


def _complete(table: Table, log: ChoiceLog, design: Design, catalog: TableLike | None) -> None:
    """Add the formula's missing columns from a catalogue, or from the log if they never vary."""
    missing = [name for name in design.typical if name not in table.columns]
    if missing and catalog is not None:
        join(table, catalog, design, missing)
    elif missing:
        codes, labels = table.items(design.item)
        logged = match(labels, log.items)[codes]
        for name in missing:
            if name in log.varying:
                raise no_column(name, table.header, "the table")
            table.check(design.item[0], logged < 0, f"the item {{}} is new, so give its {name!r}")
            table.columns[name] = repeated(design.typical[name], logged)
