"""Sweeps in other processes, some of which die."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import mnl_gym
from mnl_gym.experiments.parallel import parcel, workers
from tests.experiments.helpers import FLAGS, SMALL, totals, write_agent


def compare(roster, **keywords):
    keywords = {"settings": SMALL, "seeds": 4, "report": False} | keywords
    return mnl_gym.compare("LinearMNL-v0", roster, **keywords)


def agent_that_dies_once(tmp_path, victim="os.getpid()"):
    """It draws from a global generator, imports a neighbour, and kills a worker at seed 2."""
    build = f"""
        if seed == 2 and os.getpid() != {os.getpid()}:
            if not os.path.exists({str(tmp_path / "died")!r}):
                open({str(tmp_path / "died")!r}, "w").close()
                os.kill({victim}, 9)
                os._exit(1)
        from beside import ITEMS
        self.items = ITEMS
        assert all(pool["num_threads"] == 1 for pool in threadpoolctl.threadpool_info())
    """
    top = f"""
        import os, random, threadpoolctl
        def dask_worker():
            assert os.getppid() != {os.getpid()}
            return os.getppid()
    """
    name = write_agent(tmp_path / "code/mine.py", "[random.randrange(self.items)]", top, build)
    (tmp_path / "code/beside.py").write_text("ITEMS = 8")
    return name


def test_results_do_not_depend_on_jobs_or_on_a_workers_death(tmp_path):
    class Local:
        def __init__(self, problem, seed=None):
            self.item = seed

        def act(self, obs):
            return [self.item]

        def update(self, obs):
            pass

    roster = [agent_that_dies_once(tmp_path), "random", Local]
    parallel = compare(roster, jobs=2, out=tmp_path / "out")
    assert (tmp_path / "died").exists()
    assert [row.reason for row in parallel.rows] == [""] * 3
    assert totals(parallel) == totals(compare(roster))


def test_a_run_that_crashes_or_hangs_is_named_and_fails_alone(tmp_path, monkeypatch, caplog):
    crashes = write_agent(tmp_path / "crashes.py", top="import os", build="os.abort()")
    hangs = write_agent(tmp_path / "hangs.py", "[sum(range(10**15))]")
    compiles = write_agent(
        tmp_path / "compiles.py",
        top="import time; from numba.core.compiler_lock import global_compiler_lock",
        build="with global_compiler_lock: time.sleep(2.5)",
    )
    monkeypatch.setattr(workers, "PATIENCE", 0.5)
    monkeypatch.setattr(workers.log, "handlers", [caplog.handler])
    hung, crashed, compiled = compare([hangs, crashes, compiles], seeds=1, time_limit=2).rows
    assert 'crashes.py", line 4' in crashed.reason
    assert 'hangs.py", line 6' in hung.reason
    assert hung.reason.endswith("time limit of 2 s.")
    assert compiled.status == "ok"
    assert f"{hung.label} in {hung.scenario}, seed 0" in caplog.text


def test_a_worker_with_other_code_refuses_the_run(monkeypatch):
    (sent := parcel.Parcel("contents")).pack()
    assert parcel.unpack(sent.packed) == "contents"
    monkeypatch.setattr(parcel, "own_code", lambda: "another digest")
    with pytest.raises(RuntimeError, match="code differs"):
        parcel.unpack(sent.packed)


def test_a_cluster_that_cannot_see_the_file_and_loses_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    roster = [agent_that_dies_once(tmp_path, victim="dask_worker()"), "random"]
    expected = totals(compare(roster))

    def hide_the_files(done, total):
        shutil.rmtree(tmp_path / "code", ignore_errors=True)

    with distributed.LocalCluster(
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        n_workers=2,
        threads_per_worker=2,
    ) as cluster:
        address = cluster.scheduler_address
        before = {nanny.pid for nanny in cluster.workers.values()}
        results = compare(roster, scheduler=address, out=tmp_path / "out", progress=hide_the_files)
        assert {nanny.pid for nanny in cluster.workers.values()} != before
    assert (tmp_path / "died").exists()
    assert [row.reason for row in results.rows] == [""] * 2
    assert totals(results) == expected


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "jobs"), [("SIGINT", 1), ("SIGINT", 2), ("SIGKILL", 2)])
def test_a_stopped_sweep_resumes_and_leaves_no_worker(tmp_path, stop, jobs):
    out, go = tmp_path / "out", tmp_path / "go"
    build = f"while seed >= 2 and not os.path.exists({str(go)!r}): time.sleep(0.05)"
    name = write_agent(tmp_path / "mine.py", top="import os, time", build=build)
    flags = [*FLAGS, "--agent", name, "--seeds=4", f"--jobs={jobs}", "--out", out]
    with subprocess.Popen(
        [sys.executable, "-m", "mnl_gym.cli", "compare", *flags],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while len(list(out.glob("runs/*.json"))) < 2 and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(getattr(signal, stop))
            _, errors = process.communicate(timeout=60)  # a live worker would hold the pipe open
        finally:
            go.touch()
    if stop == "SIGINT":
        assert process.returncode == 130
        assert "resume" in errors
        assert "seed 2" in errors
        assert "Traceback" not in errors
    resumed = compare([name], out=out)
    assert resumed.reused == 2
    assert totals(resumed) == totals(compare([name]))
