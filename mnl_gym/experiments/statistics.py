"""Means over seeds, with intervals."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from mnl_gym.model.arrays import Floats

Interval = tuple[float, float]

METHOD = "95% Student's t intervals for the mean over seeds"


def standard_error(samples: Floats) -> Floats:
    """Of the mean along the first axis; NaN for a single sample."""
    if len(samples) < 2:
        return np.full(samples.shape[1:], np.nan)
    return np.asarray(samples.std(axis=0, ddof=1) / np.sqrt(len(samples)))


def half_width(samples: Floats) -> Floats:
    """Half the 95% interval for the mean along the first axis; NaN for a single sample."""
    return np.asarray(stdtrit(len(samples) - 1, 0.975) * standard_error(samples))


def estimate(samples: ArrayLike) -> tuple[float | None, Interval | None]:
    """The mean and its interval, each None where there are too few samples."""
    values = np.asarray(samples, dtype=np.float64)
    if len(values) == 0:
        return None, None
    mean, half = float(values.mean()), float(half_width(values))
    return mean, (mean - half, mean + half) if len(values) > 1 else None
