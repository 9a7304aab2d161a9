"""Han, Blanchet and Zhou's Appendix F, and the claims of Lee and Oh's slides, recomputed."""

from collections.abc import Sequence

from mnl_gym.experiments.compare import Progress
from mnl_gym.experiments.paper.burn_in import table2, table3
from mnl_gym.experiments.paper.gaps import EXPERIMENTS, PAPER_AGENTS, offline_table, read_players
from mnl_gym.experiments.paper.reproduction import Reproduction
from mnl_gym.experiments.paper.slides import SLIDES
from mnl_gym.model.arrays import whole

__all__ = ["SLIDES", "TABLES", "reproduce"]

TABLES = ("table2", "table3", *EXPERIMENTS)

MAX_SEEDS = 100_000


def reproduce(
    name: str,
    seeds: int | None = None,
    agents: Sequence[str] | None = None,
    *,
    jobs: int = 1,
    isolate: bool = False,
    progress: Progress | None = None,
) -> Reproduction:
    """Recompute a table.

    Args:
        name: one of `TABLES` or `SLIDES`.
        seeds: repetitions of each row. Seed s draws an instance and its log, for every agent.
            By default 200 for a table, and 10 for the slides.
        agents: for Tables 4 to 7, as `name`, `name[key=value]` or `file.py:Class`. By default,
            the paper's three.
        jobs: the number of processes; -1 for every core.
        isolate: as for `compare`.
        progress: called with the runs done and the runs in all.
    """
    if name not in (names := (*TABLES, *SLIDES)):
        raise ValueError(f"unknown table {name!r}; the tables are {', '.join(names)}")
    if seeds is None:
        seeds = 10 if name in SLIDES else 200
    if whole("seeds", seeds) > MAX_SEEDS:
        raise ValueError(f"seeds may be at most {MAX_SEEDS:,}, not {seeds:,}")
    players = read_players(agents or PAPER_AGENTS)
    jobs, progress = jobs if jobs == -1 else whole("jobs", jobs), progress or (lambda *_: None)
    if name in SLIDES:
        if agents:
            raise ValueError("agents are for Tables 4 to 7; the slides have their own")
        return SLIDES[name](seeds, jobs, progress)
    if name in EXPERIMENTS:
        return offline_table(name, players, seeds, progress, jobs=jobs, isolate=isolate)
    return table2(seeds, jobs, progress) if name == "table2" else table3()
