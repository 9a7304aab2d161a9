"""Old evidence is merged, to stay small, and faded, so that tastes may have changed."""

import math

import numpy as np

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel
from mnl_gym.model.linalg import add_outer, add_scaled, dot
from mnl_gym.toolkit.posterior.evidence import Evidence, predicted

#: An item's own appeal is taken to move this much as quickly as tastes do.
FASHION = 0.03


@kernel
def merged(
    evidence: Evidence, end: int, theta: Floats, effects: Floats, blur: float, unit: Floats
) -> Evidence:
    """The first `end` offers as one, with a row for each item. The others are left out.

    At `theta` and `effects` the gradient is unchanged. An item's row keeps its sales and its
    exposure, so an item that never sold is still known only from above.

    `blur` is a variance by which each utility may have moved since, as θ moved by `blur * unit`.
    n expected sales leave a variance of 1/n, so each row's counts shrink by 1 / (1 + blur n). What
    a row loses says nothing more about θ, but `lasting` keeps it for the item's effect.
    """
    _, expected, sold, expected_idle, idle = predicted(evidence, end, theta, effects)
    items, means, totals, bought, scatter, pull = _by_item(
        evidence, expected, sold, theta, len(effects)
    )
    doubt = 0.0  # how many times over the move outweighs the quadratic, for the average feature
    for a in range(len(theta)):
        doubt += blur * dot(scatter[a], unit[a]) / len(theta)
    add_scaled(scatter, -doubt / (1.0 + doubt), scatter)
    add_scaled(pull, -doubt / (1.0 + doubt), pull)

    lasting = np.zeros((len(effects), 2))
    for i in range(len(evidence.lasting)):
        for column in range(2):
            lasting[i, column] = evidence.lasting[i, column] / (
                1.0 + FASHION * blur * evidence.lasting[i, 0]
            )
    idle_kept = 1.0 / (1.0 + blur * expected_idle)
    visits, exposures = idle_kept * idle, np.empty(len(items))
    # Exposures are relative to that of buying nothing, where there is such a thing.
    base = evidence.outside - math.log(idle_kept * expected_idle + 1e-200)
    base = base if evidence.outside > -math.inf else 0.0
    for k, i in enumerate(items):
        kept = 1.0 / (1.0 + blur * totals[k])
        lasting[i, 0] += (1.0 - kept) * totals[k]
        lasting[i, 1] += (1.0 - kept) * (totals[k] * effects[i] + bought[k] - totals[k])
        utility = dot(means[k], theta) + effects[i]
        exposures[k] = math.exp(min(math.log(kept * totals[k]) + base - utility, 200.0))
        bought[k] *= kept
        visits += bought[k]
    starts = np.zeros(2, np.int64)
    starts[1] = len(items)
    return Evidence(
        features=means,
        items=items,
        cells=np.arange(len(items)),
        exposures=exposures,
        bought=bought,
        starts=starts,
        visits=np.full(1, visits),
        scatter=scatter,
        pull=pull,
        lasting=lasting,
        outside=evidence.outside,
    )


@kernel
def _by_item(
    evidence: Evidence, expected: Floats, sold: Floats, theta: Floats, n_items: int
) -> tuple[Ints, Floats, Floats, Floats, Floats, Floats]:
    """Pool each item's cells, given their expected and actual sales.

    Returns the items that were shown; their mean features, expected sales and sales; and the
    quadratic in θ, with what the features' spread around those means adds to it.
    """
    x, d = evidence.features, len(theta)
    place, count = np.full(n_items, -1), 0
    items, means = np.empty(len(x), np.int64), np.zeros((len(x), d))
    totals, bought = np.zeros(len(x)), np.zeros(len(x))
    for cell in range(len(x)):
        if expected[cell] + sold[cell] > 0.0:
            item, weight = evidence.items[cell], max(expected[cell], 1e-200)
            if place[item] < 0:
                place[item], items[count], count = count, item, count + 1
            k = place[item]
            totals[k], bought[k] = totals[k] + weight, bought[k] + sold[cell]
            for a in range(d):
                means[k, a] += weight / totals[k] * (x[cell, a] - means[k, a])
    scatter, pull, gap = evidence.scatter.copy(), evidence.pull.copy(), np.empty(d)
    for cell in range(len(x)):
        if expected[cell] + sold[cell] > 0.0:
            k, moved = place[evidence.items[cell]], False
            for a in range(d):
                gap[a] = x[cell, a] - means[k, a]
                moved |= gap[a] != 0.0
            if moved:
                add_outer(scatter, expected[cell], gap)
                add_scaled(pull, sold[cell] + expected[cell] * dot(gap, theta), gap)
    return items[:count], means[:count], totals[:count], bought[:count], scatter, pull
