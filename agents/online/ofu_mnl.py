"""`ofu-mnl`: Perivier and Goyal (2022), "Dynamic pricing and assortment under a contextual MNL
demand", Algorithm 2, for any revenues as in Han, Blanchet and Zhou's Appendix E.5.

Each item takes its greatest utility over the gradient-norm set (26), and the offer is the best
assortment for those utilities.

Assumes: any contexts; the theory constants need `theta_bound`.
Checked against: Han, Blanchet and Zhou's Lemma 9 and Appendix E.5, with δ = 1/T.
Departures: the set is not convex, so each greatest utility is a local one. It is searched only
    once the customers have grown by `refit`. In between, the estimate and its Hessian follow every
    customer, and an item stays as many standard errors above its estimate as the search found. If
    features change, a search covers `ANCHORS` items, and a later item copies the one whose utility
    is most correlated with its own. `refit="every"` searches for every item in every round.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mnl_gym import Observation, Problem, Unsupported, confidence
from mnl_gym.toolkit import (
    REFIT,
    Estimate,
    Floats,
    Ints,
    Refit,
    Rules,
    Units,
    choose_constants,
    growth_factor,
    require_online,
    utility_bound,
)
from mnl_gym.toolkit.kernels import cholesky, dot, kernel, matvec, optimum, solve, widths

#: A search passes over the data several times for each item, at d² a row.
MAX_ITEMS, MAX_DIM = 1_000, 100
ANCHORS = 32


@dataclass(frozen=True)
class Constants:
    radius: float | None  #: the right-hand side of (26); None is 4 √(d(1 + W)) log(4KtdT)
    ridge: float  #: λ
    unit_free: bool  #: whether the ridge takes the catalogue's shape
    radius_scale: float = 1.0  #: multiplies the radius


def theory(problem: Problem) -> Constants:
    ridge = confidence.lemma9_ridge(problem.dim, utility_bound(problem))
    return Constants(radius=None, ridge=ridge, unit_free=False)


TUNED = Constants(radius=1.5, ridge=0.3, unit_free=True)
GRID = {"radius": (1.0, 1.5, 2.2), "ridge": (0.1, 0.3, 1.0)}


class OfuMnl:
    """Optimism over the gradient-norm set."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = 2.0,
        **overrides: Any,
    ) -> None:
        require_online(problem)
        if problem.n_items > MAX_ITEMS or problem.dim > MAX_DIM:
            raise Unsupported(
                f"this agent solves a programme for each item, so it serves at most {MAX_ITEMS:,} "
                f"items and {MAX_DIM} features, not {problem.n_items:,} and {problem.dim:,}"
            )
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        self._problem, self._growth, self._due = problem, growth_factor(refit), 0.0
        self.estimate = Estimate(Units(problem, c.unit_free), c.ridge, min(REFIT, self._growth))
        self._all_items = problem.fixed_design or self._growth == 1

    @property
    def theta(self) -> Floats:
        return self.estimate.theta

    def act(self, obs: Observation) -> Ints:
        estimate = self.estimate
        features, revenues, rules = estimate.units.catalogue(obs)
        if estimate.customers >= self._due or self._growth == 1:
            self._search(features if self._all_items else features[:ANCHORS])
        reach = self._reach
        if not self._all_items:
            reach = reach[_most_correlated(features, self._anchors)]
        outside = estimate.shop.outside
        return _offer(features, revenues, rules, outside, estimate.mean, estimate.hessian, reach)

    def update(self, obs: Observation) -> None:
        self.estimate.update(obs)

    def _radius(self) -> float:
        if self.constants.radius is not None:
            return self.constants.radius
        p, t = self._problem, self.estimate.customers
        return confidence.lemma9_radius(t, p.dim, p.capacity, utility_bound(p), 1 / p.horizon)

    def _search(self, features: Floats) -> None:
        """Find how many standard errors above its estimate the set reaches, for each row."""
        estimate, radius = self.estimate, self.constants.radius_scale * self._radius()
        gains = estimate.gradient_set(radius).upper(features) - features @ estimate.mean
        factor = cholesky(estimate.hessian)
        errors = widths(factor, features)
        blank = errors == 0  # a zero row, which says nothing of the set
        errors[blank] = 1.0
        self._reach: Floats = np.where(blank, radius, gains / errors)
        self._anchors = np.array([solve(factor, x) for x in features]) / errors[:, None]
        self._due = max(self._growth * estimate.customers, 1.0)


@kernel
def _offer(
    features: Floats,
    revenues: Floats,
    rules: Rules,
    outside: float,
    theta: Floats,
    hessian: Floats,
    reach: Floats,
) -> Ints:
    utilities, errors = matvec(features, theta), widths(cholesky(hessian), features)
    for i in range(len(utilities)):
        utilities[i] += reach[i] * errors[i]
    return optimum(utilities, revenues, rules, outside, 0.0)


@kernel
def _most_correlated(features: Floats, anchors: Floats) -> Ints:
    nearest = np.zeros(len(features), np.int64)
    for i in range(len(features)):
        best = -math.inf
        for k in range(len(anchors)):
            covariance = dot(features[i], anchors[k])
            if covariance > best:
                best, nearest[i] = covariance, k
    return nearest
