"""`greedy`: the best assortment for the current estimate."""

from mnl_gym import Observation, Problem
from mnl_gym.toolkit import REFIT, Estimate, Floats, Ints, Refit

GRID = {"ridge": (0.5, 1.0, 2.0, 4.0, 8.0)}


class Greedy:
    """Offers the optimum for the ridge estimate, and never explores.

    On a replay it is the plain estimate that pessimism is measured against.
    """

    off_policy = True
    grid = GRID

    def __init__(
        self, problem: Problem, seed: int | None = None, ridge: float = 4.0, refit: Refit = REFIT
    ) -> None:
        self.estimate = Estimate(problem, ridge, refit)

    @property
    def theta(self) -> Floats:
        return self.estimate.theta

    def act(self, obs: Observation) -> Ints:
        return self.estimate.offer(obs)

    def update(self, obs: Observation) -> None:
        self.estimate.update(obs)
