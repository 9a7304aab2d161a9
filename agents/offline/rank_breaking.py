"""`rank-breaking`: Han, Zhong, Lu, Blanchet and Zhou (2025), "Learning an optimal assortment
policy under observational data", Pessimistic Rank-Breaking.

Among the customers who saw item j and bought either it or nothing, its share is v/(v₀ + v),
whatever else was on offer. A lower bound on that share gives one on the attraction v.

Assumes: items that keep their attraction, and a log with no-purchases. It ignores features.
Unchecked: the bound's formula; only the source's abstract was read. A test simulates its coverage.
Departures: on a replay it refits once the customers have grown by `refit`, and for the last step.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.offline.base import LogSummary, OfflineAgent
from mnl_gym import Problem, confidence
from mnl_gym.toolkit import REFIT, Floats, Refit, choose_constants, positive


@dataclass(frozen=True)
class Constants:
    level: float  #: log(1/δ)
    radius_scale: float = 1.0  #: multiplies the distance from an item's share to its bound


THEORY = Constants(level=math.log(1 / confidence.DELTA))
TUNED = Constants(level=3.03)
GRID = {"level": (0.75, 1.5, 3.03, 6.0, 12.0)}


class RankBreaking(OfflineAgent):
    """Item-wise pessimism from each item's contests with buying nothing."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = REFIT,
        **overrides: Any,
    ) -> None:
        super().__init__(problem, refit)
        self.constants = choose_constants(constants, overrides, TUNED, lambda: THEORY)
        positive("level", self.constants.level)

    def _learn(self, evidence: LogSummary) -> None:
        if evidence.data.outside == -math.inf:
            raise ValueError("rank-breaking compares items with no purchase, but this log has none")
        n = evidence.bought + evidence.idle
        met, level = n > 0, self.constants.level
        p, n = evidence.bought[met] / n[met], n[met]
        least = np.zeros(len(met) + 1)  # the last stands for an item outside the catalogue
        radius = np.sqrt(2 * p * (1 - p) * level / n) + level / n
        least[:-1][met] = np.clip(p - self.constants.radius_scale * radius, 0.0, 1 - 1e-12)
        with np.errstate(divide="ignore"):
            self._by_item: Floats = evidence.data.outside + np.log(least / (1 - least))

    def _utilities(self, evidence: LogSummary, features: Floats) -> Floats:
        return self._by_item[evidence.items_of(features)]
