import pickle

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from mnl_gym.toolkit.posterior import online, prior


def totals(env, names, seeds, **settings):
    return [
        np.array(r.runs) for r in mnl_gym.compare(env, names, seeds=seeds, settings=settings).rows
    ]


@pytest.mark.parametrize(
    ("task", "rival"), [("n-item", "greedy"), ("rare-purchases", "adaptive[learn_prior=false]")]
)
def test_beats_a_rival_that_lacks_the_idea(task, rival):
    ours, theirs = totals(task, ["adaptive", rival], 60, horizon=4000)  # gains are heavy-tailed
    gain = theirs - ours
    assert gain.mean() > 2 * gain.std(ddof=1) / np.sqrt(len(gain))


def test_learns_the_priors_scale():
    variances = []
    for norm in (0.3, 12.0):
        env = gym.make("ContextualMNL-v0", theta_norm=norm, horizon=2000)
        mnl_gym.run(env, agent := agents.make("adaptive", env))
        variances.append(agent._posterior.prior._slopes.variance)
    assert variances[0] < prior.SPREAD / 2 < 4 * prior.SPREAD < variances[1]


def test_a_price_offset_is_absorbed_by_the_intercept():
    rng = np.random.default_rng(0)
    prices, regrets = rng.uniform(1, 5, 12), []
    for offset in (0, 5000):
        features = np.column_stack([np.ones(12), prices + offset, np.arange(12) % 2])
        theta = [1 + 0.6 * offset, -0.6, 0.5]
        env = gym.make("LinearMNL-v0", features=features, theta=theta, revenues=prices, horizon=500)
        regrets.append(mnl_gym.run(env, agents.make("adaptive", env)).regret.sum())
    assert regrets[1] == pytest.approx(regrets[0])


def test_memory_stops_growing(monkeypatch):
    monkeypatch.setattr(online, "WINDOW", 100)
    sizes = []
    for horizon in (1500, 4000):
        env = gym.make("ContextualMNL-v0", n_items=5, dim=2, capacity=1, horizon=horizon)
        mnl_gym.run(env, agent := agents.make("adaptive", env))
        sizes.append(len(pickle.dumps(agent)))
    assert sizes[1] == pytest.approx(sizes[0], rel=0.5)
