import numpy as np
import pytest
from scipy.special import expit

import agents
import mnl_gym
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
    averages = [expit([-2, -0.5]).mean(), expit([-2.5, -1]).mean()]
    assert expit(env.utilities[0]) == pytest.approx(averages, abs=0.03)

    env = mnl_gym.simulator(fit, contextual=True, capacity=1)
    env.reset(seed=0)
    days = np.array([env.step(env.action_space.sample())[0]["features"][:, -1] for _ in range(200)])
    assert (days[:, 0] == days[:, 1]).all()
    assert 0.35 < days.mean() < 0.65
