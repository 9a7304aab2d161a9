"""A model's predictions for the logged situations, and what follows from them."""

import math

import numpy as np
from scipy.special import expit

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Floats, Ints, probability
from mnl_gym.model.choice import softmax
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import Choices


def row_utilities(data: Choices, theta: Floats) -> Floats:
    """`(R,)` each logged row's utility."""
    utilities: Floats = (data.features @ theta)[data.rows]
    return utilities


def row_shares(data: Choices, utilities: Floats) -> tuple[Floats, Floats]:
    """Each row's chance of being bought, and the logarithm of each offer's total weight."""
    return _shares(data.starts, utilities, _outsides(data))


def log_likelihood(data: Choices, utilities: Floats) -> float:
    """Of what sold, if the rows have these utilities."""
    totals, outsides = row_shares(data, utilities)[1], _outsides(data)
    idle = (data.visits - by_offer(data, data.bought)) @ np.nan_to_num(outsides, neginf=0.0)
    return float(data.bought @ utilities + idle - data.visits @ totals)


def by_offer(data: Choices, values: Floats) -> Floats:
    """`(n,)` the sum of each offer's rows."""
    return _sums(data.starts, values)


def _outsides(data: Choices) -> Floats:
    outsides = np.full(len(data.visits), data.outside)
    outsides[np.flatnonzero(data.forced)] = -math.inf
    return outsides


def checked_rate(log: ChoiceLog, no_purchase_rate: float | None) -> float | None:
    """The share of visitors who left, which a log of purchases needs and no other log takes."""
    if not log.purchases_only:
        if no_purchase_rate is not None:
            raise ValueError("no_purchase_rate is for logs of purchases only; this one has its own")
        return None
    if no_purchase_rate is None:
        raise ValueError(
            "the log holds purchases only, so it cannot say how many customers walk away; give "
            "no_purchase_rate (--no-purchase-rate), the share of visitors who bought nothing"
        )
    return probability("no_purchase_rate", no_purchase_rate)


def outside_utility(data: Choices, utilities: Floats, rate: float) -> tuple[float, Floats]:
    """The utility of buying nothing that gives this rate, and its slope in each row's utility."""
    from scipy.optimize import brentq

    shares, totals = row_shares(data, utilities)
    odds, seen = math.log(rate / (1 - rate)), totals[data.visits > 0]
    outside = brentq(
        lambda u: np.average(expit(u - totals), weights=data.visits) - rate,
        seen.min() + odds - 1,
        seen.max() + odds + 1,
    )
    idle = expit(outside - totals)
    pull = np.repeat(data.visits * idle * (1 - idle), np.diff(data.starts)) * shares
    return float(outside), pull / pull.sum()


@kernel
def _shares(starts: Ints, utilities: Floats, outsides: Floats) -> tuple[Floats, Floats]:
    shares, totals = utilities.copy(), np.zeros(len(outsides))
    for s in range(len(totals)):
        if starts[s + 1] > starts[s]:
            totals[s] = softmax(shares[starts[s] : starts[s + 1]], outsides[s])[1]
        elif outsides[s] > -math.inf:
            totals[s] = outsides[s]
    return shares, totals


@kernel
def _sums(starts: Ints, values: Floats) -> Floats:
    sums = np.zeros(len(starts) - 1)
    for s in range(len(sums)):
        for row in range(starts[s], starts[s + 1]):
            sums[s] += values[row]
    return sums
