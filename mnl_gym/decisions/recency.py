"""Signs that the shop had moved on by the end of its log."""

import numpy as np

from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.examine import Examination
from mnl_gym.logs.text import some_labels
from mnl_gym.model.arrays import Ints

#: Fewer visits than this show no habit.
_HABIT = 30


def later_shelf(exam: Examination, baseline: Ints) -> list[str]:
    """A note, if in the last tenth of the log its commonest offer gave way to a new baseline."""
    log, offers, times = exam.log, exam.offers, exam.logged.times
    if times is None:
        return []
    late = np.bincount(offers.kinds, log.data.visits * (times >= 0.9 * times.max()))
    if late.max() < max(late.sum() / 2, 10 * late[offers.visits.argmax()], _HABIT):
        return []
    if late.argmax() == offers.find(baseline):
        return []
    items = some_labels(log.items[i] for i in offers.items(int(late.argmax())))
    return [f"The log ends on another offer: {items}. If that is today's, give it as baseline."]


def lapsed_items(exam: Examination, shelf: Catalogue, offer: Ints) -> list[str]:
    """A note on any of these items that was dropped before the last third of the log."""
    log, times = exam.log, exam.logged.times
    if times is None or shelf.stated:
        return []
    late = np.unique(log.row_items[np.repeat(times >= 2 / 3 * times.max(), log.sizes)])
    habitual = shelf.from_log(log.times_shown)[offer] >= _HABIT
    if not len(gone := offer[habitual & ~np.isin(shelf.logged[offer], late)]):
        return []
    return [
        f"Not shown in the last third of the log: {shelf.named(gone)}. A catalog or exclude can "
        "say what is no longer sold."
    ]
