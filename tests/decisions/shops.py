"""Small simulated logs whose truth is known, for the tests of decisions and checks."""

import numpy as np
import pandas as pd

import mnl_gym


def offers(generator, visits, items, size):
    return generator.random((visits, items)).argsort()[:, :size]


def long_table(generator, shown, utilities, **columns):
    """A row for each of the `(visits, size)` items shown. Other columns are broadcast to that."""
    visits, size = shown.shape
    picks = (np.c_[utilities, np.zeros(visits)] + generator.gumbel(size=(visits, size + 1))).argmax(
        1
    )
    columns = {"visit": np.arange(visits)[:, None], "item": shown, "price": 1.0} | columns
    columns["bought"] = picks[:, None] == np.arange(size)
    return pd.DataFrame({n: np.broadcast_to(c, shown.shape).ravel() for n, c in columns.items()})


def read_table(table, features="price", **options):
    options = {"situation": "visit", "chosen": "bought", "revenue": "price"} | options
    return mnl_gym.read_log(table, features=features, **options)


def read_long(generator, shown, utilities, features="price", **columns):
    return read_table(long_table(generator, shown, utilities, **columns), features)


def earns(utilities, prices, items):
    """The mean revenue over the rows of `utilities`."""
    v = np.exp(np.atleast_2d(utilities)[:, list(items)])
    return float(np.mean(v @ prices[list(items)] / (1 + v.sum(axis=1))))


def busy_days():
    """Item 1 is the worse by 0.5, but is mostly shown at weekends, which add 1.5."""
    generator = np.random.default_rng(1)
    weekend = generator.integers(2, size=(8000, 1))
    shown = (generator.random(weekend.shape) < 0.2 + 0.6 * weekend) * 1
    utilities = -2 + 1.5 * weekend - 0.5 * shown
    return read_long(generator, shown, utilities, "item + weekend", weekend=weekend)
