"""The code in the README, the manual and the examples runs, and their links lead somewhere.

A page's `python` and `sh` blocks run in order, in a folder that holds a copy of `examples/`.
docs/architecture.md says how to mark a block as a file, or as too slow to run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import typer

from mnl_gym.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"^(?P<skip><!-- not run.*-->\n+)?"
    r'```(?P<language>\w*)(?: title="(?P<file>.+)")?\n(?P<text>(?:.*\n)*?)```',
    re.MULTILINE,
)
#: A line of shell, which goes on for as long as a double quote is open.
COMMAND = re.compile(r'(?:"[^"]*"|.)+')
#: Commands that install or that need a clone. CI runs them itself, or they are long studies.
NEEDS_A_CLONE = re.compile(r"^(make|pip|source|python3? (-m venv|benchmarks/))", re.MULTILINE)


class Block(NamedTuple):
    language: str
    file: str | None
    text: str
    runs: bool


def blocks_of(page):
    for match in BLOCK.finditer(page.read_text(encoding="utf-8")):
        language, text = match["language"], match["text"]
        skipped = match["skip"] or (language == "sh" and NEEDS_A_CLONE.search(text))
        yield Block(language, match["file"], text, runs=not skipped)


def script_of(page):
    """One Python program that does what a reader of the page would."""
    steps = []
    for language, file, text, runs in blocks_of(page):
        if file:
            steps.append(f"__import__('pathlib').Path({file!r}).write_text({text!r}, 'utf-8')")
        elif runs and language == "python":
            steps.append(text)
        elif runs and language == "sh":
            steps.append(f"__import__('subprocess').run(['bash', '-euc', {text!r}], check=True)")
    return "\n".join(steps)


def run_beside_the_examples(folder, name, code):
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / name).write_text(code, encoding="utf-8")
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    done = subprocess.run(
        [sys.executable, name],
        cwd=folder,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [*filter(script_of, PAGES)], ids=lambda p: p.name)
def test_a_page_runs(page, tmp_path):
    run_beside_the_examples(tmp_path, "page.py", script_of(page))


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example_runs(example, tmp_path):
    run_beside_the_examples(tmp_path, f"examples/{example.name}", example.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_blocks_that_are_not_run_name_real_commands_options_and_scripts(page):
    commands = typer.main.get_command(app).commands
    for block in blocks_of(page):
        if block.language == "python":
            compile(block.text, page.name, "exec")
        if block.language != "sh" or block.runs:
            continue
        for line in COMMAND.findall(block.text.replace("\\\n", " ")):
            match shlex.split(line, comments=True):
                case ["mnl-gym", command, *words]:
                    known = {"--help"}
                    for option in commands[command].params:
                        known |= {*option.opts, *option.secondary_opts}
                    assert {w.partition("=")[0] for w in words if w.startswith("--")} <= known
                case ["python", script, *_] if script.startswith("benchmarks/"):
                    assert (ROOT / script).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
