"""`mnl-gym report`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mnl_gym.cli.display import show
from mnl_gym.cli.experiments import AsJson, Several

app = typer.Typer()


@app.command()
def report(
    folder: Annotated[Path, Argument(help="The --out of a compare.")] = Path("results"),
    agent: Annotated[
        Several, Option(metavar="NAME", help="An agent to show, by name or label.  [default: all]")
    ] = None,
    label: Annotated[Several, Option(metavar="TEXT", help="A label for each --agent.")] = None,
    task: Annotated[
        Several, Option(metavar="NAME", help="A task or environment to show.  [default: all]")
    ] = None,
    title: Annotated[Several, Option(metavar="TEXT", help="A title for each scenario.")] = None,
    measure: Annotated[
        Several, Option(metavar="NAME", help="A measure to draw against the round.")
    ] = None,
    size: Annotated[
        str, Option(metavar="INCHES", help="A figure's width, or WIDTHxHEIGHT.")
    ] = "6.8",
    scale: Annotated[str, Option(metavar="[auto|linear|log|loglog]")] = "auto",
    score: Annotated[
        str | None,
        Option(metavar="MEASURE", help="For the LaTeX table, such as loss.  [default: regret]"),
    ] = None,
    math: Annotated[
        bool, Option("--math", help="Set $...$ in labels and titles as mathematics.")
    ] = False,
    out: Annotated[Path | None, Option(help="Write to this folder instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the figures and tables again from stored runs, even for an unfinished sweep.

    Repeat --agent, --label, --task, --title and --measure as needed; their order is kept.
    """
    from mnl_gym.experiments.notation import parse_values
    from mnl_gym.experiments.report import write_report
    from mnl_gym.experiments.results import Results
    from mnl_gym.experiments.storage.store import Store

    if label and len(label) != len(agent or []):
        raise ValueError("give one --label for each --agent")
    agents = dict(zip(agent, label, strict=True)) if agent and label else agent
    look: dict[str, Any] = {"measures": measure, "scale": scale}
    look["size"] = parse_values(size.lower().replace("x", ","))
    store = Store(folder)
    store.sweep()  # refuses any other folder, before a lock file is made in it
    with store.lock():
        stored = Results.load(folder).select(agents, task)
        results = stored.so_far()
        write_report(results, out or folder, score=score, titles=title, math=math, **look)
    if results.seeds != stored.seeds:
        done = f"{len(results.seeds)} of its {len(stored.seeds)} seeds"
        print(f"mnl-gym: the sweep is unfinished; reporting {done}.", file=sys.stderr)
    show(results, out or folder, as_json)
