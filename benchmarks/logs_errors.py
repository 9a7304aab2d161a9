"""How often `fit`'s 95% interval for the price holds the truth, where visits are not independent.

python benchmarks/logs_errors.py [RUNS]
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import mnl_gym
from mnl_gym import ChoiceLog
from mnl_gym.model import derivatives
from mnl_gym.model.arrays import Floats

ITEMS, PRICE = 4, -1.0
Shop = Callable[[np.random.Generator], ChoiceLog]


def sell(generator: np.random.Generator, price: Floats, rest: Floats, people: object) -> ChoiceLog:
    """A log of `(n, ITEMS)` prices, where `rest` is the remainder of each utility."""
    v = np.c_[np.exp(rest + PRICE * price), np.ones(len(price))]
    units = generator.multinomial(people, v / v.sum(axis=1, keepdims=True)).astype(np.float64)
    x, offered = np.dstack((np.ones(price.shape), price)), np.indices(price.shape)[1]
    log = ChoiceLog.from_arrays(x, offered, np.full(len(x), ITEMS), n_items=ITEMS)
    data = log.data._replace(bought=units[:, :-1].ravel(), visits=units.sum(axis=1))
    return replace(log, data=data)


def counts(generator: np.random.Generator, weeks: int, people: int, shock: float) -> ChoiceLog:
    price = generator.uniform(1, 3, (weeks, ITEMS))
    return sell(generator, price, generator.normal(-2, shock, price.shape), people)


def chain(generator: np.random.Generator, stores: int = 20, weeks: int = 30) -> ChoiceLog:
    """Every store has the week's prices, and shares in the week's shocks."""
    store, week = np.divmod(np.arange(stores * weeks), weeks)
    price, shocks = (
        generator.uniform(1, 3, (weeks, ITEMS)),
        generator.normal(-2, 0.2, (weeks, ITEMS)),
    )
    rest = shocks[week] + generator.normal(0, 0.1, (len(week), ITEMS))
    return replace(sell(generator, price[week], rest, 5000), panels={"store": store, "week": week})


def survey(generator: np.random.Generator, n: int, unit: int = 0) -> ChoiceLog:
    """The weights average 1, or are whole and about `unit`."""
    log = sell(generator, generator.uniform(1, 3, (n, ITEMS)), np.ones(1), 1)
    weights = generator.lognormal(0, 1, n)
    weights = np.ceil(unit * weights) if unit else weights / weights.mean()
    data = log.data._replace(bought=log.data.bought * weights.repeat(ITEMS), visits=weights)
    return replace(log, data=data)


def clusters(generator: np.random.Generator, count: int, spread: float = 0.0) -> ChoiceLog:
    """Each customer has usual prices and tastes of their own, and a lognormal share of visits."""
    sizes = generator.lognormal(0, spread, count)
    who = np.arange(count).repeat(np.ceil(2000 * sizes / sizes.sum()).astype(int))
    price = generator.uniform(1.5, 2.5, (count, ITEMS))[who]
    price += generator.uniform(-0.5, 0.5, price.shape)
    log = sell(generator, price, generator.normal(0, 0.4, (count, ITEMS))[who], 1)
    return replace(log, customers=who)


SHOPS: dict[str, Shop] = {
    "200 weeks of counts, no shocks": partial(counts, weeks=200, people=1000, shock=0.0),
    "200 weeks, faint shocks": partial(counts, weeks=200, people=1000, shock=0.1),
    "200 weeks, shocks of 0.3": partial(counts, weeks=200, people=100_000, shock=0.3),
    "8 weeks, shocks of 0.3": partial(counts, weeks=8, people=100_000, shock=0.3),
    "20 stores that share 30 weeks' shocks": chain,
    "1,500 survey weights": partial(survey, n=1500),
    "200 survey weights, in thousands": partial(survey, n=200, unit=1000),
    "500 small whole survey weights": partial(survey, n=500, unit=1),
    "3 equal clusters": partial(clusters, count=3),
    "6 equal clusters": partial(clusters, count=6),
    "12 unequal clusters": partial(clusters, count=12, spread=1.0),
    "100 unequal clusters": partial(clusters, count=100, spread=1.5),
}


def trial(shop: Shop, seed: int) -> tuple[float, float, float]:
    """The estimate's error, and the half-widths of our interval and of the likelihood's own."""
    fit = mnl_gym.fit(log := shop(np.random.default_rng(seed)))
    plain = np.linalg.inv(derivatives(log.data, fit.coef)[2])[1, 1] ** 0.5
    return abs(fit.coef[1] - PRICE), np.ptp(fit.interval()[1]) / 2, 1.96 * plain


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print(f"{runs:,} logs each{'fit':>31}{'as independent':>16}{'width / ideal':>15}")
    for name, shop in SHOPS.items():
        error, ours, plain = np.array([trial(shop, seed) for seed in range(runs)]).T
        width = np.median(ours) / np.quantile(error, 0.95)
        print(
            f"{name:<40}{np.mean(error <= ours):6.1%}{np.mean(error <= plain):16.1%}{width:15.2f}"
        )
