"""Appendix F of Han, Blanchet and Zhou, recomputed with this package's environments and agents."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from itertools import product
from typing import Any

from joblib import Parallel, cpu_count, delayed

from mnl_gym.experiments.paper.burn_in import table2, table3
from mnl_gym.experiments.paper.gaps import DESIGNS, PAPER_AGENTS, offline_table, read_entries
from mnl_gym.experiments.paper.reproduction import Reproduction
from mnl_gym.model.arrays import whole

TABLES = ("table2", "table3", *DESIGNS)

MAX_SEEDS = 100_000


def reproduce(
    name: str,
    seeds: int = 200,
    agents: Sequence[str] | None = None,
    *,
    jobs: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> Reproduction:
    """One of `TABLES`. Seed s draws an instance and its log, which every agent then learns from.

    `agents` are written `name`, `name[key=value]` or `file.py:Class`, and default to the paper's
    three. Tables 2 and 3 have none.
    """
    if name not in TABLES:
        raise ValueError(f"unknown table {name!r}; the tables are {', '.join(TABLES)}")
    if whole("seeds", seeds) > MAX_SEEDS:
        raise ValueError(f"seeds may be at most {MAX_SEEDS:,}, not {seeds:,}")
    entries = read_entries(agents or PAPER_AGENTS)
    jobs = jobs if jobs == -1 else min(whole("jobs", jobs), cpu_count())
    parallel = Parallel(jobs, return_as="generator")

    def repeat(trial: Callable[[Any, int], Any], settings: Sequence[float]) -> list[list[Any]]:
        results = []
        calls = (delayed(_quietly)(trial, *case) for case in product(settings, range(seeds)))
        for result in parallel(calls):
            results.append(result)
            if progress:
                progress(len(results), len(settings) * seeds)
        return [results[start : start + seeds] for start in range(0, len(results), seeds)]

    if name in DESIGNS:
        return offline_table(name, entries, repeat)
    return table2(repeat) if name == "table2" else table3()


def _quietly(trial: Callable[[Any, int], Any], setting: float, seed: int) -> Any:
    """Keeps whatever an agent prints off standard output, in a worker process too."""
    with redirect_stdout(sys.stderr):
        return trial(setting, seed)
