"""What all four environments promise."""

import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from mnl_gym.envs.instance import draw_contexts, draw_features

IDS = ["LinearMNL-v0", "ContextualMNL-v0", "MixtureMNL-v0", "OfflineMNL-v0"]


@pytest.fixture(params=IDS)
def make(request):
    return lambda **keywords: gym.make(request.param, **{"horizon": 50} | keywords)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keywords", [{}, {"redraw_instance": True, "dim": 1, "capacity": 1}])
def test_passes_check_env_without_a_warning(make, keywords):
    check_env(make(**keywords).unwrapped)


def test_a_whole_episode(make):
    env = make()
    obs, first_info = env.reset(seed=0)
    assert obs["offered"].tolist() == [30] * 4
    env.action_space.seed(0)
    total = 0.0
    for t in range(1, 51):
        before = obs
        obs, reward, terminated, truncated, info = env.step(env.action_space.sample())
        total += info["regret"]
        assert obs in env.observation_space
        assert (terminated, truncated) == (False, t == 50)
        assert info.keys() == first_info.keys()
        assert info["regret"] >= 0
        assert info["cumulative_regret"] == pytest.approx(total)
        assert obs["choice"] == np.append(obs["offered"], 30)[obs["chosen_slot"]]
        assert reward == np.append(obs["offered_revenues"], 0)[obs["chosen_slot"]]
        padded = np.vstack([before["features"], np.zeros(10)])
        assert (obs["offered_features"] == padded[obs["offered"]]).all()
        assert (obs["offered_revenues"] == np.append(before["revenues"], 0)[obs["offered"]]).all()


def test_pickles_in_mid_run(make):
    env = make()
    env.reset(seed=1)
    env.step([1, 2])
    twin = pickle.loads(pickle.dumps(env))
    for _ in range(40):
        assert data_equivalence(env.step([3, 4]), twin.step([3, 4]), exact=True)


@pytest.mark.parametrize(
    "action",
    [[31], [-1], [0.5], [0, 1, 2, 3, 4], [[0, 1]], 3, None, "ab", [True], [np.nan], [2**70]],
)
def test_a_bad_action_changes_nothing(make, action):
    env, twin = make(), make()
    env.reset(seed=2)
    twin.reset(seed=2)
    with pytest.raises(ValueError, match="action"):
        env.step(action)
    assert data_equivalence(env.step([5]), twin.step([5]), exact=True)


def test_order_repeats_and_padding_do_not_matter(make):
    steps = []
    for action in ([2, 7], [7, 30, 2, 7], np.array([30, 30, 7, 2], np.int32), (2.0, 7.0), {2, 7}):
        env = make()
        env.reset(seed=3)
        steps.append(env.step(action))
    assert all(data_equivalence(step, steps[0], exact=True) for step in steps)
    assert env.step([])[4]["expected_revenue"] == 0


def test_customers_do_not_depend_on_earlier_offers(make):
    env, twin = make(), make()
    env.reset(seed=4)
    twin.reset(seed=4)
    for _ in range(25):
        env.step([])
        twin.step([0, 1, 2, 3])
        assert data_equivalence(env.step([4, 5, 6])[0], twin.step([4, 5, 6])[0], exact=True)


def test_writing_to_an_observation_is_harmless(make):
    env, twin = make(), make()
    twin.reset(seed=5)
    for value in env.reset(seed=5)[0].values():
        value *= 0
    assert data_equivalence(env.step([1]), twin.step([1]), exact=True)


def test_renders(make):
    frames = {}
    for mode in ("ansi", "rgb_array"):
        env = make(render_mode=mode)
        env.reset(seed=0)
        blank = env.render()
        obs = env.step([0, 1, 2, 3])[0]
        frames[mode] = env.render()
        assert not np.array_equal(blank, frames[mode])
    assert str(obs["offered"].tolist()) in frames["ansi"]
    assert frames["rgb_array"].dtype == np.uint8


def test_reset_refuses_an_option(make):
    with pytest.raises(ValueError, match="horizon"):
        make().reset(options={"horizon": 5})


def test_a_picture_shows_the_revenues_that_the_customer_saw():
    frames = []
    for later in (0.1, 0.9):
        revenues = [[0.5, 1.0], [later, later]]
        env = gym.make("ContextualMNL-v0", revenues=revenues, render_mode="rgb_array")
        env.reset(seed=0)
        env.step([0])
        frames.append(env.render())
    assert np.array_equal(*frames)


def test_drawn_contexts_are_numpys_own_numbers():
    ours, numpys = (
        draw(np.random.default_rng(0), (9, 7, 5)) for draw in (draw_contexts, draw_features)
    )
    assert ours == pytest.approx(numpys, rel=1e-14)


def test_step_needs_a_reset(make):
    with pytest.raises(gym.error.ResetNeeded):
        make().step([0])


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"features": np.ones((5, 2)), "revenues": np.ones(4)}, "revenues"),
        ({"features": np.ones((5, 2)), "theta": np.ones(3)}, "theta"),
        ({"features": np.ones((5, 2)), "n_items": 6}, "n_items"),
        ({"features": [[np.nan]]}, "features"),
        ({"features": np.ones((0, 2))}, "features"),
        ({"theta": [np.inf]}, "theta"),
        ({"revenues": [1, -1]}, "revenues"),
        ({"revenues": [1, 5], "revenue_bound": 2}, "revenue_bound"),
        ({"feature_bound": 0.5}, "feature_bound"),
        ({"weights": [0.5, 0.6]}, "weights"),
        ({"capacity": 0}, "capacity"),
        ({"capacity": 31}, "capacity"),
        ({"horizon": 2.5}, "horizon"),
        ({"outside_weight": 0}, "outside_weight"),
        ({"theta_norm": np.nan}, "theta_norm"),
        ({"theta": [1.0], "theta_norm": 2}, "theta_norm"),
        ({"instance_seed": -1}, "instance_seed"),
        ({"n_items": 10**9}, "n_items"),
        ({"n_items": 2, "dim": 10**5, "n_classes": 10**5}, "n_classes"),
        ({"horizon": 10**30}, "horizon"),
        ({"n_itmes": 5}, "n_itmes"),
        ({"task": "nonsense"}, "task"),
    ],
)
def test_bad_arguments_are_named(make, keywords, name):
    with pytest.raises(ValueError, match=name):
        make(**keywords)


def test_a_simulated_log_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="limit"):
        gym.make("OfflineMNL-v0", n_items=100, capacity=50, horizon=10**7)


def test_importing_the_package_is_light():
    code = "import sys, mnl_gym, agents; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "pandas", "matplotlib", "torch"} & set(loaded)
