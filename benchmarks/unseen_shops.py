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
    return np.random.default_rng([seed, 125, family])


def coffee(seed: int) -> Keywords:
    """42 bags of coffee in three weights, with a roast level and flags for origin and decaf."""
    grams = (g := draws(seed, 0)).choice([250, 500, 1_000], 42, p=[0.6, 0.2, 0.2])
    single, decaf = g.random(42) < 0.5, g.random(42) < 0.12
    prices = (13 * (grams / 250) ** 0.8 * (1 + 0.25 * single) * g.lognormal(0, 0.15, 42)).round(1)
    columns = prices, grams, g.integers(1, 6, 42), single, decaf
    tastes = -g.uniform(0.06, 0.11), g.normal([0.0018, 0.05, 0.3, -0.8], [0.0005, 0.1, 0.2, 0.3])
    return shop(prices, columns, tastes, g.normal(0, 0.45, 42), 0.27, 6)


def jewellery(seed: int) -> Keywords:
    """420 pieces of four kinds in three metals. Looks matter most, and a few are hits."""
    metals, stone = (g := draws(seed, 1)).choice(3, 420, p=[0.5, 0.35, 0.15]), g.random(420) < 0.4
    prices = (np.array([45, 80, 260])[metals] * (1 + stone / 2) * g.lognormal(0, 0.35, 420)).round()
    columns = np.log(prices), stone, np.eye(3)[metals][:, 1:], np.eye(4)[g.integers(4, size=420)]
    tastes = -g.uniform(1.1, 1.7), g.normal([0.35, 0.4, 0.8], 0.2), g.normal(0, 0.3, 4)
    return shop(prices, columns, tastes, g.gumbel(0, 0.55, 420), 0.035, 12)


def bicycles(seed: int) -> Keywords:
    """70 bicycles of seven unlisted brands, a quarter of them electric. A sale earns its margin."""
    grade, electric = (g := draws(seed, 2)).integers(1, 5, 70), g.random(70) < 0.25
    prices = ((330 * 1.5**grade + 1_000 * electric) * g.lognormal(0, 0.18, 70)).round(-1) - 1
    columns = np.log(prices), grade, electric, g.normal(15 - grade + 9 * electric, 1).round(1)
    tastes = -g.uniform(1.4, 2.2), g.normal([0.35, 1.5, -0.04], [0.1, 0.3, 0.015])
    effects = g.normal(0, 0.35, 7)[g.integers(7, size=70)] + g.normal(0, 0.3, 70)
    return shop((prices * g.uniform(0.25, 0.38, 70)).round(), columns, tastes, effects, 0.025, 6)


def phone_plans(seed: int) -> Keywords:
    """14 mobile plans with gigabytes, months of contract and roaming, of which a page shows 4."""
    data, months = (g := draws(seed, 3)).choice([2, 5, 15, 40, 100], 14), g.choice([1, 12, 24], 14)
    roaming = g.random(14) < 0.4
    prices = ((12 * data**0.3 - 0.2 * months + 5 * roaming) * g.lognormal(0, 0.14, 14)).round()
    columns = prices, np.log(data), months, roaming
    tastes = -g.uniform(0.05, 0.1), g.normal([0.5, -0.025, 0.3], [0.12, 0.01, 0.15])
    return shop(prices, columns, tastes, g.normal(0, 0.2, 14), 0.15, 4)


def stationery(seed: int) -> Keywords:
    """240 office supplies of six kinds, with stars and a count of reviews that hints at appeal."""
    kinds, appeal = (g := draws(seed, 4)).integers(6, size=240), g.normal(0, 0.6, 240)
    prices = (np.array([4, 6, 8, 11, 16, 24])[kinds] * g.lognormal(0, 0.45, 240)).round(2)
    reviews, stars = g.poisson(g.lognormal(3 + appeal, 1)), (3 + 2 * g.beta(6, 2.5, 240)).round(1)
    columns = prices, stars, np.log1p(reviews), np.eye(6)[kinds]
    tastes = -g.uniform(0.07, 0.13), g.normal([0.5, 0.1], [0.15, 0.04]), g.normal(0, 0.35, 6)
    margins = (prices * g.uniform(0.3, 0.55, 240)).round(2)
    return shop(margins, columns, tastes, appeal, 0.33, 10)


def yarn(seed: int) -> Keywords:
    """160 skeins: 20 lines in eight colours, some of which are unloved. A line has one price."""
    lines, fibres = np.arange(160) // 8, (g := draws(seed, 5)).integers(3, size=20)
    prices = (np.array([5, 8, 13])[fibres] * g.lognormal(0, 0.3, 20)).round()[lines] - 0.01
    columns = prices, 10 * g.integers(8, 41, 20)[lines], np.eye(3)[fibres[lines]][:, 1:]
    tastes = -g.uniform(0.1, 0.2), g.normal([0.0015, 0.3, 0.8], [0.0007, 0.25, 0.25])
    effects = g.normal(0, 0.35, 20)[lines] - g.gamma(2, 0.3, 160)
    return shop(prices, columns, tastes, effects, 0.13, 9)


def day_trips(seed: int) -> Keywords:
    """36 outings to five unlisted sights. Those to one sight take bookings from each other."""
    sights, hours = (g := draws(seed, 6)).permutation(36) % 5, g.choice([2, 3, 4, 6, 9], 36)
    small, stars = g.random(36) < 0.35, (4 + g.beta(4, 2, 36)).round(1)
    prices = ((18 + 10 * hours) * (1 + 0.4 * small) * g.lognormal(0, 0.22, 36)).round()
    tastes = -g.uniform(0.014, 0.028), g.normal([0.12, 0.4, 1.1], [0.05, 0.15, 0.3])
    effects = g.normal(0, 0.4, 5)[sights] + g.normal(0, 0.3, 36)
    made = shop(prices, (prices, hours, small, stars), tastes, effects, 0.09, 5)
    return made | {"choice_model": NestedLogit(sights.tolist(), g.uniform(0.5, 0.85))}


def greengrocer(seed: int) -> Keywords:
    """58 packs of fruit and vegetables. Each has its season, and on some days it is sold out."""
    kg, flags = (g := draws(seed, 7)).choice([0.25, 0.5, 1, 2], 58), g.random((58, 2)) < [0.45, 0.3]
    prices = (4 * kg**0.5 * (1 + 0.35 * flags[:, 1]) * g.lognormal(0, 0.35, 58)).round(1) - 0.01
    tastes = -g.uniform(0.25, 0.45), g.normal([0.35, 0.35, 0.15], 0.15)
    made = shop(prices, (prices, kg, flags), tastes, g.normal(0, 0.65, 58), 0.45, 8)
    day = np.arange(HORIZON) // 200
    season = g.uniform(0, 0.7, 58) * np.cos(2 * np.pi * (day[:, None] / 365 + g.random(58)))
    on_sale = g.random((day[-1] + 1, 58)) < 0.93
    return made | {"item_effects": made["item_effects"] + season, "available": on_sale[day]}


def luggage(seed: int) -> Keywords:
    """110 cases with litres and stars. Now and then an advert brings thriftier, idler visitors."""
    litres, hard = (g := draws(seed, 8)).choice([35, 45, 70, 100], 110), g.random(110) < 0.6
    prices = ((55 + 1.1 * litres) * (1 + 0.15 * hard) * g.lognormal(0, 0.4, 110)).round() - 0.01
    columns = np.log(prices / 120), litres, hard, g.normal(4.3, 0.3, 110).clip(3, 5).round(1)
    tastes = -g.uniform(1.1, 1.8), g.normal([0.003, 0.25, 0.8], [0.003, 0.2, 0.2])
    made = shop(prices, columns, tastes, g.laplace(0, 0.32, 110), 0.07, 8)
    advert = (g.random(HORIZON // 1_250) < 0.3).repeat(1_250)
    change = [-g.uniform(0.2, 0.5), -g.uniform(0.3, 0.7), 0, 0, 0]
    return made | {"theta": made["theta"] + np.outer(advert, change)}


def sheet_music(seed: int) -> Keywords:
    """560 scores to download, for four instruments, whose tunes drift in and out of fashion."""
    pages, level = (g := draws(seed, 9)).poisson(4, 560) + 2, g.integers(1, 6, 560)
    prices = ((3 + 0.4 * pages) * g.lognormal(0, 0.2, 560)).round() - 0.01
    columns = prices, pages, level, np.eye(4)[g.choice(4, 560, p=[0.5, 0.25, 0.15, 0.1])][:, 1:]
    tastes = -g.uniform(0.15, 0.3), g.normal([0.04, -0.12], 0.03), g.normal([-0.3, -0.5, -0.7], 0.2)
    made = shop(prices, columns, tastes, g.normal(0, 0.7, 560), 0.2, 15)
    fashion = g.normal(0, g.uniform(0.06, 0.12), (HORIZON // 1_000, 560)).cumsum(0)
    return made | {"item_effects": (made["item_effects"] + fashion).repeat(1_000, axis=0)}


def register_families() -> list[str]:
    """Make each family a task, and return their names."""
    families = (
        *(coffee, jewellery, bicycles, phone_plans, stationery),
        *(yarn, day_trips, greengrocer, luggage, sheet_music),
    )
    names = [f"{family.__name__.replace('_', '-')}-v1" for family in families]
    for name, family in zip(names, families, strict=True):
        mnl_gym.register_task(name, "LinearMNL-v0", family)
    return names
