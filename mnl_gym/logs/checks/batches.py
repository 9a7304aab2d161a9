"""Offers in the form that the checks' models take, a bounded number of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mnl_gym.logs.diagnose import spans_constant
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.sparse import dense
from mnl_gym.model.arrays import Bools, Floats, Ints
from mnl_gym.model.likelihood import Choices

#: Where the periods of a log end, as shares of its situations. The last, "now", is the shortest.
PERIOD_ENDS = np.array([2, 4, 6, 8, 10, 12, 14, 15, 16]) / 16
NOW = len(PERIOD_ENDS) - 1
MAX_TERMS = 500
_NUMBERS = 4_000_000  #: about the most in one batch's terms


class TooWide(ValueError):
    """The model has too many terms to check."""


@dataclass(frozen=True)
class Batch:
    """n offers with R rows in all. They may be logged ones, or ones that might be made."""

    features: Floats  #: (R, d) in the model's basis
    items: Ints  #: (R,) places in the log's catalogue, or -1 for a new item
    starts: Ints  #: (n + 1,)
    outside: Floats  #: (n,) the utility of buying nothing
    periods: Ints  #: (n,) each offer's period, or -1 for the log's average
    usual: Ints  #: (n,) which of the usual offers it is, or -1
    listed: bool  #: whether the rows' order is that in which they were shown

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Ints:
        """`(R,)` the offer that each row belongs to."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def totals(self, values: Floats) -> Floats:
        """`(R,)` for each row, the sum of `values` over its offer."""
        return np.asarray(np.bincount(self.owners, values)[self.owners], np.float64)


class Basis:
    """The log's features without their units and offsets, and without a constant for each item.

    Item effects take the place of such constants, and learn from each other as constants cannot.
    """

    def __init__(self, log: ChoiceLog) -> None:
        constants, x = _item_constants(log), log.data.features
        self.replaces_constants, others = bool(constants.any()), np.flatnonzero(~constants)
        if len(others) > MAX_TERMS:
            raise TooWide(f"the checks take at most {MAX_TERMS} terms besides the items' constants")
        x = dense(x[:, others]) if constants.any() else dense(x)
        low, high = x.min(axis=0), x.max(axis=0)
        rows = sample_of(log.data.rows, _NUMBERS // 10 // (len(others) + 1))
        self.intercept = not log.purchases_only and bool(constants.any() or spans_constant(x))
        centred = self.intercept or log.purchases_only
        centre = np.quantile(x[rows], 0.5, axis=0, method="lower") * centred
        reach = np.maximum(high - centre, centre - low)
        scale, live = np.sqrt(np.mean((x[rows] - centre) ** 2, axis=0)), reach > 0
        self.kept: Ints = others[live]
        self._centre, self._scale = centre[live], np.where(scale, scale, reach)[live]
        # A model needs a column. In a log of purchases a constant does no harm, since it cancels.
        self.intercept |= not len(self.kept)
        self.size = len(self.kept) + int(self.intercept)
        self.sample = self(log.data.features[rows])  #: some of the log's rows

    def __call__(self, features: Any) -> Floats:
        """`(R, d)` features in this basis. The intercept, if there is one, comes last."""
        out, step = np.ones((features.shape[0], self.size)), _NUMBERS // self.size
        for first in range(0, len(out), step):
            part = out[first : first + step, : len(self.kept)]
            np.subtract(dense(features[first : first + step][:, self.kept]), self._centre, out=part)
            part /= self._scale
        return out


@dataclass(frozen=True)
class Logged:
    """A log's offers as batches, each with its rows' sales and its offers' visits."""

    log: ChoiceLog
    data: Choices  #: the log's, with counts that stand for independent visits
    basis: Basis
    usual: Ints  #: (n,) which of the usual offers each situation made, or -1
    times: Floats | None  #: (n,) from 0 to 1

    @property
    def step(self) -> int:
        """The situations in one batch."""
        rows = _NUMBERS // (self.basis.size + 40)
        return max(1, rows * len(self.log) // len(self.data.rows))

    def __iter__(self) -> Iterator[tuple[Batch, Floats, Floats]]:
        data, n = self.data, len(self.log)
        for first in range(0, n, self.step):
            part = slice(first, last := min(first + self.step, n))
            rows = slice(data.starts[first], data.starts[last])
            outside = np.full(last - first, data.outside)
            outside[np.flatnonzero(data.forced[part])] = -np.inf
            times = np.zeros(last - first) if self.times is None else self.times[part]
            batch = Batch(
                features=self.basis(data.features[data.rows[rows]]),
                items=self.log.row_items[rows],
                starts=data.starts[first : last + 1] - data.starts[first],
                outside=outside,
                periods=np.searchsorted(PERIOD_ENDS, times, "right"),
                usual=self.usual[part],
                listed=True,
            )
            yield batch, data.bought[rows], data.visits[part]


def sample_of(rows: Ints, most: int) -> Ints:
    """At most so many of the rows, spread over them without a stride that offers could share."""
    if len(rows) <= most:
        return rows
    places = np.arange(most) * (np.sqrt(5) - 1) / 2 % 1 * len(rows)
    return np.asarray(rows[places.astype(np.int64)])


def _item_constants(log: ChoiceLog) -> Bools:
    """The features that mark one item each, if all items but one have such a feature."""
    marks: Bools = np.count_nonzero(log.features, axis=0) == 1
    if marks.sum() < max(len(log.items) - 1, 2):
        return np.zeros_like(marks)
    vectors, first = np.unique(log.data.rows, return_index=True)
    typical = csr_array(log.features)[log.row_items[first]]
    marks &= abs(csr_array(log.data.features)[vectors] - typical).sum(axis=0) == 0
    return np.asarray(marks & (marks.sum() >= len(log.items) - 1))
