"""Whether a published agent works as its source means it to, measured against a market's truth.

Regret alone would tune these mechanisms away, so `tune` drops each setting that fails its agent's
check. A check returns the first fault that it finds, or None. No agent calls one while it plays.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import mnl_gym

#: Builds the agent under test, for an environment and a seed.
Make = Callable[[Any, int], Any]


class WarmUp(NamedTuple):
    """One run of OFU-MNL++."""

    rounds: int  #: of warm-up
    distance: float  #: from the ellipsoid's centre to θ, in radii, when planning began
    projections: int  #: the planning steps that the ellipsoid stopped


class Elimination(NamedTuple):
    """One run of a Sup agent on a fixed catalogue."""

    kept: bool  #: whether the best assortment survived to the end
    pilot_wins: bool  #: whether the first bin's estimate, after the first phase, beat θ = 0
    first_phase: int  #: its rounds
    first_fifth: float  #: the regret of the first fifth of the rounds
    last_fifth: float


def check_warm_up(make: Make, seeds: range) -> str | None:
    """OFU-MNL++ warms up in every run, then plans in an ellipsoid that holds θ and does bind."""
    projected = []
    for task in ("default", "popular-cheap", "n-item", "rare-purchases", "lee-oh", "ice-cream"):
        runs = [warm_up(make, task_env(task, seed, horizon=300), seed) for seed in seeds]
        if not all(run.rounds for run in runs):
            return f"did not warm up on {task}"
        if (held := np.mean([run.distance <= 1 for run in runs])) < 0.95:
            return f"planned in an ellipsoid that held theta in {held:.0%} of runs on {task}"
        projected += [run.projections > 0 for run in runs]
    share = np.mean(projected)
    return None if share >= 0.1 else f"projected in {share:.0%} of runs"


def check_elimination(make: Make, seeds: range) -> str | None:
    """A Sup agent has a useful pilot, keeps the best assortment, and its regret slows down.

    On new instances it should keep the best in 90% of runs, with a last fifth below 0.45 of the
    first. The limits here are stricter, because a search favours settings that passed by luck.
    """
    for task in ("popular-cheap", "default", "rare-purchases"):
        runs = [elimination(make, task_env(task, seed), seed) for seed in seeds]
        kept, pilot_wins, _, first_fifth, last_fifth = np.mean(runs, axis=0)
        if pilot_wins < 0.9:
            return f"had a pilot that beat zero in {pilot_wins:.0%} of runs on {task}"
        if kept < 1:
            return f"kept the best assortment in {kept:.0%} of runs on {task}"
        if last_fifth > 0.4 * first_fifth:
            return f"had a last fifth of {last_fifth / first_fifth:.2f} of the first on {task}"
    return None


def task_env(task: str, seed: int, **settings: Any) -> Any:
    env_id = "ContextualMNL-v0" if task in ("lee-oh", "narrowing") else "LinearMNL-v0"
    return gym.make(env_id, task=f"{task}-v1", instance_seed=seed, **settings)


def warm_up(make: Make, env: Any, seed: int) -> WarmUp:
    agent, obs, market = make(env, seed), env.reset(seed=seed)[0], env.unwrapped
    warmer, planner = agent.warmer, agent.planner

    def radii() -> float:
        to_user = np.transpose([warmer.units.coefficients(row) for row in np.eye(len(warmer.mean))])
        offset = np.linalg.solve(to_user, market.truth.theta[0]) - warmer.mean
        return float(np.sqrt(offset @ warmer.hessian @ offset) / agent.warm_radius)

    distance = np.inf
    for _ in range(market.problem.horizon):
        obs = env.step(agent.act(obs))[0]
        agent.update(obs)
        if planner.customers and distance == np.inf:
            distance = radii()
    return WarmUp(warmer.customers, distance, planner.projections)


def elimination(make: Make, env: Any, seed: int) -> Elimination:
    agent, obs, market = make(env, seed), env.reset(seed=seed)[0], env.unwrapped
    theta, problem = market.truth.theta[0], market.problem
    best = mnl_gym.best_assortment(obs["features"] @ theta, obs["revenues"], problem.capacity)
    regret, first_phase, pilot = np.zeros(problem.horizon), 0, np.zeros_like(theta)
    for t in range(problem.horizon):
        offer = agent.act(obs)
        if agent.survivors is None:
            first_phase, pilot = t + 1, next(filter(len, agent.bins), agent.bins[0]).estimate.theta
        obs, _, _, _, info = env.step(offer)
        agent.update(obs)
        regret[t] = info["regret"]
    fifths = regret.reshape(5, -1).sum(axis=1)
    kept = agent.survivors is None or best in agent.survivors
    pilot_wins = bool(np.linalg.norm(pilot - theta) < np.linalg.norm(theta))
    return Elimination(kept, pilot_wins, first_phase, fifths[0], fifths[-1])
