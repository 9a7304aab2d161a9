"""The exact best assortment under one multinomial logit."""

import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.choice import checked_items, outside_utility, revenue_of
from mnl_gym.model.jit import kernel, lean_kernel
from mnl_gym.model.rules import GroupLimit, Rules, make_rules


def best_assortment(
    utilities: ArrayLike,
    revenues: ArrayLike,
    capacity: int,
    outside_weight: float = 1.0,
    *,
    available: ArrayLike | None = None,
    groups: Iterable[Hashable] | None = None,
    group_limit: GroupLimit | None = None,
) -> Ints:
    """The sorted indices of the items that earn the most.

    Ties go to the lower index. An item with no revenue, or a utility of -inf, is never offered.

    Args:
        utilities: `(N,)` each item's utility.
        revenues: `(N,)` what a sale of each earns.
        capacity: the most items in the offer.
        outside_weight: the attraction of buying nothing.
        available: `(N,)` whether each item can be offered; by default all can.
        groups: a label for each item.
        group_limit: the most items of one group: a number, or a mapping from label to number. A
            group that the mapping leaves out has no limit.
    """
    u, r = checked_items(utilities, revenues)
    rules = make_rules(len(u), capacity, available, groups, group_limit)
    return optimum(u, r, rules, outside_utility(outside_weight), 0.0)


@kernel
def optimum(
    utilities: Floats, revenues: Floats, rules: Rules, outside: float, outside_revenue: float
) -> Ints:
    """The best assortment, when buying none of it earns `outside_revenue`.

    Items that must be offered can be folded into the outside option that way. A set earns more
    than R exactly when its sum of v(r - R) is large enough, so we take the items with the largest
    such terms, raise R to their revenue, and repeat (Dinkelbach's method). Under limits on groups
    the largest terms are still the best, once each group has given up its smallest.
    """
    capacity, available, groups, limits = rules
    top, least = 0.0, math.inf
    for revenue in revenues:
        top, least = max(top, revenue), min(least, revenue)
    best = np.empty(0, np.int64)
    if top == 0.0 or capacity == 0:
        return best
    if least == top and outside_revenue == 0.0 and len(available) == len(groups) == 0:
        favourites = _clear_favourites(utilities, capacity)  # equal revenues need no search
        if len(favourites):
            return favourites
    r = np.empty(len(revenues))
    for i in range(len(r)):
        r[i] = revenues[i] / top  # so that rounding does not depend on the currency
    for i in range(len(available)):
        r[i] = r[i] if available[i] else -1.0
    value, hint = outside_revenue / top, best
    if len(groups) == 0 and len(r) >= 4 * capacity:
        # Starting just below a good offer's revenue saves the first and slowest pass.
        hint = _attractive_items(utilities, r, capacity)
        value = max(value, 0.99 * revenue_of(utilities, r, hint, outside, value))
    while True:
        # One huge v makes R round to that item's revenue. Looking just above R leaves the item
        # out, so that the search can go on to dearer ones.
        level = value * (1 + 1e-12)
        contenders = _best_of_groups(utilities, r, level, groups, limits) if len(groups) else r
        items = most_gainful(utilities, contenders, capacity, level, hint)
        earned = revenue_of(utilities, r, items, outside, outside_revenue / top)
        if earned > value or len(best) == 0:
            best = items
        if not earned > value:
            break
        value, hint = earned, best
    count = 0
    # An item that earns less than R lowers it, even where rounding hides by how much.
    for item in best:
        if r[item] >= value * (1 - 1e-12):
            best[count] = item
            count += 1
    sort_items(best[:count])
    return best[:count]


@kernel
def _clear_favourites(utilities: Floats, count: int) -> Ints:
    """The `count` items of greatest utility, sorted; none if the next one ties, to rounding."""
    scores, items = np.full(count + 1, -math.inf), np.full(count + 1, -1)
    for i in range(len(utilities)):
        if utilities[i] > scores[0]:
            replace_least(scores, items, utilities[i], i)
    for k in range(1, count + 1):  # the heap's root is the runner-up
        if not scores[k] - scores[0] > 1e-9:
            return items[:0]
    sort_items(items[1:])
    return items[1:]


@kernel
def _attractive_items(utilities: Floats, r: Floats, count: int) -> Ints:
    """A quick guess at a good offer: the item of each of `count` slices with the greatest u + 4r.

    That is about log v(r - level), for a level a quarter below r, and needs no logarithm.
    """
    items, size, width = np.empty(count, np.int64), 0, len(r) // count
    for k in range(count):
        pick, most = -1, -math.inf
        for i in range(k * width, (k + 1) * width):
            score = utilities[i] + 4.0 * r[i] if r[i] > 0.0 else -math.inf
            pick, most = (i if score > most else pick), max(score, most)
        items[size] = pick
        size += pick >= 0
    return items[:size]


@kernel
def most_gainful(utilities: Floats, r: Floats, capacity: int, level: float, hint: Ints) -> Ints:
    """The items with the largest positive v(r - level), compared as logarithms.

    `hint` may list items that are likely to win, and changes only the speed.
    """
    scores = np.empty(capacity)
    items = np.empty(capacity, np.int64)
    for k in range(capacity):
        scores[k], items[k] = -math.inf, -1
    # Any `capacity` items give a floor on the winners' scores, and any tangent of the logarithm
    # gives each item a ceiling. The tangent at the hint's mean r - level is the closest.
    floor, gap = math.inf if len(hint) == capacity else -math.inf, 0.0
    for item in hint:
        floor = min(floor, utilities[item] + math.log(max(r[item] - level, 0.0)))
        gap += (r[item] - level) / len(hint)
    gap = gap if gap > 1e-6 else 1.0
    slope, intercept = 1.0 / gap, math.log(gap) - 1.0 + 1e-9
    # Few ceilings reach the floor. Listing those first, with no branch, is much the quickest.
    shortlist, size = np.empty(len(r), np.int64), 0
    for i in range(len(r)):
        shortlist[size] = i
        size += (r[i] > level) & (utilities[i] + (intercept + slope * (r[i] - level)) >= floor)
    for i in shortlist[:size]:
        if utilities[i] + (intercept + slope * (r[i] - level)) >= floor:
            score = utilities[i] + math.log(r[i] - level)
            if (score >= floor) & (score > scores[0]):
                replace_least(scores, items, score, i)
                floor = max(floor, scores[0])
    count = 0
    for k in range(capacity):
        if items[k] >= 0:
            items[count] = items[k]
            count += 1
    return items[:count]


@kernel
def _best_of_groups(
    utilities: Floats, r: Floats, level: float, groups: Ints, limits: Ints
) -> Floats:
    """`r`, with -1 for each item that is not among its group's `limits` largest v(r - level)."""
    starts = np.zeros(len(limits) + 1, np.int64)  # of each group's heap
    for g in range(len(limits)):
        starts[g + 1] = starts[g] + limits[g]
    scores, items = np.full(starts[-1], -math.inf), np.full(starts[-1], -1)
    for i in range(len(r)):
        first, last = starts[groups[i]], starts[groups[i] + 1]
        if r[i] > level and first < last:
            score = utilities[i] + math.log(r[i] - level)
            if score > scores[first]:
                replace_least(scores[first:last], items[first:last], score, i)
    kept = np.full(len(r), -1.0)
    for i in items:
        if i >= 0:
            kept[i] = r[i]
    return kept


@lean_kernel
def replace_least(scores: Floats, items: Ints, score: float, item: int) -> None:
    """Replace the root of a heap that keeps the lowest score, then the highest item, on top."""
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        if child + 1 < len(scores) and (
            scores[child + 1] < scores[child]
            or (scores[child + 1] == scores[child] and items[child + 1] > items[child])
        ):
            child += 1
        if scores[child] >= score:
            break
        scores[at], items[at] = scores[child], items[child]
        at = child
    scores[at], items[at] = score, item


@lean_kernel
def sort_items(items: Ints) -> None:
    """Insertion sort: on a handful of items it runs, and compiles, far faster than numba's."""
    for k in range(1, len(items)):
        item, at = items[k], k
        while at > 0 and items[at - 1] > item:
            items[at] = items[at - 1]
            at -= 1
        items[at] = item
