"""The figures in docs/sup-linear-mnl-fast.md: python benchmarks/sup_fast.py [PART ...]."""

import argparse
import time
from typing import Any

import gymnasium as gym
import numpy as np

import agents
import mnl_gym
from mnl_gym.experiments.statistics import half_width
from mnl_gym.model.arrays import Floats

FAST = "sup-linear-mnl-fast"
LARGE = {"n_items": 1000, "capacity": 10}
#: Each problem's environment, settings and number of seeds.
PROBLEMS = {
    "default": ("LinearMNL-v0", {}, 10),
    "popular-cheap": ("LinearMNL-v0", {"task": "popular-cheap-v1"}, 10),
    "n-item": ("LinearMNL-v0", {"task": "n-item-v1"}, 10),
    "rare-purchases": ("LinearMNL-v0", {"task": "rare-purchases-v1"}, 10),
    "contextual": ("ContextualMNL-v0", {}, 4),
}


def play(agent: str, env_id: str, settings: dict[str, Any], seeds: int) -> Floats:
    """Each seed's total regret, regret over the last fifth, and CPU seconds."""
    short = gym.make(env_id, **settings | {"horizon": 300})
    mnl_gym.run(short, agents.make(agent, short))  # loads the kernels
    rows = []
    for seed in range(seeds):
        env = gym.make(env_id, instance_seed=seed, **settings)
        began = time.process_time()
        regret = mnl_gym.run(env, agents.make(agent, env, seed=seed), seed).regret
        rows.append((regret.sum(), regret[-len(regret) // 5 :].sum(), time.process_time() - began))
    return np.transpose(rows)


def ratio(top: Floats, bottom: Floats) -> str:
    """The ratio of two paired means, with its 95% interval by the delta method."""
    value = top.mean() / bottom.mean()
    return f"{value:.3g} ± {half_width((top - value * bottom) / bottom.mean()):.2g}"


def scale() -> None:
    for env_id, seeds in (("LinearMNL-v0", 10), ("ContextualMNL-v0", 2)):
        total, late, seconds = play(FAST, env_id, LARGE, seeds)
        random = play("random", env_id, LARGE, seeds)
        print(
            f"{env_id}: regret {total.mean():.1f}, random {random[0].mean():.0f}, last fifth "
            f"{late.sum() / random[1].sum():.4f} (worst {max(late / random[1]):.4f}), "
            f"{seconds.mean():.2f} s (worst {seconds.max():.2f})"
        )


def versus() -> None:
    for name, problem in PROBLEMS.items():
        fast, slow = (play(agent, *problem) for agent in (FAST, "sup-linear-mnl"))
        print(
            f"{name}: regret {fast[0].mean():.1f} against {slow[0].mean():.1f}, ratio "
            f"{ratio(fast[0], slow[0])}; {fast[2].mean():.2f} s against {slow[2].mean():.2f} s"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scale, versus)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}")
    for part in chosen:
        parts[part]()
