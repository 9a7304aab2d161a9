"""The exact best assortment for a mixture of multinomial logits, by branch and bound."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Floats, Ints, shares
from mnl_gym.model.assortment import optimum, replace_least
from mnl_gym.model.choice import checked_items, outside_utility, revenue_of
from mnl_gym.model.jit import kernel
from mnl_gym.model.rules import Rules, at_most, fits, make_rules

#: The search gives up after weighing this many (class, item) pairs, which takes some seconds.
MAX_WORK = 100_000_000


def best_mixture_assortment(
    utilities: ArrayLike,
    weights: ArrayLike,
    revenues: ArrayLike,
    capacity: int,
    outside_weight: float = 1.0,
) -> Ints:
    """The sorted indices of the items that earn the most from several classes of customers.

    The problem is NP-hard. Past `MAX_WORK` this raises `ValueError` rather than guess.

    Args:
        utilities: `(G, N)` each class's utility for each item.
        weights: `(G,)` the classes' shares of the customers.
        revenues: `(N,)` what a sale of each item earns.
        capacity: the most items in the offer.
        outside_weight: the attraction of buying nothing.
    """
    u, r = checked_items(utilities, revenues, ndim=2)
    w = shares("weights", weights)
    if len(w) != len(u):
        raise ValueError(f"utilities has {len(u)} classes but weights has {len(w)}")
    return mixture_optimum(u, w, r, make_rules(len(r), capacity), outside_utility(outside_weight))


def mixture_optimum(u: Floats, w: Floats, r: Floats, rules: Rules, outside: float) -> Ints:
    """`best_mixture_assortment` under any rules, for arguments that are already checked."""
    if len(w) == 1:
        return optimum(u[0], r, rules, outside, 0.0)
    capacity, available, groups, limits = rules
    order = np.lexsort((-np.logaddexp.reduce(u + np.log(w + 1e-300)[:, None]), -r))
    order = order[available[order]] if len(available) else order
    in_order = (capacity, available[:0], groups[order] if len(groups) else groups, limits)
    items, solved = _search(np.ascontiguousarray(u[:, order]), w, r[order], in_order, outside)
    if not solved:
        raise ValueError(
            f"this mixture ({len(w)} classes, {len(r)} items, capacity {capacity}) is too hard to "
            "solve exactly; use fewer classes or items, or a smaller capacity"
        )
    return np.sort(order[items])


@kernel
def _search(u: Floats, w: Floats, r: Floats, rules: Rules, outside: float) -> tuple[Ints, bool]:
    """Depth-first over sets in the items' order; also says whether the search finished."""
    (classes, n), capacity = u.shape, rules[0]
    # For each depth and class: the log weight and revenue of the outside option plus the path.
    mass = np.full((capacity + 1, classes), outside)
    earned = np.zeros((capacity + 1, classes))
    path = np.empty(capacity, np.int64)
    best, best_value = path[:0].copy(), 0.0
    depth = item = work = 0
    while work < MAX_WORK:
        work += classes * (n - item + 20)
        room = min(capacity - depth, n - item)
        if room > 0 and not fits(item, path[:depth], rules):
            item += 1
        elif room > 0 and _promising(u, w, r, item, room, mass[depth], earned[depth], best_value):
            path[depth] = item
            value = 0.0
            for g in range(classes):
                added = path[depth : depth + 1]
                earned[depth + 1, g] = revenue_of(u[g], r, added, mass[depth, g], earned[depth, g])
                mass[depth + 1, g] = np.logaddexp(mass[depth, g], u[g, item])
                value += w[g] * earned[depth + 1, g]
            depth += 1
            item += 1
            if value > best_value:
                best, best_value = path[:depth].copy(), value
        elif depth == 0:
            return best, True
        else:
            depth -= 1
            item = path[depth] + 1
    return best, False


@kernel
def _promising(
    u: Floats, w: Floats, r: Floats, first: int, room: int, mass: Floats, earned: Floats, bar: float
) -> bool:
    """Whether adding up to `room` of the items from `first` on could earn more than `bar`."""
    bar *= 1 + 1e-12
    # Items added together gain no more than they would each alone.
    gains, items = np.zeros(room), np.zeros(room, np.int64)
    for i in range(first, len(r)):
        gain = 0.0
        for g in range(len(w)):
            if r[i] > earned[g]:
                gain += w[g] * (r[i] - earned[g]) / (1.0 + math.exp(mass[g] - u[g, i]))
        if gain > gains[0]:
            replace_least(gains, items, gain, i)
    bound = gains.sum()
    for g in range(len(w)):
        bound += w[g] * earned[g]
    if bound <= bar:
        return False
    # Nor can a class earn more than with a completion of its own.
    bound = 0.0
    for g in range(len(w)):
        own = optimum(u[g, first:], r[first:], at_most(room), mass[g], earned[g])
        bound += w[g] * revenue_of(u[g, first:], r[first:], own, mass[g], earned[g])
    return bool(bound > bar)
