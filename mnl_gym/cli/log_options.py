"""The options that say how to read a log, which `fit`, `recommend` and `evaluate` share."""

import inspect
import json
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


def text(help: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


def _read(
    file: Annotated[
        Path, typer.Argument(help="CSV, TSV, compressed, Parquet, Excel or saved log.")
    ],
    situation: Annotated[list[str] | None, text("What tells the visits apart.", "COLUMNS")] = None,
    item: Annotated[
        list[str] | None, text("What names an item. [default: item]", "COLUMNS")
    ] = None,
    chosen: Annotated[str | None, text("What was bought: a flag, a count or a label.")] = None,
    features: Annotated[str | None, text("A formula, or columns as a,b,c.", "FORMULA")] = None,
    revenue: Annotated[str | None, text("What a sale earns.")] = None,
    available: Annotated[str | None, text("Whether the row could be bought.")] = None,
    customer: Annotated[
        list[str] | None, text("Who chose; clusters the errors.", "COLUMNS")
    ] = None,
    weight: Annotated[str | None, text("How many customers a situation stands for.")] = None,
    propensity: Annotated[str | None, text("The chance that the logged offer had.")] = None,
    none: Annotated[str | None, text("The item that stands for no purchase.", "LABEL")] = None,
    visitors: Annotated[str | None, text("Customers counted, where chosen is units sold.")] = None,
    split_baskets: Annotated[
        bool, typer.Option("--split-baskets", help="Count each purchase as a visit.")
    ] = False,
    wide: Annotated[
        bool, typer.Option("--wide", help="A row is a visit, with columns like price.beach.")
    ] = False,
    wide_map: Annotated[
        Path | None, text("JSON of the items, or of their columns.", "FILE")
    ] = None,
    shown: Annotated[str | None, text("A row is a visit, and this lists its items.")] = None,
    catalog: Annotated[
        Path | None, text("Today's items, and columns the log lacks.", "FILE")
    ] = None,
    encoding: Annotated[str | None, text("Such as cp1250 or shift_jis.", "NAME")] = None,
    decimal: Annotated[str | None, text("A point or a comma.", "MARK")] = None,
    sheet: Annotated[str | None, text("The workbook's sheet.", "NAME")] = None,
) -> Any:
    given = {name: value for name, value in locals().items() if value not in (None, False)}
    from mnl_gym.logs.log import ChoiceLog
    from mnl_gym.logs.reading.read import read_log
    from mnl_gym.logs.store import is_saved_log

    if is_saved_log(given.pop("file")):
        if extra := sorted(given.keys() - {"catalog"}):
            raise ValueError(f"{file} is a saved log, so --{extra[0].replace('_', '-')} is settled")
        return ChoiceLog.load(file)
    if chosen is None or features is None:
        raise ValueError(
            "give --chosen and --features, and --situation and --item for a long table"
        )
    for name in given.keys() & {"situation", "item", "customer"}:
        given[name] = [part.strip() for flag in given[name] for part in flag.split(",")]
    if "," in features and not re.search(r"[+(`{]", features):
        given["features"] = [part.strip() for part in features.split(",")]
    if wide_map is not None:
        given["wide"] = read_json(given.pop("wide_map"))
    return read_log(file, **given)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None


def reads_log(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first two parameters, `log` and `catalog`, with the options above."""
    reading = inspect.signature(_read).parameters
    own = list(inspect.signature(command).parameters.values())[2:]

    @wraps(command)
    def read_then_run(**options: Any) -> None:
        given = {name: options.pop(name) for name in reading}
        command(_read(**given), given["catalog"], **options)

    every = [p.replace(kind=p.KEYWORD_ONLY) for p in (*reading.values(), *own)]
    read_then_run.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    read_then_run.__annotations__ = {p.name: p.annotation for p in every}
    return read_then_run
