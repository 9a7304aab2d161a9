import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

import agents
from mnl_gym.envs.tasks import ONLINE_TASKS
from mnl_gym.envs.vector import VectorMarket

IDS = ["LinearMNL-v0", "ContextualMNL-v0", "MixtureMNL-v0"]
SMALL = {"n_items": 6, "capacity": 3, "dim": 2, "horizon": 5}
GIVEN = np.random.default_rng(0)
COPIES = 3


def spiteful_revenues(t, history, generator):
    revenues = generator.uniform(0.5, 1, 6)
    if history:
        revenues[history[-1].offered] /= 2 + history[-1].choice + len(history) + t
    return revenues


def pair(env_id, mode=AutoresetMode.NEXT_STEP, **keywords):
    native = gym.make_vec(env_id, COPIES, autoreset_mode=mode, **keywords)
    sync = gym.make_vec(env_id, COPIES, "sync", {"autoreset_mode": mode}, **keywords)
    moves = env_id == "ContextualMNL-v0" or "stock" in keywords
    assert isinstance(native, VectorMarket) == (not moves)
    sync.action_space.seed(0)
    return native, sync


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), f"{ours}\n!=\n{theirs}"


def play(native, sync, steps):
    for _ in range(steps):
        actions = sync.action_space.sample()
        assert_same(native.step(actions), sync.step(actions))
        assert_same(native.render(), sync.render())


def reset(native, sync, seed=None, mask=None):
    results = [
        env.reset(seed=seed, options=None if mask is None else {"reset_mask": np.array(mask)})
        for env in (native, sync)
    ]
    assert_same(*results)


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [
        *[(env_id, {"redraw_instance": redraw}) for env_id in IDS for redraw in (False, True)],
        ("LinearMNL-v0", {"features": GIVEN.normal(size=(6, 2)) * 9, "outside_weight": 3.0}),
        ("LinearMNL-v0", {"horizon": 1, "capacity": 1}),
        ("MixtureMNL-v0", {"theta": GIVEN.normal(size=(3, 2)), "weights": [0.2, 0.3, 0.5]}),
        ("ContextualMNL-v0", {"features": GIVEN.normal(size=(5, 6, 2))}),
        ("ContextualMNL-v0", {"revenues": GIVEN.uniform(0, 50, 6)}),
        ("ContextualMNL-v0", {"revenues": spiteful_revenues}),
        ("LinearMNL-v0", {"item_effects": 0.5, "redraw_instance": True}),
        ("LinearMNL-v0", {"stock": 2}),
        *[(env_id, {"max_episode_steps": 3}) for env_id in IDS[:2]],
    ],
)
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_equals_the_synchronous_environment(env_id, keywords, mode):
    native, sync = pair(env_id, mode, render_mode="ansi", **SMALL | keywords)
    assert native.metadata == sync.metadata
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    reset(native, sync, 7)
    play(native, sync, 14)
    reset(native, sync, [5, None, 5])
    play(native, sync, 2)
    reset(native, sync, 1, mask=[False, True, False])  # from here on, copies end at different times
    play(native, sync, 14)


@pytest.mark.parametrize("task", ONLINE_TASKS)
def test_equals_it_on_every_task(task):
    native, sync = pair(ONLINE_TASKS[task].env, task=task, instance_seed=3, horizon=6)
    reset(native, sync, 0)
    play(native, sync, 15)


def test_without_autoreset_an_ended_copy_must_be_reset():
    native, sync = pair(IDS[0], AutoresetMode.DISABLED, **SMALL)
    reset(native, sync, 0)
    play(native, sync, 5)
    with pytest.raises(gym.error.ResetNeeded):
        native.step(native.action_space.sample())
    reset(native, sync, mask=[True] * COPIES)
    play(native, sync, 5)


def test_pictures_match():
    native, sync = pair(IDS[0], render_mode="rgb_array", **SMALL)
    reset(native, sync, 0)
    play(native, sync, 1)


@pytest.mark.parametrize(
    "actions", [[[0, 1], [], [5, 5, 6]], np.ones((3, 3)), np.ones((3, 2), np.int32)]
)
def test_takes_what_a_single_environment_takes(actions):
    native, sync = pair(IDS[0], **SMALL)
    reset(native, sync, 0)
    assert_same(native.step(actions), sync.step(actions))


@pytest.mark.parametrize(
    "actions",
    [
        np.array([[0, 1, 2], [0, 1, 2], [0, 1, 7]]),
        [[0], [1], [-1]],
        [[0], [1], [0.5]],
        [[0], [1], [0, 1, 2, 3]],
        [[0], [1]],
        [0, 1, 2],
        None,
    ],
)
def test_a_bad_action_changes_no_copy(actions):
    native, sync = pair(IDS[2], render_mode="ansi", **SMALL)
    reset(native, sync, 0)
    play(native, sync, 2)
    with pytest.raises(ValueError, match="action"):
        native.step(actions)
    assert_same(native.render(), sync.render())
    play(native, sync, 6)


def test_what_it_returns_is_the_callers_own():
    native, sync = pair(IDS[0], render_mode="ansi", **SMALL)
    reset(native, sync, 0)
    actions = sync.action_space.sample()
    sync.step(actions)
    obs, *arrays, info = native.step(actions)
    for array in (*obs.values(), *arrays, *info.values()):
        array[...] = 1
    reset(native, sync, mask=[True, False, False])
    play(native, sync, 2)


@pytest.mark.parametrize("env_id", IDS)
def test_pickles_in_mid_episode(env_id):
    native, sync = pair(env_id, **SMALL)
    reset(native, sync, 0)
    play(native, sync, 2)
    play(pickle.loads(pickle.dumps(native)), sync, 8)


def test_its_own_generator_follows_the_seed():
    draws = []
    for _ in range(2):
        envs = gym.make_vec(IDS[0], 2)
        envs.reset(seed=3)
        draws.append(envs.np_random.random())
    assert draws[0] == draws[1]


def test_refuses_misuse():
    envs = gym.make_vec(IDS[0], 2)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(envs.action_space.sample())
    with pytest.raises(gym.error.ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ValueError, match="3 seeds for 2 copies"):
        envs.reset(seed=[1, 2, 3])
    with pytest.raises(ValueError, match="reset_mask"):
        envs.reset(options={"reset_mask": np.array([1, 0])})
    with pytest.raises(ValueError, match="horizon"):
        envs.reset(options={"horizon": 3})
    for count in (0, 10**9):
        with pytest.raises(ValueError, match="num_envs"):
            gym.make_vec(IDS[0], count)


@pytest.mark.parametrize("env_id", IDS)
def test_an_agent_can_be_built_for_a_copy(env_id):
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(env_id, COPIES, **SMALL))
    problem = agents.make(lambda problem, seed: problem, envs)
    assert problem == envs.unwrapped.problem == gym.make(env_id, **SMALL).unwrapped.problem
