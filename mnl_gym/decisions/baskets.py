"""From a log whose baskets were split into purchases, back to its real visitors.

Splitting counts a buyer once for each purchase and anyone else once, so too many seem to buy. If a
basket's size does not depend on the offer, dividing the buyers' weights by the mean size undoes
that. Each sale then stands for so many purchases.
"""

from dataclasses import replace

import numpy as np

from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.shares import by_offer


def basket_size(log: ChoiceLog) -> float:
    """The mean number of purchases that a buyer's visit was split into."""
    return float(log.design.layout.get("basket", 1.0)) if log.design else 1.0


def with_buyers_once(log: ChoiceLog) -> ChoiceLog:
    """The log in which the share who buy is the real one."""
    if (size := basket_size(log)) == 1.0 or log.design is None:
        return log
    weights = np.where(by_offer(log.data, log.data.bought) > 0, 1 / size, 1.0)
    bought, visits = log.data.bought * weights.repeat(log.sizes), log.data.visits * weights
    return replace(
        log,
        data=log.data._replace(bought=bought, visits=visits),
        design=replace(log.design, layout=log.design.layout | {"basket": 1.0}),
    )


def per_visit(log: ChoiceLog, shelf: Catalogue) -> tuple[ChoiceLog, Catalogue]:
    """The log and the catalogue in which a visit is a real one, and a sale is a basket."""
    if (size := basket_size(log)) == 1.0:
        return log, shelf
    note = (
        f"A buyer made {size:.3g} purchases on average. Figures are for real visits, in which each "
        "sale earns that many times the item's revenue."
    )
    log = replace(with_buyers_once(log), notes=(*log.notes, note))
    if log.row_revenues is not None and log.revenues is not None:
        log = replace(log, row_revenues=size * log.row_revenues, revenues=size * log.revenues)
    return log, replace(shelf, revenues=size * shelf.revenues)
