"""The shapes that a confidence region takes. `mnl_gym.confidence` builds them from a log."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Floats, floats
from mnl_gym.model.boundary import Local, Objective, gradient_norm, likelihood_ratio, maximise
from mnl_gym.model.likelihood import Choices, penalised
from mnl_gym.model.pessimism import BurnIn, standard_errors


@dataclass(frozen=True, eq=False)
class Region(ABC):
    """Bounds on the utility xᵀθ* of each row x of a feature matrix."""

    theta: Floats  #: the estimate
    radius: float

    def lower(self, features: ArrayLike) -> Floats:
        """Each row's least utility.

        Args:
            features: `(k, d)`.
        """
        return -self._greatest(-self._checked("features", features, 2))

    def upper(self, features: ArrayLike) -> Floats:
        """Each row's greatest utility.

        Args:
            features: `(k, d)`.
        """
        return self._greatest(self._checked("features", features, 2))

    def interval(self, features: ArrayLike) -> tuple[Floats, Floats]:
        """`lower` and `upper`.

        Args:
            features: `(k, d)`.
        """
        return self.lower(features), self.upper(features)

    @abstractmethod
    def _greatest(self, features: Floats) -> Floats: ...

    def _checked(self, name: str, value: ArrayLike, ndim: int) -> Floats:
        array, dim = floats(name, value, ndim), len(self.theta)
        if array.shape[-1] != dim:
            raise ValueError(f"{name} has shape {array.shape}, but the log has {dim} features")
        return array


@dataclass(frozen=True, eq=False)
class Band(Region):
    """xᵀθ ± radius ‖x‖, in the norm of `matrix`⁻¹. It holds for given rows, not all at once."""

    matrix: Floats

    def errors(self, features: ArrayLike) -> Floats:
        """Each row's ‖x‖ in the norm of `matrix`⁻¹.

        Args:
            features: `(k, d)`.
        """
        return standard_errors(self._checked("features", features, 2), self.matrix)

    def _greatest(self, features: Floats) -> Floats:
        return features @ self.theta + self.radius * standard_errors(features, self.matrix)


@dataclass(frozen=True, eq=False)
class ConditionalBand(Band):
    """A band whose guarantee needs `burn_in.met`."""

    burn_in: BurnIn


@dataclass(frozen=True, eq=False)
class Ellipsoid(Band):
    """Every θ within `radius` of the estimate in the norm of `matrix`."""

    def contains(self, theta: ArrayLike) -> bool:
        """Whether the set holds this point.

        Args:
            theta: `(d,)`.
        """
        offset = self._checked("theta", theta, 1) - self.theta
        return bool(offset @ self.matrix @ offset <= self.radius**2)


@dataclass(frozen=True, eq=False)
class _SearchedSet(Region):
    """Every θ at which a measure of the misfit to `data` is at most `radius` squared."""

    data: Choices
    ridge: Floats  #: `(d, d)`

    def contains(self, theta: ArrayLike) -> bool:
        """Whether the set holds this point.

        Args:
            theta: `(d,)`.
        """
        return math.sqrt(self._measure(self._checked("theta", theta, 1)).value) <= self.radius

    def argmax(self, objective: Objective) -> Floats:
        """A θ in the set at which a function is locally greatest.

        Args:
            objective: takes θ, and returns its value and gradient there.
        """
        return maximise(objective, self._measure, self._centre, self.radius)

    @abstractmethod
    def _measure(self, theta: Floats) -> Local: ...

    @cached_property
    def _centre(self) -> Local:
        return self._measure(self.theta)

    def _greatest(self, features: Floats) -> Floats:
        return np.array([x @ self.argmax(partial(_utility, x)) for x in features])


class GradientSet(_SearchedSet):
    """Set (26): every θ whose penalised gradient has norm at most `radius` in that θ's H⁻¹.

    The set is not convex. A bound comes from a local search, so the set reaches at least that far.
    """

    def _measure(self, theta: Floats) -> Local:
        return gradient_norm(self.data, self.ridge, theta)


class LikelihoodSet(_SearchedSet):
    """Every θ whose penalised negative log-likelihood is within `radius`² / 2 of the estimate's."""

    @cached_property
    def _least(self) -> float:
        return penalised(self.data, self.ridge, self.theta)[0]

    def _measure(self, theta: Floats) -> Local:
        return likelihood_ratio(self.data, self.ridge, self._least, theta)


def _utility(x: Floats, theta: Floats) -> tuple[float, Floats]:
    return float(x @ theta), x
