"""What `gym.make_vec` returns.

Where nothing changes by round, many copies are stepped by one kernel call, and every step equals
that of Gymnasium's `SyncVectorEnv`. Any other market gets a `SyncVectorEnv` itself.
"""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from mnl_gym.agent import Observation, problem_of
from mnl_gym.envs.actions import INVALID, as_items, bad_action
from mnl_gym.envs.customers import serve
from mnl_gym.envs.market import ROUNDING, Info, Market, wrong_benchmark
from mnl_gym.envs.observation import nothing_offered, observation
from mnl_gym.envs.render import Scene, render
from mnl_gym.model.arrays import Bools, Floats, Ints, whole
from mnl_gym.model.jit import lean_kernel

MAX_COPIES = 8_192
#: The most numbers in all the copies' features. Every observation holds them.
MAX_FEATURES = 50_000_000

_SCORES = ("regret", "cumulative_regret", "expected_revenue")


def make_vector(
    env_id: str,
    num_envs: int = 1,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    max_episode_steps: int | None = None,
    **keywords: Any,
) -> VectorEnv[Any, Any, Any]:
    """`num_envs` copies of what `gym.make` would return for the same keywords."""
    count, mode = whole("num_envs", num_envs), AutoresetMode(autoreset_mode)
    first: Any = gym.make(env_id, **keywords)
    market: Market = first.unwrapped
    most = min(MAX_COPIES, MAX_FEATURES // max(market.features.size, market.utilities.size))
    if count > most:
        raise ValueError(f"num_envs may be at most {most:,} at this size, not {count:,}")
    length = market.problem.horizon
    if max_episode_steps not in (None, -1):  # Gymnasium's two spellings of "no limit"
        length = min(length, whole("max_episode_steps", max_episode_steps))
    if first is market and market.is_plain:
        return VectorMarket(market, count, mode, length)
    make = partial(gym.make, env_id, max_episode_steps, **keywords)
    copies = SyncVectorEnv([make] * count, autoreset_mode=mode)
    copies.problem = problem_of(first)  # type: ignore[attr-defined]
    return copies


vector_linear = partial(make_vector, "LinearMNL-v0")
vector_contextual = partial(make_vector, "ContextualMNL-v0")
vector_mixture = partial(make_vector, "MixtureMNL-v0")


class VectorMarket(VectorEnv[Observation, Any, NDArray[Any]]):
    """Copies of a plain market. Each draws its own episodes; only the serving is batched."""

    def __init__(self, first: Market, count: int, mode: AutoresetMode, length: int) -> None:
        self.num_envs, self._mode, self.problem = count, mode, first.problem
        self._length = length  # of an episode
        self.metadata = {**first.metadata, "autoreset_mode": mode}
        self.render_mode = first.render_mode
        self.single_action_space = first.action_space
        self.single_observation_space = first.observation_space
        self.action_space = batch_space(first.action_space, count)
        self.observation_space = batch_space(first.observation_space, count)

        # These never change, so `deepcopy` is told that it has copied them already.
        constants = [first.keywords, first.settings, first.problem, first.features, first.revenues]
        constants += [first.action_space, first.observation_space]
        self._copies = [deepcopy(first, {id(x): x for x in constants}) for _ in range(count)]
        # Copies with one catalogue share a row, which then stays in the CPU's cache.
        rows = count if first.settings.redraw_instance else 1
        self._features, self._revenues, self._utilities = (
            np.zeros((rows, *array.shape))
            for array in (first.features, first.revenues, first.utilities)
        )
        self._weights = np.zeros((rows, len(first.utilities)))
        self._best, self._cumulative = np.zeros(count), np.zeros(count)
        self._keys, self._rounds = np.full(count, -1, np.int64), np.zeros(count, np.int64)
        self._nothing = nothing_offered(first.problem, first.problem.capacity)
        # A step fills the spare, so that a bad action leaves the last round as it was.
        self._last, self._spare = (
            [np.repeat(part[None], count, axis=0) for part in self._nothing] for _ in range(2)
        )

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Copy i gets `seed + i` or `seed[i]`. `options["reset_mask"]` picks the copies."""
        count, seeds, options = self.num_envs, self._seeds(seed), dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(count, bool)))
        if options:
            raise ValueError(f"reset's only option is reset_mask, not {next(iter(options))!r}")
        if mask.dtype != bool or mask.shape != (count,) or not mask.any():
            raise ValueError(f"reset_mask must be {count} booleans, at least one of them true")
        if (self._keys[~mask] < 0).any():
            raise gym.error.ResetNeeded("reset every copy before resetting some")
        super().reset(seed=seeds[0])
        for i in np.flatnonzero(mask).tolist():
            self._restart(i, seeds[i])
        return self._observe(), _info(np.zeros((3, count)), mask)

    def step(self, actions: Any) -> tuple[Observation, Floats, Bools, Bools, Info]:
        problem, count = self.problem, self.num_envs
        if self._keys[0] < 0:
            raise gym.error.ResetNeeded("call reset before step")
        ended = self._rounds >= self._length
        if self._mode is AutoresetMode.DISABLED and ended.any():
            raise gym.error.ResetNeeded("autoreset is disabled, and a copy has ended its episode")
        rewards, values = np.zeros(count), np.zeros(count)
        refused = _serve_all(
            self._as_rows(actions, ended),
            ended,
            (self._features, self._revenues, self._utilities, self._weights),
            self._copies[0].truth.outside,
            self._keys,
            self._rounds,
            tuple(self._spare),
            rewards,
            values,
        )
        if refused < count:
            raise bad_action(actions[refused], problem)
        regrets = self._best - values
        if not (fine := regrets >= -ROUNDING * values).all():
            raise wrong_benchmark(values[fine.argmin()], self._best[fine.argmin()])
        regrets = np.where(ended, 0.0, np.maximum(regrets, 0.0))
        self._last, self._spare = self._spare, self._last
        self._rounds += 1
        self._cumulative += regrets
        for i in ended.nonzero()[0].tolist():
            self._restart(i)
        truncated = self._rounds >= self._length
        info = _info((regrets, self._cumulative.copy(), values), np.ones(count, bool))
        if self._mode is AutoresetMode.SAME_STEP and truncated.any():
            info = self._restart_at_once(truncated, info)
        return self._observe(), rewards, np.zeros(count, bool), truncated, info

    def render(self) -> tuple[Any, ...]:
        if self.render_mode and self._keys[0] < 0:
            raise gym.error.ResetNeeded("call reset before render")
        (offered, _, _, choices, _), horizon = self._last, self.problem.horizon
        scenes = (
            Scene(self._rounds[i], horizon, self._cumulative[i], m.revenues, offered[i], choices[i])
            for i, m in enumerate(self._copies)
        )
        return tuple(render(self.render_mode, scene) for scene in scenes)

    def _seeds(self, seed: int | Sequence[int | None] | None) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, Sequence | np.ndarray):
            return [whole("seed", seed, 0) + i for i in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(f"there are {len(seed)} seeds for {self.num_envs} copies")
        return [None if s is None else whole("seed", s, 0) for s in seed]

    def _as_rows(self, actions: Any, ended: Bools) -> Ints:
        """The actions as an array of whole numbers. A copy that has ended ignores its own."""
        problem = self.problem
        shape = (self.num_envs, problem.capacity)
        if isinstance(actions, np.ndarray) and actions.dtype.kind == "i" and actions.shape == shape:
            return np.ascontiguousarray(actions, np.int64)
        listed = (
            actions.ndim > 0 if isinstance(actions, np.ndarray) else isinstance(actions, Sequence)
        )
        if not listed or len(actions) != self.num_envs:
            raise ValueError(f"give one action for each of {self.num_envs} copies, not {actions!r}")
        rows = np.full(shape, problem.n_items, np.int64)
        for i in np.flatnonzero(~ended).tolist():
            items = as_items(actions[i], problem)
            if len(items) > problem.capacity:
                raise bad_action(actions[i], problem)
            rows[i, : len(items)] = items
        return rows

    def _observe(self) -> Observation:
        features, revenues = (
            np.broadcast_to(array, (self.num_envs, *array.shape[1:]))
            for array in (self._features, self._revenues)
        )
        return observation(features, revenues, *(part.copy() for part in self._last))

    def _restart(self, i: int, seed: int | None = None) -> None:
        copy, row = self._copies[i], i % len(self._features)
        copy.reset(seed=seed)
        self._keys[i], self._rounds[i], self._cumulative[i] = copy.key, 0, 0.0
        self._features[row], self._revenues[row] = copy.features, copy.revenues
        self._utilities[row], self._weights[row] = copy.utilities, copy.truth.weights
        self._best[i] = copy.best_revenue
        for array, blank in zip(self._last, self._nothing, strict=True):
            array[i] = blank

    def _restart_at_once(self, truncated: Bools, info: Info) -> Info:
        """Restart these copies within the step, and move their last round into the info."""
        scores = [info[key] for key in _SCORES]
        obs, final_obs = self._observe(), np.full(self.num_envs, None)
        for i in np.flatnonzero(truncated).tolist():
            final_obs[i] = {key: array[i] for key, array in obs.items()}
            self._restart(i)
        return _info(np.where(truncated, 0.0, scores), np.ones(self.num_envs, bool)) | {
            "final_obs": final_obs,
            "_final_obs": truncated.copy(),
            "final_info": _info(np.where(truncated, scores, 0.0), truncated),
            "_final_info": truncated.copy(),
        }


def _info(scores: Iterable[Floats], mask: Bools) -> Info:
    """Gymnasium's batched info: beside each key, `_key` marks the copies that report it."""
    info: Info = {}
    for key, array in zip(_SCORES, scores, strict=True):
        info[key], info[f"_{key}"] = array, mask.copy()
    return info


@lean_kernel
def _serve_all(
    actions: Ints,
    ended: Bools,
    shops: tuple[Floats, Floats, Floats, Floats],
    outside: float,
    keys: Ints,
    rounds: Ints,
    last: tuple[Any, ...],
    rewards: Floats,
    values: Floats,
) -> int:
    """Serve each copy that has not ended. Returns the first with a bad action, or their count."""
    features, revenues, utilities, weights = shops
    offered, x, r, choices, slots = last
    for i in range(len(actions)):
        if ended[i]:
            continue
        row = i if len(features) > 1 else 0
        slots[i], values[i] = serve(
            actions[i],
            features[row],
            revenues[row],
            offered[i],
            x[i],
            r[i],
            utilities[row],
            weights[row],
            outside,
            keys[i],
            rounds[i],
        )
        if slots[i] == INVALID:
            return i
        choices[i] = revenues.shape[1]
        if slots[i] < offered.shape[1]:
            choices[i], rewards[i] = offered[i, slots[i]], r[i, slots[i]]
    return len(actions)
