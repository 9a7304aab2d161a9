"""Items of one kind take sales from each other, as in a nested logit.

In Berry's (1994) form of that model, an offered item's utility gains ρ times the log of its share
of its kind's sales. So the crowding ρ is one more coefficient to learn, and 0 is the plain logit.
"""

import math

import numpy as np

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.assortment import optimum
from mnl_gym.model.choice import revenue_of
from mnl_gym.model.jit import kernel
from mnl_gym.model.rules import Rules, fits

#: Log shares are estimates. Rounding them to this lets a steady offer's customers be pooled.
STEP = 0.125
#: And none is taken to be lower than this.
LEAST_LOG_SHARE = -4.0


def kinds_of(features: Floats) -> Ints:
    """Each item's kind: items of one kind agree in every feature that has only two values.

    Empty if that puts all the items together, or no two of them.
    """
    high, low = features == features.max(axis=0), features == features.min(axis=0)
    flags = high[:, (high | low).all(axis=0)]
    kinds: Ints = np.unique(flags, axis=0, return_inverse=True)[1].ravel()
    return kinds if 0 < kinds.max() < len(kinds) - 1 else kinds[:0]


@kernel
def log_shares(utilities: Floats, kinds: Ints, crowding: float) -> Floats:
    """The log of each offered item's share of its kind's sales."""
    shares = np.empty(len(utilities))
    for j in range(len(shares)):
        total = 0.0
        for k in range(len(shares)):
            if kinds[k] == kinds[j]:
                total += math.exp((utilities[k] - utilities[j]) / (1.0 - crowding))
        shares[j] = STEP * round(max(-math.log(total), LEAST_LOG_SHARE) / STEP)
    return shares


@kernel
def marginal_utilities(
    utilities: Floats, revenues: Floats, rules: Rules, outside: float, kinds: Ints, crowding: float
) -> Floats:
    """Utilities under which the plain logit's best offer is a good one for crowded kinds.

    An offer beats the revenue R by the sum of its items' gains, which are v(r − R) under the plain
    logit. Here the offer is filled greedily, and each pick lowers the gains of the rest of its
    kind. Those get the attraction v that would explain their gain, or 0 if it is a loss.
    """
    capacity, _, groups, limits = rules
    plain = optimum(utilities, revenues, rules, outside, 0.0)
    shown = utilities.copy()
    for j, share in enumerate(log_shares(utilities[plain], kinds[plain], crowding)):
        shown[plain[j]] += crowding * share
    level, top = revenue_of(shown, revenues, plain, outside, 0.0), utilities.max()

    n, room = len(utilities), limits.copy()
    gains, marginal = np.zeros(n), utilities.copy()
    for i in range(n):
        if revenues[i] > level and fits(i, plain[:0], rules):
            gains[i] = math.exp(utilities[i] - top) * (revenues[i] - level)
    weights, surpluses = np.full(n, 1e-300), np.zeros(n)  # of each kind's picks
    for _ in range(capacity):
        pick = gains.argmax()
        if gains[pick] <= 0.0:
            break
        kind, gains[pick] = kinds[pick], 0.0
        weight = math.exp((utilities[pick] - top) / (1.0 - crowding))
        weights[kind] += weight
        surpluses[kind] += weight * (revenues[pick] - level)
        so_far = surpluses[kind] * weights[kind] ** -crowding
        if len(groups):
            room[groups[pick]] -= 1
        for i in range(n):
            if gains[i] > 0.0 and kinds[i] == kind:
                weight, margin = (
                    math.exp((utilities[i] - top) / (1.0 - crowding)),
                    revenues[i] - level,
                )
                gains[i] = (surpluses[kind] + weight * margin) * (
                    weights[kind] + weight
                ) ** -crowding
                gains[i] -= so_far
                marginal[i] = top + math.log(gains[i] / margin) if gains[i] > 0.0 else -math.inf
            if len(groups) and room[groups[i]] <= 0:
                gains[i] = 0.0
    return marginal
