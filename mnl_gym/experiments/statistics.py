"""Means over seeds, with 95% intervals. Seeds run along the first axis."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from mnl_gym.model.arrays import Floats

Interval = tuple[float, float]
#: A mean and its interval, each None where there are too few samples.
MeanAndInterval = tuple[float | None, Interval | None]

METHOD = (
    "95% Student's t intervals for the mean over seeds, on the log scale except for differences "
    "and where a run is negative"
)


def standard_error(samples: Floats) -> Floats:
    """NaN for a single sample."""
    if len(samples) < 2:
        return np.full(samples.shape[1:], np.nan)
    return np.asarray(samples.std(axis=0, ddof=1) / np.sqrt(len(samples)))


def half_width(samples: Floats) -> Floats:
    """Half of Student's t interval; NaN for a single sample."""
    return np.asarray(stdtrit(len(samples) - 1, 0.975) * standard_error(samples))


def band(samples: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, and the low and high ends of its interval.

    Regret is positive and skewed, so this is the t interval for the logarithm of the mean, by the
    delta method. Where a sample is negative, as under stock, it is the plain t interval.
    """
    mean, half = samples.mean(axis=0), half_width(samples)
    positive = (samples.min(axis=0) >= 0) & (mean > 0)
    factor = np.exp(half / np.where(positive, mean, np.inf))
    low = np.where(positive, mean / factor, mean - half)
    return mean, low, np.where(positive, mean * factor, mean + half)


def estimate(samples: ArrayLike) -> MeanAndInterval:
    """The mean of a measure, with the interval of `band`."""
    values = np.asarray(samples, dtype=np.float64)
    if len(values) == 0:
        return None, None
    mean, low, high = map(float, band(values))
    return mean, (low, high) if len(values) > 1 else None


def paired_difference(ours: Floats, theirs: Floats) -> MeanAndInterval:
    """The mean of `ours - theirs`, with the plain t interval."""
    mean, half = float(np.mean(ours - theirs)), float(half_width(ours - theirs))
    return mean, (mean - half, mean + half) if len(ours) > 1 else None
