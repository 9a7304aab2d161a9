"""Play several agents on the same instances and customers."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import load_env_creator

from mnl_gym.agent import Abilities
from mnl_gym.experiments import workers
from mnl_gym.experiments.fingerprint import Reading
from mnl_gym.experiments.notation import plain
from mnl_gym.experiments.provenance import versions
from mnl_gym.experiments.results import Results, Row
from mnl_gym.experiments.run import check_horizon, run
from mnl_gym.experiments.store import Store
from mnl_gym.experiments.sweep import (
    AgentLike,
    EnvLike,
    check_size,
    read_entrants,
    read_scenarios,
    read_seeds,
    try_out,
)
from mnl_gym.experiments.trial import Entrant, Keywords, Scenario, play
from mnl_gym.experiments.workers import Parcel
from mnl_gym.model.arrays import whole


def compare(
    envs: str | Sequence[EnvLike],
    agents: str | Sequence[AgentLike] | Mapping[str, AgentLike],
    *,
    seeds: int | Iterable[int] = 10,
    settings: Keywords | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    batch: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    out: str | Path | None = None,
    report: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Play each agent in each environment, at each combination of `sweep`'s values, for each seed.

    Seed s draws the instance (unless `instance_seed` is set), the customers and the agent's
    randomness. An agent that raises fails its own rows; see `Results.failed`.

    Args:
        envs: ids, tasks or suites, each as `name`, `"name[key=value]"` or `(name, settings)`.
        agents: names or classes, in the same forms; or a mapping of labels to them.
        seeds: a count, or the seeds themselves.
        settings: keywords for every environment.
        batch: how many customers `act` serves before `update` sees any of them.
        jobs: the number of processes, up to the number of cores; -1 for all of them.
        scheduler: the address of a Dask scheduler, to use in place of local processes.
        out: a folder in which runs are stored and found again. Without it, nothing is written.
        report: whether to write the report into `out`.
        progress: called with the runs done and the runs in all.
    """
    jobs, chosen = jobs if jobs == -1 else whole("jobs", jobs), read_seeds(seeds)
    scenarios = read_scenarios(envs, settings or {}, sweep or {}, whole("batch", batch))
    entrants = read_entrants(agents)
    total = len(scenarios) * len(entrants) * len(chosen)
    check_size(total)
    rows = [row for scenario in scenarios for row in _rows(scenario, entrants, chosen)]
    results = Results(rows, list(sweep or {}), versions())

    store = None if out is None else Store(out)
    pack = partial(_pack, keyed=store is not None)
    pairs = list(product(map(pack, scenarios), map(pack, entrants)))
    if store:
        for row, ((_, scenario_key), (_, entrant_key)) in zip(rows, pairs, strict=True):
            row.key = hashlib.sha256(f"{scenario_key} {entrant_key}".encode()).hexdigest()[:24]

    todo = []
    for seed in chosen:  # seed by seed, so that slow and quick runs are spread evenly
        for row, ((scenario, _), (entrant, _)) in zip(rows, pairs, strict=True):
            stored = store.load(row.key, seed, row.horizon) if store else None
            if stored and stored.status != "failed":
                row.outcomes[seed] = stored
            else:
                todo.append((row, (scenario, entrant, seed)))
    results.reused = total - len(todo)

    with _play([job for _, job in todo], jobs, scheduler) as finished, closing(finished):
        if store:  # only now, so that a scheduler that is not there costs no earlier report
            store.begin(results.manifest())
        if progress:
            progress(results.reused, total)
        for done, (index, outcome) in enumerate(finished, results.reused + 1):
            row, (_, _, seed) = todo[index]
            row.outcomes[seed] = outcome
            if store:
                store.save(row.key, seed, outcome)
            if progress:
                progress(done, total)
    if store and report:
        from mnl_gym.experiments.report import write_report

        write_report(results, store.folder)
    return results


def _rows(scenario: Scenario, entrants: list[Entrant], seeds: list[int]) -> list[Row]:
    problem = try_out(scenario, entrants, seeds[0])
    check_horizon(problem)
    settings = plain(scenario.settings)
    return [
        Row(
            env=scenario.spec.id,
            settings=settings,
            horizon=problem.horizon,
            batch=scenario.batch,
            replay=not problem.controls_offers,
            agent=entrant.name,
            options=plain(entrant.options),
            label=entrant.label,
            constants=entrant.constants,
            needs_truth=Abilities.of(entrant.factory).needs_truth,
            seeds=seeds,
        )
        for entrant in entrants
    ]


def _pack(part: Scenario | Entrant, keyed: bool) -> tuple[Parcel, str]:
    """A parcel for the workers, and a key of all that decides its share of a result."""
    if not keyed:
        return Parcel(part), ""
    if isinstance(part, Entrant):
        reading = Reading((part.factory, part.options))
    else:
        point = part.spec.entry_point
        creator = load_env_creator(point) if isinstance(point, str) else point
        reading = Reading((play, run, creator, part.spec.kwargs, part.settings, part.batch))
    parcel = Parcel(part, frozenset(reading.modules))
    return parcel, f"{reading.digest} {parcel.code}"


@contextmanager
def _play(todo: list[workers.Job], jobs: int, scheduler: str | None) -> Iterator[workers.Finished]:
    if scheduler and todo:
        with workers.connect(scheduler) as client:
            yield workers.on_cluster(todo, client)
    else:
        yield workers.in_process(todo) if jobs == 1 else workers.in_processes(todo, jobs)
