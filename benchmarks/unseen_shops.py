"""Families of shops outside the suites. No agent was designed or tuned on them."""

import numpy as np

import mnl_gym
from mnl_gym.envs.tasks.task import Keywords, intercept_for
from mnl_gym.model.arrays import Floats, Ints

HORIZON = 20_000


def shop(
    revenues: Floats, columns: tuple, tastes: tuple, effects: Floats, buying: float, capacity: int
) -> Keywords:
    """Items whose features are 1 and these columns, with about this share buying the best offer."""
    features = np.column_stack((np.ones(len(revenues)), *columns))
    theta = np.hstack((0.0, *tastes))
    theta[0] = intercept_for(buying, features @ theta + effects, revenues, capacity=capacity)
    known = {"features": features, "revenues": revenues, "capacity": capacity, "horizon": HORIZON}
    return known | {"theta": theta, "item_effects": effects}


def draws(seed: int, family: int) -> np.random.Generator:
    return np.random.default_rng([seed, 123, family])


def cereals(seed: int) -> Keywords:
    """85 boxes of five brands, weighed in grams, and 42% of the visitors buy."""
    grams, brands = (g := draws(seed, 0)).choice([300, 375, 500, 750], 85), g.integers(5, size=85)
    prices = ((1 + grams / 200) * (0.8 + 0.12 * brands) * g.lognormal(0, 0.12, 85)).round(2)
    tastes = -g.uniform(0.4, 0.8), g.normal(0.002, 0.0005), g.normal(0.2 * np.arange(5), 0.35)
    return shop(prices, (prices, grams, np.eye(5)[brands]), tastes, g.normal(0, 0.45, 85), 0.42, 10)


def books(seed: int) -> Keywords:
    """480 titles in eight genres, with bestsellers that the features hardly foretell."""
    hardback, appeal = (g := draws(seed, 1)).random(480) < 0.3, g.gumbel(0, 0.6, 480)
    prices, genres = g.integers(8, 19, 480) + 11 * hardback + 0.99, g.integers(8, size=480)
    columns = prices, hardback, g.poisson(g.lognormal(3 + 0.6 * appeal, 1)), np.eye(8)[genres]
    tastes = -g.uniform(0.04, 0.09), g.normal(0.2, 0.2), 0.0, g.normal(0, 0.3, 8)
    return shop(prices, columns, tastes, appeal, 0.09, 8)


def laptops(seed: int) -> Keywords:
    """36 models whose specifications tell nearly all. A sale earns its margin, and 2.5% buy."""
    ram, disk = (g := draws(seed, 2)).choice([8, 16, 32], 36), g.choice([256, 512, 1024], 36)
    kilos = g.uniform(1, 2.5, 36).round(2)
    prices = ((650 + 22 * ram + 0.35 * disk - 150 * kilos) * g.lognormal(0, 0.15, 36)).round()
    tastes = tuple(np.array([-0.003, 0.05, 0.0008, -0.6]) * g.lognormal(0, 0.25, 4))
    margins = (prices * g.uniform(0.07, 0.16, 36)).round(2)
    return shop(margins, (prices, ram, disk, kilos), tastes, g.normal(0, 0.15, 36), 0.025, 4)


def hardware(seed: int) -> Keywords:
    """260 tools from about $2 to $200, with a log price, two flags and room for 15."""
    prices, flags = (g := draws(seed, 3)).lognormal(3, 0.9, 260).round(2), g.random((260, 2)) < 0.3
    tastes = -g.uniform(0.9, 1.6), g.normal([0.5, -0.3], 0.25)
    return shop(prices, (np.log(prices), flags), tastes, g.normal(0, 0.35, 260), 0.28, 15)


def wines(seed: int) -> Keywords:
    """150 bottles from six regions, whose prices rise with their age and a critic's points."""
    points, age = (g := draws(seed, 4)).normal(89, 2.5, 150).round(), g.poisson(3, 150)
    prices = g.lognormal(2.8 + 0.11 * (points - 89) + 0.06 * age, 0.3).round(2)
    columns = prices, points, age, np.eye(6)[g.integers(6, size=150)][:, 1:]
    tastes = -g.uniform(0.04, 0.08), g.uniform(0.08, 0.22), g.normal(0, 0.04), g.normal(0, 0.4, 5)
    return shop(prices, columns, tastes, g.normal(0, 0.3, 150), 0.14, 7)


def mattresses(seed: int) -> Keywords:
    """14 models and room for 3. Customers fall into three classes by how they mind the price."""
    inches, hybrid = (g := draws(seed, 5)).integers(8, 15, 14), g.random(14) < 0.4
    prices = ((60 * inches + 250 * hybrid) * g.lognormal(0, 0.3, 14)).round()
    tastes = -g.uniform(0.0015, 0.003), g.normal(0.1, 0.04), g.normal(0.4, 0.3)
    tilts = np.outer([0.6, 0, -0.6], tastes[0] * (prices - prices.mean()))

    def classes(items: Ints, utilities: Floats, features: Floats) -> Floats:
        weights = np.exp(utilities[items] + tilts[:, items])
        return np.array([0.35, 0.45, 0.2]) @ (weights / (1 + weights.sum(axis=1, keepdims=True)))

    made = shop(prices, (prices, inches, hybrid), tastes, g.normal(0, 0.5, 14), 0.05, 3)
    return made | {"choice_model": classes}


def clothes(seed: int) -> Keywords:
    """110 garments of four kinds. As autumn comes, the warm ones gain on the light ones."""
    kinds, warmth = (g := draws(seed, 6)).integers(4, size=110), g.integers(1, 6, 110)
    prices = (np.array([25, 45, 55, 85])[kinds] * g.lognormal(0.06 * (warmth - 3), 0.25)).round()
    columns = prices, warmth, np.eye(4)[kinds]
    tastes = -g.uniform(0.015, 0.035), 0.0, g.normal([0, 0.2, 0.3, 0.6], 0.3)
    made = shop(prices, columns, tastes, g.normal(0, 0.55, 110), 0.07, 9)
    chill = -g.uniform(0.15, 0.35) * np.cos(np.pi * (np.arange(HORIZON) // 200) / 100)
    return made | {"theta": made["theta"] + np.outer(chill, [-3, 0, 1, 0, 0, 0, 0])}


def pet_food(seed: int) -> Keywords:
    """42 bags. In each week of 1,250 visitors some are out of stock, and some are advertised."""
    kilos, premium = (g := draws(seed, 7)).choice([2, 4, 7, 12], 42), g.random(42) < 0.4
    prices = (7 * kilos**0.75 * (1 + 0.5 * premium) * g.lognormal(0, 0.15, 42)).round(2)
    tastes = -g.uniform(0.04, 0.07), g.normal(0.1, 0.04), g.normal(0.6, 0.25)
    made = shop(prices, (prices, kilos, premium), tastes, g.normal(0, 0.4, 42), 0.33, 5)
    out, adverts = (g.random((2, HORIZON // 1_250, 42)) < 0.08).repeat(1_250, axis=1)
    return made | {"item_effects": made["item_effects"] + 0.6 * adverts, "available": ~out}


def cosmetics(seed: int) -> Keywords:
    """70 products with stars and three flags, each of which drifts in and out of fashion."""
    prices, stars = (g := draws(seed, 8)).gamma(5, 4, 70).round() + 3.5, 5 - g.gamma(4, 0.17, 70)
    columns = prices, stars.round(1), g.random((70, 3)) < [0.15, 0.3, 0.5]
    tastes = -g.uniform(0.03, 0.07), g.uniform(0.4, 1), g.normal(0.15, 0.3, 3)
    made = shop(prices, columns, tastes, g.normal(0, 0.5, 70), 0.11, 6)
    fashion = g.normal(0, 0.06, (HORIZON // 250, 70)).cumsum(axis=0).repeat(250, axis=0)
    return made | {"item_effects": made["item_effects"] + fashion}


def takeaway(seed: int) -> Keywords:
    """A menu of 24 dishes with calories and two flags, and about half of the visitors order."""
    calories, flags = (g := draws(seed, 9)).integers(35, 120, 24) * 10, g.random((24, 2)) < 0.35
    prices = ((6 + calories / 130) * g.lognormal(0, 0.2, 24)).round(1)
    tastes = -g.uniform(0.12, 0.28), g.normal(0.0008, 0.0005), g.normal(-0.2, 0.35, 2)
    return shop(prices, (prices, calories, flags), tastes, g.normal(0, 0.7, 24), 0.48, 4)


def register_families() -> list[str]:
    """Make each family a task, and return their names."""
    families = (
        *(cereals, books, laptops, hardware, wines),
        *(mattresses, clothes, pet_food, cosmetics, takeaway),
    )
    names = [f"{family.__name__.replace('_', '-')}-v1" for family in families]
    for name, family in zip(names, families, strict=True):
        mnl_gym.register_task(name, "LinearMNL-v0", family)
    return names
