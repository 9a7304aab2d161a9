"""`Table`: the columns that we need from a user's table, with errors that say where a fault is."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_list_like

from mnl_gym.logs.reading import cells, spelling
from mnl_gym.model.arrays import Floats, Ints

#: An array of numbers, or of any other cells.
Column = Any

#: A cell that names nothing: an empty one, an id rounded to 1.23E+17, or a failed formula.
_SPOILED = re.compile(rf"|\d[.,]\d+[eE]\+\d\d|{cells.ERROR.pattern}")


@dataclass
class Table:
    """Columns under the names that the caller asked for, whatever the header's spelling."""

    columns: dict[str, Column]
    rows: "pd.Index[Any]"  #: a spreadsheet's row numbers, or a DataFrame's index
    header: list[str]
    title: str  #: "the log" or "the catalogue"
    decimal: str | None
    from_text: bool = False  #: the source had no types, so a label "16" may stand for a number
    code_page: str | None = None  #: the encoding of a text file that is not Unicode
    notes: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)  #: unasked columns that may describe items
    clocks: dict[str, Column] = field(default_factory=dict)  #: columns that may tell the time
    #: Where each cell came from, for columns that were reshaped or joined.
    origins: dict[str, Column] = field(default_factory=dict)
    #: By column, two spellings of a label that differ only in case, once they have been seen.
    twins: dict[str, tuple[str, str]] = field(default_factory=dict)
    case_sensitive: set[str] = field(default_factory=set)  #: columns whose twins are kept apart

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[Any]) -> None:
        """Keep, or repeat, these rows. One column is copied at a time."""
        self.rows = self.rows[positions]
        for group in (self.columns, self.origins, self.clocks):
            for name in group:
                group[name] = group[name][positions]

    def remarks(self) -> list[str]:
        """Everything that was assumed."""
        return self.notes + [
            f"Column {name!r} of {self.title} holds both {a!r} and {b!r}; such spellings "
            f"are {'kept apart' if name in self.case_sensitive else 'read as one'}."
            for name, (a, b) in self.twins.items()
        ]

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
            if cells.ERROR.fullmatch(cells.text(cell)):
                problem = "{} is a formula with no result; mend or recalculate it, and save again"
            raise self.fault(name, at, problem.replace("{}", repr(cells.text(cell))))

    def distinct(self, name: str) -> tuple[Ints, list[Any]]:
        """Each row's index into the column's distinct values; -1 for an empty cell."""
        codes, values = pd.factorize(self.columns[name])
        return codes, values.tolist()

    def holds_numbers(self, name: str) -> bool:
        return self.columns[name].dtype != object or cells.are_quantities(self.distinct(name)[1])

    def numbers(self, name: str, hint: str = "", *, nonnegative: bool = False) -> Floats:
        column = self.columns[name]
        if column.dtype != object:
            values: Floats = column.astype(np.float64, copy=False)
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

    def revenues(self, name: str) -> Floats:
        values = self.numbers(name)
        self.check(name, values < 0, "{} is negative. A revenue cannot be, so write 0 for a loss")
        return values

    def available(self, name: str | None) -> NDArray[np.bool_]:
        """Whether each row could be bought. Without this column, all could."""
        if name is None or name not in self.columns:
            return np.ones(len(self), np.bool_)
        flags = self.numbers(name, ", nor a yes or no")
        self.check(name, (flags != 0) & (flags != 1), "{} is not a yes or no")
        return np.asarray(flags == 1)

    def labels(self, name: str) -> tuple[Ints, list[Hashable]]:
        """Each row's index into the column's distinct labels, which are sorted."""
        codes, values = self._identifiers(name)
        found = cells.as_labels(values, self.from_text, self.decimal or ".")
        merged = name in self.twins.keys() - self.case_sensitive  # then their case is arbitrary
        levels: list[Any] = list(set(found))
        levels.sort(key=spelling.caseless if merged else None)
        place = {level: k for k, level in enumerate(levels)}
        return np.array([place[label] for label in found], np.int64)[codes], levels

    def groups(self, names: Sequence[str]) -> Ints:
        """Number the distinct combinations of some id columns, in order of appearance."""
        found = map(self._identifiers, names)
        parts = [pd.factorize(np.fromiter(values, object))[0][codes] for codes, values in found]
        return combine(parts, sort=False)

    def items(self, names: Sequence[str]) -> tuple[Ints, tuple[Hashable, ...]]:
        """As `labels`, for items named by one column or, as tuples, by several."""
        parts = [self.labels(name) for name in names]
        codes = combine([part for part, _ in parts], sort=True)
        first = firsts(codes)
        found = [[levels[k] for k in part[first]] for part, levels in parts]
        return codes, tuple(found[0] if len(found) == 1 else zip(*found, strict=True))

    def by_item(self, name: str, items: Ints) -> list[Any] | None:
        """Each item's one value of a column, or None where it is blank; unless they differ."""
        try:
            codes, found = self.distinct(name)
        except TypeError:  # cells that cannot be compared
            return None
        plain: list[Any] = [cells.number(cell, self.decimal or ".") for cell in found]
        # Words stay words, even yes and no, and so do codes such as 007.
        words = any(isinstance(c, str) and re.match(r"0\d|\D*$", c.strip()) for c in found)
        if words or not np.isfinite(plain).all():
            texts = list(map(cells.text, found))
            fold = str if spelling.case_matters(texts) else spelling.caseless
            usual = {fold(text): text for text in reversed(texts)}
            plain = [usual[fold(text)] for text in texts]
        merged, values = pd.factorize(np.array(plain, object))
        codes, own = np.append(merged, -1)[codes], np.full(items.max() + 1, -1)
        np.maximum.at(own, items, codes)
        if ((codes != own[items]) & (codes >= 0)).any():
            return None
        return [None if code < 0 else values[code] for code in own]

    def _identifiers(self, name: str) -> tuple[Ints, list[Any]]:
        """As `distinct`, with no cell empty or spoiled, and each label in its commonest case."""
        codes, values = self.distinct(name)
        problem = "{} is an id that has lost digits to rounding; export the column as text"
        self.check(name, np.array([*map(self._is_spoiled, values), True])[codes], problem)
        if not any(isinstance(value, str) for value in values):
            return codes, values
        texts = list(map(cells.text, values))
        spelling.refuse_garbled(texts, self.code_page, set(texts), ["utf-8"])  # joined exports
        plain = list(map(spelling.caseless, texts))
        if name not in self.case_sensitive and len(set(plain)) < len(set(texts)):
            usual = {plain[k]: texts[k] for k in np.argsort(-np.bincount(codes), stable=True)[::-1]}
            self.twins[name] = next(
                (usual[p], text) for p, text in zip(plain, texts, strict=True) if usual[p] != text
            )
            if not spelling.case_matters(texts):
                return codes, [usual[p] for p in plain]
            self.case_sensitive.add(name)
        return codes, texts

    def _is_spoiled(self, value: object) -> bool:
        if isinstance(value, str):
            return bool(_SPOILED.fullmatch(value.strip()))
        # A spreadsheet keeps 15 digits of a number, and a float few more.
        if self.from_text and isinstance(value, Real):
            return abs(float(value)) >= 1e15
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
    """Plain numbers as they are, and anything else as Python objects, with lists as tuples."""
    if values.dtype.kind in "iuf" and (isinstance(values.dtype, np.dtype) or not values.hasnans):
        return values.to_numpy()
    column = values.to_numpy(object)
    if infer_dtype(column) in ("mixed", "mixed-integer"):
        return np.fromiter((tuple(c) if is_list_like(c) else c for c in column), object)
    return column


def no_column(name: str, header: Sequence[str], title: str) -> ValueError:
    spellings = {cells.fold(column): column for column in header if column}
    close = get_close_matches(cells.fold(name), spellings, n=1)
    listed = ", ".join(map(repr, list(spellings.values())[:20]))
    hint = f"Did you mean {spellings[close[0]]!r}? " if close else ""
    return ValueError(f"{title} has no column {name!r}. {hint}Its columns are {listed}"[:600])
