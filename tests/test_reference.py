"""The API reference holds every public name, and every function there documents its arguments."""

import dataclasses
import inspect
import pkgutil
import re
from pathlib import Path

import agents
import mnl_gym

PAGES = sorted(Path(__file__).parents[1].glob("docs/api/*.md"))
LISTED = [name for page in PAGES for name in re.findall(r"::: (\S+)", page.read_text("utf-8"))]


def members(name):
    """Each `(name, object)` that a name stands for. A module stands for its public names."""
    found = pkgutil.resolve_name(name)
    if not inspect.ismodule(found):
        return [(name, found)]
    return [pair for member in found.__all__ for pair in members(f"{name}.{member}")]


def callables(name, found):
    """A function, or a class and its public methods. A record's fields are no arguments."""
    if inspect.isfunction(found):
        yield name, found
    elif inspect.isclass(found) and found.__module__.startswith("mnl_gym"):
        if not (dataclasses.is_dataclass(found) or issubclass(found, tuple | Exception)):
            yield name, found
        for method, member in inspect.getmembers(found, inspect.isroutine):
            ours = str(getattr(member, "__module__", "")).startswith("mnl_gym")
            # Gymnasium documents the methods that a wrapper overrides.
            overrides = any(
                hasattr(base, method) and base.__module__.startswith("gymnasium")
                for base in found.__mro__
            )
            if ours and not overrides and (method == "__call__" or not method.startswith("_")):
                yield f"{name}.{method}", member


def undocumented(function):
    text = inspect.getdoc(function) or ""
    section = re.search(r"^Args:\n((?: .*\n?)+)", text, re.MULTILINE)
    described = re.findall(r"^ {4}\**(\w+):", section[1], re.MULTILINE) if section else []
    is_class = inspect.isclass(function)
    if is_class and not getattr(function.__init__, "__module__", "").startswith("mnl_gym"):
        return []  # it has no constructor of its own
    return [
        name for name in inspect.signature(function).parameters if name not in ("self", *described)
    ]


def test_the_reference_lists_every_public_name():
    listed = {id(found) for name in LISTED for _, found in members(name)}
    public = [*members("mnl_gym"), ("agents.make", agents.make), ("agents.names", agents.names)]
    assert len(public) > len(mnl_gym.__all__)
    assert [name for name, found in public if id(found) not in listed] == []


def test_every_public_function_documents_its_arguments():
    functions = [each for name in LISTED for pair in members(name) for each in callables(*pair)]
    assert "mnl_gym.model.NestedLogit.best" in dict(functions)
    gaps = [f"{name}: {missing}" for name, each in functions if (missing := undocumented(each))]
    assert not gaps, "\n".join(gaps)
