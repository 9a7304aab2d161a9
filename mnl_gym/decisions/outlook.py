"""What a log says about the revenue of any offer from a catalogue, and how far to trust that."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, ndtri, stdtrit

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
_COMPANY = {"calibration", "substitution"}


class Estimate(NamedTuple):
    """A revenue, or a difference of revenues, in one reading."""

    value: float
    error: float  #: its standard error, widened to Student's t if the log has few clusters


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
        self.item_effects, self.mended = item_effects, exam.doubts if item_effects else set()
        if item_effects:
            self._with_effects = LogPosterior.with_effects(exam)
            apart = self._with_effects if exam.has_effects else self._with_effects.without_effects()
        else:
            apart = LogPosterior.of_estimate(exam, self.fitted, ridge)
        #: Under the model in which an item's utility does not depend on its company.
        self.apart = Forecast(apart.extended(self.mended - _COMPANY), self.crowd, rate)
        #: The one that gives the figures, with a remedy for every check that failed.
        self.forecast = self.apart
        if company := self.mended & _COMPANY:
            self.forecast = replace(self.apart, posterior=self.apart.posterior.extended(company))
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

    def at_rate(self, no_purchase_rate: float) -> Self:
        """The same outlook, without its intervals, if another share of the visitors left."""
        other = copy(self)
        other.apart = other.forecast = replace(self.apart, no_purchase_rate=no_purchase_rate)
        if self.forecast is not self.apart:
            other.forecast = replace(self.forecast, no_purchase_rate=no_purchase_rate)
        return other

    @cached_property
    def wary(self) -> Forecast:
        """With item effects and substitution at the size that the log allows, seen or not."""
        if not self.item_effects:
            return self.forecast
        if self.exam.has_effects:
            posterior = self.forecast.posterior.extended({"substitution"} - self.mended)
        else:
            posterior = self._with_effects.extended({"substitution"} | self.mended)
        same = posterior is self.forecast.posterior
        return self.forecast if same else replace(self.forecast, posterior=posterior)

    @cached_property
    def readings(self) -> list[Forecast]:
        """The forecast, the wary one, and any others that the log allows as well."""
        readings = [self.forecast, self.wary]
        if "time" in self.mended:
            readings.append(replace(self.wary, period=-1))
        if "replay" in self.mended:
            readings.append(replace(self.wary, as_logged=True))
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

    def estimates(self, worths: list[Worth], mix: Floats, level: float) -> list[Estimate]:
        """Of the sum of some totals with the factors `mix`, given their worth in each reading."""
        found = []
        for reading, worth in zip(self.readings, worths, strict=True):
            variance, freedom = reading.posterior.variance(mix @ worth.gradient)
            error = np.sqrt(variance + np.sum((mix @ worth.loose) ** 2))
            error *= stdtrit(freedom, 0.5 + level / 2) / quantile(level)
            found.append(Estimate(float(mix @ worth.value), float(error)))
        return found

    def interval(
        self, worths: list[Worth], mix: Floats, level: float, below: float | None = None
    ) -> Interval:
        """For the same sum. The forecast's reaches `below` standard errors down.

        It is that of a mixture of the forecast and the wary reading, weighted by the chance of a
        misfit, and it covers the further readings whole. A revenue's interval is formed on the
        logit of its share of the highest price, which is close to linear in the utilities.
        """
        earning = worths[0].shares[mix > 0].any(axis=0), worths[0].shares[mix < 0].any(axis=0)
        top, bottom = (float(self.shelf.revenues[each].max(initial=0.0)) for each in earning)
        widest = 0.0 - bottom, top  # a bare minus would give -0.0
        if self.unsupported[earning[0] | earning[1]].any():
            return widest
        values, errors = np.array(self.estimates(worths, mix, level)).T
        if revenue := not (mix < 0).any():
            if not ((values > 0) & (values < top)).all():
                return widest
            values, errors = logit(values / top), errors / (values * (1 - values / top))
        z, chance = quantile(level), self.exam.chance_of_misfit
        lows, highs = values - z * errors, values + z * errors
        lows[0] = values[0] - (below or z) * errors[0]
        lows[1] = -_mixture_end(-values[:2], errors[:2], chance, z)
        highs[1] = _mixture_end(values[:2], errors[:2], chance, z)
        ends = np.array([lows.min(), highs.max()])
        low, high = (top * expit(ends) if revenue else ends).clip(*widest).tolist()
        return low, high


def quantile(level: float) -> float:
    """The standard errors on each side of an ordinary interval."""
    return float(ndtri(0.5 + level / 2))


def _mixture_end(means: Floats, errors: Floats, chance: float, z: float) -> float:
    """Where a mixture of two normals has the upper tail that a standard one has at `z`.

    The second has this `chance`.
    """
    errors = errors.clip(min=1e-12 * (np.abs(means).max() or 1.0))

    def excess(end: float) -> float:
        return float(ndtr((means - end) / errors) @ (1 - chance, chance) - ndtr(-z))

    return float(brentq(excess, (means - errors).min(), (means + (z + 1) * errors).max()))
