"""Local search over a confidence set {θ: F(θ) ≤ radius²} that is nearly an ellipsoid."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mnl_gym.model.arrays import Floats
from mnl_gym.model.choice import softmax
from mnl_gym.model.jit import kernel, summing_kernel
from mnl_gym.model.likelihood import Choices, outside_of, penalised
from mnl_gym.model.linalg import add_scaled, cholesky, dot, matvec, solve

#: A search ends once a step would gain less than this share of the set's half-width,
TOLERANCE = 1e-3
#: or after this many passes over the data. A radius of a few standard errors takes about three.
MAX_PASSES = 200


class Local(NamedTuple):
    """F near `theta`, modelled as `value + slope @ Δ + Δᵀ H Δ`."""

    theta: Floats
    value: float
    slope: Floats
    factor: Floats  #: of H


#: A function of θ, and its gradient.
Objective = Callable[[Floats], tuple[float, Floats]]


def gradient_norm(data: Choices, ridge: Floats, theta: Floats) -> Local:
    """The F of set (26): gᵀH⁻¹g, for the gradient and Hessian of the penalised loss at θ."""
    return Local(theta, *_gradient_norm(data, ridge, theta))


def likelihood_ratio(data: Choices, ridge: Floats, least: float, theta: Floats) -> Local:
    """The F of a likelihood-ratio set: twice the penalised loss's excess over `least`."""
    loss, gradient, hessian = penalised(data, ridge, theta)
    return Local(theta, max(0.0, 2 * (loss - least)), 2 * gradient, cholesky(hessian))


def maximise(
    objective: Objective, measure: Callable[[Floats], Local], centre: Local, radius: float
) -> Floats:
    """A point of the set, to within `TOLERANCE`, where `objective` is locally greatest.

    Each step heads for the best point of the ellipsoid that models the set. One that lands outside
    is pulled back towards `centre`, and one that gains nothing is shortened. So every point on the
    way is in the set, and better than the last.
    """
    edge = (radius * (1 + TOLERANCE)) ** 2
    here, (worth, direction) = centre, objective(centre.theta)
    length, outside = 1.0, None
    for _ in range(MAX_PASSES):
        if outside is None:
            step, span = _step(here.value, here.slope, here.factor, direction, radius)
            if not math.sqrt(length) * dot(direction, step) > TOLERANCE * span:
                break
            theta = here.theta + length * step
        else:
            theta = _pulled_back(outside, centre.theta, radius)
        trial_worth, trial_direction = objective(theta)
        if not trial_worth > worth:
            length, outside = length / 4, None
        elif (trial := measure(theta)).value <= edge:
            here, worth, direction = trial, trial_worth, trial_direction
            length, outside = min(1.0, 2 * length), None
        else:
            outside = trial
    return here.theta


def _pulled_back(point: Local, centre: Floats, radius: float) -> Floats:
    """A Newton step for √F = radius along the ray from `centre`, or else one in proportion."""
    ray, norm = point.theta - centre, math.sqrt(point.value)
    rate = dot(point.slope, ray) / (2 * norm)
    return (
        point.theta
        - (norm - radius) / (rate if rate > max(norm / 4, norm - radius) else norm) * ray
    )


@kernel
def _step(
    value: float, slope: Floats, factor: Floats, direction: Floats, radius: float
) -> tuple[Floats, float]:
    """The step to the model's furthest point along `direction`, and the set's half-width there."""
    step = np.zeros(len(slope))
    add_scaled(step, -0.5, solve(factor, slope))
    reach = math.sqrt(max(0.0, radius**2 - value - 0.5 * dot(slope, step)))
    along = solve(factor, direction)
    width = math.sqrt(max(0.0, dot(along, direction)))
    if width > 0:
        add_scaled(step, reach / width, along)
    return step, width * radius


@kernel
def _gradient_norm(data: Choices, ridge: Floats, theta: Floats) -> tuple[float, Floats, Floats]:
    _, gradient, hessian = penalised(data, ridge, theta)
    factor = cholesky(hessian)
    z = solve(factor, gradient)
    slope = np.zeros(len(theta))
    add_scaled(slope, 2.0, gradient)
    add_scaled(slope, -1.0, _skew(data, theta, z))
    return max(0.0, dot(gradient, z)), slope, factor


@summing_kernel
def _skew(data: Choices, theta: Floats, z: Floats) -> Floats:
    """The gradient of zᵀH_D(θ)z: each offer's covariance of the chosen x with (xᵀz - its mean)²."""
    features, rows, starts, _, visits = data[:5]
    utilities, scores = matvec(features, theta), matvec(features, z)
    weights, shares = np.zeros(len(features)), np.empty(len(rows))
    for s in range(len(visits)):
        offer, p = rows[starts[s] : starts[s + 1]], shares[starts[s] : starts[s + 1]]
        for j in range(len(p)):
            p[j] = utilities[offer[j]]
        p_0 = softmax(p, outside_of(data, s))[0]
        mean = 0.0
        for j in range(len(p)):
            mean += p[j] * scores[offer[j]]
        variance = p_0 * mean**2
        for j in range(len(p)):
            variance += p[j] * (scores[offer[j]] - mean) ** 2
        for j in range(len(p)):
            weights[offer[j]] += visits[s] * p[j] * ((scores[offer[j]] - mean) ** 2 - variance)
    skew = np.zeros(len(theta))
    for row in range(len(features)):
        for a in range(len(theta)):
            skew[a] += weights[row] * features[row, a]
    return skew
