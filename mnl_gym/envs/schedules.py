"""How a quantity goes from round to round: drawn afresh, listed, or chosen by a function."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mnl_gym.model.arrays import Floats, Ints, flags, floats
from mnl_gym.model.jit import kernel


class Round(NamedTuple):
    """One past customer, as a function of the history sees them."""

    offered: Ints  #: without padding
    choice: int  #: N for no purchase


Values = NDArray[Any]
History = list[Round]
#: `function(round, history, generator)` gives a round's values.
ByRound = Callable[[int, History, np.random.Generator], ArrayLike]
#: `draw(generator, shape)` gives fresh values, with a leading axis of rounds.
Draw = Callable[[np.random.Generator, tuple[int, ...]], Values]


class Schedule(Protocol):
    def at(self, t: int, history: History) -> Values:
        """The values for round `t`. Rounds are asked for in order, from 0."""


class Drawn:
    """Fresh draws, made many rounds at a time. The values do not depend on how many."""

    def __init__(self, draw: Draw, shape: tuple[int, ...], generator: np.random.Generator) -> None:
        self._draw, self._generator = draw, generator
        self._shape = (max(1, 16_384 // math.prod(shape)), *shape)

    def at(self, t: int, history: History) -> Values:
        place = t % self._shape[0]
        if place == 0:
            self._block = self._draw(self._generator, self._shape)
        values: Values = self._block[place]
        return values


class Listed:
    """An array of rounds. The last one stands for all that follow, so one round is a constant."""

    def __init__(self, rounds: Values) -> None:
        self._rounds, self._count, self._last = rounds, len(rounds) - 1, rounds[-1]

    def at(self, t: int, history: History) -> Values:
        values: Values = self._rounds[t] if t < self._count else self._last
        return values


class Called:
    """A user's function, whose every answer is checked. `name` is its keyword."""

    def __init__(
        self,
        name: str,
        function: ByRound,
        shape: tuple[int, ...],
        bound: float,
        generator: np.random.Generator,
    ) -> None:
        self._name, self._function, self._generator = name, function, generator
        self._shape, self._bound = shape, bound

    def at(self, t: int, history: History) -> Values:
        answer, name, shape = self._function(t, history, self._generator), self._name, self._shape
        if name == "available":
            return flags(f"available in round {t}", answer, *shape)
        if type(answer) is np.ndarray and answer.dtype == float and answer.shape == shape:
            values = answer.copy()
        else:
            values = floats(f"{name} in round {t}", answer, len(shape))
            if values.shape != shape:
                raise ValueError(
                    f"{name} in round {t} has shape {values.shape}, not {shape}. A function "
                    "does not set the sizes, so give any others as n_items and dim"
                )
        largest = _largest_row(values.reshape(len(values), -1), name == "revenues")
        if math.isnan(largest):  # `floats` raises, and says what is wrong with which value
            floats(f"{name} in round {t}", values, len(shape), nonnegative=name == "revenues")
        if not largest <= self._bound:
            keyword = "revenue_bound" if name == "revenues" else "feature_bound"
            raise ValueError(
                f"{name} in round {t} reach {largest:g}; raise {keyword}, which is {self._bound:g}"
            )
        return values


def listed_ahead(schedules: dict[str, Schedule], horizon: int) -> dict[str, Schedule]:
    """The same schedules with every round's values found now, before there is any history."""
    rounds = [
        [each.at(t, _Unwritten(name)) for name, each in schedules.items()] for t in range(horizon)
    ]
    columns = zip(*rounds, strict=True)
    return {name: Listed(np.array(c)) for name, c in zip(schedules, columns, strict=True)}


class _Unwritten(History):
    """Stands for a history that has not happened yet, and refuses to be read."""

    def __init__(self, reader: str) -> None:
        self._reader = reader

    def _refuse(self, *_: object) -> Any:
        raise ValueError(
            f"with stock, regret's bound needs every round in advance, so {self._reader} cannot "
            "depend on the history"
        )

    __len__ = __iter__ = __getitem__ = __reversed__ = _refuse


@kernel
def _largest_row(rows: Floats, nonnegative: bool) -> float:
    """The largest norm of a row; NaN if a value is not finite, or is negative and may not be."""
    largest, total = 0.0, 0.0
    for i in range(len(rows)):
        square = 0.0
        for a in range(rows.shape[1]):
            square += rows[i, a] * rows[i, a]
        total += math.nan if nonnegative and rows[i, 0] < 0.0 else square
        largest = max(largest, square)
    return math.sqrt(largest) if math.isfinite(total) else math.nan
