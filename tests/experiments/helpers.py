"""Small agents in files, and the command line, for the tests of sweeps."""

import sys
from textwrap import dedent, indent

import pytest

from mnl_gym.cli import main

SMALL = {"n_items": 8, "capacity": 2, "dim": 3, "horizon": 30}
FLAGS = [f"--set={key}={value}" for key, value in SMALL.items()]


def write_agent(path, offer="[0]", top="", build="pass"):
    """Write a class `Mine` that offers the expression `offer`, and return its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"{dedent(top)}\n"
        "class Mine:\n"
        "    def __init__(self, problem, seed=None):\n"
        f"{indent(dedent(build), ' ' * 8)}\n"
        "    def act(self, obs):\n"
        f"        return {offer}\n"
        "    def update(self, obs):\n"
        "        pass\n"
    )
    return f"{path}:Mine"


def totals(results):
    return {(row.scenario, row.label): row.runs for row in results.rows}


def command(capsys, *arguments):
    """Run `mnl-gym` in this process; return its exit status, standard output and standard error."""
    if arguments[0] == "compare":  # a child process takes seconds to start
        arguments = (*arguments, "--no-isolate")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["mnl-gym", *map(str, arguments)])
        patch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as stop:
            main()
    return stop.value.code, *capsys.readouterr()
