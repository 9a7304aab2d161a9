"""Score tests: how hard a log pulls on terms that its model leaves at zero."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import chdtrc, fdtrc, logsumexp

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.seeds import stream

#: The size of coefficient that the tests look for, and the first guess at a remedy's.
SIZE = 0.15


class Statistic(NamedTuple):
    """A χ² statistic, and some changes in the model's weights of the kind that it tests."""

    value: float
    freedom: float
    directions: Floats

    def p_value(self, inflation: float = 1.0, units: float = np.inf) -> float:
        """Allowing for a variance so many times the model's, as judged from so many units."""
        if self.freedom == 0:
            return 1.0
        if np.isinf(units):
            return float(chdtrc(self.freedom, self.value / inflation))
        return float(fdtrc(self.freedom, units, self.value / inflation / self.freedom))


@dataclass(frozen=True)
class Scores:
    """The pull on each weight and its covariance, after the fitted weights have given way."""

    pull: Floats
    covariance: Floats
    response: Floats  #: column k is how all the weights move when weight k is raised

    @classmethod
    def of(cls, gradient: Floats, hessian: Floats, precision: Floats) -> Self:
        """At the mode for the first weights, which have a prior of this `precision`."""
        fitted = np.arange(len(precision))
        pull = -gradient
        pull[fitted] = 0.0
        return cls(pull, hessian, np.eye(len(pull))).given(fitted, precision)

    def given(self, fitted: Ints, precision: Floats) -> Self:
        """What is left once these weights are fitted too, under a prior of this precision."""
        rows = self.covariance[fitted]
        slopes = cho_solve(cho_factor(rows[:, fitted] + precision), rows)
        return type(self)(
            self.pull - self.pull[fitted] @ slopes,
            self.covariance - rows.T @ slopes,
            self.response - self.response[:, fitted] @ slopes,
        )

    def test(self, span: slice) -> Statistic:
        """Whether these weights are all zero. Those that the log barely sees count for little."""
        values, vectors = np.linalg.eigh(self.covariance[span, span])
        values, pull = values.clip(min=0), self.pull[span] @ vectors
        estimate = pull / (values + SIZE**-2)
        seen = values / (values + SIZE**-2)
        mixes = stream(0, "directions").standard_normal((min(len(seen), 4), len(seen)))
        directions = (mixes / np.sqrt(values + SIZE**-2)) @ (self.response[:, span] @ vectors).T
        if seen.sum() < 0.02:
            return Statistic(0.0, 0.0, directions)
        # The sum is a weighted one of χ² variables; this χ² has its first three moments.
        scale = np.sum(seen**3) / np.sum(seen**2)
        freedom = np.sum(seen**2) / scale**2
        return Statistic(
            max((pull @ estimate - seen.sum()) / scale + freedom, 0), freedom, directions
        )

    def log_odds(self, span: slice, size: float, odds: float) -> float:
        """That these weights are not all zero, given the prior `odds` of that.

        If they are not, they are thought to have about this size, give or take a factor of e.
        """
        values, vectors = np.linalg.eigh(self.covariance[span, span])
        steps = np.linspace(-4, 2, 25)
        variances = (size * np.exp(steps[:, None])) ** 2
        gain = variances * values.clip(min=0)
        fits = (self.pull[span] @ vectors) ** 2 * variances / (1 + gain) - np.log1p(gain)
        prior = np.exp(-(steps**2) / 2)
        return float(logsumexp(fits.sum(axis=1) / 2, b=odds * prior / prior.sum()))

    def sizes(self, spans: list[slice]) -> tuple[Ints, Floats, float]:
        """These weights' places, their likeliest prior precisions, and the log odds of having them.

        Each span has one variance, found by MacKay's iteration.
        """
        places = np.r_[tuple(spans)]
        group = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
        pull, covariance = self.pull[places], self.covariance[np.ix_(places, places)]
        precision = np.full(len(places), SIZE**-2)
        for _ in range(5):
            inverse = np.linalg.inv(covariance + np.diag(precision))
            determined = np.bincount(group, 1 - precision * inverse.diagonal())
            squares = np.bincount(group, (inverse @ pull) ** 2)
            precision = ((1 + determined) / (SIZE**2 + squares))[group]
        total = covariance + np.diag(precision)
        volume = np.linalg.slogdet(total)[1] - np.log(precision).sum()
        return places, precision, float(pull @ np.linalg.solve(total, pull) - volume) / 2
