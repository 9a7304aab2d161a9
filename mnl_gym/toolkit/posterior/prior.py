"""A prior that ignores the features' units, and learns its own scales."""

from dataclasses import dataclass

import numpy as np

from mnl_gym.model.arrays import Floats
from mnl_gym.toolkit.posterior.laplace import Curvature, Gaussian, spread_evidence

#: The first guess at the variance of utilities across items, and the coefficients it is worth.
SPREAD, SPREAD_WEIGHT = 0.8, 4.0
#: The same for the further variance that goes with revenue, as far as the features can tell it.
TREND, TREND_WEIGHT = 0.16, 1.0
#: The first guess at that trend: an item that is 1% dearer sells this many percent less. Were it 0,
#: a very dear item would be expected to earn so much that no number of refusals could rule it out.
ELASTICITY = 1.0
#: The typical item's utility less that of buying nothing, where the features can express it.
LEVEL, LEVEL_DEVIATION = -2.0, 2.5
#: The standard deviations of the item effects that are weighed against each other.
EFFECT_SIZES = np.geomspace(0.02, 3.0, 24)
#: The effects are first guessed to have this variance, over one more than the number of features.
EFFECT_GUESS = 0.8


@dataclass
class _Part:
    """θ gains `root @ z`, where each entry of z is normal with one unknown variance."""

    guess: float
    weight: float
    variance: float
    root: Floats


class Prior:
    """θ is normal with this `mean` and `precision`, and each effect has the variance `spread`.

    Args:
        rows: `(n, d)` features that are typical of the catalogue.
        revenues: `(n,)` their revenues, or None.
        outside: the utility of buying nothing.
        dearness: whether θ has one more entry, for log revenue. Its mean is -1, at which every
            item would earn alike, and its variance is 1.
        item_effects: if false, `spread` stays next to 0.
    """

    def __init__(
        self,
        rows: Floats,
        revenues: Floats | None,
        outside: float,
        dearness: bool = False,
        item_effects: bool = True,
    ) -> None:
        none = np.zeros((rows.shape[1] + dearness, 0))
        self._slopes = _Part(SPREAD, SPREAD_WEIGHT, SPREAD, none)
        self._trend = _Part(TREND, TREND_WEIGHT, TREND, none)
        self._level = outside + LEVEL if outside > -np.inf else 0.0
        self._dearness, self._item_effects = dearness, item_effects
        self.rescale(rows, revenues)
        self.spread = self._mean_spread(np.zeros(len(EFFECT_SIZES)))

    def rescale(self, rows: Floats, revenues: Floats | None) -> None:
        """Take the features' units from these rows. The learned variances stay."""
        constant = constant_of(rows)
        root, varying = _unit_slopes(rows, constant)
        trend, dispersion = _revenue_trend(rows, revenues)
        elasticity = ELASTICITY / 2 if self._dearness else ELASTICITY  # dearness has its own guess
        padded = np.eye(len(constant) + self._dearness, len(constant))
        self._constant = padded @ constant
        self._slopes.root, self._trend.root = padded @ root, padded @ trend[:, None]
        self.mean: Floats = padded @ (self._level * constant - elasticity * dispersion * trend)
        self.mean[len(constant) :] = -1.0
        #: θ's covariance, if utilities had a variance of 1 across items
        self.unit: Floats = self._slopes.root @ self._slopes.root.T
        guess = np.sqrt(EFFECT_GUESS / (varying + 1))
        self._log_odds = -(np.log(EFFECT_SIZES / guess) ** 2) / 2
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
        inverse = np.linalg.inv(shape[0])[:, :-1] @ self.precision
        resolved = self.precision - inverse.T @ inverse
        pull = self.precision @ (theta - self.mean)
        for part in self._slopes, self._trend:
            squares = np.sum((part.variance * pull @ part.root) ** 2)
            determined = max(part.variance * np.sum(part.root * (resolved @ part.root)), 0.0)
            part.variance = (part.weight * part.guess + squares) / (part.weight + determined)
        self._assemble()

    def _mean_spread(self, log_evidence: Floats) -> float:
        if not self._item_effects:
            return 1e-12
        log_odds = log_evidence + self._log_odds
        return float(np.average(EFFECT_SIZES, weights=np.exp(log_odds - log_odds.max())) ** 2)

    def _assemble(self) -> None:
        covariance = LEVEL_DEVIATION**2 * np.outer(self._constant, self._constant)
        for part in self._slopes, self._trend:
            covariance += part.variance * part.root @ part.root.T
        if self._dearness:
            covariance[-1, -1] = 1.0
        size = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        self.precision: Floats = np.linalg.inv(covariance / size) / size


def _unit_slopes(rows: Floats, constant: Floats) -> tuple[Floats, int]:
    """R such that θ = R z, for a standard normal z, spreads the utilities with a variance of 1.

    Each feature that varies explains an equal share, and none moves the typical item's utility.
    Also returns how many vary.
    """
    gaps = np.abs(rows - np.median(rows, axis=0) * constant.any())
    steps = np.array([np.median(gap[gap > 0]) if gap.any() else np.inf for gap in gaps.T])
    varies = np.isfinite(steps)
    # A few far items must not set the scale, or the prior would call all the others alike.
    distance = np.sum((gaps / steps) ** 2, axis=1)
    usual = rows[distance <= np.quantile(distance, 0.9)]
    centre = usual.mean(axis=0) * constant.any()
    deviation = np.sqrt(np.mean((usual - centre) ** 2, axis=0))
    scale = np.where(varies, np.maximum(deviation, steps / 2), _sizes(rows))
    root = np.diag(1 / scale) / np.sqrt(np.sum(varies * (deviation / scale) ** 2) or 1.0)
    return root - np.outer(constant, centre @ root), int(varies.sum())


def _revenue_trend(rows: Floats, revenues: Floats | None) -> tuple[Floats, float]:
    """The θ that best predicts standardised revenue, and revenue's deviation over its mean."""
    if revenues is not None:
        ordinary = revenues <= 2 * np.quantile(revenues, 0.9)
        if np.ptp(own := revenues[ordinary]) > 0:
            return _nearest(rows[ordinary], (own - own.mean()) / own.std()), own.std() / own.mean()
    return np.zeros(rows.shape[1]), 0.0


def constant_of(rows: Floats) -> Floats:
    """A θ that gives every row a utility of 1, or zeros if there is none."""
    # Of several constant columns, such as 1 and today's date, the one nearest 1 is the intercept.
    if len(steady := np.flatnonzero((rows == rows[0]).all(axis=0) & (rows[0] != 0))):
        column = steady[np.abs(np.log(np.abs(rows[0, steady]))).argmin()]
        return np.where(np.arange(rows.shape[1]) == column, 1 / rows[0, column], 0.0)
    theta = _nearest(rows, np.ones(len(rows)))
    theta[np.abs(theta) * _sizes(rows) < 1e-6] = 0.0
    return theta if np.allclose(rows @ theta, 1.0) else np.zeros(len(theta))


def centring(rows: Floats) -> Floats:
    """A matrix B such that `rows @ B` has no offsets that an intercept could take over.

    An offset as large as a date would otherwise drown its feature's curvature in rounding.
    """
    constant = constant_of(rows)
    offsets: Floats = np.median(rows, axis=0) * (constant == 0)
    return np.eye(len(constant)) - np.outer(constant, offsets)


def _nearest(rows: Floats, utilities: Floats) -> Floats:
    sizes = _sizes(rows)
    return np.asarray(np.linalg.lstsq(rows / sizes, utilities, rcond=None)[0] / sizes)


def _sizes(rows: Floats) -> Floats:
    sizes = np.sqrt(np.mean(rows**2, axis=0))
    return np.where(sizes > 0, sizes, 1.0)
