import json
import pickle

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from mnl_gym import model
from mnl_gym.envs.tasks import SUITES, TASKS, hotel, ice_cream


def make(name, **keywords):
    return gym.make(TASKS[name].env, task=name, **keywords).unwrapped


@pytest.mark.parametrize("name", TASKS)
def test_a_task_runs_pickles_and_keeps_its_bound(name):
    env = make(name, instance_seed=3)
    env.reset(seed=0)
    env = pickle.loads(pickle.dumps(env))
    assert all(env.step([0])[0] in env.observation_space for _ in range(35))
    bound = env.problem.theta_bound
    assert bound is None or np.linalg.norm(env.truth.theta, axis=1).max() <= bound + 1e-9
    assert TASKS[name].summary


def test_keywords_reshape_a_task():
    problem = make("n-item-v1", n_items=7, horizon=9).problem
    assert (problem.n_items, problem.dim, problem.horizon) == (7, 7, 9)
    with pytest.raises(ValueError, match="ContextualMNL-v0"):
        gym.make("LinearMNL-v0", task="lee-oh")


@pytest.mark.parametrize("name", ["n-item-v1", "lower-bound-v1", "uniform-revenue-v1", "lee-oh-v1"])
def test_a_vast_task_is_refused_before_it_is_built(name):
    with pytest.raises(ValueError, match="at most"):
        make(name, n_items=10**12)


def test_tasks_are_what_they_say():
    cheap = make("popular-cheap-v1")
    assert (np.diff(cheap.revenues[np.argsort(cheap.utilities[0])]) < 0).all()
    rare = np.sort(make("rare-purchases-v1").utilities[0])
    assert model.choice_probabilities(rare[-4:])[-1] == pytest.approx(0.97)
    hard = np.sort(np.exp(make("lower-bound-v1").utilities[0]))
    assert hard[:16] == pytest.approx(np.full(16, 0.5 / 4))
    assert hard[16:] / hard[0] - 1 == pytest.approx(np.full(4, np.sqrt(20 / (512 * 10_000 * 0.5))))
    assert make("ice-cream-v1").features.shape == (210, 19)


def test_ice_cream_tastes_are_the_reference_fit(real_data):
    expected = json.loads((real_data / "reference-fits.json").read_text())["icecream"]["coef"]
    assert ice_cream.ice_cream(0)["theta"] == pytest.approx(list(expected.values()), abs=1e-6)


def test_the_hotel_is_the_reference_fit(real_data):
    expected = json.loads((real_data / "reference-fits.json").read_text())["hotel"]["coef"]
    ours = {"price": hotel.PER_DOLLAR} | {name: room[0] for name, room in hotel.ROOMS.items()}
    assert ours == pytest.approx(expected | {"2 Double Beds Room 1": 0}, abs=1e-6)


@pytest.mark.parametrize("name", SUITES["shop"])
def test_a_shop_is_in_dollars_with_an_intercept_and_hidden_appeal(name):
    env = make(name, instance_seed=1)
    obs, _ = env.reset(seed=0)
    assert env.problem.horizon >= 20_000
    assert (obs["features"][:, 0] == 1).all()
    assert (obs["features"][:, 1] == obs["revenues"]).all()
    assert np.median(obs["revenues"]) > 20
    assert 0.2 < env.truth.item_effects.std() < 0.9


def test_shops_are_what_they_say():
    for name, buying in [("hidden-appeal", 0.2), ("long-tail", 0.02), ("price-ladder", 0.2)]:
        env = make(f"{name}-v1")
        best = env.truth.best(env.revenues, env.supply.rules)
        assert env.truth.chances(best).sum() == pytest.approx(buying, rel=0.05)
    jumps = np.diff(make("jumping-tastes-v1").settings.theta, axis=0).any(axis=1)
    assert jumps.sum() == 1
    assert 1 / 3 <= jumps.argmax() / 20_000 <= 2 / 3
    env = make("limited-stock-v1", horizon=2_000)
    mnl_gym.run(env, agents.make("oracle", env))
    assert (env.supply.stock == 0).sum() >= 6


@pytest.mark.parametrize("name", TASKS)
def test_a_task_can_be_redrawn_at_each_reset(name):
    env = make(name, redraw_instance=True, horizon=40)
    seen = []
    for seed in (0, 1, 2, 3, 4, 5, 0):
        env.reset(seed=seed)
        obs, *_, info = env.step([0, 1])
        assert obs in env.observation_space
        seen.append((env.utilities.tobytes(), info["regret"]))
    assert seen[0] == seen[-1]
    assert len(set(seen)) == 6


def test_a_registered_task(monkeypatch):
    def keywords(seed, n_items=5):
        return {"revenues": np.full(n_items, 1.0 + seed)}

    monkeypatch.setitem(TASKS, "mine-v2", None)  # so that it is removed afterwards
    mnl_gym.register_task("mine-v2", "LinearMNL-v0", keywords)
    env = gym.make("LinearMNL-v0", task="mine", instance_seed=2, n_items=3).unwrapped
    assert env.revenues.tolist() == [3, 3, 3]
    for name, env_id, word in [("default", "LinearMNL-v0", "taken"), ("a", "Nope-v0", "env_id")]:
        with pytest.raises(ValueError, match=word):
            mnl_gym.register_task(name, env_id, keywords)


def test_a_name_without_a_version_means_the_highest_and_nothing_else(monkeypatch):
    for name, n_items in [("mine-v10", 7), ("mine-v2", 8), ("hotel-vip", 9)]:
        monkeypatch.setitem(TASKS, name, None)
        mnl_gym.register_task(name, "LinearMNL-v0", lambda seed, n=n_items: {"n_items": n})
    made = [gym.make("LinearMNL-v0", task=name).unwrapped for name in ("mine", "hotel")]
    assert [env.problem.n_items for env in made] == [7, 10]
