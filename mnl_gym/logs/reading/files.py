"""Reading the wanted columns of a text file, a workbook, a Parquet file or a table in memory."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow import dataset
from rich import progress
from rich.console import Console

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.columns import Columns
from mnl_gym.logs.reading.format import Format, is_code_page
from mnl_gym.logs.reading.table import Table, as_column

#: A path, or a table of pandas, Polars, Arrow or Dask, lazy or not.
TableLike = Any

_CHUNK = 250_000  #: rows parsed at a time
_SAMPLE = 4_000_000  #: characters from which the header and the decimal mark are told
_ROWS = 20_000  #: rows from which the columns that describe items are told
_HEAD = 50  #: rows among which the header is sought
_ARROW = {".parquet": "parquet", ".pq": "parquet", ".feather": "ipc", ".arrow": "ipc"}
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, csv.Error, pa.ArrowException)


def read_table(source: TableLike, wanted: Columns, form: Format) -> Table:
    """The wanted columns, without the rows in which they are all empty."""
    if form.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {form.decimal!r}")
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if isinstance(name, str)]
        named = {n: source.index.get_level_values(n) for n in levels if n not in source.columns}
        frame = source.assign(**named)
        return _gather([frame.set_axis(range(frame.shape[1]), axis=1)], [*frame], wanted, form)
    if isinstance(source, str | PathLike):
        try:
            return _file(Path(source).expanduser(), wanted, form)
        except UnicodeError as error:
            raise ValueError(f"cannot decode {source}; give its --encoding: {error}") from None
        except (*_DAMAGE, LookupError, pd.errors.ParserError) as error:
            raise ValueError(f"cannot read {source}: {str(error).strip()}") from None
    if evaluate := getattr(source, "collect", None) or getattr(source, "compute", None):
        return read_table(evaluate(), wanted, form)
    if not (isinstance(source, dataset.Dataset) or hasattr(source, "__arrow_c_stream__")):
        raise ValueError(f"{wanted.title} must be a path or a table, not {type(source).__name__}")
    return _arrow(source, wanted, form, first_row=0)


def _file(path: Path, wanted: Columns, form: Format) -> Table:
    if path.is_dir():
        return _arrow(_parquet_folder(path), wanted, form)
    if not (size := path.stat().st_size):
        raise ValueError(f"{path} is empty, or a pipe")
    if kind := _ARROW.get(path.suffix.lower()):
        return _arrow(dataset.dataset(path, format=kind), wanted, form)
    with ExitStack() as stack:
        console, name = Console(stderr=True), path
        quiet = size < _SAMPLE or not console.is_terminal
        file: IO[bytes] = stack.enter_context(
            progress.open(path, "rb", console=console, transient=True, disable=quiet)
        )
        if unpack := _COMPRESSED.get(path.suffix.lower()):
            file, name = stack.enter_context(unpack(file)), Path(path.stem)
        elif path.suffix.lower() == ".zip":
            archive = zipfile.ZipFile(file)  # macOS adds hidden files, and folders end in a slash
            names = [n for n in archive.namelist() if not re.search(r"(^|/)\.[^/]+$|/$", n)]
            if len(names) != 1:
                raise ValueError(f"{path} must hold one file, but holds {names[:9]}")
            file, name = stack.enter_context(archive.open(names[0])), Path(names[0])
        if name.suffix.lower() in (".xls", ".ods", *_ARROW):
            raise ValueError(f"cannot read {path}; unpack it, or save it as .xlsx or .csv")
        read = _workbook if name.suffix.lower() in (".xlsx", ".xlsm") else _delimited
        return read(file, path, wanted, form)


def _parquet_folder(path: Path) -> Any:
    """The files as one table. Subfolders such as `store=007` give the columns that they lack."""
    if not (parts := list(dataset.dataset(path).get_fragments())):
        raise ValueError(f"{path} is a folder with no Parquet files")
    own = pa.unify_schemas([part.physical_schema for part in parts], promote_options="permissive")
    folders = Path(parts[0].path).relative_to(path).parent.parts
    keys = [folder.split("=")[0] for folder in folders if "=" in folder]
    added = pa.schema({key: pa.string() for key in keys if key not in own.names})
    schema = pa.schema([*own, *added])
    return dataset.dataset(path, schema, partitioning=dataset.HivePartitioning(added))


def _gather(
    chunks: Iterable[pd.DataFrame], header: Sequence[object], wanted: Columns, form: Format
) -> Table:
    """Join chunks whose columns are numbered as in the header, and whose index numbers the rows."""
    places, parts = wanted.locate(header), []
    needed, clocks, extra = list(set(places.values())), wanted.clocks(header), None
    for chunk in chunks:
        extra = wanted.attributes(header, chunk[:_ROWS]) if extra is None else extra
        kept = list({*needed, *extra.values(), *clocks.values()})
        if len(part := chunk[kept].dropna(how="all", subset=needed)):
            parts.append(part)
    if not parts or extra is None:
        raise ValueError(f"{wanted.title} is empty: it has a header but no rows")
    frame = pd.concat(parts)
    columns = {name: as_column(frame[place]) for name, place in places.items()}
    texts = [name for name in places if name not in wanted.labels and columns[name].dtype == object]
    decimal = form.mark_for((name, c) for name in texts for c in pd.unique(columns[name])[:1000])
    columns |= {name: as_column(frame[place]) for name, place in extra.items()}
    table = Table(columns, frame.index, list(map(cells.text, header)), wanted.title, decimal)
    table.attributes = list(extra)
    table.clocks = {name: frame[place].array for name, place in clocks.items()}
    return table


def _arrow(source: Any, wanted: Columns, form: Format, first_row: int = 1) -> Table:
    if not isinstance(source, dataset.Dataset):
        source = dataset.dataset(pa.table(source))
    header = source.schema.names

    def series(array: Any) -> Any:
        if pa.types.is_nested(array.type):  # pyarrow cannot convert the lists that Polars makes
            return pd.Series(array.to_pylist(), dtype=object)
        if pa.types.is_time(array.type):  # nor times of day with nanoseconds
            array = array.cast(pa.string())
        return array.to_pandas(integer_object_nulls=True)

    places = wanted.locate(header)
    if wanted.item:
        head = enumerate(source.head(_ROWS, batch_readahead=0, fragment_readahead=0).columns)
        sample = pd.DataFrame(
            {
                k: series(a)
                for k, a in head
                if not pa.types.is_nested(a.type) or k in places.values()
            }
        )
        places |= wanted.attributes(header, sample)
    used = {str(k): dataset.field(k) for k in (places | wanted.clocks(header)).values()}

    def chunks(done: int) -> Iterator[pd.DataFrame]:
        for batch in source.to_batches(columns=used, batch_size=_CHUNK, batch_readahead=1):
            chunk = pd.DataFrame({int(k): series(batch[k]) for k in used})
            yield chunk.set_axis(range(done, done := done + len(chunk)))

    return _gather(chunks(first_row), header, wanted, form)


def _delimited(file: IO[bytes], path: Path, wanted: Columns, form: Format) -> Table:
    stream = io.TextIOWrapper(file, encoding := form.encoding_for(file), newline="")
    stream.seek(0)
    if not (start := stream.read(_SAMPLE).removeprefix("\ufeff")).strip():
        raise ValueError(f"{path} is empty")

    def rows(separator: str, count: int) -> list[list[str]]:
        lines = islice(io.StringIO(start, newline=""), count)
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    heads = [(sep, at, row) for sep in ",;\t|" for at, row in enumerate(rows(sep, _HEAD))]
    separator, at, header = max(heads, key=lambda head: wanted.rank(head[2]))
    places = wanted.locate(header)
    as_text = {place for name, place in places.items() if name in wanted.labels}
    measures = [(name, place) for name, place in places.items() if place not in as_text]
    body = rows(separator, 2000)[at + 1 :]
    decimal = form.mark_for(
        ((name, row[k]) for row in body for name, k in measures if k < len(row)), separator == ";"
    )
    stream.seek(0)
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        chunks = pd.read_csv(
            stream,
            sep=separator,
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
        )
        numbered = (chunk.set_axis(chunk.index + at + 2) for chunk in chunks)
        try:
            table = _gather(numbered, header, wanted, Format(decimal=decimal))
        except pd.errors.ParserWarning:
            raise ValueError(
                f"{path} has rows with more cells than its header; "
                f"does an unquoted cell hold {separator!r}?"
            ) from None
    table.from_text = True
    if is_code_page(encoding):
        table.code_page = encoding
        if encoding != form.encoding:
            table.notes.append(f"{path.name} was read as {encoding}; --encoding overrules that.")
    return table


def _workbook(file: IO[bytes], path: Path, wanted: Columns, form: Format) -> Table:
    from openpyxl import load_workbook

    with (
        closing(load_workbook(file, read_only=True, data_only=True)) as values,
        closing(load_workbook(file, read_only=True)) as formulas,
    ):
        heads = [
            (wanted.rank(row), sheet.title, at, row)
            for sheet in ([values[form.sheet]] if form.sheet else values.worksheets)
            for at, row in enumerate(_cells(sheet, sheet, _HEAD))
        ]
        if not heads:
            raise ValueError(f"{path} is empty")
        rank, name, at, header = max(heads, key=lambda head: head[0])
        if len(rivals := {head[1] for head in heads if head[0][0] == rank[0] > 0}) > 1:
            raise ValueError(f"{path} has these columns in {sorted(rivals)}; name one with sheet")
        rows = [dict(enumerate(row)) for row in _cells(values[name], formulas[name])]
    frame = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object).iloc[at + 1 :]
    table = _gather([frame.mask(frame == "")], header, wanted, form)
    table.from_text = True
    return table


def _cells(values: Any, formulas: Any, limit: int | None = None) -> list[Sequence[object]]:
    """A sheet's rows. A formula whose result was not saved becomes an error, like `#REF!`."""
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a wrong size
    rows: list[Any] = []
    results = {}
    for pair in islice(zip(values.rows, formulas.rows, strict=True), limit):
        rows.append(["" if cell.value is None else cell.value for cell in pair[0]])
        for k, (cell, source) in enumerate(zip(*pair, strict=True)):
            if source.data_type == "f":  # a saved result of "" has no value, but the type "str"
                results[len(rows) - 1, k] = "" if cell.data_type == "str" else cell.value
    unsaved = (None,) if set(results.values()) - {None, 0} else (None, 0)  # XlsxWriter stores 0
    for (at, k), result in results.items():
        if result in unsaved:
            rows[at][k] = "#UNCALCULATED!"
    return rows
