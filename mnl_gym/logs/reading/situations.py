"""Counting the customers behind a table's situations."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnl_gym.logs.reading.table import Table, firsts
from mnl_gym.model.arrays import Floats, Ints

_BASKETS = ". To count each purchase as a visit, give split_baskets=True (--split-baskets)"
_TOTAL = re.compile(r"\b((sub)?tota(l|ls|le|al|ux)|sum|summe|suma|gesamt|итого|合計)\b", re.I)


class Situations:
    """Quantities that belong to a situation, although the table repeats them on each row."""

    def __init__(self, table: Table, situations: Ints) -> None:
        self.table, self.situations, self.first = table, situations, firsts(situations)

    def shared(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        own: NDArray[Any] = values[self.first]
        differs = values != own[self.situations]
        self.table.check(name, differs, "{} differs from an earlier row of the same situation")
        return own

    def value(self, name: str) -> Floats:
        return self.shared(name, self.table.numbers(name, nonnegative=True))

    def chances(self, name: str) -> Floats:
        chances = self.value(name)
        wrong = ((chances == 0) | (chances > 1))[self.situations]
        self.table.check(name, wrong, "{} is not a probability above 0")
        return chances

    def visits(self, chosen: str, bought: Floats, visitors: str | None, split: bool) -> Floats:
        """The customers behind each situation, before any weight."""
        sold = np.bincount(self.situations, bought).astype(np.float64)
        if visitors:
            counted = self.value(visitors)
            excess = (sold > counted * (1 + 1e-9))[self.situations]
            self.table.check(visitors, excess & (not split), "{} visitors are too few" + _BASKETS)
            return np.maximum(counted, sold)
        self.table.check(chosen, bought != bought.round(), "{} is not a yes or no, nor a count")
        if not split:
            self.table.check(
                chosen,
                (sold > 1)[self.situations] & (bought > 0),
                "this situation has more than one purchase" + _BASKETS + "; for unit counts, "
                "name the visitors column; or check that situation tells the visits apart",
            )
        return np.maximum(sold, 1.0)


def refuse_totals(table: Table, labels: Sequence[str], bought: Floats) -> None:
    """Refuse rows that are called a total and add up to the other rows' sales, as no brand does."""
    if bought.max() <= 1:
        return
    called = {}
    for name in labels:
        codes, found = table.distinct(name)
        called[name] = np.array([*(bool(_TOTAL.search(str(cell))) for cell in found), False])[codes]
    totals = np.logical_or.reduce(list(called.values()))
    times = bought[totals].sum() / (bought[~totals].sum() or np.inf)
    if times > 0.5 and abs(times - round(times)) < 1e-9:  # subtotals and a grand total make 2
        for name, rows in called.items():
            table.check(name, rows, "{} adds up other rows; delete the rows of totals")
