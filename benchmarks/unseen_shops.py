"""Families of shops outside the suites. No agent was designed or tuned on them."""

from dataclasses import dataclass

import numpy as np

import mnl_gym
from mnl_gym.envs.tasks.task import Keywords, intercept_for

HORIZON = 20_000


def shop(
    generator: np.random.Generator, n: int, spread: float, buying: float, capacity: int
) -> Keywords:
    """Items with a lognormal price and three other features, in dollars."""
    prices = (20 * generator.lognormal(0, 0.5, n)).round(2)
    features = np.column_stack((np.ones(n), prices, generator.standard_normal((n, 3))))
    tastes = np.append(-generator.uniform(0.03, 0.08), generator.normal(0, 0.35, 3))
    effects = generator.normal(0, spread, n)
    level = intercept_for(buying, features[:, 1:] @ tastes + effects, prices, capacity=capacity)
    truth = {"theta": np.append(level, tastes), "item_effects": effects}
    return truth | {
        "features": features,
        "revenues": prices,
        "capacity": capacity,
        "horizon": HORIZON,
    }


def draws(seed: int, family: int) -> np.random.Generator:
    return np.random.default_rng([seed, 120, family])


def weak_features(seed: int) -> Keywords:
    """25 items whose appeal is nearly all their own, and 5% buy."""
    return shop(draws(seed, 0), 25, 1.4, 0.05, 4)


def good_features(seed: int) -> Keywords:
    """100 items that the features nearly explain."""
    return shop(draws(seed, 1), 100, 0.15, 0.1, 5)


def big_range(seed: int) -> Keywords:
    """1,000 items, and room for 10."""
    return shop(draws(seed, 2), 1_000, 0.7, 0.15, 10)


def few_hits(seed: int) -> Keywords:
    """Effects with heavy tails: most items are ordinary, and a few are hits or flops."""
    made = shop(generator := draws(seed, 3), 80, 0.0, 0.1, 5)
    return made | {"item_effects": 0.35 * generator.standard_t(3, 80)}


def curved_price(seed: int) -> Keywords:
    """Utility falls with the log of the price, but the feature is the price itself."""
    made = shop(draws(seed, 4), 80, 0.3, 0.04, 6)
    prices, slope = made["revenues"], made["theta"][1]
    curve = 20 * slope * (np.log(prices / 20) + 1) - slope * prices
    return made | {"item_effects": made["item_effects"] + curve}


def seasons(seed: int) -> Keywords:
    """Tastes swing back and forth, twice in the horizon."""
    made = shop(generator := draws(seed, 5), 50, 0.4, 0.2, 5)
    swing = np.append([0, 0], generator.normal(0, 0.25, 3))
    return made | {
        "theta": made["theta"] + np.outer(np.sin(np.linspace(0, 4 * np.pi, HORIZON)), swing)
    }


def stock_outs(seed: int) -> Keywords:
    """Each day, a third of the items are out of stock."""
    made = shop(generator := draws(seed, 6), 40, 0.7, 0.1, 5)
    return made | {
        "available": (generator.random((HORIZON // 500, 40)) > 1 / 3).repeat(500, axis=0)
    }


def brands(seed: int) -> Keywords:
    """Twelve brands, each with an appeal of its own, and at most two items of one brand."""
    made = shop(generator := draws(seed, 7), 72, 0.3, 0.12, 8)
    brand = np.arange(72) % 12
    effects = made["item_effects"] + generator.normal(0, 0.6, 12)[brand]
    return made | {"item_effects": effects, "groups": brand.tolist(), "group_limit": 2}


def two_kinds(seed: int) -> Keywords:
    """Two kinds of customer, of whom one minds the price twice as much."""
    made = shop(generator := draws(seed, 8), 24, 0.5, 0.25, 4)
    level, slope = made["theta"][:2]
    other = np.append([level - 20 * slope, 2 * slope], generator.normal(0, 0.35, 3))
    return made | {"theta": np.array([made["theta"], other])}


@dataclass(frozen=True)
class Weekly:
    """A table for each week of 1,000 visitors."""

    tables: np.ndarray

    def __call__(self, t: int, history: object, generator: object) -> np.ndarray:
        return self.tables[min(t // 1_000, len(self.tables) - 1)]


def promotions(seed: int) -> Keywords:
    """Each week, a fifth of the items are 30% off."""
    made = shop(generator := draws(seed, 9), 40, 0.6, 0.15, 5)
    weeks = np.tile(made["features"], (HORIZON // 1_000, 1, 1))
    weeks[..., 1] *= np.where(generator.random(weeks.shape[:2]) < 0.2, 0.7, 1.0)
    bounds = {
        "feature_bound": np.linalg.norm(weeks, axis=2).max(),
        "revenue_bound": weeks[..., 1].max(),
    }
    return made | bounds | {"features": Weekly(weeks), "revenues": Weekly(weeks[..., 1])}


def register_families() -> list[str]:
    """Make each family a task, and return their names."""
    linear = (
        weak_features,
        good_features,
        big_range,
        few_hits,
        curved_price,
        seasons,
        stock_outs,
        brands,
    )
    envs = dict.fromkeys(linear, "LinearMNL-v0") | {
        two_kinds: "MixtureMNL-v0",
        promotions: "ContextualMNL-v0",
    }
    names = [f"{family.__name__.replace('_', '-')}-v1" for family in envs]
    for name, (family, env_id) in zip(names, envs.items(), strict=True):
        mnl_gym.register_task(name, env_id, family)
    return names
