"""Thompson sampling on the toolkit: mnl-gym compare --agent examples/thompson.py:Thompson"""

from mnl_gym import Observation, Problem
from mnl_gym.toolkit import Estimate, Ints, stream


class Thompson:
    """Offers the best assortment for one draw from the Laplace posterior."""

    def __init__(self, problem: Problem, seed: int | None = None, radius: float = 1.0) -> None:
        self.estimate = Estimate(problem, ridge=0.5)
        self.generator, self.radius = stream(seed, "agent"), radius

    def act(self, obs: Observation) -> Ints:
        utilities = self.estimate.sample(obs, self.generator, self.radius)
        return self.estimate.shop.best(obs, utilities)

    def update(self, obs: Observation) -> None:
        self.estimate.update(obs)
