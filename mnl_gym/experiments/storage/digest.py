"""Digests of values and of code. Two values with one digest are alike; the converse may fail."""

import hashlib
import inspect
import random
import sys
import uuid
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from mnl_gym.experiments.storage.files import OWN_FOLDERS, file_digest, is_users

#: Members of a class that Python keeps for itself, or adds as the class is used.
_NOISE = {"__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__"}
#: The generators behind `random` and `np.random`, which every run seeds.
_SEEDED = {id(random.seed.__self__), id(np.random.rand.__self__)}  # type: ignore[attr-defined]


class Digest(cloudpickle.Pickler):  # type: ignore[misc]
    """The hash of a value's pickle, less whatever differs from one process to the next.

    The user's own classes and functions are pickled whole, with the globals that they use.
    """

    def __init__(self, value: Any) -> None:
        self.strings: set[str] = set()  #: all the text in the value and its code
        self.modules: set[ModuleType] = set()  #: the user's modules that it reaches
        self._hash = hashlib.sha256()
        super().__init__(SimpleNamespace(write=self._hash.update), protocol=4)
        before = cloudpickle.list_registry_pickle_by_value()
        try:
            self.dump(value)
        except Exception:  # a digest that matches no other, so that nothing is reused
            self._hash.update(uuid.uuid4().bytes)
        finally:
            for name in cloudpickle.list_registry_pickle_by_value() - before:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
        self.hex = self._hash.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            self.strings.add(value)
            return sys.intern(value)  # equal strings pickle alike only if they are one object
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if type(value) is CodeType:  # without its file and lines, which a notebook makes up
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        return "seeded" if id(value) in _SEEDED else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            members = {k: v for k, v in vars(value).items() if not k.startswith("__")}
            return str, (value.__name__,), members if self._visit(value) else None
        if isinstance(value, type | FunctionType):
            self._visit(sys.modules.get(value.__module__))
            reduced = super().reducer_override(value)
            if isinstance(value, FunctionType) or reduced is NotImplemented:
                return reduced
            members = {k: v for k, v in vars(value).items() if k not in _NOISE}
            return str, (value.__name__, value.__bases__), members  # without cloudpickle's own id
        library = type(value).__module__.partition(".")[0]
        if library in ("numba", "functools") and (function := inspect.unwrap(value)) is not value:
            return str, (function,)
        try:
            if library == "torch" and isinstance(value, sys.modules["torch"].Tensor):
                return str, (value.dtype, value.tolist())  # its own pickle holds an address
            reducer = self.dispatch_table.get(type(value))
            return reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # a lock, an open file
            return str, (type(value).__name__,)

    def _visit(self, module: ModuleType | None) -> bool:
        """Whether the module is the user's. A library counts by its version and this one file."""
        if module is None or not (file := vars(module).get("__file__")):
            return False
        if not is_users(file):
            package = vars(sys.modules.get(module.__name__.partition(".")[0], module))
            self._hash.update(f"{package.get('__version__')} {_library_file(file)}".encode())
            return False
        if module.__name__ != "__main__" and sys.modules.get(module.__name__) is module:
            self.modules.add(module)
            cloudpickle.register_pickle_by_value(module)
        return True


def versions() -> dict[str, str]:
    libraries = ("mnl-gym", "gymnasium", "numba", "numpy", "scipy")
    python = ".".join(map(str, sys.version_info[:3]))
    return {name: metadata.version(name) for name in libraries} | {"python": python}


@cache
def own_code() -> str:
    """A digest of our packages' source, reports and commands aside, and of the main libraries."""
    files = [path for folder in OWN_FOLDERS for path in sorted(Path(folder).rglob("*.py"))]
    sources = [
        path.read_text("utf-8") for path in files if path.parent.name not in ("cli", "report")
    ]
    return hashlib.sha256(repr((sources, versions() | {"python": ""})).encode()).hexdigest()


_library_file = cache(file_digest)
