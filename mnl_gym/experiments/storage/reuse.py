"""Which stored runs a sweep may use.

No key can cover all that decides a result. So the files that a row's runs read must be unchanged,
and the runs must repeat themselves: one of them whole and, under a user's code, the opening of
every other. Otherwise the row starts a new series under the same digest. Two series are never
mixed, even when two sweeps write to one folder at once.
"""

import time
import uuid
from collections.abc import Sequence
from functools import cache

from mnl_gym.experiments.ledger import checkpoints
from mnl_gym.experiments.parallel.workers import Job, Play, log
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.storage.digest import Digest
from mnl_gym.experiments.storage.files import file_digest
from mnl_gym.experiments.storage.store import Store

#: The share of the horizon that is a run's opening.
OPENING = 0.05


def take_stored(store: Store, rows: Sequence[Row], jobs: Sequence[Job], play: Play) -> int:
    """Give each row its key and the stored runs that still hold, and count those runs.

    `jobs` has one job of each row.
    """
    stored, now = store.series(), cache(file_digest)
    keys, runs, checks, edited = {}, {}, [], set()
    for at, (row, job) in enumerate(zip(rows, jobs, strict=True)):
        digest = Digest((job.scenario.key, job.entrant.key)).hex[:24]
        row.key = f"{digest}.{time.time_ns():x}{uuid.uuid4().hex[:6]}"
        keys[at], runs[at] = store.newest(stored.get(digest, {}), row.horizon)
        users = {part for part in (job.scenario, job.entrant) if part.has_users_code}
        read = (file for run in runs[at].values() for file in run.files.items())
        if any(now(path) != then for path, then in read):
            # A user's code may read a file once, and keep it for its other rows.
            edited |= users or {job.scenario}
        kept = checkpoints(row.horizon)
        opening = int(kept[kept >= OPENING * row.horizon][0])
        seeds = sorted(runs[at])
        others = [seed for seed in seeds[1:] if users and seed in row.seeds]
        checks += [(at, job._replace(seed=seed)) for seed in seeds[:1]]
        checks += [(at, job._replace(seed=seed, rounds=opening)) for seed in others]
    checks = [(at, job) for at, job in checks if not edited & {job.scenario, job.entrant}]

    if checks:
        log.info("checking the stored runs, by playing some again")
    holding = {at for at, _ in checks}
    for index, again in play([job for _, job in checks]):
        at, job = checks[index]
        if at in holding and not again.repeats(runs[at][job.seed], job.rounds):
            log.info("not using the stored runs of %s: it came out differently", job)
            holding.remove(at)
    for at in holding:
        rows[at].key = keys[at]
        rows[at].outcomes = {seed: runs[at][seed] for seed in rows[at].seeds if seed in runs[at]}
    return sum(len(row.outcomes) for row in rows)
