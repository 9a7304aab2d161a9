"""What customers did, and how it compares with a model."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnl_gym.logs.log import ChoiceLog, checked
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel, summing_kernel
from mnl_gym.model.linalg import matvec


class Evidence(NamedTuple):
    """n offers with R rows in all. A row refers to one of F cells: an item with its features.

    A merged offer stands for many. What it cannot hold, when an item's features varied, is kept as
    a quadratic in θ.
    """

    features: Floats  #: (F, d)
    items: Ints  #: (F,)
    cells: Ints  #: (R,) each row's cell
    exposures: Floats  #: (R,) these multiply the attractions: 1, unless merged or in a rush
    bought: Floats  #: (R,) customers who bought the row
    starts: Ints  #: (n + 1,) offer s has the rows `starts[s]:starts[s + 1]`
    visits: Floats  #: (n,) customers who saw the offer, buyers included
    scatter: Floats  #: (d, d) the loss gains θᵀ scatter θ / 2 − θᵀ pull
    pull: Floats  #: (d,)
    outside: float  #: the utility of buying nothing; -inf conditions on a purchase


def evidence_of(log: ChoiceLog) -> Evidence:
    """A whole log's evidence, but for any offers in which buying nothing was not allowed."""
    log = checked(log)
    data, n, d = log.data, len(log.items), len(log.names)
    free = ~data.forced if len(data.forced) else np.ones(len(data.visits), np.bool_)
    pairs, cells = np.unique(data.rows * n + log.row_items, return_inverse=True)
    return Evidence(
        data.features[pairs // n],
        pairs % n,
        cells,
        np.ones(len(cells)),
        data.bought * free.repeat(np.diff(data.starts)),
        data.starts,
        data.visits * free,
        np.zeros((d, d)),
        np.zeros(d),
        data.outside,
    )


def no_evidence(dim: int, outside: float) -> Evidence:
    """The evidence before the first customer."""
    none = np.zeros(0, np.int64)
    return customers(none, np.zeros((0, dim)), none, none, outside)


@kernel
def customers(items: Ints, features: Floats, sizes: Ints, slots: Ints, outside: float) -> Evidence:
    """Single customers, who saw `sizes` rows each. A slot past a customer's rows is no purchase."""
    starts, bought = np.zeros(len(sizes) + 1, np.int64), np.zeros(len(items))
    for s in range(len(sizes)):
        starts[s + 1] = starts[s] + sizes[s]
        if slots[s] < sizes[s]:
            bought[starts[s] + slots[s]] = 1.0
    d, rows = features.shape[1], len(items)
    cells, exposures, visits = np.arange(rows), np.ones(rows), np.ones(len(sizes))
    scatter, pull = np.zeros((d, d)), np.zeros(d)
    return Evidence(
        features, items, cells, exposures, bought, starts, visits, scatter, pull, outside
    )


@kernel
def joined(first: Evidence, second: Evidence, begin: int, n_items: int) -> Evidence:
    """`first`, followed by the offers of `second` from `begin` on.

    An item keeps its cell while its features stay the same, and an offer that repeats the last
    one adds to its counts. So a fixed catalogue takes little room.
    """
    end = len(second.visits)
    added = second.starts[end] - second.starts[begin]
    count, rows, n = len(first.items), len(first.cells), len(first.visits)
    features = _longer(first.features.ravel(), added * len(first.pull)).reshape(-1, len(first.pull))
    items, cells = _longer(first.items, added), _longer(first.cells, added)
    exposures, bought = _longer(first.exposures, added), _longer(first.bought, added)
    starts, visits = _longer(first.starts, end - begin), _longer(first.visits, end - begin)
    latest = np.full(n_items, -1)
    for cell in range(count):
        latest[items[cell]] = cell
    for s in range(begin, end):
        size = second.starts[s + 1] - second.starts[s]
        repeats = n > 0 and starts[n] - starts[n - 1] == size
        for j in range(size):
            row = second.starts[s] + j
            own = second.cells[row]
            cell = latest[second.items[own]]
            same = cell >= 0
            for a in range(features.shape[1]):
                same = same and features[cell, a] == second.features[own, a]
            if not same:
                cell = latest[second.items[own]] = count
                items[cell], count = second.items[own], count + 1
                for a in range(features.shape[1]):
                    features[cell, a] = second.features[own, a]
            at = rows + j
            cells[at], exposures[at], bought[at] = cell, second.exposures[row], second.bought[row]
            repeats = repeats and cells[at - size] == cell and exposures[at - size] == exposures[at]
        if repeats:
            visits[n - 1] += second.visits[s]
            for at in range(rows, rows + size):
                bought[at - size] += bought[at]
        else:
            visits[n], rows, n = second.visits[s], rows + size, n + 1
            starts[n] = rows
    return Evidence(
        features[:count],
        items[:count],
        cells[:rows],
        exposures[:rows],
        bought[:rows],
        starts[: n + 1],
        visits[:n],
        first.scatter,
        first.pull,
        first.outside,
    )


@kernel
def _longer(array: NDArray[Any], more: int) -> NDArray[Any]:
    longer = np.empty(len(array) + more, array.dtype)
    for k in range(len(array)):
        longer[k] = array[k]
    return longer


@summing_kernel
def predicted(
    evidence: Evidence, end: int, theta: Floats, effects: Floats
) -> tuple[float, Floats, Floats, float, float]:
    """How the first `end` offers compare with a model.

    Returns their negative log-likelihood, each cell's expected and actual sales, and the expected
    and actual no-purchases.
    """
    e, outside = evidence, evidence.outside
    utilities = matvec(e.features, theta)
    top = outside
    for cell in range(len(utilities)):
        utilities[cell] += effects[e.items[cell]]
        top = max(top, utilities[cell])
    v, nothing = np.empty(len(utilities)), math.exp(outside - top)
    for cell in range(len(v)):
        v[cell] = math.exp(utilities[cell] - top)
    expected, sold = np.zeros(len(v)), np.zeros(len(v))
    loss = expected_idle = idle = 0.0
    for s in range(end):
        total = nothing + 1e-300
        for row in range(e.starts[s], e.starts[s + 1]):
            total += e.exposures[row] * v[e.cells[row]]
        share = e.visits[s] / total
        for row in range(e.starts[s], e.starts[s + 1]):
            expected[e.cells[row]] += share * e.exposures[row]
            sold[e.cells[row]] += e.bought[row]
        loss += e.visits[s] * math.log(total)
        expected_idle, idle = expected_idle + share * nothing, idle + e.visits[s]
    for cell in range(len(v)):
        expected[cell] *= v[cell]
        loss -= sold[cell] * (utilities[cell] - top)
        idle -= sold[cell]
    if outside > -math.inf:
        loss -= idle * (outside - top)
    return loss, expected, sold, expected_idle, max(idle, 0.0)
