"""Lee and Oh's online mirror descent: the step, and the published radii of its ellipsoid.

The radii are for features in the unit ball and `‖θ‖ ≤ bound`.
"""

import math

from mnl_gym.model.arrays import Floats
from mnl_gym.model.jit import kernel, lean_kernel
from mnl_gym.model.likelihood import add_round
from mnl_gym.model.linalg import add_scaled, cholesky, dot, matvec, solve


@lean_kernel
def _distance(point: Floats, centre: Floats, shape: Floats) -> float:
    square = 0.0
    for a in range(len(point)):
        pull = 0.0
        for b in range(len(point)):
            pull += shape[a, b] * (point[b] - centre[b])
        square += pull * (point[a] - centre[a])
    return math.sqrt(square)


@kernel
def mirror_step(
    theta: Floats,
    hessian: Floats,
    shown: Floats,
    slot: int,
    outside: float,
    step_size: float,
    centre: Floats,
    shape: Floats,
    radius: float,
) -> bool:
    """Update `theta` and `hessian` in place, after a customer who saw the features `shown`.

    The new θ minimises ⟨∇ℓ, θ⟩ + ‖θ − θ_old‖² / 2η in the norm of H̃ = H + η∇²ℓ(θ_old), over the
    ellipsoid ‖θ − centre‖ ≤ radius in the norm of `shape`. H then gains ∇²ℓ at the new θ.
    Returns whether the ellipsoid stopped the step.
    """
    metric = hessian.copy()
    gradient = add_round(metric, step_size, shown, slot, theta, outside)
    add_scaled(theta, -step_size, solve(cholesky(metric), gradient))
    stopped = _distance(theta, centre, shape) > radius
    if stopped:
        project(theta, metric, centre, shape, radius)
    add_round(hessian, 1.0, shown, slot, theta, outside)
    return stopped


@kernel
def project(point: Floats, metric: Floats, centre: Floats, shape: Floats, radius: float) -> None:
    """Move `point` to the ellipsoid's nearest point in the norm of `metric`.

    The answer is centre + (metric + μ shape)⁻¹ metric (point − centre) for some μ ≥ 0. Newton's
    method on the reciprocal of its norm approaches that μ from below (Moré and Sorensen).
    """
    norm = _distance(point, centre, shape)
    if not norm > radius:
        return
    offset = point.copy()
    add_scaled(offset, -1.0, centre)
    pull = matvec(shape, offset)
    target, system = matvec(metric, offset), metric.copy()
    lower = cholesky(system)
    for _ in range(100):
        if radius == 0.0 or norm <= radius * (1 + 1e-12):
            break
        increase = norm**2 / dot(pull, solve(lower, pull)) * (norm - radius) / radius
        add_scaled(system, increase, shape)
        lower = cholesky(system)
        offset = solve(lower, target)
        pull = matvec(shape, offset)
        norm = math.sqrt(dot(pull, offset))
    for a in range(len(point)):
        point[a] = centre[a] + offset[a] * radius / norm


def every_round_constants(dim: int, bound: float) -> tuple[float, float]:
    """η and λ for an update over the whole ball: Lee and Oh (2025), Theorem 1 and the warm-up.

    Args:
        dim: d, the number of features, which lie in the unit ball.
        bound: B, the bound on ‖θ‖.
    """
    step_size = 0.5 + 3 * math.sqrt(2) * bound
    return step_size, max(12 * math.sqrt(2) * step_size * bound, 144 * step_size * dim, 2.0)


def radius_2025(
    t: int, dim: int, bound: float, step_size: float, ridge: float, delta: float
) -> float:
    """OFU-MNL++'s bound on ‖θ_t − θ*‖ in the norm of H_t, with probability 1 − δ.

    Args:
        t: the round, from 1.
        dim: d, the number of features, which lie in the unit ball.
        bound: B, the bound on ‖θ‖.
        step_size: η.
        ridge: λ.
        delta: δ.
    """
    return math.sqrt(
        2 * step_size * math.log(1 / delta)
        + 4 * math.sqrt(6) * step_size**2 * dim * math.log(t + 2)
        + 4 * bound**2 * ridge
    )


def radius_2024(
    t: int, dim: int, capacity: int, bound: float, step_size: float, ridge: float
) -> float:
    """OFU-MNL+'s bound on ‖θ_t − θ*‖ in the norm of H_t. The authors state it for a bound of 1.

    Args:
        t: the round, from 1.
        dim: d, the number of features, which lie in the unit ball.
        capacity: K, the most items in an offer.
        bound: B, the bound on ‖θ‖.
        step_size: η.
        ridge: λ.
    """
    log = math.log(2 * math.sqrt(1 + 2 * t))
    loss_range = 3 * math.log(1 + (capacity + 1) * t) + 2 + bound
    noise = loss_range * (17 * ridge / 16 + 2 * math.sqrt(ridge) * log + 16 * log**2)
    potential = 7 * math.sqrt(6) / 6 * step_size * dim * math.log(1 + (t + 1) / (2 * ridge))
    return math.sqrt(2 * step_size * (noise + 2 + potential) + 4 * ridge * bound**2)
