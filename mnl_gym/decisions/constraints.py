"""The exact best assortment under a shop's rules."""

from dataclasses import dataclass

import numpy as np

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.assortment import optimum
from mnl_gym.model.choice import revenue_of
from mnl_gym.model.rules import at_most


@dataclass(frozen=True)
class Rules:
    """Offer all of `forced` and some of `free`, from `least` to `most` items in all."""

    forced: Ints
    free: Ints
    least: int
    most: int

    def best(self, utilities: Floats, revenues: Floats, outside: float) -> Ints:
        """The sorted items that earn the most. The forced ones count as part of buying nothing."""
        base = revenue_of(utilities, revenues, self.forced, outside, 0.0)
        outside = float(np.logaddexp.reduce(np.append(utilities[self.forced], outside)))
        u, r = utilities[self.free], revenues[self.free]
        added = optimum(u, r, at_most(min(self.most - len(self.forced), len(u))), outside, base)
        if len(added) < self.least - len(self.forced):
            added = _best_of_size(u, r, self.least - len(self.forced), outside, base)
        return np.sort(np.concatenate((self.forced, self.free[added])))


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
