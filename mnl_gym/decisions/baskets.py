"""From a log whose baskets were split into purchases, back to its real visitors.

Splitting counts a buyer once for each purchase and anyone else once, so too many seem to buy. Here
a basket is one sale, which its items share. A sale of an item earns its revenue times the usual
size of the baskets that it is in, which is taken not to depend on the offer.
"""

from dataclasses import replace

import numpy as np

from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Floats

#: An item's usual basket leans towards the shop's, which counts as this many sales.
_PRIOR_SALES = 5


def row_baskets(log: ChoiceLog) -> Floats:
    """`(R,)` the size of the basket of each row's visit; 1 if it bought nothing."""
    return np.ones(len(log.row_items)) if log.baskets is None else log.baskets.repeat(log.sizes)


def with_buyers_once(log: ChoiceLog) -> ChoiceLog:
    """The log in which each visit counts once, however much it bought."""
    if log.baskets is None:
        return log
    bought, visits = log.data.bought / row_baskets(log), log.data.visits / log.baskets
    return replace(log, data=log.data._replace(bought=bought, visits=visits), baskets=None)


def per_visit(log: ChoiceLog, shelf: Catalogue) -> tuple[ChoiceLog, Catalogue]:
    """The log and the catalogue in which a visit is a real one, and a sale earns a basket."""
    if log.baskets is None:
        return log, shelf
    units, log = log.times_bought, with_buyers_once(log)
    usual = units.sum() / log.times_bought.sum()
    sizes = (units + _PRIOR_SALES * usual) / (log.times_bought + _PRIOR_SALES)
    note = (
        f"A buyer made {usual:.3g} purchases on average. Figures are for real visits, in which a "
        "sale earns the item's revenue times the size of its usual basket."
    )
    log = replace(log, notes=(*log.notes, note))
    if log.row_revenues is not None and log.revenues is not None:
        earned = sizes[log.row_items] * log.row_revenues
        log = replace(log, row_revenues=earned, revenues=sizes * log.revenues)
    return log, replace(shelf, revenues=np.append(sizes, usual)[shelf.logged] * shelf.revenues)
