"""Other ways to name an assortment: by a score for each item, or by one number."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from mnl_gym.agent import Problem, Unsupported, problem_of
from mnl_gym.envs.actions import every_action
from mnl_gym.envs.market import Market
from mnl_gym.model.arrays import Ints, floats
from mnl_gym.model.rules import keep_allowed

#: `SubsetAction` lists its assortments, and a learner needs an output for each.
MAX_SUBSETS = 1_000_000


class TopKAction(gym.ActionWrapper[Any, Any, ArrayLike], RecordConstructorArgs):
    """A `Box` of one score an item. The K highest are offered, if they are above zero.

    The best assortment may have fewer than K items, so a score of zero or less withholds an item.
    Ties go to the lower index. An item that is unavailable, or whose group is full, is passed over
    for the next.

    Args:
        env: an environment with a `problem`.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._problem = problem_of(env)
        self.action_space = spaces.Box(-1.0, 1.0, (self._problem.n_items,), np.float32)

    def action(self, action: ArrayLike) -> Ints:
        n, scores = self._problem.n_items, floats("action", action, 1)
        if len(scores) != n:
            raise ValueError(f"action must score all {n} items, but has {len(scores)} scores")
        ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
        if self._problem.has_rules and isinstance(market := self.unwrapped, Market):
            ranked = ranked[: keep_allowed(ranked, market.supply.rules)]
        offer = np.full(self._problem.capacity, n)
        offer[: len(ranked)] = ranked[: len(offer)]
        return offer


class SubsetAction(gym.ActionWrapper[Any, Any, ArrayLike], RecordConstructorArgs):
    """A `Discrete` choice among all assortments of at most K items, up to a million of them.

    Action `a` offers `subsets[a]`, which is padded with N. Smaller sets come first, so action 0
    offers nothing and action `i + 1` offers item `i` alone.

    Args:
        env: an environment with a `problem`.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        problem = problem_of(env)
        self.action_space = spaces.Discrete(count_subsets(problem, MAX_SUBSETS))
        self.subsets = every_action(problem.n_items, problem.capacity)

    def action(self, action: ArrayLike) -> Ints:
        index, count = np.asarray(action), len(self.subsets)
        if index.shape != () or index.dtype.kind not in "iu" or not 0 <= index < count:
            raise ValueError(f"action must be a whole number from 0 to {count - 1}, not {action!r}")
        return np.array(self.subsets[index])


def count_subsets(problem: Problem, most: int) -> int:
    """The number of assortments of at most K items.

    Args:
        problem: an environment's.
        most: past this many, it raises `Unsupported`.
    """
    count = 0
    for size in range(problem.capacity + 1):
        count += math.comb(problem.n_items, size)
        if count > most:
            raise Unsupported(
                f"{problem.n_items:,} items and a capacity of {problem.capacity:,} give more than "
                f"{most:,} assortments, too many to treat as separate actions"
            )
    return count
