"""What a whole log says of θ, of each item's effect, and of the terms that its checks call for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.sparse import csr_array
from scipy.special import stdtrit

from mnl_gym.logs.checks.batches import NOW, Basis, Batch, sample_of
from mnl_gym.logs.checks.examine import Examination, busiest
from mnl_gym.logs.checks.logit import Departure, Logit
from mnl_gym.logs.fit import inverse_root
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.noise import Noise
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.pessimism import RidgeFit
from mnl_gym.toolkit.posterior.belief import settle
from mnl_gym.toolkit.posterior.evidence import evidence_of
from mnl_gym.toolkit.posterior.prior import Prior

#: The most items whose effects have a full covariance. The others' errors are taken one by one.
ITEMS = 1000


@dataclass(frozen=True)
class LogPosterior:
    """A normal approximation to the posterior of a model's weights."""

    model: Logit
    weights: Floats
    root: Floats  #: the weights' covariance is `root @ root.T`
    precision: Floats  #: the prior's
    mean: Floats  #: the prior's
    doubts: Floats  #: (N + 1,) the standard deviation of each effect that is not a weight
    exam: Examination

    @classmethod
    def with_effects(cls, exam: Examination) -> Self:
        """The posterior that `adaptive` keeps, which learns how large the effects are.

        Its curvature treats all offers as alike, which is quick but too sure for an interval. So
        the mode is refined, and the errors found, with the exact Hessian.
        """
        logged, log = exam.logged, exam.log
        rows = sample_of(np.arange(len(log.row_items)), 2000)
        sample = logged.basis(log.data.features[log.data.rows[rows]])
        revenues = None if log.row_revenues is None else log.row_revenues[rows]
        prior = Prior(sample, revenues, log.data.outside)
        data = logged.data._replace(features=logged.basis(log.data.features))
        evidence = evidence_of(replace(log, data=data, names=("",) * logged.basis.size))
        del data
        theta, effects, _, (_, _, variances) = settle(evidence, prior, len(log.items))
        del evidence

        fitted = busiest(log, ITEMS)
        offsets, doubts = np.append(effects, 0.0), np.sqrt(np.append(variances, prior.spread))
        offsets[fitted] = doubts[fitted] = 0.0
        standing = _standing(log)
        trend = Departure("standing", np.eye(2), lambda b, _: (np.arange(2), standing[b.items]))
        sizes = np.append(np.full(len(fitted), prior.spread), np.ones(2))
        precision = block_diag(prior.precision, np.diag(1 / sizes))
        mean, start = np.append(prior.mean, 0 * sizes), np.r_[theta, effects[fitted], 0, 0]
        model = Logit(logged, fitted, offsets, (trend,), exam.guide)
        return cls(model, *_mode(model, precision, mean, start), precision, mean, doubts, exam)

    @classmethod
    def of_estimate(cls, exam: Examination, fitted: RidgeFit, ridge: Floats) -> Self:
        """Algorithm 1's estimate, in which the features say all that there is to an item."""
        logged = replace(exam.logged, basis=_Unchanged(len(ridge)))
        none = np.zeros(len(exam.log.items) + 1)
        model, root = Logit(logged, np.zeros(0, np.int64), none), inverse_root(fitted.hessian)
        return cls(model, fitted.theta, root, ridge, np.zeros(len(ridge)), none, exam)

    def without_effects(self) -> Self:
        """The features alone, under the same prior."""
        own, none = self.model.spans[0], np.zeros(len(self.doubts))
        model = replace(self.model, fitted=self.model.fitted[:0], offsets=none, departures=())
        precision, mean = self.precision[own, own], self.mean[own]
        weights, root = _mode(model, precision, mean, self.weights[own])
        return type(self)(model, weights, root, precision, mean, none, self.exam)

    def extended(self, checks: set[str]) -> Self:
        """With the terms that these checks call for."""
        remedies = [each for check in sorted(checks) for each in self.exam.remedies.get(check, ())]
        if not remedies:
            return self
        departures, precisions = zip(*remedies, strict=True)
        model = replace(self.model, departures=self.model.departures + departures)
        added = np.concatenate(precisions)
        precision = block_diag(self.precision, np.diag(added))
        mean, start = np.append(self.mean, 0 * added), np.append(self.weights, 0 * added)
        weights, root = _mode(model, precision, mean, start)
        return replace(
            self, model=model, weights=weights, root=root, precision=precision, mean=mean
        )

    def predict(
        self,
        features: Floats,
        items: Ints,
        starts: Ints,
        period: int = NOW,
        usual: Ints | None = None,
    ) -> tuple[Floats, csr_array]:
        """The utility and the terms of each row of some offers. The arguments are a `Batch`'s."""
        model, n = self.model, len(starts) - 1
        batch = Batch(
            features=model.logged.basis(features),
            items=items,
            starts=starts,
            outside=np.full(n, model.logged.data.outside),
            periods=np.full(n, period),
            usual=np.full(n, -1) if usual is None else usual,
            listed=False,
        )
        terms = model.matrix(batch)
        return terms @ (model.root @ self.weights) + model.offsets[items], terms

    @cached_property
    def utilities(self) -> Floats:
        """`(R,)` each logged row's."""
        return self.model.utilities(self.weights)

    @cached_property
    def noises(self) -> list[Noise]:
        """The ways in which the log's visits are not independent."""
        if all(noise.plain for noise in self.exam.noises):
            return []
        return self.exam.noises_of(self.utilities)

    def variance(self, gradient: Floats) -> tuple[float, float]:
        """The variance of a quantity with this gradient, and the degrees of freedom behind it."""
        loading = gradient @ self.root
        variance = float(loading @ loading)
        if not (self.noises and variance):
            return variance, np.inf
        direction = self.root @ loading
        change = self.model.change(direction)
        ratio, freedom = max(
            (noise.along(change) for noise in self.noises),
            key=lambda each: max(each[0], 1.0) * stdtrit(each[1], 0.975) ** 2,
        )
        from_log = max(variance - float(direction @ self.precision @ direction), 0.0)
        return variance + max(ratio - 1, 0.0) * from_log, freedom


class _Unchanged(Basis):
    """The log's features as they are."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __call__(self, features: Floats) -> Floats:
        return features


def _standing(log: ChoiceLog) -> Floats:
    """`(N + 1, 2)` what may go with an item's effect, in units that a standard normal slope suits.

    Shops show what sells, and dear items sell less. So an item that was seldom shown must not be
    taken to sell like those that were shown often, nor a dear one like the cheap.
    """
    shown, columns = log.times_shown, np.zeros((len(log.items) + 1, 2))
    seen = np.flatnonzero(shown > 0)
    columns[seen, 0] = np.log(shown[seen]) / 2
    if log.revenues is not None and (usual := np.median(log.revenues[seen])) > 0:
        columns[seen, 1] = np.log((log.revenues[seen] / usual).clip(min=0.1))
    columns[seen] -= columns[seen].mean(axis=0)
    return columns


def _mode(model: Logit, precision: Floats, mean: Floats, start: Floats) -> tuple[Floats, Floats]:
    weights, curvature = model.fit(precision, mean, start)
    return weights, solve_triangular(cholesky(curvature), np.eye(len(weights)))
