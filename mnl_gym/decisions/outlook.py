"""What a log says about the revenue of any offer from a catalogue, and how far to trust that."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from mnl_gym.decisions.crowd import Crowd
from mnl_gym.decisions.forecast import Forecast, Showings, Worth
from mnl_gym.decisions.posterior import LogPosterior
from mnl_gym.decisions.screening import beyond_reach, screened
from mnl_gym.decisions.trust import allowances, distrust
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.examine import Examination
from mnl_gym.logs.fit import ridge_matrix
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.shares import checked_rate
from mnl_gym.model.arrays import Bools, Floats, Ints
from mnl_gym.model.likelihood import derivatives
from mnl_gym.model.pessimism import estimate
from mnl_gym.model.seeds import stream

Interval = tuple[float, float]

#: The most visitors over whom a revenue is averaged.
VISITORS = 4096
#: The checks whose remedies make an item's utility depend on its company.
_COMPANY = ("calibration", "substitution")


class Outlook:
    """A log's posterior, laid over a catalogue.

    Args:
        log: what was shown and bought.
        shelf: the items that can be offered.
        no_purchase_rate: the share of visitors who left, for a log of purchases only.
        item_effects: if false, the model is Algorithm 1's, with no effects and no remedies.
        baseline: an offer from the catalogue, to replay in the checks.
        largest: the most items in any offer that will be judged.
    """

    def __init__(
        self,
        log: ChoiceLog,
        shelf: Catalogue,
        no_purchase_rate: float | None,
        item_effects: bool = True,
        baseline: Ints | None = None,
        largest: int = 1,
    ) -> None:
        rate = checked_rate(log, no_purchase_rate)
        log, kept, troubles = screened(log)
        self.exam = exam = Examination(log, None if baseline is None else shelf.logged[baseline])
        self.shelf, self.data, ridge = shelf, exam.logged.data, ridge_matrix(log)
        self.fitted = estimate(self.data, ridge)  #: Algorithm 1's estimate
        self.crowd = Crowd(log, shelf, kept, largest, VISITORS)
        if item_effects:
            apart = LogPosterior.with_effects(exam).extended(exam.doubts - {*_COMPANY})
            whole = apart.extended({*_COMPANY})
        else:
            apart = whole = LogPosterior.of_estimate(exam, self.fitted, ridge)
        #: Under the model in which an item's utility does not depend on its company.
        self.apart = Forecast(apart, self.crowd, rate)
        self._whole = self.apart if whole is apart else Forecast(whole, self.crowd, rate)
        self.mended = exam.doubts if item_effects else set()
        #: Why no gain can be vouched for, if none can.
        self.distrust = distrust(exam, self.crowd, item_effects)

        origin = np.average(log.features, 0, log.times_shown) if log.purchases_only else 0.0
        #: The items of which the log says nothing.
        self.unsupported: Bools = beyond_reach(
            shelf.features * kept - origin, self.fitted.hessian, ridge
        )
        if item_effects:  # an item's own sales speak for it, even if there were none
            same = np.isclose(shelf.features * kept, log.features[shelf.logged]).all(axis=1)
            self.unsupported &= ~(same & (shelf.from_log(log.times_shown) > 0))
        if troubles and derivatives(self.data, self.fitted.theta)[0] < 0.1 * self.data.bought.sum():
            self.unsupported[:] = True  # a model that explains every choice has seen the outcomes
        self.notes = [*log.notes, *shelf.notes, *self.crowd.notes, *exam.noises[0].notes, *troubles]
        self.allowances = allowances(exam) if item_effects else []

    @property
    def forecast(self) -> Forecast:
        """The one that gives the figures. Terms that are only a precaution just widen intervals."""
        return self._whole if self.mended & {*_COMPANY} else self.apart

    def at_rate(self, no_purchase_rate: float) -> Self:
        """The same outlook, if another share of the visitors left."""
        other = copy(self)
        other.apart = other._whole = replace(self.apart, no_purchase_rate=no_purchase_rate)
        if self._whole is not self.apart:
            other._whole = replace(self._whole, no_purchase_rate=no_purchase_rate)
        return other

    @property
    def readings(self) -> list[Forecast]:
        """The forecast, and others that the log allows as well. An interval holds for them all."""
        readings = [self.forecast, *([] if self._whole is self.forecast else [self._whole])]
        if "time" in self.mended:
            readings.append(replace(self._whole, period=-1))
        if "replay" in self.mended:
            readings.append(replace(self._whole, as_logged=True))
        if self.distrust and self.apart is not self.forecast:
            readings.append(self.apart)
        return readings

    def to_all(self, offers: list[Ints]) -> Showings:
        return Showings.to_all(offers, self.crowd.shares)

    def item_errors(self, gradient: Floats) -> Floats:
        """`(N,)` the errors of utilities with this gradient in `apart`'s weights."""
        posterior = self.apart.posterior
        variances = np.sum((gradient @ posterior.root) ** 2, axis=1)
        if posterior.noises:  # a few mixtures of the items tell how much the visits' likeness adds
            mixes = stream(0, "item errors").standard_normal((4, len(gradient))) @ gradient
            plain = np.sum((mixes @ posterior.root) ** 2)
            variances *= sum(posterior.variance(mix)[0] for mix in mixes) / (plain or 1.0)
        return np.asarray(np.sqrt(variances + self.apart.doubts**2))

    def interval(
        self, worths: list[Worth], mix: Floats, level: float, below: float | None = None
    ) -> Interval:
        """For the sum of some totals with the factors `mix`, given their worth in each reading.

        The first reaches `below` standard errors down. A revenue's interval is formed on the logit
        of its share of the highest price, which is close to linear in the utilities.
        """
        earning = worths[0].shares[mix > 0].any(axis=0), worths[0].shares[mix < 0].any(axis=0)
        top, bottom = (float(self.shelf.revenues[each].max(initial=0.0)) for each in earning)
        if self.unsupported[earning[0] | earning[1]].any():
            return 0.0 - bottom, top
        lower, ends = (below or quantile(level)) / quantile(level), []
        for reading, worth in zip(self.readings, worths, strict=True):
            value = float(mix @ worth.value)
            variance, freedom = reading.posterior.variance(mix @ worth.gradient)
            error = np.sqrt(variance + np.sum((mix @ worth.loose) ** 2))
            reach = error * stdtrit(freedom, 0.5 + level / 2) * np.array([-lower, 1])
            if (mix < 0).any():
                ends += [*(value + reach)]
            elif 0 < value < top:
                ends += [*top * expit(logit(value / top) + reach / (value * (1 - value / top)))]
            else:
                ends += [0.0, top]
            lower = 1.0
        return max(float(min(ends)), 0.0 - bottom), min(float(max(ends)), top)


def quantile(level: float) -> float:
    """The standard errors on each side of an ordinary interval."""
    return float(ndtri(0.5 + level / 2))
