"""The rounds of a contextual simulator, drawn from a log."""

from typing import Any

import numpy as np

from mnl_gym.envs.schedules import Round
from mnl_gym.envs.settings import largest_norm
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.traits import Traits
from mnl_gym.model.arrays import Floats, Ints

_ROWS = 10_000  #: about the most whose features are rebuilt at a time


class LoggedRows:
    """Each round takes a logged situation's rows, and for every other item a row of its own.

    All of them get that situation's visitor. The environment asks for a round's features and then
    for its revenues, which go with them.
    """

    def __init__(self, log: ChoiceLog, origin: Floats) -> None:
        assert log.row_revenues is not None
        assert log.revenues is not None
        data, n = log.data, len(log.items)
        self._origin, self._traits = origin, Traits.of(log)
        # The catalogue's own rows follow the log's, to stand for any item that was never shown.
        self._vectors: Floats = np.concatenate((data.features, log.features)) - origin
        self._earnings: Floats = np.concatenate((log.row_revenues, log.revenues))
        self._rows = np.concatenate((data.rows, len(data.features) + np.arange(n)))
        self._items, self._starts = log.row_items, data.starts
        self._cumulative = (data.visits * (log.sizes > 0)).cumsum()
        self._counts = np.bincount(log.row_items, minlength=n)
        self._by_item = np.argsort(np.concatenate((log.row_items, np.arange(n))), kind="stable")
        self._firsts = (self._counts + 1).cumsum() - (self._counts + 1)
        design = self._traits.design
        self._columns = {
            name: design.typed(name, [*log.column(name), *typical])
            for name, typical in (design.typical.items() if self._traits.visit else ())
        }
        self._ready: list[tuple[Floats, Floats]] = []

    def keywords(self) -> dict[str, Any]:
        """The environment's keywords for these rounds."""
        # A visitor may meet an item that they never saw, and so give a vector longer than any.
        reach = np.abs(self._vectors).max(axis=0, keepdims=True) if self._columns else self._vectors
        return {
            "features": self.features,
            "revenues": self.revenues,
            "n_items": len(self._counts),
            "feature_bound": largest_norm(reach) * (2 if self._columns else 1) or 1.0,
            "revenue_bound": float(self._earnings.max()) or 1.0,
        }

    def features(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        if t == 0 or not self._ready:
            self._ready = self._rounds(generator)
        vectors, self._earned = self._ready.pop()
        return vectors

    def revenues(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        return self._earned

    def _rounds(self, generator: np.random.Generator) -> list[tuple[Floats, Floats]]:
        """The next round; or many, if the formula has to be applied, which is slow to start."""
        if not self._columns:
            rows = self._draw(generator)[0]
            return [(self._vectors[self._rows[rows]], self._earnings[rows])]
        draws = [self._draw(generator) for _ in range(_ROWS // len(self._counts) + 1)]
        rows, leads = (np.array(each) for each in zip(*draws, strict=True))
        visitors = {name: self._columns[name] for name in self._traits.visit}
        vectors = self._traits.rows(
            self._columns, rows.ravel(), visitors, leads.repeat(rows.shape[1])
        )
        vectors = (vectors - self._origin).reshape(*rows.shape, -1)
        return list(zip(vectors, self._earnings[rows], strict=True))

    def _draw(self, generator: np.random.Generator) -> tuple[Ints, int]:
        """A row for each item, and the first row of the situation that was drawn."""
        drawn = self._by_item[self._firsts + generator.integers(self._counts.clip(min=1))]
        s = np.searchsorted(self._cumulative, generator.random() * self._cumulative[-1], "right")
        rows = np.arange(self._starts[s], self._starts[s + 1])
        drawn[self._items[rows]] = rows
        return drawn, int(rows[0])
