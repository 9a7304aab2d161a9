"""A logit whose utilities add up features, an effect for each item, and any further terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import block_diag, csr_array, eye_array

from mnl_gym.logs.checks.batches import Batch, Logged
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.choice import softmax
from mnl_gym.model.jit import kernel

#: Sparse rows, as `(columns, values)`, both `(R, m)`. A value of zero stands for no entry.
Entries = tuple[Ints, Floats]


class Guess(NamedTuple):
    """A first model's prediction for each row of a batch, from which further terms are made."""

    attractions: Floats  #: relative to the largest in the row's offer
    shares: Floats
    utilities: Floats


class Departure(NamedTuple):
    """A way to be wrong: terms whose coefficients are `root @ z`, for independent z of one size."""

    name: str
    root: Floats
    entries: Callable[[Batch, Guess], Entries]


@dataclass(frozen=True)
class Logit:
    """The model's weights are those of the features, then the effects, then each departure's z."""

    logged: Logged
    fitted: Ints  #: the items whose effects are weights
    offsets: Floats  #: (N + 1,) every other item's effect; the last, for a new item, is 0
    departures: tuple[Departure, ...] = ()
    guide: tuple[Floats, Floats] | None = None  #: θ and `(N + 1,)` effects, which give the `Guess`
    _held: list[tuple[Batch, Floats, Floats, Entries]] = field(default_factory=list, init=False)

    @cached_property
    def spans(self) -> list[slice]:
        """Where the weights are: the features', the effects', and each departure's."""
        sizes = [self.logged.basis.size, len(self.fitted)]
        ends = np.cumsum([0, *sizes, *(each.root.shape[1] for each in self.departures)])
        return [slice(*ends[k : k + 2]) for k in range(len(ends) - 1)]

    @cached_property
    def root(self) -> csr_array:
        """From the weights to the coefficient of each column of `entries`."""
        blocks: list[Any] = [
            eye_array(self.spans[1].stop),
            *(each.root for each in self.departures),
        ]
        return csr_array(block_diag(blocks))

    def entries(self, batch: Batch) -> Entries:
        """Every term of each row."""
        x, d = batch.features, batch.features.shape[1]
        place = np.full(len(self.offsets), -1)
        place[self.fitted] = np.arange(len(self.fitted))
        own = place[batch.items, None]
        columns = [np.broadcast_to(np.arange(d), x.shape), d + own]
        values, first = [x, own >= 0], d + len(self.fitted)
        if self.departures:
            assert self.guide is not None
            guess = guess_of(
                x @ self.guide[0] + self.guide[1][batch.items], batch.starts, batch.outside
            )
            for departure in self.departures:
                at, terms = departure.entries(batch, guess)
                columns.append(first + np.broadcast_to(at, terms.shape))
                values.append(terms)
                first += len(departure.root)
        return np.hstack(columns), np.hstack(values)

    def matrix(self, batch: Batch) -> csr_array:
        """The entries as a matrix: the utilities are `matrix @ root @ weights + offsets[items]`."""
        columns, values = self.entries(batch)
        starts = np.arange(len(values) + 1) * values.shape[1]
        shape = len(values), self.root.shape[0]
        return csr_array((values.ravel(), columns.ravel(), starts), shape)

    def change(self, direction: Floats) -> Floats:
        """`(R,)` how each logged row's utility moves with the weights."""
        by_column = self.root @ direction
        parts = [(values * by_column[at]).sum(axis=1) for *_, (at, values) in self._batches()]
        return np.concatenate(parts)

    def utilities(self, weights: Floats) -> Floats:
        """`(R,)` each logged row's utility."""
        return self.change(weights) + self.offsets[self.logged.log.row_items]

    def summed(self, by_row: Floats) -> Floats:
        """The logged rows' terms, summed with these factors: the transpose of `change`."""
        total, first = np.zeros(self.root.shape[0]), 0
        for *_, (at, values) in self._batches():
            factors, first = by_row[first : first + len(at), None], first + len(at)
            total += np.bincount(at.ravel(), (values * factors).ravel(), len(total))
        return np.asarray(self.root.T @ total)

    def expand(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """The log's negative log-likelihood, its gradient and its Hessian."""
        by_column, size = self.root @ weights, self.root.shape[0]
        loss, gradient, half = 0.0, np.zeros(size), np.zeros((size, size))
        for batch, bought, visits, entries in self._batches():
            offers = batch.starts, batch.outside, bought, visits
            loss += _add(gradient, half, entries, by_column, self.offsets[batch.items], offers)
        return loss, self.root.T @ gradient, self.root.T @ (self.root.T @ (half + half.T)).T

    def fit(self, precision: Floats, mean: Floats, start: Floats) -> tuple[Floats, Floats]:
        """The likeliest weights under a normal prior, and the posterior's precision there."""
        weights, step, best = start, np.zeros(len(start)), np.inf
        for _ in range(100):
            loss, gradient, hessian = self.expand(weights)
            pull = precision @ (weights - mean)
            if not (loss := loss + float(pull @ (weights - mean)) / 2) <= best:  # it went too far
                step = step / 2
                weights = weights + step
                continue
            best, curvature = loss, hessian + precision
            step = cho_solve(cho_factor(curvature), gradient + pull)
            weights = weights - step
            if step @ (gradient + pull) < 0.25:  # then the step lands all but on the mode
                break
        return weights, curvature

    def _batches(self) -> Iterator[tuple[Batch, Floats, Floats, Entries]]:
        """A small log's terms are kept; a large one's are made afresh, to bound the memory."""
        fresh = ((*each, self.entries(each[0])) for each in self.logged)
        if not self._held and len(self.logged.log) <= 3 * self.logged.step:
            self._held.extend(fresh)
        return iter(self._held) if self._held else fresh


def guess_of(utilities: Floats, starts: Ints, outside: Floats) -> Guess:
    """The shares that these utilities give."""
    return Guess(*_shares(utilities, starts, outside), utilities)


@kernel
def _shares(utilities: Floats, starts: Ints, outside: Floats) -> tuple[Floats, Floats]:
    attractions, shares = np.empty(len(utilities)), utilities.copy()
    for s in range(len(outside)):
        top = -np.inf
        for row in range(starts[s], starts[s + 1]):
            top = max(top, utilities[row])
        for row in range(starts[s], starts[s + 1]):
            attractions[row] = np.exp(max(utilities[row] - top, -30.0))
        softmax(shares[starts[s] : starts[s + 1]], outside[s])
    return attractions, shares


@kernel
def _add(
    gradient: Floats,
    half: Floats,
    entries: Entries,
    weights: Floats,
    offsets: Floats,
    offers: tuple[Ints, Floats, Floats, Floats],
) -> float:
    """Add a batch's gradient and Hessian, which is `half + half.T`, and return its loss.

    An offer's Hessian is the covariance of the chosen row. Only the columns that it uses are
    touched, so the cost does not grow with the number of items.
    """
    (columns, values), (starts, outside, bought, visits) = entries, offers
    loss, p = 0.0, offsets.copy()
    at, own = np.empty(columns.shape[1], np.int64), np.empty(columns.shape[1])
    used, mean = np.empty(len(weights), np.int64), np.empty(len(weights))
    place = np.full(len(weights), -1)  # in `used`
    for s in range(len(visits)):
        if visits[s] == 0.0 or starts[s] == starts[s + 1]:
            continue
        idle, count = visits[s], 0
        for row in range(starts[s], starts[s + 1]):
            for k in range(columns.shape[1]):
                p[row] += values[row, k] * weights[columns[row, k]]
            loss, idle = loss - bought[row] * p[row], idle - bought[row]
        loss += visits[s] * softmax(p[starts[s] : starts[s + 1]], outside[s])[1]
        loss -= idle * outside[s] if outside[s] > -np.inf else 0.0
        for row in range(starts[s], starts[s + 1]):
            size = 0
            for k in range(columns.shape[1]):
                column, value = columns[row, k], values[row, k]
                if value != 0.0:
                    if place[column] < 0:
                        place[column], used[count], mean[count] = count, column, 0.0
                        count += 1
                    mean[place[column]] += p[row] * value
                    gradient[column] += (visits[s] * p[row] - bought[row]) * value
                    at[size], own[size], size = column, value, size + 1
            _add_half(half, visits[s] * p[row], at, own, size)
        _add_half(half, -visits[s], used, mean, count)
        for k in range(count):
            place[used[k]] = -1
    return loss


@kernel
def _add_half(half: Floats, scale: float, at: Ints, values: Floats, size: int) -> None:
    for a in range(size):
        row, factor = np.uint64(at[a]), scale * values[a]
        for b in range(a):
            half[row, np.uint64(at[b])] += factor * values[b]
        half[row, row] += factor * values[a] / 2
