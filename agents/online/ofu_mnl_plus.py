"""`ofu-mnl+`: Lee and Oh (2024), "Nearly minimax optimal regret for multinomial logistic bandit".

Algorithm 1: optimism around a mirror-descent estimate, at a cost that does not grow with t.

Assumes: any contexts; theory constants need `theta_bound`.
Checked against: the authors' code, where the bound B on θ is 1. That code freezes the radius at
    t = 1, doubles the step and drops the projection; this follows the algorithm.
Departures: none. How η and the radius grow with B is unchecked.
"""

import math
from dataclasses import dataclass
from typing import Any

from mnl_gym import Observation, Problem, confidence
from mnl_gym.toolkit import (
    Floats,
    Ints,
    MirrorDescent,
    Units,
    choose_constants,
    require_online,
    utility_bound,
)


@dataclass(frozen=True)
class Constants:
    radius: float | None  #: β; None follows the published schedule
    step_size: float  #: η
    ridge: float  #: λ
    bound: float  #: B, the radius of the ball that holds the estimate
    unit_free: bool  #: whether the ridge and the ball take the catalogue's shape
    radius_scale: float = 1.0  #: multiplies β; with varying revenues the authors' code has 0.1


def theory(problem: Problem) -> Constants:
    bound = utility_bound(problem)
    step_size = 1 + bound + math.log(problem.capacity + 1) / 2
    ridge = 84 * math.sqrt(2) * problem.dim * step_size
    return Constants(radius=None, step_size=step_size, ridge=ridge, bound=bound, unit_free=False)


TUNED = Constants(radius=2.0, step_size=1.5, ridge=0.3, bound=100.0, unit_free=True)
GRID = {"radius": (1.4, 2.0, 2.8), "ridge": (0.1, 0.3, 1.0, 3.0)}


class OfuMnlPlus:
    """Optimism around a mirror-descent estimate.

    Args:
        problem: what the seller knows.
        seed: unused, as this agent draws nothing.
        constants: "tuned" or "theory".
        **overrides: any of `Constants`.
    """

    grid = GRID

    def __init__(
        self, problem: Problem, seed: int | None = None, constants: str = "tuned", **overrides: Any
    ) -> None:
        require_online(problem)
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        self._problem = problem
        self.descent = MirrorDescent(Units(problem, c.unit_free), c.ridge, c.step_size, c.bound)

    @property
    def theta(self) -> Floats:
        return self.descent.theta

    def act(self, obs: Observation) -> Ints:
        c = self.constants
        if (radius := c.radius) is None:
            p, t = self._problem, self.descent.customers + 1
            radius = confidence.radius_2024(t, p.dim, p.capacity, c.bound, c.step_size, c.ridge)
        return self.descent.offer(obs, c.radius_scale * radius)

    def update(self, obs: Observation) -> None:
        self.descent.update(obs)
