"""The exact best assortment under a shop's rules, for one kind of visitor."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linear_sum_assignment, milp

from mnl_gym.model.arrays import Bools, Floats, Ints
from mnl_gym.model.assortment import optimum
from mnl_gym.model.choice import revenue_of
from mnl_gym.model.rules import at_most

#: An integer programme that takes longer than this many seconds is refused.
TIME_LIMIT = 20.0


class Sums(NamedTuple):
    """Each row of `matrix` `(M, N)`, summed over an offer's items, lies from `low` to `high`."""

    matrix: sparse.csr_array
    low: Floats
    high: Floats
    #: (N,) the one row that counts each item, if the sums are only limits on disjoint groups
    groups: Ints | None = None


@dataclass(frozen=True)
class Rules:
    """Offer all of `forced` and some of `free`, from `least` to `most` items in all.

    Where there are slots, an offer lists its items slot by slot and leaves no gap.
    """

    forced: Ints
    free: Ints
    least: int
    most: int
    sums: Sums | None = None
    seats: Bools | None = None  #: (N, slots) where each item may go, if there are slots

    @property
    def quick(self) -> bool:
        """Whether `best` takes microseconds, and not the milliseconds of an integer programme."""
        if self.sums is None:
            return True
        return (
            self.sums.groups is not None and self.seats is None and self.least <= len(self.forced)
        )

    def allows(self, items: Ints) -> bool:
        """Whether this offer keeps every rule."""
        offered, forced = set(items.tolist()), set(self.forced.tolist())
        if not (self.least <= len(items) <= self.most and forced <= offered):
            return False
        if not np.isin(list(offered - forced), self.free).all():
            return False
        if self.seats is not None and not self.seats[items, np.arange(len(items))].all():
            return False
        if self.sums is None:
            return True
        totals = self.sums.matrix @ np.bincount(items, minlength=self.sums.matrix.shape[1])
        return bool(((self.sums.low <= totals) & (totals <= self.sums.high * (1 + 1e-12))).all())

    def only(self, available: Bools) -> Self:
        """The same rules, with no free item but those that are `available` `(N,)`."""
        return replace(self, free=self.free[available[self.free]])

    def split(self, item: int, slot: int) -> tuple[Self, Self]:
        """The rules for the offers that have this item in this slot, and for those that do not."""
        without = replace(self, free=self.free[self.free != item])
        having = replace(without, forced=np.union1d(self.forced, [item]))
        if self.seats is None:
            return having, without
        taken, barred = self.seats.copy(), self.seats.copy()
        taken[item], taken[:, slot] = False, False
        taken[item, slot], barred[item, slot] = True, False
        return replace(having, seats=taken), replace(self, seats=barred)

    def best(self, utilities: Floats, revenues: Floats, outside: float) -> Ints | None:
        """The offer that earns the most, or None if the rules allow none.

        `utilities` is `(N,)`, or `(N, slots)`. Without slots the offer is sorted.
        """
        if not len(self.forced) <= self.most or len(self.forced) + len(self.free) < self.least:
            return None
        if self.quick and self.seats is None:
            return self._best_quickly(utilities.ravel(), revenues, outside)
        # An offer earns more than R exactly when its sum of v(r - R) is large enough. So we take
        # the offer with the largest sum, raise R to its revenue, and repeat (Dinkelbach's method).
        u = utilities.reshape(len(revenues), -1)
        top = u[np.append(self.forced, self.free)].max(initial=-1e300)
        v = np.exp((u - top).clip(max=0))
        heaviest = self._assign if self.sums is None else self._programme
        best, value = None, -1.0
        while (items := heaviest(v * (revenues - max(value, 0))[:, None])) is not None:
            if not (earned := float(earnings(u, revenues, items, outside))) > value * (1 + 1e-12):
                break
            best, value = items, earned
        return best

    def _best_quickly(self, utilities: Floats, revenues: Floats, outside: float) -> Ints | None:
        """The forced items count as part of buying nothing."""
        base = revenue_of(utilities, revenues, self.forced, outside, 0.0)
        outside = float(np.logaddexp.reduce(np.append(utilities[self.forced], outside)))
        u, r = utilities[self.free], revenues[self.free]
        room = at_most(min(self.most - len(self.forced), len(u)))
        if self.sums is not None and (groups := self.sums.groups) is not None:
            left = self.sums.high - np.bincount(groups[self.forced], minlength=len(self.sums.high))
            if left.min() < 0:
                return None
            room = (*room[:2], groups[self.free], left.clip(max=room[0]).astype(np.int64))
        added = optimum(u, r, room, outside, base)
        if len(added) < self.least - len(self.forced):
            added = _best_of_size(u, r, self.least - len(self.forced), outside, base)
        return np.sort(np.concatenate((self.forced, self.free[added])))

    def _assign(self, gains: Floats) -> Ints | None:
        """The items for the first slots whose `gains` `(N, slots)` have the largest sum."""
        assert self.seats is not None
        items = np.append(self.forced, self.free)
        own = np.where(self.seats[items], gains[items] / (np.abs(gains).max() or 1.0), -1e6)
        favoured = own + 1e3 * (np.arange(len(items)) < len(self.forced))[:, None]
        best, most = None, -1e5
        for size in range(max(self.least, len(self.forced)), min(self.most, len(items)) + 1):
            slots, picks = linear_sum_assignment(favoured[:, :size].T, maximize=True)
            total = own[picks, slots].sum()
            if total > most and np.count_nonzero(picks < len(self.forced)) == len(self.forced):
                best, most = items[picks], total
        return best

    def _programme(self, gains: Floats) -> Ints | None:
        """As `_assign`, under the sums too: an integer programme over each item in each slot."""
        assert self.sums is not None
        items, slots = np.append(self.forced, self.free), gains.shape[1]
        forced = np.arange(len(items)) < len(self.forced)
        by_item = sparse.kron(sparse.eye_array(len(items)), np.ones((1, slots)))
        # Large units leave the solver's absolute tolerances far below anything that matters.
        units = 1e3 / abs(self.sums.matrix).max(axis=1).toarray().ravel().clip(min=1e-300)
        sums = sparse.diags_array(units) @ self.sums.matrix[:, items] @ by_item
        conditions = [
            LinearConstraint(by_item, forced, 1),
            LinearConstraint(np.ones(by_item.shape[1]), self.least, self.most),
            LinearConstraint(sums, units * self.sums.low, units * self.sums.high),
        ]
        allowed = np.ones((len(items), 1)) if self.seats is None else self.seats[items]
        if self.seats is not None:
            by_slot = sparse.kron(np.ones((1, len(items))), sparse.eye_array(slots), format="csr")
            after = sparse.eye_array(slots) - sparse.eye_array(slots, k=-1)
            conditions.append(LinearConstraint(after @ by_slot, ub=np.arange(slots) == 0))
        costs = -1e4 * gains[items].ravel() / (np.abs(gains[items]).max() or 1.0)
        result = milp(
            costs,
            integrality=np.ones(len(costs), np.int64),
            bounds=Bounds(0, allowed.ravel()),
            constraints=conditions,
            options={"mip_rel_gap": 0, "time_limit": TIME_LIMIT},
        )
        if result.status == 2:
            return None
        if result.status == 0:
            picks = np.nonzero(result.x.reshape(-1, slots).T > 0.5)[1]
            offer = np.sort(items[picks]) if self.seats is None else items[picks]
            if self.allows(offer):
                return offer
        raise ValueError("these rules are too hard to solve exactly; use fewer rules or items")


def earnings(utilities: Floats, revenues: Floats, items: Ints, outside: float) -> Floats:
    """An offer's revenue for each kind of visitor, from `utilities` `(..., N, slots)`."""
    u = utilities[..., items, np.arange(len(items)) % utilities.shape[-1]]
    top = u.max(axis=-1, initial=outside)
    v = np.exp(u - top[..., None])
    return np.asarray(v @ revenues[items] / (np.exp(outside - top) + v.sum(axis=-1)))


def _best_of_size(u: Floats, r: Floats, size: int, outside: float, base: float) -> Ints:
    """The best set of exactly `size` items, which is the best of at least that many when it binds.

    As in `optimum`, a set earns more than R when its sum of v(r - R) is large enough. Here we
    must take `size` terms, so the least negative ones fill the places that remain.
    """
    best = np.arange(size)
    value = revenue_of(u, r, best, outside, base)
    while True:
        gain = r - value * (1 + 1e-12)
        sign = np.where(np.isneginf(u), 0.0, np.sign(gain))
        magnitude = np.where(sign == 0, 0.0, u + np.log(np.abs(gain) + (gain == 0)))
        items = np.lexsort((-sign * magnitude, -sign))[:size]
        earned = revenue_of(u, r, items, outside, base)
        if not earned > value:
            return best
        best, value = items, earned
