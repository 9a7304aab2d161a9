"""`mnl-gym reproduce`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mnl_gym.cli.display import progress_bar
from mnl_gym.cli.experiments import AsJson, check_files

if TYPE_CHECKING:
    from mnl_gym.experiments.paper.reproduction import Reproduction

app = typer.Typer()

_NAMES = "table2 to table7, or all of them; radius-b, radius-k, regret-b or time-t, or slides."


@app.command()
def reproduce(
    table: Annotated[str, typer.Argument(help=_NAMES)],
    seeds: Annotated[
        int | None, typer.Option(help="Repetitions of each row: 200, or 10 for the slides.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="For Tables 4 to 7, in place of the paper's three."),
    ] = None,
    jobs: Annotated[int, typer.Option(help="Processes; -1 for every core.")] = 1,
    out: Annotated[Path | None, typer.Option(help="A folder for the slides' figures.")] = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a table of Han, Blanchet and Zhou, or measure a claim of Lee and Oh's slides."""
    from mnl_gym.experiments import paper
    from mnl_gym.experiments.row import AgentFailed

    check_files(agent)
    own = any(":" in name for name in agent or [])  # a user's agent may end its process
    documents = {}
    names = {"all": paper.TABLES, "slides": tuple(paper.SLIDES)}.get(table, (table,))
    if out is not None:
        if names[0] in paper.TABLES:
            raise ValueError("--out is for the slides' figures; the paper's tables have none")
        out.mkdir(parents=True, exist_ok=True)
    for name in names:
        try:
            with progress_bar() as bar:
                result = paper.reproduce(name, seeds, agent, jobs=jobs, isolate=own, progress=bar)
        except AgentFailed as error:
            print(error, file=sys.stderr)
            raise typer.Exit(1) from None
        documents[name] = result.to_json()
        if out is not None:
            from mnl_gym.experiments.paper.slides_figures import save

            save(result, out)
        if not as_json:
            _print(result)
    if as_json:
        print(json.dumps(documents.get(table, {"tables": documents}), allow_nan=False))


def _print(table: "Reproduction") -> None:
    from mnl_gym.logs.text import printable

    cells = table.cells()
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    print(*map(printable, [table.title, *lines, *table.notes, ""]), sep="\n", flush=True)
