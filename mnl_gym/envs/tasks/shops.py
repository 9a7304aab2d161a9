"""The shop suite: markets in dollars, where a linear logit is never the whole truth.

Unless a task says otherwise, a shop has 60 products, room for 6 and 20,000 visitors, of whom a
fifth buy from the best offer. A product's features are 1, its price, its star rating and two
flags, and its utility strays from what they predict by a standard deviation of 0.4.
"""

import math

import numpy as np

from mnl_gym.envs.settings import check_table
from mnl_gym.envs.tasks.hotel import hotel
from mnl_gym.envs.tasks.task import Keywords, Task, intercept_for
from mnl_gym.model.arrays import Floats, positive, whole
from mnl_gym.model.nested import NestedLogit
from mnl_gym.model.seeds import stream

HORIZON, CAPACITY, BUYING, SPREAD = 20_000, 6, 0.2, 0.4
MEDIAN_PRICE = 30.0
#: The mean and standard deviation, over shops, of the tastes for a dollar, a star and each flag.
TASTES, VARIETY = np.array([-0.04, 0.5, 0.0, 0.0]), np.array([0.012, 0.3, 0.5, 0.5])


def hidden_appeal(seed: int, n_items: int = 60, spread: float = 0.6) -> Keywords:
    """Items have an appeal that the features miss, with a standard deviation of 0.6."""
    generator = stream(seed, "shop")
    return _shop(generator, _products(generator, n_items), spread=spread)


def long_tail(seed: int, n_items: int = 200) -> Keywords:
    """200 lognormal prices and one of $1,000, and 2% of 50,000 visitors buy."""
    generator = stream(seed, "shop")
    features = _products(generator, n_items, price_spread=0.8)
    features[generator.integers(n_items), 1] = 1_000.0
    return _shop(generator, features, capacity=8, buying=0.02, dearest=1_000) | {"horizon": 50_000}


def drifting_tastes(seed: int, n_items: int = 40, horizon: int = HORIZON) -> Keywords:
    """Tastes wander, and by the horizon have little to do with those at the start."""
    generator = stream(seed, "shop")
    shop = _shop(generator, _products(generator, n_items))
    check_table(horizon=whole("horizon", horizon), dim=5)
    # An Ornstein-Uhlenbeck process, whose correlation falls to 1/e in half the horizon.
    knots, keep = [shop["theta"][1:]], math.exp(-2 / 200)
    for noise in generator.standard_normal((200, len(TASTES))):
        knots.append(
            TASTES + keep * (knots[-1] - TASTES) + math.sqrt(1 - keep**2) * VARIETY * noise
        )
    when = np.linspace(0, 200, horizon)
    tastes = np.column_stack([np.interp(when, range(201), k) for k in np.transpose(knots)])
    return _with_tastes(shop, tastes)


def jumping_tastes(seed: int, n_items: int = 40, horizon: int = HORIZON) -> Keywords:
    """Tastes are drawn afresh, without warning, somewhere in the middle third of the horizon."""
    generator = stream(seed, "shop")
    shop = _shop(generator, _products(generator, n_items))
    check_table(horizon=whole("horizon", horizon), dim=5)
    after = np.arange(horizon)[:, None] >= horizon * generator.uniform(1 / 3, 2 / 3)
    return _with_tastes(shop, np.where(after, _tastes(generator), shop["theta"][1:]))


def changing_range(seed: int, n_items: int = 100, horizon: int = HORIZON) -> Keywords:
    """Items come and go: each of 100 is on sale for one season, about half the horizon long."""
    generator = stream(seed, "shop")
    shop = _shop(generator, _products(generator, n_items))
    check_table(horizon=whole("horizon", horizon), n_items=n_items)
    middles, lengths = generator.uniform((-0.2, 0.3), (1.2, 0.7), (n_items, 2)).T
    available = np.abs(np.linspace(0, 1, horizon)[:, None] - middles) < lengths / 2
    return shop | {"available": available, "horizon": horizon}


def limited_stock(seed: int, n_items: int = 60, horizon: int = HORIZON) -> Keywords:
    """The best items sell out: each has a unit for every 50 to 200 visitors."""
    generator = stream(seed, "shop")
    shop = _shop(generator, _products(generator, n_items))
    stock = np.ceil(whole("horizon", horizon) * generator.uniform(1 / 200, 1 / 50, n_items))
    return shop | {"stock": stock, "horizon": horizon}


def price_ladder(seed: int, n_products: int = 15) -> Keywords:
    """Each of 15 products can be offered at one of four prices, from 30% off to 60% more."""
    generator, rungs = stream(seed, "shop"), np.array([0.7, 1.0, 1.3, 1.6])
    products = np.repeat(np.arange(whole("n_products", n_products)), len(rungs))
    features = _products(generator, n_products)[products]
    features[:, 1] = (features[:, 1] * np.tile(rungs, n_products)).round(2)
    return _shop(generator, features, products=products, dearest=150)


def nested(seed: int, n_items: int = 60, scale: float = 0.5) -> Keywords:
    """A nested logit: items of the same kind, as the two flags tell, compete with each other."""
    generator = stream(seed, "shop")
    features = _products(generator, n_items)
    kinds = (features[:, 3] + 2 * features[:, 4]).astype(int).tolist()
    return _shop(generator, features) | {"choice_model": NestedLogit(kinds, scale)}


def _products(generator: np.random.Generator, count: int, price_spread: float = 0.4) -> Floats:
    check_table(n_items=whole("n_items", count), dim=5)
    prices = MEDIAN_PRICE * np.exp(price_spread * generator.standard_normal(count).clip(-2.8, 2.8))
    stars, flags = generator.uniform(3, 5, count), generator.random((count, 2)) < 0.5
    return np.column_stack((np.ones(count), prices.round(2), stars.round(1), flags))


def _tastes(generator: np.random.Generator) -> Floats:
    tastes: Floats = TASTES + VARIETY * generator.standard_normal(len(TASTES)).clip(-2.5, 2.5)
    return tastes


def _shop(
    generator: np.random.Generator,
    features: Floats,
    *,
    capacity: int = CAPACITY,
    buying: float = BUYING,
    spread: float = SPREAD,
    dearest: float = 100.0,
    products: np.ndarray | None = None,
) -> Keywords:
    """A shop with these items. Those of one product share an effect, and one can be offered."""
    tastes, prices, n = _tastes(generator), features[:, 1], len(features)
    effects = generator.normal(0, positive("spread", spread, or_zero=True), n)
    rules: Keywords = {"capacity": min(capacity, n)}
    if products is not None:
        effects, rules = effects[products], rules | {"groups": products.tolist(), "group_limit": 1}
    intercept = intercept_for(buying, features[:, 1:] @ tastes + effects, prices, **rules)
    return rules | {
        "features": features,
        "revenues": prices,
        "theta": np.append(intercept, tastes),
        "item_effects": effects,
        "horizon": HORIZON,
        "revenue_bound": dearest,
        "feature_bound": math.hypot(1, dearest, 5, 1, 1),
    }


def _with_tastes(shop: Keywords, tastes: Floats) -> Keywords:
    """The shop with these tastes by round. The average item's utility stays as it was."""
    average = shop["features"].mean(axis=0)
    intercepts = average @ shop["theta"] - tastes @ average[1:]
    return shop | {"theta": np.column_stack((intercepts, tastes)), "horizon": len(tastes)}


SHOP_TASKS = {
    "hidden-appeal-v1": Task("LinearMNL-v0", hidden_appeal),
    "long-tail-v1": Task("LinearMNL-v0", long_tail),
    "drifting-tastes-v1": Task("LinearMNL-v0", drifting_tastes),
    "jumping-tastes-v1": Task("LinearMNL-v0", jumping_tastes),
    "changing-range-v1": Task("LinearMNL-v0", changing_range),
    "limited-stock-v1": Task("LinearMNL-v0", limited_stock),
    "price-ladder-v1": Task("LinearMNL-v0", price_ladder),
    "nested-v1": Task("LinearMNL-v0", nested),
    "hotel-v1": Task("LinearMNL-v0", hotel),
}
