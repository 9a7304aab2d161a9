"""`check_agent`: what is wrong with an agent, before a long sweep finds out."""

import pickle
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium as gym

from mnl_gym.agent import (
    Abilities,
    Agent,
    Factory,
    Unsupported,
    check_options,
    find_agent,
    make_agent,
)
from mnl_gym.experiments.run import run

Env = gym.Env[Any, Any]

ROUNDS = 200
_SMALL: dict[str, Any] = {"n_items": 8, "capacity": 3, "dim": 4, "horizon": ROUNDS}
_PROBLEMS: dict[str, tuple[str, dict[str, Any]]] = {
    "a fixed catalogue": ("LinearMNL-v0", _SMALL),
    "changing features": ("ContextualMNL-v0", _SMALL),
    "a capacity of all the items": ("LinearMNL-v0", _SMALL | {"n_items": 3}),
    "one item and one feature": ("LinearMNL-v0", _SMALL | {"n_items": 1, "capacity": 1, "dim": 1}),
    "rare purchases": ("LinearMNL-v0", _SMALL | {"outside_weight": 200.0}),
    "a replayed log": ("OfflineMNL-v0", _SMALL),
}


class _Fault(Exception):
    """Something that the author must mend."""


def check_agent(agent: str | Factory, /, **options: Any) -> None:
    """Play a class, or a name, on small problems, and raise a `ValueError` that lists its faults.

    It must offer valid assortments, raise nothing but `Unsupported`, repeat itself given the same
    seed, and pickle in mid-run. An agent whose offers never depend on `update` gets a warning.

    Args:
        agent: the class, a published name, or `file.py:Class`.
        **options: for its constructor.
    """
    factory = find_agent(agent) if isinstance(agent, str) else agent
    if not callable(factory):
        raise ValueError(f"check_agent takes the class, not an instance: {type(agent).__name__}")
    name = getattr(agent, "__name__", agent)
    check_options(agent, factory, options)

    def build(env: Env) -> Agent:
        built = make_agent(factory, env, 0, **options)
        for method in ("act", "update"):
            if not callable(getattr(built, method, None)):
                raise _Fault(f"it has no method {method}(self, obs)")
        return built

    faults: dict[str, str] = {}  # the first of each kind, however many problems show it
    refusals, learns = [], False
    for problem, (env_id, settings) in _PROBLEMS.items():
        env = _Recorder(gym.make(env_id, **settings))
        try:
            learns |= _examine(build, env)
        except Unsupported as error:
            refusals.append(str(error))
        except _Fault as fault:
            faults.setdefault(str(fault).partition(":")[0], f"with {problem}, {fault}")
        except Exception as error:
            method, line = _locate(error)
            said = f"{method} raised {type(error).__name__}: {error}{line}"
            faults.setdefault(line or said, f"with {problem}, {said}")
    if len(refusals) == len(_PROBLEMS):
        faults["refusal"] = f"of the trial problems, it refuses them all: {refusals[0]}"
    if faults:
        listed = "".join(f"\n- {fault}" for fault in faults.values())
        raise ValueError(f"{name} is not ready:{listed}")
    if not learns:
        message = f"{name} may not learn: for {ROUNDS} rounds it offered the same without update"
        warnings.warn(message, stacklevel=2)


def _examine(build: Callable[[Env], Agent], env: "_Recorder") -> bool:
    """Raise at the first fault. Return whether `update` made any difference."""
    run(env, agent := build(env))
    offers = env.offers
    run(env, build(env))
    if env.offers != offers:
        raise _Fault(
            "two runs with one seed differ: draw from np.random.default_rng(seed), and keep no "
            "state on the class or the module"
        )
    if Abilities.of(agent).owns_loop:
        return True

    agent, obs = build(env), env.reset(seed=0)[0]
    for t in range(ROUNDS):
        if t == ROUNDS // 2:
            try:
                agent = pickle.loads(cloudpickle.dumps(agent))
            except Exception as error:
                raise _Fault(f"it cannot be pickled in mid-run: {error}") from None
        obs = env.step(agent.act(obs))[0]
        agent.update(obs)
    if env.offers != offers:
        raise _Fault("a copy pickled in mid-run goes on differently from the original")

    agent, obs = build(env), env.reset(seed=0)[0]
    try:
        while len(env.offers) < ROUNDS and env.offers == offers[: len(env.offers)]:
            obs = env.step(agent.act(obs))[0]
    except Exception:  # it relies on `update`, as it may
        return True
    return env.offers != offers


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps the episode's offers."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.offers: list[set[int]] = []

    def reset(self, **keywords: Any) -> Any:
        self.offers = []
        return self.env.reset(**keywords)

    def step(self, action: Any) -> Any:
        try:
            result = self.env.step(action)
        except ValueError as error:
            raise _Fault(f"act returned no valid offer: {error}") from None
        self.offers.append(set(map(int, action)))
        return result


def _locate(error: Exception) -> tuple[str, str]:
    """The agent's method that led to the exception, and its line in brackets."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[1])
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    if not theirs:
        return "calling it", ""
    frame = theirs[0]
    return frame.name, f" ({Path(frame.filename).name}, line {frame.lineno})"
