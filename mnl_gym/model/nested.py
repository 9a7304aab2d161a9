"""The nested logit, in which the items of a nest take sales mostly from each other."""

import heapq
import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Floats, Ints, distinct_items, floats, positive
from mnl_gym.model.assortment import most_gainful
from mnl_gym.model.choice import revenue_of, softmax
from mnl_gym.model.jit import kernel
from mnl_gym.model.rules import Rules, checked_rules, number_labels

#: Under limits on groups, the search for the best offer gives up after this many branches.
MAX_BRANCHES = 20_000


class NestedLogit:
    """A `choice_model` whose customers pick a nest, or nothing, and then an item of that nest.

    Within a nest, an item's weight is exp(utility / scale). Against the other nests and buying
    nothing, a nest's attraction is the sum of its offered items' weights, to the power `scale`.

    Args:
        nests: a label for each item.
        scale: above 0 and at most 1. At 1 this is the plain logit; the lower it is, the more alike
            the items of a nest are.
    """

    def __init__(self, nests: Iterable[Hashable], scale: float) -> None:
        self.nests = number_labels("nests", nests)[0]
        if len(self.nests) == 0:
            raise ValueError("nests is empty")
        self.scale = positive("scale", scale)
        if self.scale > 1:
            raise ValueError(f"scale must be above 0 and at most 1, not {scale!r}")

    def __repr__(self) -> str:
        return f"NestedLogit({self.nests.tolist()}, scale={self.scale})"

    def __call__(self, items: ArrayLike, utilities: ArrayLike, features: object = None) -> Floats:
        """The chance that each offered item is bought.

        Args:
            items: the offered items.
            utilities: `(N,)` every item's utility, where buying nothing has 0.
            features: unused.
        """
        u = self._checked(utilities)
        return _chances(u, self.nests, self.scale, distinct_items("items", items, len(u)))

    def best(
        self, utilities: ArrayLike, features: object, revenues: ArrayLike, rules: Rules
    ) -> Ints:
        """The exact best offer.

        Without groups this takes polynomial time. If its answer breaks a group's limit, one of
        that group's offered items has to go, and the search branches on which.

        Args:
            utilities: `(N,)` every item's utility, where buying nothing has 0.
            features: unused.
            revenues: `(N,)` what a sale of each item earns, which may be negative.
            rules: the allowed offers, from `make_rules`.
        """
        u, r = self._checked(utilities), floats("revenues", revenues, 1)
        capacity, available, groups, limits = checked_rules(rules, len(u))
        if r.shape != u.shape:
            raise ValueError(f"revenues must have the shape of utilities, {u.shape}")
        r = r.clip(0) / (r.max() if r.max() > 0 else 1.0)
        r = r * available if len(available) else r

        def relaxed(banned: frozenset[int]) -> tuple[float, list[int], list[int]]:
            """The best offer without these items, ignoring groups, as an entry of a min-heap."""
            allowed = r.copy()
            allowed[list(banned)] = 0.0
            items, value = _optimum(u, self.nests, self.scale, allowed, capacity)
            return -value, sorted(items.tolist()), list(banned)

        queue, seen = [relaxed(frozenset())], set[frozenset[int]]()
        while len(seen) < MAX_BRANCHES:
            _, listed, banned = heapq.heappop(queue)
            items = np.array(listed, np.int64)
            if len(groups) == 0:
                return items
            crowded = np.flatnonzero(np.bincount(groups[items], minlength=len(limits)) > limits)
            if len(crowded) == 0:
                return items
            for item in items[groups[items] == crowded[0]][: limits[crowded[0]] + 1].tolist():
                if (branch := frozenset([*banned, item])) not in seen:
                    seen.add(branch)
                    heapq.heappush(queue, relaxed(branch))
        raise ValueError(
            "this nested choice_model is too hard to solve exactly under these groups; use fewer "
            "items or a smaller capacity"
        )

    def _checked(self, utilities: ArrayLike) -> Floats:
        u = floats("utilities", utilities, 1)
        if len(u) != len(self.nests):
            raise ValueError(f"nests has {len(self.nests)} labels, but there are {len(u)} items")
        return u


@kernel
def _chances(utilities: Floats, nests: Ints, scale: float, items: Ints) -> Floats:
    """The chances, as a plain logit on the utilities u / scale - (1 - scale) log(nest weight)."""
    chances = np.empty(len(items))
    for j, item in enumerate(items):
        log_weight = -math.inf
        for other in items:
            if nests[other] == nests[item]:
                log_weight = np.logaddexp(log_weight, utilities[other] / scale)
        chances[j] = utilities[item] / scale - (1 - scale) * log_weight
    softmax(chances, 0.0)
    return chances


@kernel
def _optimum(
    utilities: Floats, nests: Ints, scale: float, r: Floats, capacity: int
) -> tuple[Ints, float]:
    """The best offer of at most `capacity` items, and its revenue, for revenues of at most 1.

    An offer earns more than z when its nests' terms V^scale (R - z) add up to more than z, where V
    is a nest's weight and R its mean revenue (Feldman and Topaloglu 2015). A knapsack shares the
    places among the nests' candidates, and z rises as in Dinkelbach's method.
    """
    candidates = []
    for nest in range(nests.max() + 1):
        members = np.flatnonzero((nests == nest) & (r > 0))
        candidates.append(_candidates(utilities, scale, r, members, capacity))
    best, value = np.empty(0, np.int64), 0.0
    while True:
        level = value * (1 + 1e-12)
        gains = np.zeros(capacity + 1)  # the most that the nests so far gain with so many places
        picks = np.zeros((len(candidates), capacity + 1), np.int64)
        for nest, options in enumerate(candidates):
            before = gains.copy()
            for k, (items, log_weight, mean) in enumerate(options):
                gain = math.exp(min(scale * log_weight, 600.0)) * (mean - level)
                for places in range(len(items), capacity + 1):
                    if before[places - len(items)] + gain > gains[places]:
                        gains[places], picks[nest, places] = before[places - len(items)] + gain, k
        offer, size = np.empty(capacity, np.int64), 0
        for nest in range(len(candidates) - 1, -1, -1):
            for item in candidates[nest][picks[nest, capacity - size]][0]:
                offer[size] = item
                size += 1
        earned = 0.0
        for j, chance in enumerate(_chances(utilities, nests, scale, offer[:size])):
            earned += chance * r[offer[j]]
        if not earned > value:
            return best, value
        best, value = offer[:size], earned


@kernel
def _candidates(
    utilities: Floats, scale: float, r: Floats, members: Ints, capacity: int
) -> list[tuple[Ints, float, float]]:
    """Each set of a nest's `members` that can be best, with its log V and R; the empty set first.

    The best set of at most k items has the k largest terms v(r - level) for some level. A set's
    sum of terms is the line V (R - level), so the candidates are the upper envelope of those
    lines. It is traced by crossing two known lines, and asking which set is best at that level.
    """
    u, own, none = np.empty(len(members)), np.empty(len(members)), members[:0]
    for j, item in enumerate(members):
        u[j], own[j] = utilities[item] / scale, r[item]
    found = [(none, -math.inf, 0.0)]
    for size in range(1, min(capacity, len(members)) + 1):
        spans = [(math.inf, 0.0, -math.inf, 0.0)]  # log V and R of a heavier and a lighter set
        while spans:
            heavy, heavy_mean, light, light_mean = spans.pop()
            ratio = math.exp(light - heavy)
            level = (heavy_mean - ratio * light_mean) / (1 - ratio) * (1 + 1e-12)
            top = most_gainful(u, own, size, level, none)
            log_weight = -math.inf
            for j in top:
                log_weight = np.logaddexp(log_weight, u[j])
            if light + 1e-13 < log_weight < heavy - 1e-13:
                mean = revenue_of(u, own, top, -math.inf, 0.0)
                found.append((members[top], log_weight, mean))
                spans.append((log_weight, mean, light, light_mean))
                if heavy < math.inf:
                    spans.append((heavy, heavy_mean, log_weight, mean))
    return found
