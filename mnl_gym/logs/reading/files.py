"""Reading the wanted columns of a text file, a workbook, a Parquet file or a DataFrame."""

import csv
import glob
import io
import lzma
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import Progress

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import Columns
from mnl_gym.logs.reading.encoding import encoding_of
from mnl_gym.logs.reading.table import Column, Table, as_column, concatenate, extend

TableLike = str | PathLike[str] | pd.DataFrame

_CHUNK = 250_000  #: rows parsed at a time
_SAMPLE = 4_000_000  #: characters among which the header and the decimal mark are sought
_HEAD = 50  #: rows among which the header is sought
_COMPRESSION: dict[str, Any] = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_DAMAGE = (EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, csv.Error)


class Format(NamedTuple):
    """What a file may leave in doubt."""

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    inherited: bool = False  #: these were given for the log, and a catalogue may plainly differ

    def encoding_for(self, file: BinaryIO, title: str) -> str:
        if self.encoding and not self.inherited:
            return self.encoding
        return encoding_of(file, title, self.encoding)

    def mark_for(self, found: Iterable[tuple[str, object]], doubt: bool = False) -> str | None:
        if self.decimal and not self.inherited:
            return self.decimal
        return cells.decimal_mark(found, doubt, self.decimal)


def read_table(source: TableLike, wanted: Columns, form: Format) -> Table:
    """The wanted columns, without rows that are empty throughout."""
    if form.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {form.decimal!r}")
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if isinstance(name, str)]
        named = {n: source.index.get_level_values(n) for n in levels if n not in source.columns}
        frame = source.assign(**named) if named else source
        return _gather([frame], list(frame.columns), wanted, False, form)
    if not isinstance(source, str | PathLike):
        raise ValueError(f"{wanted.title} must be a path or a DataFrame, not {type(source)}")
    path = Path(source).expanduser()
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a pipe, not a file")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return _parquet(path, wanted, form)
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(path, wanted, form)
        if suffix in (".xls", ".ods"):
            raise ValueError(f"cannot read {suffix} files; save {path} as .xlsx or .csv")
        return _delimited(path, wanted, form)
    except UnicodeError as error:
        raise ValueError(f"cannot decode {path}; give its encoding (--encoding): {error}") from None
    except (*_DAMAGE, LookupError, pd.errors.ParserError) as error:
        raise ValueError(f"cannot read {path}: {str(error).strip()}") from None


def _gather(
    chunks: Iterable[pd.DataFrame],
    header: Sequence[object],
    wanted: Columns,
    from_text: bool,
    form: Format,
) -> Table:
    names = _names(header)
    places = wanted.locate(names)
    parts: dict[str, list[Column]] = {name: [] for name in places}
    rows = []
    for chunk in chunks:
        if (empty := chunk.isna().to_numpy().all(axis=1)).any():
            chunk = chunk.iloc[np.flatnonzero(~empty)]
        if len(chunk):
            rows.append(chunk.index)
            for name, place in places.items():
                extend(parts[name], as_column(chunk.iloc[:, place]))
    if not rows:
        raise ValueError(f"{wanted.title} is empty: it has a header but no rows")
    columns = {name: concatenate(parts.pop(name)) for name in places}
    decimal = form.mark_for(
        (name, cell)
        for name, column in columns.items()
        if name not in wanted.labels and not isinstance(column, np.ndarray)
        for cell in column.categories[:1000]
    )
    return Table(columns, rows[0].append(rows[1:]), names, wanted.title, from_text, decimal)


def _names(header: Sequence[object]) -> list[str]:
    return [cells.text(name) for name in header]


def _header_rank(row: Sequence[object], wanted: Columns) -> tuple[int, int]:
    """The header is the first row that names the most of our columns, or else has most cells."""
    return wanted.matches(row), sum(cell != "" for cell in row)


def _delimited(path: Path, wanted: Columns, form: Format) -> Table:
    from pandas.io.common import get_handle  # type: ignore[import-not-found]

    compression = _COMPRESSION.get(path.suffix.lower())
    with (
        path.open("rb") as raw,
        get_handle(raw, "rb", compression=compression, is_text=False) as opened,
    ):
        encoding = form.encoding_for(opened.handle, str(path))
        opened.handle.seek(0)
        start = io.TextIOWrapper(opened.handle, encoding, newline="").read(_SAMPLE)
    start = start.removeprefix("\ufeff")
    if not start.strip():
        raise ValueError(f"{path} is empty")

    def rows(separator: str, count: int) -> list[list[str]]:
        lines = islice(io.StringIO(start, newline=""), count)
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    heads = [(sep, at, row) for sep in ",;\t|" for at, row in enumerate(rows(sep, _HEAD))]
    separator, at, header = max(heads, key=lambda head: _header_rank(head[2], wanted))
    places = wanted.locate(_names(header))
    as_text = {place for name, place in places.items() if name in wanted.labels}
    measures = {name: place for name, place in places.items() if place not in as_text}
    decimal = form.mark_for(
        (
            (name, row[place])
            for row in rows(separator, 2000)[at + 1 :]
            for name, place in measures.items()
            if place < len(row)
        ),
        doubt=separator == ";",
    )

    def chunks() -> Iterator[pd.DataFrame]:
        console, size = Console(stderr=True), path.stat().st_size
        quiet = size < _SAMPLE or not console.is_terminal
        with (
            path.open("rb") as raw,
            Progress(console=console, transient=True, disable=quiet) as bar,
        ):
            task = bar.add_task("Reading", total=size)
            for chunk in pd.read_csv(
                raw,
                sep=separator,
                compression=compression,
                encoding=encoding,
                decimal=decimal or ".",
                skiprows=at + 1,
                names=range(len(header)),
                index_col=False,
                dtype=dict.fromkeys(as_text, object),  # "category" would read 007 as 7
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=_CHUNK * 20 // max(20, len(header)),
            ):
                chunk.index += at + 2
                bar.update(task, completed=raw.tell())
                yield chunk

    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        try:
            table = _gather(chunks(), header, wanted, True, Format(decimal=decimal))
        except pd.errors.ParserWarning:
            raise ValueError(
                f"{path} has rows with more cells than its header; "
                f"does an unquoted cell hold {separator!r}?"
            ) from None
    if encoding != form.encoding and not encoding.startswith("utf"):
        table.notes.append(f"{path.name} was read as {encoding}.")
    return table


def _workbook(path: Path, wanted: Columns, form: Format) -> Table:
    options: dict[str, Any] = {"header": None, "dtype": object, "keep_default_na": False}
    with pd.ExcelFile(path, engine="openpyxl") as book:
        heads = [
            (_header_rank(list(row), wanted), sheet, at, list(row))
            for sheet in ([form.sheet] if form.sheet else book.sheet_names)
            for at, row in enumerate(pd.read_excel(book, sheet, nrows=_HEAD, **options).to_numpy())
        ]
        if not heads:
            raise ValueError(f"{path} is empty")
        rank, sheet, at, header = max(heads, key=lambda head: head[0])
        places = wanted.locate(_names(header))
        if len(rivals := {str(head[1]) for head in heads if head[0][0] == rank[0]}) > 1:
            raise ValueError(f"{path} has these columns in {sorted(rivals)}; name one with sheet")
        frame = pd.read_excel(book, sheet, na_values=[""], **options).iloc[at + 1 :]
    frame.index += 1
    for name, place in places.items():
        if name in wanted.labels:
            frame[place] = pd.Series(map(_as_shown, frame[place]), frame.index, object)
    return _gather([frame], header, wanted, True, form)


def _as_shown(cell: object) -> object:
    """A spreadsheet keeps 15 digits of a number, so a longer id is known only as 1.23E+17."""
    return f"{cell:.14E}" if isinstance(cell, int) and cell >= 10**15 else cell


def _parquet(path: Path, wanted: Columns, form: Format) -> Table:
    import duckdb

    def chunks(relation: Any) -> Iterator[pd.DataFrame]:
        done = 0
        while len(chunk := relation.fetch_df_chunk(_CHUNK // 2048)):  # in vectors of 2,048 rows
            chunk.index += done + 1
            done += len(chunk)
            yield chunk

    try:
        with duckdb.connect() as connection:
            connection.execute("FROM read_parquet(?)", [glob.escape(str(path.resolve()))])
            header = [column[0] for column in connection.description]
            return _gather(chunks(connection), header, wanted, False, form)
    except duckdb.Error as error:
        raise ValueError(f"cannot read {path}: {str(error).splitlines()[0]}") from None
