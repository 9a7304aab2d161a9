"""Tables 4 to 7: offline agents in the four settings of Appendix F.2."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from mnl_gym.agent import Abilities, Observation, Unsupported, check_options, find_agent, make_agent
from mnl_gym.experiments.notation import parse_named
from mnl_gym.experiments.paper.reproduction import Figure, Repeat, Reproduction, Row
from mnl_gym.experiments.run import run
from mnl_gym.model.assortment import best_assortment

PAPER_AGENTS = ("lcb-mle", "lcb-mle-v2", "pasta")

#: With its theory radius, lcb-mle-v2 takes ten times as long as all the others together.
SLOW, SLOW_SEEDS = ("lcb-mle-v2", "theory"), 20


class Design(NamedTuple):
    title: str
    task: str
    keyword: str  #: the one that the rows vary
    varied: str  #: the paper's name for it
    paper: dict[float, tuple[float, float, float]]  #: each row's figures for `PAPER_AGENTS`
    mixture: bool = False  #: whether those are revenues and not gaps


DESIGNS = {
    "table4": Design(
        "Table 4: the gap under full coverage",
        "full-coverage-v1",
        "horizon",
        "n",
        {
            100: (0.0073, 0.0087, 0.0077),
            300: (0.0056, 0.0088, 0.0048),
            500: (0.0051, 0.0082, 0.0041),
            1000: (0.0051, 0.0069, 0.0046),
        },
    ),
    "table5": Design(
        "Table 5: the gap under partial coverage",
        "partial-coverage-v1",
        "n_optimal",
        "n_star",
        {
            2: (0.0050, 0.0057, 0.0047),
            4: (0.0004, 0.0004, 0.0021),
            6: (0.0007, 0.0000, 0.0022),
            8: (0.0003, 0.0000, 0.0019),
        },
    ),
    "table6": Design(
        "Table 6: the expected revenue with two unrelated classes",
        "two-classes-v1",
        "share",
        "mu",
        {
            0.05: (0.9312, 0.9280, 0.9316),
            0.2: (0.9279, 0.9248, 0.9277),
            0.5: (0.9246, 0.9234, 0.9246),
            0.7: (0.9263, 0.9267, 0.9262),
            0.9: (0.9312, 0.9312, 0.9309),
        },
        mixture=True,
    ),
    "table7": Design(
        "Table 7: the expected revenue with two close classes",
        "close-classes-v1",
        "distance",
        "delta",
        {
            0.1: (0.9332, 0.9338, 0.9326),
            0.2: (0.9328, 0.9330, 0.9322),
            0.5: (0.9313, 0.9316, 0.9308),
            0.7: (0.9311, 0.9314, 0.9307),
        },
        mixture=True,
    ),
}


class Entry(NamedTuple):
    """One agent with one set of constants."""

    label: str
    column: str
    name: str
    options: dict[str, Any]


def read_entries(agents: Sequence[str]) -> list[Entry]:
    return [entry for agent in dict.fromkeys(agents) for entry in _entries(agent)]


def offline_table(name: str, entries: list[Entry], repeat: Repeat) -> Reproduction:
    design = DESIGNS[name]
    trials = repeat(partial(_trial, design, entries), list(design.paper))
    rows = []
    for (setting, printed), outcomes in zip(design.paper.items(), trials, strict=True):
        figures: dict[str, dict[str, Figure]] = {entry.label: {} for entry in entries}
        for agent, value in zip(PAPER_AGENTS, printed, strict=True):
            if agent in figures:
                figures[agent]["paper"] = Figure(value)
        for k, (label, column, *_) in enumerate(entries):
            gaps, revenues = np.transpose([each[k] for each in outcomes if k in each])
            figures[label][column] = Figure.mean(revenues if design.mixture else gaps)
            if design.mixture:
                figures[label][f"{column} gap"] = Figure.mean(gaps)
        rows.append(Row(setting, figures))
    seeds = len(trials[0])
    notes = [f"Mean ± standard error over {seeds:,} instances; the paper has 10."]
    if seeds > SLOW_SEEDS and any(entry[:2] == SLOW for entry in entries):
        notes.append(f"{SLOW[0]} is slow with theory constants, and runs the first {SLOW_SEEDS}.")
    if design.mixture:
        notes.append("A gap is to the exact optimum of the mixture.")
    return Reproduction(name, design.title, design.varied, 4, rows, notes)


def _entries(agent: str) -> list[Entry]:
    """A published agent with both sets of constants; any other as it is."""
    name, options = parse_named(agent)
    check_options(name, factory := find_agent(name), options)
    constants = inspect.signature(factory).parameters.get("constants")
    if "constants" in options or constants is None or constants.default != "tuned":
        return [
            Entry(
                agent, "theory" if options.get("constants") == "theory" else "tuned", name, options
            )
        ]
    return [Entry(agent, c, name, options | {"constants": c}) for c in ("tuned", "theory")]


def _trial(
    design: Design, entries: list[Entry], setting: float, seed: int
) -> dict[int, tuple[float, float]]:
    """Each entry's gap and expected revenue on one instance and its log."""
    keywords: dict[str, Any] = {design.keyword: setting}
    env = gym.make("OfflineMNL-v0", task=design.task, instance_seed=seed, **keywords)
    obs, _ = env.reset(seed=seed)
    best = env.step([])[4]["regret"]  # offering nothing forgoes the whole optimum
    outcomes = {}
    for k, entry in enumerate(entries):
        if entry[:2] == SLOW and seed >= SLOW_SEEDS:
            continue
        agent = None
        try:
            agent = make_agent(entry.name, env, seed, **entry.options)
            gap = _gap(agent, env, obs, seed)
        except ValueError as error:
            if agent is None or isinstance(error, Unsupported):
                raise ValueError(f"cannot use agent {entry.label!r}: {error}") from error
            # A fault in the agent's code is no bad input, and its author needs the traceback.
            raise RuntimeError(f"{entry.label} failed on seed {seed}") from error
        outcomes[k] = (gap, best - gap)
    return outcomes


def _gap(agent: Any, env: gym.Env[Any, Any], obs: Observation, seed: int) -> float:
    """The gap of what the agent recommends after the whole log."""
    if Abilities.of(agent).offline:
        agent.fit(env.get_wrapper_attr("log"))
        with np.errstate(divide="ignore"):
            utilities = np.log(agent.attractions(obs["features"]))
        capacity = env.get_wrapper_attr("problem").capacity
        return float(env.step(best_assortment(utilities, obs["revenues"], capacity))[4]["regret"])
    gap = run(env, agent, seed).regret[-1]
    env.reset(seed=seed)
    return float(gap)
