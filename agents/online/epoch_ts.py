"""`epoch-ts`: Agrawal, Avadhanula, Goyal and Zeevi (2017), "Thompson sampling for the MNL-bandit".

Algorithm 1: an item's purchases in an epoch are geometric with parameter b = 1 / (1 + v), so b has
a Beta posterior. Each epoch offers the best assortment for a draw from it.

Assumes: a fixed catalogue. Ignores features.
Checked against: a transcription of the update only; the source's regret bound is for its
    Algorithm 2, which correlates Gaussian draws.
Departures: none.
"""

from dataclasses import dataclass
from typing import Any

from agents.online.epochs import EpochAgent, draw_log_attractions
from mnl_gym import Observation, Problem
from mnl_gym.toolkit import Floats, choose_constants, positive, stream


@dataclass(frozen=True)
class Constants:
    prior: float  #: the prior is Beta(prior, prior)
    sharpness: float  #: multiplies both of the posterior's parameters
    radius_scale: float = 1.0  #: multiplies a draw's spread, by dividing `sharpness` by its square


THEORY = Constants(prior=1.0, sharpness=1.0)
TUNED = Constants(prior=1.0, sharpness=8.0)
GRID = {"prior": (0.3, 1.0, 3.0), "sharpness": (4.0, 8.0, 16.0)}


class EpochTs(EpochAgent):
    """Thompson sampling for each item on its own."""

    grid = GRID

    def __init__(
        self, problem: Problem, seed: int | None = None, constants: str = "tuned", **overrides: Any
    ) -> None:
        super().__init__(problem)
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: THEORY)
        self._prior = positive("prior", c.prior)
        self._sharpness = (
            positive("sharpness", c.sharpness) / positive("radius_scale", c.radius_scale) ** 2
        )
        self._generator = stream(seed, "agent")

    def log_attractions(self, obs: Observation) -> Floats:
        idle = self._sharpness * (self._prior + self.epochs)
        sold = self._sharpness * (self._prior + self.purchases)
        return draw_log_attractions(self._generator, idle, sold)
