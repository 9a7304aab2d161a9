"""A seller's first catalogue, read in the terms of the log that it starts from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mnl_gym.decisions.baskets import with_buyers_once
from mnl_gym.logs.checks.order import times
from mnl_gym.logs.items import Items
from mnl_gym.logs.log import ChoiceLog, checked, part_of, settled
from mnl_gym.logs.reading.columns import Names, listed
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.reading.spelling import match
from mnl_gym.logs.reading.terms import Terms
from mnl_gym.logs.text import some_labels

_ONE_PURCHASE = "A seller counts each basket as one purchase, so revenues are those of one item."


def continuing(
    log: ChoiceLog,
    catalog: TableLike,
    item: Names | None,
    features: Names | None,
    revenue: str | None,
    groups: Sequence[str],
) -> tuple[Items, ChoiceLog]:
    """The catalogue, and the log in the order of time, with the same kind of revenue."""
    if checked(log).purchases_only:
        raise ValueError(
            "log has only purchases, so it cannot say how many visitors buy; start without it"
        )
    if (log := settled(log)).baskets is not None:
        log = replace(with_buyers_once(log), notes=(*log.notes, _ONE_PURCHASE))
    if (when := times(log) if len(log) else None) is not None:
        log = part_of(log, np.argsort(when, kind="stable"))
    design = Design.of(log)
    if features is not None and set(Terms.of(features).formula) != set(
        Terms(design.formula).formula
    ):
        raise ValueError(
            f"the log was read with the features {design.formula!r}. Leave features out, or read "
            "the log with the same ones"
        )
    like = replace(design, item=listed(item or design.item))
    items = Items.read(catalog, revenue=revenue, like=like, groups=groups)
    places = match(log.items, items.labels)
    if places.max() < 0:
        raise ValueError(
            "no item of the catalogue is in the log; do both name them alike? The log has "
            f"{some_labels(log.items)}"
        )
    if log.row_revenues is None or items.design.revenue != design.revenue:
        earned = log.column(str(items.design.revenue))
        if earned is None:
            earned = np.append(items.revenues, 0.0)[places][log.row_items]
        log = replace(log, row_revenues=earned)
    return items, log
