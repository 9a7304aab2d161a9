"""Families of shops outside the suites. No agent was designed or tuned on them."""

import numpy as np

import mnl_gym
from mnl_gym.envs.tasks.task import Keywords, intercept_for
from mnl_gym.model.nested import NestedLogit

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
    return np.random.default_rng([seed, 121, family])


def with_features(made: Keywords, more: np.ndarray, tastes: np.ndarray) -> Keywords:
    """The shop with more features, which leave the average item's utility as it was."""
    theta = np.append(made["theta"], tastes)
    theta[0] -= more.mean(axis=0) @ tastes
    return made | {"features": np.column_stack((made["features"], more)), "theta": theta}


def own_appeal(seed: int) -> Keywords:
    """35 items whose appeal is mostly their own, and 8% buy."""
    return shop(draws(seed, 0), 35, 1.2, 0.08, 5)


def rich_features(seed: int) -> Keywords:
    """150 items that twelve features nearly explain."""
    made = shop(generator := draws(seed, 1), 150, 0.1, 0.12, 6)
    return with_features(made, generator.random((150, 8)), generator.normal(0, 0.6, 8))


def wide_range(seed: int) -> Keywords:
    """400 items, and room for 3."""
    return shop(draws(seed, 2), 400, 0.5, 0.1, 3)


def bestsellers(seed: int) -> Keywords:
    """Skewed effects: most items are alike, and a few sell many times better."""
    made = shop(generator := draws(seed, 3), 50, 0.0, 0.06, 4)
    return made | {"item_effects": generator.exponential(0.6, 50) - 0.6}


def margins(seed: int) -> Keywords:
    """A sale earns a margin of 10% to 60% of the price, which no feature tells."""
    made = shop(generator := draws(seed, 4), 70, 0.5, 0.15, 6)
    return made | {"revenues": made["revenues"] * generator.uniform(0.1, 0.6, 70)}


def fashions(seed: int) -> Keywords:
    """Tastes stay, but each item's own appeal wanders."""
    made = shop(generator := draws(seed, 5), 40, 0.5, 0.2, 5)
    walk = generator.normal(0, 0.05, (100, 40)).cumsum(axis=0).repeat(HORIZON // 100, axis=0)
    return made | {"item_effects": made["item_effects"] + walk}


def weekends(seed: int) -> Keywords:
    """Twice as many buy at weekends, and each day a fifth of the items are out of stock."""
    made = shop(generator := draws(seed, 6), 45, 0.6, 0.1, 5)
    days = np.arange(HORIZON) // 400
    return made | {
        "theta": made["theta"] + np.outer(days % 7 >= 5, [0.8, 0, 0, 0, 0]),
        "available": (generator.random((days[-1] + 1, 45)) > 0.2)[days],
    }


def aisles(seed: int) -> Keywords:
    """Six categories that are features, whose items compete, and a flag that has no part in it."""
    made = shop(generator := draws(seed, 7), 48, 0.5, 0.2, 7)
    aisle = np.arange(48) % 6
    more = np.column_stack((np.eye(6)[aisle, 1:], generator.random(48) < 0.3))
    made = with_features(made, more, generator.normal(0, 0.3, 6))
    return made | {"choice_model": NestedLogit(aisle.tolist(), 0.7)}


def hidden_nests(seed: int) -> Keywords:
    """Items compete within five nests that no feature tells."""
    made = shop(generator := draws(seed, 8), 40, 0.5, 0.15, 5)
    return made | {"choice_model": NestedLogit(generator.integers(5, size=40).tolist(), 0.6)}


def suppliers(seed: int) -> Keywords:
    """At most two items from each of eight suppliers, who say nothing of an item's appeal."""
    made = shop(draws(seed, 9), 64, 0.7, 0.05, 8)
    return made | {"groups": (np.arange(64) % 8).tolist(), "group_limit": 2}


def register_families() -> list[str]:
    """Make each family a task, and return their names."""
    families = (
        *(own_appeal, rich_features, wide_range, bestsellers, margins),
        *(fashions, weekends, aisles, hidden_nests, suppliers),
    )
    names = [f"{family.__name__.replace('_', '-')}-v1" for family in families]
    for name, family in zip(names, families, strict=True):
        mnl_gym.register_task(name, "LinearMNL-v0", family)
    return names
