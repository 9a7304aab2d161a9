"""The files and environment variables that a run reads."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from mnl_gym.user_files import OWN_PACKAGES

OWN_FOLDERS = tuple(f"{Path(__file__).parents[2] / name}{os.sep}" for name in OWN_PACKAGES)
_NOT_USERS = (*OWN_FOLDERS, f"{sysconfig.get_path('stdlib')}{os.sep}", "/proc/", "/sys/", "/dev/")
_NUMBA_CACHE = (".nbi", ".nbc")

#: For each open `watch`: the inputs that were read, and the files that were written.
_watches: dict[int, tuple[dict[str, str], set[str]]] = {}


@contextmanager
def watch(also: Iterable[str] | None) -> Iterator[dict[str, str]]:
    """Collect a digest of each "file:PATH" and "variable:NAME" that is read, and of `also`.

    With None for `also`, nothing is collected.
    """
    if also is None:
        yield {}
        return
    _listen()
    inputs = {name: _read(name) for name in also}
    _watches[id(inputs)] = inputs, set()
    plain, os.environ.__class__ = type(os.environ), _WatchedVariables
    try:
        yield inputs
    finally:
        os.environ.__class__ = plain
        del _watches[id(inputs)]


def is_users(path: str) -> bool:
    """Whether a file belongs to neither Python, an installed library nor this project."""
    path = os.path.abspath(path)
    return not (path.startswith(_NOT_USERS) or f"-packages{os.sep}" in path)


def file_digest(path: str) -> str:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):  # reading a pipe would empty it
            status = os.stat(path)
            # Two quick writes can share a time stamp, so a small file is read every time.
            read = _contents if status.st_size > 10**7 else _contents.__wrapped__
            return read(path, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    return "absent"


@cache
def _contents(path: str, *_: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@cache
def _disguise(name: str, value: str | None) -> str:
    """A variable may hold a password, so its digest is short and slow to guess from."""
    return hashlib.pbkdf2_hmac(
        "sha256", ascii(value).encode(), ascii(name).encode(), 10**5, 6
    ).hex()


def _read(name: str) -> str:
    kind, _, rest = name.partition(":")
    return file_digest(rest) if kind == "file" else _disguise(rest, os.environ.get(rest))


def _note(name: str) -> None:
    for inputs, written in list(_watches.values()):
        if name not in inputs and name not in written:
            inputs[name] = ""  # first, because reading it for the digest leads here again
            inputs[name] = _read(name)


@cache
def _listen() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _watches or isinstance(arguments[0], int):
            return
        path, flags = os.fsdecode(arguments[0]), arguments[2]
        with suppress(ValueError):
            path = source_from_cache(path)
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            for _, written in list(_watches.values()):
                written.add(f"file:{path}")
        elif is_users(path) and not path.endswith(_NUMBA_CACHE):
            _note(f"file:{path}")

    sys.addaudithook(on_event)


class _WatchedVariables(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, name: str) -> Any:
        caller: Any = sys._getframe(1)
        while caller.f_globals.get("__name__") in ("os", "collections.abc"):
            caller = caller.f_back
        if is_users(caller.f_code.co_filename):
            _note(f"variable:{name}")
        return super().__getitem__(name)
