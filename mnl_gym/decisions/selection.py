"""How far an interval must reach when the log that gives it also chose the assortment.

Whatever wins was flattered by chance, so an ordinary interval's lower end is too high. We redraw
the estimate's error, see which assortments would then win, and take a lower end that holds for all
of them at once. Where one assortment wins clearly, this is the ordinary interval.
"""

import numpy as np

from mnl_gym.decisions.belief import Belief, quantile
from mnl_gym.decisions.constraints import Rules
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.seeds import stream

_DRAWS = 200
#: Estimates lie further apart than the truth, and so hide ties. Magnified errors find them again.
_MAGNIFY = 6.0


class Rivals:
    """The assortments that might as well have won, when `rules` choose for these `utilities`."""

    def __init__(self, belief: Belief, rules: Rules, utilities: Floats, winner: Ints) -> None:
        self._root = belief.root
        draws = stream(0, "rivals").standard_normal((len(belief.root), _DRAWS // 2))
        self._draws = np.hstack((draws, -draws))
        shifts = _directions(belief.features @ belief.root) @ self._draws
        found = {winner.tobytes(): winner}
        for shift in _MAGNIFY * belief.errors * shifts.T:
            items = rules.best(utilities + shift, belief.revenues, belief.outside)
            found[items.tobytes()] = items
        self._gradients = np.array([belief.revenue(items)[1] for items in found.values()])

    def reach(self, level: float, against: Floats | float = 0.0) -> float:
        """The standard errors below a revenue, less the revenue whose gradient is `against`."""
        z = quantile(level)
        if len(self._gradients) == 1:
            return z
        luck = (_directions((self._gradients - against) @ self._root) @ self._draws).max(axis=0)
        return max(z, float(luck.mean() + z * luck.std()))


def _directions(rows: Floats) -> Floats:
    unit: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-300)
    return unit
