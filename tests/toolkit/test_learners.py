import gymnasium as gym
import numpy as np
import pytest

from mnl_gym.toolkit import Estimate, History, MirrorDescent, Units
from tests.model import reference

N, K = 12, 3
LEARNERS = [Estimate, MirrorDescent]


def shop(constant, offset=0.0, outside_weight=1.0, changing=False):
    """One market, written with a date that starts at `offset`, and any outside weight."""
    rng, rounds = np.random.default_rng(0), (200,) if changing else ()
    brands = np.broadcast_to(np.eye(2)[np.arange(N) % 2], (*rounds, N, 2))
    level = brands if constant == "brands" else np.ones((*rounds, N, 1))
    days, prices = rng.integers(0, 30, (*rounds, N, 1)), rng.uniform(10, 50, (*rounds, N, 1))
    intercept = np.log(outside_weight) - 0.03 * offset
    return gym.make(
        "ContextualMNL-v0" if changing else "LinearMNL-v0",
        features=np.concatenate((days + offset, level, prices), axis=-1),
        theta=[0.03, *[intercept] * level.shape[-1], -0.05],
        revenues=np.linspace(1, 2, N),
        outside_weight=outside_weight,
        capacity=K,
        horizon=200,
    )


def customers(env, count=150):
    env.reset(seed=0)
    rng = np.random.default_rng(1)
    return [env.step(rng.choice(N, K, replace=False))[0] for _ in range(count)]


def taught(learner, seen):
    for obs in seen:
        learner.update(obs)
    return learner


@pytest.mark.parametrize("changing", [False, True])
@pytest.mark.parametrize("constant", ["intercept", "brands"])
@pytest.mark.parametrize("kind", LEARNERS)
def test_offsets_and_the_outside_weight_change_nothing(kind, constant, changing):
    answers = []
    for offset, weight in [(0, 1), (20_260_101, 1), (0, 1e6), (1.8e9, 1e-3)]:
        env = shop(constant, offset, weight, changing)
        seen = customers(env)
        learner, obs = taught(kind(env.unwrapped.problem), seen), seen[-1]
        assert obs["features"] @ learner.theta == pytest.approx(learner.utilities(obs), abs=1e-5)
        answers.append((learner.utilities(obs) - np.log(weight), learner.widths(obs)))
    np.testing.assert_allclose(answers[1:], [answers[0]] * 3, atol=1e-5)


def test_a_column_that_only_starts_constant_leaves_the_model_exact():
    features = np.random.default_rng(0).normal(size=(200, N, 3))
    features[0, :, 0], features[0, :, 1] = 1.0, 50 + features[0, :, 1] / 10
    env = gym.make("ContextualMNL-v0", features=features, theta=[1, 0, -1], outside_weight=5)
    seen = customers(env)
    estimate = taught(Estimate(env.unwrapped.problem, ridge=1e-9, refit="every"), seen)
    rounds = [(obs["offered_features"][:K], obs["chosen_slot"]) for obs in seen]
    slope = sum(reference.gradient(*each, estimate.theta, 5) for each in rounds)
    assert slope == pytest.approx(0, abs=1e-3)


def test_the_estimate_its_widths_and_its_draws_match_a_slow_reference():
    env = gym.make("ContextualMNL-v0", n_items=N, capacity=K, dim=3, feature_bound=1)
    seen = customers(env)
    estimate = taught(Estimate(Units(env.unwrapped.problem, False), 2.0, "every"), seen)
    rounds = [(obs["offered_features"], obs["chosen_slot"]) for obs in seen]
    theta, hessian = reference.ridge_fit(rounds, 2 * np.eye(3))
    gram = 2 * np.eye(3) + sum(shown.T @ shown for shown, _ in rounds)
    obs, x = seen[-1], seen[-1]["features"]
    assert estimate.theta == pytest.approx(theta, abs=1e-6)
    for matrix, information in ((hessian, None), (gram, estimate.gram)):
        widths = np.sqrt(np.diag(x @ np.linalg.inv(matrix) @ x.T))
        assert estimate.widths(obs, information) == pytest.approx(widths, rel=1e-5)
        best = reference.best_set(x @ theta + 5 * widths, obs["revenues"], K)
        assert estimate.offer(obs, 5, information).tolist() == best
    rng = np.random.default_rng(0)
    scores = [(estimate.sample(obs, rng, 2) - x @ theta) / estimate.widths(obs) for _ in range(800)]
    assert np.std(scores, axis=0) == pytest.approx(2, abs=4 * 2 / np.sqrt(2 * 800))


@pytest.mark.parametrize("kind", LEARNERS)
def test_no_call_must_come_first(kind):
    env = shop("intercept", 20_260_101, 100)
    seen, problem = customers(env, 30), env.unwrapped.problem
    assert kind(problem).theta.shape == (3,)
    asked = kind(problem)
    asked.offer(seen[0], 1.0)
    assert taught(kind(problem), seen).theta == pytest.approx(taught(asked, seen).theta)


def test_bad_arguments_are_named():
    env = shop("intercept")
    obs, problem = customers(env, 1)[0], env.unwrapped.problem
    estimate, rng = Estimate(problem), np.random.default_rng(0)
    for name, call in [
        ("problem", lambda: Estimate(env)),
        ("ridge", lambda: Estimate(problem, ridge=0)),
        ("refit", lambda: Estimate(problem, refit=None)),
        ("radius", lambda: estimate.offer(obs, np.nan)),
        ("generator", lambda: estimate.sample(obs, 0)),
        ("generator", lambda: estimate.shop.random(obs, None)),
        ("draws", lambda: estimate.sample(obs, rng, draws=0)),
        ("information", lambda: estimate.widths(obs, np.eye(2))),
        ("information", lambda: estimate.widths(obs, np.full((3, 3), np.inf))),
        ("features", lambda: estimate.utilities(obs | {"features": np.ones((N, 4))})),
        ("choice", lambda: estimate.update(obs | {"choice": -1, "chosen_slot": -1})),
        ("guide", lambda: MirrorDescent(problem).confine(estimate, 1.0)),
        ("slot", lambda: History(problem).add(np.ones((2, 3)), -1)),
        ("shown", lambda: History(problem).add(np.ones((2, 4)), 0)),
    ]:
        with pytest.raises(ValueError, match=name):
            call()
    assert estimate.customers == 0
