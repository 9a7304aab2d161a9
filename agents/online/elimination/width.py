"""How uncertain an assortment's revenue is."""

import math
from typing import NamedTuple

import numpy as np

from mnl_gym.toolkit import Floats, Ints
from mnl_gym.toolkit.kernels import kernel


class Width(NamedTuple):
    """W(S) = Σ shares / (1 + Σ weights) + max peaks, over the items of S."""

    shares: Floats
    weights: Floats
    peaks: Floats

    def of(self, items: Ints) -> float:
        return set_width(self.shares, self.weights, self.peaks, items)


def curvature_width(weights: Floats, w: Floats) -> Width:
    """Equation (7) of Han, Blanchet and Zhou, Σ 4 √(p_i p_0) w_i + max (4 w_i)².

    The probabilities are those of the attractions `weights`.
    """
    shares, peaks = curvature_terms(weights, w)
    return Width(shares, weights, peaks)


def widest_item(peaks: Floats) -> Width:
    """The width that is the largest of the items' own."""
    nothing = np.zeros(len(peaks))
    return Width(nothing, nothing, peaks)


@kernel
def attractions(utilities: Floats, outside: float) -> Floats:
    """Attractions relative to buying nothing, kept where their sums cannot overflow."""
    v = np.empty(len(utilities))
    for i in range(len(v)):
        v[i] = math.exp(min(utilities[i] - outside, 300.0))
    return v


@kernel
def curvature_terms(weights: Floats, w: Floats) -> tuple[Floats, Floats]:
    """The shares and peaks of `curvature_width`."""
    shares, peaks = np.empty(len(w)), np.empty(len(w))
    for i in range(len(w)):
        shares[i], peaks[i] = 4 * math.sqrt(weights[i]) * w[i], 16 * w[i] * w[i]
    return shares, peaks


@kernel
def set_width(shares: Floats, weights: Floats, peaks: Floats, items: Ints) -> float:
    """`Width.of`, for kernels."""
    share, weight, peak = 0.0, 1.0, 0.0
    for i in items:
        share += shares[i]
        weight += weights[i]
        peak = max(peak, peaks[i])
    return share / weight + peak
