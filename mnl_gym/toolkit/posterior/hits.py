"""A few items sell far better than the rest, which a normal prior on the effects all but rules out.

Such a hit is worth looking for, and soon shows itself. So an item's effect is in more doubt while
it has hardly been shown or has had a promising start, and in less doubt after a dull one.
"""

import math

from mnl_gym.model.arrays import Floats
from mnl_gym.model.jit import kernel
from mnl_gym.toolkit.posterior.laplace import Curvature, Gaussian, gaussian

#: A hit's effect in standard deviations, and the odds of one. These weigh exploring, and were tuned
#: for that: they are too generous to forecast with.
SIZE, ODDS = 3.0, 0.15
#: The share of the effects' variance that is left to the ordinary items.
ORDINARY = 0.7


@kernel
def with_hits(curvature: Curvature, precision: Floats, spread: float, effects: Floats) -> Gaussian:
    """`gaussian`, where an effect's variance also holds the chance that the item is a hit.

    `effects` is the mode under `spread`, so it and the curvature give each item's sales. Offers
    that were added to the curvature since count as having sold as expected.
    """
    lower, slopes, variances = gaussian(curvature, precision, ORDINARY * spread)
    for i, effect in enumerate(effects):
        gap, expected = max(SIZE * math.sqrt(spread) - effect, 0.0), curvature[1][i, -1]
        sold = max(expected + effect / spread, 0.0)
        against = expected * math.expm1(gap) - sold * gap  # the log of a Poisson likelihood ratio
        variances[i] += gap**2 / (1.0 + math.exp(against) / ODDS)
    return lower, slopes, variances
