"""`lcb-mle`: Han, Blanchet and Zhou, "Improved confidence regions and optimal algorithms for
online and offline linear MNL bandits", Algorithm 1 (LCB-LinearMNL).

Each item takes the lower end of a confidence interval for its utility, or attraction 0 if it was
never shown. The recommendation is the best assortment for those values.

Assumes: choices that are independent given the offers; Theorem 2 also needs the burn-in.
Checked against: the paper.
Departures: on a replay it refits once the customers have grown by `refit`, and for the last step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agents.offline.base import Evidence, OfflineAgent
from agents.shared.estimate import REFIT
from agents.shared.setup import Refit, choose_constants, require_small_dim, utility_bound
from mnl_gym.agent import Problem
from mnl_gym.model import confidence
from mnl_gym.model.arrays import Floats, probability
from mnl_gym.model.pessimism import DELTA, RIDGE, lcb_utilities

#: The regions that fix their own ridge, and need `theta_bound`.
BOUNDED_REGIONS: dict[str, Callable[..., confidence.Region]] = {
    "kappa": confidence.kappa_interval,
    "gradient-set": confidence.gradient_set,
    "mirror": confidence.mirror_ellipsoid,
}
REGIONS = ("tuned", "theorem1", *BOUNDED_REGIONS)


@dataclass(frozen=True)
class Constants:
    region: str | Callable[[Evidence, float], confidence.Region]  #: a name, or `region(log, delta)`
    delta: float  #: δ
    ridge: float  #: λ, for the "tuned" and "theorem1" regions
    radius: float | None  #: None keeps the region's own; 0 gives the plain estimate


THEORY = Constants(region="theorem1", delta=DELTA, ridge=0.0, radius=None)
TUNED = Constants(region="tuned", delta=DELTA, ridge=RIDGE, radius=None)
GRID = {"delta": (0.002, 0.01, 0.05, 0.25), "ridge": (0.001, 0.01, 0.1, 1.0)}


class LcbMle(OfflineAgent):
    """Item-wise pessimism around the maximum-likelihood estimate."""

    grid = GRID

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        refit: Refit = REFIT,
        **overrides: Any,
    ) -> None:
        super().__init__(problem, refit)
        require_small_dim(problem)
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: THEORY)
        probability("delta", c.delta)
        if not callable(c.region) and c.region not in REGIONS:
            raise ValueError(f"region must be a callable or one of {REGIONS}, not {c.region!r}")
        if c.region in BOUNDED_REGIONS or (c.region == "theorem1" and c.ridge):
            utility_bound(problem)  # refuses now if there is none

    def _learn(self, evidence: Evidence) -> None:
        region, radius = self._region(evidence), self.constants.radius
        self.region = region if radius is None else replace(region, radius=float(radius))

    def _utilities(self, evidence: Evidence, features: Floats) -> Floats:
        c, region, shown = self.constants, self.region, evidence.shown(features)
        if c.region != "tuned":
            return np.where(shown, region.lower(features), -np.inf)
        assert isinstance(region, confidence.Band)
        fitted, n_shown = (region.theta, region.matrix), int(np.count_nonzero(evidence.seen))
        return lcb_utilities(fitted, features, n_shown, shown, delta=c.delta, radius=c.radius)

    def _region(self, evidence: Evidence) -> confidence.Region:
        c, bound = self.constants, self._problem.theta_bound
        if callable(c.region):
            return c.region(evidence, c.delta)
        if c.region == "tuned":
            shown, ridge = np.count_nonzero(evidence.seen), c.ridge or confidence.VANISHING_RIDGE
            return confidence.tuned_interval(evidence, c.delta, ridge=ridge, n_bounds=int(shown))
        if c.region == "theorem1":
            return confidence.theorem1_interval(evidence, c.delta, ridge=c.ridge, theta_bound=bound)
        return BOUNDED_REGIONS[c.region](evidence, c.delta, theta_bound=bound)
