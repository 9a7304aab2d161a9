"""What a log says about the revenue of any assortment from a catalogue."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

from mnl_gym.logs import diagnose
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.fit import NoEstimate, fit, inverse_root, ridge_matrix
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.noise import Noise
from mnl_gym.logs.shares import outside_option, row_utilities
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.choice import softmax
from mnl_gym.model.likelihood import derivatives
from mnl_gym.model.pessimism import estimate, standard_errors

Interval = tuple[float, float]


class Belief:
    """Algorithm 1's weakly penalised estimate, which exists for every log, and its errors."""

    def __init__(self, log: ChoiceLog, shelf: Catalogue, no_purchase_rate: float | None) -> None:
        self.notes = [*log.notes, *shelf.notes]
        self.features, self.revenues = shelf.features, shelf.revenues
        if trouble := _trouble(log):
            self.notes.append(f"{trouble} A weak ridge stands in for the plain estimate.")
            # Neither a leak nor what cancels out of every choice may tell items apart today.
            useless = diagnose.leaks(log)
            if log.purchases_only:
                useless |= diagnose.inert(log.data, diagnose.spread_at_zero(log.data))
            if useless.all():
                raise ValueError(f"{trouble} No other feature is left to learn from")
            if useless.any():
                self.notes.append(f"Left out: {', '.join(np.array(log.names)[useless])}.")
                log = replace(log, data=log.data._replace(features=log.data.features * ~useless))
                self.features = self.features * ~useless
        ridge = ridge_matrix(log)
        self.fitted = estimate(log.data, ridge)
        self.outside, origin = outside_option(log, self.fitted.theta, no_purchase_rate)
        if log.purchases_only:
            self.notes.append(f"The no-purchase rate of {no_purchase_rate:g} is taken as exact.")
        self.features = self.features - origin
        self.utilities: Floats = self.features @ self.fitted.theta

        self.root = inverse_root(self.fitted.hessian)
        plain = self.features @ self.root
        prior = np.einsum("ij,ij->i", plain @ (self.root.T @ ridge @ self.root), plain)
        #: The items whose errors owe more to the ridge than to the log.
        self.unsupported: NDArray[np.bool_] = prior > 0.5 * np.einsum("ij,ij->i", plain, plain)
        if trouble and derivatives(log.data, self.fitted.theta)[0] < 0.1 * log.data.bought.sum():
            self.unsupported[:] = True  # a model that explains every choice has seen the outcomes
        self.clustered: Floats | None = None
        noise = Noise.of(log, row_utilities(log.data, self.fitted.theta), len(ridge))
        self.notes += noise.notes
        if not noise.plain:
            inverse = self.root @ self.root.T
            self.clustered = noise.covariance(log.data.features, inverse, 0 * inverse)[0]
        self.errors = standard_errors(self.features, self.fitted.hessian, self.clustered)

    def revenue(self, items: Ints) -> tuple[float, Floats]:
        """The estimated revenue of an assortment, and its gradient in θ."""
        shares, r = self.utilities[items], self.revenues[items]
        softmax(shares, self.outside)
        value = float(shares @ r)
        return value, (shares * (r - value)) @ self.features[items]

    def error(self, gradient: Floats) -> float:
        """The standard error of a quantity with this gradient."""
        return float(standard_errors(gradient[None], self.fitted.hessian, self.clustered)[0])

    def interval(self, items: Ints, level: float, below: float | None = None) -> Interval:
        """A delta-method interval for the revenue, reaching `below` standard errors down.

        It is formed on the logit of the revenue's share of the highest price, which is close to
        linear in the utilities and keeps the interval within what is possible.
        """
        (value, gradient), top = self.revenue(items), float(self.revenues[items].max(initial=0.0))
        if not 0 < value < top or self.unsupported[items].any():
            return 0.0, top
        z, centre = quantile(level), logit(value / top)
        error = self.error(gradient) / (value * (1 - value / top))
        return top * float(expit(centre - (below or z) * error)), top * float(
            expit(centre + z * error)
        )


def _trouble(log: ChoiceLog) -> str | None:
    """Why the log has no plain estimate, if it has none."""
    try:
        fit(log)
    except NoEstimate as error:
        return error.reason
    return None


def quantile(level: float) -> float:
    """The standard errors on each side of an ordinary interval."""
    return float(ndtri(0.5 + level / 2))
