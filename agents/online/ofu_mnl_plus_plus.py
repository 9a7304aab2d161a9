"""`ofu-mnl++`: Lee and Oh (2025), "Improved online confidence bounds for MNL bandits".

Two mirror-descent states. Warm-up rounds offer one item and shrink an ellipsoid around θ. Planning
rounds offer the optimistic assortment and keep their own estimate inside that ellipsoid. That frees
their step size from the bound B on θ, and with it the part of the radius that grows with t. The
other part, 2B√λ, stays, and is most of the published radius at any horizon that can be run.
`warm_up=False` is Theorem 1's update in every round. Comments give the slides' line numbers.

Assumes: any contexts; theory constants need `theta_bound`.
Checked against: the authors' ICML slides, for the steps. The slides omit the constants, which are
    unchecked; a simulation tests the ellipsoid's coverage.
Departures: tuned, line 4's threshold is a constant and not 1 / (6√2 ζ), and ζ is a scaled χ²
    quantile. Without a `theta_bound`, ζ takes B from the warm-up's sales, and doubles B if the
    planning estimate keeps meeting the ellipsoid's edge. Under any constants, a warm-up offer whose
    outcome is still to come counts towards line 4's widths.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv, chdtri, logit

from agents.online.mechanisms import check_warm_up
from mnl_gym import Observation, Problem, confidence
from mnl_gym.toolkit import (
    Floats,
    Ints,
    MirrorDescent,
    Rules,
    Units,
    choose_constants,
    probability,
    require_online,
    utility_bound,
)
from mnl_gym.toolkit.kernels import add_round, cholesky, fits, kernel, optimistic_offer, widths


@dataclass(frozen=True)
class Constants:
    radius: float | None  #: β; None follows the published schedule
    step_size: float  #: η
    ridge: float  #: λ
    warm_radius: float | None  #: ζ; None follows `delta`
    warm_step_size: float
    warm_ridge: float
    threshold: float | None  #: the width that calls for a warm-up round; None is 1 / (6√2 ζ)
    bound: float  #: B, the radius of the ball that holds the warm-up estimate
    delta: float  #: the chance that an ellipsoid misses θ
    chi_square: bool  #: whether ζ takes a χ² quantile at `delta`, or the published schedule
    unit_free: bool  #: whether the ridges and the ball take the catalogue's shape
    radius_scale: float = 1.0  #: multiplies β, and ζ's published schedule


def theory(problem: Problem, warm_up: bool) -> Constants:
    bound = utility_bound(problem)
    warm_step_size, warm_ridge = confidence.every_round_constants(problem.dim, bound)
    return Constants(
        radius=None,
        step_size=1.0 if warm_up else warm_step_size,
        ridge=144.0 * problem.dim if warm_up else warm_ridge,
        warm_radius=None,
        warm_step_size=warm_step_size,
        warm_ridge=warm_ridge,
        threshold=None,
        bound=bound,
        delta=0.05,
        chi_square=False,
        unit_free=False,
    )


# Under a warm ridge of 1 a typical item starts with a width of 1, so a threshold below 1 calls for
# a warm-up in every run. That is why the grid leaves the warm-up's constants alone.
TUNED = Constants(
    radius=1.4,
    step_size=1.5,
    ridge=0.1,
    warm_radius=None,
    warm_step_size=1.0,
    warm_ridge=1.0,
    threshold=0.9,
    bound=100.0,
    delta=0.05,
    chi_square=True,
    unit_free=True,
)
GRID = {"radius": (1.0, 1.4, 2.0), "ridge": (0.03, 0.1, 0.3, 1.0)}

#: A guessed bound on θ doubles whenever the ellipsoid has stopped this many more planning steps.
PATIENCE = 20


class OfuMnlPlusPlus:
    """Optimism around a mirror-descent estimate that an adaptive warm-up confines.

    Args:
        problem: what the seller knows.
        seed: unused, as this agent draws nothing.
        constants: "tuned" or "theory".
        warm_up: False makes every round a planning round, projected onto the ball.
        **overrides: any of `Constants`.
    """

    grid, grid_check = GRID, staticmethod(check_warm_up)

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        constants: str = "tuned",
        warm_up: bool = True,
        **overrides: Any,
    ) -> None:
        require_online(problem)
        c = choose_constants(constants, overrides, TUNED, lambda: theory(problem, warm_up))
        probability("delta", c.delta)
        self.constants, self._problem, self._warm_up = c, problem, warm_up
        self._units = units = Units(problem, c.unit_free)
        self.planner = MirrorDescent(units, c.ridge, c.step_size, c.bound)  # line 1
        self.warmer = MirrorDescent(units, c.warm_ridge, c.warm_step_size, c.bound)
        self._awaited: list[tuple[int, Floats]] = []  # warm-up offers that have no outcome yet
        self._ceiling = math.inf  # no item can be wider until H^w changes, which spares line 4
        self._sales = 0  # in the warm-up
        self._stated = _stated_bound(units)
        units.watch(self._follow_units)

    def act(self, obs: Observation) -> Ints:
        c, planner = self.constants, self.planner
        features, revenues, rules = self._units.catalogue(obs)  # line 3

        if self._warm_up and self._too_wide(self._ceiling):
            item, width = _widest_item(features, rules, self._warm_hessian())
            if self._too_wide(width):  # line 4
                self._awaited.append((item, features[[item]]))
                return np.array([item])  # line 5
            if self._ceiling == math.inf:
                self._ceiling = self._widest_possible(width)

        radius = self._schedule(c.step_size, c.ridge) if c.radius is None else c.radius
        radius, outside = float(c.radius_scale * radius), self._units.shop.outside
        return optimistic_offer(  # line 10
            features, revenues, rules, outside, planner.mean, planner.hessian, radius
        )

    def update(self, obs: Observation) -> None:
        if self._awaited and self._answers_warm_up(obs):
            self.warmer.update(obs)  # line 6
            self._confine()  # line 7
        else:
            before = self.planner.projections
            self.planner.update(obs)  # line 11
            if self.constants.chi_square and self.planner.projections > before:
                self._confine()  # a guessed B may have doubled; otherwise line 12 changes nothing

    @property
    def theta(self) -> Floats:
        """The planning estimate, or the warm-up's until there has been a planning round."""
        return (self.planner if self.planner.customers else self.warmer).theta

    @property
    def warm_radius(self) -> float:
        """ζ_t, the radius of the ellipsoid around `warmer` that confines `planner`."""
        c = self.constants
        if c.warm_radius is not None:
            return c.warm_radius
        if not c.chi_square:
            return c.radius_scale * self._schedule(c.warm_step_size, c.warm_ridge)
        # Were the likelihood Gaussian, the squared error would be χ² for a θ from the ridge's
        # prior, whose λ‖θ‖² is about d. For a larger θ it would grow at most as λ‖θ‖² does.
        bound = min(c.bound, self._guessed_bound() if self._stated is None else self._stated)
        dim = self._problem.dim
        return math.sqrt(chdtri(dim, c.delta) * max(1.0, c.warm_ridge * bound**2 / dim))

    def _guessed_bound(self) -> float:
        """B, if utilities vary by 1 about a mean as far from 0 as the warm-up's sales allow."""
        rarer, commoner = sorted((self._sales, self.warmer.customers - self._sales))
        if not rarer:  # if nothing sold, or everything did, utilities may lie any distance from 0
            return math.inf
        least_share = betaincinv(rarer + 0.5, commoner + 0.5, self.constants.delta / 2)  # Jeffreys
        doublings = min(self.planner.projections // PATIENCE, 60)
        return math.sqrt(self._problem.dim * (1 + logit(least_share) ** 2)) * 2.0**doublings

    def _too_wide(self, width: float) -> bool:
        if (threshold := self.constants.threshold) is None:
            return 6 * math.sqrt(2) * self.warm_radius * width >= 1
        return width >= threshold and width > 0

    def _confine(self) -> None:
        self._ceiling = math.inf
        if self.warmer.customers:
            self.planner.confine(self.warmer, self.warm_radius)

    def _schedule(self, step_size: float, ridge: float) -> float:
        c, t = self.constants, self.planner.customers + self.warmer.customers + 1
        return confidence.radius_2025(t, self._problem.dim, c.bound, step_size, ridge, c.delta)

    def _warm_hessian(self) -> Floats:
        """H^w, with what the awaited outcomes will add."""
        hessian = self.warmer.hessian.copy() if self._awaited else self.warmer.hessian
        for _, shown in self._awaited:
            add_round(hessian, 1.0, shown, 0, self.warmer.mean, self._units.shop.outside)
        return hessian

    def _widest_possible(self, widest_now: float) -> float:
        """A bound on the width of any item in a later round."""
        if self._problem.fixed_design and not self._problem.availability:
            return widest_now
        least = _eigenvalues(self._units, self.warmer.hessian)[0]
        return self._problem.feature_bound / math.sqrt(max(least, 1e-300))

    def _answers_warm_up(self, obs: Observation) -> bool:
        """Whether this outcome is a warm-up offer's. If so, stop awaiting it, and count a sale."""
        items, _, slot = self._units.shop.customer(obs)
        for place, (item, _) in enumerate(self._awaited):
            if items.tolist() == [item]:
                del self._awaited[place]
                self._sales += slot == 0
                return True
        return False

    def _follow_units(self) -> None:
        """ζ depends on the units' metric, which has just changed."""
        self._stated = _stated_bound(self._units)
        self._confine()


def _stated_bound(units: Units) -> float | None:
    """How far `theta_bound` lets θ lie from the units' centre, in the norm of their metric."""
    if (bound := units.problem.theta_bound) is None:
        return None
    stretch = _eigenvalues(units, units.metric)[-1]
    return bound * math.sqrt(stretch) + math.sqrt(units.centre @ units.metric @ units.centre)


def _eigenvalues(units: Units, matrix: Floats) -> Floats:
    """Those of a matrix in the units' coordinates, once it is written for the user's features.

    The problem's bounds are on those features. Eigenvalues that rounding could explain become 0.
    """
    from_user = np.linalg.inv(np.array([units.coefficients(row) for row in np.eye(len(matrix))]))
    values = np.linalg.eigvalsh(from_user @ matrix @ from_user.T)
    return np.where(values > 1e-9 * values[-1], values, 0.0)


@kernel
def _widest_item(features: Floats, rules: Rules, matrix: Floats) -> tuple[int, float]:
    """Of the items that can be offered, the one with the largest norm in `matrix`⁻¹."""
    item, width, nothing = 0, 0.0, np.empty(0, np.int64)
    for i, candidate in enumerate(widths(cholesky(matrix), features)):
        if candidate > width and fits(i, nothing, rules):
            item, width = i, candidate
    return item, width
