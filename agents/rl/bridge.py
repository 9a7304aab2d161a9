"""The environment as Stable-Baselines3 sees it: flat, free of units, and without `info`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import DummyVecEnv

from agents.rl.scaling import Scaling
from mnl_gym import Observation, Problem
from mnl_gym.toolkit import Ints, Shop
from mnl_gym.toolkit.kernels import keep_allowed
from mnl_gym.wrappers import FlatObservation

Flat = NDArray[np.float32]


class Bridge(gym.Env[Flat, Any]):
    """Translates between a model and `source`, the real environment, which it has while learning.

    An agent that is driven by `act` and `update` calls the three translations itself.
    """

    source: gym.Env[Observation, Any]

    def __init__(self, problem: Problem, actions: Any, scaling: Scaling | None) -> None:
        self.problem, self.shop, self._scaling = problem, Shop(problem), scaling
        self.action_space = spaces.MultiDiscrete([problem.n_items + 1] * problem.capacity)
        self._flat = FlatObservation(self)  # type: ignore[arg-type]  # it reads only `problem`
        self.observation_space = spaces.Box(-1.0, 1.0, self._flat.observation_space.shape)
        self._bounds = np.append(np.full(problem.dim, problem.feature_bound), problem.revenue_bound)
        self.actions = actions(self) if actions else None
        if self.actions:
            self.action_space = self.actions.action_space

    def view(self, obs: Observation, new_customer: bool = False) -> Flat:
        """The catalogue in `FlatObservation`'s layout, standardised if there is a scaling."""
        features, revenues, self._rules = self.shop.catalogue(obs)
        if self._scaling is None:
            self._last: Flat = self._flat.observation(obs)
            return self._last
        rows = np.concatenate((features, revenues[:, None]), axis=1) / self._bounds
        if new_customer or self._scaling.count == 0:
            self._scaling.add(rows)
        rows = self._scaling.standardise(rows)
        if self.problem.availability:
            rows = np.column_stack((rows, obs["available"]))
        flat: Flat = rows.astype(np.float32).ravel()
        self._last = flat
        return flat

    def offer(self, action: Any) -> Ints:
        """The items of an action, less any that the rules forbid, as `MlpPolicy` may pick."""
        items: Ints = self.actions.action(action) if self.actions else action
        if self.problem.has_rules:
            items = np.unique(items[items < self.problem.n_items])
            items = items[: keep_allowed(items, self._rules)]
        return items

    def outcome(self, obs: Observation) -> tuple[Flat, float]:
        """The next view, and the reward as a share of the greatest possible."""
        items, _, slot = self.shop.customer(obs)
        revenue = obs["offered_revenues"][slot] if slot < len(items) else 0.0
        if self.problem.availability or not self.problem.fixed_design:
            self.view(obs, new_customer=not self.problem.fixed_design)
        return self._last, revenue / self.problem.revenue_bound

    def reset(self, **_: Any) -> tuple[Flat, dict[str, Any]]:
        return self.view(self.source.reset()[0]), {}


class OneEnv(DummyVecEnv):
    """Steps a `Bridge` without the copying that would cost more than the round itself.

    It never ends an episode, which would reset the source: the agent stops at the horizon.
    """

    def __init__(self, bridge: Bridge) -> None:
        super().__init__([lambda: bridge])
        self._bridge = bridge

    def step(self, actions: Any) -> Any:
        bridge = self._bridge
        view, reward = bridge.outcome(bridge.source.step(bridge.offer(actions[0]))[0])
        return view[None], np.array([reward], np.float32), np.zeros(1, bool), [{}]
