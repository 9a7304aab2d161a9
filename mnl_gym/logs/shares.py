"""A model's predictions for the logged situations, and what follows from them."""

import math

import numpy as np
from scipy.special import expit

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Floats, probability
from mnl_gym.model.choice import softmax
from mnl_gym.model.jit import kernel
from mnl_gym.model.likelihood import Choices, outside_of


def clustered_covariance(log: ChoiceLog, theta: Floats, inverse: Floats) -> Floats:
    """The sandwich around the `inverse` Hessian, with each customer's gradients summed first."""
    from scipy.sparse import csr_array

    assert log.customers is not None
    data, situations = log.data, log.row_situations
    if len(np.unique(log.customers[data.visits > 0])) < 2:
        raise ValueError("customer names only one customer; clustered errors need many")
    residuals = data.visits[situations] * _shares(data, data.features @ theta)[0] - data.bought
    shape = (int(log.customers.max()) + 1, len(data.features))
    scores = csr_array((residuals, (log.customers[situations], data.rows)), shape) @ data.features
    influence: Floats = np.asarray(scores) @ inverse
    return influence.T @ influence


def outside_option(
    log: ChoiceLog, theta: Floats, no_purchase_rate: float | None
) -> tuple[float, Floats]:
    """The utility of buying nothing, and the feature vector that items are measured from.

    A log of purchases cannot tell that utility, so it is set to give the logged offers the stated
    no-purchase rate. It then moves with θ just as the returned vector's utility does, and so
    the errors of `(x - origin) @ theta` are those of an item against buying nothing.
    """
    data = log.data
    if not log.purchases_only:
        if no_purchase_rate is not None:
            raise ValueError("no_purchase_rate is for logs of purchases only; this one has its own")
        return data.outside, np.zeros(len(theta))
    if no_purchase_rate is None:
        raise ValueError(
            "the log holds purchases only, so it cannot say how many customers walk away; give "
            "no_purchase_rate (--no-purchase-rate), the share of visitors who bought nothing"
        )
    from scipy.optimize import brentq

    rate = probability("no_purchase_rate", no_purchase_rate)
    shares, totals = _shares(data, data.features @ theta)
    odds, seen = math.log(rate / (1 - rate)), totals[data.visits > 0]
    outside = brentq(
        lambda u: np.average(expit(u - totals), weights=data.visits) - rate,
        seen.min() + odds - 1,
        seen.max() + odds + 1,
    )
    idle = expit(outside - totals)
    pull = np.repeat(data.visits * idle * (1 - idle), log.sizes) * shares
    origin = np.bincount(data.rows, pull, len(data.features)) @ data.features / pull.sum()
    return float(outside - origin @ theta), origin


@kernel
def _shares(data: Choices, utilities: Floats) -> tuple[Floats, Floats]:
    """Each row's chance of being bought, and the logarithm of each offer's total weight."""
    shares, totals = np.empty(len(data.rows)), np.zeros(len(data.visits))
    for k in range(len(shares)):
        shares[k] = utilities[data.rows[k]]
    for s in range(len(totals)):
        if data.starts[s + 1] > data.starts[s]:
            totals[s] = softmax(shares[data.starts[s] : data.starts[s + 1]], outside_of(data, s))[1]
    return shares, totals
