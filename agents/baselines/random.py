"""`random`: K items at random."""

from mnl_gym import Observation, Problem
from mnl_gym.toolkit import Ints, Shop, stream


class Random:
    """Offers K distinct items at random, or as many as the rules allow."""

    off_policy = True

    def __init__(self, problem: Problem, seed: int | None = None) -> None:
        self._shop, self._generator = Shop(problem), stream(seed, "agent")

    def act(self, obs: Observation) -> Ints:
        return self._shop.random(obs, self._generator)

    def update(self, obs: Observation) -> None:
        self._shop.customer(obs)  # it learns nothing, but refuses a malformed observation
