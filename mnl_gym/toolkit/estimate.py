"""`Estimate`: the ridge maximum-likelihood estimate, kept up to date cheaply."""

import numpy as np

from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, positive
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import Choices, add_round, newton_fit, penalised
from mnl_gym.model.linalg import add_outer, add_scaled, cholesky, solve
from mnl_gym.model.mirror import project
from mnl_gym.model.regions import GradientSet
from mnl_gym.toolkit.constants import REFIT, Refit, growth_factor
from mnl_gym.toolkit.history import History
from mnl_gym.toolkit.learner import Learner
from mnl_gym.toolkit.units import Units


class Estimate(Learner):
    """One Newton step for each customer, and an exact fit whenever they have grown by `refit`.

    Args:
        problem: as the agent's constructor got it, or `Units` to share with other learners.
        ridge: λ, the reciprocal of a typical utility's prior variance.
        refit: a factor of at least 1, or "every" for an exact fit after each customer.
    """

    def __init__(self, problem: Problem | Units, ridge: float = 1.0, refit: Refit = REFIT) -> None:
        super().__init__(problem, ridge)
        self.history = History(self.units.problem)  #: in the coordinates of `units`
        #: `(d, d)` Σ xxᵀ over the items shown. As `information`, it gives widths in V⁻¹.
        self.gram: Floats = np.zeros_like(self.ridge)
        self._growth, self._due = growth_factor(refit), 0.0
        self._ball: tuple[Floats, float] | None = None

    def update(self, obs: Observation) -> None:
        """Learn from one customer.

        Args:
            obs: as given to the agent's `update`.
        """
        _, shown, slot = self.units.customer(obs)
        self.add(shown, slot)

    def add(self, shown: Floats, slot: int) -> None:
        """`update`, for a customer whom `units.customer` has already read.

        Args:
            shown: `(k, d)` the features of the items that they saw, in the coordinates of `units`.
            slot: the row that they bought; k or more for no purchase.
        """
        self.history.add(shown, slot)  # which checks both
        shown = np.asarray(shown, np.float64)
        self.customers += 1
        if self.customers >= self._due:
            _add_gram(self.gram, shown)
            self.refit()
            return
        _newton_step(self.mean, self.hessian, self.gram, shown, slot, self.shop.outside)
        if self._ball:
            project(self.mean, self.hessian, self._ball[0], self.units.metric, self._ball[1])

    def refit(self) -> None:
        """Make the estimate and its Hessian exact now."""
        data, start = self._evidence(), self.mean
        self.mean, _, self.hessian, _ = newton_fit(data, self.ridge, start)
        self._due = self._growth * self.customers
        if self._ball:
            centre, radius = self._ball
            if (self.mean - centre) @ self.units.metric @ (self.mean - centre) > radius**2:
                self._fit_in_ball(data, start, centre, radius)

    def confine(self, radius: float) -> None:
        """Refit, and from now on maximise the likelihood only near the result.

        Args:
            radius: how far later estimates may lie from this one, in the norm of `units.metric`.
        """
        radius = positive("radius", radius, or_zero=True)
        self.refit()
        self._ball = self.mean.copy(), radius

    def gradient_set(self, radius: float) -> GradientSet:
        """Refit, and return set (26) of Han, Blanchet and Zhou, in the coordinates of `units`.

        The set shares its data with the history, so use it before the next `update`.

        Args:
            radius: the bound on the gradient's norm.
        """
        radius = positive("radius", radius, or_zero=True)
        self.refit()
        return GradientSet(self.mean.copy(), radius, self._evidence(), self.ridge)

    def _reshape(self) -> None:
        self.ridge = self._strength * self.units.metric
        if not self.customers:
            self.mean = self.units.centre.copy()
        self.refit()

    def _evidence(self) -> Choices:
        """The history, in a form whose penalty θᵀRθ / 2 acts as (θ − c)ᵀR(θ − c) / 2.

        The two differ by −θᵀRc, which is the loss of one sale with the features Rc and no visit.
        """
        data, centre = self.history.data, self.units.centre
        if not centre.any():
            return data
        rows = len(data.rows) + 1
        return data._replace(
            features=np.vstack((data.features, self.ridge @ centre)),
            rows=np.arange(rows),
            starts=np.append(data.starts, rows),
            bought=np.append(data.bought, 1.0),
            visits=np.append(data.visits, 0.0),
        )

    def _fit_in_ball(self, data: Choices, start: Floats, centre: Floats, radius: float) -> None:
        """Newton steps, each projected in its own metric and moving no utility by more than 1."""
        self.mean, shown = start, self.history.data.features
        for _ in range(50):
            _, gradient, self.hessian = penalised(data, self.ridge, self.mean)
            target = self.mean - solve(cholesky(self.hessian), gradient)
            project(target, self.hessian, centre, self.units.metric, radius)
            move = target - self.mean
            self.mean = self.mean + move / max(1.0, np.abs(shown @ move).max(initial=0))
            if move @ self.hessian @ move < 1e-14:
                break


@kernel
def _add_gram(gram: Floats, shown: Floats) -> None:
    for j in range(len(shown)):
        add_outer(gram, 1.0, shown[j])


@kernel
def _newton_step(
    theta: Floats, hessian: Floats, gram: Floats, shown: Floats, slot: int, outside: float
) -> None:
    _add_gram(gram, shown)
    gradient = add_round(hessian, 1.0, shown, slot, theta, outside)
    add_scaled(theta, -1.0, solve(cholesky(hessian), gradient))
