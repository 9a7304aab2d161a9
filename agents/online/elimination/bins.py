"""Bins of rounds, one for each level of elimination (Auer 2002).

A round joins at most one bin. Whether it joins bin ℓ, and what it then offers, may depend on the
outcomes in earlier bins but on none in bin ℓ or later. That keeps a bin's outcomes independent
given its offers. A level must have its bin's outcomes before the next level makes an offer, so
these agents do not take late outcomes.
"""

import numpy as np

from mnl_gym import Problem, Unsupported
from mnl_gym.model import derivatives
from mnl_gym.toolkit import Estimate, Floats, Refit, Units, positive, whole
from mnl_gym.toolkit.kernels import add_round, add_scaled, cholesky, kernel, matvec, widths

#: Every bin keeps several d × d matrices.
MAX_DIM, MAX_LEVELS = 500, 200

#: The κ for which the tuned first phases are sized: p_i p_0 for four items as good as nothing.
TYPICAL_KAPPA = 0.04


class Bin:
    """Ψ_ℓ: some rounds, and the estimate from them alone. Features are in `units`' coordinates."""

    def __init__(self, units: Units, ridge: float, refit: Refit) -> None:
        self.estimate = Estimate(units, ridge, refit)
        self._curvature = np.zeros_like(self.estimate.gram)  # H at a pilot, without the ridge
        self._fills_once = stands_still(units.problem)

    def __len__(self) -> int:
        return self.estimate.customers

    def add(self, shown: Floats, slot: int, pilot: Floats | None = None) -> None:
        """Add a round and, if there is a pilot estimate, its Hessian there."""
        self.estimate.add(shown, slot)
        if pilot is not None:
            add_round(self._curvature, 1.0, shown, slot, pilot, self.estimate.shop.outside)

    def take_hessian_at(self, pilot: Floats) -> None:
        """Make H that of all the rounds so far, at a pilot estimate that has just been fitted."""
        self._curvature = derivatives(self.estimate.history.data, pilot)[2]

    def gram_widths(self, features: Floats) -> Floats:
        """Each item's norm in V⁻¹, where V is the ridge plus Σ xxᵀ."""
        return _widths(self.estimate.gram, self.estimate.ridge, features)

    def widths(self, features: Floats) -> Floats:
        """Each item's norm in H⁻¹, where H is the ridge plus the Hessian at the pilot."""
        return _widths(self._curvature, self.estimate.ridge, features)

    def utilities(self, features: Floats) -> Floats:
        """Each item's estimated utility, for a level that is letting a round pass."""
        if self._fills_once:
            self.estimate.refit()
        return matvec(features, self.estimate.mean)


def make_bins(units: Units, levels: int, ridge: float, refit: Refit) -> list[Bin]:
    """Bin 0, for a pilot estimate, and then one for each level."""
    if (dim := units.problem.dim) > MAX_DIM:
        raise Unsupported(f"this agent serves at most {MAX_DIM} features, not {dim:,}")
    if whole("levels", levels) > MAX_LEVELS:
        raise ValueError(f"levels may be at most {MAX_LEVELS}, not {levels:,}")
    return [Bin(units, ridge, refit) for _ in range(levels + 1)]


def stands_still(problem: Problem) -> bool:
    """Whether every round has the same catalogue.

    If so, a level that lets one round pass gets no more data, and lets every later round pass too.
    A round can then start at the level where the last one stopped.
    """
    return problem.fixed_design and not problem.availability


def checked_kappa(kappa: float) -> float:
    """The option `kappa`, a lower bound on a product of two probabilities that sum to at most 1."""
    if not 1e-50 < positive("kappa", kappa) <= 0.25:
        raise ValueError(f"kappa must be above 1e-50 and at most 1/4, not {kappa!r}")
    return float(kappa)


@kernel
def _widths(information: Floats, ridge: Floats, features: Floats) -> Floats:
    matrix = ridge.copy()
    add_scaled(matrix, 1.0, information)
    return widths(cholesky(matrix), features)
