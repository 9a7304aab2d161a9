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
from typing import Any

import numpy as np

from agents.shared.estimate import REFIT, RunningEstimate
from agents.shared.history import shown_features
from agents.shared.lemma9 import Constants, require_searchable, set_radius, theory
from agents.shared.setup import Refit, choose_constants, growth_factor, require_online
from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.assortment import optimum
from mnl_gym.model.jit import kernel
from mnl_gym.model.linalg import cholesky, dot, matvec, solve, widths
from mnl_gym.model.regions import GradientSet
from mnl_gym.model.rules import at_most

ANCHORS = 32

# Theory: λ = √(d/W), and a radius of 4 √(d(1 + W)) log(4KtdT).
TUNED = Constants(radius=1.5, ridge=0.3, unit_free=True)
GRID = {"radius": (1.0, 1.5, 2.2, 3.0), "ridge": (0.1, 0.3, 1.0, 3.0)}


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
        require_searchable(problem)
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        self._problem, self._outside = problem, math.log(problem.outside_weight)
        self._growth, self._due = growth_factor(refit), 0.0
        self._estimate = RunningEstimate(problem, c.ridge, c.unit_free, min(REFIT, self._growth))
        self._all_items = problem.fixed_design or self._growth == 1

    def act(self, obs: Observation) -> Ints:
        estimate, features = self._estimate, obs["features"]
        estimate.observe(features)
        if estimate.history.customers >= self._due:
            self._search(features if self._all_items else features[:ANCHORS])
        reach = self._reach
        if not self._all_items:
            reach = reach[_most_correlated(features, self._anchors)]
        utilities = _optimistic(features, estimate.theta, estimate.hessian, reach)
        return optimum(
            utilities, obs["revenues"], at_most(self._problem.capacity), self._outside, 0.0
        )

    def update(self, obs: Observation) -> None:
        self._estimate.add(shown_features(obs), obs["chosen_slot"])

    def _search(self, features: Floats) -> None:
        """Find how many standard errors above its estimate the set reaches, for each row."""
        problem, estimate = self._problem, self._estimate
        estimate.refit()
        customers, theta = estimate.history.customers, estimate.theta
        radius = set_radius(problem, self.constants, customers, 1 / problem.horizon)
        greatest = GradientSet(theta, radius, estimate.history.data, estimate.ridge).upper(features)
        factor = cholesky(estimate.hessian)
        errors = widths(factor, features)
        blank = errors == 0  # a zero row, which says nothing of the set
        errors[blank] = 1.0
        self._reach: Floats = np.where(blank, radius, (greatest - features @ theta) / errors)
        self._anchors = np.array([solve(factor, x) for x in features]) / errors[:, None]
        self._due = max(self._growth * customers, 1.0)


@kernel
def _optimistic(features: Floats, theta: Floats, hessian: Floats, reach: Floats) -> Floats:
    utilities, errors = matvec(features, theta), widths(cholesky(hessian), features)
    for i in range(len(utilities)):
        utilities[i] += reach[i] * errors[i]
    return utilities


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
