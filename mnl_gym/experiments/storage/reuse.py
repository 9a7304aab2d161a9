"""Which stored runs a sweep may use.

A row's runs are stored under a digest of its settings and code, which cannot cover all that
decides a result. So the files that they read must be unchanged, and one of them, played again,
must come out the same. Otherwise the row starts a new series of runs under the same digest. Two
series are never mixed, even when two sweeps write to one folder at once.
"""

import time
import uuid
from collections.abc import Sequence
from functools import cache

from mnl_gym.experiments.outcome import Outcome
from mnl_gym.experiments.parallel.workers import Job, Play, log
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.storage.digest import Digest
from mnl_gym.experiments.storage.files import file_digest
from mnl_gym.experiments.storage.store import Store


def take_stored(store: Store, rows: Sequence[Row], jobs: Sequence[Job], play: Play) -> int:
    """Give each row its key and the stored runs that still hold, and count those runs.

    `jobs` has one job of each row.
    """
    stored, now = store.series(), cache(file_digest)
    found, outdated = [], set()
    for row, job in zip(rows, jobs, strict=True):
        digest = Digest((job.scenario.key, job.entrant.key)).hex[:24]
        row.key = f"{digest}.{time.time_ns():x}{uuid.uuid4().hex[:6]}"
        key, runs = _newest_series(store, stored.get(digest, {}), row.horizon)
        if any(now(path) != then for run in runs.values() for path, then in run.files.items()):
            # A user's code may read a file once and keep it for its other rows.
            outdated |= {part for part in (job.scenario, job.entrant) if part.has_users_code}
        elif runs:
            found.append((row, key, runs, job._replace(seed=min(runs))))
    found = [each for each in found if not outdated & {each[-1].scenario, each[-1].entrant}]

    if found:
        log.info("checking the stored runs, by playing one of each row again")
    reused = 0
    for index, again in play([job for *_, job in found]):
        row, key, runs, job = found[index]
        if again.repeats(runs[job.seed]):
            row.key, row.outcomes = key, {seed: runs[seed] for seed in row.seeds if seed in runs}
            reused += len(row.outcomes)
        else:
            log.info("not using the stored runs of %s: one came out differently", job.name)
    return reused


def _newest_series(
    store: Store, series: dict[str, list[int]], horizon: int
) -> tuple[str, dict[int, Outcome]]:
    """Its key and finished runs. Failures and refusals are removed, to be tried again."""
    for key in sorted(series, reverse=True):
        runs = {}
        for seed in series[key]:
            outcome = store.load(key, seed, horizon)
            if outcome and outcome.status == "ok":
                runs[seed] = outcome
            else:
                store.remove(key, seed)
        if runs:
            return key, runs
    return "", {}
