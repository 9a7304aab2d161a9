"""MLE-UCB's index of an assortment, and the local search that maximises it.

An item has an attraction v, a revenue r in [0, 1], and features z that the information matrix has
whitened. A set's index is its revenue plus min(1, ω √λ), where λ is the largest eigenvalue of the
covariance of the chosen z. That is costly, so two upper bounds rule out most moves first.
"""

import math

import numpy as np

from mnl_gym.toolkit import Floats, Ints, Rules
from mnl_gym.toolkit.kernels import (
    cholesky,
    dot,
    fits,
    forward,
    kernel,
    matvec,
    sort_items,
    summing_kernel,
)


@kernel
def search(
    features: Floats,
    revenues: Floats,
    rules: Rules,
    outside: float,
    theta: Floats,
    information: Floats,
    radius: float,
    start: Ints,
) -> Ints:
    """Climb from `start` by the best swap, addition or deletion, until none gains."""
    n = len(revenues)
    # Item n is an empty slot, so that additions and deletions are swaps too.
    v, r, z = np.zeros(n + 1), np.zeros(n + 1), np.zeros((n + 1, len(theta)))
    squares, lower = np.zeros(n + 1), cholesky(information)
    for i, utility in enumerate(matvec(features, theta)):
        v[i], r[i] = math.exp(min(utility - outside, 200.0)), revenues[i]
        for a, value in enumerate(forward(lower, features[i])):
            z[i, a] = value
            squares[i] += value * value
    items, bounds = np.full(rules[0], n), np.empty((rules[0], n + 1))
    for k, item in enumerate(start):
        items[k] = item
    best = _index(items, v, r, z, radius, 0.0)
    while True:
        favourites = _trace_bounds(items, v, r, squares, radius, bounds)
        move_slot, move_item = -1, -1
        for _ in range(len(items)):  # the most promising slot first, so that the bar rises early
            slot = 0
            for k in range(len(items)):
                if bounds[k, favourites[k]] > bounds[slot, favourites[slot]]:
                    slot = k
            if bounds[slot, favourites[slot]] <= best:
                break
            item, best = _best_swap(
                items, slot, bounds[slot], favourites[slot], v, r, z, radius, rules, best
            )
            bounds[slot, favourites[slot]] = 0.0
            if item >= 0:
                move_slot, move_item = slot, item
        if move_slot < 0:
            sort_items(items)
            return items
        items[move_slot] = move_item


@summing_kernel
def _trace_bounds(
    items: Ints, v: Floats, r: Floats, squares: Floats, radius: float, out: Floats
) -> Ints:
    """Bound the index after each swap, by λ ≤ Σ p‖z‖², and return each slot's greatest's item."""
    favourites = np.zeros(len(items), np.int64)
    for slot in range(len(items)):
        total, earned, spread, bounds = 1.0, 0.0, 0.0, out[slot]
        for k, j in enumerate(items):
            if k != slot:
                total += v[j]
                earned += v[j] * r[j]
                spread += v[j] * squares[j]
        for i in range(len(v)):
            share = 1.0 / (total + v[i])
            bonus = radius * math.sqrt((spread + v[i] * squares[i]) * share)
            bounds[i] = (earned + v[i] * r[i]) * share + min(1.0, bonus)
        for j in items:
            if j < len(v) - 1:
                bounds[j] = 0.0  # it is in the set already
        greatest = 0.0
        for i in range(len(v)):
            if bounds[i] > greatest:
                favourites[slot], greatest = i, bounds[i]
    return favourites


@summing_kernel
def _best_swap(
    items: Ints,
    slot: int,
    bounds: Floats,
    favourite: int,
    v: Floats,
    r: Floats,
    z: Floats,
    radius: float,
    rules: Rules,
    bar: float,
) -> tuple[int, float]:
    """The allowed item for this slot with the highest index above `bar` (or -1), and the new bar.

    An item with the share q turns the others' covariance C into (1 − q)(C + q wwᵀ), where w is its
    z less their mean. Given ‖w‖, ‖C‖ and wᵀCw, the largest eigenvalue is greatest if w lies in the
    span of C's top eigenvector and its null space. That 2 × 2 problem is the second bound.
    """
    n, trial = len(v) - 1, items.copy()
    others, size = np.empty(len(items), np.int64), 0
    for k, j in enumerate(items):
        if k != slot and j < n:
            others[size] = j
            size += 1
    others = others[:size]
    total, earned, mean, rows = _moments(others, v, r, z)
    top = _largest_eigenvalue(rows, 0.0, 0.01)
    winner, w = -1, np.empty(len(mean))
    for turn in range(-1, n + 1):
        i = favourite if turn < 0 else turn
        if bounds[i] <= bar or turn == favourite:
            continue
        q, rest = v[i] / (total + v[i]), total / (total + v[i])
        added, aligned = 0.0, 0.0
        for a in range(len(w)):
            w[a] = z[i, a] - mean[a]
            added += q * w[a] * w[a]
        for m in range(size):
            along = 0.0
            for a in range(len(w)):
                along += rows[m, a] * w[a]
            aligned += q * along * along
        largest = rest * ((top + added) / 2 + math.sqrt((top - added) ** 2 / 4 + aligned))
        value = (earned + v[i] * r[i]) / (total + v[i])
        if value + min(1.0, radius * math.sqrt(largest)) > bar and (
            i == n or fits(i, others, rules)
        ):
            trial[slot] = i
            index = _index(trial, v, r, z, radius, bar)
            if index > bar + 1e-12:
                winner, bar = i, index
    return winner, bar


@kernel
def _index(items: Ints, v: Floats, r: Floats, z: Floats, radius: float, bar: float) -> float:
    """A set's index, or 0 once that is sure to be below `bar`."""
    total, earned, _, rows = _moments(items, v, r, z)
    value = earned / total
    needed = (max(bar - value, 0.0) / radius) ** 2
    largest = _largest_eigenvalue(rows, needed, 1e-13)
    return 0.0 if largest < needed else value + min(1.0, radius * math.sqrt(largest))


@summing_kernel
def _moments(items: Ints, v: Floats, r: Floats, z: Floats) -> tuple[float, float, Floats, Floats]:
    """1 + Σv, Σvr, the mean of the chosen z, and a matrix B for which BᵀB is its covariance."""
    total, earned, mean = 1.0, 0.0, np.zeros(z.shape[1])
    for j in items:
        total, earned = total + v[j], earned + v[j] * r[j]
    for j in items:
        share = v[j] / total
        for a in range(len(mean)):
            mean[a] += share * z[j, a]
    # diag(p) − ppᵀ = AᵀA for A = diag(√p)(I − c1pᵀ), so B = AZ.
    c, rows = 1.0 / (1.0 + math.sqrt(1.0 / total)), np.empty((len(items), len(mean)))
    for m, j in enumerate(items):
        root = math.sqrt(v[j] / total)
        for a in range(len(mean)):
            rows[m, a] = root * (z[j, a] - c * mean[a])
    return total, earned, mean, rows


@summing_kernel
def _largest_eigenvalue(rows: Floats, needed: float, tolerance: float) -> float:
    """That of BᵀB, from above, by squaring BBᵀ. It stops early at a bound below `needed`.

    The trace of the 2^m-th power, to the 2^-m, falls to the largest eigenvalue.
    """
    k, trace = len(rows), 0.0
    matrix, square = np.empty((k, k)), np.empty((k, k))
    for a in range(k):
        for b in range(a + 1):
            matrix[a, b] = matrix[b, a] = dot(rows[a], rows[b])
        trace += matrix[a, a]
    bound, power = trace, 1.0
    while bound >= needed and bound > 1e-150 and power > 10 * tolerance:
        scale, trace = 1.0 / trace**2, 0.0
        for a in range(k):
            for b in range(a + 1):
                total = 0.0
                for m in range(k):
                    total += matrix[a, m] * matrix[b, m]
                square[a, b] = square[b, a] = total * scale
            trace += square[a, a]
        matrix, square = square, matrix
        power /= 2
        bound *= trace**power
        if trace > 1 - tolerance:
            break
    return bound
