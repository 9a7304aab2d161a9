"""`History`: an agent's customers, kept in the form that the likelihood reads."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnl_gym.agent import Problem
from mnl_gym.model.arrays import Floats, floats, whole
from mnl_gym.model.likelihood import Choices
from mnl_gym.toolkit.shop import checked_array


class History:
    """Grows by one customer at a time. In a fixed design, equal offers share their counts.

    Args:
        problem: as the agent's constructor got it.
    """

    def __init__(self, problem: Problem) -> None:
        self.customers = 0
        self._dim, self._outside = problem.dim, math.log(problem.outside_weight)
        self._places: dict[bytes, int] | None = {} if problem.fixed_design else None
        self.offers = 0  #: those stored
        self._features = np.zeros((0, problem.dim))
        self._bought, self._visits = np.zeros(0), np.zeros(0)
        self._starts = np.zeros(1, np.int64)

    def add(self, shown: Floats, slot: int) -> None:
        """Record one customer, as `Shop.customer` describes them.

        Args:
            shown: `(k, d)` the features of the items that they saw.
            slot: the row that they bought; k or more for no purchase.
        """
        if type(slot) is not int or slot < 0:
            slot = whole("slot", slot, 0)
        if type(shown) is not np.ndarray or shown.ndim != 2:
            shown = floats("shown", shown, 2)
        shown = checked_array("shown", shown, (len(shown), self._dim))
        place = self.offers
        if self._places is not None:
            place = self._places.setdefault(shown.tobytes(), place)
        if place == self.offers:
            self._append(shown)
        self.customers += 1
        self._visits[place] += 1
        if slot < len(shown):
            self._bought[self._starts[place] + slot] += 1

    @property
    def data(self) -> Choices:
        """A view for `mnl_gym.model.derivatives` and `newton_fit`. Later customers may alter it."""
        n, rows = self.offers, int(self._starts[self.offers])
        return Choices(
            self._features[:rows],
            np.arange(rows),
            self._starts[: n + 1],
            self._bought[:rows],
            self._visits[:n],
            self._outside,
        )

    def _append(self, shown: Floats) -> None:
        start = int(self._starts[self.offers])
        end = start + len(shown)
        self.offers += 1
        if end > len(self._bought):
            self._features, self._bought = _grown(self._features, end), _grown(self._bought, end)
        if self.offers > len(self._visits):
            self._visits = _grown(self._visits, self.offers)
            self._starts = _grown(self._starts, self.offers + 1)
        self._features[start:end] = shown
        self._starts[self.offers] = end


def _grown(array: NDArray[Any], needed: int) -> NDArray[Any]:
    larger = np.zeros((2 * needed, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
