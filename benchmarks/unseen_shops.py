"""Families of shops outside the suites. No agent was designed or tuned on them."""

import numpy as np

import mnl_gym
from mnl_gym.envs.tasks.task import Keywords, intercept_for
from mnl_gym.model.arrays import Floats
from mnl_gym.model.nested import NestedLogit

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
    return np.random.default_rng([seed, 124, family])


def tyres(seed: int) -> Keywords:
    """55 tyres in three tiers, whose labels tell nearly all. A sale earns its margin."""
    tiers, grip = (g := draws(seed, 0)).integers(3, size=55), g.integers(1, 6, 55)
    prices = ((65 + 30 * tiers + 5 * grip) * g.lognormal(0, 0.14, 55)).round()
    columns = prices, grip, g.integers(67, 74, 55), np.eye(3)[tiers][:, 1:]
    tastes = -g.uniform(0.02, 0.035), g.normal([0.22, -0.04], 0.05), g.normal([0.5, 1], 0.25)
    margins = (prices * g.uniform(0.18, 0.3, 55)).round(2)
    return shop(margins, columns, tastes, g.normal(0, 0.18, 55), 0.12, 5)


def posters(seed: int) -> Keywords:
    """500 prints in three sizes and ten themes, which sell mostly by how they look."""
    cm, framed = (g := draws(seed, 1)).choice([40, 70, 100], 500), g.random(500) < 0.25
    prices = ((6 + 0.25 * cm) * (1 + 0.8 * framed) * g.lognormal(0, 0.15, 500)).round() - 0.05
    columns = prices, cm, framed, np.eye(10)[g.integers(10, size=500)]
    tastes = -g.uniform(0.03, 0.06), g.normal([0.005, 0.4], [0.003, 0.2]), g.normal(0, 0.3, 10)
    return shop(prices, columns, tastes, g.normal(0, 0.75, 500), 0.06, 12)


def vitamins(seed: int) -> Keywords:
    """130 jars with a count of tablets, stars and an own label that earns a wider margin."""
    count, own = (g := draws(seed, 2)).choice([30, 60, 90, 180], 130), g.random(130) < 0.25
    prices = (1.6 * count**0.55 * (1 - 0.3 * own) * g.lognormal(0, 0.35, 130)).round(2)
    columns = np.log(prices), count, (3 + 2 * g.beta(5, 2.5, 130)).round(1), own
    tastes = -g.uniform(1, 1.7), g.normal([0.004, 0.7, -0.25], [0.0015, 0.2, 0.2])
    margins = (prices * (0.35 + 0.2 * own)).round(2)
    return shop(margins, columns, tastes, g.normal(0, 0.4, 130), 0.24, 8)


def insurance(seed: int) -> Keywords:
    """12 travel policies with an excess and cover in dollars, of which a quote shows 3."""
    excess, cover = (g := draws(seed, 3)).choice([0, 100, 250], 12), g.integers(2, 11, 12) * 1_000
    prices = ((45 + 0.006 * cover - 0.08 * excess) * g.lognormal(0, 0.25, 12)).round(2)
    tastes = tuple(np.array([-0.03, -0.003, 0.00012]) * g.lognormal(0, 0.25, 3))
    return shop(prices, (prices, excess, cover), tastes, g.normal(0, 0.45, 12), 0.36, 3)


def furniture(seed: int) -> Keywords:
    """220 pieces of five kinds, from about $50 to $2,000, with days to deliver. 2% buy."""
    kinds, days = (g := draws(seed, 4)).integers(5, size=220), g.choice([3, 7, 14, 35], 220)
    prices = (np.array([110, 190, 320, 520, 850])[kinds] * g.lognormal(0, 0.4, 220)).round()
    columns = np.log(prices), days, g.random(220) < 0.35, np.eye(5)[kinds]
    tastes = -g.uniform(1, 1.6), g.normal([-0.02, 0.3], [0.006, 0.2])
    by_kind = g.normal(0.2 * np.arange(5), 0.3)
    return shop(prices, columns, (*tastes, by_kind), g.normal(0, 0.5, 220), 0.02, 10)


def car_hire(seed: int) -> Keywords:
    """32 cars of four classes. Those of one class take bookings mostly from each other."""
    classes, automatic = (g := draws(seed, 5)).integers(4, size=32), g.random(32) < 0.5
    prices = ((140 + 55 * classes + 25 * automatic) * g.lognormal(0, 0.2, 32)).round()
    columns = prices, automatic, g.uniform(6.5, 9.5, 32).round(1), np.eye(4)[classes][:, 1:]
    tastes = -g.uniform(0.006, 0.012), g.normal(0.25, 0.1, 2), g.normal([0.3, 0.6, 0.8], 0.25)
    made = shop(prices, columns, tastes, g.normal(0, 0.25, 32), 0.19, 6)
    return made | {"choice_model": NestedLogit(classes.tolist(), g.uniform(0.55, 0.8))}


def bakery(seed: int) -> Keywords:
    """20 bakes and room for 5. In each day of 400 visitors, taste turns from savoury to sweet."""
    grams, sweet = (g := draws(seed, 6)).integers(7, 25, 20) * 10, g.permutation(20) < 11
    prices = ((1.8 + grams / 90) * g.lognormal(0, 0.22, 20)).round(1)
    tastes = -g.uniform(0.35, 0.7), g.normal(0.003, 0.0015), g.normal(0, 0.25)
    made = shop(prices, (prices, grams, sweet), tastes, g.normal(0, 0.6, 20), 0.47, 5)
    hour = g.uniform(0.5, 1) * np.linspace(-1, 1, 8)[np.arange(HORIZON) % 400 // 50]
    return made | {"theta": made["theta"] + np.outer(hour, [-0.5, 0, 0, 1])}


def video_games(seed: int) -> Keywords:
    """90 games, a third of which come out during the run, to a buzz that then fades."""
    score, sequel = (g := draws(seed, 7)).normal(76, 8, 90).clip(50, 97).round(), g.random(90) < 0.3
    prices = g.choice([15, 20, 30, 40, 60, 70], 90) - 0.01
    tastes = -g.uniform(0.015, 0.035), g.uniform(0.03, 0.07), g.normal(0.35, 0.2)
    made = shop(prices, (prices, score, sequel), tastes, g.normal(0, 0.55, 90), 0.08, 6)
    age = (np.arange(HORIZON) // 500)[:, None] - g.integers(-80, 40, 90)
    buzz = g.uniform(0.3, 1.2, 90) * np.exp(-age.clip(0) / 8)
    return made | {"item_effects": made["item_effects"] + buzz, "available": age >= 0}


def toys(seed: int) -> Keywords:
    """320 toys. As the holidays near, more visitors buy and they mind the price less."""
    prices, licensed = (g := draws(seed, 8)).lognormal(3.2, 0.6, 320).round(2), g.random(320) < 0.3
    columns = prices, licensed, g.normal(4.3, 0.35, 320).clip(3, 5).round(1), g.integers(1, 13, 320)
    tastes = -g.uniform(0.025, 0.05), g.normal([0.45, 0.7, 0], [0.2, 0.2, 0.03])
    made = shop(prices, columns, tastes, g.normal(0, 0.45, 320), 0.1, 16)
    rush = ((np.arange(HORIZON) // 500 - g.integers(15, 25)) / 12).clip(0, 1)
    change = [g.uniform(0.2, 0.5), -g.uniform(0.15, 0.35) * tastes[0], 0, 0, 0]
    return made | {"theta": made["theta"] + np.outer(rush, change)}


def plants(seed: int) -> Keywords:
    """64 potted plants with a height and two flags. Demand follows each week's weather."""
    cm, flags = (g := draws(seed, 9)).gamma(4, 11, 64).round() + 10, g.random((64, 2)) < 0.4
    prices = ((4 + 0.35 * cm) * g.lognormal(0, 0.25, 64)).round() - 0.01
    tastes = -g.uniform(0.05, 0.1), g.normal(0.012, 0.005), g.normal(0.3, 0.25, 2)
    made = shop(prices, (prices, cm, flags), tastes, g.normal(0, 0.35, 64), 0.3, 7)
    weather = g.normal(0, 0.3, HORIZON // 1_000).repeat(1_000)
    return made | {"theta": made["theta"] + np.outer(weather, [1, 0, 0, 0.5, 0])}


def register_families() -> list[str]:
    """Make each family a task, and return their names."""
    families = (
        *(tyres, posters, vitamins, insurance, furniture),
        *(car_hire, bakery, video_games, toys, plants),
    )
    names = [f"{family.__name__.replace('_', '-')}-v1" for family in families]
    for name, family in zip(names, families, strict=True):
        mnl_gym.register_task(name, "LinearMNL-v0", family)
    return names
