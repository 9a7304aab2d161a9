"""The paper's offline protocol as an environment and an agent: one log, one recommendation."""

from copy import deepcopy
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from mnl_gym.agent import Factory, Observation, Problem, make_agent
from mnl_gym.model.arrays import Ints
from mnl_gym.model.assortment import best_assortment


def whole_log(seed: int, **settings: Any) -> gym.Env[Any, Any]:
    """`OfflineMNL-v0` for one round, with the log of this seed as `obs["log"]`."""
    return _OneRound(*deepcopy(_simulated(seed, **settings)))


@lru_cache(maxsize=1)
def _simulated(seed: int, **settings: Any) -> tuple[gym.Env[Any, Any], Observation]:
    """Agents meet an instance one after another, and building it can take longer than they do."""
    env = gym.make("OfflineMNL-v0", instance_seed=seed, **settings)
    return env, env.reset(seed=seed)[0]


class _OneRound(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], obs: Observation) -> None:
        super().__init__(env)
        self._obs = obs

    def reset(self, **_: Any) -> tuple[Observation, dict[str, Any]]:
        return self._obs | {"log": self.env.get_wrapper_attr("log")}, {}

    def step(self, action: Any) -> Any:
        obs, reward, _, _, info = self.env.step(action)
        return obs, reward, True, False, info


class FromWholeLog:
    """Fits an offline agent to `obs["log"]`, and offers the best assortment for what it learned."""

    off_policy = True

    def __init__(
        self, problem: Problem, seed: int | None, factory: Factory, options: dict[str, Any]
    ) -> None:
        self._agent: Any = make_agent(factory, problem, seed, **options)
        self._capacity = problem.capacity

    def act(self, obs: Observation) -> Ints:
        self._agent.fit(obs["log"])
        with np.errstate(divide="ignore"):
            utilities = np.log(self._agent.attractions(obs["features"]))
        return best_assortment(utilities, obs["revenues"], self._capacity)

    def update(self, obs: Observation) -> None:
        pass
