"""Which offers are allowed: a capacity, the items that are available, and limits on groups."""

from collections.abc import Hashable, Iterable, Mapping, Set

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Bools, Ints, flags, whole
from mnl_gym.model.choice import customer_draw
from mnl_gym.model.jit import kernel, lean_kernel

#: What `make_rules` returns. It is plain because numba takes a microsecond longer on a named tuple.
Rules = tuple[int, Bools, Ints, Ints]

_KINDS = [(np.dtype(kind), 1) for kind in (np.bool_, np.int64, np.int64)]

GroupLimit = int | Mapping[Hashable, int]


def make_rules(
    n_items: int,
    capacity: int,
    available: ArrayLike | None = None,
    groups: Iterable[Hashable] | None = None,
    group_limit: GroupLimit | None = None,
) -> Rules:
    """Which offers are allowed, as the tuple `(capacity, available, groups, limits)`.

    Item i can be offered if `available[i]`, and an offer holds at most `limits[g]` items with
    `groups[i] == g`. An empty array sets no rule.

    Args:
        n_items: the size of the catalogue.
        capacity: the most items in an offer.
        available: `(N,)` whether each item can be offered; by default all can.
        groups: a label for each item.
        group_limit: the most items of one group: a number, or a mapping from label to number. A
            group that the mapping leaves out has no limit.
    """
    rules = at_most(min(whole("capacity", capacity, 0), whole("n_items", n_items, 0)))
    if (groups is None) != (group_limit is None):
        raise ValueError("groups and group_limit must be given together")
    if groups is not None and group_limit is not None:
        codes, labels = number_labels("groups", groups, n_items)
        limits = np.minimum(_limits(labels, group_limit, n_items), np.bincount(codes))
        rules = (*rules[:2], codes, limits)
    return rules if available is None else only(flags("available", available, n_items), rules)


def checked_rules(rules: Rules, n_items: int) -> Rules:
    """A caller's `rules`, if kernels can safely read them for a catalogue of `n_items`."""
    match rules:
        case int(capacity), np.ndarray() as available, np.ndarray() as groups, np.ndarray() as caps:
            kinds = [(array.dtype, array.ndim) for array in (available, groups, caps)]
            rules = (capacity, available, groups, caps)
            if kinds == _KINDS and 0 <= capacity <= n_items and _in_range(rules, n_items):
                return rules
    raise ValueError(f"rules must come from make_rules, for {n_items} items")


def only(available: Bools, rules: Rules) -> Rules:
    """The same rules, for these available items."""
    return rules[0], available, rules[2], rules[3]


def number_labels(
    name: str, labels: Iterable[Hashable], n_items: int | None = None
) -> tuple[Ints, list[Hashable]]:
    """Each item's index into the distinct labels, and those labels in order of appearance."""
    wanted = f"{name} must list one label for each item, in the items' order"
    if isinstance(labels, str | Mapping | Set):
        raise ValueError(f"{wanted}, and cannot be a {type(labels).__name__}")
    codes: dict[Hashable, int] = {}
    try:
        numbered = [codes.setdefault(label, len(codes)) for label in labels]
        missing = any(label != label for label in codes)
    except TypeError:
        raise ValueError(wanted) from None
    if missing:
        raise ValueError(f"{name} holds NaN; give every item a label")
    if n_items not in (None, len(numbered)):
        raise ValueError(f"{name} has {len(numbered)} labels, but there are {n_items} items")
    return np.array(numbered, np.int64), list(codes)


def _limits(labels: list[Hashable], group_limit: GroupLimit, n_items: int) -> list[int]:
    if not isinstance(group_limit, Mapping):
        if np.ndim(group_limit):
            raise ValueError("group_limit must be one number, or a dict from label to number")
        group_limit = dict.fromkeys(labels, group_limit)
    if strangers := group_limit.keys() - labels:
        raise ValueError(f"group_limit names {strangers.pop()!r}, which is not among the groups")
    return [min(whole("group_limit", group_limit.get(g, n_items), 0), n_items) for g in labels]


@kernel
def _in_range(rules: Rules, n_items: int) -> bool:
    _, available, groups, limits = rules
    fine = len(available) in (0, n_items) and len(groups) in (0, n_items)
    for group in groups:
        fine &= 0 <= group < len(limits)
    for limit in limits:
        fine &= 0 <= limit <= n_items
    return fine


@kernel
def at_most(capacity: int) -> Rules:
    """The rules that allow any `capacity` items."""
    none = np.empty(0, np.int64)
    return capacity, np.empty(0, np.bool_), none, none


@lean_kernel
def fits(item: int, offer: Ints, rules: Rules) -> bool:
    """Whether the rules let `item` join an offer that does not hold it yet."""
    capacity, available, groups, limits = rules
    if len(offer) >= capacity or (len(available) > 0 and not available[item]):
        return False
    if len(groups) == 0:
        return True
    room = limits[groups[item]]
    for other in offer:
        room -= groups[other] == groups[item]
    return bool(room > 0)


@lean_kernel
def keep_allowed(items: Ints, rules: Rules) -> int:
    """Move each item that fits, taken in order, to the front of `items`, and count them."""
    size = 0
    for k in range(len(items)):
        if fits(items[k], items[:size], rules):
            items[size] = items[k]
            size += 1
    return size


@kernel
def random_offer(n_items: int, rules: Rules, key: int) -> Ints:
    """Add items, each at random among those that fit, until none does.

    The offer depends on `key` alone. It is the start of a Fisher-Yates shuffle.
    """
    deck, offer, size = np.arange(n_items), np.empty(rules[0], np.int64), 0
    for k in range(n_items):
        if size == len(offer):
            break
        pick = k + int(customer_draw(key, 0, k) * (n_items - k))
        item, deck[pick] = deck[pick], deck[k]
        if fits(item, offer[:size], rules):
            offer[size] = item
            size += 1
    return offer[:size]
