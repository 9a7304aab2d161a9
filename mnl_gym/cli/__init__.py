"""The `mnl-gym` command: argument parsing and printing only.

Commands import the library inside their bodies, which keeps `--help` quick.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import metadata
from typing import Annotated

import typer

from mnl_gym.cli import experiments, logs, report, reproduce, tune

app = typer.Typer(
    help="Assortment bandits under the multinomial logit: compare agents, or learn from a log.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (experiments, report, reproduce, tune, logs):
    app.add_typer(_commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print("mnl-gym", metadata.version("mnl-gym"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. Bad input ends with a short message and exit status 2."""
    log = logging.getLogger("mnl_gym")
    log.handlers, log.level, log.propagate = [_Notices()], logging.INFO, False
    try:
        with _own_output():
            app()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        sys.exit(1)
    except (ValueError, OSError) as error:
        print(f"mnl-gym: {error}", file=sys.stderr)
        sys.exit(2)


class _Notices(logging.Handler):
    """Prints to standard error as it is at the time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"mnl-gym: {record.getMessage()}", file=sys.stderr)


@contextmanager
def _own_output() -> Iterator[None]:
    """Write UTF-8, and keep standard output for the command's own result.

    Descriptor 1 leads to standard error from here on, for any user's code that writes to it.
    """
    if sys.stdout is None or sys.stdout is not sys.__stdout__:  # a caller is capturing it
        yield
        return
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    with open(os.dup(1), "w", 1, "utf-8", "backslashreplace") as output, redirect_stdout(output):
        os.dup2(2, 1)
        yield
