from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.sparse import issparse
from scipy.special import logsumexp

import mnl_gym
from mnl_gym import ChoiceLog
from mnl_gym.logs.reading import design
from mnl_gym.model.likelihood import newton_fit
from tests.logs.shop import assert_same_fit, many_items, purchases, read, shop

TABLE = shop()


def simulated(visits, size, theta, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((visits, size, len(theta)))
    utilities = np.column_stack((x @ theta, np.zeros(visits)))
    choices = np.argmax(utilities + generator.gumbel(size=utilities.shape), axis=1)
    return x, np.tile(np.arange(size), (visits, 1)), choices


def test_fit_matches_a_general_optimiser():
    x, offered, choices = simulated(4000, 3, [1.0, -0.5])  # enough for the warm start

    def loss(theta):
        u = np.column_stack((x @ theta, np.zeros(len(x))))
        return (logsumexp(u, axis=1) - u[np.arange(len(x)), choices]).sum()

    found = minimize(loss, np.zeros(2), method="Nelder-Mead", options={"xatol": 1e-7})
    fit = mnl_gym.fit(ChoiceLog.from_arrays(x, offered, choices))
    np.testing.assert_allclose(fit.coef, found.x, atol=1e-5)
    assert fit.aic == pytest.approx(4 + 2 * found.fun)


def test_a_large_log_stops_early_at_the_same_estimate():
    log = ChoiceLog.from_arrays(*simulated(60_000, 3, [1.0, -0.5]))
    theta, loss, hessian, _ = newton_fit(log.data, np.zeros((2, 2)), np.zeros(2))
    fit = mnl_gym.fit(log)
    np.testing.assert_allclose([fit.loglik, *fit.coef], [-loss, *theta], atol=1e-5, rtol=0)
    np.testing.assert_allclose(fit.stderr, np.linalg.inv(hessian).diagonal() ** 0.5, rtol=3e-4)


def test_sets_of_a_thousand_items():
    fit = mnl_gym.fit(ChoiceLog.from_arrays(*simulated(200, 1000, [1.0, -0.5]), n_items=1000))
    assert (np.abs(fit.coef - [1.0, -0.5]) < 4 * fit.stderr).all()


@pytest.mark.parametrize("table", [TABLE, purchases(TABLE)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 5000), (10_000, 0), (1e-6, 0)])
@pytest.mark.parametrize("ridge", [0, 1])
def test_units_and_offsets_do_not_matter(table, scale, offset, ridge):
    plain = mnl_gym.fit(read(table), ridge=ridge)
    moved = mnl_gym.fit(read(table.assign(price=scale * table.price + offset)), ridge=ridge)
    k = plain.names.index("price")
    assert moved.loglik == pytest.approx(plain.loglik, abs=1e-2 if ridge else 1e-7)
    assert moved.coef[k] * scale == pytest.approx(plain.coef[k], rel=1e-3 if ridge else 1e-6)
    assert moved.stderr[k] * scale == pytest.approx(plain.stderr[k], rel=1e-3 if ridge else 1e-6)


def unsold(product):
    return TABLE.assign(bought=TABLE.bought * (TABLE["product"] != product))


TROUBLE = {
    "'price', 'cents': collinear": (TABLE.assign(cents=100 * TABLE.price), "price + brand + cents"),
    "'Intercept', 'vat': collinear": (TABLE.assign(vat=0.2), "price + vat"),
    "'nil': zero": (TABLE.assign(nil=0), "price + nil"),
    "^'age': constant within": (purchases(TABLE).assign(age=TABLE.visit * 0.1), "price + age"),
    r"^'product\[T.NA\]': separation.*Never bought: 'NA'": (unsold("NA"), "price + product"),
    "separation.*Never bought: '007'": (unsold("007"), "price + product"),
    "^'paid': separation.*leak": (TABLE.assign(paid=TABLE.bought), "price + brand + paid"),
    "^'rated': separation": (TABLE.assign(rated=TABLE.bought * (TABLE.visit < 9)), "price + rated"),
}


@pytest.mark.parametrize("message", TROUBLE)
def test_trouble_is_named_and_recommend_survives_it(message):
    table, features = TROUBLE[message]
    log = read(table, features=features)
    with pytest.raises(ValueError, match=message):
        mnl_gym.fit(log)
    assert np.isfinite(mnl_gym.fit(log, ridge=0.01).stderr).all()

    best = mnl_gym.recommend(log, 2, no_purchase_rate=0.4 if log.purchases_only else None)
    assert "weak ridge stands in" in " ".join(best.notes)
    assert all(log.times_bought[log.items.index(item)] for item in best.items)
    low, high = best.revenue_interval
    assert 0 <= low <= best.expected_revenue <= high <= log.revenues.max()


@pytest.mark.parametrize("extreme", [1e6, 1e9])
def test_an_outlier_is_not_mistaken_for_separation(extreme):
    x, offered, choices = simulated(300, 3, [1.0, -0.5])
    clean = mnl_gym.fit(ChoiceLog.from_arrays(x, offered, choices))
    x[np.argmax(choices != 0), 0, 1] = extreme
    assert mnl_gym.fit(ChoiceLog.from_arrays(x, offered, choices)).coef == pytest.approx(
        clean.coef, 0.05
    )


@pytest.mark.parametrize("sold_only", [False, True])
def test_a_constant_for_each_item_is_fitted_as_dense_features_are(sold_only, tmp_path, monkeypatch):
    table = many_items(50, 4000)
    table = purchases(table) if sold_only else table
    options = {"features": "price + product", "customer": "who"}
    log = read(table, **options)
    theta, loss, hessian, _ = newton_fit(
        log.data, np.zeros([len(log.names)] * 2), np.zeros(len(log.names))
    )
    plain = mnl_gym.fit(replace(log, customers=None))
    np.testing.assert_allclose([plain.loglik, *plain.coef], [-loss, *theta], atol=1e-5)
    np.testing.assert_allclose(plain.covariance, np.linalg.inv(hessian), atol=1e-6)

    monkeypatch.setattr(design, "MAX_TERMS", 20)
    read(table, **options).save(tmp_path / "log")
    wide = ChoiceLog.load(tmp_path / "log")
    assert issparse(wide.data.features)
    assert_same_fit(wide, log)
    assert mnl_gym.fit(wide, ridge=0.01).coef == pytest.approx(plain.coef, abs=0.05)
    assert plain.score(wide.split(0.5)[0]) + plain.score(wide.split(0.5)[1]) == pytest.approx(-loss)
    with pytest.raises(ValueError, match="only fit takes"):
        mnl_gym.recommend(wide, 3)
    for item in (0, 7):  # the base, and another
        never = table[
            ~table.visit.isin(table.visit[(table["product"] == item) & (table.bought == 1)])
        ]
        with pytest.raises(ValueError, match=f"separation.*Never bought: {item}"):
            mnl_gym.fit(read(never, **options))
    with pytest.raises(ValueError, match=r"'size'.*collinear"):
        mnl_gym.fit(read(table.assign(size=table["product"] % 3), features="size + product"))


@pytest.mark.parametrize(
    ("short", "spelt_out"),
    [
        ("income:brand", "I(income * (brand == 'Zed')) + I(income * (brand == 'Öko'))"),
        (
            "brand * log(income)",
            "I(log(income) * (brand == 'Zed')) + I(log(income) * (brand == 'Öko'))",
        ),
        ("city:brand", "I((city == 'b') * (brand == 'Zed')) + I((city == 'b') * (brand == 'Öko'))"),
        ("income * price", "I(income * price)"),
    ],
)
def test_a_trait_enters_by_item_in_a_log_of_purchases(short, spelt_out):
    table = purchases(TABLE).assign(
        income=1 + TABLE.visit % 7, city=TABLE.visit.mod(2).map("ab".__getitem__)
    )
    ours, theirs = (
        mnl_gym.fit(read(table, features=f"price + brand + {f}")) for f in (short, spelt_out)
    )
    assert ours.coef == pytest.approx(theirs.coef)
    assert ours.predict(table) == pytest.approx(theirs.predict(theirs.log))


def test_clustering_undoes_copied_visits():
    copies = pd.concat([TABLE.assign(copy=k) for k in range(4)])
    once = mnl_gym.fit(read(TABLE, customer="visit"))
    four = mnl_gym.fit(read(copies, situation=["visit", "copy"], customer="visit"))
    np.testing.assert_allclose(four.stderr, once.stderr, rtol=1e-6)
    with pytest.raises(ValueError, match="one customer"):
        mnl_gym.fit(read(TABLE.assign(who=1), customer="who"))


def test_predicts_new_items():
    fit = mnl_gym.fit(read(TABLE))
    coef = dict(zip(fit.names, fit.coef, strict=True))
    new = pd.DataFrame({"product": ["a", "b"], "brand": ["Zed", "Côte"], "price": [2.0, 3.0]})
    v = np.exp(coef["Intercept"] + coef["price"] * new.price + [coef["brand[T.Zed]"], 0])
    expected = {"a": v[0], "b": v[1], None: 1}
    assert fit.predict(catalog=new) == pytest.approx(
        {k: w / (1 + sum(v)) for k, w in expected.items()}
    )
    with pytest.raises(ValueError, match="never shows brand = 'Novel'"):
        fit.predict(catalog=new.assign(brand="Novel"))
    with pytest.raises(ValueError, match="Did you mean 'Müsli'"):
        fit.predict(["Musli"])


def test_a_stated_no_purchase_rate_is_reproduced():
    table = purchases(TABLE)
    fit = mnl_gym.fit(read(table[table.visit < 40], features="price"))
    shelves = [rows for _, rows in table[table.visit < 40].groupby("visit")]
    idle = [fit.predict(catalog=rows, no_purchase_rate=0.7)[None] for rows in shelves]
    assert np.mean(idle) == pytest.approx(0.7)
    assert sum(fit.predict(["NA", "007"]).values()) == pytest.approx(1)


def test_summary_shows_control_characters_as_text():
    summary = mnl_gym.fit(read(TABLE.replace({"Zed": "Z\x1b[31m"}))).summary()
    assert "\x1b" not in summary
    assert all(word in summary for word in (r"Z\x1b[31m", "std err", "P>|z|", "AIC"))
