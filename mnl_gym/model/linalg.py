"""Dense algebra for small symmetric matrices, where a LAPACK call would be mostly overhead."""

import math

import numpy as np

from mnl_gym.model.arrays import Floats
from mnl_gym.model.jit import kernel, lean_kernel, summing_kernel

_BLOCK = 128


@summing_kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@summing_kernel
def matvec(matrix: Floats, vector: Floats) -> Floats:
    out = np.empty(len(matrix))
    for i in range(len(matrix)):
        total = 0.0
        for k in range(len(vector)):
            total += matrix[i, k] * vector[k]
        out[i] = total
    return out


@lean_kernel
def add_scaled(target: Floats, scale: float, other: Floats) -> None:
    """`target += scale * other`, for contiguous arrays of one shape."""
    for k in range(target.size):
        target.flat[k] += scale * other.flat[k]


@kernel
def add_outer(matrix: Floats, scale: float, x: Floats) -> None:
    """`matrix += scale * x xᵀ`."""
    for a in range(len(x)):
        factor = scale * x[a]
        for b in range(len(x)):
            matrix[a, b] += factor * x[b]


@summing_kernel
def cholesky(matrix: Floats) -> Floats:
    """The lower factor L of a positive semi-definite matrix, `matrix = L Lᵀ`.

    A column that the earlier ones span gets an infinite pivot, so that solves leave its
    coefficient at zero. The test is relative to the column's own size, so units do not matter.
    """
    d = len(matrix)
    lower = np.zeros((d, d))
    for b in range(d):
        pivot = matrix[b, b]
        for k in range(b):
            pivot -= lower[b, k] * lower[b, k]
        lower[b, b] = math.sqrt(pivot) if pivot > 1e-13 * matrix[b, b] else math.inf
        inverse = 1.0 / lower[b, b]
        for a in range(b + 1, d):
            total = matrix[a, b]
            for k in range(b):
                total -= lower[a, k] * lower[b, k]
            lower[a, b] = total * inverse
    return lower


@summing_kernel
def forward(lower: Floats, vector: Floats) -> Floats:
    """L⁻¹ v."""
    out = np.empty(len(vector))
    for a in range(len(out)):
        total = vector[a]
        for k in range(a):
            total -= lower[a, k] * out[k]
        out[a] = total / lower[a, a]
    return out


@kernel
def backward(lower: Floats, vector: Floats) -> Floats:
    """L⁻ᵀ v. For standard normal v, its covariance is the inverse of the factored matrix."""
    out = vector.copy()
    for a in range(len(out) - 1, -1, -1):
        out[a] /= lower[a, a]
        for k in range(a):
            out[k] -= lower[a, k] * out[a]
    return out


@kernel
def solve(lower: Floats, vector: Floats) -> Floats:
    """A⁻¹ v, from the factor of A."""
    return backward(lower, forward(lower, vector))


@summing_kernel
def widths(lower: Floats, features: Floats) -> Floats:
    """‖x‖ in the norm of A⁻¹ for each row x of `features`, from the factor of A."""
    n, d = features.shape
    out = np.empty(n)
    z = np.empty((d + 1, min(n, _BLOCK)))  # items run along a row, so the inner loops vectorise
    squares = z[d]
    for start in range(0, n, _BLOCK):
        block = features[start : start + _BLOCK]
        size = len(block)
        for i in range(size):
            squares[i] = 0.0
        for a in range(d):
            row = z[a]
            for i in range(size):
                row[i] = block[i, a]
            for k in range(a):
                factor, earlier = lower[a, k], z[k]
                for i in range(size):
                    row[i] -= factor * earlier[i]
            inverse = 1.0 / lower[a, a]
            for i in range(size):
                row[i] *= inverse
                squares[i] += row[i] * row[i]
        for i in range(size):
            out[start + i] = math.sqrt(squares[i])
    return out
