"""The offer that a recommendation has to beat, when the user names none."""

from collections.abc import Hashable

import numpy as np

from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.offers import Offers
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Ints

#: Offers within the capacity give the baseline if this share of the visitors saw one.
ENOUGH = 0.1


def usual_offer(
    log: ChoiceLog, shelf: Catalogue, capacity: int
) -> tuple[Ints, list[Hashable], str]:
    """The commonest offer that the capacity allows, the items cut from it, and a note on both.

    If the log's offers are larger, it is the commonest one cut down to its best earners.
    """
    offers = Offers(log)
    seen = offers.visits / offers.visits.sum() * (offers.sizes > 0)
    fitting, which = seen * (offers.sizes <= capacity), "commonest offer"
    if fitting.max() < seen.max() and fitting.sum() >= ENOUGH:
        seen, which = fitting, "commonest offer within the capacity"
    usual = offers.items(int(seen.argmax()))
    closed = [*shelf.unknown, *shelf.unavailable]
    kept = np.setdiff1d(np.flatnonzero(np.isin(shelf.logged, usual)), closed).astype(np.int64)
    note = f"The baseline is the log's {which} ({100 * seen.max():.3g}% of visits)"
    if gone := len(usual) - len(kept):
        note += f", less {gone} items that cannot be offered now"
    if len(kept) > capacity:
        earned = shelf.earned_per_showing(log)
        kept = np.sort(kept[np.argsort(-earned[kept], kind="stable")[:capacity]])
        note += f", cut down to its {capacity} best earners"
    cut = [log.items[i] for i in np.setdiff1d(usual, shelf.logged[kept])]
    return kept, cut, note + "."
