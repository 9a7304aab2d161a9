"""More people buy at weekends or during a campaign, whatever is on offer.

Such a rush, or a lull, adds one number to every item's utility for a while. Left out of the model,
it would pass for a change in tastes, or for the appeal of the items that were then on offer.
"""

import math
from dataclasses import dataclass

#: The variance of a rush's size, and the number of sales over which it passes.
VARIANCE, DURATION = 0.2, 100.0
#: The log odds of there being rushes stay within this, so that either verdict can soon change.
SUREST = 6.0


@dataclass
class Rush:
    """A Kalman filter, which is heeded while it forecasts sales better than a steady shop does."""

    mean: float = 0.0
    variance: float = VARIANCE
    log_odds: float = 0.0

    @property
    def size(self) -> float:
        """What to add to each item's utility now."""
        return self.mean if self.log_odds > 0.0 else 0.0

    def follow(self, visits: float, sales: float, expected: float) -> None:
        """Learn from the next customers, of whom `expected` would have bought without a rush."""
        if not 0.0 < expected < visits:
            return
        usual = expected / visits
        kept = math.exp(-expected * (1 - usual) / DURATION)
        mean, variance = kept * self.mean, VARIANCE + kept**2 * (self.variance - VARIANCE)

        size = mean
        for _ in range(3):  # Newton's method, for the likeliest size
            chance = usual / (usual + (1 - usual) * math.exp(-size))
            shrink = 1 / (1 + variance * visits * chance * (1 - chance))
            step = shrink * (variance * (sales - visits * chance) + mean - size)
            size += min(max(step, -1.0), 1.0)

        better_fit = sales * size - visits * math.log1p(usual * math.expm1(size))
        surprise = (size - mean) ** 2 / variance - math.log(shrink)
        self.log_odds = min(max(self.log_odds + better_fit - surprise / 2, -SUREST), SUREST)
        self.mean, self.variance = size, variance * shrink
