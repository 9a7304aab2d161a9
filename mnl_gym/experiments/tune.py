"""One tuning budget for every agent."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mnl_gym.agent import Abilities, Factory, Grid, Unsupported, find_agent, make_agent
from mnl_gym.experiments.compare import compare
from mnl_gym.experiments.notation import check_values, named, spell
from mnl_gym.experiments.row import Row, raise_any_failure
from mnl_gym.experiments.scenarios import EnvLike
from mnl_gym.model.arrays import Floats, whole

#: Tuning draws its seeds from here up. Reports and tests stay below.
FIRST_SEED = 1_000_000
MAX_CANDIDATES = 16
#: The seeds that each stage adds, and the candidates that survive it.
STAGES = ((2, 5), (5, 1))
#: A candidate must pass the agent's `grid_check` this many times, each on this many new seeds.
CHECKS, CHECK_SEEDS = 2, 20
#: Six tasks of the online suite and four shops, cut short so that every agent can afford them.
ONLINE_KINDS = (
    "default-v1[horizon=5000]",
    "popular-cheap-v1[horizon=5000]",
    "n-item-v1[horizon=5000]",
    "rare-purchases-v1[horizon=10000]",
    "lee-oh-v1[horizon=1500]",
    "ice-cream-v1[horizon=5000]",
    "hidden-appeal-v1[horizon=10000]",
    "long-tail-v1[horizon=15000]",
    "price-ladder-v1[horizon=10000]",
    "hotel-v1[horizon=10000]",
)
#: A replay is short and its final gap noisy, so offline agents play this many times the seeds.
OFFLINE_EFFORT = 3
OFFLINE_KINDS = ("full-coverage-v1", "partial-coverage-v1", "two-classes-v1", "narrow-log-v1")


@dataclass(frozen=True)
class Candidate:
    options: dict[str, Any]
    score: float  #: the geometric mean over tasks of the mean regret (in a replay, the final gap)
    seeds: int  #: scores are comparable only between candidates that met the same number


@dataclass(frozen=True)
class Tuning:
    candidates: list[Candidate]  #: the best first
    tasks: list[str]  #: those that the agent could serve
    dropped: list[tuple[dict[str, Any], str]]  #: the settings that failed `grid_check`, and why

    @property
    def best(self) -> dict[str, Any]:
        return self.candidates[0].options


def tune(
    agent: str | Factory,
    grid: Grid | None = None,
    *,
    tasks: Sequence[EnvLike] | None = None,
    effort: int = 1,
    check: bool = True,
    jobs: int = 1,
    isolate: bool = False,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Tuning:
    """Search a grid of options for the one setting that does best over several kinds of instance.

    Args:
        agent: a name or a class.
        grid: each option's values, or a list of settings, with at most 16 candidates either way.
            By default it is the agent's `grid`.
        tasks: by default the agent's `grid_tasks`, if it has any; otherwise `ONLINE_KINDS`, or
            `OFFLINE_KINDS` for an agent with `fit(log)` and `attractions`.
        effort: multiplies the number of seeds. The built-in agents were tuned with 1.
        check: whether to drop the settings that fail the agent's `grid_check`, if it has one.
            A published agent's check is that its source's mechanism still works.
        jobs: as for `compare`.
        isolate: as for `compare`.
        out: as for `compare`.
        progress: as for `compare`.
    """
    source, given = named(agent)
    able = Abilities.of(find_agent(source) if isinstance(source, str) else source)
    alive, dropped = candidates(grid or able.grid), []
    tasks = tasks or able.grid_tasks or (OFFLINE_KINDS if able.offline else ONLINE_KINDS)
    effort = whole("effort", effort) * (OFFLINE_EFFORT if able.offline else 1)
    if check and able.grid_check:
        for start in range(FIRST_SEED, FIRST_SEED + effort * CHECKS * CHECK_SEEDS, CHECK_SEEDS):
            for options in alive.copy():
                make = partial(make_agent, source, **given | options)
                if fault := able.grid_check(make, range(start, start + CHECK_SEEDS)):
                    alive.remove(options)
                    dropped.append((options, fault))
    if not alive:
        faults = "".join(f"\n  {spell(options)}: {fault}" for options, fault in dropped)
        raise ValueError(f"no setting passed the agent's check (--no-check skips it):{faults}")
    totals: Floats | float = 0.0  # of each living candidate on each task
    ranked: list[Candidate] = []
    seeds = range(FIRST_SEED, FIRST_SEED)
    for added, survivors in STAGES:
        seeds = range(seeds.stop, seeds.stop + effort * added)
        entrants = [(agent, options) for options in alive]
        results = compare(
            tasks,
            entrants,
            seeds=seeds,
            jobs=jobs,
            isolate=isolate,
            out=out,
            report=False,
            progress=progress,
        )
        raise_any_failure(results.rows)
        scenarios, count = results.scenarios(), seeds.stop - FIRST_SEED
        totals = totals + np.transpose([[_total(row) for row in rows] for rows in scenarios])
        served = np.flatnonzero(~np.isnan(totals).any(axis=0))
        if not len(served):
            raise Unsupported(f"the agent serves none of the tasks: {results.rows[0].reason}")
        scores = _scores(totals[:, served]) / count
        order = np.argsort(scores, kind="stable")
        stage = [Candidate(alive[i], float(scores[i]), count) for i in order]
        ranked = stage + ranked[len(stage) :]  # an earlier stage's losers stay last
        alive, totals = [alive[i] for i in order[:survivors]], totals[order[:survivors]]
    return Tuning(ranked, [scenarios[k][0].scenario for k in served], dropped)


def _total(row: Row) -> float:
    return row.values(row.merit).sum() if row.status == "ok" else math.nan


def _scores(totals: Floats) -> Floats:
    """Each candidate's geometric mean over tasks.

    A floor keeps a lucky zero on one task, or a negative regret under stock, from outweighing all
    the others.
    """
    floored = np.maximum(totals, 0.1 * np.abs(totals).mean(axis=0) + 1e-12)
    return np.asarray(np.exp(np.log(floored).mean(axis=1)))


def candidates(grid: Grid) -> list[dict[str, Any]]:
    """The settings that a grid stands for."""
    if not grid:
        raise ValueError("the agent has no `grid` attribute; give a grid (--grid OPTION=A,B,C)")
    for option, values in grid.items() if isinstance(grid, Mapping) else ():
        check_values(f"the grid's {option}", values)
    size = math.prod(map(len, grid.values())) if isinstance(grid, Mapping) else len(grid)
    if not 0 < size <= MAX_CANDIDATES:
        raise ValueError(f"grid must have from 1 to {MAX_CANDIDATES} combinations, not {size}")
    if isinstance(grid, Mapping):
        return [dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())]
    if not all(isinstance(setting, Mapping) for setting in grid):
        raise ValueError("grid must map options to their values, or list one mapping a setting")
    return [dict(setting) for setting in grid]
