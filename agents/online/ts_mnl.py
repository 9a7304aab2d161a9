"""`ts-mnl`: Oh and Iyengar (2019), "Thompson sampling for multinomial logit contextual bandits".

The version with optimistic sampling: draw several parameters from N(θ̂, α²V⁻¹), give each item
its greatest utility among them, and offer the best assortment for those.

Assumes: any contexts; the theory radius needs `theta_bound`, for κ.
Checked against: Lee and Oh's code, for the sampling distribution. The theory values of α and of
    the number of draws are unchecked; a simulation tests that they give optimism.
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
    stream,
    whole,
    worst_kappa,
)


@dataclass(frozen=True)
class Constants:
    radius: float  #: α
    draws: int  #: M
    ridge: float  #: λ
    unit_free: bool  #: whether the ridge takes the catalogue's shape
    radius_scale: float = 1.0  #: multiplies α


def theory(problem: Problem) -> Constants:
    d, k, t, kappa = problem.dim, problem.capacity, problem.horizon, worst_kappa(problem)
    radius = math.sqrt(d * math.log(1 + t * k / d) + 4 * math.log(t)) / (2 * kappa) + 1 / kappa
    draws = math.ceil(1 - math.log(k) / math.log(1 - 1 / (4 * math.sqrt(math.e * math.pi))))
    return Constants(radius=radius, draws=draws, ridge=1.0, unit_free=False)


TUNED = Constants(radius=1.0, draws=6, ridge=1.0, unit_free=True)
GRID = {"radius": (0.7, 1.0, 1.5), "ridge": (0.4, 1.0, 2.5)}


class TsMnl:
    """Thompson sampling from a Gaussian shaped by the Gram matrix."""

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
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        whole("draws", c.draws)
        self.estimate = Estimate(Units(problem, c.unit_free), c.ridge, refit)
        self._generator = stream(seed, "agent")

    @property
    def theta(self) -> Floats:
        return self.estimate.theta

    def act(self, obs: Observation) -> Ints:
        c, estimate = self.constants, self.estimate
        radius = c.radius_scale * c.radius
        utilities = estimate.sample(obs, self._generator, radius, c.draws, estimate.gram)
        return estimate.shop.best(obs, utilities)

    def update(self, obs: Observation) -> None:
        self.estimate.update(obs)
