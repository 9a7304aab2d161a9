"""The environments of a sweep: ids, tasks, suites and functions, at each of their settings."""

import itertools
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym

from mnl_gym.agent import Problem, problem_of
from mnl_gym.envs.tasks import SUITES, TASKS, full_name
from mnl_gym.experiments.notation import check_values, listed, named, numbered, plain, short_name
from mnl_gym.experiments.run import check_horizon
from mnl_gym.experiments.trial import Keywords, Maker, Scenario, global_generators
from mnl_gym.user_files import explain, import_source

#: An id, task, suite or function; `"name[key=value]"`; or any of these with its settings.
EnvLike = str | Maker | tuple[str | Maker, Keywords]

#: A sweep's outcomes are held in memory, at some kilobytes each.
MAX_RUNS = 1_000_000

_OWN_IDS = ("LinearMNL-v0", "ContextualMNL-v0", "MixtureMNL-v0", "OfflineMNL-v0")


class NamedScenario(NamedTuple):
    env: str  #: the id, or the function's name
    scenario: Scenario

    def try_out(self, seed: int) -> tuple[gym.Env[Any, Any], Problem]:
        """Build the environment, so that a bad setting is refused before any run."""
        try:
            with global_generators(seed):
                env = self.scenario.make(seed)
            problem = problem_of(env)
        except (Exception, SystemExit) as error:
            # Gymnasium raises a constructor's TypeError again, with every keyword spelt out.
            respelt = isinstance(error, TypeError) and error.__cause__
            cause = explain(respelt or error).replace("Settings.__init__() ", "")
            raise ValueError(f"cannot make {self.env}: {cause}") from error
        check_horizon(problem)
        return env, problem


def read_scenarios(
    envs: EnvLike | Sequence[EnvLike],
    settings: Keywords,
    sweep: Mapping[str, Sequence[Any]],
    batch: int,
) -> list[NamedScenario]:
    """Each environment at each combination of the swept values, without repeats."""
    for key, values in sweep.items():
        check_values(f"the sweep over {key}", values)
        if key in settings:
            raise ValueError(f"{key} is both set and swept")
    found: dict[tuple[str, str], NamedScenario] = {}
    functions: list[tuple[str, Maker]] = []
    for source, own in map(named, listed(envs)):
        if clash := own.keys() & sweep.keys():
            raise ValueError(f"{clash.pop()} is both set for {source} and swept")
        for member in SUITES.get(source, [source]) if isinstance(source, str) else [source]:
            name, maker, implied = _find(member, functions)
            for point in itertools.product(*sweep.values()):
                keywords = {**implied, **settings, **own, **dict(zip(sweep, point, strict=True))}
                scenario = Scenario(maker, keywords, batch)
                unordered = str(sorted(plain(keywords).items()))
                found.setdefault((name, unordered), NamedScenario(name, scenario))
                check_size(len(found))
    if not found:
        raise ValueError("name at least one environment")
    return list(found.values())


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ValueError(f"a sweep may have at most {MAX_RUNS:,} runs; split this one")


def _find(source: Any, functions: list[tuple[str, Maker]]) -> tuple[str, Maker, Keywords]:
    """An environment's name, its maker, and the settings that its name implies.

    `functions` gathers those found so far, so that two of one name can be told apart.
    """
    maker = source
    if isinstance(source, str):
        place, _, bare = source.rpartition(":")
        try:
            maker = getattr(import_source(place), bare, None) if place else None
        except (Exception, SystemExit) as error:
            raise ValueError(f"cannot load environment {source!r}: {explain(error)}") from error
        if not callable(maker):
            return _find_registered(bare)
    if not callable(maker):
        raise ValueError(
            f"an environment is a name or a function make(seed, **settings), not {source!r}"
        )
    if (entry := (short_name(source), maker)) not in functions:
        functions.append(entry)
    return numbered([name for name, _ in functions])[functions.index(entry)], maker, {}


def _find_registered(name: str) -> tuple[str, Maker, Keywords]:
    if name in gym.registry:
        fixed = {k: v for k, v in gym.registry[name].kwargs.items() if k == "instance_seed"}
        return name, partial(_make_registered, name), fixed
    try:
        full = full_name(name)
    except ValueError:
        raise ValueError(
            f"unknown environment {name!r}; give one of {', '.join(_OWN_IDS)}, a task or suite "
            "from `mnl-gym list`, or a function as file.py:make"
        ) from None
    return TASKS[full].env, partial(_make_registered, TASKS[full].env), {"task": full}


def _make_registered(env_id: str, seed: int, /, **settings: Any) -> gym.Env[Any, Any]:
    """`gym.make`, for environments that may know neither `task` nor `instance_seed`."""
    keywords = {"instance_seed": seed, **settings}
    task = TASKS.get(str(settings.get("task")))
    if task and task.env == env_id and env_id not in _OWN_IDS:
        del keywords["task"]
        keywords = task.keywords(keywords)
    try:
        return gym.make(env_id, **keywords)
    except TypeError as error:
        if not re.search("keyword argument 'instance_seed'|takes no arguments", str(error)):
            raise
    del keywords["instance_seed"]
    return gym.make(env_id, **keywords)
