"""What to compare: scenarios, entrants and seeds, checked before anything runs."""

import inspect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from mnl_gym.agent import (
    Factory,
    Problem,
    Unsupported,
    agent_names,
    check_options,
    find_agent,
)
from mnl_gym.envs.tasks import SUITES, TASKS, find_task
from mnl_gym.experiments.notation import parse_named, plain, spell
from mnl_gym.experiments.trial import Entrant, Keywords, Scenario
from mnl_gym.model.arrays import whole

#: An id, task or suite; `"name[key=value]"`; or a name with its settings.
EnvLike = str | tuple[str, Keywords]
#: A name or class; `"name[key=value]"`; or either with its options.
AgentLike = str | Factory | tuple[str | Factory, Keywords]

#: A sweep's outcomes are held in memory, at a few kilobytes each.
MAX_RUNS = 1_000_000


def read_seeds(seeds: int | Iterable[int]) -> list[int]:
    is_list = isinstance(seeds, Iterable) and not isinstance(seeds, str)
    listed: Any = seeds if is_list else range(whole("seeds", seeds))
    chosen = [whole("each seed", seed, 0) for seed in itertools.islice(listed, MAX_RUNS + 1)]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError("seeds must be a count, or a list with no repeats")
    return chosen


def read_scenarios(
    envs: str | Sequence[EnvLike],
    settings: Keywords,
    sweep: Mapping[str, Sequence[Any]],
    batch: int,
) -> list[Scenario]:
    """Each environment at each combination of the swept values."""
    for key, values in sweep.items():
        if isinstance(values, str) or not isinstance(values, Iterable) or len(values) == 0:
            raise ValueError(f"the sweep over {key} needs a list of values, not {values!r}")
        if key in settings:
            raise ValueError(f"{key} is both set and swept")
    scenarios: dict[str, Scenario] = {}
    for env in [envs] if isinstance(envs, str | gym.Env) else envs:
        name, own = _named(env)
        if not isinstance(name, str):
            raise ValueError(f"an environment is named by a string, not {name!r}")
        if clash := own.keys() & sweep.keys():
            raise ValueError(f"{clash.pop()} is both set for {name} and swept")
        for member in SUITES.get(name, [name]):
            spec, task = _find_env(member)
            for point in itertools.product(*sweep.values()):
                keywords = {**task, **settings, **own, **dict(zip(sweep, point, strict=True))}
                scenarios[f"{spec.id} {plain(keywords)}"] = Scenario(spec, keywords, batch)
                check_size(len(scenarios))
    if not scenarios:
        raise ValueError("name at least one environment")
    return list(scenarios.values())


def read_entrants(agents: str | Sequence[AgentLike] | Mapping[str, AgentLike]) -> list[Entrant]:
    """A mapping gives each agent a label of the caller's own."""
    if isinstance(agents, Mapping):
        listed = [_entrant(agent, label) for label, agent in agents.items()]
    else:
        listed = [
            _entrant(a, None) for a in (agents if isinstance(agents, list | tuple) else [agents])
        ]
    if not listed:
        raise ValueError("name at least one agent")
    entrants, seen = [], list[str]()
    for entrant in listed:
        seen.append(entrant.label)
        repeat = seen.count(entrant.label)
        entrants.append(replace(entrant, label=f"{seen[-1]} #{repeat}") if repeat > 1 else entrant)
    return entrants


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ValueError(f"a sweep may have at most {MAX_RUNS:,} runs; split this one")


def try_out(scenario: Scenario, entrants: Sequence[Entrant], seed: int) -> Problem:
    """Build the environment, so that a bad setting or option is refused before any run."""
    try:
        env = scenario.make(seed)
    except (TypeError, ImportError, gym.error.Error) as error:
        cause = str(error).partition(" was raised from")[0].rpartition("__init__() ")[2]
        raise ValueError(f"cannot make {scenario.spec.id}: {cause}") from None
    # A published agent's complaint is about its options. Anyone else's fails only their own runs.
    for entrant in entrants:
        if entrant.options and entrant.name in agent_names():
            try:
                entrant.make(env, seed)
            except Unsupported:
                continue
            except (ValueError, TypeError) as error:
                raise ValueError(f"cannot build agent {entrant.name!r}: {error}") from None
    problem: Problem = env.get_wrapper_attr("problem")
    return problem


def _named(given: Any) -> tuple[Any, dict[str, Any]]:
    if isinstance(given, str):
        return parse_named(given)
    if isinstance(given, list | tuple) and len(given) == 2 and isinstance(given[1], Mapping):
        name, keywords = _named(given[0])
        return name, keywords | dict(given[1])
    return given, {}


def _find_env(name: str) -> tuple[EnvSpec, dict[str, str]]:
    """An id's spec, or a task's with the setting that names it."""
    module, _, bare = name.rpartition(":")
    try:
        if module:
            import_module(module)
        if bare in gym.registry:
            return gym.registry[bare], {}
        task = find_task(name)
    except (ImportError, ValueError):
        ids = [known for known in gym.registry if "MNL" in known]
        raise ValueError(
            f"unknown environment {name!r}; give one of {', '.join(ids)}, or a task or suite "
            "from `mnl-gym list`"
        ) from None
    return gym.registry[task.env], {"task": next(full for full in TASKS if TASKS[full] is task)}


def _entrant(agent: Any, label: str | None) -> Entrant:
    source, options = _named(agent)
    factory = find_agent(source) if isinstance(source, str) else source
    if not callable(factory):
        raise ValueError(f"an agent is a name or a class, not {source!r}")
    name = source if isinstance(source, str) else getattr(source, "__name__", None) or plain(source)
    check_options(name, factory, options)
    parameter = inspect.signature(factory).parameters.get("constants")
    constants = options.get("constants", parameter.default if parameter else None)
    shown = plain(options)
    if isinstance(constants, str):
        shown.pop("constants", None)
    else:
        constants = None
    short = Path(name).name if Path(name).is_absolute() else name
    label = label or (f"{short}[{spell(shown)}]" if shown else short)
    return Entrant(
        name, factory, options, f"{label} ({constants})" if constants else label, constants
    )
