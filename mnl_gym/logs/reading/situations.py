"""A long table's situations: which rows are offers, and how many customers are behind each."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mnl_gym.logs.reading import cells, spelling
from mnl_gym.logs.reading.table import Table, combine, firsts
from mnl_gym.model.arrays import Bools, Floats, Ints

_NOBODY = {"", "NULL", "null", r"\N"}
_BASKETS = ". To count each purchase as a visit, give split_baskets=True (--split-baskets)"
_TOTAL = re.compile(r"\b((sub)?tota(l|ls|le|al|ux)|sum|summe|suma|gesamt|итого|合計)\b", re.I)


class Situations:
    """Each row's situation and purchases, and what a table repeats on each row of a situation."""

    def __init__(self, table: Table, of_row: Ints, bought: Floats) -> None:
        self.table, self.of_row, self.bought, self.first = table, of_row, bought, firsts(of_row)

    def total(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.of_row, values, len(self.first)).astype(np.float64)

    def keep(self, rows: Bools) -> None:
        if not rows.all():
            self.table.take(rows)
            self.of_row, self.bought = self.of_row[rows], self.bought[rows]

    def shared(self, name: str, values: NDArray[Any] | None = None) -> NDArray[Any]:
        """Each situation's value of a column, which by default holds numbers."""
        values = self.table.numbers(name, nonnegative=True) if values is None else values
        own: NDArray[Any] = values[self.first]
        differs = values != own[self.of_row]
        self.table.check(name, differs, "{} differs from an earlier row of the same situation")
        return own

    def same_throughout(self, values: NDArray[Any]) -> bool:
        """Whether the rows of every situation share their value."""
        own = np.empty(len(self.first), values.dtype)
        own[self.of_row] = values
        return bool((values == own[self.of_row]).all())

    def in_order(self) -> tuple[Ints, Ints]:
        """The rows sorted by situation, and where each situation starts among them."""
        sizes = np.bincount(self.of_row, minlength=len(self.first))
        return np.argsort(self.of_row, kind="stable"), np.concatenate(([0], sizes.cumsum()))

    def customers(self, names: Sequence[str]) -> Ints:
        """Each situation's customer. One with a blank for an id is a guest, who came only once."""
        table, guests = self.table, np.zeros(len(self.first), np.bool_)
        filled = replace(table, columns=dict(table.columns))
        for name in names:
            codes, found = table.distinct(name)
            blank = np.array([*(cells.text(id_) in _NOBODY for id_ in found), True])[codes]
            if blank.any() and not blank.all():
                guests |= self.shared(name, blank)
                column = table.columns[name]
                filled.columns[name] = np.where(blank, column[blank.argmin()], column)
        customers = self.shared(names[0], filled.groups(names))
        if guests.any():
            table.notes.append(f"{guests.sum():,} situations name no customer, so each is a guest.")
        return pd.factorize(np.where(guests, -1 - np.arange(len(guests)), customers))[0]

    def chances(self, name: str) -> Floats:
        chances = self.shared(name)
        wrong = ((chances == 0) | (chances > 1))[self.of_row]
        self.table.check(name, wrong, "{} is not a probability above 0")
        return chances

    def visits(self, chosen: str, visitors: str | None, split: bool) -> Floats:
        """The customers behind each situation, before any weight."""
        bought, sold = self.bought, self.total(self.bought)
        if visitors is not None:
            counted = self.shared(visitors)
            excess = (sold > counted * (1 + 1e-9))[self.of_row]
            self.table.check(visitors, excess & (not split), "{} visitors are too few" + _BASKETS)
            return np.asarray(np.maximum(counted, sold))
        self.table.check(chosen, bought != bought.round(), "{} is not a yes or no, nor a count")
        self.table.check(
            chosen,
            (sold > 1)[self.of_row] & (bought > 0) & (not split),
            "this situation has more than one purchase" + _BASKETS + "; for unit counts, "
            "name the visitors column; or check that situation tells the visits apart",
        )
        return np.maximum(sold, 1.0)

    def keep_offers(self, chosen: str, available: str | None, real: Bools, visits: Floats) -> Bools:
        """Keep the available rows of `real` items. Return where buying nothing was not allowed."""
        table, there = self.table, self.table.available(available)
        table.check(chosen, self.bought * ~there > 0, f"bought, but {available!r} says no")
        idle = ~real & (self.bought > 0)
        twice = idle & (self.total(idle) > 1)[self.of_row]
        table.check(chosen, twice, "this situation's no-purchase is on two rows; delete one")
        sold, listed = self.total(self.bought * real), self.total(~real) > 0
        left = (sold < visits * (1 - 1e-9)) & (self.total(there & real) > 0)
        forced: Bools = listed & (self.total(~real & there) == 0)
        problem = f"nothing was bought, but {available!r} says that this was not allowed"
        table.check(str(available), (forced & left)[self.of_row] & ~real, problem)
        # If the row is listed as an option even beside purchases, then without it there was none.
        if (listed & ~left).sum() >= 5 and not (left & ~listed).any():
            forced |= ~listed
        self.keep(there & real)
        return forced & (sold > 0)

    def settle_case(self, item: Sequence[str]) -> None:
        """Keep apart two spellings of an item that are shown together."""
        others = [self.of_row, np.sign(self.bought).astype(np.int64)]
        if len(item) == 1:
            keep_apart(self.table, item, lambda items: combine([items, *others], sort=False).max())


def number_situations(
    table: Table, keys: Sequence[str], item: Sequence[str], bought: Floats, one_purchase: bool
) -> Ints:
    """Each row's situation. Ids in two cases stay apart if their rows cannot be one situation's."""

    def distinct(situations: Ints) -> int:
        items = (table.distinct(name)[0] + 1 for name in item)
        rows = combine([situations, *items, np.sign(bought).astype(np.int64)], sort=False).max()
        return int(rows) + one_purchase * len(np.unique(situations[bought > 0]))

    return keep_apart(table, keys, distinct)


def keep_apart(table: Table, names: Sequence[str], distinct: Callable[[Ints], int]) -> Ints:
    """`table.groups`, with case ignored unless that lowers a count of things that must differ."""
    groups = table.groups(names)
    for name in names:
        if name in table.twins.keys() - table.case_sensitive:
            table.case_sensitive.add(name)
            if distinct(apart := table.groups(names)) > distinct(groups):
                groups = apart
            else:
                table.case_sensitive.remove(name)
    return groups


def real_items(table: Table, item: Sequence[str], none: Hashable) -> Bools:
    """The rows other than those that stand for no purchase."""
    real = np.full(len(table), none is None)
    parts = () if none is None else tuple(map(spelling.caseless, spelling.key(none)))
    if len(parts) not in (0, 1, len(item)):
        raise ValueError(f"none must be one label, or one for each of the columns {item}")
    for name, part in zip(item, parts, strict=False):
        codes, found = table.distinct(name)
        real |= np.array([spelling.caseless(cells.text(v)) != part for v in (*found, "")])[codes]
    return real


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
