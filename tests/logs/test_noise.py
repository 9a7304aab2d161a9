"""Errors where visits are not independent. `benchmarks/logs_errors.py` measures their coverage."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mnl_gym
from mnl_gym import ChoiceLog
from tests.logs.shop import fixed_prices, many_items, read, shop

TABLE = shop()
FIXED, VISITS, _ = fixed_prices(TABLE)


def weekly(generator, shocks, people=50_000):
    """Counts in 12 stores and 20 weeks, where `shocks` broadcasts to (stores, weeks, 3 items)."""
    price = generator.uniform(1, 3, (12, 20, 3))
    v = np.concatenate((np.exp(-3 - price + shocks), np.ones((12, 20, 1))), axis=2)
    units = generator.multinomial(people, v / v.sum(axis=2, keepdims=True))[..., :3]
    table = pd.DataFrame(
        np.indices(price.shape).reshape(3, -1).T, columns=["store", "week", "product"]
    )
    table = table.assign(price=price.ravel(), bought=units.ravel(), n=people)
    return mnl_gym.fit(read(table, situation=["store", "week"], visitors="n", features="price"))


def test_counts_that_are_as_regular_as_chance_keep_the_models_errors():
    fit = weekly(np.random.default_rng(0), 0.0)
    hessian = mnl_gym.model.derivatives(fit.log.data, fit.coef)[2]
    np.testing.assert_allclose(fit.covariance, np.linalg.inv(hessian), 1e-5)


@pytest.mark.parametrize("shape", [(12, 20, 3), (12, 1, 1), (20, 1)])
def test_errors_match_the_spread_of_estimates_from_counts_with_shocks(shape):
    generator = np.random.default_rng(0)
    fits = [weekly(generator, generator.normal(0, 0.3, shape)) for _ in range(20)]
    spread = np.std([fit.coef for fit in fits], axis=0, ddof=1)
    # The spread of 20 estimates is itself uncertain by 16%.
    np.testing.assert_allclose(np.mean([fit.stderr for fit in fits], axis=0), spread, rtol=0.5)
    assert "times as much" in fits[0].summary()


@pytest.mark.parametrize("scale", ["mean 1", "sum 1", "whole thousands", "whole and small"])
def test_the_scale_of_survey_weights_does_not_matter(scale):
    weights = np.random.default_rng(0).lognormal(7, 1, 300).round()
    weights = np.ceil(weights / 1000) if scale == "whole and small" else weights
    sandwich = mnl_gym.fit(read(FIXED.assign(w=weights[FIXED.visit]), weight="w", customer="visit"))
    weights /= {"mean 1": weights.mean(), "sum 1": weights.sum()}.get(scale, 1)
    fit = mnl_gym.fit(read(FIXED.assign(w=weights[FIXED.visit]), weight="w"))
    np.testing.assert_allclose(fit.stderr, sandwich.stderr, rtol=1e-4)
    assert (fit.stderr > mnl_gym.fit(read(FIXED)).stderr).all()


def test_a_tally_of_offers_and_outcomes_counts_every_customer():
    x, generator = np.array([[1.0], [0.5], [-1.0]]), np.random.default_rng(0)
    offers = np.array([[0, 1], [0, 2], [1, 2]])
    v = np.c_[np.exp(x[offers, 0]), np.ones(3)]
    counts = generator.multinomial(3000, v / v.sum(axis=1)[:, None]).ravel()
    offered, choices = offers.repeat(3, axis=0), np.c_[offers, [3, 3, 3]].ravel()
    tally = ChoiceLog.from_arrays(x, offered, choices, weights=counts)
    each = ChoiceLog.from_arrays(x, offered.repeat(counts, axis=0), choices.repeat(counts))
    assert mnl_gym.fit(tally).stderr == pytest.approx(mnl_gym.fit(each).stderr)


def test_a_handful_of_equal_clusters_gives_students_interval():
    """With an intercept alone, the estimate is the log-odds of the clusters' mean rate."""
    from scipy import stats

    sales = np.array([20, 35, 50, 65, 40])
    choices = (np.arange(100) >= sales[:, None]).ravel()
    log = ChoiceLog.from_arrays([[1.0]], np.zeros((500, 1)), choices)
    fit = mnl_gym.fit(replace(log, customers=np.arange(500) // 100))
    rate = sales.mean() / 100
    error = stats.sem(sales / 100) / (rate * (1 - rate))
    np.testing.assert_allclose(
        fit.interval()[0], stats.t.interval(0.95, 4, fit.coef[0], error), 1e-5
    )


def test_clustering_undoes_copied_visits_with_a_constant_for_each_item():
    table = many_items(70, 4000)
    copies = pd.concat([table.assign(copy=k) for k in range(3)])
    options = {"features": "price + product"}
    once = mnl_gym.fit(read(table, **options))
    thrice = mnl_gym.fit(read(copies, situation=["visit", "copy"], customer="visit", **options))
    np.testing.assert_allclose(thrice.stderr, once.stderr, rtol=0.1)
