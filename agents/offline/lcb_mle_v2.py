"""`lcb-mle-v2`: Han, Blanchet and Zhou, Proposition 2 and Lemma 9.

Algorithm 1 with each item's least utility over the gradient-norm set (26). It needs no burn-in,
and its guarantee pays √d for that.

Assumes: any logging policy, adaptive ones too; the theory constants need `theta_bound`.
Checked against: the paper.
Departures: the set is not convex, so each least utility is a local one. On a replay it refits
    once the customers have grown by `refit`, and for the last step.
"""

from typing import Any

import numpy as np

from agents.offline.base import Evidence, OfflineAgent
from agents.shared.lemma9 import Constants, require_searchable, set_radius, theory
from agents.shared.setup import Refit, choose_constants
from mnl_gym.agent import Problem
from mnl_gym.model.arrays import Floats, positive, probability
from mnl_gym.model.pessimism import DELTA, estimate, weak_ridge
from mnl_gym.model.regions import GradientSet

# Theory: λ = √(d/W), and a radius of 4 √(d(1 + W)) log(4Knd/δ).
TUNED = Constants(radius=2.0, ridge=0.1, unit_free=True)
GRID = {"radius": (1.0, 2.0, 3.0, 4.5), "ridge": (0.01, 0.1, 0.3, 1.0)}


class LcbMleV2(OfflineAgent):
    """Item-wise pessimism over the gradient-norm set."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = 2.0,
        delta: float = DELTA,
        **overrides: Any,
    ) -> None:
        super().__init__(problem, refit)
        require_searchable(problem)
        self.constants = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        positive("ridge", self.constants.ridge)
        self._delta = probability("delta", delta)

    def _learn(self, evidence: Evidence) -> None:
        problem, c, data = self._problem, self.constants, evidence.data
        if c.unit_free:
            ridge = weak_ridge(data, c.ridge)
        else:
            ridge = c.ridge * problem.feature_bound**2 * np.eye(problem.dim)
        radius = set_radius(problem, c, data.visits.sum(), self._delta)
        self.region = GradientSet(estimate(data, ridge).theta, radius, data, ridge)

    def _utilities(self, evidence: Evidence, features: Floats) -> Floats:
        utilities, shown = np.full(len(features), -np.inf), evidence.shown(features)
        utilities[shown] = self.region.lower(features[shown])
        return utilities
