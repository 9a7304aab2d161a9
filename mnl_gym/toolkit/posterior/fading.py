"""Old evidence is merged, to stay small, and faded, so that tastes or appeal may have changed."""

import math

import numpy as np

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel, summing_kernel
from mnl_gym.model.linalg import add_outer, add_scaled, dot, matvec
from mnl_gym.toolkit.posterior.evidence import Evidence, predicted


@kernel
def merged(
    evidence: Evidence,
    end: int,
    theta: Floats,
    effects: Floats,
    moves: Floats,
    tastes: float,
    appeal: float,
) -> Evidence:
    """The first `end` offers as one, with a row for each item. The others are left out.

    An item's row keeps its sales and its exposure, so an item that never sold is still known only
    from above. If nothing has moved, the gradient at `theta` and `effects` is unchanged.

    `tastes` is the variance with which θ may since have moved along each row of `moves`. `appeal`
    is the same for each effect: n expected sales leave a variance of 1/n, so counts shrink.
    """
    _, expected, sold, expected_idle, idle = predicted(evidence, end, theta, effects)
    items, rows, totals, bought, scatter, pull = _by_item(
        evidence, expected, sold, theta, len(effects)
    )
    for move in moves[: len(moves) if tastes else 0]:
        _let_move(rows, totals, bought, expected_idle, scatter, pull, theta, move, tastes)

    idle_kept = 1.0 / (1.0 + appeal * expected_idle)
    visits, exposures = idle_kept * idle, np.empty(len(items))
    # Exposures are relative to that of buying nothing, where there is such a thing.
    base = evidence.outside - math.log(idle_kept * expected_idle + 1e-200)
    base = base if evidence.outside > -math.inf else 0.0
    for k, i in enumerate(items):
        kept = 1.0 / (1.0 + appeal * totals[k])
        utility = dot(rows[k], theta) + effects[i]
        exposures[k] = math.exp(min(math.log(kept * totals[k]) + base - utility, 200.0))
        bought[k] *= kept
        visits += bought[k]
    starts = np.zeros(2, np.int64)
    starts[1] = len(items)
    return Evidence(
        features=rows,
        items=items,
        cells=np.arange(len(items)),
        exposures=exposures,
        bought=bought,
        starts=starts,
        visits=np.full(1, visits),
        scatter=scatter,
        pull=pull,
        outside=evidence.outside,
    )


@summing_kernel
def _let_move(
    rows: Floats,
    expected: Floats,
    bought: Floats,
    idle: float,
    scatter: Floats,
    pull: Floats,
    theta: Floats,
    move: Floats,
    variance: float,
) -> None:
    """Rewrite one offer's evidence in place, for a θ that has since taken a step along `move`.

    The evidence is about the earlier θ + t move, where t is normal with this variance. To second
    order the likeliest t is linear in θ, and putting it in is a Kalman filter's step. The rows
    then say less about θ, all together, and as much as before about the effects.
    """
    along, bent, pulled = matvec(rows, move), matvec(scatter, move), dot(pull, move)
    visits = idle + expected.sum() + 1e-300
    mean, slope, curvature = dot(expected, along) / visits, dot(bent, theta) - pulled, bent.copy()
    for k in range(len(rows)):
        slope += (expected[k] - bought[k]) * along[k]
        for a in range(len(theta)):
            curvature[a] += expected[k] * (along[k] - mean) * rows[k, a]
    gain = -variance / (1.0 + variance * dot(curvature, move))
    step, tilt = gain * slope, np.zeros(len(theta))  # t is `step` at `theta`, and has this gradient
    add_scaled(tilt, gain, curvature)

    for k in range(len(rows)):
        expected[k] *= math.exp(min(max(along[k] * step, -1.0), 1.0))
        for a in range(len(theta)):
            rows[k, a] += along[k] * tilt[a]
    stiffness, offset = dot(bent, move) + 1.0 / variance, step - dot(tilt, theta)
    for a in range(len(theta)):
        pull[a] -= offset * bent[a] + (stiffness * offset - pulled) * tilt[a]
        for b in range(len(theta)):
            scatter[a, b] += tilt[a] * (bent[b] + stiffness * tilt[b]) + bent[a] * tilt[b]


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
