"""Agrawal et al.'s epochs: one assortment is offered until somebody buys nothing.

An item's purchases in an epoch then average its attraction, relative to the outside option's,
whatever else is on offer.
"""

from abc import ABC, abstractmethod

import numpy as np

from agents.shared.setup import require_fixed_design, require_online
from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.assortment import optimum
from mnl_gym.model.rules import at_most


class EpochAgent(ABC):
    """Counts epochs and purchases. A subclass turns the counts into attractions."""

    def __init__(self, problem: Problem) -> None:
        require_online(problem)
        require_fixed_design(problem)
        self._capacity = problem.capacity
        self.epoch = 0  #: ℓ, the epochs that have ended
        self.epochs = np.zeros(problem.n_items)  #: those in which each item was offered
        self.purchases = np.zeros(problem.n_items)
        self._offer: Ints | None = None

    @abstractmethod
    def attractions_now(self) -> Floats:
        """The attractions for which the next epoch's assortment is chosen."""

    def act(self, obs: Observation) -> Ints:
        if self._offer is None:
            with np.errstate(divide="ignore"):
                utilities = np.log(self.attractions_now())
            self._offer = optimum(utilities, obs["revenues"], at_most(self._capacity), 0.0, 0.0)
        return self._offer.copy()

    def update(self, obs: Observation) -> None:
        if obs["choice"] < len(self.purchases):
            self.purchases[obs["choice"]] += 1
        elif self._offer is not None:
            self.epoch += 1
            self.epochs[self._offer] += 1
            self._offer = None
