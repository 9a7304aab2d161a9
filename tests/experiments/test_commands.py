import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from matplotlib.image import imread

import agents
import mnl_gym
from mnl_gym.envs.tasks import SUITES
from mnl_gym.experiments import report
from tests.experiments.helpers import FLAGS, SMALL, command, write_agent

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing is most of a small sweep's time."""
    monkeypatch.setattr(report, "write_report", lambda results, folder, **look: None)


def test_demo(capsys, no_report):
    status, output, errors = command(capsys, "demo", "--seeds=2")
    assert status == 0
    assert "14/14" in errors
    assert all(
        word in output for word in ("adaptive", "ofu-mnl++ (tuned)", "sup-linear-mnl (tuned)", "±")
    )
    assert len(mnl_gym.load_results("demo")) == 14


def test_json_is_alone_on_standard_output_and_a_failure_sets_the_status(capsys, tmp_path):
    write_agent(tmp_path / "mine.py", top="print('loading')", build="print('building')")
    write_agent(tmp_path / "broken.py", "1 / 0")
    roster = ["mine.py:Mine", "ucb-mnl[constants=theory]", "broken.py:Mine"]
    flags = [*FLAGS, "--sweep=theta_norm=1,2", "--seeds=3", *(f"--agent={a}" for a in roster)]
    status, output, errors = command(capsys, "compare", *flags, "--json")
    rows = json.loads(output)["rows"]
    assert status == 1
    assert errors.count("ZeroDivisionError") == 1
    assert [row["status"] for row in rows] == ["ok", "ok", "failed"] * 2
    assert (rows[1]["agent"], rows[1]["options"]) == ("ucb-mnl", {"constants": "theory"})
    assert rows[4]["settings"]["theta_norm"] == 2
    assert rows[0]["regret"] == pytest.approx(sum(rows[0]["runs"]) / 3)

    Path("results/report.html").unlink()
    assert command(capsys, "report", "--json")[:2] == (1, output)
    assert Path("results/report.html").is_file()


def test_an_unfinished_sweep_is_reported_on_its_finished_seeds(capsys, no_report):
    command(capsys, "compare", *FLAGS, "--agent=random", "--agent=greedy", "--seeds=3")
    next(Path("results/runs").glob("*-2.json")).unlink()
    _, output, errors = command(capsys, "report", "--json")
    assert [len(row["runs"]) for row in json.loads(output)["rows"]] == [2, 2]
    assert "2 of its 3 seeds" in errors


def test_report_chooses_agents_tasks_and_looks(capsys):
    roster = ["random", "ucb-mnl", "top-revenue"]
    mnl_gym.compare(
        ["default", "lee-oh"],
        roster,
        settings={"horizon": 20},
        seeds=2,
        out="results",
        report=False,
    )
    flags = ["--agent=ucb-mnl", r"--label=UCB, $\beta$", "--agent=random", "--label=Chance"]
    flags += ["--task=lee-oh", "--title=Ours", "--size=3x2.5", "--measure=loss", "--math"]
    Path("paper").mkdir()
    Path("paper/final.pdf").write_text("mine")
    assert "would overwrite" in command(capsys, "report", *flags, "--out=paper")[2]
    Path("paper/final.pdf").unlink()
    status, output, _ = command(capsys, "report", *flags, "--out=paper", "--json")
    assert status == 0
    assert [row["label"] for row in json.loads(output)["rows"]] == [r"UCB, $\beta$", "Chance"]
    assert imread("paper/measure-loss.png").shape[:2] == (500, 600)
    assert all(text in Path("paper/summary.tex").read_text() for text in (r"$\beta$", "Ours"))
    assert not Path("results/report.html").exists()


def test_a_toml_file_finds_its_agent_and_flags_override_it(capsys, no_report):
    flags = ["--set=horizon=20", "--seeds=4-5", "--json"]
    status, output, _ = command(capsys, "compare", EXAMPLES / "sweep.toml", *flags)
    document = json.loads(output)
    assert (status, document["seeds"], len(document["rows"])) == (0, [4, 5], 12)
    assert document["rows"][0]["settings"] == {"horizon": 20, "capacity": 2}


def test_a_module_in_the_working_folder_and_markup_in_a_label(capsys, tmp_path, no_report):
    write_agent(tmp_path / "nearby.py")
    Path("sweep.toml").write_text('[agents]\n"[/red] :smile: \\u001b" = "nearby:Mine"')
    status, output, _ = command(capsys, "compare", "sweep.toml", *FLAGS)
    assert status == 0
    assert r"[/red] :smile: \x1b" in output


@pytest.mark.parametrize(
    ("flags", "tasks"),
    [
        (["--suite"], SUITES["all"]),
        (["--suite", "shop"], SUITES["shop"]),
        (["--task", "default"], ["default-v1"]),
    ],
)
def test_suites_and_tasks(capsys, no_report, flags, tasks):
    rest = ["--agent=random", "--seeds=1", "--set=horizon=100", "--json"]
    status, output, _ = command(capsys, "compare", *flags, *rest)
    assert status == 0
    assert [row["settings"]["task"] for row in json.loads(output)["rows"]] == tasks


def test_version(capsys):
    assert command(capsys, "--version")[:2] == (0, f"mnl-gym {metadata.version('mnl-gym')}\n")


def test_list(capsys):
    listed = json.loads(command(capsys, "list", "--json")[1])
    assert list(listed["agents"]) == agents.names()
    output = command(capsys, "list")[1]
    assert all(name in output for names in listed.values() for name in names)


@pytest.mark.parametrize(
    ("arguments", "toml", "message"),
    [
        (["compare"], "", "--agent"),
        (["compare", "--agent=gredy"], "", "greedy"),
        (["compare", "--agent=mine.py"], "", "Which class"),
        (["compare", "--agent=random", "--set=horizon"], "", "key=value"),
        (["compare", "--agent=random", "--seeds=many"], "", "seeds"),
        (["compare", "--suite=some"], "", "online"),
        (["compare", "absent.toml"], "", "absent.toml"),
        (["compare", "s.toml"], "agents = [", "not valid TOML"),
        (["compare", "s.toml"], "agent = 'random'", "unknown key 'agent'"),
        (["compare", "s.toml"], "settings = 3", "table"),
        (["compare", "s.toml"], "agents = [3]", "a name or a class"),
        (["compare", "--agent=random", "--set=horizon={[1]}"], "", "horizon"),
        (["compare", "--agent=random", "--env=GymV21Environment-v0"], "", "cannot make"),
        (["compare", "--agent=random", "--out=s.toml"], "", "is a file"),
        (["report", "nowhere"], "", "holds no results"),
        (["report", "--label=Ours"], "", "one --label for each --agent"),
        (["reproduce", "all", "--agent=gredy"], "", "greedy"),
        (["reproduce", "all", "--agent=greedy[bold=1]"], "", "bold"),
        (["reproduce", "table4", "--agent=ucb-mnl"], "", "'ucb-mnl'"),
    ],
)
def test_bad_input(capsys, arguments, toml, message):
    Path("s.toml").write_text(toml)
    status, output, errors = command(capsys, *arguments)
    assert (status, output, len(errors.splitlines())) == (2, "", 1)
    assert message in errors


def test_a_repeated_sweep_adds_its_values(capsys, no_report):
    flags = [*FLAGS, "--sweep=theta_norm=1,2", "--sweep=theta_norm=3", "--seeds=1", "--json"]
    rows = json.loads(command(capsys, "compare", "--agent=random", *flags)[1])["rows"]
    assert [row["settings"]["theta_norm"] for row in rows] == [1, 2, 3]


def test_a_bad_scheduler_leaves_the_last_sweep_and_its_report(capsys, no_report):
    command(capsys, "compare", *FLAGS, "--agent=random", "--seeds=1")
    Path("results/report.html").write_text("kept")
    before = Path("results/sweep.json").read_text()
    status, _, errors = command(capsys, "compare", "--agent=greedy", "--scheduler=nothing://")
    assert (status, len(errors.splitlines())) == (2, 1)
    assert Path("results/report.html").read_text() == "kept"
    assert Path("results/sweep.json").read_text() == before


def test_a_damaged_manifest_is_named(capsys):
    Path("sweep.json").write_text('{"format": "mnl-gym sweep", "version": 1}')
    status, _, errors = command(capsys, "report", ".")
    assert (status, "damaged" in errors) == (2, True)


def test_reproduce_finds_a_module_here_and_keeps_its_traceback(capsys, tmp_path):
    write_agent(tmp_path / "faulty.py", "int('x')", build="self.off_policy = True")
    status, _, errors = command(capsys, "reproduce", "table4", "--agent=faulty:Mine", "--seeds=1")
    assert status == 1
    assert "faulty:Mine failed" in errors
    assert "invalid literal" in errors


def program(*arguments, **variables):
    """`mnl-gym` in a process of its own."""
    line = [sys.executable, "-m", "mnl_gym.cli", *arguments]
    return subprocess.run(line, capture_output=True, env=os.environ | variables)


def test_torch_is_seeded_even_if_the_agents_constructor_loads_it(tmp_path):
    pytest.importorskip("torch")
    build = "import torch\nself.offers = torch.randint(8, (30, 1)).tolist()"
    lazy = write_agent(tmp_path / "lazy.py", "self.offers.pop()", build=build)
    flags = [f"--agent={lazy}", "--seeds=1", "--json", "--no-isolate"]
    first = json.loads(program("compare", *FLAGS, *flags).stdout)["rows"][0]["runs"]
    assert first == mnl_gym.compare("LinearMNL-v0", lazy, settings=SMALL, seeds=1).rows[0].runs


def test_tune_finds_an_environments_module_in_the_working_folder(capsys):
    source = "import gymnasium as gym\ndef make(seed): return gym.make('LinearMNL-v0', horizon=3)"
    Path("tuning_ground.py").write_text(source)
    assert command(capsys, "tune", "greedy", "--grid=ridge=1", "--task=tuning_ground:make")[0] == 0


def test_a_reader_that_stops_early_is_no_error_to_report():
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "mnl_gym.cli", "--version"]
    with open(writer, "wb") as output:
        assert subprocess.run(line, stdout=output, stderr=subprocess.PIPE).stderr == b""


def test_no_agent_can_end_the_command_or_break_its_json(tmp_path):
    top = "import atexit, os\nos.write(1, b'loading')\natexit.register(print, 'leaving')"
    noisy = write_agent(tmp_path / "noisy.py", top=top, build="os.system('echo building')")
    quits = write_agent(tmp_path / "quits.py", top="import os", build="os._exit(0)")
    done = program("compare", *FLAGS, "--agent", quits, "--agent", noisy, "--seeds=1", "--json")
    assert done.returncode == 1
    assert [row["status"] for row in json.loads(done.stdout)["rows"]] == ["failed", "ok"]
    assert all(word in done.stderr for word in (b"loading", b"building", b"leaving"))


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["compare", "--agent=ends.py:Mine"], "os._exit(0)"),
        (["compare", "--agent=random", "--env=ends.py:make"], "def make(seed): os._exit(0)"),
        (["tune", "ends.py:Mine"], "os.execv(sys.executable, ['python', '-c', ''])"),
    ],
    ids=["an agent's file", "a first build", "tune"],
)
def test_code_that_ends_its_process_before_any_run_is_named(arguments, text):
    Path("ends.py").write_text(f"import os, sys\n{text}")
    done = program(*arguments)
    assert done.returncode == 2
    assert b"ends.py" in done.stderr
    assert b"ends its process" in done.stderr


def test_redirected_output_is_utf8_whatever_the_code_page():
    done = program("reproduce", "table3", PYTHONIOENCODING="cp1252")
    assert (done.returncode, "ζ" in done.stdout.decode()) == (0, True)
