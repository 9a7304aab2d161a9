"""Held-out logs, and tables of situations."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mnl_gym
from tests.logs.shop import fixed_prices, purchases, read, shop

TABLE, OTHER = shop(), shop(60, seed=1)


def by_hand(fit, table, centre=0.0):
    """Each row's probability, where the terms are the intercept, price and two brands."""
    brands = table.brand.map({"Côte": 0, "Zed": fit.coef[2], "Öko": fit.coef[3]})
    v = np.exp(fit.coef[0] + fit.coef[1] * (table.price - centre) + brands)
    return v / (1 + v.groupby(table.visit).transform("sum"))


def loglik(table, p):
    idle = 1 - pd.DataFrame({"p": p, "y": table.bought}).groupby(table.visit).sum()
    return table.bought @ np.log(p) + idle.y @ np.log(idle.p)


def test_a_split_keeps_customers_whole_and_loses_nothing():
    log = read(TABLE.assign(who=TABLE.visit // 6), customer="who", features="log(price) + brand")
    train, test = log.split(0.2, seed=0)
    assert (len(train), len(test), test.customers.max()) == (240, 60, 9)
    assert set(np.bincount(test.customers)) == {6}
    np.testing.assert_array_equal(train.times_bought + test.times_bought, log.times_bought)
    np.testing.assert_array_equal(test.column("price"), test.row_revenues)
    fit = mnl_gym.fit(log)
    assert fit.score(train) + fit.score(test) == pytest.approx(fit.loglik)
    assert (
        fit.score(log.split(0.2, seed=0)[1])
        == fit.score(test)
        != fit.score(log.split(0.2, seed=1)[1])
    )
    with pytest.raises(ValueError, match="fraction"):
        log.split(20)


def test_another_table_is_read_in_the_fitted_logs_terms(tmp_path):
    formula = "center(price) + brand"
    read(TABLE, features=formula).save(tmp_path / "log")
    fit = mnl_gym.fit(mnl_gym.ChoiceLog.load(tmp_path / "log"))
    other = OTHER[OTHER.brand != "Côte"]  # alone, it has another centre and another base
    p = by_hand(fit, other, TABLE.price.mean())
    for test in (other, read(other, features=formula)):
        np.testing.assert_allclose(fit.predict(test), p)
        assert fit.score(test) == pytest.approx(loglik(other, p))
    future = other.sample(frac=1, random_state=0)[["visit", "product", "price"]]
    future.to_csv(path := tmp_path / "future.csv", index=False)
    for source in (future, pl.from_pandas(future), path, str(path)):
        np.testing.assert_allclose(fit.predict(source), p[future.index])
    with pytest.raises(ValueError, match=r"'brand', row \d+ .*never shows 'Novel'"):
        fit.predict(other.assign(brand="Novel"))
    with pytest.raises(ValueError, match="no column 'price'"):
        fit.predict(future[["visit", "product"]])
    with pytest.raises(ValueError, match="'new' is new"):
        fit.predict(future.assign(product="new"))


def test_rows_that_are_unavailable_or_stand_for_no_purchase():
    nothing = TABLE.groupby("visit", as_index=False).bought.sum()
    nothing = nothing.assign(product="-", bought=1 - nothing.bought)
    fit = mnl_gym.fit(read(pd.concat([TABLE, nothing]).assign(ok=1), none="-", available="ok"))
    offer = pd.DataFrame({"product": ["NA", "-", "007"], "price": [2, None, 3], "visit": 0})
    both = fit.predict(catalog=offer.dropna())
    assert fit.predict(offer) == pytest.approx([both["NA"], both[None], both["007"]])
    assert fit.predict(offer.assign(ok=[1, 0, 0])) == pytest.approx([1, 0, 0])


def test_tables_with_a_row_for_each_visit_or_event():
    long, lists, catalog = fixed_prices(TABLE)
    expected = by_hand(fit := mnl_gym.fit(read(long)), long)
    in_turn = expected[long.sort_values(["visit", "product"]).index]
    listed = mnl_gym.fit(read(lists, shown="shelf", catalog=catalog))
    np.testing.assert_allclose(listed.predict(lists[["shelf"]]), in_turn, 1e-5)
    assert listed.score(lists) == pytest.approx(fit.loglik)

    events = pd.concat([long.assign(bought=0), long[long.bought == 1]])
    np.testing.assert_allclose(
        mnl_gym.fit(read(events)).predict(events), expected[events.index], 1e-5
    )

    wide = pd.DataFrame({"price_a": [1, 2, 3, 1], "price_b": [2, 1, 1, 3], "took": [*"abaa"]})
    fit = mnl_gym.fit(mnl_gym.read_log(wide, wide=True, chosen="took", features="price"))
    v = np.exp(fit.coef[0] * wide.iloc[:, :2].to_numpy())
    np.testing.assert_allclose(fit.predict(wide.iloc[:, :2]), (v / v.sum(axis=1)[:, None]).ravel())


def test_a_fit_to_purchases_scores_the_purchases():
    fit = mnl_gym.fit(read(purchases(TABLE)))
    assert fit.score(read(TABLE)) == pytest.approx(fit.loglik)
    assert fit.predict(fit.log, no_purchase_rate=0.7).sum() == pytest.approx(0.3 * len(fit.log))
