"""A scenario or an entrant with all that it needs: keyed for the store, packed for a worker."""

import os
import pickle
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import Any, Generic, NamedTuple, TypeVar

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from mnl_gym.envs.tasks import TASKS, unversioned
from mnl_gym.experiments.storage.digest import Digest, own_code
from mnl_gym.experiments.storage.files import file_digest
from mnl_gym.user_files import Snapshot, snapshots

T = TypeVar("T")


class _Registered(NamedTuple):
    """The environments and tasks that some code names. A worker may never have heard of them."""

    envs: dict[str, tuple[EnvSpec, list[Any]]]  #: each with its wrappers' classes
    tasks: dict[str, Any]

    @classmethod
    def named(cls, strings: Iterable[str]) -> "_Registered":
        names = {text.rpartition(":")[2] for text in strings}
        envs = {}
        for name in sorted(names & gym.registry.keys()):
            spec = gym.registry[name]
            with suppress(Exception):  # code may name an environment that is not installed
                wrappers = [load_env_creator(each.entry_point) for each in spec.additional_wrappers]
                if isinstance(spec.entry_point, str):
                    creator: Any = load_env_creator(spec.entry_point)
                    spec = replace(spec, entry_point=creator)
                envs[name] = spec, wrappers
        tasks = {n: task for n, task in TASKS.items() if {n, unversioned(n)} & names}
        return cls(envs, tasks)

    @property
    def names(self) -> set[str]:
        return {*self.envs, *self.tasks}

    def install(self) -> None:
        TASKS.update(self.tasks)
        for name, (spec, classes) in self.envs.items():
            # Gymnasium finds a wrapper by its name in a module, which a script's class lacks here.
            wrappers = []
            for wrapper, wrapper_class in zip(spec.additional_wrappers, classes, strict=True):
                globals()[alias := f"wrapper_{id(wrapper_class)}"] = wrapper_class
                wrappers.append(replace(wrapper, entry_point=f"{__name__}:{alias}"))
            gym.registry[name] = replace(spec, additional_wrappers=tuple(wrappers))


class Parcel(Generic[T]):
    def __init__(self, contents: T) -> None:
        self.contents = contents
        self.packed = b""  #: what `unpack` takes, once `pack` has been called

    @property
    def has_users_code(self) -> bool:
        digest = self._survey[1]
        return bool(digest.modules) or "__main__" in digest.strings

    @cached_property
    def key(self) -> str:
        """A digest of the contents, all the code behind them, and the variables that it names."""
        digest = self._survey[1]
        variables = {name: os.environ[name] for name in sorted(digest.strings & os.environ.keys())}
        variables.pop("_", None)  # a common name in code; a shell sets it to the last command
        return Digest((digest.hex, self._sources, variables, own_code())).hex

    def pack(self) -> None:
        if self.packed:
            return
        load = (self.contents, self._survey[0])
        try:
            by_name = cloudpickle.dumps(load)
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(f"cannot send a setting or agent to the workers: {error}") from None
        whole = _with_modules(load, [sys.modules[name] for name in self._sources])
        # Unpickling the snapshots makes the user's files importable.
        self.packed = pickle.dumps((snapshots(), by_name, whole, self._sources, own_code()))

    @cached_property
    def _survey(self) -> tuple[_Registered, Digest]:
        """The environments and tasks that the contents name, and a digest of it all.

        A task names an environment, whose code may name another, so this repeats until none is new.
        """
        registered = _Registered({}, {})
        while True:
            digest = Digest((self.contents, registered))
            named = _Registered.named(digest.strings | registered.names)
            if named.names == registered.names:
                return registered, digest
            registered = named

    @cached_property
    def _sources(self) -> dict[str, str]:
        """A digest of the file of each of the user's modules, but for those in snapshots."""
        modules = sorted(self._survey[1].modules, key=lambda module: module.__name__)
        return {
            module.__name__: _source(module)
            for module in modules
            if module.__spec__ and not isinstance(module.__spec__.loader, Snapshot)
        }


def unpack(packed: bytes) -> Any:
    """A parcel's contents, in a worker."""
    _, by_name, whole, sources, code = pickle.loads(packed)
    try:
        contents, registered = pickle.loads(by_name)
    except ImportError:
        if whole is None:
            raise
        contents, registered = pickle.loads(whole)
    here = {name: _source(sys.modules[name]) for name in sources.keys() & sys.modules.keys()}
    if code != own_code() or not here.items() <= sources.items():
        raise RuntimeError(
            "this worker's code differs from the sweep's: a file was edited while the sweep ran, "
            "or the worker has other versions installed"
        )
    registered.install()
    return contents


def _with_modules(value: Any, modules: list[ModuleType]) -> bytes | None:
    """A pickle for a worker that cannot import these modules, if one can be made."""
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in already]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value)) if added else None
    except Exception:
        return None
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _source(module: ModuleType) -> str:
    """The digest that was first seen is kept on the module's spec, which a reload replaces."""
    digest = file_digest(str(module.__file__))
    if digest != vars(module.__spec__).setdefault("mnl_gym_digest", digest):
        raise ValueError(
            f"{module.__file__} was edited after it was imported, so the old code would run. "
            "Reload it, or name it as file.py:Class, which is read afresh"
        )
    return digest
