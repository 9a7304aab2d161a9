"""`ofu-mnl+` through `run`, against the same kernels as one loop and against its authors' code.

python benchmarks/ofu_mnl_plus.py [FOLDER]

FOLDER is a copy of the repository oh-lab/OFU-MNL-plus, which needs the package `pulp`.
"""

import resource
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numba
import numpy as np

import agents
import mnl_gym
from mnl_gym.model import choice_probabilities
from mnl_gym.model.arrays import Floats
from mnl_gym.model.assortment import optimum
from mnl_gym.model.choice import choose, revenue_of
from mnl_gym.model.linalg import add_scaled, cholesky, matvec, widths
from mnl_gym.model.mirror import mirror_step
from mnl_gym.model.rules import at_most

RADIUS, STEP_SIZE, RIDGE, BOUND = 1.8, 1.5, 1.0, 100.0
TURNS = 7


@numba.njit(error_model="numpy")
def one_loop(
    features: Floats, revenues: Floats, truth: Floats, capacity: int, horizon: int, key: int
) -> float:
    """The expected revenue of a whole run, with no Python and no checks between the kernels."""
    dim, rules, earned = features.shape[1], at_most(capacity), 0.0
    theta, hessian, centre, ball = np.zeros(dim), RIDGE * np.eye(dim), np.zeros(dim), np.eye(dim)
    for t in range(horizon):
        utilities = matvec(features, theta)
        add_scaled(utilities, RADIUS, widths(cholesky(hessian), features))
        offer = optimum(utilities, revenues, rules, 0.0, 0.0)
        earned += revenue_of(truth, revenues, offer, 0.0, 0.0)
        slot = choose(truth, offer, 0.0, key, t)
        mirror_step(theta, hessian, features[offer], slot, 0.0, STEP_SIZE, centre, ball, BOUND)
    return earned


def against_one_loop() -> None:
    env: Any = gym.make("LinearMNL-v0").unwrapped
    constants = {"radius": RADIUS, "step_size": STEP_SIZE, "ridge": RIDGE, "bound": BOUND}
    p, ours, looped = env.problem, np.inf, np.inf
    for _ in range(TURNS):
        agent = agents.make("ofu-mnl+", env, unit_free=False, **constants)
        began = time.process_time()
        result = mnl_gym.run(env, agent)
        middle = time.process_time()
        earned = one_loop(
            env.features, env.revenues, env.utilities[0], p.capacity, p.horizon, env.key
        )
        ours, looped = min(ours, middle - began), min(looped, time.process_time() - middle)
    if not np.isclose(earned, (result.benchmark - result.regret).sum(), rtol=1e-9):
        raise RuntimeError("the loop no longer makes the agent's offers")
    print(
        f"a round of run with ofu-mnl+: {1e6 * ours / p.horizon:.1f} µs, {ours / looped:.2f} times",
        f"the {1e6 * looped / p.horizon:.1f} µs of the same kernels as one loop",
    )


def cpu_seconds() -> float:
    """The time of this process and of its children, where a linear programme is solved."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def their_seconds(source: Path, env: Any, rounds: int, with_revenues: bool) -> float:
    """The mean time of `choose_S` and `update_state`, on this environment's contexts."""
    p, generator, total = env.problem, np.random.default_rng(0), 0.0
    theirs = runpy.run_path(str(source))["ofu_mnl_plus"](p.n_items, p.capacity, p.dim, kappa=0.5)
    obs = env.reset(seed=0)[0]
    for t in range(1, rounds + 1):
        context = (obs["features"], obs["revenues"]) if with_revenues else (obs["features"],)
        began = cpu_seconds()
        offer = theirs.choose_S(t, *context)
        total += cpu_seconds() - began
        outcome = generator.multinomial(1, choice_probabilities(env.utilities[0, offer]))
        began = cpu_seconds()
        theirs.update_state(outcome)
        total += cpu_seconds() - began
        obs = env.step([])[0]
    return total / rounds


def against_the_authors(folder: Path | None) -> None:
    """Lee and Oh's experiment. Only the agents' own time counts: the least of alternate turns."""
    for label, settings, source, rounds in (
        ("uniform", {"revenues": np.ones(100)}, "models_uniform.py", 3_000),
        ("varying", {}, "models_non_uniform.py", 100),
    ):
        env = gym.make("ContextualMNL-v0", task="lee-oh", **settings).unwrapped
        ours, theirs = np.inf, np.inf
        for _ in range(TURNS):
            ours = min(ours, mnl_gym.run(env, agents.make("ofu-mnl+", env)).seconds.mean())
            if folder:
                turn = their_seconds(folder / source, env, rounds, label == "varying")
                theirs = min(theirs, turn)
        line = f"ofu-mnl+ on Lee and Oh's set-up, {label} revenue: {1e6 * ours:.1f} µs"
        if folder:
            line += f", {theirs / ours:.0f} times quicker than their {1e6 * theirs:,.0f} µs"
        print(line)


if __name__ == "__main__":
    against_one_loop()
    against_the_authors(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
