"""What the order of a log's situations, and of the rows in each, can be taken to mean."""

import re

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mnl_gym.logs.log import ChoiceLog, holds_counts
from mnl_gym.logs.shares import by_offer
from mnl_gym.model.arrays import Floats, Ints

#: A log is cut into this many stretches of time.
STRETCHES = 64
_TIME = re.compile(r"(?<![a-z])(time|date|day|week|month|quarter|year|period)", re.IGNORECASE)


def times(log: ChoiceLog) -> Floats | None:
    """`(n,)` when each situation took place, from 0 to just below 1; None if the log cannot say.

    Time is the log's chronology, or else its order, unless that is plainly by customer or by
    outcome. Counts that share a key such as the week share their time.
    """
    n, visits = len(log), log.data.visits
    places = np.arange(n) if log.chronology is None else log.chronology
    if any(map(_TIME.search, log.panels)):
        return _shared_times(log, np.argsort(places))
    if log.chronology is not None:
        return places / n
    if log.customers is not None:
        runs = np.count_nonzero(np.diff(log.customers)) + 1
        if runs == len(np.unique(log.customers)) < n / 10:
            return None
    if not holds_counts(log):
        outcomes = by_offer(log.data, (log.data.bought > 0) * (1.0 + log.row_items))
        weights = visits if log.baskets is None else visits / log.baskets
        tallied = weights.max() > 1 and not (weights % 1).any()  # a row for each offer and outcome
        if tallied or _grouped(outcomes) or _grouped(np.sign(outcomes)):
            return None
    return places / n


def _shared_times(log: ChoiceLog, order: Ints) -> Floats:
    """For counts, which are listed in this `order`: a week's time is where it first appears."""

    def codes(timed: bool) -> Ints:
        keys = [each for name, each in log.panels.items() if bool(_TIME.search(name)) == timed]
        return np.unique(np.c_[np.zeros(len(log)), *keys], axis=0, return_inverse=True)[1].ravel()

    weeks, stores = codes(timed=True), codes(timed=False)
    if log.chronology is None and np.count_nonzero(np.diff(weeks)) > weeks.max():
        # They are listed store by store, and the first store may have opened late.
        order = np.argsort(-np.bincount(stores)[stores], kind="stable")
    starts = np.unique(weeks[order], return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(starts))[weeks] / len(starts))


def stretches(times: Floats | None) -> Ints | None:
    """`(n,)` each situation's stretch of time, if there are enough of them to compare."""
    if times is None:
        return None
    moments, ranks = np.unique(times, return_inverse=True)
    count = min(STRETCHES, len(moments) // 2 * 2)
    return None if count < 8 else ranks * count // len(moments)


def has_places(log: ChoiceLog) -> bool:
    """Whether a row's place in its situation could be where it was shown.

    It is not if the purchase is always listed first or last. Nor can it be told from an item's
    appeal if items are always listed in one order, so that no two are ever seen both ways round.
    """
    data, sizes, items = log.data, log.sizes, log.row_items
    firsts, lasts = data.starts[:-1][sizes > 1], data.starts[1:][sizes > 1] - 1
    sales = by_offer(data, data.bought)[sizes > 1].sum()
    if max(data.bought[firsts].sum(), data.bought[lasts].sum()) >= 0.98 * sales:
        return False
    rows = np.flatnonzero(np.diff(log.row_situations[:1_000_000]) == 0)
    before, after = items[rows], items[rows + 1]
    follows = csr_array((np.ones(len(rows)), (before, after)), (len(log.items),) * 2)
    cycles = connected_components(follows, connection="strong")[1]
    return bool(len(rows) and np.mean((cycles[before] == cycles[after]) & (before != after)) > 0.1)


def _grouped(values: Floats) -> bool:
    """Whether neighbours differ far less often than they would in a random order."""
    by_chance = len(values) - np.sum(np.bincount(values.astype(np.int64)) ** 2.0) / len(values)
    return bool(np.count_nonzero(np.diff(values)) < by_chance / 10)
