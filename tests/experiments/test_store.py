"""Nothing lost, nothing stale."""

import errno
import importlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mnl_gym
from mnl_gym.experiments.fingerprint import fingerprint
from mnl_gym.experiments.results import Results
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
    assert compare([write_agent(tmp_path / "mine.py", "[0]  # why"), "random"]).reused == 6
    after = compare([write_agent(tmp_path / "mine.py", "[1]"), "random"], seeds=2)
    assert after.reused == 2
    assert after.rows[0].runs != before.rows[0].runs[:2]
    assert mnl_gym.load_results(out).regret.tolist() == after.rows[0].runs + after.rows[1].runs


def test_an_edited_base_class_beside_the_file_is_run_afresh(compare, tmp_path):
    (tmp_path / "mine.py").write_text("import base\nclass Child(base.Mine): pass")
    for offer, reused in [("[0]", 0), ("[1]", 0), ("[0]", 3)]:
        write_agent(tmp_path / "base.py", offer)
        assert compare([f"{tmp_path / 'mine.py'}:Child"]).reused == reused


@pytest.mark.parametrize("compared_before", [True, False])
def test_a_module_edited_since_its_import_must_be_reloaded(
    compare, tmp_path, monkeypatch, compared_before
):
    path = tmp_path / f"imported_{compared_before}.py"
    write_agent(path, "[0]")
    os.utime(path, (1e9, 1e9))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    module = importlib.import_module(path.stem)
    if compared_before:
        compare([module.Mine])
    write_agent(path, "[1]")
    with pytest.raises(ValueError, match="edited after it was imported"):
        compare([module.Mine])
    assert compare([importlib.reload(module).Mine]).reused == 0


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
        fingerprint(define(**edit)) for edit in ({}, {"item": 1}, {"default": 2}, {"scale": 3})
    ]
    assert len(set(digests)) == 4
    assert fingerprint(define()) == digests[0]
    assert fingerprint(lambda x: x + 1) != fingerprint(lambda x: x - 1)


KEYS = """
import json, mnl_gym
from mnl_gym.experiments.fingerprint import fingerprint
from mnl_gym.agent import find_agent
from mnl_gym.envs.linear import LinearMNL
from mnl_gym.experiments.trial import play
class Script:
    def act(self, obs): return obs in {"a", "b", "c"}
parts = {name: find_agent(name) for name in ("random", "greedy", "top-revenue", "user.py:Mine")}
parts |= {"env": (LinearMNL, play), "script": Script}
print(json.dumps({name: fingerprint(part) for name, part in parts.items()}))
"""


def test_an_edit_to_the_package_reaches_only_the_runs_that_use_it(tmp_path):
    for package in ("mnl_gym", "agents"):
        shutil.copytree(Path(mnl_gym.__file__).parents[1] / package, tmp_path / package)
    write_agent(tmp_path / "user.py", top="import agents", build="agents.make('greedy', problem)")

    def keys_after_editing(*paths):
        for path in paths:
            with (tmp_path / path).open("a") as file:
                file.write("\nEDITED = True\n")
        return json.loads(subprocess.check_output([sys.executable, "-c", KEYS], cwd=tmp_path))

    def changed(old, new):
        return {name for name in old if old[name] != new[name]}

    first = keys_after_editing()
    second = keys_after_editing(
        "agents/shared/estimate.py",
        "mnl_gym/cli/experiments.py",
        "mnl_gym/experiments/report/page.py",
        "mnl_gym/experiments/compare.py",
    )
    assert changed(first, second) == {"greedy", "user.py:Mine"}
    third = keys_after_editing("mnl_gym/model/assortment.py")
    assert changed(second, third) == {"env", "greedy", "top-revenue", "user.py:Mine"}


def test_a_failed_run_is_tried_again(compare, tmp_path):
    name = write_agent(tmp_path / "mine.py", build=f"open({str(tmp_path / 'needed')!r}).close()")
    assert compare([name]).failed
    (tmp_path / "needed").touch()
    assert compare([name]).rows[0].status == "ok"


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
