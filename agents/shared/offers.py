"""From an estimate to an offer."""

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.assortment import optimum
from mnl_gym.model.jit import kernel
from mnl_gym.model.linalg import add_scaled, cholesky, matvec, widths
from mnl_gym.model.rules import at_most


@kernel
def greedy_offer(
    features: Floats, revenues: Floats, theta: Floats, capacity: int, outside: float
) -> Ints:
    """The best assortment if `theta` were true."""
    return optimum(matvec(features, theta), revenues, at_most(capacity), outside, 0.0)


@kernel
def optimistic_offer(
    features: Floats,
    revenues: Floats,
    theta: Floats,
    matrix: Floats,
    radius: float,
    capacity: int,
    outside: float,
) -> Ints:
    """The best assortment for the utilities xᵀθ + radius ‖x‖, in the norm of `matrix`⁻¹."""
    utilities = matvec(features, theta)
    add_scaled(utilities, radius, widths(cholesky(matrix), features))
    return optimum(utilities, revenues, at_most(capacity), outside, 0.0)
