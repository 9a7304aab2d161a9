"""A small simulated shop as a clean long table, for the tests of logs."""

import numpy as np
import pandas as pd

import mnl_gym

PRODUCTS = ["Café crème", "NA", "007", "Müsli", "12345678901234567890"]
BRANDS = ["Côte", "Öko", "Côte", "Öko", "Zed"]
COLUMNS = {
    "situation": "visit",
    "item": "product",
    "chosen": "bought",
    "features": "price + brand",
    "revenue": "price",
}


def shop(visits=300, seed=0):
    generator = np.random.default_rng(seed)
    rows = []
    for visit in range(visits):
        shown = generator.choice(5, generator.integers(2, 5), replace=False)
        prices = generator.uniform(1, 5, len(shown)).round(2)
        utilities = np.append(1 - 0.6 * prices + 0.5 * (shown % 2), 0)
        pick = np.argmax(utilities + generator.gumbel(size=len(utilities)))
        for k, i in enumerate(shown):
            rows.append((visit, PRODUCTS[i], BRANDS[i], prices[k], int(k == pick)))
    return pd.DataFrame(rows, columns=["visit", "product", "brand", "price", "bought"])


def long_table(generator, shown, utilities, **columns):
    """Choices drawn from `(visits, slots)` arrays of items and utilities, with other columns."""
    n, k = shown.shape
    picks = np.argmax(np.c_[utilities, np.zeros(n)] + generator.gumbel(size=(n, k + 1)), axis=1)
    columns |= {
        "visit": np.arange(n)[:, None],
        "product": shown,
        "bought": np.eye(k + 1)[picks, :k],
    }
    return pd.DataFrame({name: np.broadcast_to(a, (n, k)).ravel() for name, a in columns.items()})


def many_items(count, visits):
    generator = np.random.default_rng(0)
    shown = generator.random((visits, count)).argsort(axis=1)[:, :4]
    price, who = generator.uniform(1, 3, shown.shape), np.arange(visits)[:, None] // 10
    return long_table(generator, shown, np.sin(shown) / 2 - price / 2, price=price, who=who)


def fixed_prices(table):
    """The shop with one price for each item: as a long table, as lists, and its catalogue."""
    prices = dict(zip(PRODUCTS, [1, 2, 4, 2.5, 3], strict=True))
    long = table.assign(price=table["product"].map(prices))
    shelves = long.groupby("visit")["product"].agg(sorted)
    lists = pd.DataFrame(
        {"shelf": shelves, "bought": long[long.bought == 1].set_index("visit")["product"]}
    )
    return long, lists, long[["product", "brand", "price"]].drop_duplicates()


def purchases(table):
    return table[table.groupby("visit").bought.transform("sum") > 0]


def read(source, **changes):
    return mnl_gym.read_log(source, **COLUMNS | changes)


def assert_same_fit(log, expected):
    ours, theirs = mnl_gym.fit(log), mnl_gym.fit(expected)
    assert (log.items, ours.names) == (expected.items, theirs.names)
    np.testing.assert_allclose(ours.loglik, theirs.loglik, rtol=1e-9)
    np.testing.assert_allclose(ours.coef, theirs.coef, atol=1e-6)
    np.testing.assert_allclose(ours.stderr, theirs.stderr, rtol=1e-5)
