"""`MirrorDescent`: Lee and Oh's online estimate, which keeps no history."""

from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import positive
from mnl_gym.model.linalg import cholesky, solve
from mnl_gym.model.mirror import mirror_step
from mnl_gym.toolkit.learner import Learner
from mnl_gym.toolkit.units import Units


class MirrorDescent(Learner):
    """The estimate w_t and the matrix H_t, at a cost a round that does not grow with t.

    Args:
        problem: as the agent's constructor got it, or `Units` to share with other learners.
        ridge: λ, the reciprocal of a typical utility's prior variance.
        step_size: η.
        bound: B. The estimate stays this near to `units.centre`, in the norm of `units.metric`.
    """

    def __init__(
        self,
        problem: Problem | Units,
        ridge: float = 1.0,
        step_size: float = 1.0,
        bound: float = 100.0,
    ) -> None:
        super().__init__(problem, ridge)
        self._step_size = positive("step_size", step_size)
        self._bound = positive("bound", bound, or_zero=True)
        self._guide: tuple[Learner, float] | None = None
        self.projections = 0  #: the steps that the ball or the ellipsoid has stopped

    def update(self, obs: Observation) -> None:
        """Learn from one customer, by one projected step.

        Args:
            obs: as given to the agent's `update`.
        """
        units = self.units
        _, shown, slot = units.customer(obs)
        if self._guide:
            guide, radius = self._guide
            space = guide.mean, guide.hessian, radius
        else:
            space = units.centre, units.metric, self._bound
        outside, step = self.shop.outside, self._step_size
        if mirror_step(self.mean, self.hessian, shown, slot, outside, step, *space):
            self.projections += 1
        self.customers += 1

    def confine(self, guide: Learner, radius: float) -> None:
        """Project later steps onto another learner's confidence ellipsoid, in place of the ball.

        Args:
            guide: a learner with the same `units`. The ellipsoid follows it as it learns.
            radius: the ellipsoid's, in the norm of the guide's `hessian`.
        """
        if not isinstance(guide, Learner) or guide.units is not self.units or guide is self:
            raise ValueError("guide must be another learner, built on the same Units")
        self._guide = guide, positive("radius", radius, or_zero=True)

    def _reshape(self) -> None:
        """Swap the ridge within H, and keep the Gaussian that stands for the likelihood."""
        centre, ridge = self.units.centre, self._strength * self.units.metric
        evidence = self.hessian @ (self.mean - centre) * bool(self.customers)
        self.hessian, self.ridge = self.hessian - self.ridge + ridge, ridge
        self.mean = centre + solve(cholesky(self.hessian), evidence)
