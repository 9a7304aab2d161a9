"""The Gaussian approximation at the mode, in time linear in the number of items.

An offer's Hessian ties every item in it to every other. Here each sale is instead a Poisson count,
and one free number λ, added to every utility and to that of buying nothing, lets the counts adjust
to their total. That is exact if all offers are alike or purchases are rare, and otherwise a little
too sure. Each effect is then tied only to w = (θ, λ), and can be eliminated on its own.
"""

import math

import numpy as np

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel, summing_kernel
from mnl_gym.model.linalg import add_scaled, backward, cholesky, dot, forward, matvec, solve, widths
from mnl_gym.toolkit.posterior.evidence import Evidence, predicted

#: The likelihood's curvature, as `(shared, mixed)`: `(d + 1, d + 1)` for w, and `(N, d + 1)`
#: between each effect and w. The last column of `mixed` is also the effect's own curvature.
Curvature = tuple[Floats, Floats]
#: `(lower, slopes, variances)`: the Cholesky factor of w's precision; and given w, each effect's
#: mean falls by `slopes[i] @ w` and its variance is `variances[i]`.
Gaussian = tuple[Floats, Floats, Floats]


@summing_kernel
def add_sales(curvature: Curvature, features: Floats, items: Ints, expected: Floats) -> None:
    """Add the curvature of these expected sales, one number for each row of `features`."""
    shared, mixed = curvature
    d = features.shape[1]
    for k in range(len(items)):
        if expected[k] == 0.0:
            continue
        for a in range(d):
            weighted = expected[k] * features[k, a]
            mixed[items[k], a] += weighted
            shared[d, a] += weighted
            for b in range(a + 1):
                shared[a, b] += weighted * features[k, b]
        mixed[items[k], d] += expected[k]
        shared[d, d] += expected[k]


@summing_kernel
def gaussian(curvature: Curvature, precision: Floats, spread: float) -> Gaussian:
    """Add a prior with this `precision` on θ and this variance on each effect, and factor."""
    shared, mixed = curvature
    d = len(precision)
    schur, slopes = shared.copy(), np.zeros(mixed.shape)
    variances = np.full(len(mixed), spread)
    for a in range(d):
        for b in range(a + 1):
            schur[a, b] += precision[a, b]
    schur[d, d] += 1.0  # so that λ is defined before the first customer
    for i in range(len(mixed)):
        if mixed[i, d] > 0.0:
            variances[i] = spread / (1.0 + spread * mixed[i, d])
            for a in range(d + 1):
                slopes[i, a] = variances[i] * mixed[i, a]
                for b in range(a + 1):
                    schur[a, b] -= slopes[i, a] * mixed[i, b]
    return cholesky(schur), slopes, variances


@summing_kernel
def times_covariance(
    shape: Gaussian, on_theta: Floats, on_effects: Floats
) -> tuple[Floats, Floats]:
    """The covariance of (θ, effects), times a vector that is given in those two parts."""
    lower, slopes, variances = shape
    d = len(on_theta)
    reduced = np.zeros(d + 1)
    for a in range(d):
        reduced[a] = on_theta[a]
    for i in range(len(on_effects)):
        for a in range(d + 1):
            reduced[a] -= slopes[i, a] * on_effects[i]
    w = solve(lower, reduced)
    effects = matvec(slopes, w)
    for i in range(len(effects)):
        effects[i] = variances[i] * on_effects[i] - effects[i]
    return w[:d], effects


@kernel
def deviations(shape: Gaussian, features: Floats) -> Floats:
    """The standard deviation of each item's utility, against the mix of what customers chose."""
    lower, slopes, variances = shape
    n, d = features.shape
    rows = np.empty((n, d + 1))
    for i in range(n):
        for a in range(d):
            rows[i, a] = features[i, a] - slopes[i, a]
        rows[i, d] = 1.0 - slopes[i, d]
    sigma = widths(lower, rows)
    for i in range(n):
        sigma[i] = math.sqrt(sigma[i] ** 2 + variances[i])
    return sigma


@kernel
def draw(shape: Gaussian, features: Floats, noise: Floats) -> Floats:
    """A joint draw of the errors that `deviations` measures, from d + 1 + N standard normals."""
    lower, slopes, variances = shape
    d = features.shape[1]
    w = backward(lower, noise[: d + 1])
    errors = matvec(features, w[:d])
    for i in range(len(errors)):
        errors[i] += w[d] - dot(slopes[i], w) + math.sqrt(variances[i]) * noise[d + 1 + i]
    return errors


@summing_kernel
def expansion(
    evidence: Evidence, theta: Floats, effects: Floats
) -> tuple[float, Floats, Floats, Curvature]:
    """The negative log-likelihood, its gradients in θ and in the effects, and its curvature."""
    e, d = evidence, len(theta)
    loss, expected, sold, expected_idle, _ = predicted(e, len(e.visits), theta, effects)
    on_theta, on_effects = matvec(e.scatter, theta), np.zeros(len(effects))
    loss += dot(on_theta, theta) / 2 - dot(e.pull, theta)
    add_scaled(on_theta, -1.0, e.pull)
    for cell in range(len(expected)):
        residual = expected[cell] - sold[cell]
        on_effects[e.items[cell]] += residual
        for a in range(d):
            on_theta[a] += residual * e.features[cell, a]
    shared = np.zeros((d + 1, d + 1))
    for a in range(d):
        for b in range(a + 1):
            shared[a, b] = e.scatter[a, b]
    shared[d, d] = expected_idle
    curvature = shared, np.zeros((len(effects), d + 1))
    add_sales(curvature, e.features, e.items, expected)
    return loss, on_theta, on_effects, curvature


@kernel
def penalise(
    precision: Floats,
    mean: Floats,
    spread: float,
    theta: Floats,
    effects: Floats,
    on_theta: Floats,
    on_effects: Floats,
) -> float:
    """Add the prior's gradients to `on_theta` and `on_effects`, and return its loss."""
    offset = theta.copy()
    add_scaled(offset, -1.0, mean)
    pull = matvec(precision, offset)
    add_scaled(on_theta, 1.0, pull)
    add_scaled(on_effects, 1.0 / spread, effects)
    return (dot(pull, offset) + dot(effects, effects) / spread) / 2


@kernel
def climb(
    evidence: Evidence,
    precision: Floats,
    mean: Floats,
    spread: float,
    theta: Floats,
    effects: Floats,
) -> tuple[Floats, Floats, Curvature, Gaussian]:
    """Newton's method from `theta` and `effects`, until a step is short enough to take on trust."""
    previous, length = math.inf, 1.0
    step_theta, step_effects = np.zeros(len(theta)), np.zeros(len(effects))
    theta, effects = theta.copy(), effects.copy()
    for _ in range(100):
        loss, on_theta, on_effects, curvature = expansion(evidence, theta, effects)
        loss += penalise(precision, mean, spread, theta, effects, on_theta, on_effects)
        if not loss <= previous:  # the last step went too far
            length /= 2
            add_scaled(theta, length, step_theta)
            add_scaled(effects, length, step_effects)
            continue
        shape = gaussian(curvature, precision, spread)
        step_theta, step_effects = times_covariance(shape, on_theta, on_effects)
        add_scaled(theta, -1.0, step_theta)
        add_scaled(effects, -1.0, step_effects)
        previous, length = loss, 1.0
        if dot(step_theta, on_theta) + dot(step_effects, on_effects) < 1.0 and (
            _largest_rise(evidence, step_theta, step_effects) < 0.5
        ):
            return theta, effects, curvature, shape
    add_scaled(theta, length, step_theta)
    add_scaled(effects, length, step_effects)
    curvature = expansion(evidence, theta, effects)[3]
    return theta, effects, curvature, gaussian(curvature, precision, spread)


@kernel
def _largest_rise(evidence: Evidence, fall_theta: Floats, fall_effects: Floats) -> float:
    rise = 0.0
    for cell, fall in enumerate(matvec(evidence.features, fall_theta)):
        rise = max(rise, -fall - fall_effects[evidence.items[cell]])
    return rise


@summing_kernel
def spread_evidence(
    curvature: Curvature, precision: Floats, on_theta: Floats, on_effects: Floats, spreads: Floats
) -> Floats:
    """The log marginal likelihood of each variance of the effects, up to a constant.

    The gradients are those of the quadratic approximation to the loss, with θ's prior but not the
    effects', where θ is at its estimate and every effect is 0.
    """
    mixed, d = curvature[1], len(precision)
    evidence = np.empty(len(spreads))
    for k, spread in enumerate(spreads):
        lower, slopes, variances = gaussian(curvature, precision, spread)
        reduced, total = on_theta.copy(), 0.0
        for i in range(len(mixed)):
            if mixed[i, d] > 0.0:
                total += variances[i] * on_effects[i] ** 2 + math.log(variances[i] / spread)
                for a in range(d + 1):
                    reduced[a] -= slopes[i, a] * on_effects[i]
        for a, value in enumerate(forward(lower, reduced)):
            total += value**2 - (2 * math.log(lower[a, a]) if lower[a, a] < math.inf else 0.0)
        evidence[k] = total / 2
    return evidence
