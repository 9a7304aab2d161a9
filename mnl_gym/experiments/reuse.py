"""Which stored runs a sweep may use.

A row's runs are stored under a digest of its settings and code, which cannot cover all that
decides a result. So one stored run is played again, and must come out the same; and the files and
variables that any stored run read must be unchanged. Otherwise the row starts a new series of
runs under the same digest. Every series is thus of one piece, whichever sweeps added to it.
"""

import time
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from mnl_gym.experiments.digest import Digest
from mnl_gym.experiments.outcome import Outcome
from mnl_gym.experiments.results import Row
from mnl_gym.experiments.store import Store
from mnl_gym.experiments.workers import Job, Play, log


class _Series(NamedTuple):
    row: Row
    key: str
    runs: dict[int, Outcome]  #: by seed
    check: Job  #: plays the first of them again, and looks at the inputs of all


def take_stored(store: Store, rows: Sequence[Row], jobs: Sequence[Job], play: Play) -> int:
    """Give each row its key and the stored runs that still hold, and count those runs.

    `jobs` has one job of each row.
    """
    stored, found = store.series(), []
    for row, job in zip(rows, jobs, strict=True):
        digest = Digest((job.scenario.key, job.entrant.key)).hex[:24]
        row.key = f"{digest}.{time.time_ns():x}{uuid.uuid4().hex[:6]}"
        if series := _latest(store, stored.get(digest, {}), row, job):
            found.append(series)
    if found:
        log.info("checking the stored runs, by playing one of each row again")
    replayed = dict(play([series.check for series in found]))

    # Code may read a file once and keep it for other rows, so a change counts against those too.
    suspects = {
        parcel
        for index, series in enumerate(found)
        if replayed[index].status == "ok" and not _same_inputs(series, replayed[index])
        for parcel in (series.check.scenario, series.check.entrant)
        if parcel.has_users_code
    }
    reused = 0
    for index, series in enumerate(found):
        row, check, again = series.row, series.check, replayed[index]
        seed = check.terms.seed
        holds = again.repeats(series.runs[seed]) and _same_inputs(series, again)
        if holds and not suspects & {check.scenario, check.entrant}:
            row.key = series.key
            row.outcomes = {seed: series.runs[seed] for seed in row.seeds if seed in series.runs}
            reused += len(row.outcomes)
            continue
        log.info("not using the stored runs of %s: its inputs or results have changed", check.name)
        if seed in row.seeds:
            row.outcomes = {seed: again}
            store.save(row.key, seed, again)
    return reused


def _latest(store: Store, seeds: dict[str, list[int]], row: Row, job: Job) -> _Series | None:
    """The newest series with a finished run. Failures and refusals are removed, to be retried."""
    for key in sorted(seeds, reverse=True):
        runs = {}
        for seed in seeds[key]:
            outcome = store.load(key, seed, row.horizon)
            if outcome and outcome.status == "ok":
                runs[seed] = outcome
            else:
                store.remove(key, seed)
        if runs:
            inputs = set(job.terms.inputs or ()).union(*(run.inputs for run in runs.values()))
            terms = job.terms._replace(seed=min(runs), inputs=tuple(inputs))
            return _Series(row, key, runs, job._replace(terms=terms))
    return None


def _same_inputs(series: _Series, again: Outcome) -> bool:
    return all(run.inputs.items() <= again.inputs.items() for run in series.runs.values())
