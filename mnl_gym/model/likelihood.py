"""The negative log-likelihood, its derivatives and its minimiser."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.choice import softmax
from mnl_gym.model.jit import kernel, summing_kernel
from mnl_gym.model.linalg import add_outer, add_scaled, cholesky, dot, matvec, solve

_BATCH = 256


class Choices(NamedTuple):
    """All that the likelihood needs: n offers with R rows in all, and what sold in each.

    Counts and weights are the same thing here, so a million customers who saw one offer cost
    no more than one.
    """

    features: Floats  #: (F, d) the feature vectors that rows refer to
    rows: Ints  #: (R,) each row's index into `features`
    starts: Ints  #: (n + 1,) offer s has the rows `starts[s]:starts[s + 1]`
    bought: Floats  #: (R,) customers who bought the row
    visits: Floats  #: (n,) customers who saw the offer, buyers included
    outside: float  #: the utility of buying nothing; -inf conditions on a purchase
    #: (n,) the offers from which buying nothing was not allowed; empty if there are none
    forced: NDArray[np.bool_] = np.zeros(0, np.bool_)


@kernel
def outside_of(data: Choices, offer: int) -> float:
    """The utility of buying nothing from one offer."""
    return -math.inf if len(data.forced) and data.forced[offer] else data.outside


@summing_kernel
def derivatives(data: Choices, theta: Floats) -> tuple[float, Floats, Floats]:
    """The negative log-likelihood, its gradient and its Hessian H_D(θ).

    An offer's Hessian is the covariance of the chosen feature vector. It is summed from centred
    rows, which keeps its precision when a feature has a large offset.
    """
    features, rows, starts, bought, visits = data[:5]
    d = len(theta)
    loss, gradient, hessian = 0.0, np.zeros(d), np.zeros((d, d))
    widest = 0
    for s in range(len(visits)):
        widest = max(widest, starts[s + 1] - starts[s])
    # Options, buying nothing included, are laid side by side and summed a few hundred at a time.
    room, filled = widest + _BATCH + 1, 0
    centred, shares, sold = np.empty((d, room)), np.empty(room), np.empty(room)
    for s in range(len(visits)):
        first, size = starts[s], starts[s + 1] - starts[s]
        if size == 0:
            continue
        idle, outside = visits[s], outside_of(data, s)
        begin, end = np.uint64(filled), np.uint64(filled + size)  # unsigned indices are faster
        for j in range(size):
            row, k, u = np.uint64(rows[first + j]), np.uint64(filled + j), 0.0
            for a in range(d):
                centred[a, k] = features[row, a]
                u += features[row, a] * theta[a]
            shares[k], sold[k] = u, bought[first + j]
            loss -= sold[k] * u
            idle -= sold[k]
        p_0, log_total = softmax(shares[begin:end], outside)
        loss += visits[s] * log_total
        for a in range(d):
            mean = 0.0
            for i in range(begin, end):
                mean += shares[i] * centred[a, i]
            for i in range(begin, end):
                centred[a, i] -= mean
            centred[a, end] = -mean
        for i in range(begin, end):
            shares[i] *= visits[s]
        filled += size
        if outside > -math.inf:
            loss -= idle * outside
            shares[end], sold[end] = visits[s] * p_0, idle
            filled += 1
        if filled > _BATCH:
            _add_options(gradient, hessian, centred, shares[:filled], sold)
            filled = 0
    _add_options(gradient, hessian, centred, shares[:filled], sold)
    return loss, gradient, hessian


@summing_kernel
def _add_options(
    gradient: Floats, hessian: Floats, x: Floats, expected: Floats, sold: Floats
) -> None:
    """Add the terms of some options, whose centred features are the columns of `x`."""
    d = len(gradient)
    for a in range(d):
        total = 0.0
        for k in range(len(expected)):
            total += sold[k] * x[a, k]
        gradient[a] -= total
    for a in range(0, d, 2):  # four entries at a time, which halves the reads from memory
        for b in range(0, a + 1, 2):
            a2, b2 = min(a + 1, d - 1), min(b + 1, d - 1)
            p, q, r, s = hessian[a, b], hessian[a, b2], hessian[a2, b], hessian[a2, b2]
            for k in range(len(expected)):
                upper, lower = expected[k] * x[a, k], expected[k] * x[a2, k]
                p, q = p + upper * x[b, k], q + upper * x[b2, k]
                r, s = r + lower * x[b, k], s + lower * x[b2, k]
            hessian[a, b] = hessian[b, a] = p
            hessian[a, b2] = hessian[b2, a] = q
            hessian[a2, b] = hessian[b, a2] = r
            hessian[a2, b2] = hessian[b2, a2] = s


@kernel
def penalised(data: Choices, ridge: Floats, theta: Floats) -> tuple[float, Floats, Floats]:
    """`derivatives` with the penalty θᵀ ridge θ / 2 added."""
    loss, gradient, hessian = derivatives(data, theta)
    pull = matvec(ridge, theta)
    add_scaled(gradient, 1.0, pull)
    add_scaled(hessian, 1.0, ridge)
    return loss + 0.5 * dot(pull, theta), gradient, hessian


@kernel
def newton_fit(data: Choices, ridge: Floats, start: Floats) -> tuple[Floats, float, Floats, bool]:
    """Minimise the penalised loss by Newton's method with backtracking; `ridge` is `(d, d)`.

    Returns θ, the penalised loss and Hessian there, and whether it converged to a millionth of a
    standard error. Separated data can converge too, to a vast θ with vaster errors.
    """
    theta = start.copy()
    loss, gradient, hessian = penalised(data, ridge, theta)
    for _ in range(200):
        step = solve(cholesky(hessian), gradient)
        decrement = dot(step, gradient)
        if decrement < 1e-12:
            return theta, loss, hessian, True
        # A step where the loss is flat can be astronomical; no utility needs to move that far.
        length, reach = 1.0, 0.0
        if decrement > 1.0:
            for change in matvec(data.features, step):
                reach = max(reach, abs(change))
            length = min(1.0, 1e4 / reach)
        while True:
            trial = theta.copy()
            add_scaled(trial, -length, step)
            new_loss, new_gradient, new_hessian = penalised(data, ridge, trial)
            if new_loss <= loss - 0.1 * length * decrement + 1e-11 * (1.0 + abs(loss)):
                break
            length *= 0.25
            if length < 1e-30:
                return theta, loss, hessian, False
        theta, loss, gradient, hessian = trial, new_loss, new_gradient, new_hessian
    return theta, loss, hessian, False


@kernel
def add_round(
    hessian: Floats, scale: float, offered: Floats, slot: int, theta: Floats, outside: float
) -> Floats:
    """Add `scale` times one customer's Hessian to `hessian`, and return their gradient.

    `offered` holds the features of the items shown, with no padding. A `slot` past its end is
    no purchase.
    """
    p = matvec(offered, theta)
    p_0 = softmax(p, outside)[0]
    mean, centred = np.zeros(len(theta)), np.empty(len(theta))
    for j in range(len(p)):
        for a in range(len(theta)):
            mean[a] += p[j] * offered[j, a]
    add_outer(hessian, scale * p_0, mean)
    for j in range(len(p)):
        for a in range(len(theta)):
            centred[a] = offered[j, a] - mean[a]
        add_outer(hessian, scale * p[j], centred)
    if slot < len(p):
        for a in range(len(theta)):
            mean[a] -= offered[slot, a]
    return mean


def feature_shape(features: Floats) -> Floats:
    """A ridge matrix that ignores the features' units: XᵀX / n times its rank.

    As a prior's precision, it gives a typical row's utility a variance of 1. For features spread
    over the unit sphere, or one for each item, it is about the identity.
    """
    moment = features.T @ features / max(len(features), 1)
    rank = int(np.isfinite(cholesky(moment).diagonal()).sum())
    size = moment.diagonal()
    # The diagonal keeps the matrix invertible where the rows do not span every direction.
    shape: Floats = rank * moment + np.diag(1e-10 * np.where(size > 0, size, 1.0))
    return shape
