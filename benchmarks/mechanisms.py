"""Whether the tuned OFU-MNL++ and Sup agents work as their sources mean them to: docs/sources.md.

python benchmarks/mechanisms.py [--seeds N] [AGENT ...]
"""

import argparse
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import agents
import mnl_gym
from mnl_gym.agent import problem_of
from mnl_gym.envs.tasks import TASKS

FIRST_SEED = 200
FIXED = ("default", "uniform-revenue", "popular-cheap", "n-item", "rare-purchases")
WARMING = (*FIXED, "lee-oh", "narrowing", "ice-cream")


class Elimination(NamedTuple):
    """One run of a Sup agent on a fixed catalogue."""

    kept: bool  #: whether the best assortment survived to the end
    pilot_wins: bool  #: whether the first bin's estimate, after the first phase, beat θ = 0
    first_phase: int  #: its rounds
    regret: float
    first_fifth: float
    last_fifth: float


class WarmUp(NamedTuple):
    """One run of OFU-MNL++."""

    rounds: int  #: of warm-up
    distance: float  #: of the true θ from the ellipsoid's centre, in radii
    planned: float  #: the same for the planning estimate, at its farthest


def task_env(task: str, seed: int, **settings: Any) -> gym.Env:
    return gym.make(TASKS[f"{task}-v1"].env, task=f"{task}-v1", instance_seed=seed, **settings)


def elimination(name: str, env: gym.Env, seed: int, **options: Any) -> Elimination:
    agent, obs = agents.make(name, env, seed=seed, **options), env.reset(seed=seed)[0]
    theta, problem = env.unwrapped.truth.theta[0], problem_of(env)
    best = mnl_gym.best_assortment(obs["features"] @ theta, obs["revenues"], problem.capacity)
    regret, first_phase = np.zeros(problem.horizon), 0
    for t in range(problem.horizon):
        offer = agent.act(obs)
        if agent.survivors is None:
            first_phase, pilot = t + 1, next(filter(len, agent.bins), agent.bins[0]).estimate.theta
        obs, _, _, _, info = env.step(offer)
        agent.update(obs)
        regret[t] = info["regret"]
    fifths = regret.reshape(5, -1).sum(axis=1)
    kept = agent.survivors is None or best in agent.survivors
    pilot_wins = first_phase and np.linalg.norm(pilot - theta) < np.linalg.norm(theta)
    return Elimination(kept, bool(pilot_wins), first_phase, regret.sum(), fifths[0], fifths[-1])


def warm_up(env: gym.Env, seed: int, **options: Any) -> WarmUp:
    agent, obs = agents.make("ofu-mnl++", env, seed=seed, **options), env.reset(seed=seed)[0]
    warmer, dim = agent.warmer, problem_of(env).dim

    def radii(mean: np.ndarray) -> float:
        offset = mean - warmer.mean
        return float(np.sqrt(offset @ warmer.hessian @ offset)) / agent.warm_radius

    planned = 0.0
    for _ in range(problem_of(env).horizon):
        before = agent.planner.customers
        obs = env.step(agent.act(obs))[0]
        agent.update(obs)
        if agent.planner.customers > before:
            planned = max(planned, radii(agent.planner.mean))
    to_user = np.column_stack([warmer.units.coefficients(row) for row in np.eye(dim)])
    truth = np.linalg.solve(to_user, env.unwrapped.truth.theta[0])
    return WarmUp(warmer.customers, radii(truth), planned)


def report_elimination(name: str, task: str, seeds: range, **options: Any) -> None:
    runs = [elimination(name, task_env(task, seed), seed, **options) for seed in seeds]
    kept, pilot_wins, first_phase, regret, first, last = np.mean(runs, axis=0)
    print(
        f"{name} on {task}: kept the optimum in {kept:.0%}, pilot beat zero in {pilot_wins:.0%}, "
        f"first phase {first_phase:.0f}, regret {regret:.0f}, last fifth {last / first:.2f}"
    )


def report_warm_up(task: str, seeds: range) -> None:
    runs = [warm_up(task_env(task, seed, horizon=500), seed) for seed in seeds]
    rounds, distance, planned = np.transpose(runs)
    print(
        f"ofu-mnl++ on {task}: {rounds.min():.0f} to {rounds.max():.0f} warm-up rounds, held θ in "
        f"{np.mean(distance <= 1):.0%} (at most {distance.max():.2f} radii away), projected in "
        f"{np.mean(planned > 1 - 1e-9):.0%}"
    )


if __name__ == "__main__":
    names = ["ofu-mnl++", "sup-linear-mnl", "supcb-mnl"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"any of {', '.join(names)}")
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    for name in arguments.agents or names:
        if name not in names:
            parser.error(f"unknown agent {name!r}")
        for task in WARMING if name == "ofu-mnl++" else FIXED:
            if name == "ofu-mnl++":
                report_warm_up(task, seeds)
            else:
                report_elimination(name, task, seeds)
