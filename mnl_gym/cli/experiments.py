"""`demo`, `list` and `compare`."""

import json
import re
import sys
import textwrap
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from mnl_gym.cli.display import progress_bar, show

app = typer.Typer()

DEMO_AGENTS = [
    "adaptive",
    "ofu-mnl++",
    "sup-linear-mnl",
    "greedy",
    "top-revenue",
    "random",
    "oracle",
]

AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
Several = list[str] | None


@app.command()
def demo(
    out: Annotated[Path, Option(help="The folder for the plot and the report.")] = Path("demo"),
    seeds: Annotated[int, Option(help="How many instances.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Play adaptive, OFU-MNL++, SupLinearMNL and the baselines on LinearMNL-v0."""
    _compare({"envs": "LinearMNL-v0", "agents": DEMO_AGENTS, "seeds": seeds, "out": out}, as_json)


@app.command("list")
def list_names(as_json: AsJson = False) -> None:
    """List the environments, tasks, suites, agents and settings."""
    from mnl_gym.experiments.listing import listing, setting_names

    sections = listing()
    if as_json:
        print(json.dumps(sections | {"settings": setting_names()}))
        return
    for title, entries in sections.items():
        print(title.capitalize())
        width = max(map(len, entries), default=0)
        for name, summary in entries.items():
            print(f"  {name:{width}}  {summary}")
        print()
    print(textwrap.fill(f"Settings: {', '.join(setting_names())}.", 88), end="\n\n")
    print("An agent may also be module:Class or file.py:Class, with options as NAME[key=value].")


class _BareSuite(TyperCommand):
    """Lets `--suite` stand alone, for `--suite all`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt = [
            "--suite=all" if arg == "--suite" and after.startswith("-") else arg
            for arg, after in pairwise([*args, "-"])
        ]
        return super().parse_args(ctx, spelt)


@app.command(cls=_BareSuite)
def compare(
    file: Annotated[Path | None, Argument(help="A sweep in TOML; flags override it.")] = None,
    env: Annotated[
        Several, Option(metavar="ID", help="An id or file.py:make.  [default: LinearMNL-v0]")
    ] = None,
    task: Annotated[
        Several, Option(metavar="NAME", help="A task from `mnl-gym list`, or file.py:NAME.")
    ] = None,
    suite: Annotated[
        str | None,
        Option(
            metavar="[online|offline|shop|all]",
            help="A suite's tasks; by default, for every agent.",
        ),
    ] = None,
    agent: Annotated[
        Several, Option(metavar="NAME", help="A name or file.py:Class, with [key=value] options.")
    ] = None,
    settings: Annotated[
        Several, Option("--set", metavar="KEY=VALUE", help="A setting for every environment.")
    ] = None,
    sweep: Annotated[Several, Option(metavar="KEY=A,B", help="A setting's values to try.")] = None,
    seeds: Annotated[
        str | None, Option(metavar="N", help="A count, a range 5-9 or a list 1,4.  [default: 10]")
    ] = None,
    batch: Annotated[
        int | None, Option(help="Customers served before the agent learns.  [default: 1]")
    ] = None,
    jobs: Annotated[int | None, Option(help="Processes; -1 for every core.  [default: 1]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on Dask.")] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop and fail a run that takes longer.")
    ] = None,
    isolate: Annotated[
        bool, Option(help="--no-isolate plays one job in this process, for a debugger.")
    ] = True,
    out: Annotated[
        Path | None, Option(help="The folder for the runs and the report.  [default: results]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare agents on the same instances and customers. Running it again resumes.

    Repeat --env, --task, --agent, --set and --sweep as needed.
    """
    from mnl_gym.envs.tasks import SUITES
    from mnl_gym.experiments.notation import parse_grid, parse_seeds, parse_value, split_pair
    from mnl_gym.experiments.sweep_file import read_sweep_file

    if suite is not None and suite not in SUITES:
        raise ValueError(f"--suite must be one of {', '.join(SUITES)}, not {suite!r}")
    flags = {
        "envs": [*(env or []), *(task or []), *([suite] if suite else [])] or None,
        "agents": agent,
        "seeds": None if seeds is None else parse_seeds(seeds),
        "batch": batch,
        "jobs": jobs,
        "scheduler": scheduler,
        "time_limit": time_limit,
        "isolate": isolate,
        "out": out,
    }
    plan: dict[str, Any] = {"envs": "LinearMNL-v0", "out": "results", "settings": {}, "sweep": {}}
    plan |= read_sweep_file(file) if file else {}
    plan |= {key: value for key, value in flags.items() if value is not None}
    fixed = {key: parse_value(text) for key, text in map(split_pair, settings or [])}
    swept = parse_grid(sweep or [])
    plan["settings"] = {k: v for k, v in plan["settings"].items() if k not in swept} | fixed
    plan["sweep"] = {k: v for k, v in plan["sweep"].items() if k not in fixed} | swept
    if not plan.get("agents"):
        if not suite:
            raise ValueError("name at least one --agent; `mnl-gym list` shows them")
        plan["agents"] = _installed_agents()
    find_modules_here([plan["agents"], plan["envs"]])
    _compare(plan, as_json)


def find_modules_here(names: object) -> None:
    """Let a module that is named as module:name come from the working folder."""
    if re.search(r"\w:\w", str(names)):
        sys.path.append(str(Path.cwd()))


def check_files(agents: Several) -> None:
    """For a command that loads agents itself: refuse one whose file would end the command."""
    from mnl_gym.experiments.parallel.process import Worker
    from mnl_gym.experiments.parallel.rehearsal import rehearse_imports

    find_modules_here(agents)
    with closing(Worker()) as child:
        rehearse_imports(child, agents or [])


def _compare(plan: dict[str, Any], as_json: bool) -> None:
    from mnl_gym.experiments.compare import compare

    try:
        with progress_bar() as progress:
            results = compare(**plan, progress=progress)
    except KeyboardInterrupt as stop:
        kept = "Finished runs are kept; run it again to resume."
        print("mnl-gym: stopped.", *getattr(stop, "__notes__", []), kept, file=sys.stderr)
        raise typer.Exit(130) from None
    show(results, Path(plan["out"]), as_json)


def _installed_agents() -> list[str]:
    from mnl_gym.agent import agent_names, find_agent

    names = []
    for name in agent_names():
        try:
            find_agent(name)
            names.append(name)
        except ValueError as error:
            print(f"mnl-gym: leaving out {name}: {error}", file=sys.stderr)
    return names
