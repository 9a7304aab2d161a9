"""Play several agents on the same instances and customers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from mnl_gym.agent import Abilities
from mnl_gym.experiments.entrants import AgentLike, NamedEntrant, read_entrants
from mnl_gym.experiments.notation import listed, plain
from mnl_gym.experiments.parallel.parcel import Parcel
from mnl_gym.experiments.parallel.process import Worker
from mnl_gym.experiments.parallel.rehearsal import rehearse_build, rehearse_imports
from mnl_gym.experiments.parallel.workers import Job, Play, workers
from mnl_gym.experiments.results import Results
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.scenarios import (
    MAX_RUNS,
    EnvLike,
    NamedScenario,
    check_size,
    read_scenarios,
)
from mnl_gym.experiments.storage.digest import versions
from mnl_gym.experiments.storage.files import files_read
from mnl_gym.experiments.storage.reuse import take_stored
from mnl_gym.experiments.storage.store import Store
from mnl_gym.experiments.trial import Keywords
from mnl_gym.logs.text import printable
from mnl_gym.model.arrays import positive, whole
from mnl_gym.user_files import fresh_files

Progress = Callable[[int, int], None]


def compare(
    envs: EnvLike | Sequence[EnvLike],
    agents: AgentLike | Sequence[AgentLike] | Mapping[str, AgentLike],
    *,
    seeds: int | Iterable[int] = 10,
    settings: Keywords | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    batch: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    isolate: bool = False,
    time_limit: float | None = None,
    out: str | Path | None = None,
    report: bool = True,
    progress: Progress | None = None,
) -> Results:
    """Play each agent in each environment, at each combination of `sweep`'s values, for each seed.

    Seed s draws the instance (unless `instance_seed` is set), the customers and the agent's
    randomness. An agent that raises fails its own rows; see `Results.failed`.

    Args:
        envs: ids, tasks, suites or functions `make(seed, **settings)`, each as itself, as
            `"name[key=value]"` or as `(name, settings)`. `"file.py:make"` names a function.
        agents: names or classes, in the same forms; or a mapping of labels to them.
        seeds: a count, or the seeds themselves.
        settings: keywords for every environment.
        sweep: the values to try of each of some keywords.
        batch: how many customers `act` serves before `update` sees any of them.
        jobs: the number of processes, up to the number of cores; -1 for all of them.
        scheduler: the address of a Dask scheduler, to use in place of local processes.
        isolate: whether even one job gets a process of its own, which an agent may crash.
        time_limit: the seconds after which a run is stopped and fails, compiling excluded.
        out: a folder in which runs are stored and found again. Without it, nothing is written.
        report: whether to write the report into `out`.
        progress: called with the runs done and the runs in all.
    """
    chosen, batch = _read_seeds(seeds), whole("batch", batch)
    limit = None if time_limit is None else positive("time_limit", time_limit)
    processes = jobs if jobs == -1 else whole("jobs", jobs)
    if processes == 1 and not isolate and limit is None:
        processes = 0
    store = None if out is None else Store(out)
    envs = listed(envs)
    agents = agents if isinstance(agents, Mapping) else listed(agents)
    with fresh_files(), closing(Worker()) as first:
        child = first if processes or scheduler else None
        if child:
            rehearse_imports(child, envs)
            rehearse_imports(child, agents.values() if isinstance(agents, Mapping) else agents)
        scenarios = read_scenarios(envs, settings or {}, sweep or {}, batch)
        entrants = read_entrants(agents)
        check_size(len(scenarios) * len(entrants) * len(chosen))
        rows, samples = _plan(scenarios, entrants, chosen, limit, child)
        if child:
            for job in samples:
                job.scenario.pack()
                job.entrant.pack()
        results = Results(rows, list(sweep or {}), versions())
        with workers(processes, scheduler, first) as play:
            if store:  # only now, so that a scheduler that is not there costs no earlier report
                results.reused = take_stored(store, rows, samples, play)
                store.begin(results.manifest(), finished=results.reused == len(rows) * len(chosen))
            _play_the_rest(results, samples, play, store, progress or (lambda done, total: None))
    if store:
        _publish(results, store, report)
    return results


def _read_seeds(seeds: int | Iterable[int]) -> list[int]:
    is_list = isinstance(seeds, Iterable) and not isinstance(seeds, str)
    listed: Any = seeds if is_list else range(whole("seeds", seeds))
    chosen = [whole("each seed", seed, 0) for seed in islice(listed, MAX_RUNS + 1)]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError("seeds must be a count, or a list with no repeats")
    return chosen


def _plan(
    scenarios: list[NamedScenario],
    entrants: list[NamedEntrant],
    seeds: list[int],
    limit: float | None,
    child: Worker | None,
) -> tuple[list[Row], list[Job]]:
    """The empty rows, and for each the job of its first seed."""
    rows, samples = [], []
    parcels = [Parcel(each.entrant) for each in entrants]
    for place in scenarios:
        scenario = Parcel(place.scenario)
        if child:
            rehearse_build(child, place.env, scenario, seeds[0])
        with files_read() as files:
            env, problem = place.try_out(seeds[0])
        with closing(env):
            for each in entrants:
                each.try_out(env, seeds[0])
        settings = plain(place.scenario.settings)
        for each, entrant in zip(entrants, parcels, strict=True):
            row = Row(
                env=place.env,
                settings=settings,
                horizon=int(problem.horizon),
                batch=place.scenario.batch,
                replay=not problem.controls_offers,
                agent=each.agent,
                options=plain(each.entrant.options),
                label=each.label,
                constants=each.constants,
                needs_truth=Abilities.of(each.entrant.factory).needs_truth,
                seeds=seeds,
            )
            rows.append(row)
            name = printable(f"{row.label} in {row.scenario}")
            samples.append(Job(name, scenario, entrant, seeds[0], limit, files))
    return rows, samples


def _play_the_rest(
    results: Results, samples: list[Job], play: Play, store: Store | None, progress: Progress
) -> None:
    todo = [
        (row, job._replace(seed=seed))
        for seed in results.seeds  # seed by seed, so that slow and quick runs are spread evenly
        for row, job in zip(results.rows, samples, strict=True)
        if seed not in row.outcomes
    ]
    total = len(results.rows) * len(results.seeds)
    progress(start := total - len(todo), total)
    for done, (index, outcome) in enumerate(play([job for _, job in todo]), start + 1):
        row, job = todo[index]
        outcome.files.update(job.files)
        row.outcomes[job.seed] = outcome
        if store:
            store.save(row.key, job.seed, outcome)
        progress(done, total)


def _publish(results: Results, store: Store, report: bool) -> None:
    """Leave the folder showing this sweep alone, whatever another did in it meanwhile."""
    with store.lock():
        store.begin(results.manifest(), finished=True)
        for row in results.rows:
            for seed, outcome in row.outcomes.items():
                if outcome.status != "ok":  # another sweep removes these to retry them
                    store.save(row.key, seed, outcome)
        if report:
            from mnl_gym.experiments.report import write_report

            write_report(results, store.folder)
