"""The problem-dependent quantities in the bounds of Han, Blanchet and Zhou, and of Lee and Oh."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import floats, positive, whole
from mnl_gym.model.assortment import best_assortment
from mnl_gym.model.choice import checked_items, choice_probabilities, outside_utility
from mnl_gym.model.pessimism import checked_estimate


def kappa(utilities: ArrayLike, capacity: int, outside_weight: float = 1.0) -> float:
    """κ of equation (2): the least p_i(S) p_0(S) over all assortments and their items.

    The minimum belongs to the least attractive item among the most attractive rivals or, when it
    can have none, perhaps to the most attractive item.

    Args:
        utilities: `(N,)` each item's utility.
        capacity: the most items in an assortment.
        outside_weight: the attraction of buying nothing.
    """
    u = np.sort(floats("utilities", utilities, 1))
    if len(u) == 0:
        raise ValueError("utilities must have at least one item")
    rivals = u[1:][::-1][: whole("capacity", capacity) - 1]
    shares = (choice_probabilities(s, outside_weight) for s in (np.append(u[0], rivals), u[-1:]))
    return min(float(p[0] * p[-1]) for p in shares)


def kappa_bound(utility_bound: float, capacity: int, outside_weight: float = 1.0) -> float:
    """A lower bound on κ when no utility exceeds `utility_bound` in size.

    Args:
        utility_bound: W, the bound on every utility.
        capacity: the most items in an assortment.
        outside_weight: the attraction of buying nothing.
    """
    bound = positive("utility_bound", utility_bound, or_zero=True)
    outside = outside_utility(outside_weight)
    log_total = np.logaddexp(outside, math.log(whole("capacity", capacity)) + bound)
    return math.exp(outside - bound - 2 * log_total)


def kappa_star(
    utilities: ArrayLike, revenues: ArrayLike, capacity: int, outside_weight: float = 1.0
) -> float:
    """κ* of Theorem 4: the sum of p_i p_0 over the best assortment.

    Args:
        utilities: `(N,)` each item's utility.
        revenues: `(N,)` what a sale of each earns.
        capacity: the most items in an assortment.
        outside_weight: the attraction of buying nothing.
    """
    u, r = checked_items(utilities, revenues)
    p = choice_probabilities(u[best_assortment(u, r, capacity, outside_weight)], outside_weight)
    return float(p[:-1].sum() * p[-1])


def reward_variance(
    utilities: ArrayLike, revenues: ArrayLike, outside_weight: float = 1.0
) -> float:
    """Lee and Oh's σ²: the variance of the revenue from offering exactly these items.

    Args:
        utilities: `(k,)` each item's utility.
        revenues: `(k,)` what a sale of each earns.
        outside_weight: the attraction of buying nothing.
    """
    u, r = checked_items(utilities, revenues)
    p, rewards = choice_probabilities(u, outside_weight), np.append(r, 0.0)
    return float(p @ (rewards - p @ rewards) ** 2)


def item_coverage(
    features: ArrayLike, theta: ArrayLike, hessian: ArrayLike, outside_weight: float = 1.0
) -> float:
    """Theorem 2's leading term for the assortment with these features: √Σ p_i p_0 ‖x_i‖²_{H⁻¹}.

    It is infinite if the log behind `hessian` says nothing about one of the items.

    Args:
        features: `(k, d)` the assortment's items.
        theta: `(d,)` the true coefficients.
        hessian: `(d, d)` H, of the log's negative log-likelihood at `theta`.
        outside_weight: the attraction of buying nothing.
    """
    x = floats("features", features, 2)
    taste, h = checked_estimate(theta, hessian, x.shape[1])
    p = choice_probabilities(x @ taste, outside_weight)
    solved = np.linalg.lstsq(h, x.T, rcond=None)[0]
    if not np.allclose(h @ solved, x.T, atol=1e-8 * np.abs(x).max(initial=0.0)):
        return math.inf
    return math.sqrt(p[-1] * p[:-1] @ np.einsum("ij,ji->i", x, solved))
