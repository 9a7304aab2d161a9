import pickle

import gymnasium as gym
import numpy as np
import pytest

from mnl_gym import best_assortment
from mnl_gym.envs.tasks.replays import OFFLINE_TASKS


def simulate(task, **keywords):
    env = gym.make("OfflineMNL-v0", task=task, instance_seed=3, **keywords)
    env.reset(seed=0)
    return env.unwrapped


@pytest.mark.parametrize("task", OFFLINE_TASKS)
def test_a_pickled_task_simulates_the_same_log_within_its_bound(task):
    env = simulate(task)
    copy = pickle.loads(pickle.dumps(env))
    copy.reset(seed=0)
    assert np.array_equal(copy.log.row_items, env.log.row_items)
    assert np.linalg.norm(env.truth.theta, axis=1).max() <= env.problem.theta_bound + 1e-12


@pytest.mark.parametrize(
    ("task", "keywords", "count"),
    [("partial-coverage", {"n_optimal": 8}, 8), ("two-classes", {}, 5), ("close-classes", {}, 5)],
)
def test_each_offer_holds_the_stated_number_of_best_items(task, keywords, count):
    env = simulate(task, **keywords)
    best = best_assortment(env.log.features @ env.truth.theta[0], env.log.revenues, 10)
    assert (np.isin(env.log.row_items.reshape(500, 10), best).sum(axis=1) == count).all()


def test_the_narrow_log_shows_its_dearest_items_three_times_each():
    log = simulate("narrow-log").log
    by_revenue = log.times_shown[np.argsort(log.revenues)]
    assert by_revenue[:8].min() > 150
    assert (by_revenue[8:] == 3).all()


@pytest.mark.parametrize(
    ("task", "keywords"),
    [
        ("partial-coverage", {"n_optimal": 11}),
        ("partial-coverage", {"n_items": 12}),
        ("two-classes", {"share": 1.5}),
        ("close-classes", {"distance": -1}),
    ],
)
def test_an_impossible_setting_is_named(task, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        simulate(task, **keywords)
