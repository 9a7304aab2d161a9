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
    return np.random.default_rng([seed, 122, family])


def with_features(made: Keywords, more: np.ndarray, tastes: np.ndarray) -> Keywords:
    """The shop with more features, which leave the average item's utility as it was."""
    theta = np.append(made["theta"], tastes)
    theta[0] -= more.mean(axis=0) @ tastes
    return made | {"features": np.column_stack((made["features"], more)), "theta": theta}


def boutique(seed: int) -> Keywords:
    """16 items with much appeal of their own, and room for 3."""
    return shop(draws(seed, 0), 16, 0.9, 0.12, 3)


def marketplace(seed: int) -> Keywords:
    """600 items, and room for 12."""
    return shop(draws(seed, 1), 600, 0.4, 0.25, 12)


def busy(seed: int) -> Keywords:
    """More than half of the visitors buy."""
    return shop(draws(seed, 2), 80, 0.5, 0.55, 8)


def flops(seed: int) -> Keywords:
    """A third of the items hardly sell at all, and no feature tells which."""
    made = shop(generator := draws(seed, 3), 60, 0.3, 0.15, 5)
    return made | {"item_effects": made["item_effects"] - 3.0 * (generator.random(60) < 1 / 3)}


def sweet_spot(seed: int) -> Keywords:
    """Customers like a middling size best, which a linear utility cannot say."""
    made = shop(draws(seed, 4), 70, 0.2, 0.15, 6)
    return made | {"item_effects": made["item_effects"] - 0.5 * (made["features"][:, 2] ** 2 - 1)}


def clutter(seed: int) -> Keywords:
    """Ten more features, which mean nothing."""
    made = shop(generator := draws(seed, 5), 50, 0.5, 0.12, 5)
    return with_features(made, generator.standard_normal((50, 10)), np.zeros(10))


def paydays(seed: int) -> Keywords:
    """Buying peaks on payday, every 3,000 visitors, and then ebbs."""
    made = shop(draws(seed, 6), 55, 0.5, 0.12, 6)
    keenness = np.exp(-(np.arange(HORIZON) % 3_000) / 800) - 0.3
    return made | {"theta": made["theta"] + np.outer(keenness, [1, 0, 0, 0, 0])}


def launches(seed: int) -> Keywords:
    """Half of the items arrive along the way, with a novelty that wears off."""
    made = shop(generator := draws(seed, 7), 50, 0.5, 0.18, 5)
    arrival = np.where(np.arange(50) % 2, generator.uniform(0, HORIZON, 50), -np.inf)
    age = np.arange(HORIZON)[:, None] // 100 * 100 - arrival
    novelty = 0.8 * np.exp(-age.clip(0) / 3_000)
    return made | {"item_effects": made["item_effects"] + novelty, "available": age >= 0}


def recession(seed: int) -> Keywords:
    """Customers come to mind the price twice as much, and so fewer buy."""
    made = shop(draws(seed, 8), 45, 0.5, 0.25, 5)
    dread = np.outer(np.linspace(0, 1, HORIZON), [0, made["theta"][1], 0, 0, 0])
    return made | {"theta": made["theta"] + dread}


def price_tiers(seed: int) -> Keywords:
    """Items compete most with those in the same quarter of the price range."""
    made = shop(draws(seed, 9), 48, 0.5, 0.2, 6)
    tiers = made["revenues"].argsort().argsort() // 12
    return made | {"choice_model": NestedLogit(tiers.tolist(), 0.65)}


def register_families() -> list[str]:
    """Make each family a task, and return their names."""
    families = (
        *(boutique, marketplace, busy, flops, sweet_spot),
        *(clutter, paydays, launches, recession, price_tiers),
    )
    names = [f"{family.__name__.replace('_', '-')}-v1" for family in families]
    for name, family in zip(names, families, strict=True):
        mnl_gym.register_task(name, "LinearMNL-v0", family)
    return names
