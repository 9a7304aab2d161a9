"""Play one agent through one horizon."""

from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np

from mnl_gym.agent import Abilities, Agent, Observation, Problem, Unsupported, problem_of
from mnl_gym.model.arrays import Floats
from mnl_gym.model.jit import compile_clock

#: A result holds three numbers a round.
MAX_HORIZON = 50_000_000


@dataclass(frozen=True)
class Run:
    """One entry a round."""

    regret: Floats
    reward: Floats
    seconds: Floats  #: the agent's time, compiling excluded
    exact: bool  #: False where regret is against a fitted model, not the truth


def run(env: gym.Env[Any, Any], agent: Agent, seed: int | None = 0) -> Run:
    """Reset `env` with `seed` and play to the horizon. The agent never sees `info`.

    An agent with `learn(env)` owns the loop; any rounds that it leaves go to `act` and `update`.
    """
    problem, able = problem_of(env), Abilities.of(agent)
    if not problem.controls_offers and not able.off_policy:
        raise Unsupported(
            f"{type(agent).__name__} cannot learn from a replay, where the log made the offers. "
            "An agent that learns from obs['offered'] says so with off_policy = True"
        )
    if problem.horizon > MAX_HORIZON:
        raise ValueError(f"horizon may be at most {MAX_HORIZON:,}, not {problem.horizon:,}")
    referee = _Referee(env, problem, seed)
    if able.owns_loop:
        with suppress(_HorizonReached):
            agent.learn(referee)  # type: ignore[attr-defined]
    while referee.round < problem.horizon:
        agent.update(referee.step(agent.act(referee.obs))[0])
    referee._result.seconds[-1] += referee.lap()
    return referee._result


class _HorizonReached(BaseException):
    """Ends a `learn` loop that asks for too many rounds, even one that catches `Exception`."""


class _Referee(gym.Env[Observation, Any]):
    """Scores and times each round. It is no wrapper, so `unwrapped` does not lead to the truth."""

    def __init__(self, env: gym.Env[Any, Any], problem: Problem, seed: int | None) -> None:
        self.problem = problem
        self.action_space, self.observation_space = env.action_space, env.observation_space
        self._step = env.step
        self.obs, info = env.reset(seed=seed)
        regret, reward, seconds = np.zeros((3, problem.horizon))
        self._result = Run(regret, reward, seconds, info.get("exact", True))
        self.round = 0
        self._mark = perf_counter() - compile_clock.seconds

    def lap(self) -> float:
        """The agent's seconds since the environment last answered."""
        return max(0.0, perf_counter() - compile_clock.seconds - self._mark)

    def reset(self, **_: Any) -> tuple[Observation, dict[str, Any]]:
        """There is one episode, so a reset shows the waiting customer and restarts nothing."""
        return self.obs, {}

    def step(self, action: Any) -> tuple[Observation, Any, bool, bool, dict[str, Any]]:
        t, result = self.round, self._result
        if t == self.problem.horizon:
            raise _HorizonReached
        result.seconds[t] = self.lap()
        self.obs, reward, _, truncated, info = self._step(action)
        result.regret[t], result.reward[t] = info["regret"], reward
        self.round = t + 1
        self._mark = perf_counter() - compile_clock.seconds
        return self.obs, reward, False, truncated, {}
