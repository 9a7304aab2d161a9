"""What the four agents share: settings, limits, and the two ways to drive a model.

`learn(env)` runs Stable-Baselines3's own loop. `act` and `update` take the same steps one round at
a time, for a caller who owns the loop, and make the same offers.
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from agents.rl.scaling import Scaling
from mnl_gym import Observation, Problem, Unsupported
from mnl_gym.toolkit import positive, require_no_rules, require_online, stream, whole

Flat = NDArray[np.float32]

#: The most float32 numbers in a buffer of observations, which is a gigabyte.
MAX_STORED = 250_000_000
#: The most inputs of the default networks. Time and memory grow with their first layer.
MAX_INPUTS = 20_000

_SHARES = ("gamma", "exploration_fraction", "exploration_final_eps")


class MissingExtra(ImportError, ValueError):
    """Also a `ValueError`, which the command line reports without a traceback."""


class Sb3Agent(ABC):
    """A Stable-Baselines3 model behind the agent protocol.

    `constants="tuned"` uses `tuned` and a policy that shares one scorer across items.
    `constants="sb3"` uses the library's defaults and its `MlpPolicy`. With either, any setting that
    `tuned` names can be given alone.
    """

    algorithm: ClassVar[str]
    tuned: ClassVar[Mapping[str, Any]]
    actions: ClassVar[Any] = None  #: the action wrapper, if any

    def __init__(
        self, problem: Problem, seed: int | None = None, constants: str = "tuned", **overrides: Any
    ) -> None:
        require_online(problem)
        if self.actions:  # its policy values sets of items without regard to any rule
            require_no_rules(problem)
        if constants not in ("tuned", "sb3"):
            raise ValueError(f"constants must be 'tuned' or 'sb3', not {constants!r}")
        tuned = constants == "tuned"
        overrides = {key: self._checked(key, value) for key, value in overrides.items()}
        try:
            import stable_baselines3 as sb3
        except ImportError as error:
            raise MissingExtra(
                f"{self.algorithm.lower()} needs Stable-Baselines3 ({error}). In a clone of "
                'mnl-gym, run: pip install ".[rl]"'
            ) from error
        from agents.rl.bridge import Bridge, OneEnv
        from agents.rl.sandbox import Sandbox

        algorithm = getattr(sb3, self.algorithm)
        defaults = {key: inspect.signature(algorithm).parameters[key].default for key in self.tuned}
        self.constants = dict(self.tuned if tuned else defaults) | overrides
        self._problem = problem
        settings = self._settings(tuned)
        scaling = Scaling()
        self._bridge = Bridge(problem, type(self).actions, scaling if tuned else None)
        settings |= (
            self._policy(problem=problem, scaling=scaling) if tuned else {"policy": "MlpPolicy"}
        )
        own_seed, space_seed = stream(seed, "agent").integers(2**32, size=2).tolist()
        self._sandbox = Sandbox(own_seed, scaling)
        self._bridge.action_space.seed(space_seed)
        with self._sandbox:
            self.model = algorithm(env=OneEnv(self._bridge), device="cpu", **settings)
        # The default logger leaves a folder behind for every run.
        self.model.set_logger(sb3.common.logger.Logger(None, []))
        self._pending: tuple[Flat, Any] | None = None

    def learn(self, env: gym.Env[Observation, Any]) -> None:
        """Reset `env`, which needs no wrappers, and learn while playing one horizon."""
        horizon = self._problem.horizon
        self._bridge.source = env
        try:
            with self._sandbox:
                # Without the callback, the last rollout would run past the horizon.
                self.model.learn(horizon, lambda *_: self.model.num_timesteps < horizon, None)
        finally:
            del self._bridge.source

    def act(self, obs: Observation) -> ArrayLike:
        view = self._bridge.view(obs)[None]
        with self._sandbox:
            action, record = self._sample(view)
        self._pending = view, record
        offer: ArrayLike = self._bridge.offer(action[0].copy())
        return offer

    def update(self, obs: Observation) -> None:
        if self._pending is None:
            if len(self._bridge.shop.customer(obs)[0]):
                raise ValueError("this agent learns only from its own offers; call act first")
            return
        following, reward = self._bridge.outcome(obs)
        (view, record), self._pending = self._pending, None
        self.model.num_timesteps += 1
        self.model._update_current_progress_remaining(
            self.model.num_timesteps, self._problem.horizon
        )
        self._absorb(view, record, np.array([reward], np.float32), following[None])

    def _checked(self, key: str, value: Any) -> Any:
        if key not in self.tuned:
            raise ValueError(f"unknown option {key!r}; the settings are {', '.join(self.tuned)}")
        if isinstance(self.tuned[key], bool):
            if not isinstance(value, bool):
                raise ValueError(f"{key} must be true or false, not {value!r}")
            return value
        if isinstance(self.tuned[key], int):
            # A batch of one has no spread to normalise its advantages by.
            return whole(key, value, 2 if key in ("n_steps", "batch_size") else 1)
        number = positive(key, value, or_zero=key in ("gamma", "ent_coef", "exploration_final_eps"))
        if key in _SHARES and number > 1:
            raise ValueError(f"{key} may be at most 1, not {value!r}")
        return number

    def _settings(self, tuned: bool) -> dict[str, Any]:
        """The model's keywords, once the problem is known to fit in time and memory."""
        from stable_baselines3.common.utils import LinearSchedule

        problem, settings = self._problem, dict(self.constants)
        if "buffer_size" in settings:
            settings["buffer_size"] = min(settings["buffer_size"], problem.horizon)
        elif "batch_size" in settings:
            settings["batch_size"] = min(settings["batch_size"], settings["n_steps"])
        inputs = problem.n_items * (problem.dim + 1 + problem.availability)
        if not tuned and inputs > MAX_INPUTS:
            raise Unsupported(
                f"the default networks take at most {MAX_INPUTS:,} inputs, and n_items × (dim + 1) "
                f"is {inputs:,}"
            )
        key = "buffer_size" if "buffer_size" in settings else "n_steps"
        stored = 2 * inputs * (settings[key] + settings.get("batch_size", settings[key]))
        if stored > MAX_STORED:
            raise Unsupported(
                f"keeping {settings[key]:,} observations of {inputs:,} numbers needs "
                f"{math.ceil(4 * stored / 1e9):,} GB, and the limit is 1 GB; lower {key}"
            )
        if tuned:
            settings["learning_rate"] = LinearSchedule(settings["learning_rate"], 0.0, 1.0)
        return settings

    @abstractmethod
    def _policy(self, **keywords: Any) -> dict[str, Any]:
        """The model's settings that select the tuned policy, and give it these keywords."""

    @abstractmethod
    def _sample(self, view: Flat) -> tuple[Any, Any]:
        """An exploring action, and what `_absorb` needs to know of it. Both are batches of one."""

    @abstractmethod
    def _absorb(self, view: Flat, record: Any, reward: Flat, following: Flat) -> None:
        """Store a round, and train if that is due."""


class OnPolicyAgent(Sb3Agent):
    """Follows `OnPolicyAlgorithm.collect_rollouts`."""

    def _policy(self, **keywords: Any) -> dict[str, Any]:
        from agents.rl.policies import RankingPolicy

        return {"policy": RankingPolicy, "policy_kwargs": keywords}

    def _sample(self, view: Flat) -> tuple[Any, Any]:
        import torch

        with torch.no_grad():
            action, value, log_prob = self.model.policy(torch.as_tensor(view))
        return action.numpy(), (action.numpy(), value, log_prob)

    def _absorb(self, view: Flat, record: Any, reward: Flat, following: Flat) -> None:
        import torch

        model, never = self.model, np.zeros(1, bool)
        action, value, log_prob = record
        model.rollout_buffer.add(view, action, reward, never, value, log_prob)
        if model.rollout_buffer.full:
            with torch.no_grad():
                last_value = model.policy.predict_values(torch.as_tensor(following))
            model.rollout_buffer.compute_returns_and_advantage(last_value, never)
            with self._sandbox:
                model.train()
            model.rollout_buffer.reset()


class OffPolicyAgent(Sb3Agent):
    """Follows `OffPolicyAlgorithm.collect_rollouts`."""

    def _sample(self, view: Flat) -> tuple[Any, Any]:
        self.model._last_obs = view
        action, stored = self.model._sample_action(self.model.learning_starts)
        return action, stored

    def _absorb(self, view: Flat, record: Any, reward: Flat, following: Flat) -> None:
        model = self.model
        model.replay_buffer.add(view, following, record, reward, np.zeros(1, bool), [{}])
        model._on_step()
        t = model.num_timesteps
        if t % model.train_freq.frequency == 0 and t > model.learning_starts:
            with self._sandbox:
                model.train(batch_size=model.batch_size, gradient_steps=model.gradient_steps)
