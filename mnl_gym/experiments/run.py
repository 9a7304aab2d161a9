"""Play one agent through one episode."""

from contextlib import suppress
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from mnl_gym.agent import (
    Abilities,
    Agent,
    Observation,
    Problem,
    Unsupported,
    attribute_of,
    problem_of,
)
from mnl_gym.experiments.ledger import Ledger, Run, checkpoints
from mnl_gym.model.arrays import Floats, whole
from mnl_gym.model.jit import compile_clock

#: A result holds a few numbers for each round.
MAX_HORIZON = 50_000_000
#: The most rounds that wait in the ledger to be filed.
_CHUNK = 256


def run(env: gym.Env[Any, Any], agent: Agent, seed: int | None = 0, *, batch: int = 1) -> Run:
    """Play until the horizon, or until the episode ends. The agent never sees `info`.

    An agent with `learn(env)` owns the loop; any rounds that it leaves go to `act` and `update`.

    Args:
        env: an environment with a `problem`, whose `info` has each round's "regret".
        agent: a new agent, built for this environment.
        seed: for `env.reset`.
        batch: how many customers `act` serves before `update` sees any of them.

    Raises:
        Unsupported: if the agent cannot learn from this replay, or from late outcomes.
    """
    if isinstance(env, VectorEnv):
        raise ValueError("run plays one environment, from gym.make, and not a vector of them")
    if isinstance(agent, str | type):
        raise ValueError(f"run takes a built agent, as agents.make returns, not {agent!r}")
    problem, able, name = problem_of(env), Abilities.of(agent), type(agent).__name__
    check_horizon(problem)
    if whole("batch", batch) > 1 and not able.late_outcomes:
        raise Unsupported(f"{name} needs each outcome before its next offer, so batch must be 1")
    if not problem.controls_offers and not able.off_policy:
        raise Unsupported(
            f"{name} cannot learn from a replay, where the log made the offers. "
            "An agent that learns from obs['offered'] says so with off_policy = True"
        )
    referee = _Referee(env, agent, seed)
    if able.owns_loop and batch == 1:
        with suppress(_EpisodeOver):
            agent.learn(_Stage(env, referee))  # type: ignore[attr-defined]
    while not referee.over:
        if batch == 1:
            agent.update(referee.play(agent.act(referee.obs)))
            continue
        outcomes: list[Observation] = []
        while len(outcomes) < batch and not referee.over:
            outcomes.append(referee.play(agent.act(referee.obs)))
        for outcome in outcomes:
            agent.update(outcome)
    return referee.close()


def check_horizon(problem: Problem) -> None:
    if problem.horizon > MAX_HORIZON:
        raise ValueError(f"horizon may be at most {MAX_HORIZON:,}, not {problem.horizon:,}")


class _Referee:
    """Steps the environment, times the agent and keeps the score."""

    def __init__(self, env: gym.Env[Any, Any], agent: Agent, seed: int | None) -> None:
        problem = problem_of(env)
        self.obs, info = env.reset(seed=seed)
        self.over = self.terminated = False
        self._step, self._agent = env.step, agent
        self._exact = bool(info.get("exact", True))
        self._round, self._horizon = 0, problem.horizon
        self._ledger = Ledger(problem)
        self._pending = self._ledger.pending
        # In a replay obs["offered"] is the log's offer, and the agent's own is its action.
        offered = self.obs.get("offered") if isinstance(self.obs, dict) else None
        self._shows_offer = problem.controls_offers and isinstance(offered, np.ndarray)

        self._truth = attribute_of(env, "truth")
        self._watched = set(checkpoints(problem.horizon).tolist())
        self._misses: dict[int, Floats] = {}  # the estimate less the truth, by round
        self._pauses = iter(sorted({*self._watched, *range(_CHUNK, problem.horizon, _CHUNK)}))
        self._pause = next(self._pauses)
        self._mark = perf_counter() - compile_clock.seconds

    def play(self, action: Any) -> Observation:
        """Serve one customer. This runs every round, so all that can wait is left to a pause."""
        seconds = perf_counter() - compile_clock.seconds - self._mark
        if self._round == self._pause:
            self._catch_up()
        obs, reward, terminated, truncated, info = self._step(action)
        offer = obs["offered"].tolist() if self._shows_offer else _listed(action)
        self._pending += (seconds, reward, info.copy(), offer)
        self._round += 1
        if terminated or truncated or self._round == self._horizon:
            self.over, self.terminated = True, terminated
        self.obs = obs
        self._mark = perf_counter() - compile_clock.seconds
        return obs  # type: ignore[no-any-return]

    def last_reward(self) -> Any:
        return self._pending[-3]

    def close(self) -> Run:
        seconds = perf_counter() - compile_clock.seconds - self._mark
        self._note_estimate()
        errors = np.linalg.norm([*self._misses.values()], axis=-1).tolist() if self._misses else []
        return self._ledger.close(
            seconds, self._exact, dict(zip(self._misses, errors, strict=True))
        )

    def _catch_up(self) -> None:
        if self._round in self._watched:
            self._note_estimate()
        if self._round % _CHUNK == 0:
            self._ledger.file()
        self._pause = next(self._pauses)

    def _note_estimate(self) -> None:
        """Compare the agent's `theta` with the customers' mean taste."""
        # Users' agents may keep anything under this name, and users' markets may have no theta.
        with suppress(Exception):
            estimate = self._agent.theta  # type: ignore[attr-defined]
            taste = self._truth.weights @ self._truth.theta
            if np.shape(estimate) == taste.shape:
                self._misses[self._round] = np.asarray(estimate, np.float64) - taste


def _listed(action: Any) -> list[Any]:
    listed: list[Any] = list(action) if isinstance(action, set) else np.ravel(action).tolist()
    return listed


class _EpisodeOver(BaseException):
    """Ends a `learn` loop that asks for too many rounds, even one that catches `Exception`."""


class _Stage(gym.Env[Observation, Any]):
    """The environment that `learn` gets. It is no wrapper, so `unwrapped` hides the truth."""

    def __init__(self, env: gym.Env[Any, Any], referee: _Referee) -> None:
        self.problem, self._referee = problem_of(env), referee
        self.action_space, self.observation_space = env.action_space, env.observation_space

    def reset(self, **_: Any) -> tuple[Observation, dict[str, Any]]:
        """There is one episode, so a reset shows the waiting customer and restarts nothing."""
        return self._referee.obs, {}

    def step(self, action: Any) -> tuple[Observation, Any, bool, bool, dict[str, Any]]:
        referee = self._referee
        if referee.over:
            raise _EpisodeOver
        obs = referee.play(action)
        truncated = referee.over and not referee.terminated
        return obs, referee.last_reward(), referee.terminated, truncated, {}
