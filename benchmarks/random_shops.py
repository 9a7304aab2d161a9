"""Shops drawn from a wide range, to look for one in which `adaptive` gets stuck.

python benchmarks/random_shops.py
"""

import math

import gymnasium as gym
import numpy as np

import agents
import mnl_gym
from mnl_gym.envs.tasks.task import Keywords, intercept_for


def random_shop(seed: int, horizon: int = 20_000) -> Keywords:
    """10 to 2,000 items, 1% to 60% buying, any prices and units, and effects of up to 1.4."""
    generator = np.random.default_rng([seed, 12])

    def between(low: float, high: float) -> float:
        return math.exp(generator.uniform(math.log(low), math.log(high)))

    n, capacity = round(between(10, 2_000)), int(generator.integers(2, 10))
    tails = (
        generator.uniform(0.3, 1.7, n),
        generator.lognormal(0, generator.uniform(0.2, 1.2), n),
        0.7 * (1 + generator.pareto(generator.uniform(1.2, 3), n)),
    )
    prices = tails[generator.integers(3)]
    if generator.random() < 0.4:
        prices[: generator.integers(1, 4)] *= between(5, 100)
    others = generator.standard_normal((n, generator.integers(0, 8)))
    flags = generator.random(others.shape[1]) < 0.4
    others[:, flags] = 2.0 * (others[:, flags] > generator.uniform(0, 1.3))
    features = np.column_stack((prices, others))
    slopes = generator.normal(0, between(0.1, 0.7), others.shape[1])
    tastes = np.append(-between(0.3, 3), slopes)
    effects = generator.normal(0, generator.uniform(0, 1.4), n)

    units = 10 ** generator.uniform(-2, 3, len(tastes))
    offsets = (generator.random(len(tastes)) < 0.25) * 10 ** generator.uniform(0, 5, len(tastes))
    features, tastes, revenues = (features + offsets) * units, tastes / units, prices * units[0]
    outside = between(1, 1_000) if generator.random() < 0.3 else 1.0
    level = intercept_for(
        between(0.01, 0.6), features @ tastes + effects, revenues, capacity=capacity
    )
    return {
        "features": np.column_stack((np.ones(n), features)),
        "revenues": revenues,
        "theta": np.append(level + math.log(outside), tastes),
        "item_effects": effects,
        "outside_weight": outside,
        "capacity": capacity,
        "horizon": horizon,
    }


def last_fifth(shop: Keywords, seed: int) -> list[float]:
    """The share of the best revenue that `adaptive` and `random` earn in the last fifth."""
    env = gym.make("LinearMNL-v0", **shop)
    players = (agents.make(name, env, seed=seed) for name in ("adaptive", "random"))
    return [1 - mnl_gym.run(env, agent, seed).late_loss for agent in players]


if __name__ == "__main__":
    seeds = range(5_000, 5_300)
    ours, chance = np.transpose([last_fifth(random_shop(seed), seed) for seed in seeds])
    print(f"adaptive beats random in {np.sum(ours > chance)} of {len(ours)} shops")
    worst = np.argmin(ours / chance)
    print(f"least ratio to random: {ours[worst] / chance[worst]:.2f}, in shop {seeds[worst]}")
    print(f"median share of the best revenue: {np.median(ours):.1%} and {np.median(chance):.1%}")
