import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import agents
import mnl_gym
from benchmarks.decisions import SHELVES, WORLDS, Shop
from mnl_gym.wrappers import RecordLog
from tests.decisions.shops import busy_days, offers, read_long
from tests.logs.shop import purchases, read, shop

TABLE = shop()


@pytest.mark.parametrize("contextual", [False, True])
@pytest.mark.parametrize("table", [TABLE, purchases(TABLE)])
def test_simulator_closes_the_loop(contextual, table):
    fit = mnl_gym.fit(read(table))
    rate = 0.5 if fit.log.purchases_only else None
    env = mnl_gym.simulator(fit, contextual=contextual, no_purchase_rate=rate, horizon=2000)
    assert env.spec.id == ("ContextualMNL-v0" if contextual else "LinearMNL-v0")
    recorder = RecordLog(env)
    result = mnl_gym.run(recorder, agents.make("random", recorder))
    log = recorder.log
    assert log.data.bought @ log.row_revenues == pytest.approx(result.reward.sum())
    again = mnl_gym.fit(log)
    assert (np.abs(again.coef - fit.coef) < 4 * again.stderr).all()
    prices = log.data.features[log.data.rows, fit.names.index("price")]
    assert np.ptp(prices - log.row_revenues) < 1e-9
    assert bool(log.varying) == contextual


def test_items_keep_the_appeal_that_the_features_miss():
    generator, price = np.random.default_rng(0), np.linspace(5, 10, 6)
    truth, shown = -0.2 * price + [0, 1, 0, -1, 1, 0], offers(generator, 6000, 6, 3)
    fit = mnl_gym.fit(read_long(generator, shown, truth[shown], price=price[shown]))
    for item_effects in (True, False):
        env = mnl_gym.simulator(fit, item_effects=item_effects).unwrapped
        env.reset(seed=0)
        assert (np.abs(env.utilities[0] - truth).max() < 0.25) == item_effects


def test_every_item_meets_the_same_visitors():
    fit = mnl_gym.fit(busy_days())
    env = mnl_gym.simulator(fit, capacity=1).unwrapped
    env.reset(seed=0)
    log = fit.log
    rates = pd.Series(log.data.bought).groupby([log.row_items, log.column("weekend")]).mean()
    assert expit(env.utilities[0]) == pytest.approx([rates[0].mean(), rates[1].mean()], abs=0.015)

    env = mnl_gym.simulator(fit, contextual=True, capacity=1)
    env.reset(seed=0)
    days = np.array([env.step(env.action_space.sample())[0]["features"][:, -1] for _ in range(200)])
    assert (days[:, 0] == days[:, 1]).all()
    assert 0.35 < days.mean() < 0.65


def world(name, visits):
    WORLDS[name](shop := Shop(np.random.default_rng(1), "good", visits))
    return shop, mnl_gym.fit(shop.log())


def chances(fit, **options):
    """Of each item in every shelf of three."""
    truth = mnl_gym.simulator(fit, capacity=3, **options).unwrapped.truth
    return np.array([truth.chances([*map(fit.log.items.index, each)]) for each in SHELVES])


@pytest.mark.parametrize("name", ["compromise", "drift", "traits"])
def test_it_sells_as_evaluate_expects_and_nearer_the_truth_than_the_fit(name):
    shop, fit = world(name, 8000)
    truth = shop.chances(SHELVES, shop.utility[:, SHELVES]).mean(axis=0)
    mended, plain = chances(fit), chances(fit, item_effects=False)
    if name == "traits":  # the fit is right, and is already averaged nearly as well
        assert mended == pytest.approx(truth, rel=0.1)
    else:
        assert np.abs(mended - truth).mean() < 0.75 * np.abs(plain - truth).mean()
    expected = mnl_gym.evaluate(fit.log, SHELVES[7].tolist(), method="model").estimates["model"]
    assert mended[7] @ shop.price[SHELVES[7]] == pytest.approx(expected.revenue)


def test_each_item_takes_each_slot_in_turn():
    generator = np.random.default_rng(0)
    shown = offers(generator, 2000, 3, 2)
    log = read_long(generator, shown, -0.5 * shown - [0, 2], "item + C(slot)", slot=[1, 2])
    expected = mnl_gym.evaluate(log, {(0, 2): 0.5, (2, 0): 0.5}, method="model").estimates["model"]
    truth = mnl_gym.simulator(mnl_gym.fit(log), capacity=2).unwrapped.truth
    assert truth.chances([*map(log.items.index, (2, 0))]).sum() == pytest.approx(expected.revenue)


def test_it_says_what_it_cannot_mend():
    with pytest.warns(UserWarning, match="failed .*substitution.* depend on its company"):
        mnl_gym.simulator(world("compromise", 4000)[1], contextual=True)
    with pytest.warns(UserWarning, match="cannot be trusted"):
        mnl_gym.simulator(world("personalised", 4000)[1], capacity=2)
