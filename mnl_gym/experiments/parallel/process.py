"""A child process that plays one run at a time, so that its death costs one run."""

import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TextIO

from joblib.externals.loky import ProcessPoolExecutor
from numba.core import event

from mnl_gym.experiments.outcome import Outcome
from mnl_gym.experiments.parallel.parcel import unpack
from mnl_gym.experiments.trial import play

_IDLE_SECONDS = 30  #: after which the process ends
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Order(NamedTuple):
    """A run, as a worker is told of it."""

    scenario: bytes
    entrant: bytes
    seed: int
    rounds: int | None
    time_limit: float | None


class Worker:
    """The parent's end. The child starts with the first run, and again after each death."""

    def __init__(self) -> None:
        self._pool: Any = None
        self._stopped = False
        self._lock = threading.Lock()
        self._folder = TemporaryDirectory(prefix="mnl-gym-", ignore_cleanup_errors=True)
        self._stack_file = Path(self._folder.name, "stack.txt")

    def play(self, order: Order) -> Outcome:
        """A run whose process dies gets a second try, since the cause may lie outside it."""
        for _ in range(2):
            try:
                outcome: Outcome = self._submit(_play, order, self._stack_file).result()
                return outcome
            except BrokenExecutor as error:
                self._pool, cause = None, error
            stacks = self._stack_file.read_text(errors="replace").strip()
            if stacks.startswith("Timeout"):
                main_thread = stacks.rpartition("(most recent call first):\n")[2]
                stopped = f"Stopped at the time limit of {order.time_limit:g} s."
                return Outcome("failed", f"Most recent call first:\n{main_thread}\n{stopped}")
        return Outcome("failed", f"{stacks or cause}\nIts process ended twice in this run.")

    def survives(self, function: Callable[..., object], *arguments: Any) -> bool:
        """Whether the child is alive after this call, whatever the call returned or raised."""
        try:
            self._submit(_attempt, function, *arguments).result()
        except BrokenExecutor:
            self._pool = None
        return self._pool is not None

    def close(self) -> None:
        with self._lock:
            self._stopped = True
        if pool := self._pool:
            pool.shutdown(kill_workers=True)
        self._folder.cleanup()

    def _submit(self, *call: Any) -> Future[Any]:
        with self._lock:
            if self._stopped:
                raise CancelledError
            if self._pool is None:
                self._stack_file.write_text("")
                self._pool = ProcessPoolExecutor(
                    1,
                    timeout=_IDLE_SECONDS,
                    env=_ONE_THREAD,
                    initializer=_serve,
                    initargs=(os.getpid(), self._stack_file),
                )
            future: Future[Any] = self._pool.submit(*call)
            return future


def _serve(parent: int, stack_file: Path) -> None:
    """Keep off standard output, leave Ctrl-C to the parent, and do not outlive it."""

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable(_opened(stack_file), all_threads=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=follow_parent, daemon=True).start()


@cache
def _opened(path: Path) -> TextIO:
    return path.open("a")


def _attempt(function: Callable[..., object], *arguments: Any) -> None:
    with suppress(BaseException):
        function(*arguments)


def _play(order: Order, stack_file: Path) -> Outcome:
    try:
        pair, limit = (unpack(order.scenario), unpack(order.entrant)), order.time_limit
        with _Deadline(limit, _opened(stack_file)) if limit else nullcontext():
            return play(*pair, order.seed, order.rounds)
    except BaseException:
        return Outcome("failed", traceback.format_exc())


class _Deadline(event.Listener):  # type: ignore[misc]
    """Ends the process, leaving its stack in a file. The clock stands while numba compiles.

    faulthandler's timer needs no interpreter lock, so it also ends a loop in compiled code.
    """

    def __init__(self, seconds: float, file: TextIO) -> None:
        self._left, self._file, self._pauses = seconds, file, 1

    def __enter__(self) -> None:
        event.register("numba:compiler_lock", self)
        self._resume()

    def __exit__(self, *_: object) -> None:
        self._pause()
        event.unregister("numba:compiler_lock", self)

    def on_start(self, _: object) -> None:
        self._pause()

    def on_end(self, _: object) -> None:
        self._resume()

    def _pause(self) -> None:
        if self._pauses == 0:
            faulthandler.cancel_dump_traceback_later()
            self._left -= time.monotonic() - self._since
        self._pauses += 1

    def _resume(self) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self._since: float = time.monotonic()
            seconds = min(max(self._left, 1e-3), 1e9)
            faulthandler.dump_traceback_later(seconds, exit=True, file=self._file)
