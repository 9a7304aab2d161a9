"""`mnl-gym reproduce`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mnl_gym.cli.display import progress_bar
from mnl_gym.cli.experiments import AsJson, find_modules_here

if TYPE_CHECKING:
    from mnl_gym.experiments.paper.reproduction import Reproduction

app = typer.Typer()


@app.command()
def reproduce(
    table: Annotated[str, typer.Argument(help="table2 to table7, or all.")],
    seeds: Annotated[int, typer.Option(help="Repetitions of each row.")] = 200,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="For Tables 4 to 7, in place of the paper's three."),
    ] = None,
    jobs: Annotated[int, typer.Option(help="Processes; -1 for every core.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Recompute a table of Han, Blanchet and Zhou, beside their figures."""
    from mnl_gym.experiments import paper
    from mnl_gym.experiments.tune import AgentFailed

    find_modules_here(agent)
    own = any(":" in name for name in agent or [])  # a user's agent may end its process
    documents = {}
    for name in paper.TABLES if table == "all" else [table]:
        try:
            with progress_bar() as bar:
                result = paper.reproduce(name, seeds, agent, jobs=jobs, isolate=own, progress=bar)
        except AgentFailed as error:
            print(error, file=sys.stderr)
            raise typer.Exit(1) from None
        documents[name] = result.to_json()
        if not as_json:
            _print(result)
    if as_json:
        print(json.dumps(documents.get(table, {"tables": documents}), allow_nan=False))


def _print(table: "Reproduction") -> None:
    from mnl_gym.experiments.notation import printable

    cells = table.cells()
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    print(*map(printable, [table.title, *lines, *table.notes, ""]), sep="\n", flush=True)
