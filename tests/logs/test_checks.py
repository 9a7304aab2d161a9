import json
from dataclasses import replace

import numpy as np
import pytest

import mnl_gym
from mnl_gym.logs.checks import batches
from mnl_gym.logs.checks.departures import Departures
from mnl_gym.logs.checks.examine import Examination
from mnl_gym.logs.checks.families import families
from mnl_gym.logs.checks.logit import Logit
from mnl_gym.logs.checks.report import NAMES
from mnl_gym.logs.shares import log_likelihood
from tests.decisions.shops import long_table, offers, read_table

VISITS = 5000


def table(fault=None, seed=0):
    """Eight items at prices that vary; a third of the visitors see the same three."""
    generator, visit = np.random.default_rng(seed), np.arange(VISITS)[:, None]
    shown, usual = offers(generator, VISITS, 8, 3), generator.random((VISITS, 1)) < 1 / 3
    shown = np.where(usual, offers(generator, VISITS, 3, 3), shown)
    price = generator.uniform(1, 5, shown.shape).round(1)
    extra = {
        None: 0,
        "sales by item": 0.7 * (shown == 5),
        "calibration": 0.4 * (price - 3) ** 2 - 0.5,
        "overdispersion": generator.normal(0, 0.6, (100, 8))[visit // 50, shown],
        "substitution": -2.0 * ((shown == 3) & (shown == 4).any(1, keepdims=True))
        - 2.0 * ((shown == 4) & (shown == 3).any(1, keepdims=True)),
        "position": np.array([0.3, 0, -0.3]),
        "change over time": 0.8 * (visit > 0.7 * VISITS) * (shown % 2),
        "sign of price": 0.5 * (price - 3),
        "replay of the baseline": 0.5 * usual,
    }[fault]
    return long_table(generator, shown, 0.3 - 0.3 * price + extra, price=price)


def test_a_true_model_passes():
    fits = [mnl_gym.fit(read_table(table(seed=seed))) for seed in range(10)]
    assert sum(fit.check().passed for fit in fits) >= 8  # 96% should, so 7 has a chance of 0.6%
    assert all(each.p_value is not None for each in fits[0].check().results)
    assert fits[0].check().line() in fits[0].summary()


@pytest.mark.parametrize("fault", NAMES.values())
def test_each_fault_fails_its_check(fault):
    checks = mnl_gym.fit(read_table(table(fault))).check()
    assert not checks.passed
    assert fault in checks.failed
    assert f"{fault:<24}FAILED" in checks.summary()
    assert not json.loads(json.dumps(checks.to_dict(), allow_nan=False))["passed"]


def test_constants_for_the_items_are_part_of_the_model():
    assert mnl_gym.fit(read_table(table("sales by item"), "price + item")).check().passed


def test_a_sorted_file_is_not_taken_for_time_or_position():
    rows = table()
    rows["sold"] = rows.groupby("visit").bought.transform("any")
    for order in (["sold", "visit", "bought"], ["visit", "item"]):
        assert mnl_gym.fit(read_table(rows.sort_values(order))).check().passed


def test_the_sparse_derivatives_against_differences(monkeypatch):
    log = read_table(table().iloc[:900].assign(big=lambda t: t.item % 2), "price + big")
    exam, generator = Examination(log), np.random.default_rng(0)
    split = families(log, exam.offers.kinds, 0 * exam.offers.kinds)
    by_check = Departures(exam.logged, generator.random(100), split).by_check()
    every = tuple(each for own in by_check.values() for each in own)
    model = Logit(exam.logged, np.arange(6), generator.normal(size=9), every, exam.guide)
    weights, step = generator.normal(size=(2, model.spans[-1].stop)) * [[0.1], [1e-6]]
    loss, gradient, hessian = model.expand(weights)
    assert loss == pytest.approx(-log_likelihood(log.data, model.utilities(weights)))
    after, before = model.expand(weights + step), model.expand(weights - step)
    assert after[0] - before[0] == pytest.approx(2 * gradient @ step, rel=1e-5)
    np.testing.assert_allclose(after[1] - before[1], 2 * hessian @ step, atol=1e-9)
    monkeypatch.setattr(batches, "_NUMBERS", 5000)
    np.testing.assert_allclose(replace(model).expand(weights)[2], hessian, atol=1e-9)


def test_the_plot_shows_sales_against_the_model(tmp_path):
    rows = table("sales by item").replace({"item": {5: r"$\hit{$"}}).astype({"item": str})
    figure = mnl_gym.fit(read_table(rows)).check().plot(tmp_path / "checks.png")
    assert (tmp_path / "checks.png").read_bytes().startswith(b"\x89PNG")
    by_item = figure.axes[0]
    highest = by_item.collections[0].get_offsets()[:, 1].argmax()
    assert by_item.get_xticklabels()[highest].get_text() == r"$\hit{$"
