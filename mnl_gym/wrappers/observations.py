"""The observation as one vector."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from mnl_gym.agent import Observation, problem_of

Flat = NDArray[np.float32]


class FlatObservation(gym.ObservationWrapper[Flat, Any, Observation], RecordConstructorArgs):
    """The catalogue as a float32 vector in [-1, 1], which `reshape(N, -1)` makes one row an item.

    A row is the item's features over `feature_bound`, then its revenue over `revenue_bound`.
    In a market where items can be missing, whether it is available follows.

    Args:
        env: an environment with a `problem`.
        feedback: add two columns, for policies with memory: whether the last customer was offered
            the item, and whether they bought it.
    """

    def __init__(self, env: gym.Env[Observation, Any], feedback: bool = False) -> None:
        RecordConstructorArgs.__init__(self, feedback=feedback)
        super().__init__(env)
        self._problem = problem_of(env)
        self._feedback = feedback
        self._width = self._problem.dim + 1 + self._problem.availability + 2 * feedback
        size = self._problem.n_items * self._width
        self.observation_space = spaces.Box(-1.0, 1.0, (size,), np.float32)

    def observation(self, observation: Observation) -> Flat:
        problem = self._problem
        n, d = problem.n_items, problem.dim
        rows = np.zeros((n + 1, self._width), np.float32)  # row N takes the padding
        rows[:n, :d] = observation["features"] / problem.feature_bound
        rows[:n, d] = observation["revenues"] / problem.revenue_bound
        if problem.availability:
            rows[:n, d + 1] = observation["available"]
        if self._feedback:
            rows[observation["offered"], -2] = 1.0
            rows[observation["choice"], -1] = 1.0
        return rows[:n].flatten()
