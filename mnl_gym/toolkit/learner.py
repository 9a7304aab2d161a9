"""`Learner`: from an estimate of θ and its uncertainty to utilities, draws and offers."""

import math
from abc import ABC, abstractmethod

import numpy as np

from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, Ints, positive, whole
from mnl_gym.model.assortment import optimum
from mnl_gym.model.jit import kernel
from mnl_gym.model.linalg import add_scaled, backward, cholesky, matvec, widths
from mnl_gym.model.rules import Rules
from mnl_gym.toolkit.shop import checked_array, checked_generator
from mnl_gym.toolkit.units import Units


class Learner(ABC):
    """What `Estimate` and `MirrorDescent` have in common. Methods may be called in any order.

    An item's width is its norm ‖x‖ in H⁻¹, which is the standard error of its utility. H is
    `hessian`, or the ridge plus an `information` matrix of your own.

    Args:
        problem: as the agent's constructor got it, or `Units` to share with other learners.
        ridge: λ, the reciprocal of a typical utility's prior variance.
    """

    def __init__(self, problem: Problem | Units, ridge: float = 1.0) -> None:
        self.units = problem if isinstance(problem, Units) else Units(problem)
        self.shop = self.units.shop
        self.customers = 0  #: those learned from
        self._strength = positive("ridge", ridge)
        self.mean: Floats = self.units.centre.copy()  #: the estimate, in the coordinates of `units`
        self.ridge: Floats = self._strength * self.units.metric  #: `(d, d)` λ times the metric
        self.hessian: Floats = self.ridge.copy()  #: `(d, d)` with the ridge
        self.units.watch(self._reshape)

    @property
    def theta(self) -> Floats:
        """The estimate, as coefficients of the user's own features."""
        return self.units.coefficients(self.mean)

    @abstractmethod
    def update(self, obs: Observation) -> None:
        """Learn from one customer.

        Args:
            obs: as given to the agent's `update`.
        """

    def utilities(self, obs: Observation) -> Floats:
        """Each item's estimated utility, `(N,)`.

        Args:
            obs: as given to `act`.
        """
        features = self.units.catalogue(obs)[0]
        return matvec(features, self.mean)

    def widths(self, obs: Observation, information: Floats | None = None) -> Floats:
        """Each item's width, `(N,)`.

        Args:
            obs: as given to `act`.
            information: `(d, d)`, in the coordinates of `units`.
        """
        features = self.units.catalogue(obs)[0]
        return _widths(features, self._matrix(information))

    def offer(
        self, obs: Observation, radius: float = 0.0, information: Floats | None = None
    ) -> Ints:
        """The best allowed offer, if each utility lies `radius` widths above its estimate.

        Args:
            obs: as given to `act`.
            radius: 0 is greedy, and more is optimistic.
            information: as for `widths`.
        """
        features, revenues, rules = self.units.catalogue(obs)
        matrix, outside = self._matrix(information), self.shop.outside
        radius = _radius(radius)
        return optimistic_offer(features, revenues, rules, outside, self.mean, matrix, radius)

    def sample(
        self,
        obs: Observation,
        generator: np.random.Generator,
        radius: float = 1.0,
        draws: int = 1,
        information: Floats | None = None,
    ) -> Floats:
        """Each item's utility, `(N,)`, for a θ drawn from N(estimate, radius² H⁻¹).

        Args:
            obs: as given to `act`.
            generator: the source of the draws.
            radius: 1 is the Laplace approximation to the posterior.
            draws: with several, each item gets its greatest utility among them.
            information: as for `widths`.
        """
        features = self.units.catalogue(obs)[0]
        if type(draws) is not int or draws < 1:
            draws = whole("draws", draws)
        noise = checked_generator(generator).standard_normal((draws, len(self.mean)))
        return _greatest(features, self.mean, self._matrix(information), _radius(radius), noise)

    @abstractmethod
    def _reshape(self) -> None:
        """Follow a change in the units' metric or centre."""

    def _matrix(self, information: Floats | None) -> Floats:
        if information is None:
            return self.hessian
        return self.ridge + checked_array("information", information, self.ridge.shape)


def _radius(radius: float) -> float:
    if type(radius) is float and 0.0 <= radius < math.inf:
        return radius
    return positive("radius", radius, or_zero=True)


@kernel
def _widths(features: Floats, matrix: Floats) -> Floats:
    return widths(cholesky(matrix), features)


@kernel
def optimistic_offer(
    features: Floats,
    revenues: Floats,
    rules: Rules,
    outside: float,
    theta: Floats,
    matrix: Floats,
    radius: float,
) -> Ints:
    """`Learner.offer`, for a catalogue that has been read already."""
    utilities = matvec(features, theta)
    if radius > 0.0:
        add_scaled(utilities, radius, _widths(features, matrix))
    return optimum(utilities, revenues, rules, outside, 0.0)


@kernel
def _greatest(
    features: Floats, theta: Floats, matrix: Floats, radius: float, noise: Floats
) -> Floats:
    lower = cholesky(matrix)
    changes = matvec(features, backward(lower, noise[0]))
    for m in range(1, len(noise)):
        for i, change in enumerate(matvec(features, backward(lower, noise[m]))):
            changes[i] = max(changes[i], change)
    utilities = matvec(features, theta)
    add_scaled(utilities, radius, changes)
    return utilities
