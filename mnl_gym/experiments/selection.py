"""Picking a sweep's rows by the names of their agents and tasks."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from mnl_gym.envs.tasks import unversioned
from mnl_gym.experiments.row import Row


def select_tasks(scenarios: list[list[Row]], tasks: Sequence[str]) -> list[list[Row]]:
    found = _matching(tasks, [rows[0] for rows in scenarios], _scenario_names, "task")
    return [scenarios[index] for index in found]


def select_agents(
    scenarios: list[list[Row]], agents: Sequence[str] | Mapping[str, str]
) -> list[list[Row]]:
    """A mapping also gives the agents new labels."""
    found = _matching(agents, scenarios[0], _agent_names, "agent")
    labels = [scenarios[0][index].label for index in found]
    if isinstance(agents, Mapping):
        labels = [agents[name] for name in found.values()]
    if len(set(labels)) < len(labels):
        raise ValueError(f"each agent needs a label of its own, but these are {labels}")
    return [
        [replace(rows[index], label=label) for index, label in zip(found, labels, strict=True)]
        for rows in scenarios
    ]


def _agent_names(row: Row) -> list[str]:
    return [row.label, re.sub(r" \((tuned|theory)\)$", "", row.label), row.agent]


def _scenario_names(row: Row) -> list[str]:
    return [row.scenario, row.name, unversioned(row.name)]


def _matching(
    wanted: Collection[str], rows: list[Row], names: Callable[[Row], list[str]], kind: str
) -> dict[int, str]:
    """The indices of the wanted rows, each with the name that found it.

    `names` gives three for a row, the most exact first; the first kind that matches decides.
    """
    found: dict[int, str] = {}
    for name in [wanted] if isinstance(wanted, str) else wanted:
        matches = [[i for i, row in enumerate(rows) if names(row)[k] == name] for k in range(3)]
        if not any(matches):
            known = "; ".join(names(row)[0] for row in rows)
            raise ValueError(f"these results have no {kind} {name!r}, only: {known}")
        found |= dict.fromkeys(next(filter(None, matches)), name)
    if not found:
        raise ValueError(f"select at least one {kind}")
    return found
