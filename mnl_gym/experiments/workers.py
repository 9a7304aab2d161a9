"""Play many runs: in this process, in joblib's worker processes, or on a Dask cluster.

Each way yields outcomes as they finish, and the caller stores them, so workers need no disk.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Generator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Future,
    ThreadPoolExecutor,
    as_completed,
)
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor, cpu_count
from threadpoolctl import threadpool_limits

from mnl_gym.experiments.outcome import Outcome
from mnl_gym.experiments.provenance import code_digest
from mnl_gym.experiments.trial import Entrant, Scenario, play
from mnl_gym.user_files import snapshots

_IDLE_SECONDS = 30  #: after which a worker's process ends
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


@dataclass(eq=False)
class Parcel:
    """A scenario or an entrant, with the code that it needs and the digest that code must have."""

    contents: Any
    modules: frozenset[str] = frozenset()
    code: str = field(init=False)

    def __post_init__(self) -> None:
        self.code = code_digest(self.modules)

    @cached_property
    def packed(self) -> bytes:
        try:
            # Unpickling the snapshots first makes a user's files importable.
            return bytes(cloudpickle.dumps((snapshots(), self.contents, self.modules, self.code)))
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(f"cannot send a setting or agent to the workers: {error}") from None


Job = tuple[Parcel, Parcel, int]  #: a scenario, an entrant and a seed
Finished = Generator[tuple[int, Outcome], None, None]  #: each job's index and outcome


def in_process(jobs: Sequence[Job]) -> Finished:
    # One thread, as in a worker: the order of a sum can depend on the number of threads.
    with threadpool_limits(1):
        for index, (scenario, entrant, seed) in enumerate(jobs):
            yield index, play(scenario.contents, entrant.contents, seed)


def in_processes(jobs: Sequence[Job], count: int) -> Finished:
    """`count` workers, up to the number of cores, each fed by a thread."""
    count = cpu_count() if count == -1 else min(count, cpu_count())
    workers = [_Worker() for _ in range(count)]
    idle, mine = list(workers), threading.local()

    def adopt() -> None:
        mine.worker = idle.pop()

    def feed(scenario: bytes, entrant: bytes, seed: int) -> Outcome:
        worker: _Worker = mine.worker
        return worker.play(scenario, entrant, seed)

    threads = ThreadPoolExecutor(count, initializer=adopt)
    try:
        indices = {
            threads.submit(feed, scenario.packed, entrant.packed, seed): index
            for index, (scenario, entrant, seed) in enumerate(jobs)
        }
        for future in as_completed(indices):
            yield indices[future], future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()


def connect(address: str) -> Any:
    """A Dask client, to be closed by a `with` statement."""
    try:
        dask = import_module("distributed")
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'mnl-gym[dask]'") from None
    return dask.Client(address, timeout=10, set_as_default=False)


def on_cluster(jobs: Sequence[Job], client: Any) -> Finished:
    """Dask reruns what a dead worker held, and gives up on a run that keeps killing workers."""
    dask = import_module("distributed")
    # As tasks, parcels are sent once and outlive the workers that hold them.
    parcels = {parcel for job in jobs for parcel in job[:2]}
    sent = {parcel: client.submit(bytes, parcel.packed, pure=False) for parcel in parcels}
    arguments = zip(*((sent[s], sent[e], seed) for s, e, seed in jobs), strict=True)
    futures = client.map(_play_on_dask, *map(list, arguments), sweep=client.id, pure=False)
    indices = {future.key: index for index, future in enumerate(futures)}
    for future in dask.as_completed(futures, loop=client.loop):
        try:
            outcome = future.result()
        except dask.KilledWorker as error:
            outcome = Outcome("failed", str(error))
        yield indices[future.key], outcome
        future.release()


class _Worker:
    """A process that plays one run at a time, so that its death costs one run."""

    def __init__(self) -> None:
        self._pool: Any = None
        self._stopped = False
        self._lock = threading.Lock()

    def play(self, scenario: bytes, entrant: bytes, seed: int) -> Outcome:
        for _ in range(2):
            try:
                return self._submit(scenario, entrant, seed).result()
            except BrokenExecutor as error:
                self._pool, cause = None, error
        return Outcome("failed", f"{cause}\nIts process died twice in this run.")

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        if pool := self._pool:
            pool.shutdown(kill_workers=True)

    def _submit(self, *job: bytes | int) -> Future[Outcome]:
        with self._lock:
            if self._stopped:
                raise CancelledError
            self._pool = self._pool or ProcessPoolExecutor(
                1,
                timeout=_IDLE_SECONDS,
                env=_ONE_THREAD,
                initializer=_serve,
                initargs=(os.getpid(),),
            )
            future: Future[Outcome] = self._pool.submit(_play, *job)
            return future


_dask_thread = threading.local()


def _play_on_dask(scenario: bytes, entrant: bytes, seed: int, sweep: str) -> Outcome:
    """Play in a child of the Dask worker, started afresh for each sweep.

    In the worker itself, Dask's threads would draw from `random` in mid-run and disturb the
    timing, and modules imported for an earlier sweep would linger.
    """
    if getattr(_dask_thread, "sweep", None) != sweep:
        multiprocessing.current_process().daemon = False  # a daemon may have no children
        _dask_thread.sweep, _dask_thread.worker = sweep, _Worker()
    worker: _Worker = _dask_thread.worker
    return worker.play(scenario, entrant, seed)


def _play(scenario: bytes, entrant: bytes, seed: int) -> Outcome:
    with redirect_stdout(sys.stderr):
        try:
            pair: tuple[Scenario, Entrant] = _unpack(scenario), _unpack(entrant)
        except Exception:
            return Outcome("failed", traceback.format_exc())
        return play(*pair, seed)


_verified: set[str] = set()  #: digests that this process's code has matched


def _unpack(packed: bytes) -> Any:
    _, contents, modules, code = pickle.loads(packed)
    if code not in _verified and code_digest(modules) != code:
        raise RuntimeError(
            "this worker's code differs from the sweep's: a file was edited while the sweep ran, "
            "or the worker has other versions installed"
        )
    _verified.add(code)
    return contents


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
