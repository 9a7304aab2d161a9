"""Finding the columns that a caller names in a header, however it spells them."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.table import no_column

#: How a wide header joins a variable and an item: price.a, price_a, a_price, price[a] or price1.
_JOINS = (r"{}\.(.+)", r"{}[._ :-](.+)", r"(.+)[._ :-]{}", r"{} ?[(\[](.+)[)\]]", r"{}([^\W_].*)")

#: A column that says when the visit took place, unlike a delivery_date or a time_on_page.
CLOCK = re.compile(
    "(visit|session|event|search|order|booking|transaction|purchase|sales?|created)?"
    "(date|time|datetime|timestamp|ts|at|day|week|month|period|datum|fecha)(utc)?"
)

Names = str | Sequence[str]


@dataclass
class Columns:
    """The columns to read."""

    title: str
    labels: Sequence[str]  #: read as text, so that "007" and "NA" survive
    measures: Sequence[str]  #: likely to hold numbers
    optional: Collection[str] = ()
    stems: Sequence[str] = ()  #: these may be spread over several columns, as in `price.beach`
    item: Sequence[str] = ()  #: if given, other columns that describe this item are read too
    keys: Sequence[str] | None = None  #: a log's situation; it, or other columns, may tell the time

    def rank(self, row: Sequence[object]) -> tuple[int, int]:
        """The header is the first row that names most of our columns, or else has most cells."""
        folded = set(map(cells.fold, row))
        named = sum(cells.fold(name) in folded for name in {*self.labels, *self.measures})
        return named, sum(cell != "" for cell in row)

    def locate(self, row: Iterable[object]) -> dict[str, int]:
        """Each column's place. One with no name is called "", or "Unnamed: 0" as in pandas."""
        header = [cells.text(name) or f"Unnamed: {k}" for k, name in enumerate(row)]
        unnamed = next((name for name in header if name.startswith("Unnamed: ")), "")
        extra = [c for stem in self.stems for way in spreads(stem, header) for c in way]
        places = {}
        for name in (*self.labels, *self.measures, *extra):
            found = [k for k, column in enumerate(header) if column == (name or unnamed)] or [
                k for k, column in enumerate(header) if cells.fold(column) == cells.fold(name)
            ]
            if len(found) > 1:
                raise ValueError(f"{self.title} has {len(found)} columns called {name!r}")
            if found:
                places[name] = found[0]
            elif name not in self.optional:
                raise no_column(name, header, self.title)
        return places

    def clocks(self, header: Sequence[object]) -> dict[str, int]:
        """The places of the columns that may say when each situation took place."""
        if self.keys is None:
            return {}
        keys, names = set(map(cells.fold, self.keys)), enumerate(map(cells.fold, header))
        found = [k for k, name in names if name in keys or CLOCK.fullmatch(name)]
        return {cells.text(header[k]): k for k in found}

    def attributes(self, header: Sequence[object], sample: pd.DataFrame) -> dict[str, int]:
        """The places of the other columns that have one value for each item in a `sample`."""
        places, found = self.locate(header), {}
        keys = [sample[places[name]] for name in self.item if name in places]
        for place in sorted({*map(int, sample.columns)} - {*places.values()}) if keys else ():
            with suppress(TypeError):  # a column of lists
                column = sample[place]
                if infer_dtype(column) in ("string", "categorical"):
                    column = column.astype("str").str.strip().str.casefold()
                if column.groupby(keys).nunique().max() == 1:
                    found[cells.text(header[place])] = place
        return {name: place for name, place in found.items() if name and name not in places}


def listed(names: Names | None) -> list[str]:
    """One column's name, or several, or none, as a list."""
    return given(*([names] if names is None or np.isscalar(names) else names))


def given(*names: str | None) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def spreads(stem: str, header: Sequence[str]) -> list[dict[str, str]]:
    """For each way to join `stem` and an item's label, the columns found, with their labels."""
    patterns = [re.compile(join.format(re.escape(stem)), re.IGNORECASE) for join in _JOINS]
    return [{m[0]: m[1] for m in map(pattern.fullmatch, header) if m} for pattern in patterns]
