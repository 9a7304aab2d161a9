"""`Table`: the columns that we need from a user's table, with errors that say where a fault is."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mnl_gym.logs.reading import cells
from mnl_gym.model.arrays import Floats, Ints

#: An array of numbers, or any other cells as a Categorical.
Column = Any

_ROUNDED_ID = re.compile(r"\d[.,]\d+[eE]\+\d\d")


@dataclass
class Table:
    """Columns under the names that the caller asked for, whatever the header's spelling."""

    columns: dict[str, Column]
    rows: "pd.Index[Any]"  #: a spreadsheet's row numbers, or a DataFrame's index
    header: list[str]
    title: str  #: "the log" or "the catalogue"
    from_text: bool  #: the source had no types, so a label "16" may stand for a number
    decimal: str | None
    notes: list[str] = field(default_factory=list)
    #: Where each cell came from, for columns that were reshaped or joined.
    origins: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[Any]) -> None:
        """Keep, or repeat, these rows. One column is copied at a time."""
        self.rows = self.rows[positions]
        for group in (self.columns, self.origins):
            for name in group:
                group[name] = group[name][positions]

    def row(self, position: int) -> str:
        return f"row {self.rows[position]}"

    def fault(self, name: str, position: int, problem: str) -> ValueError:
        column = self.origins[name][position] if name in self.origins else repr(name)
        return ValueError(f"column {column}, {self.row(position)} of {self.title}: {problem}")

    def check(self, name: str, wrong: NDArray[np.bool_], problem: str) -> None:
        """Report the first row that is `wrong`; `{}` in `problem` stands for its cell."""
        if wrong.any():
            at = int(wrong.argmax())
            cell = self.columns[name][at]
            if pd.isna(cell) is True or not cells.text(cell):
                raise self.fault(name, at, "the cell is empty")
            raise self.fault(name, at, problem.replace("{}", repr(cells.text(cell))))

    def distinct(self, name: str) -> tuple[Ints, list[Any]]:
        """Each row's index into the column's distinct values; -1 for an empty cell."""
        codes, values = pd.factorize(self.columns[name])
        return codes, np.asarray(values).tolist()

    def holds_numbers(self, name: str) -> bool:
        column = self.columns[name]
        return isinstance(column, np.ndarray) or cells.are_quantities(self.distinct(name)[1])

    def numbers(self, name: str, hint: str = "", *, nonnegative: bool = False) -> Floats:
        column = self.columns[name]
        if isinstance(column, np.ndarray):
            values = column.astype(np.float64, copy=False)
        else:
            codes, found = self.distinct(name)
            mark = self.decimal or cells.decimal_mark((name, cell) for cell in found) or "."
            if len(signs := set(cells.CURRENCY.findall("".join(map(str, found))))) > 1:
                raise ValueError(f"column {name!r} mixes currencies: {' '.join(sorted(signs))}")
            values = np.array([*(cells.number(cell, mark) for cell in found), np.nan])[codes]
        self.check(name, ~np.isfinite(values), "{} is not a number" + hint)
        if nonnegative:
            self.check(name, values < 0, "{} is negative")
        return values

    def labels(self, name: str) -> tuple[Ints, list[Hashable]]:
        """Each row's index into the column's distinct labels, which are sorted."""
        codes, values = self._identifiers(name)
        found = cells.as_labels(values, self.from_text, self.decimal or ".")
        levels: list[Any] = list(set(found))
        levels.sort()
        spellings: dict[str, Hashable] = {}
        for level in levels:
            if (other := spellings.setdefault(cells.fold(level), level)) != level:
                note = f"Column {name!r} holds both {other!r} and {level!r}; they are kept apart."
                self.notes += [] if note in self.notes else [note]
                break
        place = {level: k for k, level in enumerate(levels)}
        return np.array([place[label] for label in found], np.int64)[codes], levels

    def groups(self, names: Sequence[str]) -> Ints:
        """Number the distinct combinations of some id columns, in order of appearance."""
        parts = []
        for name in names:
            codes, values = self._identifiers(name)
            parts.append(pd.factorize(np.array(list(map(cells.text, values)), object))[0][codes])
        return combine(parts, sort=False)

    def items(self, names: Sequence[str]) -> tuple[Ints, tuple[Hashable, ...]]:
        """As `labels`, for items named by one column or, as tuples, by several."""
        parts = [self.labels(name) for name in names]
        codes = combine([part for part, _ in parts], sort=True)
        first = firsts(codes)
        found = [[levels[k] for k in part[first]] for part, levels in parts]
        return codes, tuple(found[0] if len(found) == 1 else zip(*found, strict=True))

    def _identifiers(self, name: str) -> tuple[Ints, list[Any]]:
        codes, values = self.distinct(name)
        wrong = [_is_spoiled(value) for value in values]
        self.check(
            name,
            np.array([*wrong, True])[codes],
            "{} is an id that has lost digits to rounding; export the column as text",
        )
        return codes, values


def _is_spoiled(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip() or bool(_ROUNDED_ID.fullmatch(value))
    return isinstance(value, float) and abs(value) >= 2**53


def combine(parts: Sequence[Ints], sort: bool) -> Ints:
    """Number the distinct combinations of several columns of codes."""
    codes = np.zeros(len(parts[0]), np.int64)
    for part in parts:
        codes = pd.factorize(codes * (part.max(initial=0) + 1) + part, sort=sort)[0]
    return codes


def firsts(codes: Ints) -> Ints:
    """The first position of each of the codes 0, 1, 2 and so on."""
    first = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def as_column(values: "pd.Series[Any]") -> Column:
    """Plain numbers as an array, and anything else as a Categorical of Python objects."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return np.array(values)
    if values.dtype == object and pd.api.types.infer_dtype(values) == "mixed":
        values = values.map(lambda c: tuple(c) if isinstance(c, list | set | np.ndarray) else c)
    return _categorical(values)


def extend(parts: list[Column], part: Column) -> None:
    """Add a chunk of a column. Numbers grow in place, which halves a large log's memory."""
    last = parts[-1] if parts else None
    if isinstance(last, np.ndarray) and isinstance(part, np.ndarray) and last.dtype == part.dtype:
        last.resize(len(last) + len(part), refcheck=False)
        last[-len(part) :] = part
    else:
        parts.append(part)


def concatenate(parts: Sequence[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return pd.api.types.union_categoricals(
        [_categorical(part) if isinstance(part, np.ndarray) else part for part in parts]
    )


def _categorical(values: Any) -> Column:
    codes, found = pd.factorize(values)
    labels = pd.Index(np.asarray(found.astype(object)), dtype=object, tupleize_cols=False)
    return pd.Categorical.from_codes(codes, labels)


def no_column(name: str, header: Sequence[str], title: str) -> ValueError:
    spellings = {cells.fold(column): column for column in header if column}
    close = get_close_matches(cells.fold(name), spellings, n=1)
    listed = ", ".join(map(repr, list(spellings.values())[:20]))
    hint = f"Did you mean {spellings[close[0]]!r}? " if close else ""
    return ValueError(f"{title} has no column {name!r}. {hint}Its columns are {listed}"[:600])
