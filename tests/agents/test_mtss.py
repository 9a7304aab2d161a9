import gymnasium as gym
import numpy as np
import pytest
from scipy.special import betaln, expit

import agents
import mnl_gym


@pytest.mark.parametrize("ceiling", [1, 10])
def test_its_draws_follow_the_exact_posterior(ceiling):
    """The model's own posterior, on a grid of γ, against the agent's draws of each item's b."""
    features = np.array([[1, 0.8], [1, -0.5], [1, 0.1], [1, -1.0]]) / 2
    epochs, purchases, precision = np.array([40, 60, 5, 0]), np.array([12, 0, 3, 0]), 8.0
    axis = np.linspace(-16, 16, 161)
    gammas = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    mean = (1 + ceiling * expit(gammas @ features.T)) / (1 + ceiling)
    a, c = precision * mean, precision * (1 - mean)
    evidence = (betaln(a + epochs, c + purchases) - betaln(a, c)).sum(axis=1)
    weights = np.exp(evidence - evidence.max() - 0.1 * (gammas**2).sum(axis=1) / 2)
    weights /= weights.sum()
    total = precision + epochs + purchases
    first = weights @ ((a + epochs) / total)
    second = weights @ ((a + epochs) * (a + epochs + 1) / total / (total + 1))
    spread = np.sqrt(second - first**2)

    env = gym.make("LinearMNL-v0", features=features, feature_bound=1)
    obs, draws = env.reset(seed=0)[0], []
    options = {"precision": precision, "ceiling": ceiling, "ridge": 0.1}
    for seed in range(30):
        agent = agents.make("mtss", env, seed, constants="theory", **options)
        agent.epoch, agent.epochs, agent.purchases = 1000, epochs * 1.0, purchases * 1.0
        draws += [expit(-agent.log_attractions(obs)) for _ in range(100)]
    error = spread / np.sqrt(len(draws) / 3)  # the chain's draws are correlated
    assert (np.abs(np.mean(draws, axis=0) - first) < 4 * error).all()
    assert np.std(draws, axis=0) == pytest.approx(spread, rel=0.15)


def test_features_help_it_where_they_explain_most_of_the_appeal():
    shop = "hidden-appeal-v1[n_items=200,spread=0.2,horizon=3000]"
    mtss, blind = mnl_gym.compare(shop, ["mtss", "epoch-ts"], seeds=3).rows
    assert mtss.regret < 0.8 * blind.regret
