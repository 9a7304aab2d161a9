"""The `kernel` decorator: numba compilation with a cache that cannot go stale.

numba notices a change to a kernel's own file, but not to the kernels that it calls in other
files. So each module is cached in a folder named after its source and that of its callees.
"""

import hashlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("mnl-gym"))
_fingerprints: dict[str, str] = {}


def kernel(function: F) -> F:
    """Compile `function` on first use. Import the kernels that it calls by name."""
    return _compile(function)


def summing_kernel(function: F) -> F:
    """A kernel that may reorder its sums, and so use vector instructions. Infinities stay exact."""
    return _compile(function, fastmath={"reassoc", "contract"})


def lean_kernel(function: F) -> F:
    """A kernel that creates no array and returns none, so that numba need not count references.

    On a handful of items, counting them can take longer than the work itself.
    """
    return _compile(function, _nrt=False)


def _compile(function: F, **options: Any) -> F:
    options = {"_nrt": True, "fastmath": False} | options  # or a caller's would be inherited
    folder = _CACHE / _fingerprint(function)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    # numba reads this setting once, while decorating.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        jit = numba.njit(cache=os.access(folder, os.W_OK), error_model="numpy", **options)
        return cast(F, jit(function))
    finally:
        numba.config.CACHE_DIR = previous


def _fingerprint(function: Callable[..., Any]) -> str:
    module = function.__module__
    if module not in _fingerprints:
        used = {getattr(value, "__module__", "") for value in function.__globals__.values()}
        digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
        digest.update(Path(__file__).read_bytes())
        for callee in sorted(used & _fingerprints.keys()):
            digest.update(_fingerprints[callee].encode())
        _fingerprints[module] = digest.hexdigest()[:16]
    return _fingerprints[module]


class CompileClock(event.Listener):  # type: ignore[misc]
    """Adds up the seconds that numba spends compiling, or loading from its cache."""

    seconds = 0.0
    _depth = 0
    _began = 0.0

    def on_start(self, _: object) -> None:
        if self._depth == 0:
            self._began = time.perf_counter()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter() - self._began


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when one of our kernels is not in the cache."""

    _said = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__ in _fingerprints
        if ours and not self._said and multiprocessing.parent_process() is None:
            self._said = True
            print("mnl-gym: compiling kernels; later runs reuse them.", file=sys.stderr)

    def on_end(self, _: object) -> None:
        pass


compile_clock = CompileClock()
event.register("numba:compiler_lock", compile_clock)
event.register("numba:compile", _CompileNotice())
