"""Play many runs: in this process, in child processes, or on a Dask cluster.

Each way yields outcomes as they finish, and the caller stores them, so workers need no disk.
"""

import logging
import multiprocessing
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from importlib import import_module
from queue import LifoQueue
from typing import Any, NamedTuple

from joblib.externals.loky import cpu_count
from threadpoolctl import threadpool_limits

from mnl_gym.experiments.outcome import Outcome
from mnl_gym.experiments.parallel.parcel import Parcel
from mnl_gym.experiments.parallel.process import Order, Worker
from mnl_gym.experiments.trial import Entrant, Scenario, play

#: The seconds for which a run holds up a sweep before it is named.
PATIENCE = 10.0

log = logging.getLogger("mnl_gym")


class Job(NamedTuple):
    name: str  #: of the agent and the scenario, for messages
    scenario: Parcel[Scenario]
    entrant: Parcel[Entrant]
    seed: int
    time_limit: float | None
    #: The files that the environment's first build read, and may have cached for the runs.
    files: dict[str, str]
    rounds: int | None = None  #: after which to stop, if before the end

    def __str__(self) -> str:
        return f"{self.name}, seed {self.seed}"


Finished = Generator[tuple[int, Outcome], None, None]  #: each job's index and outcome
Play = Callable[[Sequence[Job]], Finished]


@contextmanager
def workers(processes: int, scheduler: str | None, first: Worker) -> Iterator[Play]:
    """A function that plays jobs on the scheduler, or else in this many child processes.

    With 0 processes it plays them here, and with -1 it uses every core. `first` is one of the
    children, which may have started already.
    """
    with ExitStack() as stack:
        way: Play = _in_process
        if scheduler:
            way = partial(_on_cluster, stack.enter_context(_connect(scheduler)))
        elif processes:
            idle: LifoQueue[Worker] = LifoQueue()
            for _ in range(1, cpu_count() if processes == -1 else min(processes, cpu_count())):
                idle.put(stack.enter_context(closing(Worker())))
            idle.put(first)
            way = partial(_in_children, idle)
        yield lambda jobs: stack.enter_context(closing(_naming_slow_runs(way, jobs)))


def _naming_slow_runs(way: Play, jobs: Sequence[Job]) -> Finished:
    """Jobs start in order, so the first unfinished one is the one that has run the longest."""
    finished, over = set[int](), threading.Event()
    first, since, patience = 0, time.monotonic(), PATIENCE

    def keep_watch() -> None:
        nonlocal patience
        while not over.wait(PATIENCE / 10):
            waiting, waited = jobs[first : first + 1], time.monotonic() - since
            if waiting and waited > patience:
                cause = "" if finished else "; a first run may be compiling"
                log.warning("still waiting after %.0f s for %s%s", waited, waiting[0], cause)
                patience *= 3  # where all runs are slow, this soon stops the messages

    threading.Thread(target=keep_watch, daemon=True).start()
    try:
        with closing(way(jobs)) as outcomes:
            for index, outcome in outcomes if jobs else ():
                yield index, outcome
                finished.add(index)
                while first in finished:
                    since, first = time.monotonic(), first + 1
    except KeyboardInterrupt as stop:
        for job in jobs[first : first + 1]:
            stop.add_note(f"It was playing {job}.")
        raise
    finally:
        over.set()


def _in_process(jobs: Sequence[Job]) -> Finished:
    # One thread, as in a child: the order of a sum can depend on the number of threads.
    with threadpool_limits(1):
        for index, job in enumerate(jobs):
            yield index, play(job.scenario.contents, job.entrant.contents, job.seed, job.rounds)


def _in_children(idle: "LifoQueue[Worker]", jobs: Sequence[Job]) -> Finished:
    def feed(job: Job) -> Outcome:
        worker, parcels = idle.get(), (job.scenario.packed, job.entrant.packed)
        try:
            return worker.play(Order(*parcels, job.seed, job.rounds, job.time_limit))
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(idle.qsize())
    try:
        indices = {threads.submit(feed, job): index for index, job in enumerate(jobs)}
        for future in as_completed(indices):
            yield indices[future], future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _connect(address: str) -> Any:
    try:
        dask = import_module("distributed")
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'mnl-gym[dask]'") from None
    return dask.Client(address, timeout=10, set_as_default=False)


def _on_cluster(client: Any, jobs: Sequence[Job]) -> Finished:
    """Dask reruns what a dead worker held, and gives up on a run that keeps killing workers."""
    dask = import_module("distributed")
    # As tasks, parcels are sent once and outlive the workers that hold them.
    send = cache(lambda parcel: client.submit(bytes, parcel.packed, pure=False))
    orders = [(send(j.scenario), send(j.entrant), j.seed, j.rounds, j.time_limit) for j in jobs]
    columns = zip(*orders, strict=True)
    futures = client.map(_play_on_dask, *map(list, columns), sweep=client.id, pure=False)
    indices = {future.key: index for index, future in enumerate(futures)}
    for future in dask.as_completed(futures, loop=client.loop):
        try:
            outcome = future.result()
        except dask.KilledWorker as error:
            outcome = Outcome("failed", str(error))
        yield indices[future.key], outcome
        future.release()


_dask_thread = threading.local()


def _play_on_dask(*order: Any, sweep: str) -> Outcome:
    """Play in a child of the Dask worker, started afresh for each sweep.

    In the worker itself, Dask's threads would draw from `random` in mid-run and disturb the
    timing, and modules imported for an earlier sweep would linger.
    """
    if getattr(_dask_thread, "sweep", None) != sweep:
        multiprocessing.current_process().daemon = False  # a daemon may have no children
        if earlier := getattr(_dask_thread, "worker", None):
            earlier.close()
        _dask_thread.sweep, _dask_thread.worker = sweep, Worker()
    worker: Worker = _dask_thread.worker
    return worker.play(Order(*order))
