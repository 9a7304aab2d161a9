"""The code behind some modules: their source, and that of all they import, comments aside.

Installed libraries count by their version. Only imports are followed, so an edit to one agent
leaves the digest of every other as it was.
"""

import ast
import hashlib
import os
import site
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from mnl_gym.agent import agent_names, find_agent
from mnl_gym.user_files import OWN_PACKAGES, Snapshot, imports, snapshots

#: The libraries that every run depends on.
CORE = ("gymnasium", "numba", "numpy", "scipy")
#: These arrange runs and take no part in them, so an import of one is not followed.
_BYSTANDERS = ("mnl_gym.cli", "mnl_gym.experiments")


class _Module(NamedTuple):
    digest: str
    imports: frozenset[str]


#: Each module as first seen, which is what this process runs whatever the disk says later.
_seen: dict[str, tuple[ModuleSpec, _Module]] = {}


def code_digest(modules: Iterable[str]) -> str:
    roots = set(modules)
    unread, digests = set(roots), set[str]()
    # A package that publishes agents is read even where it is installed.
    read_anyway = {*OWN_PACKAGES, *_publishers()}
    done: set[str] = set()
    while unread:
        done.add(name := unread.pop())
        top = name.partition(".")[0]
        if not top or top in sys.stdlib_module_names:
            continue
        if name.startswith(_BYSTANDERS) and name not in roots:
            continue
        if top not in read_anyway and (library := _library(top)):
            digests.add(library)
        elif spec := _spec(name):
            module = _module(spec)
            digests.add(module.digest)
            unread |= module.imports - done
        else:  # not a module, so a name within one
            unread |= {name.rpartition(".")[0], *_lazy_source(name)} - done
    return hashlib.sha256(repr(sorted(digests)).encode()).hexdigest()


def versions() -> dict[str, str]:
    python = ".".join(map(str, sys.version_info[:3]))
    return {name: metadata.version(name) for name in ("mnl-gym", *CORE)} | {"python": python}


@cache
def _publishers() -> set[str]:
    return {p.module.partition(".")[0] for p in metadata.entry_points(group="mnl_gym.agents")}


@cache
def _library(top: str) -> str | None:
    """The name and version of an installed library; None for any other code."""
    spec = _spec(top)
    folders = (*site.getsitepackages(), site.getusersitepackages())
    if spec is None or not (spec.origin or "").startswith(folders):
        return None
    try:
        return f"{top} {metadata.version(top)}"
    except metadata.PackageNotFoundError:  # it is distributed under another name
        names = metadata.packages_distributions().get(top)
        return f"{top} {metadata.version(names[0])}" if names else None


def _spec(name: str) -> ModuleSpec | None:
    """Find a module without running it or its package."""
    if name in sys.modules:
        return sys.modules[name].__spec__
    parent = name.rpartition(".")[0]
    if not parent:
        return find_spec(name)
    package = _spec(parent)
    if package is None or not package.submodule_search_locations:
        return None
    for location in package.submodule_search_locations:
        if spec := PathFinder.find_spec(name.rpartition(".")[2], [location]):
            spec.name = name
            return spec
    return None


def _module(spec: ModuleSpec) -> _Module:
    if isinstance(spec.loader, Snapshot):
        return _snapshot(spec.name.partition(".")[0])
    if not spec.has_location or spec.origin is None:
        return _Module("", frozenset())
    own = spec.name.partition(".")[0] in OWN_PACKAGES
    first_spec, first = _seen.get(spec.name, (None, None))
    loaded = spec.name in sys.modules
    if own and first and (first_spec is spec or not loaded):
        return first
    source = Path(spec.origin).read_bytes()
    if spec.origin.endswith(".py"):
        module = _parse(source, spec.parent, own)
    else:
        module = _Module(hashlib.sha256(source).hexdigest(), frozenset())
    if loaded and not own and (module != first if first_spec is spec else _outdated(spec)):
        raise ValueError(
            f"{spec.origin} was edited after it was imported, so the old code would run. Reload "
            "it, or name the agent as file.py:Class, which is read afresh"
        )
    _seen[spec.name] = (spec, module)
    return module


def _outdated(spec: ModuleSpec) -> bool:
    """Whether the source is newer than the bytecode that importing it would have refreshed."""
    if sys.dont_write_bytecode or not isinstance(spec.loader, SourceFileLoader):
        return False
    if not (spec.origin and spec.cached and os.access(spec.cached, os.W_OK)):
        return False
    stamp = int.from_bytes(Path(spec.cached).read_bytes()[4:12], "little")  # flags, then mtime
    return stamp & 0xFFFFFFFF == 0 and stamp >> 32 != int(os.path.getmtime(spec.origin))


@cache
def _snapshot(package: str) -> _Module:
    """A user's file with the modules beside it, as one."""
    snapshot = next(each for each in snapshots() if each.package == package)
    local = snapshot.top_names
    # Under this package's name, relative imports are told from absolute ones.
    modules = [_parse(source.text, package, False) for source in snapshot.sources.values()]
    outside = {
        name
        for module in modules
        for name in module.imports
        if name.partition(".")[0] not in {package, *local}
    }
    return _Module(" ".join(module.digest for module in modules), frozenset(outside))


@cache
def _parse(source: str | bytes, package: str, own: bool) -> _Module:
    tree = ast.parse(source)
    names = set(imports(tree, package))
    plainly_imported = names & {"mnl_gym", "mnl_gym.model"}
    delegates = not own and bool(names & {"agents", "agents.make"})
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Attribute):  # `mnl_gym.fit` is an import on first use
            names |= {f"{lazy}.{node.attr}" for lazy in plainly_imported}
        elif delegates and isinstance(node, ast.Constant) and node.value in agent_names():
            names.add(find_agent(str(node.value)).__module__)  # `agents.make("greedy", ...)`
    return _Module(hashlib.sha256(ast.dump(tree).encode()).hexdigest(), frozenset(names))


@cache
def _lazy_source(name: str) -> list[str]:
    """Where a name comes from, if its package's stub lists it to be loaded on first use."""
    package, _, member = name.rpartition(".")
    spec = _spec(package) if package.startswith("mnl_gym") else None
    stub = Path(f"{spec.origin}i") if spec else None
    if stub is None or not stub.is_file():
        return []
    listed = imports(ast.parse(stub.read_bytes()), package)
    return [source for source in listed if source.endswith(f".{member}")]
