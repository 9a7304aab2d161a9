"""Import a user's file, and the modules beside it, from a snapshot of their source.

A snapshot is imported as a package named after its contents. So an edit is never missed, two
folders may each have a `helper.py`, and a machine that cannot see the files can still run them.
"""

import ast
import builtins
import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

OWN_PACKAGES = ("mnl_gym", "agents")
_PREFIX = "mnl_gym_file_"


class SourceFile(NamedTuple):
    path: str
    text: str

    @property
    def is_package(self) -> bool:
        return self.path.endswith("__init__.py")


def import_source(source: str) -> ModuleType:
    """Import `path/to/file.py`, or a module by its name."""
    is_file = source.endswith(".py")
    return import_file(Path(source).expanduser()) if is_file else importlib.import_module(source)


def explain(error: BaseException) -> str:
    """An error in one line, with its place if it arose in a user's file."""
    said = str(error)
    if not isinstance(error, ValueError | OSError | ImportError | SyntaxError):
        said = f"{type(error).__name__}: {said}"
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(_PREFIX)
        or frame.f_code.co_name == "<module>"
    ]
    return said + "".join(places[-1:])


@contextmanager
def fresh_files() -> Iterator[None]:
    """Within this, a user's file is run again when imported, and so reads its data again."""
    earlier = {
        name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith(_PREFIX)
    }
    try:
        yield
    finally:
        sys.modules.update(earlier)  # their objects can be pickled only while they are there


def import_file(path: Path) -> ModuleType:
    """Import `path` as it is on disk now."""
    path = path.resolve()
    main = path.stem.replace(".", "_")
    sources = {main: _read(path)}
    unread = [main]
    while unread:
        name = unread.pop()
        source = sources[name]
        package = name if source.is_package and name != main else name.rpartition(".")[0]
        for imported in _imports(ast.parse(source.text, source.path), package):
            parts = imported.split(".")
            if parts[0] in sys.stdlib_module_names or parts[0] in OWN_PACKAGES:
                continue
            for depth in range(1, len(parts) + 1):
                stem, module = path.parent.joinpath(*parts[:depth]), ".".join(parts[:depth])
                for file in (stem / "__init__.py", stem.with_suffix(".py")):
                    if module not in sources and file.is_file():
                        sources[module] = _read(file)
                        unread.append(module)
    return importlib.import_module(f"{_install(sources).package}.{main}")


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """The absolute name of each thing that a module of `package` imports, anywhere in its code."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")
            base = parents[: len(parents) + 1 - node.level] if node.level else []
            for alias in node.names:
                yield ".".join(filter(None, [*base, node.module, alias.name]))


def snapshots() -> list["Snapshot"]:
    return [finder for finder in sys.meta_path if isinstance(finder, Snapshot)]


class Snapshot(MetaPathFinder, Loader):
    """Some modules' source, by name. Unpickling a snapshot makes it importable."""

    def __init__(self, sources: dict[str, SourceFile]) -> None:
        self.sources = sources
        self.package = f"{_PREFIX}{hashlib.sha256(repr(sources).encode()).hexdigest()[:16]}"
        self.top_names = {name.partition(".")[0] for name in sources} - {
            *sys.stdlib_module_names,
            *OWN_PACKAGES,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _install, (self.sources,)

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        package, _dot, name = fullname.partition(".")
        if package != self.package:
            return None
        if name in self.sources:
            source = self.sources[name]
            spec = ModuleSpec(fullname, self, origin=source.path, is_package=source.is_package)
            spec.has_location = True
            return spec
        folder = not name or any(other.startswith(f"{name}.") for other in self.sources)
        return ModuleSpec(fullname, self, is_package=True) if folder else None

    def exec_module(self, module: ModuleType) -> None:
        if source := self.sources.get(module.__name__.partition(".")[2]):
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(source.text, source.path, "exec"), vars(module))

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """`__import__`, with the snapshot's modules ahead of any others."""
        top = name.partition(".")[0]
        if level or top not in self.top_names:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]


def _read(path: Path) -> SourceFile:
    return SourceFile(str(path), decode_source(path.read_bytes()))


def _install(sources: dict[str, SourceFile]) -> Snapshot:
    for snapshot in snapshots():
        if snapshot.sources == sources:
            return snapshot
    sys.meta_path.insert(0, snapshot := Snapshot(sources))
    return snapshot
