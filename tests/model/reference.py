"""Slow, obviously right versions of the model, for tests to compare against."""

from itertools import combinations

import numpy as np


def subsets(n_items, capacity):
    return [list(s) for k in range(capacity + 1) for s in combinations(range(n_items), k)]


def probabilities(utilities, outside_weight=1.0):
    """For the items, then for no purchase."""
    u = np.append(utilities, np.log(outside_weight))
    v = np.exp(u - u.max())
    return v / v.sum()


def revenue(utilities, revenues, items, outside_weight=1.0):
    return probabilities(utilities[items], outside_weight)[:-1] @ revenues[items]


def best_set(utilities, revenues, capacity, outside_weight=1.0):
    candidates = subsets(len(revenues), capacity)
    return max(candidates, key=lambda s: revenue(utilities, revenues, s, outside_weight))


def loss(shown, slot, theta, outside_weight=1.0):
    """One customer's negative log-likelihood; a slot past `shown` is no purchase."""
    u = np.append(shown @ theta, np.log(outside_weight))
    return np.logaddexp.reduce(u) - u[min(slot, len(shown))]


def gradient(shown, slot, theta, outside_weight=1.0):
    p = probabilities(shown @ theta, outside_weight)[:-1]
    return (p - (np.arange(len(shown)) == slot)) @ shown


def hessian(shown, theta, outside_weight=1.0):
    p = probabilities(shown @ theta, outside_weight)[:-1]
    return shown.T @ (np.diag(p) - np.outer(p, p)) @ shown


def ridge_fit(rounds, ridge):
    """The penalised estimate and Hessian for a list of (shown, slot), by damped Newton steps."""
    theta = np.zeros(len(ridge))
    for _ in range(200):
        g = ridge @ theta + sum(gradient(x, slot, theta) for x, slot in rounds)
        h = ridge + sum(hessian(x, theta) for x, _ in rounds)
        step = np.linalg.solve(h, g)
        if step @ g < 1e-18:
            break
        theta = theta - step / (1 + np.sqrt(step @ g))
    return theta, h


def nested(utilities, nests, scale, items):
    """Each offered item's chance under a nested logit: its nest's, times its share of the nest."""
    weights = {i: np.exp(utilities[i] / scale) for i in items}
    totals = {nests[i]: sum(weights[j] for j in items if nests[j] == nests[i]) for i in items}
    everything = 1 + sum(total**scale for total in totals.values())
    return np.array([totals[nests[i]] ** (scale - 1) * weights[i] / everything for i in items])
