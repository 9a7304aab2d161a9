"""Speed through the public API, as ratios of times measured in one run. `make bench` runs it.

python benchmarks/speed.py [steps] [rounds] [vectors] [stock] [start_up] [sweep]

`sweep` takes a minute or two, so it runs only when named.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import gymnasium as gym
import numpy as np

import agents
import mnl_gym

COMMAND = Path(sys.executable).with_name("mnl-gym")
Work = Callable[[], object]


def microseconds(calls: int, *works: Work) -> list[float]:
    """Each work's CPU time a call: the least of twenty turns, taken alternately."""
    best = [np.inf] * len(works)
    for _ in range(20):
        for k, work in enumerate(works):
            began = time.process_time()
            for _ in range(calls):
                work()
            best[k] = min(best[k], 1e6 * (time.process_time() - began) / calls)
    return best


def stepping(env_id: str) -> Work:
    env = gym.make(env_id)
    env.reset(seed=0)
    actions = cycle([env.action_space.sample() for _ in range(1000)])

    def step() -> None:
        _, _, terminated, truncated, _ = env.step(next(actions))
        if terminated or truncated:
            env.reset()

    return step


def playing(name: str, env_id: str, **keywords: object) -> Work:
    env = gym.make(env_id, horizon=10**6, **keywords)
    agent, obs = agents.make(name, env), env.reset(seed=0)[0]

    def play() -> None:
        nonlocal obs
        obs = env.step(agent.act(obs))[0]
        agent.update(obs)

    return play


def vector_stepping(env_id: str, mode: str) -> Work:
    envs = gym.make_vec(env_id, 256, vectorization_mode=mode)
    envs.reset(seed=0)
    return partial(envs.step, envs.action_space.sample())


def agent_microseconds(name: str, env_id: str, **keywords: object) -> float:
    env = gym.make(env_id, **keywords)
    return 1e6 * min(mnl_gym.run(env, agents.make(name, env)).seconds.mean() for _ in range(3))


def wall_seconds(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - began


def sweep_seconds(jobs: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--env", "LinearMNL-v0", "--agent", "ofu-mnl++", "--agent", "ucb-mnl"]
        return wall_seconds(
            COMMAND, "compare", *flags, "--seeds", 150, "--jobs", jobs, "--out", out
        )


def steps() -> None:
    cart, step, whole = microseconds(
        5_000,
        stepping("CartPole-v1"),
        stepping("LinearMNL-v0"),
        playing("ofu-mnl++", "ContextualMNL-v0", n_items=100, capacity=5, dim=5),
    )
    print(f"CartPole-v1 step: {cart:.1f} µs")
    print(f"LinearMNL-v0 step: {step:.1f} µs, {step / cart:.2f} CartPole steps")
    print(f"contextual round with ofu-mnl++: {whole:.1f} µs, {whole / cart:.2f} CartPole steps")


def rounds() -> None:
    for env_id in ("LinearMNL-v0", "ContextualMNL-v0"):
        unit = agent_microseconds("ofu-mnl++", env_id)
        for name in ("adaptive", "random"):
            cost = agent_microseconds(name, env_id)
            print(f"{name} on {env_id}: {cost:.1f} µs, {cost / unit:.1f} times ofu-mnl++")
    cost = agent_microseconds("mle-ucb", "ContextualMNL-v0", n_items=200, capacity=8, horizon=300)
    print(f"mle-ucb on ContextualMNL-v0 at N=200, K=8: {cost / 1e3:.2f} ms")


def vectors() -> None:
    for env_id in ("LinearMNL-v0", "MixtureMNL-v0"):
        modes = (vector_stepping(env_id, mode) for mode in ("vector_entry_point", "sync"))
        native, sync = microseconds(15, *modes)
        print(f"256 copies of {env_id}: {native:.0f} µs, {sync / native:.1f} times the synchronous")


def stock() -> None:
    for label, env_id, keywords in (
        ("one fixed logit", "LinearMNL-v0", {}),
        ("a mixture", "MixtureMNL-v0", {}),
        ("random availability", "LinearMNL-v0", {"available": 0.8}),
        ("fresh contexts", "ContextualMNL-v0", {}),
    ):
        for horizon in (10, 10_000):  # the first only loads the kernels
            began = time.process_time()
            gym.make(env_id, stock=100, horizon=horizon, **keywords).reset(seed=0)
        print(f"the fluid bound, with {label}: {time.process_time() - began:.2f} s")


def start_up() -> None:
    first_step = "import gymnasium as g; e = g.make('mnl_gym:LinearMNL-v0'); e.reset(); e.step([0])"
    for label, command in (
        ("mnl-gym --help", (COMMAND, "--help")),
        ("first step", (sys.executable, "-c", first_step)),
    ):
        print(f"{label}: {min(wall_seconds(*command) for _ in range(3)):.2f} s")


def sweep() -> None:
    one, two = sweep_seconds(1), sweep_seconds(2)
    print(f"sweep: {one:.1f} s with one job, {two:.1f} s with two, {one / two:.2f} times")


if __name__ == "__main__":
    usual = {part.__name__: part for part in (steps, rounds, vectors, stock, start_up)}
    for name in sys.argv[1:] or usual:
        (usual | {"sweep": sweep})[name]()
