"""A sweep in the terminal: its progress, then its tables."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from mnl_gym.experiments.results import Results


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A `progress` for `compare`. The bar, and whatever agents print, go to standard error."""
    from rich import progress as columns
    from rich.console import Console

    bar = columns.Progress(
        columns.BarColumn(),
        columns.MofNCompleteColumn(),
        "runs",
        columns.TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=2,
    )
    task = bar.add_task("", total=None)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()  # not before now, so that bad input is all that gets printed

    with redirect_stdout(sys.stderr):
        try:
            yield advance
        finally:
            if bar.live.is_started:
                bar.stop()


def show(results: "Results", folder: Path, as_json: bool) -> None:
    """Print the tables, and each failure's traceback. Failures end in exit status 1."""
    from mnl_gym.logs.text import printable

    if as_json:
        print(json.dumps(results.to_json(), allow_nan=False))
    else:
        _print_tables(results)
        if results.reused:
            print(f"Reused {results.reused:,} stored runs.")
        print(f"Report: {folder / 'report.html'}")
        if (folder / "regret.png").exists():
            print(f"Plot:   {folder / 'regret.png'}")
    for reason, row in {row.reason: row for row in results.failed}.items():
        lines = [f"{row.label} failed in {row.scenario}:", *reason.splitlines()]
        print("", *map(printable, lines), sep="\n", file=sys.stderr)
    if results.failed:
        raise typer.Exit(1)


def _print_tables(results: "Results") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from mnl_gym.experiments.report.tables import method, tables

    width = None if sys.stdout.isatty() else 200
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    for table in tables(results):
        header = [name.replace(" ", "\n", 1 if console.width < 100 else 0) for name in table.header]
        columns = [Column(name, justify="right", no_wrap=True) for name in header]
        columns[1] = Column(table.header[1], overflow="fold")
        grid = Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for line in table.lines:
            grid.add_row(*line)
        console.print(table.title, style="bold")
        console.print(grid)
        for note in table.notes:
            console.print(note, style="dim", soft_wrap=True)
        console.print()
    console.print(method(results), style="dim", soft_wrap=True)
