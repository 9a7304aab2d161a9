"""`top-revenue`: the best assortment if all items were equally attractive."""

import numpy as np

from mnl_gym import Observation, Problem
from mnl_gym.toolkit import Ints, Shop


class TopRevenue:
    """Offers the optimum for `theta = 0`: the dearest items."""

    off_policy = True

    def __init__(self, problem: Problem, seed: int | None = None) -> None:
        self._shop, self._utilities = Shop(problem), np.zeros(problem.n_items)

    def act(self, obs: Observation) -> Ints:
        return self._shop.best(obs, self._utilities)

    def update(self, obs: Observation) -> None:
        self._shop.customer(obs)  # it learns nothing, but refuses a malformed observation
