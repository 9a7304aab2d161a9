"""The user's files that a run reads."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from mnl_gym.user_files import OWN_PACKAGES

OWN_FOLDERS = tuple(f"{Path(__file__).parents[3] / name}{os.sep}" for name in OWN_PACKAGES)
_NOT_USERS = (*OWN_FOLDERS, f"{sysconfig.get_path('stdlib')}{os.sep}", "/proc/", "/sys/", "/dev/")
_LIBRARIES = {"site-packages", "dist-packages"}
_NUMBA_CACHE = (".nbi", ".nbc")
_listeners: list[dict[str, str]] = []


@contextmanager
def files_read() -> Iterator[dict[str, str]]:
    """Collect the path and digest of each of the user's files that Python opens for reading."""
    _add_audit_hook()
    _listeners.append({})
    try:
        yield _listeners[-1]
    finally:
        _listeners.pop()


def is_users(path: str) -> bool:
    """Whether a file belongs to neither Python, an installed library nor this project."""
    path = os.path.abspath(path)
    return not path.startswith(_NOT_USERS) and _LIBRARIES.isdisjoint(path.split(os.sep))


def file_digest(path: str) -> str:
    if os.path.isfile(path):  # reading a pipe would empty it
        with suppress(OSError), open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    return "absent"


@cache
def _add_audit_hook() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _listeners or isinstance(arguments[0], int):
            return
        path, files = os.fsdecode(arguments[0]), _listeners[-1]
        with suppress(ValueError):
            path = source_from_cache(path)
        reads = not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        if reads and path not in files and is_users(path) and not path.endswith(_NUMBA_CACHE):
            files[path] = ""  # `file_digest` opens the file too, which calls this hook again
            files[path] = file_digest(path)

    sys.addaudithook(on_event)
