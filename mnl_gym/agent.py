"""What an agent is, what it may know, and how one is found by name."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Protocol, Self

import gymnasium as gym
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from mnl_gym.user_files import explain, import_source

Observation = dict[str, Any]
AnyEnv = gym.Env[Any, Any] | VectorEnv[Any, Any, Any]
#: What `tune` searches: every combination of some options' values, or a list of settings.
Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What a seller knows before the first customer."""

    n_items: int  #: N, the size of the catalogue
    capacity: int  #: K, the most items in an offer
    dim: int  #: d, the number of features
    horizon: int  #: T, the number of customers
    fixed_design: bool  #: whether features and revenues stay the same every round
    controls_offers: bool  #: False in a replay
    outside_weight: float  #: the attraction of buying nothing
    feature_bound: float  #: on a feature vector's norm
    revenue_bound: float  #: on an item's revenue
    theta_bound: float | None  #: `theta_norm` for a drawn theta; never computed from a given one
    availability: bool = False  #: whether `obs["available"]` says which items can be offered
    groups: tuple[Hashable, ...] | None = field(default=None, repr=False)  #: each item's label
    #: The most items of one group in an offer: one number, or one for each label.
    group_limit: int | Mapping[Hashable, int] | None = field(default=None, hash=False)

    @property
    def has_rules(self) -> bool:
        """Whether anything besides the capacity restricts an offer."""
        return self.availability or self.groups is not None


class Unsupported(ValueError):
    """An agent cannot serve this problem; the message says why."""


class Agent(Protocol):
    """Any class with these two methods, built as `Class(problem, seed=None)`."""

    def act(self, obs: Observation) -> ArrayLike:
        """The items to offer the next customer.

        Args:
            obs: the latest observation. Its `features`, `revenues` and any `available` describe
                what that customer can be offered.
        """

    def update(self, obs: Observation) -> None:
        """Learn from one customer.

        Args:
            obs: the observation after that customer, with what was `offered` and their `choice`.
        """


Factory = Callable[..., Agent]


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """What an agent supports. `of` is the one place that reads an agent's optional members."""

    off_policy: bool  #: `off_policy = True`: it learns from offers that it did not make
    late_outcomes: bool  #: `act` may run ahead of `update`, unless `late_outcomes = False`
    needs_truth: bool  #: `needs_truth = True`: its constructor also gets `truth=`
    owns_loop: bool  #: it has `learn(env)`
    offline: bool  #: it has `fit(log)` and `attractions(features)`
    grid: Grid  #: `grid`: the options that `tune` searches
    grid_tasks: Sequence[str]  #: `grid_tasks`: the tasks for that, if not the usual ones
    #: `grid_check(make, seeds)`: what is wrong with the agents `make(env, seed)` builds, or None
    grid_check: Callable[[Factory, range], str | None] | None

    @classmethod
    def of(cls, agent: object) -> Self:
        """The abilities of an agent, or of its class.

        Args:
            agent: either.
        """

        def has(method: str) -> bool:
            return callable(getattr(agent, method, None))

        return cls(
            off_policy=bool(getattr(agent, "off_policy", False)),
            late_outcomes=bool(getattr(agent, "late_outcomes", not has("learn"))),
            needs_truth=bool(getattr(agent, "needs_truth", False)),
            owns_loop=has("learn"),
            offline=has("fit") and has("attractions"),
            grid=getattr(agent, "grid", {}),
            grid_tasks=getattr(agent, "grid_tasks", ()),
            grid_check=getattr(agent, "grid_check", None),
        )


def attribute_of(env: AnyEnv, name: str) -> Any:
    """An environment's attribute, or that of the outermost wrapper that has its own; or None."""
    if isinstance(env, gym.Env):
        return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None
    return getattr(env.unwrapped if isinstance(env, VectorEnv) else env, name, None)


def problem_of(env: AnyEnv) -> Problem:
    """The `problem` that an agent in this environment gets."""
    problem = attribute_of(env, "problem")
    if not isinstance(problem, Problem):
        raise ValueError(f"{env} needs an attribute `problem` that is a mnl_gym.Problem")
    return problem


def agent_names() -> list[str]:
    """The names that installed packages publish under the entry-point group `mnl_gym.agents`."""
    return list(_rosters())


def find_agent(name: str) -> Factory:
    """The factory behind a published name, `module:Class` or `path/to/file.py:Class`."""
    if name in _rosters():
        return _rosters()[name][name]
    source, _, attribute = name.rpartition(":")
    if not source:
        close = get_close_matches(name, agent_names(), n=1)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        hint = f"Which class of {name}? " if name.endswith(".py") else hint
        raise ValueError(
            f"unknown agent {name!r}. {hint}Give a name from `mnl-gym list`, module:Class or "
            "file.py:Class"
        )
    try:
        module = import_source(source)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot load agent {name!r}: {explain(error)}") from error
    if not callable(getattr(module, attribute, None)):
        raise ValueError(f"cannot load agent {name!r}: {source} defines no class {attribute!r}")
    factory: Factory = getattr(module, attribute)
    return factory


def make_agent(
    name: str | Factory, env: AnyEnv | Problem, seed: int | None = 0, **options: Any
) -> Agent:
    """Build an agent.

    Args:
        name: a published name, `module:Class`, `file.py:Class`, or the class itself.
        env: the environment, or just its `Problem`. Only an agent with `needs_truth` gets more.
        seed: for the agent's own randomness.
        **options: for the agent's constructor.
    """
    factory = find_agent(name) if isinstance(name, str) else name
    check_options(name, factory, options)
    if Abilities.of(factory).needs_truth:
        options["truth"] = None if isinstance(env, Problem) else attribute_of(env, "truth")
        if options["truth"] is None:
            raise Unsupported("this agent needs an environment with an attribute `truth`")
    return factory(env if isinstance(env, Problem) else problem_of(env), seed=seed, **options)


def check_options(name: str | Factory, factory: Factory, options: Mapping[str, Any]) -> None:
    """Refuse a factory that cannot be called with a problem, a seed and these options."""
    truth = {"truth": None} if Abilities.of(factory).needs_truth else {}
    try:
        inspect.signature(factory).bind(None, seed=None, **truth, **options)
    except TypeError as error:
        raise ValueError(
            f"cannot build agent {getattr(name, '__name__', name)!r} from a problem, seed= and "
            f"{'these options' if options else 'no options'}: {error}"
        ) from None


@cache
def _rosters() -> dict[str, Mapping[str, Factory]]:
    """Each name's roster. Rosters may load lazily, so their values are left alone."""
    rosters = [point.load() for point in entry_points(group="mnl_gym.agents")]
    return {name: roster for roster in rosters for name in roster}
