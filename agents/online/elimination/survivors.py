"""The assortments that survive elimination, and an exact search through them.

"S earns at least τ under the attractions v" is the linear constraint Σ v (r - τ) ≥ τ. The survivors
are kept as one such constraint a level, and enumerated depth first, skipping each branch that
cannot meet one of them. In the worst case nothing is skipped.
"""

import numpy as np

from agents.online.elimination.width import Width, widest_item
from mnl_gym import Problem, Unsupported
from mnl_gym.toolkit import Floats, Ints, require_no_rules
from mnl_gym.toolkit.kernels import kernel, sort_items

#: The most assortments to enumerate. On changing features every round does it afresh.
MAX_FIXED, MAX_CHANGING = 5_000_000, 40_000


def require_enumerable(problem: Problem) -> None:
    """Refuse a problem whose assortments are not all the sets of up to K items, or are too many."""
    require_no_rules(problem)
    limit = MAX_FIXED if problem.fixed_design else MAX_CHANGING
    total = of_size = 1
    for size in range(1, problem.capacity + 1):
        of_size = of_size * (problem.n_items - size + 1) // size
        total += of_size
        if total > limit:
            design = "a fixed catalogue" if problem.fixed_design else "changing features"
            raise Unsupported(
                f"this agent enumerates assortments, at most {limit:,} on {design}, and "
                f"{problem.n_items:,} items with capacity {problem.capacity:,} make more; "
                "sup-linear-mnl-fast has no such limit"
            )


class Survivors:
    """A_ℓ. It starts as every assortment, ranked by revenue under the attractions `ranking`.

    Revenues are divided by the largest, as the papers assume that they lie in [0, 1].
    """

    def __init__(self, ranking: Floats, revenues: Floats, capacity: int, levels: int) -> None:
        self._revenues, self._capacity = revenues / (revenues.max() or 1.0), capacity
        self._attractions = np.empty((levels + 1, len(revenues)))
        self._floors = np.zeros(levels + 1)
        self._no_width = widest_item(np.zeros(len(revenues)))
        self._rows, self._best = 0, 0.5
        self._rank(ranking)
        self._leader = self._wide = np.empty(0, np.int64)

    def __contains__(self, items: Ints) -> bool:
        v = self._attractions[: self._rows, items]
        earned = v @ self._revenues[items] / (1 + v.sum(axis=1))
        return bool((earned >= self._floors[: self._rows]).all())

    def wider_than(self, width: Width, threshold: float) -> Ints | None:
        """The best-ranked survivor that is wider than `threshold`, if there is one.

        Between eliminations widths may only shrink, so an answer stands until it is narrow itself.
        """
        if len(self._wide) == 0 or width.of(self._wide) <= threshold:
            self._wide = self._search(width, threshold)[0]
        return self._wide if len(self._wide) else None

    def all_within(self, width: Width, threshold: float) -> bool:
        """Whether no survivor is wider than `threshold`."""
        return width.of(self._leader) <= threshold and not len(self._search(width, threshold)[0])

    def best(self, attractions: Floats) -> Ints:
        """Rank the survivors by their revenue under `attractions`, and return the first."""
        self._rank(attractions)
        self._leader, self._best = self._search(self._no_width, -1.0)
        return self._leader

    def eliminate(self, margin: float) -> None:
        """Drop all that earn `margin` less than the set that `best` last returned."""
        # The slack keeps rounding from eliminating the best itself.
        self._floors[self._rows - 1] = self._best - max(margin, 1e-12)
        self._wide = self._wide[:0]

    def _rank(self, attractions: Floats) -> None:
        self._attractions[self._rows] = attractions
        self._rows += 1
        # Any order is exact; one that meets good sets early skips more.
        self._order = (attractions * (self._best - self._revenues)).argsort(kind="stable")

    def _search(self, width: Width, threshold: float) -> tuple[Ints, float]:
        return _best_wider_than(
            self._attractions[: self._rows],
            self._floors[: self._rows].copy(),
            self._revenues,
            self._order,
            self._capacity,
            *width,
            threshold,
        )


@kernel
def _best_wider_than(
    v: Floats,
    floors: Floats,
    revenues: Floats,
    order: Ints,
    capacity: int,
    shares: Floats,
    weights: Floats,
    peaks: Floats,
    threshold: float,
) -> tuple[Ints, float]:
    """The set that earns most under `v[-1]`, and how much; empty if no set qualifies.

    A set qualifies if it is wider than `threshold` and earns `floors[k]` under each `v[k]`. The
    last floor rises with the best set so far. The width is a ratio of sums, like a revenue, so it
    takes one more row, m, of the same tables.
    """
    m, n = v.shape
    above, below = np.empty((m + 1, n)), np.empty((m + 1, n))  # each item's terms in the ratios
    gains = np.zeros((m + 1, n + 1, capacity + 1))
    for k in range(m):
        for j in range(n):
            above[k, j], below[k, j] = v[k, order[j]] * revenues[order[j]], v[k, order[j]]
        _most_to_gain(gains[k], above[k], below[k], floors[k])
    later_peak = np.zeros(n + 1)
    for j in range(n - 1, -1, -1):
        # An item that is in no surviving set is never offered again, so its width never shrinks.
        # Counting that width would weaken the pruning, so such items count as having none.
        alive = True
        for k in range(m):
            alive &= above[k, j] - floors[k] * (1 + below[k, j]) + gains[k, 0, capacity - 1] >= 0
        above[m, j], below[m, j] = alive * shares[order[j]], weights[order[j]]
        later_peak[j] = max(later_peak[j + 1], alive * peaks[order[j]])
    _most_to_gain(gains[m], above[m], below[m], max(threshold - later_peak[0], 0.0))

    # The sums over the first `size` items of the set in hand, for each size.
    top, bottom = np.zeros((capacity + 1, m + 1)), np.zeros((capacity + 1, m + 1))
    peak, place = np.zeros(capacity + 1), np.zeros(capacity + 1, np.int64)

    def can_qualify(size: int, j: int, more: int) -> bool:
        """Whether adding up to `more` items, from place j on, might make the set qualify."""
        for k in range(m - 1, -1, -1):
            if top[size, k] - floors[k] * (1 + bottom[size, k]) + gains[k, j, more] < 0:
                return False
        floor = threshold - max(peak[size], later_peak[j])
        return bool(top[size, m] - floor * (1 + bottom[size, m]) + gains[m, j, more] > 0)

    best, best_size, value = np.empty(capacity, np.int64), 0, 0.0
    size = 0
    while size >= 0:
        j = place[size]
        if j == n or not can_qualify(size, j, capacity - size):
            size -= 1
            continue
        place[size] = place[size + 1] = j + 1
        for k in range(m + 1):
            top[size + 1, k] = top[size, k] + above[k, j]
            bottom[size + 1, k] = bottom[size, k] + below[k, j]
        peak[size + 1] = max(peak[size], peaks[order[j]])
        if can_qualify(size + 1, n, 0):
            best_size, value = size + 1, top[size + 1, m - 1] / (1 + bottom[size + 1, m - 1])
            for k in range(best_size):
                best[k] = order[place[k] - 1]
            floors[m - 1] = value + 1e-13  # so that ties are skipped
            _most_to_gain(gains[m - 1], above[m - 1], below[m - 1], floors[m - 1])
        if size + 1 < capacity:
            size += 1
    best = best[:best_size]
    sort_items(best)
    return best, value


@kernel
def _most_to_gain(table: Floats, above: Floats, below: Floats, floor: float) -> None:
    """Set `table[j, c]` to the greatest sum of up to c terms `above - floor * below` from j on."""
    for j in range(len(above) - 1, -1, -1):
        gain = above[j] - floor * below[j]
        for c in range(1, table.shape[1]):
            table[j, c] = max(table[j + 1, c], gain + table[j + 1, c - 1])
