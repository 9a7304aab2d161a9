"""`mnl-gym tune`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mnl_gym.cli.display import progress_bar
from mnl_gym.cli.experiments import AsJson, check_files, find_modules_here

app = typer.Typer()


@app.command()
def tune(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help="Names or file.py:Class. Default: all with a grid, but generic RL."),
    ] = None,
    grid: Annotated[
        list[str] | None, typer.Option(help="OPTION=A,B,C in place of the agent's own grid.")
    ] = None,
    task: Annotated[list[str] | None, typer.Option(help="A task to tune on.")] = None,
    effort: Annotated[int, typer.Option(help="Multiplies the number of seeds.")] = 1,
    check: Annotated[
        bool, typer.Option(help="Drop the settings in which the agent's mechanism fails.")
    ] = True,
    jobs: Annotated[int, typer.Option(help="Processes.")] = 1,
    out: Annotated[Path | None, typer.Option(help="Store runs here, to resume.")] = None,
    as_json: AsJson = False,
) -> None:
    """Search an agent's options, with the budget that every built-in agent had."""
    from mnl_gym.experiments.notation import parse_grid, spell
    from mnl_gym.experiments.row import AgentFailed
    from mnl_gym.experiments.tune import tune as search

    check_files(agents)
    find_modules_here(task)
    values = parse_grid(grid or [])
    found = {}
    for name in agents or _tunable():
        try:
            with progress_bar() as bar:
                tuning = search(
                    name,
                    values,
                    tasks=task,
                    effort=effort,
                    check=check,
                    jobs=jobs,
                    isolate=True,
                    out=out,
                    progress=bar,
                )
        except AgentFailed as error:
            print(error, file=sys.stderr)
            raise typer.Exit(1) from None
        found[name] = {"best": tuning.best} | asdict(tuning)
        if not as_json:
            print(f"{name} on {', '.join(tuning.tasks)}\n     score  seeds  options")
            for each in tuning.candidates:
                print(f"{each.score:10.4g}  {each.seeds:5}  {spell(each.options)}", flush=True)
            for options, fault in tuning.dropped:
                print(f"{'dropped':>17}  {spell(options)}: {fault}", flush=True)
    if as_json:
        print(json.dumps(found))


def _tunable() -> list[str]:
    from mnl_gym.agent import Abilities, agent_names, find_agent

    abilities = {name: Abilities.of(find_agent(name)) for name in agent_names()}
    return [name for name, able in abilities.items() if able.grid and not able.owns_loop]
