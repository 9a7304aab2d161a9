"""Nothing lost, nothing stale."""

import errno
import importlib
import json
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mnl_gym
from mnl_gym.agent import find_agent
from mnl_gym.experiments import report
from mnl_gym.experiments.results import Results
from mnl_gym.experiments.storage import digest
from mnl_gym.experiments.storage.digest import Digest
from tests.experiments.helpers import SMALL, totals, write_agent


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def compare(out):
    def play(roster, **keywords):
        keywords = {"settings": SMALL, "seeds": 3, "out": out, "report": False} | keywords
        return mnl_gym.compare("LinearMNL-v0", roster, **keywords)

    return play


def test_running_again_plays_only_what_is_new(compare, out):
    first = compare(["random"])
    again = compare(["top-revenue", "random"], seeds=5)
    assert (first.reused, again.reused) == (0, 3)
    assert again.rows[1].runs[:3] == first.rows[0].runs
    assert totals(Results.load(out)) == totals(again)


def test_an_edited_setting_or_option_is_run_afresh(compare):
    revenues = np.linspace(0.5, 1, 2000)
    settings = {"horizon": 5, "revenues": revenues}
    compare(["greedy"], settings=settings)
    assert compare(["greedy"], settings={"revenues": revenues.copy(), "horizon": 5}).reused == 3
    assert compare(["greedy[ridge=2]"], settings=settings).reused == 0
    revenues[1000] += 1e-12
    assert compare(["greedy"], settings=settings).reused == 0


def test_an_edited_file_is_run_afresh_and_its_old_runs_are_not_shown(compare, tmp_path, out):
    before = compare([write_agent(tmp_path / "mine.py", "[0]"), "random"])
    assert compare([write_agent(tmp_path / "mine.py", "[0]"), "random"]).reused == 6
    after = compare([write_agent(tmp_path / "mine.py", "[1]"), "random"], seeds=2)
    assert after.reused == 2
    assert after.rows[0].runs != before.rows[0].runs[:2]
    assert mnl_gym.load_results(out).regret.tolist() == after.rows[0].runs + after.rows[1].runs


def test_an_edited_base_class_beside_the_file_is_run_afresh(compare, tmp_path):
    (tmp_path / "mine.py").write_text("import base\nclass Child(base.Mine): pass")
    for offer, reused in [("[0]", 0), ("[1]", 0), ("[0]", 3)]:
        write_agent(tmp_path / "base.py", offer)
        assert compare([f"{tmp_path / 'mine.py'}:Child"]).reused == reused


def test_code_may_name_an_environment_that_is_not_installed(compare, tmp_path):
    name = write_agent(tmp_path / "mine.py", build="self.tried_on = 'Hopper-v5'")
    assert [compare([name]).reused for _ in range(2)] == [0, 3]


def test_a_module_edited_since_its_import_must_be_reloaded(compare, tmp_path, monkeypatch):
    write_agent(path := tmp_path / "imported.py", "[0]")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module = importlib.import_module("imported")
    compare([module.Mine])
    write_agent(path, "[1]")
    with pytest.raises(ValueError, match="edited after it was imported"):
        compare([module.Mine])
    assert compare([importlib.reload(module).Mine]).reused == 0


#: Ways in which an agent learns its last seed's offer: code at the top of its file, and the value.
READS = {
    "one file for all seeds": ("", "json.load(open('offer.json'))[seed]"),
    "a file that only one seed opens": ("", "seed == 2 and json.load(open('offer.json'))[2]"),
    "a file read on import": ("OFFERS = json.load(open('offer.json'))", "OFFERS[seed]"),
    "a file read once": (
        "@functools.cache\ndef offers(): return json.load(open('offer.json'))",
        "offers()[seed]",
    ),
    "a file that Python does not open": ("", "json.load(pyarrow.OSFile('offer.json'))[seed]"),
    "a variable whose name is computed": ("", "seed == 2 and os.getenv('offer'.upper())"),
    "a variable": ("", "seed == 2 and os.getenv('OFFER')"),
    "a variable read on import": ("LAST = os.environ['OFFER']", "seed == 2 and LAST"),
    "a module loaded by name": ("", "seed == 2 and runpy.run_path('offer.py')['LAST']"),
}


@pytest.mark.parametrize(("top", "value"), READS.values(), ids=READS)
def test_an_input_that_changes_one_seed_is_noticed(compare, tmp_path, monkeypatch, top, value):
    monkeypatch.chdir(tmp_path)
    top = f"import functools, json, os, pyarrow, runpy\n{top}"
    roster = [write_agent(tmp_path / "mine.py", "[self.item]", top, f"self.item = int({value})")]
    runs = []
    for item, reused in [(1, 0), (1, 6), (2, 3)]:
        Path("offer.json").write_text(f"[0, 0, {item}]")
        Path("offer.py").write_text(f"LAST = {item}")
        monkeypatch.setenv("OFFER", str(item))
        results = compare([*roster, "random"])
        assert results.reused == reused
        runs.append(results.rows[0].runs)
    assert runs[0] == runs[1] != runs[2] == compare(roster, out=None).rows[0].runs


def test_a_file_that_changes_only_the_end_of_one_run_is_noticed(compare, tmp_path):
    build = f"self.offers = iter([0] * 29 + [json.load(open({str(tmp_path / 'last')!r}))[seed]])"
    name = write_agent(tmp_path / "mine.py", "[next(self.offers)]", "import json", build)
    for item in (1, 2):
        (tmp_path / "last").write_text(f"[0, 0, {item}]")
        assert compare([name]).reused == 0


@pytest.mark.parametrize("env", ["default", "OfflineMNL-v0", "LinearMNL-v0[stock=3]"])
def test_a_users_runs_are_reused_after_playing_just_their_openings(env, tmp_path, out):
    top = "import sys\ndef offer(): sys.acts += 1; return [0]"
    name = write_agent(tmp_path / "mine.py", "offer()", top, "self.off_policy = True")
    how = {"settings": {"horizon": 200}, "seeds": 3, "batch": 3, "out": out, "report": False}
    for reused, acts in [(0, 600), (3, 220)]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "acts", 0, raising=False)
            assert (mnl_gym.compare(env, name, **how).reused, sys.acts) == (reused, acts)


def test_a_file_read_once_counts_for_every_row_of_its_reader(compare, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    top, value = READS["a file read once"]
    top, build = f"import functools, json\n{top}", f"self.item = {value}"
    name = write_agent(tmp_path / "mine.py", "[self.item]", top, build)
    for item in (1, 2):
        Path("offer.json").write_text(f"[0, 0, {item}]")
        assert compare([name], sweep={"theta_norm": [1, 2]}).reused == 0


def test_a_change_that_no_key_sees_is_found_by_playing_a_run_again(compare, monkeypatch):
    compare(["top-revenue"], seeds=[5, 6])
    monkeypatch.setattr(find_agent("top-revenue"), "act", lambda self, obs: [0])
    assert compare(["top-revenue"], seeds=[0, 1]).reused == 0
    results = compare(["top-revenue"], seeds=[0, 1, 5, 6])
    assert results.reused == 2
    assert totals(results) == totals(compare(["top-revenue"], seeds=[0, 1, 5, 6], out=None))


@pytest.mark.parametrize("fault", ["mnl_gym.Unsupported('no')", "RuntimeError"])
def test_a_refusal_or_a_failure_is_never_reused_and_loses_no_run(compare, tmp_path, out, fault):
    flag = tmp_path / "flag"
    build = f"if os.path.exists({str(flag)!r}): raise {fault}"
    name = write_agent(tmp_path / "mine.py", top="import os, mnl_gym", build=build)
    for reused in (0, 3):
        flag.touch()
        assert compare([name]).rows[0].status == Results.load(out).rows[0].status != "ok"
        flag.unlink()
        results = compare([name])
        assert (results.rows[0].status, results.reused) == ("ok", reused)


def test_two_sweeps_in_one_folder_leave_it_to_the_last_to_finish(compare, out, monkeypatch):
    def write_report(results, folder):
        (folder / "report.html").write_text(f"<title>mnl-gym: {results.rows[0].label}")
        if results.rows[0].label == "greedy":
            (folder / "sweep.png").touch()

    def intrude(done, total):
        if done == 5:
            compare(["greedy", "lcb-mle"], report=True)

    monkeypatch.setattr(report, "write_report", write_report)
    results = compare(["random", "lcb-mle"], report=True, progress=intrude)
    assert Results.load(out).to_json() == results.to_json()
    assert (out / "report.html").read_text().endswith("random")
    assert not (out / "sweep.png").exists()


def test_code_with_no_module_is_known_by_its_contents():
    def define(item=0, default=1, scale=2.0):
        @dataclass
        class Base:
            size: int = default

            @property
            def offer(self):
                return [item]

        class Local(Base):
            weight = staticmethod(partial(np.multiply, scale))

            def act(self):
                return super().offer

        return Local

    digests = [
        Digest(define(**edit)).hex for edit in ({}, {"item": 1}, {"default": 2}, {"scale": 3})
    ]
    assert len(set(digests)) == 4
    assert Digest(define()).hex == digests[0]
    assert Digest(lambda x: x + 1).hex != Digest(lambda x: x - 1).hex


SCRIPT = """
import dataclasses, enum, threading, numba, numpy as np, mnl_gym
from random import randrange

LOCK, KINDS = threading.Lock(), {"a", "b", "c"}
class Mood(enum.Enum):
    CALM = 1
@dataclasses.dataclass
class Options:
    mood: Mood = Mood.CALM
@numba.njit
def never_called(x): return x
class Mine:
    def __init__(self, problem, seed=None):
        self.parts = LOCK, KINDS, Options(), never_called, np.zeros(1)
    def act(self, obs): return [randrange(5)] if "a" in {"a", "b", "c"} else []
    def update(self, obs): pass

for _ in range(2):
    print(mnl_gym.compare("default[horizon=5]", Mine, seeds=2, out="out", report=False).reused)
"""


def test_a_scripts_runs_are_reused_by_another_process(tmp_path):
    for lines, reused in [("", [b"0", b"2"]), ("\n# moved down\n", [b"2", b"2"])]:
        (tmp_path / "script.py").write_text(lines + SCRIPT)
        assert (
            subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path).split() == reused
        )


def test_our_own_source_counts_but_for_reports_and_commands(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "OWN_FOLDERS", [tmp_path])
    seen = [digest.own_code.__wrapped__()]
    for folder in ("report", "cli", "envs"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "new.py").write_text("EDITED = True")
        seen.append(digest.own_code.__wrapped__())
    assert seen[0] == seen[1] == seen[2] != seen[3]


def test_a_full_disk_costs_only_the_run_in_flight(compare, out, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, contents):
        if len(list(out.glob("runs/*.json"))) < 2:
            return write(path, contents)
        write(path, contents[:20])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(OSError, match="No space"):
            compare(["random"])
    assert len(list(out.glob("runs/*"))) == 2
    assert Results.load(out).rows[0].status == "incomplete"
    assert compare(["random"]).reused == 2


def test_a_damaged_run_is_played_again(compare, out):
    first = compare(["random"])
    next(out.glob("runs/*")).write_text('{"version": 1, "stat')
    again = compare(["random"])
    assert (again.reused, totals(again)) == (2, totals(first))


def test_long_curves_are_thinned_and_totals_stay_exact(compare, out):
    (row,) = compare(["top-revenue"], settings={"horizon": 20_001}, seeds=[3]).rows
    curve = mnl_gym.load_results(out, curves=True)
    assert len(curve) <= 150
    assert curve["round"].iloc[[0, -1]].tolist() == [1, 20_001]
    assert curve.regret.iloc[-1] == row.regret > 0
    assert curve.regret.tolist() == pytest.approx((curve["round"] * curve.gap).tolist())


def test_another_version_of_the_format_is_refused(compare, out):
    compare(["random"])
    manifest = out / "sweep.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 3}))
    with pytest.raises(ValueError, match="this mnl-gym reads"):
        mnl_gym.load_results(out)


@pytest.mark.parametrize("name", ["sweep.json", "summary.tex"])
def test_a_users_own_file_is_not_overwritten(compare, out, name):
    out.mkdir()
    (out / name).write_text("{}")
    with pytest.raises(ValueError, match=name):
        compare(["random"])
    assert (out / name).read_text() == "{}"


def test_the_report_on_an_earlier_sweep_is_removed(compare, out):
    compare(["random"])
    (out / "sweep.png").touch()
    compare(["greedy"])
    assert not (out / "sweep.png").exists()
