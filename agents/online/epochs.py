"""Agrawal et al.'s epochs: one assortment is offered until somebody buys nothing.

An item's purchases in an epoch then average its attraction, relative to the outside option's,
whatever else is on offer. The counts are an item's sales, and the visits without a purchase, while
it was on show. Their ratio estimates the same attraction if an epoch is cut short, so they are also
right when an item runs out or outcomes arrive late.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from mnl_gym import Observation, Problem
from mnl_gym.toolkit import Floats, Ints, Shop, require_fixed_design, require_online
from mnl_gym.toolkit.kernels import kernel


class EpochAgent(ABC):
    """Counts epochs and purchases. A subclass turns the counts into utilities."""

    def __init__(self, problem: Problem) -> None:
        require_online(problem)
        require_fixed_design(problem)
        self.shop = Shop(problem)
        self.epoch = 0  #: ℓ, the epochs that have ended
        self.epochs = np.zeros(problem.n_items)  #: those in which each item was offered
        self.purchases = np.zeros(problem.n_items)
        self._utilities: Floats | None = None
        self._goes_on = False  # whether the last customer is known to have bought

    @abstractmethod
    def log_attractions(self, obs: Observation) -> Floats:
        """The log of the attractions for which the next epoch's assortment is chosen."""

    def act(self, obs: Observation) -> Ints:
        if self._utilities is None or not self._goes_on:
            self._utilities = self.log_attractions(obs) + self.shop.outside
        self._goes_on = False
        return self.shop.best(obs, self._utilities)

    def update(self, obs: Observation) -> None:
        items, _, slot = self.shop.customer(obs)
        self._goes_on = slot < len(items)
        if self._goes_on:
            self.purchases[items[slot]] += 1
        else:
            self.epoch += 1
            self.epochs[items] += 1


def draw_log_attractions(generator: np.random.Generator, idle: Floats, sold: Floats) -> Floats:
    """log(1/b − 1), for each item's b drawn from Beta(idle, sold)."""
    return _log_odds_against(generator.beta(idle, sold))


@kernel
def _log_odds_against(b: Floats) -> Floats:
    for i in range(len(b)):
        b[i] = math.log(1 / max(b[i], 1e-300) - 1)
    return b
