"""OFU-MNL++'s warm-up and ellipsoid. test_transcriptions.py holds it against the listing."""

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from benchmarks.mechanisms import task_env, warm_up


@pytest.mark.parametrize("task", ["default", "popular-cheap", "rare-purchases", "lee-oh"])
def test_the_defaults_warm_up_and_then_plan_inside_an_ellipsoid_that_holds_theta(task):
    runs = [warm_up(task_env(task, seed, horizon=60), seed) for seed in range(20)]
    rounds, distance, planned = np.transpose(runs)
    assert 5 <= rounds.min() <= rounds.max() < 60
    assert np.mean(distance <= 1) >= 0.95
    assert distance.mean() > 0.25  # so the ellipsoid is not too large to mean anything
    assert 0 < planned.min() <= planned.max() <= 1 + 1e-9


def test_a_small_ellipsoid_stops_the_planning_estimate_at_its_edge():
    run = warm_up(task_env("default", 0, horizon=100), 0, warm_radius=1.0)
    assert run.planned == pytest.approx(1)


@pytest.mark.parametrize("env_id", ["LinearMNL-v0", "ContextualMNL-v0"])
@pytest.mark.parametrize("batch", [7, 100])
def test_late_outcomes_reach_the_state_that_made_the_offer(env_id, batch):
    env = gym.make(env_id, horizon=700, revenues=np.ones(30))  # so planning offers K items
    agent, sizes = agents.make("ofu-mnl++", env), []
    act = agent.act
    agent.act = lambda obs: sizes.append(len(offer := act(obs))) or offer
    mnl_gym.run(env, agent, batch=batch)
    assert (agent.warmer.customers, agent.planner.customers) == (sizes.count(1), sizes.count(4))
    assert 10 <= sizes.count(1) <= 40  # as without delay, and not a whole batch for each item


def test_the_warm_up_offers_only_what_the_rules_allow():
    env = gym.make("LinearMNL-v0", available=0.2, groups=np.arange(30) % 3, group_limit={0: 0})
    agent, obs = agents.make("ofu-mnl++", env), env.reset(seed=0)[0]
    for _ in range(100):
        obs, _, _, _, info = env.step(agent.act(obs))
        agent.update(obs)
        assert info["dropped"] == 0
    assert agent.warmer.customers >= 10


@pytest.mark.parametrize("name", ["ofu-mnl+", "ofu-mnl++"])
def test_radius_scale_multiplies_the_published_schedule(name):
    """With a scale of 0 the schedule vanishes, and a warm-up is never called for."""
    env = gym.make("LinearMNL-v0", horizon=200)
    greedy = {"radius": 0} | ({"warm_radius": 0} if name == "ofu-mnl++" else {})
    whole, scaled, none = (
        mnl_gym.run(env, agents.make(name, env, constants="theory", **options)).regret.tolist()
        for options in ({}, {"radius_scale": 0}, greedy)
    )
    assert whole != scaled == none


@pytest.mark.parametrize(
    ("env_id", "market"),
    [("ContextualMNL-v0", {}), ("LinearMNL-v0", {}), ("LinearMNL-v0", {"available": 0.1})],
)
def test_skipping_line_4_changes_no_offer(env_id, market):
    env = gym.make(env_id, dim=3, horizon=600, **market)
    quick, slow = (agents.make("ofu-mnl++", env, threshold=0.5) for _ in range(2))
    slow._widest_possible = lambda _: np.inf
    assert mnl_gym.run(env, quick).regret.tolist() == mnl_gym.run(env, slow).regret.tolist()
    assert quick._ceiling < 0.6
