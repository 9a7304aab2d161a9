"""One file of NumPy arrays, with a JSON header that names its format and version."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

Header = dict[str, Any]
Arrays = dict[str, Any]

#: What `zipfile` raises on damaged bytes, and what reading a wrong header does.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, LookupError, TypeError),
)


def write(path: str | PathLike[str], header: Header, arrays: Arrays) -> None:
    """A failure, or a kill, leaves any earlier file as it was."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: str | PathLike[str], kind: str, newest: int) -> Iterator[tuple[Header, Arrays]]:
    """The header and arrays of a saved `kind`. Any fault, in the body too, names the file."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as zipped, np.lib.npyio.NpzFile(file) as archive:
                if damaged := zipped.testzip():
                    raise ValueError(f"it is damaged, in {damaged}")
                header = json.loads(archive["header"].tobytes())
                if header["format"] != f"mnl-gym {kind}":
                    raise ValueError(f"it is an {header['format']}")
                if header["version"] not in range(1, newest + 1):
                    raise ValueError(
                        f"it has version {header['version']}, and we read up to {newest}"
                    )
                yield header, {name: archive[name] for name in archive if name != "header"}
        except _DAMAGE as error:
            raise ValueError(f"cannot load {path} as a saved {kind}: {error}") from None


def labels_of(saved: list[Any]) -> list[Hashable]:
    """Items' labels from a header, in which tuples became lists."""
    return [tuple(label) if isinstance(label, list) else label for label in saved]
