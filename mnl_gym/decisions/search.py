"""The offer that earns the most on average, over visitors who differ."""

import heapq
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from mnl_gym.decisions.constraints import Rules, earnings
from mnl_gym.model.arrays import Floats, Ints

#: A search ends after solving this many problems for one kind of visitor: some seconds' worth.
QUICK_WORK, SLOW_WORK = 40_000, 1_000
_NEWCOMERS = 12  #: the items that `improved` tries to bring in


def best_on_average(
    rules: Rules, utilities: Floats, shares: Floats, revenues: Floats, outside: float
) -> tuple[Ints, float]:
    """The best offer for `utilities` `(kinds, N, slots)`, by branch and bound.

    No offer can earn more than each kind of visitor's own best. Where those differ, we branch on
    an item that some of them have. Also returns the share by which another offer could still earn
    more, which is 0 unless the search ran out of work.
    """
    kinds, work = range(len(shares)), QUICK_WORK if rules.quick else SLOW_WORK
    best, most = np.zeros(0, np.int64), -1.0
    values: dict[bytes, Floats] = {}
    order = itertools.count()
    heap: list[tuple[float, int, Rules, list[Ints]]] = []

    def visit(node: Rules, kept: dict[int, Ints]) -> None:
        """Queue a node. `kept` are the best offers of its parent that it still allows."""
        nonlocal best, most, work
        offers = []
        for kind in kinds:
            offer = kept[kind] if kind in kept else node.best(utilities[kind], revenues, outside)
            if offer is None:
                return
            if offer.tobytes() not in values:
                values[offer.tobytes()] = each = earnings(utilities, revenues, offer, outside)
                if shares @ each > most:
                    best, most = offer, float(shares @ each)
            offers.append(offer)
        work -= (len(kinds) - len(kept)) * (1 if node.seats is None or not node.quick else 4)
        bound = sum(shares[kind] * values[offers[kind].tobytes()][kind] for kind in kinds)
        heapq.heappush(heap, (-bound, next(order), node, offers))

    visit(rules, {})
    while heap and -heap[0][0] > most * (1 + 1e-9):
        if work <= 0:
            return best, -heap[0][0] / most - 1
        _, _, node, offers = heapq.heappop(heap)
        picks = [{(i, k % utilities.shape[2]) for k, i in enumerate(o.tolist())} for o in offers]
        disputed = sorted(set.union(*picks) - set.intersection(*picks))
        support = [sum(shares[kind] for kind in kinds if each in picks[kind]) for each in disputed]
        pick = disputed[int(np.argmin(np.abs(np.array(support) - 0.5)))]
        for child, has in zip(node.split(*pick), (True, False), strict=True):
            visit(child, {kind: offers[kind] for kind in kinds if (pick in picks[kind]) == has})
    return best, 0.0


def improved(
    rules: Rules, offer: Ints, promise: Floats, value: Callable[[list[Ints]], Floats]
) -> Ints:
    """Add, drop, replace or move one item at a time, for as long as `value` rises.

    Only the free items with the most `promise` `(N,)` are brought in.
    """
    ranked = rules.free[np.argsort(-promise[rules.free], kind="stable")]
    while True:
        newcomers = ranked[~np.isin(ranked, offer)][:_NEWCOMERS]
        nearby = _neighbours(offer, newcomers, rules.seats is not None)
        offers = [offer, *(o if rules.seats is not None else np.sort(o) for o in nearby)]
        offers = [offer, *filter(rules.allows, offers[1:])]
        values = value(offers)
        if not values.max() > values[0] * (1 + 1e-9):
            return offer
        offer = offers[int(values.argmax())]


def _neighbours(offer: Ints, newcomers: Ints, ordered: bool) -> Iterator[Ints]:
    places = np.arange(len(offer))
    yield from (offer[places != k] for k in places)
    for item in newcomers:
        yield np.append(offer, item)
        yield from (np.where(places == k, item, offer) for k in places)
    for a, b in itertools.combinations(places if ordered else (), 2):
        yield offer[np.where(places == a, b, np.where(places == b, a, places))]
