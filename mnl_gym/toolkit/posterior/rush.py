"""More people buy at weekends or during a campaign, whatever is on offer.

Such a rush, or a lull, adds one number to every item's utility for a while. Left out of the model,
it would pass for a change in tastes, or for the appeal of the items that were then on offer.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mnl_gym.toolkit.posterior.belief import Belief
from mnl_gym.toolkit.posterior.evidence import Evidence, predicted
from mnl_gym.toolkit.posterior.laplace import times_covariance

#: The variance of a rush's size.
VARIANCE = 0.2
#: A rush falls to 1/e in this many sales, or in more where most customers buy, as they tell less.
DURATION = 100.0
#: The log odds of there being rushes stay within this, so that either verdict can soon change.
SUREST = 6.0
#: Those log odds at first. A young shop's surprises are more often the model's fault than a rush.
FIRST_ODDS = -3.0


class Turnout(NamedTuple):
    """How many of some customers bought, beside a forecast that knows of no rush."""

    visits: float
    sales: float
    expected: float
    doubt: float  #: the variance of the forecast's log odds. Its own errors are no rush


def turnout_of(new: Evidence, belief: Belief) -> Turnout:
    """The doubt is that of the offered items' mean utility, weighted by their expected sales."""
    _, expected, sold, _, _ = predicted(new, len(new.visits), belief.theta, belief.effects)
    shares = expected / (expected.sum() or 1.0)
    on_theta = shares @ new.features
    on_effects = np.bincount(new.items, shares, len(belief.effects)).astype(np.float64)
    moved = times_covariance(belief.shape, on_theta, on_effects)
    doubt = on_theta @ moved[0] + on_effects @ moved[1]
    return Turnout(*map(float, (new.visits.sum(), sold.sum(), expected.sum(), doubt)))


@dataclass
class Rush:
    """A Kalman filter, which is heeded while it forecasts sales better than a steady shop does."""

    mean: float = 0.0
    variance: float = VARIANCE
    log_odds: float = FIRST_ODDS
    #: The mean size so far. The forecast lacks this much, which a steady shop's would have learned.
    absorbed: float = 0.0
    elapsed: float = 0.0  #: in units of `DURATION`

    @property
    def size(self) -> float:
        """What to add to each item's utility now."""
        return self.mean if self.log_odds > 0.0 else 0.0

    def follow(self, turnout: Turnout) -> None:
        visits, _, expected, doubt = turnout
        if not 0.0 < expected < visits:
            return
        length = expected * (1 - expected / visits) / DURATION
        kept, fresh = math.exp(-length), VARIANCE / (1 + length / 2)  # many rushes average out
        mean, variance = kept * self.mean, fresh + kept**2 * (self.variance - fresh)
        shift, shrink, fit = _likeliest_shift(turnout, mean, variance + doubt)
        steady_fit = _likeliest_shift(turnout, self.absorbed, doubt)[2]
        share = variance / (variance + doubt)
        self.mean = mean + share * (shift - mean)
        self.variance = variance * (1 - share + share * shrink)
        self.log_odds = min(max(self.log_odds + fit - steady_fit, -SUREST), SUREST)
        self.elapsed += length
        self.absorbed += (self.size - self.absorbed) * length / self.elapsed


def _likeliest_shift(turnout: Turnout, mean: float, variance: float) -> tuple[float, float, float]:
    """Laplace's approximation for a shift in the log odds of buying, which has this normal prior.

    Returns its mode, the factor by which its variance shrinks, and the log marginal likelihood.
    """
    visits, sales, expected, _ = turnout
    shift, usual = mean, expected / visits
    for _ in range(30):
        chance = usual / (usual + (1 - usual) * math.exp(-shift))
        shrink = 1 / (1 + variance * visits * chance * (1 - chance))
        step = shrink * (variance * (sales - visits * chance) + mean - shift)
        shift += min(max(step, -1.0), 1.0)
        if abs(step) < 1e-3:
            break
    fit = sales * shift - visits * math.log1p(usual * math.expm1(shift))
    return shift, shrink, fit + (math.log(shrink) - (shift - mean) ** 2 / (variance + 1e-300)) / 2
