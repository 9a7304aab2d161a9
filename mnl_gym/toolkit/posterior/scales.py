"""What a catalogue says of its features: their intercept, units, skew and ties to each other."""

import numpy as np
from scipy.special import ndtri

from mnl_gym.model.arrays import Bools, Floats

#: A feature with this many values is skewed if it correlates less than this with its normal scores.
MANY_VALUES, SKEWED = 10, 0.9
#: Whitening adds this to the variance in each direction, so that near copies are not pulled apart.
LEAST_VARIANCE = 0.1


def unit_slopes(rows: Floats, constant: Floats) -> tuple[Floats, int]:
    """R such that θ = R z, for a standard normal z, spreads the utilities with a variance of 1.

    Each feature that varies explains an equal share, and none moves the typical item's utility.
    Also returns how many vary.
    """
    gaps = np.abs(rows - np.median(rows, axis=0) * constant.any())
    steps = np.array([np.median(gap[gap > 0]) if gap.any() else np.inf for gap in gaps.T])
    varies = np.isfinite(steps)
    usual = rows[_usual(gaps / steps)]
    centre = usual.mean(axis=0) * constant.any()
    deviation = np.sqrt(np.mean((usual - centre) ** 2, axis=0))
    scale = np.where(varies, np.maximum(deviation, steps / 2), _sizes(rows))
    root = np.diag(1 / scale) / np.sqrt(np.sum(varies * (deviation / scale) ** 2) or 1.0)
    return root - np.outer(constant, centre @ root), int(varies.sum())


def with_trade_offs(root: Floats, rows: Floats) -> Floats:
    """`root`, with more room for the slopes of features that go together.

    Better items cost more, so large slopes on price and quality may nearly cancel. The features are
    whitened, so that what differs between them matters about as much as what they share.
    """
    scores = rows @ root
    scores = scores[_usual(scores - np.median(scores, axis=0))]
    varies = np.ptp(scores, axis=0) > 1e-9
    scores = (scores - scores.mean(axis=0))[:, varies]
    scores /= np.linalg.norm(scores, axis=0)
    variances, axes = np.linalg.eigh(scores.T @ scores)
    stretch = np.sqrt((1 + LEAST_VARIANCE) / (variances + LEAST_VARIANCE))
    wider = root.copy()
    wider[:, varies] = root[:, varies] @ (axes * stretch) @ axes.T
    return wider


def ranks_of_skewed(rows: Floats) -> list[Floats]:
    """Normal scores for each skewed feature, such as a count of reviews.

    Its few largest values would otherwise set its slope, and hide what it says of the other items.
    """
    found = []
    for feature in rows.T:
        values, places, counts = np.unique(feature, return_inverse=True, return_counts=True)
        scores = ndtri((counts.cumsum() - counts / 2) / len(feature))[places]
        if len(values) >= MANY_VALUES and np.corrcoef(feature, scores)[0, 1] < SKEWED:
            found.append(scores)
    return found


def revenue_trend(rows: Floats, revenues: Floats | None) -> tuple[Floats, float]:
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


def likeness(first: Floats, second: Floats) -> float:
    """The correlation of two catalogues, on average over the features that vary in both."""
    a, b = first - first.mean(axis=0), second - second.mean(axis=0)
    varies = (np.ptp(first, axis=0) > 0) & (np.ptp(second, axis=0) > 0)
    sizes = np.sqrt(np.sum(a**2, axis=0) * np.sum(b**2, axis=0))
    return float(np.mean(np.sum(a * b, axis=0)[varies] / sizes[varies])) if varies.any() else 1.0


def _usual(gaps: Floats) -> Bools:
    """Leaves out a few far items, beside which all the others would look alike."""
    distance = np.sum(gaps**2, axis=1)
    return np.asarray(distance <= np.quantile(distance, 0.9))


def _nearest(rows: Floats, utilities: Floats) -> Floats:
    sizes = _sizes(rows)
    return np.asarray(np.linalg.lstsq(rows / sizes, utilities, rcond=None)[0] / sizes)


def _sizes(rows: Floats) -> Floats:
    sizes = np.sqrt(np.mean(rows**2, axis=0))
    return np.where(sizes > 0, sizes, 1.0)
