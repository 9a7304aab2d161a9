"""`Units`: what makes an estimate indifferent to the features' units and offsets."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, Ints, floats
from mnl_gym.model.jit import lean_kernel, summing_kernel
from mnl_gym.model.likelihood import feature_shape
from mnl_gym.model.linalg import cholesky, widths
from mnl_gym.model.rules import Rules
from mnl_gym.toolkit.limits import require_small_dim
from mnl_gym.toolkit.shop import Shop

#: The most prior variance that an item may have, where a typical one has 1. With much more, one
#: purchase throws its utility so far that the likelihood goes flat and learning stops.
MAX_LEVERAGE = 3.0


class Units:
    """The coordinates that estimates work in, and the shape and centre of their ridge.

    The papers put features in the unit ball and shrink θ towards 0. A shop's features come in
    dollars, stars and dates, so three things are taken from the catalogue instead:

    - `metric` stands for the identity in ridges and norm bounds. It is XᵀX, scaled so that a
      typical item's utility has a prior variance of 1.
    - If the features can express a constant, one with a large offset, such as a date, is counted
      from the first item's value. Otherwise rounding would wipe out its spread.
    - With such a constant, `centre` makes every item as attractive as buying nothing, whatever
      `outside_weight` is.

    Where features change, the metric follows a thinning sample of the first thousand catalogues,
    and any later one in which a feature outgrows its range or a new direction appears.

    Args:
        problem: as the agent's constructor got it.
        unit_free: False gives the papers' own choice: features as they are, a centre of 0, and the
            identity times `feature_bound`².
    """

    def __init__(self, problem: Problem, unit_free: bool = True) -> None:
        self.shop, self.problem = Shop(problem), problem
        require_small_dim(problem)
        d = problem.dim
        self.metric: Floats = np.eye(d) * problem.feature_bound**2  #: `(d, d)`
        self.centre: Floats = np.zeros(d)  #: `(d,)` the θ that ridges shrink towards
        self._settled = not unit_free  # whether the metric is final
        self._placed = not unit_free  # whether the offsets and the centre are
        self._watchers: list[Callable[[], None]] = []
        self._constant: Floats = np.zeros(d)  # the θ that gives every item a utility of 1
        self._offsets: Floats | None = None
        self._rows = np.empty((0, d))  # the features behind the metric
        self._seen, self._due = 0, 0.0  # catalogues so far, and at the next sample
        self._unanswered = 0  # catalogues whose customer has not been read yet
        self._limits = np.zeros(d)  # the size at which each feature outgrows its range
        self._spanning = False  # whether the rows span the features that have been non-zero

    def catalogue(self, obs: Observation) -> tuple[Floats, Floats, Rules]:
        """`Shop.catalogue`, with the features in these coordinates.

        Args:
            obs: as given to `act`.
        """
        features, revenues, rules = self.shop.catalogue(obs)
        if not self._placed:
            self._find_origin(features)
        if self._offsets is not None:
            features = _shifted(features, self._constant, self._offsets)
        if not self._settled:
            self._sample(features)
        return features, revenues, rules

    def customer(self, obs: Observation) -> tuple[Ints, Floats, int]:
        """`Shop.customer`, with the features in these coordinates.

        Args:
            obs: as given to `update`.
        """
        items, shown, slot = self.shop.customer(obs)
        if not self._settled:
            if not self._unanswered:  # a past customer, for whom the agent made no offer
                self.catalogue(obs)
            self._unanswered -= 1
        if self._offsets is not None:
            shown = _shifted(shown, self._constant, self._offsets)
        return items, shown, slot

    def coordinates(self, features: ArrayLike) -> Floats:
        """Any rows of features in these coordinates. The first rows given must be the catalogue.

        Args:
            features: `(k, d)` the user's own features.
        """
        rows = floats("features", features, 2)
        if rows.shape[1] != self.problem.dim:
            raise ValueError(f"features has {rows.shape[1]} columns, not {self.problem.dim}")
        if len(rows) and not self._placed:
            self._find_origin(rows)
        return rows if self._offsets is None else _shifted(rows, self._constant, self._offsets)

    def coefficients(self, theta: Floats) -> Floats:
        """The coefficients of the user's own features.

        Args:
            theta: `(d,)` coefficients in these coordinates.
        """
        offsets = np.zeros_like(self.centre) if self._offsets is None else self._offsets
        converted: Floats = theta - (offsets @ theta) * self._constant
        return converted

    def watch(self, changed: Callable[[], None]) -> None:
        """Have a function called whenever `metric` or `centre` has changed.

        Args:
            changed: takes no arguments.
        """
        self._watchers.append(changed)

    def _find_origin(self, features: Floats) -> None:
        self._placed = True
        far = np.ptp(features, axis=0) < 0.1 * np.abs(features[0])
        self._constant = _constant(features, far, self.problem.fixed_design)
        self.centre = self.shop.outside * self._constant
        far &= self._constant == 0
        if self._constant.any() and far.any():
            self._offsets = features[0] * far

    def _sample(self, features: Floats) -> None:
        self._seen += 1
        self._unanswered += 1
        if self._seen >= self._due:
            sampling = self._seen < 1_000 and len(self._rows) < 20_000
            self._due = 1.4 * self._seen if sampling else np.inf
        elif _within(features, self._limits) and (self._spanning or self._familiar(features)):
            return
        self._rows = rows = np.concatenate((self._rows, features))
        self.metric = _capped_shape(rows)
        self._limits = np.maximum(self._limits, 4 * np.abs(features).max(axis=0))
        self._factor = cholesky(self.metric)
        pivots = cholesky(rows.T @ rows).diagonal()
        self._spanning = bool(np.isfinite(pivots[self._limits > 0]).all())
        # No later catalogue can outgrow limits that lie past the problem's bound on features.
        roomy = self._spanning and bool(self._limits.min() >= self.problem.feature_bound)
        self._settled = self.problem.fixed_design or (roomy and self._due == np.inf)
        for changed in self._watchers:
            changed()

    def _familiar(self, features: Floats) -> bool:
        return bool(widths(self._factor, features).max() < 100)


def _constant(features: Floats, far: np.ndarray, final: bool) -> Floats:
    """The θ that gives every row a utility of 1, or zeros if there is none.

    It is an intercept or a mix of columns, such as a flag for each brand. A mix leaves out the
    `far` columns, and unless the rows are `final`, it needs more rows than columns to be no fluke.
    """
    theta = np.zeros(features.shape[1])
    level = np.flatnonzero(far & (np.ptp(features, axis=0) == 0))
    size = np.abs(features).max(axis=0)
    if len(level):
        intercept = level[np.abs(np.log(size[level])).argmin()]
        theta[intercept] = 1 / features[0, intercept]
    elif (used := ~far & (size > 0)).any() and (final or len(features) > used.sum()):
        scaled = features[:, used] / size[used]
        theta[used] = np.linalg.lstsq(scaled, np.ones(len(features)), rcond=None)[0] / size[used]
    return theta if np.abs(features @ theta - 1).max() < 1e-9 else np.zeros_like(theta)


def _capped_shape(rows: Floats) -> Floats:
    """`feature_shape`, with unusual rows weighted up until none is far past `MAX_LEVERAGE`."""
    weights = np.ones(len(rows))
    for _ in range(50):
        shape = feature_shape(rows * np.sqrt(weights)[:, None])
        excess = widths(cholesky(shape), rows) ** 2 / MAX_LEVERAGE
        if excess.max() < 1.1:
            break
        weights *= np.maximum(excess, 1.0)
    return shape


@summing_kernel
def _shifted(features: Floats, constant: Floats, offsets: Floats) -> Floats:
    """Each row less its own constant times `offsets`: a linear map, so the model stays exact."""
    shifted = np.empty(features.shape)
    for i in range(len(features)):
        level = 0.0
        for a in range(len(constant)):
            level += features[i, a] * constant[a]
        if abs(level - 1.0) < 1e-9:  # or the offsets would magnify its rounding error
            level = 1.0
        for a in range(len(constant)):
            shifted[i, a] = features[i, a] - level * offsets[a]
    return shifted


@lean_kernel
def _within(features: Floats, limits: Floats) -> bool:
    fine = True
    for i in range(len(features)):
        for a in range(len(limits)):
            fine &= abs(features[i, a]) <= limits[a]
    return fine
