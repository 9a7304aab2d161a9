"""The agents of a sweep, with their options and labels."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym

from mnl_gym.agent import Factory, Unsupported, agent_names, check_options, find_agent
from mnl_gym.experiments.notation import listed, named, numbered, plain, short_name, spell
from mnl_gym.experiments.trial import Entrant, Keywords

#: A name or class; `"name[key=value]"`; or either with its options.
AgentLike = str | Factory | tuple[str | Factory, Keywords]


class NamedEntrant(NamedTuple):
    agent: str  #: the name that was given, or the class's
    label: str  #: for tables and legends
    constants: str | None  #: "tuned" or "theory", for a published algorithm
    entrant: Entrant

    def try_out(self, env: gym.Env[Any, Any], seed: int) -> None:
        """Refuse a published agent's bad options now. Any other agent fails only its own runs."""
        if not self.entrant.options or self.agent not in agent_names():
            return
        try:
            self.entrant.make(env, seed)
        except Unsupported:
            return
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot build agent {self.agent!r}: {error}") from None


def read_entrants(
    agents: AgentLike | Sequence[AgentLike] | Mapping[str, AgentLike],
) -> list[NamedEntrant]:
    """A mapping gives each agent a label of the caller's own, which is shown as it is."""
    if isinstance(agents, Mapping):
        found = [_read(agent)._replace(label=str(label)) for label, agent in agents.items()]
    else:
        found = [_read(agent) for agent in listed(agents)]
    if not found:
        raise ValueError("name at least one agent")
    labels = numbered([each.label for each in found])
    return [each._replace(label=label) for each, label in zip(found, labels, strict=True)]


def _read(agent: Any) -> NamedEntrant:
    source, options = named(agent)
    factory = find_agent(source) if isinstance(source, str) else source
    if not callable(factory):
        raise ValueError(f"an agent is a name or a class, not {source!r}")
    label = short_name(source)
    name = source if isinstance(source, str) else label
    check_options(name, factory, options)
    parameter = inspect.signature(factory).parameters.get("constants")
    constants = options.get("constants", parameter.default if parameter else None)
    constants = constants if isinstance(constants, str) else None
    published = bool(constants) and name in agent_names()
    if shown := {k: v for k, v in plain(options).items() if k != "constants" or not published}:
        label += f"[{spell(shown)}]"
    if published:
        label += f" ({constants})"
    return NamedEntrant(name, label, constants, Entrant(factory, options))
