"""The levelled agents against their listings, in plain NumPy with every assortment written out."""

import math
from itertools import combinations, count

import gymnasium as gym
import numpy as np
import pytest

import agents

N, K, D, T, OUTSIDE = 6, 3, 3, 280, 1.5
SETS = [list(s) for size in range(K + 1) for s in combinations(range(N), size)]
ENVS = ["LinearMNL-v0", "ContextualMNL-v0"]


def make_env(name):
    generator = np.random.default_rng(3)
    rounds = () if name == "LinearMNL-v0" else (T,)
    return gym.make(
        f"mnl_gym:{name}",
        features=generator.uniform(-0.55, 0.55, (*rounds, N, D)),
        revenues=generator.uniform(1, 4, (*rounds, N)),
        feature_bound=1.0,
        outside_weight=OUTSIDE,
        capacity=K,
        horizon=T,
    )


def shares(utilities):
    v = np.exp(utilities)
    return v / (OUTSIDE + v.sum())


def revenue(s, utilities, r):
    return shares(utilities[s]) @ r[s]


def covariance(x, theta):
    p = shares(x @ theta)
    return x.T @ (np.diag(p) - np.outer(p, p)) @ x


def fit(rounds, ridge, theta):
    for _ in range(50):
        gradient = ridge @ theta + sum(x.T @ (shares(x @ theta) - y) for x, y in rounds)
        step = np.linalg.solve(ridge + sum(covariance(x, theta) for x, _ in rounds), gradient)
        theta = theta - step
        if np.abs(step).max() < 1e-9:
            return theta
    raise AssertionError("Newton's method did not converge")


def norms(x, matrix):
    return np.sqrt(np.diag(x @ np.linalg.inv(matrix) @ x.T))


def equation_7(s, utilities, w):
    p = shares(utilities[s])
    return np.sqrt(16 * p * (1 - p.sum()) * w[s] ** 2).sum() + ((4 * w[s]) ** 2).max(initial=0)


class Bins:
    """Each bin's rounds. A bin is refitted whenever it has changed."""

    def __init__(self, size, ridge):
        self.rounds, self.ridge = [[] for _ in range(size)], ridge
        self.theta = [np.zeros(D)] * size

    def add(self, index, x, y):
        self.rounds[index].append((x, y))
        self.theta[index] = fit(self.rounds[index], self.ridge, self.theta[index])

    def gram(self, index):
        return self.ridge + sum(x.T @ x for x, _ in self.rounds[index])

    def hessian(self, index, theta):
        return self.ridge + sum(covariance(x, theta) for x, _ in self.rounds[index])


def follow(env, agent, bins, step):
    """Check each offer against `step`, which may leave it open; return the bins joined."""
    obs, _ = env.reset(seed=0)
    joined = []
    for _ in range(T):
        x = obs["features"]
        offer, index = step(x, obs["revenues"] / obs["revenues"].max())
        action = sorted(agent.act(obs))
        assert agent.joins == index
        assert len(set(action)) == K if offer is None else action == sorted(offer)
        obs = env.step(action)[0]
        agent.update(obs)
        if index is not None:
            bins.add(index, x[action], np.array(action) == obs["choice"])
        joined.append(index)
    return joined


@pytest.mark.parametrize("name", ENVS)
@pytest.mark.parametrize(("levels", "stop"), [(9, 0.45), (4, 0.0)])
def test_sup_linear_mnl(name, levels, stop):
    env, radius, threshold, margin = make_env(name), 0.3, 5.0, 0.4
    options = {"radius": radius, "threshold": threshold, "margin": margin, "stop": stop}
    options |= {"levels": levels, "ridge": 0.5, "unit_free": False}
    options |= {"burn_in": 0.6} if name == "LinearMNL-v0" else {"burn_in": 9.0, "rounds": 3}
    agent = agents.make("sup-linear-mnl", env, refit="every", **options)
    bins = Bins(levels + 1, 0.5 * np.eye(D))

    def step(x, r):
        for index in range(levels + 1):
            if name == "LinearMNL-v0" and (lengths := norms(x, bins.gram(index))).max() > 0.6:
                return np.argsort(-lengths)[:K], index
            if name == "ContextualMNL-v0" and len(bins.rounds[index]) < 3:
                return None, index
        pilot, alive = bins.theta[0], SETS
        upper = x @ pilot + radius * norms(x, bins.hessian(0, pilot))
        for level in range(1, levels + 1):
            w = radius * norms(x, bins.hessian(level, pilot))
            widths = np.array([equation_7(s, x @ pilot, w) for s in alive])
            if len(wide := np.flatnonzero(widths > threshold / 2**level)):
                return max((alive[i] for i in wide), key=lambda s: revenue(s, upper, r)), level
            upper = x @ bins.theta[level] + w
            values = np.array([revenue(s, upper, r) for s in alive])
            if widths.max() <= stop or level == levels:
                return alive[values.argmax()], None
            alive = [alive[i] for i in np.flatnonzero(values >= values.max() - margin / 2**level)]

    assert {0, 2, 3, 4, None} <= set(follow(env, agent, bins, step))


@pytest.mark.parametrize("name", ENVS)
def test_supcb_mnl(name):
    env, radius, threshold, margin = make_env(name), 0.5, 2.0, 0.4
    options = {"radius": radius, "threshold": threshold, "margin": margin, "stop": 0.15}
    options |= {"rounds": 2, "burn_in": 9.0, "ridge": 0.5, "unit_free": False}
    agent = agents.make("supcb-mnl", env, refit="every", **options)
    levels = math.floor(math.log2(T) / 2)
    bins = Bins(levels + 1, 0.5 * np.eye(D))

    def step(x, r):
        for index in range(1, levels + 1):
            if len(bins.rounds[index]) < 2:
                return None, index
        alive, upper = SETS, np.zeros(N)
        for level in range(1, levels + 1):
            w = radius * norms(x, bins.gram(level))
            widths = np.array([2 * w[s].max(initial=0) for s in alive])
            wide = np.flatnonzero(widths > threshold / 2**level)
            if widths.max() > 0.15 and len(wide):
                return max((alive[i] for i in wide), key=lambda s: revenue(s, upper, r)), level
            upper = x @ bins.theta[level] + w
            values = np.array([revenue(s, upper, r) for s in alive])
            if widths.max() <= 0.15 or level == levels:
                return alive[values.argmax()], None
            alive = [alive[i] for i in np.flatnonzero(values >= values.max() - margin / 2**level)]

    assert {1, 2, 3, 4, None} <= set(follow(env, agent, bins, step))


@pytest.mark.parametrize("name", ENVS)
def test_sup_linear_mnl_fast(name):
    env, radius, boost, margin = make_env(name), 0.25, 4.0, 0.1
    options = {"radius": radius, "boost": boost, "margin": margin, "ridge": 0.5}
    agent = agents.make("sup-linear-mnl-fast", env, refit="every", **options)
    bins = Bins(len(agent.bins), None)
    hessians = np.zeros((len(agent.bins), D, D))
    eliminated, seen, sampled, clock = [], [], [0], count(1)

    def step(x, r):
        alive, upper, bounds, weights = SETS, np.zeros(N), [], []
        # The ridge takes its shape from a thinning sample of the catalogues.
        if (t := next(clock)) >= 1.4 * sampled[-1]:
            sampled.append(t)
            seen.extend(x)
            bins.ridge = 0.5 * D * np.transpose(seen) @ seen / len(seen)
        for level in range(1, len(agent.bins)):
            bins.theta[level] = fit(bins.rounds[level], bins.ridge, bins.theta[level])
            w, threshold = (
                radius * norms(x, bins.ridge + hessians[level]),
                2 / 2 ** ((level - 1) / 2),
            )
            offer = max(alive, key=lambda s: revenue(s, upper + boost * w, r))
            if equation_7(offer, upper, w) > threshold:
                hessians[level] += covariance(x[offer], bins.theta[level - 1])
                return offer, level
            bounds.append(x @ bins.theta[level] + w)
            weights.append(w**-2)
            upper = np.average(bounds, axis=0, weights=weights)
            tau = max(revenue(s, upper, r) for s in alive) - margin * threshold
            items = {i for s in alive if revenue(s, upper, r) >= tau for i in s if r[i] >= tau}
            alive = [s for s in alive if items.issuperset(s)]
            eliminated.append(N - len(items))

    assert len(set(follow(env, agent, bins, step))) >= 5
    assert max(eliminated) >= 2
