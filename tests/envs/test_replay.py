"""Replaying a user's log, simulating one, and recording one."""

import math
from collections import Counter
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import agents
import mnl_gym
from mnl_gym import ChoiceLog
from mnl_gym.wrappers import FlatObservation
from mnl_gym.wrappers.record import RecordLog
from tests.logs.shop import purchases, read, shop

TABLE = shop(60)


def replayed(log, **keywords):
    env = RecordLog(gym.make("OfflineMNL-v0", log=log, **keywords))
    env.reset(seed=0)
    truncated = False
    while not truncated:
        obs, _, _, truncated, info = env.step([0])
        assert obs in env.observation_space
    assert not info["exact"]
    return env.log


@pytest.mark.filterwarnings("error")
def test_a_users_log_passes_the_checker():
    check_env(gym.make("OfflineMNL-v0", log=read(TABLE)).unwrapped)


def test_a_replay_shows_the_logged_rows_even_where_an_item_repeats():
    log = read(TABLE, item="brand")
    copy = replayed(log, capacity=1)
    np.testing.assert_array_equal(copy.row_items, log.row_items)
    np.testing.assert_array_equal(copy.row_revenues, log.row_revenues)
    np.testing.assert_array_equal(copy.data.bought, log.data.bought)
    assert mnl_gym.fit(copy).loglik == pytest.approx(mnl_gym.fit(log).loglik)


def test_counts_are_replayed_one_customer_at_a_time():
    table = TABLE.assign(bought=2 * TABLE.bought, people=5, w=TABLE.visit % 3)
    log = read(table, visitors="people", weight="w")
    copy = replayed(log)
    assert len(copy) == log.data.visits.sum()
    np.testing.assert_allclose(mnl_gym.fit(copy).coef, mnl_gym.fit(log).coef, atol=1e-6)
    assert len(replayed(log, horizon=7)) == 7


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"log": read(purchases(TABLE))}, "purchases only"),
        ({"log": read(TABLE.assign(w=0.5), weight="w")}, "fractional"),
        ({"log": read(TABLE.assign(w=1e9), weight="w")}, "limit"),
        ({"log": read(TABLE, revenue=None)}, "no revenues"),
        ({"log": "shop.csv"}, "ChoiceLog"),
        ({"horizon": 61}, "horizon"),
        ({"capacity": 6}, "capacity"),
        ({"outside_weight": 2}, "outside_weight"),
        ({"redraw_instance": True}, "redraw_instance"),
        ({"revenue_bound": 4}, "revenue_bound"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(ValueError, match=message):
        gym.make("OfflineMNL-v0", **{"log": read(TABLE)} | keywords)


def test_the_default_log_offers_every_set_equally_often():
    env = gym.make("OfflineMNL-v0", n_items=5, capacity=2).unwrapped
    env.reset(seed=0)
    offers = [tuple(row) for row in env.log.row_items.reshape(-1, 2)]
    counts = np.array(list(Counter(offers).values()))
    assert len(counts) == 10
    assert np.abs(counts - 1000).max() < 4 * math.sqrt(10_000 * 0.1 * 0.9)
    repeats = sum(a == b for a, b in pairwise(offers))
    assert abs(repeats - 1000) < 4 * math.sqrt(10_000 * 0.1 * 0.9)
    np.testing.assert_allclose(env.log.propensities, 0.1)
    fit = mnl_gym.fit(ChoiceLog.from_arrays(np.eye(5), offers, _choices(env.log)))
    assert (np.abs(fit.coef - env.utilities[0]) < 4 * fit.stderr).all()


def _choices(log):
    choices = np.full(len(log), len(log.items))
    sold = log.data.bought > 0
    choices[log.row_situations[sold]] = log.row_items[sold]
    return choices


@pytest.mark.parametrize("name", ["LinearMNL-v0", "ContextualMNL-v0", "MixtureMNL-v0"])
@pytest.mark.parametrize(("redraw", "rounds"), [(False, 100), (True, 50)])
def test_recording(name, redraw, rounds):
    env = RecordLog(gym.make(name, horizon=50, redraw_instance=redraw), lambda items: 0.25)
    rewards = [mnl_gym.run(env, agents.make("random", env), seed).reward for seed in (0, 1)]
    env.reset()
    log = env.log
    earned = np.bincount(log.row_situations, log.data.bought * log.row_revenues)
    np.testing.assert_array_equal(earned, np.concatenate(rewards)[-rounds:])
    assert (log.propensities == 0.25).all()


def test_recording_needs_rounds_and_raw_observations():
    with pytest.raises(ValueError, match="no round"):
        _ = RecordLog(gym.make("LinearMNL-v0")).log
    with pytest.raises(ValueError, match="raw observations"):
        RecordLog(FlatObservation(gym.make("LinearMNL-v0")))
