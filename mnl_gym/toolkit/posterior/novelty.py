"""New items may sell better for a while, or take time to catch on.

Left out of the model, that would pass for a lasting appeal. As one term, it is learned from the
earlier launches. An item is new from when it is first shown, which any log can tell.
"""

import numpy as np

from mnl_gym.model.arrays import Floats, Ints

#: Novelty falls to 1/e in this many of the shop's sales.
DURATION = 500.0
#: The items that are shown before this many sales are the opening range, and never were new.
OPENING = 40


class Debuts:
    """When each of n items was first shown, counted in the shop's sales."""

    def __init__(self, n: int) -> None:
        self.unshown = np.ones(n, np.bool_)
        self._when = np.full(n, -np.inf)

    def note(self, shown: Ints, sales: float) -> None:
        if sales >= OPENING:
            self._when[shown[self.unshown[shown]]] = sales
        self.unshown[shown] = False

    def novelty(self, sales: float) -> Floats:
        """From 1, for an item that has yet to be shown, down to 0."""
        return np.where(self.unshown, sales >= OPENING, np.exp((self._when - sales) / DURATION))
