"""The gap of `lcb-mle` against Theorem 2's item coverage: docs/paper-tables.md.

python benchmarks/offline_slope.py
"""

import gymnasium as gym
import numpy as np

import agents
from mnl_gym import best_assortment, model
from mnl_gym.envs.tasks.replays import full_coverage

SIZES = (250, 500, 1_000, 2_000, 4_000, 8_000)
SEEDS = 200


def trial(seed: int, size: int, shrinking: bool) -> tuple[float, float]:
    """The coverage measure and the gap in Setting 1. A shrinking θ keeps items hard to rank."""
    theta = full_coverage(seed)["theta"] * ((SIZES[0] / size) ** 0.5 if shrinking else 1)
    env = gym.make(
        "OfflineMNL-v0", task="full-coverage-v1", instance_seed=seed, horizon=size, theta=theta
    )
    obs, _ = env.reset(seed=seed)
    log, agent = env.unwrapped.log, agents.make("lcb-mle", env)
    agent.fit(log)
    best = log.features[best_assortment(log.features @ theta, log.revenues, 10)]
    coverage = model.item_coverage(best, theta, model.derivatives(log.data, theta)[2])
    return coverage, env.step(agent.act(obs))[4]["regret"]


def slope(trials: np.ndarray) -> float:
    return np.polyfit(*np.log(trials.mean(axis=0).T), 1)[0]


if __name__ == "__main__":
    for shrinking in (False, True):
        trials = np.array([[trial(s, n, shrinking) for n in SIZES] for s in range(SEEDS)])
        print("θ shrinks as 1/√n" if shrinking else "θ fixed")
        for size, (coverage, gap) in zip(SIZES, trials.mean(axis=0), strict=True):
            print(f"  n={size:<6,} coverage {coverage:.4f}  gap {gap:.5f}")
        resamples = np.random.default_rng(0).integers(SEEDS, size=(1_000, SEEDS))
        low, high = np.quantile([slope(trials[each]) for each in resamples], (0.025, 0.975))
        print(f"  slope {slope(trials):.2f}, 95% bootstrap interval {low:.2f} to {high:.2f}")
