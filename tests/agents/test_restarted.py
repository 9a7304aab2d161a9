import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym


def test_a_restart_follows_a_jump_in_tastes():
    theta = np.repeat([[3.0, 0], [-3.0, 0]], 1500, axis=0)
    results = mnl_gym.compare(
        ("LinearMNL-v0", {"theta": theta}),
        ["restarted[agent=ts-mnl,every=1500]", "ts-mnl"],
        seeds=2,
    )
    assert results.rows[0].regret < 0.5 * results.rows[1].regret


def test_late_outcomes_of_an_earlier_agents_offers_are_dropped():
    env = gym.make("LinearMNL-v0", horizon=100)
    agent = agents.make("restarted", env, agent="ucb-mnl", every=70, radius=2.0)
    mnl_gym.run(env, agent, batch=40)
    assert (agent.current.estimate.customers, agent.current.constants.radius) == (30, 2.0)
    assert agent.theta == pytest.approx(agent.current.theta)
