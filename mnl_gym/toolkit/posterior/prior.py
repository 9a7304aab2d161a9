"""A prior that ignores the features' units, and learns its own scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from mnl_gym.model.arrays import Floats
from mnl_gym.toolkit.posterior.laplace import Curvature, Gaussian, spread_evidence
from mnl_gym.toolkit.posterior.scales import (
    constant_of,
    revenue_trend,
    unit_slopes,
    with_trade_offs,
)

#: How many coefficients the first guesses at `slopes` and `trend` are worth.
SLOPES_WEIGHT, TREND_WEIGHT = 4.0, 1.0
#: The typical item's utility less that of buying nothing, where the features can express it.
LEVEL, LEVEL_DEVIATION = -2.0, 2.5
#: When tastes change, that level moves this much for each unit that the items move apart.
LEVEL_MOVE = 0.4
#: The standard deviations of the item effects that are weighed against each other.
EFFECT_SIZES = np.geomspace(0.02, 3.0, 24)


class Guesses(NamedTuple):
    """What is thought of a shop before its first customer."""

    slopes: float = 0.8  #: the variance of utilities across items that the features explain
    per_feature: float = 0.0  #: or this for each feature, up to 1 in all, if that is more
    trade_offs: bool = False  #: whether features that go together may have slopes that cancel
    trend: float = 0.16  #: the further variance that goes with revenue, as far as they tell it
    #: An item that is 1% dearer sells this many percent less. Were it 0, a very dear item would be
    #: expected to earn so much that no number of refusals could rule it out.
    elasticity: float = 1.0
    effects: float = 0.8  #: the effects' variance, times the number of coefficients
    power: float = 1.0  #: `spread` is this power mean of the effects' possible sizes, squared


NEUTRAL = Guesses()


class Extra(NamedTuple):
    """The prior of coefficients that follow the features' own."""

    mean: float
    variance: float
    weight: float = 1e9  #: how many coefficients that guess at the variance is worth


@dataclass
class _Part:
    """θ gains `root @ z`, where each entry of z is normal with one unknown variance."""

    guess: float
    weight: float
    root: Floats

    def __post_init__(self) -> None:
        self.variance = self.guess


class Prior:
    """θ is normal with this `mean` and `precision`, and each effect has the variance `spread`.

    Args:
        rows: `(n, d)` features that are typical of the catalogue.
        revenues: `(n,)` their revenues, or None.
        outside: the utility of buying nothing.
        guesses: the scales to start from.
        extras: θ's further entries, as a prior and the number of entries that share it.
    """

    def __init__(
        self,
        rows: Floats,
        revenues: Floats | None,
        outside: float,
        guesses: Guesses = NEUTRAL,
        extras: Sequence[tuple[Extra, int]] = (),
    ) -> None:
        self._extra_means = [extra.mean for extra, count in extras for _ in range(count)]
        axes, start = np.eye(rows.shape[1] + len(self._extra_means)), rows.shape[1]
        varying = np.count_nonzero(np.ptp(rows, axis=0))
        explained = max(guesses.slopes, min(guesses.per_feature * varying, 1.0))
        self._slopes = _Part(explained, SLOPES_WEIGHT, axes[:, :0])
        self._trend = _Part(guesses.trend, TREND_WEIGHT, axes[:, :0])
        self._parts = [self._slopes, self._trend]
        for extra, count in extras:
            own, start = axes[:, start : start + count], start + count
            self._parts.append(_Part(extra.variance, extra.weight, own))
        self._level = outside + LEVEL if outside > -np.inf else 0.0
        self.guesses, self._padding = guesses, axes[:, : rows.shape[1]]
        self.rescale(rows, revenues)
        self.spread = self._mean_spread(np.zeros(len(EFFECT_SIZES)))

    def rescale(self, rows: Floats, revenues: Floats | None) -> None:
        """Take the features' units from these rows. The learned variances stay."""
        constant, padding = constant_of(rows), self._padding
        root, self._varying = unit_slopes(rows, constant)
        root = with_trade_offs(root, rows) if self.guesses.trade_offs else root
        trend, dispersion = revenue_trend(rows, revenues)
        self._constant = padding @ constant
        self._slopes.root, self._trend.root = padding @ root, padding @ trend[:, None]
        mean = self._level * constant - self.guesses.elasticity * dispersion * trend
        self.mean: Floats = np.append(mean, self._extra_means)
        moves = np.vstack((self._slopes.root.T, LEVEL_MOVE * self._constant))
        #: The ways in which tastes can change. One step of each spreads utilities by about 1.
        self.moves: Floats = moves[moves.any(axis=1)]
        self._assemble()

    def learn(self, theta: Floats, effects: Floats, curvature: Curvature, shape: Gaussian) -> None:
        """Move the variances towards those that the data favour, given the mode under this prior.

        `spread` becomes a posterior mean. The others take one step of MacKay's iteration: the sum
        of squared coefficients, over the number that the data have determined.
        """
        mixed = curvature[1]
        on_theta, on_effects = -effects @ mixed, -effects * (1 / self.spread + mixed[:, -1])
        self.spread = self._mean_spread(
            spread_evidence(curvature, self.precision, on_theta, on_effects, EFFECT_SIZES**2)
        )
        padded = np.pad(self.precision, ((0, 1), (0, 0)))
        inverse = solve_triangular(shape[0], padded, lower=True, check_finite=False)
        resolved = self.precision - inverse.T @ inverse
        pull = self.precision @ (theta - self.mean)
        for part in self._parts:
            squares = np.sum((part.variance * pull @ part.root) ** 2)
            determined = max(part.variance * np.sum(part.root * (resolved @ part.root)), 0.0)
            part.variance = (part.weight * part.guess + squares) / (part.weight + determined)
        self._assemble()

    def _mean_spread(self, log_evidence: Floats) -> float:
        if self.guesses.effects == 0:
            return 1e-12
        guess = np.sqrt(self.guesses.effects / (self._varying + max(len(self._extra_means), 1)))
        log_odds, power = log_evidence - np.log(EFFECT_SIZES / guess) ** 2 / 2, self.guesses.power
        weights = np.exp(log_odds - log_odds.max())
        return float(np.average(EFFECT_SIZES**power, weights=weights) ** (2 / power))

    def _assemble(self) -> None:
        covariance = LEVEL_DEVIATION**2 * np.outer(self._constant, self._constant)
        for part in self._parts:
            covariance += part.variance * part.root @ part.root.T
        size = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        self.precision: Floats = np.linalg.inv(covariance / size) / size
