"""`lcb-mle-v2`: Han, Blanchet and Zhou, Proposition 2 and Lemma 9.

Algorithm 1 with each item's least utility over the gradient-norm set (26). It needs no burn-in,
and its guarantee pays √d for that.

Assumes: any logging policy, adaptive ones too; the theory constants need `theta_bound`.
Checked against: the paper.
Departures: the set is not convex, so each least utility is a local one. On a replay it refits
    once the customers have grown by `refit`, and for the last step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.offline.base import LinearAgent, LogSummary
from mnl_gym import Problem, Unsupported, confidence
from mnl_gym.model import newton_fit
from mnl_gym.toolkit import Floats, Refit, choose_constants, positive, probability, utility_bound

#: A refit passes over the data several times for each item, at d² a row.
MAX_ITEMS, MAX_DIM = 1_000, 100


@dataclass(frozen=True)
class Constants:
    radius: float | None  #: the right-hand side of (26); None is 4 √(d(1 + W)) log(4Knd/δ)
    ridge: float  #: λ
    unit_free: bool  #: whether the ridge takes the features' shape
    radius_scale: float = 1.0  #: multiplies the radius


def theory(problem: Problem) -> Constants:
    ridge = confidence.lemma9_ridge(problem.dim, utility_bound(problem))
    return Constants(radius=None, ridge=ridge, unit_free=False)


TUNED = Constants(radius=3.0, ridge=0.3, unit_free=True)
GRID = {"radius": (2.0, 3.0, 4.5), "ridge": (0.1, 0.3, 1.0)}


class LcbMleV2(LinearAgent):
    """Item-wise pessimism over the gradient-norm set."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = 2.0,
        delta: float = confidence.DELTA,
        **overrides: Any,
    ) -> None:
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: theory(problem))
        super().__init__(problem, refit, c.unit_free)
        if problem.n_items > MAX_ITEMS or problem.dim > MAX_DIM:
            raise Unsupported(
                f"this agent solves a programme for each item, so it serves at most {MAX_ITEMS:,} "
                f"items and {MAX_DIM} features, not {problem.n_items:,} and {problem.dim:,}"
            )
        positive("ridge", c.ridge)
        self._delta = probability("delta", delta)

    def _learn(self, evidence: LogSummary) -> None:
        p, c, data = self._problem, self.constants, evidence.data
        if c.unit_free:
            ridge = confidence.weak_ridge(data, c.ridge)
        else:
            ridge = c.ridge * p.feature_bound**2 * np.eye(p.dim)
        if (radius := c.radius) is None:
            n, bound = data.visits.sum(), utility_bound(p)
            radius = confidence.lemma9_radius(n, p.dim, p.capacity, bound, self._delta)
        self._mean = newton_fit(data, ridge, np.zeros(p.dim))[0]
        self.region = confidence.GradientSet(self._mean, c.radius_scale * radius, data, ridge)

    def _utilities(self, evidence: LogSummary, features: Floats) -> Floats:
        utilities, shown = np.full(len(features), -np.inf), evidence.shown(features)
        utilities[shown] = self.region.lower(features[shown])
        return utilities
