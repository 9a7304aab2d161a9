"""OFU-MNL++'s warm-up and ellipsoid. test_transcriptions.py holds it against the listing."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from agents.online.mechanisms import check_warm_up, task_env, warm_up
from agents.online.ofu_mnl_plus_plus import PATIENCE

make = partial(agents.make, "ofu-mnl++")


def without_bound(env, horizon=60):
    """The same market, for a seller who is told nothing about the size of θ."""
    market = env.unwrapped
    given = {"features": market.features, "theta": market.truth.theta[0]}
    env = gym.make("LinearMNL-v0", **given, revenues=market.revenues, horizon=horizon)
    assert env.unwrapped.problem.theta_bound is None
    return env


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("task", ["default", "popular-cheap", "n-item", "rare-purchases"])
def test_the_defaults_warm_up_and_then_plan_inside_an_ellipsoid_that_holds_theta(task, bounded):
    envs = [task_env(task, seed, horizon=60) for seed in range(20)]
    envs = envs if bounded else map(without_bound, envs)
    rounds, distance, _ = np.transpose([warm_up(make, env, k) for k, env in enumerate(envs)])
    assert 5 <= rounds.min() <= rounds.max() < 60
    assert np.mean(distance <= 1) >= 0.95
    if bounded or task != "rare-purchases":  # with no bound and no sale, nothing limits θ
        assert distance.mean() > 0.25  # so the ellipsoid is not too large to mean anything


def test_a_warm_up_without_a_sale_does_not_shut_theta_out():
    """One item of this shop has a utility near −40, which no short warm-up can tell from −7."""
    runs = [warm_up(make, task_env("long-tail", seed, horizon=40), seed) for seed in range(20)]
    assert np.mean([run.distance <= 1 for run in runs]) >= 0.95


def test_a_projection_leaves_the_published_ellipsoid_as_it_is():
    """Line 12, although ζ's schedule grows with t."""
    env = task_env("default", 0, horizon=200)
    agent = make(env, chi_square=False, radius_scale=1e-3)
    radii, confine = [], agent.planner.confine
    agent.planner.confine = lambda guide, radius: radii.append(radius) or confine(guide, radius)
    mnl_gym.run(env, agent)
    assert agent.planner.projections > 0
    assert len(radii) == agent.warmer.customers > 0


def test_the_default_ellipsoid_binds_and_the_offers_are_not_those_of_ofu_mnl_plus():
    def regrets(name, env, **options):
        return mnl_gym.run(env, agents.make(name, env, **options)).regret.tolist()

    envs = [task_env("default", seed, horizon=200) for seed in range(20)]
    ours = [regrets("ofu-mnl++", env) for env in envs]
    unconfined = [regrets("ofu-mnl++", env, warm_radius=1e6) for env in envs]
    assert sum(a != b for a, b in zip(ours, unconfined, strict=True)) >= 2
    assert all(a != regrets("ofu-mnl+", env) for a, env in zip(ours, envs, strict=True))


def test_a_small_ellipsoid_stops_the_planning_estimate_at_its_edge():
    env = task_env("default", 0, horizon=100)
    mnl_gym.run(env, agent := make(env, warm_radius=1.0))
    offset = agent.planner.mean - agent.warmer.mean
    assert agent.planner.projections > 0
    assert offset @ agent.warmer.hessian @ offset <= 1 + 1e-9


def test_a_guessed_bound_grows_until_it_no_longer_holds_the_estimate_back():
    """Half the items always sell and half never, so the warm-up's sales look ordinary."""
    envs = [gym.make("LinearMNL-v0", theta_norm=20, instance_seed=seed) for seed in range(6)]
    runs = [warm_up(make, without_bound(env, horizon=500), 0) for env in envs]
    assert PATIENCE <= max(run.projections for run in runs) <= 3 * PATIENCE


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"threshold": 9}, "did not warm up"),
        ({"warm_radius": 1}, "held theta in 0%"),
        ({"warm_radius": 141}, "projected in 0%"),
    ],
)
def test_the_tuning_check_names_a_lost_mechanism(options, fault):
    assert fault in check_warm_up(partial(make, **options), range(2))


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
