import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from tests.model import reference
from tests.model.gradient_set import greatest_utilities

ENVS = ["LinearMNL-v0", "ContextualMNL-v0"]


@pytest.mark.parametrize("env_id", ENVS)
@pytest.mark.parametrize("radius", [None, 1.5])
def test_it_matches_a_slow_transcription(env_id, radius):
    env = gym.make(env_id, n_items=5, capacity=2, dim=2, horizon=12)
    options = {"radius": radius} if radius else {}
    agent = agents.make("ofu-mnl", env, constants="theory", refit="every", **options)
    obs, rounds = env.reset(seed=0)[0], []
    for t in range(12):
        gamma = radius or 4 * np.sqrt(2 * 3) * np.log(4 * 2 * max(t, 1) * 2 * 12)
        utilities = greatest_utilities(rounds, np.eye(2), gamma, obs["features"])
        offer, r = agent.act(obs), obs["revenues"]
        if radius:
            assert offer.tolist() == reference.best_set(utilities, r, 2)
        else:  # utilities are so vast that every set with the dearest item alone ties
            assert utilities.min() > 30
            assert offer.tolist() == [r.argmax()]
        obs = env.step(offer)[0]
        agent.update(obs)
        rounds.append((obs["offered_features"][: len(offer)], obs["chosen_slot"]))


@pytest.mark.parametrize("env_id", ENVS)
def test_lazy_searches_mostly_make_the_offer_of_fresh_ones(env_id):
    env = gym.make(env_id, n_items=10, capacity=3, dim=4, horizon=300)
    lazy, exact = agents.make("ofu-mnl", env), agents.make("ofu-mnl", env, refit="every")
    obs, agreed = env.reset(seed=0)[0], []
    for _ in range(300):
        offer = lazy.act(obs)
        agreed.append(np.array_equal(offer, exact.act(obs)))
        obs = env.step(offer)[0]
        lazy.update(obs)
        exact.update(obs)
    assert np.mean(agreed) > 0.75


def test_it_learns_on_changing_features_with_more_items_than_anchors():
    env = gym.make("ContextualMNL-v0", n_items=50, dim=4, horizon=2_000)
    learner, idler = agents.make("ofu-mnl", env), agents.make("ofu-mnl", env)
    idler.update = lambda obs: None
    late = [mnl_gym.run(env, agent).regret[-400:].sum() for agent in (learner, idler)]
    assert late[0] < 0.05 * late[1]


@pytest.mark.parametrize("size", [{"n_items": 1_001}, {"dim": 101}])
def test_it_refuses_past_its_limit(size):
    with pytest.raises(mnl_gym.Unsupported, match="at most 1,000 items and 100 features"):
        agents.make("ofu-mnl", gym.make("LinearMNL-v0", **size))
