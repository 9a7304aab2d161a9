"""One run of a sweep: an entrant in a scenario, with a seed."""

import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np

from mnl_gym.agent import Agent, Factory, Unsupported, make_agent, problem_of
from mnl_gym.experiments.outcome import Outcome
from mnl_gym.experiments.run import run
from mnl_gym.experiments.storage.files import files_read
from mnl_gym.model.seeds import stream

Keywords = Mapping[str, Any]
#: `make(seed, **settings)` returns the environment of that instance.
Maker = Callable[..., gym.Env[Any, Any]]


@dataclass(frozen=True)
class Scenario:
    """An environment with all its settings."""

    maker: Maker
    settings: Keywords
    batch: int

    def __reduce__(self) -> tuple[Any, ...]:
        """With the settings sorted, so that their order does not change a stored run's key."""
        return Scenario, (self.maker, dict(sorted(self.settings.items())), self.batch)

    def make(self, seed: int) -> gym.Env[Any, Any]:
        """Seed `seed`'s instance. Settings are copied, so no run leaves state for the next."""
        settings = deepcopy(dict(self.settings))
        env = self.maker(settings.pop("instance_seed", seed), **settings)
        if not isinstance(env, gym.Env):
            raise TypeError(f"it returned {env!r}, which is not a Gymnasium environment")
        return env


@dataclass(frozen=True)
class Entrant:
    """An agent with its options."""

    factory: Factory
    options: Keywords

    def make(self, env: gym.Env[Any, Any], seed: int) -> Agent:
        return make_agent(self.factory, env, seed, **deepcopy(dict(self.options)))


def play(scenario: Scenario, entrant: Entrant, seed: int, rounds: int | None = None) -> Outcome:
    """Play to the end, or for `rounds`. Whatever the agent raises is its outcome."""
    try:
        with files_read() as files:
            return replace(_seeded_run(scenario, entrant, seed, rounds), files=files)
    except Unsupported as error:
        return Outcome("n/a", str(error))
    except KeyboardInterrupt:
        raise
    except BaseException:
        return Outcome("failed", traceback.format_exc())


def _seeded_run(scenario: Scenario, entrant: Entrant, seed: int, rounds: int | None) -> Outcome:
    had_torch = "torch" in sys.modules
    with global_generators(seed), closing(scenario.make(seed)) as env:
        agent = entrant.make(env, seed)
        if had_torch or "torch" not in sys.modules:
            limited = gym.wrappers.TimeLimit(env, rounds) if rounds else env
            result = run(limited, agent, seed, batch=scenario.batch)
            return Outcome.of(result, problem_of(env).horizon, scenario.settings)
    return _seeded_run(scenario, entrant, seed, rounds)  # a constructor loaded torch, unseeded


@contextmanager
def global_generators(seed: int) -> Iterator[None]:
    """Seed `random`, `np.random` and torch for one run, for agents that draw from them."""
    torch = sys.modules.get("torch")
    generators: list[tuple[Any, Any, Any]] = [
        (random.getstate, random.seed, random.setstate),
        (np.random.get_state, np.random.seed, np.random.set_state),
    ]
    if torch:
        generators.append(
            (torch.get_rng_state, torch.default_generator.manual_seed, torch.set_rng_state)
        )
    seeds = stream(seed, "global generators").integers(2**32, size=3).tolist()
    states = [get_state() for get_state, _, _ in generators]
    for (_, set_seed, _), own in zip(generators, seeds, strict=False):
        set_seed(own)
    try:
        yield
    finally:
        for (_, _, set_state), state in zip(generators, states, strict=True):
            set_state(state)
