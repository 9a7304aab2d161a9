"""`ucb-mnl`: Oh and Iyengar (2021), "Multinomial logit contextual bandits", Algorithm 1.

Optimism around the maximum-likelihood estimate, with widths from the Gram matrix V of all the
features shown. V ignores how informative an offer was, so the radius must pay 1/κ.

Assumes: any contexts; the theory radius needs `theta_bound`, for κ.
Checked against: Lee and Oh's code, which also uses a ridge in place of a random first phase.
Departures: the estimate is exact only once the customers have grown by `refit`, and takes one
    Newton step a round in between.
"""

import math
from dataclasses import dataclass
from typing import Any

from mnl_gym import Observation, Problem
from mnl_gym.toolkit import (
    REFIT,
    Estimate,
    Floats,
    Ints,
    Refit,
    Units,
    choose_constants,
    require_online,
    worst_kappa,
)


@dataclass(frozen=True)
class Constants:
    radius: float | None  #: α; None follows the published schedule
    ridge: float  #: λ
    unit_free: bool  #: whether the ridge takes the catalogue's shape
    radius_scale: float = 1.0  #: multiplies α


THEORY = Constants(radius=None, ridge=1.0, unit_free=False)
TUNED = Constants(radius=3.2, ridge=0.7, unit_free=True)
GRID = {"radius": (2.2, 3.2, 4.5), "ridge": (0.3, 0.7, 1.5)}


class UcbMnl:
    """Optimism with widths from the Gram matrix."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = REFIT,
        **overrides: Any,
    ) -> None:
        require_online(problem)
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: THEORY)
        self._dim, self._kappa = problem.dim, worst_kappa(problem) if c.radius is None else math.nan
        self.estimate = Estimate(Units(problem, c.unit_free), c.ridge, refit)

    @property
    def theta(self) -> Floats:
        return self.estimate.theta

    def act(self, obs: Observation) -> Ints:
        radius = self.constants.radius_scale * self._radius(self.estimate.customers + 1)
        return self.estimate.offer(obs, radius, self.estimate.gram)

    def update(self, obs: Observation) -> None:
        self.estimate.update(obs)

    def _radius(self, t: int) -> float:
        if self.constants.radius is not None:
            return self.constants.radius
        d = self._dim
        return math.sqrt(2 * d * math.log(1 + t / d) + 2 * math.log(t)) / (2 * self._kappa)
