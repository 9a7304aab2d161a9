"""`RecordLog`: any run as a `ChoiceLog`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from mnl_gym.agent import Observation, problem_of
from mnl_gym.envs.market import Market
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Ints


class RecordLog(gym.Wrapper[Observation, Any, Observation, Any], gym.utils.RecordConstructorArgs):
    """Records what each customer saw and bought; `log` holds every round so far.

    Put it inside any wrapper that changes observations. Episodes add up, unless the environment
    redraws its instance: another shop's rounds start another log.

    Args:
        env: an environment with a `problem`.
        propensity: `propensity(items)` gives the chance that the agent had of making the offer
            just made, which `evaluate` can use.
    """

    def __init__(
        self, env: gym.Env[Observation, Any], propensity: Callable[[Ints], float] | None = None
    ) -> None:
        # A copy of `propensity` would no longer see the agent that it describes.
        gym.utils.RecordConstructorArgs.__init__(
            self, propensity=propensity, _disable_deepcopy=True
        )
        super().__init__(env)
        if not isinstance(env.observation_space, gym.spaces.Dict):
            raise ValueError("RecordLog needs the raw observations; put it inside FlatObservation")
        self._problem, self._propensity = problem_of(env), propensity
        self.clear()

    def clear(self) -> None:
        """Forget the rounds so far."""
        self._rounds: list[tuple[Any, ...]] = []

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        step = self.env.step(action)
        obs, market = step[0], self.unwrapped
        if isinstance(market, Market) and market.round == 1 and market.settings.redraw_instance:
            self.clear()
        if not self._rounds:
            self._catalogue = obs["features"].copy(), obs["revenues"].copy()
        offered = obs["offered"].copy()
        items = offered[offered < self._problem.n_items]
        chance = self._propensity(items) if self._propensity else 1.0
        rows = obs["offered_features"].copy(), obs["offered_revenues"].copy()
        self._rounds.append((offered, *rows, obs["choice"], obs["chosen_slot"], chance))
        return step

    @property
    def log(self) -> ChoiceLog:
        """Every round so far."""
        if not self._rounds:
            raise ValueError("no round has been played yet")
        problem = self._problem
        offered, x, r, choices, slots, chances = map(np.array, zip(*self._rounds, strict=True))
        shown = offered < problem.n_items
        features, revenues = self._catalogue
        fixed = problem.fixed_design
        log = ChoiceLog.from_arrays(
            features if fixed and (features[offered[shown]] == x[shown]).all() else x,
            offered,
            choices,
            revenues if fixed and (revenues[offered[shown]] == r[shown]).all() else r,
            propensities=chances if self._propensity else None,
            outside_weight=problem.outside_weight,
            n_items=problem.n_items,
        )
        # A replay can show an item twice, and then only the slot says which row sold.
        bought = (np.arange(offered.shape[1]) == slots[:, None])[shown].astype(np.float64)
        return replace(log, data=log.data._replace(bought=bought))
