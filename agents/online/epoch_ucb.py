"""`epoch-ucb`: Agrawal, Avadhanula, Goyal and Zeevi (2019), "MNL-bandit", Algorithm 1.

An upper confidence bound on each item's attraction, from its purchases per epoch.

Assumes: a fixed catalogue, and no item more attractive than buying nothing. Ignores features.
Checked against: the index in two public implementations.
Departures: none.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.online.epochs import EpochAgent
from mnl_gym import Observation, Problem
from mnl_gym.toolkit import Floats, choose_constants
from mnl_gym.toolkit.kernels import kernel


@dataclass(frozen=True)
class Constants:
    scale: float  #: of the logarithm in the bonus
    initial: float  #: the index of an item that was never offered
    radius_scale: float = 1.0  #: multiplies the whole bonus


THEORY = Constants(scale=48.0, initial=1.0)
TUNED = Constants(scale=0.3, initial=30.0)
GRID = {"scale": (0.1, 0.3, 1.0), "initial": (3.0, 30.0, 300.0)}


class EpochUcb(EpochAgent):
    """Optimism about each item on its own."""

    grid = GRID

    def __init__(
        self, problem: Problem, seed: int | None = None, constants: str = "tuned", **overrides: Any
    ) -> None:
        super().__init__(problem)
        self.constants = choose_constants(constants, overrides, TUNED, lambda: THEORY)

    def log_attractions(self, obs: Observation) -> Floats:
        c = self.constants
        confidence = c.scale * math.log(math.sqrt(len(self.epochs)) * self.epoch + 1)
        return _log_indices(
            self.epochs, self.purchases, confidence, float(c.radius_scale), float(c.initial)
        )


@kernel
def _log_indices(
    epochs: Floats, purchases: Floats, confidence: float, radius_scale: float, initial: float
) -> Floats:
    logs = np.empty(len(epochs))
    for i in range(len(epochs)):
        index = initial
        if epochs[i] > 0:
            mean, bonus = purchases[i] / epochs[i], confidence / epochs[i]
            index = mean + radius_scale * (math.sqrt(mean * bonus) + bonus)
        logs[i] = math.log(index)
    return logs
