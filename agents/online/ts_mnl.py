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

from agents.shared.estimate import REFIT
from agents.shared.gram import GramEstimate
from agents.shared.history import shown_features
from agents.shared.setup import Refit, choose_constants, require_online, worst_kappa
from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, Ints, whole
from mnl_gym.model.assortment import optimum
from mnl_gym.model.jit import kernel
from mnl_gym.model.linalg import add_scaled, backward, cholesky, matvec
from mnl_gym.model.rules import at_most
from mnl_gym.model.seeds import stream


@dataclass(frozen=True)
class Constants:
    radius: float  #: α
    draws: int  #: M
    ridge: float  #: λ
    unit_free: bool  #: whether the ridge takes the catalogue's shape


def theory(problem: Problem) -> Constants:
    d, k, t, kappa = problem.dim, problem.capacity, problem.horizon, worst_kappa(problem)
    radius = math.sqrt(d * math.log(1 + t * k / d) + 4 * math.log(t)) / (2 * kappa) + 1 / kappa
    draws = math.ceil(1 - math.log(k) / math.log(1 - 1 / (4 * math.sqrt(math.e * math.pi))))
    return Constants(radius=radius, draws=draws, ridge=1.0, unit_free=False)


TUNED = Constants(radius=1.5, draws=6, ridge=0.5, unit_free=True)
GRID = {"radius": (0.7, 1.0, 1.5, 2.2), "draws": (1, 6), "ridge": (0.5, 2.0)}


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
        self._shape = (whole("draws", c.draws), problem.dim)
        self._capacity, self._outside = problem.capacity, math.log(problem.outside_weight)
        self._estimate = GramEstimate(problem, c.ridge, c.unit_free, refit)
        self._generator = stream(seed, "agent")

    def act(self, obs: Observation) -> Ints:
        estimate = self._estimate
        estimate.observe(obs["features"])
        noise = self._generator.normal(0.0, self.constants.radius, self._shape)
        utilities = _greatest_utilities(obs["features"], estimate.theta, estimate.gram, noise)
        return optimum(utilities, obs["revenues"], at_most(self._capacity), self._outside, 0.0)

    def update(self, obs: Observation) -> None:
        self._estimate.add(shown_features(obs), obs["chosen_slot"])


@kernel
def _greatest_utilities(features: Floats, theta: Floats, gram: Floats, noise: Floats) -> Floats:
    lower = cholesky(gram)
    greatest = matvec(features, backward(lower, noise[0]))
    for m in range(1, len(noise)):
        for i, change in enumerate(matvec(features, backward(lower, noise[m]))):
            greatest[i] = max(greatest[i], change)
    add_scaled(greatest, 1.0, matvec(features, theta))
    return greatest
