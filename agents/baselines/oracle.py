"""`oracle`: the true optimum."""

from mnl_gym import Customers, Observation, Problem
from mnl_gym.toolkit import Ints, Shop


class Oracle:
    """Offers the best of what is available. It is the one agent that is handed the truth."""

    needs_truth = True
    off_policy = True

    def __init__(self, problem: Problem, seed: int | None = None, *, truth: Customers) -> None:
        self._shop, self._truth = Shop(problem), truth

    def act(self, obs: Observation) -> Ints:
        _, revenues, rules = self._shop.catalogue(obs)
        return self._truth.best(revenues, rules)

    def update(self, obs: Observation) -> None:
        self._shop.customer(obs)  # it learns nothing, but refuses a malformed observation
