"""`lcb-mle`: Han, Blanchet and Zhou, "Improved confidence regions and optimal algorithms for
online and offline linear MNL bandits", Algorithm 1 (LCB-LinearMNL).

Each item takes the lower end of a confidence interval for its utility, or attraction 0 if the log
never showed its features. The recommendation is the best assortment for those values.

Assumes: choices that are independent given the offers; Theorem 2 also needs the burn-in.
Checked against: the paper.
Departures: on a replay it refits once the customers have grown by `refit`, and for the last step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agents.offline.base import LinearAgent, LogSummary
from mnl_gym import Problem, confidence
from mnl_gym.toolkit import REFIT, Floats, Refit, choose_constants, probability, utility_bound

#: The regions that fix their own ridge, and need `theta_bound`.
BOUNDED_REGIONS: dict[str, Callable[..., confidence.Region]] = {
    "kappa": confidence.kappa_interval,
    "gradient-set": confidence.gradient_set,
    "mirror": confidence.mirror_ellipsoid,
}
REGIONS = ("tuned", "theorem1", *BOUNDED_REGIONS)


@dataclass(frozen=True)
class Constants:
    #: A name, or a function `region(log, delta)`.
    region: str | Callable[[LogSummary, float], confidence.Region]
    delta: float  #: δ
    ridge: float  #: λ, for the "tuned" and "theorem1" regions
    radius: float | None  #: None keeps the region's own; 0 gives the plain estimate
    radius_scale: float = 1.0  #: multiplies the radius


THEORY = Constants(region="theorem1", delta=confidence.DELTA, ridge=0.0, radius=None)
TUNED = Constants(region="tuned", delta=confidence.DELTA, ridge=confidence.RIDGE, radius=None)
GRID = {"delta": (0.01, 0.05, 0.25), "ridge": (0.01, 0.001, 0.1)}  # a tie goes to the first


class LcbMle(LinearAgent):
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
        self.constants = c = choose_constants(constants, overrides, TUNED, lambda: THEORY)
        super().__init__(problem, refit, unit_free=c.region == "tuned")
        probability("delta", c.delta)
        if not callable(c.region) and c.region not in REGIONS:
            raise ValueError(f"region must be a callable or one of {REGIONS}, not {c.region!r}")
        if c.region in BOUNDED_REGIONS or (c.region == "theorem1" and c.ridge):
            utility_bound(problem)  # refuses now if there is none

    def _learn(self, evidence: LogSummary) -> None:
        c, region = self.constants, self._region(evidence)  # line 2
        radius = region.radius if c.radius is None else float(c.radius)
        if (radius := c.radius_scale * radius) != region.radius:
            region = replace(region, radius=radius)
        self.region, self._mean = region, region.theta

    def _utilities(self, evidence: LogSummary, features: Floats) -> Floats:
        """Line 3: the logarithm of equation (3)."""
        region, shown = self.region, evidence.shown(features)
        if not isinstance(region, confidence.Band):  # Proposition 2's plug-in
            return np.where(shown, region.lower(features), -np.inf)
        estimates, errors = features @ region.theta, region.errors(features)
        n_shown = int(np.count_nonzero(evidence.seen))
        return confidence.lcb_utilities(estimates, errors, n_shown, shown, region.radius)

    def _region(self, evidence: LogSummary) -> confidence.Region:
        c, bound = self.constants, self._problem.theta_bound
        if callable(c.region):
            return c.region(evidence, c.delta)
        if c.region == "tuned":
            shown, ridge = np.count_nonzero(evidence.seen), c.ridge or confidence.VANISHING_RIDGE
            return confidence.tuned_interval(evidence, c.delta, ridge=ridge, n_bounds=int(shown))
        if c.region == "theorem1":
            return confidence.theorem1_interval(evidence, c.delta, ridge=c.ridge, theta_bound=bound)
        return BOUNDED_REGIONS[c.region](evidence, c.delta, theta_bound=bound)
