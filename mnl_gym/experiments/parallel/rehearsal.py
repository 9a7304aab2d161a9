"""Try a user's code in a child before this process runs it, since it may end its process."""

import threading
from collections.abc import Iterable
from typing import Any

from mnl_gym.experiments.notation import named
from mnl_gym.experiments.parallel import workers
from mnl_gym.experiments.parallel.parcel import Parcel, unpack
from mnl_gym.experiments.parallel.process import Worker
from mnl_gym.experiments.trial import Scenario
from mnl_gym.user_files import import_source


def rehearse_imports(child: Worker, given: Iterable[Any]) -> None:
    """Import the file or module of each agent or environment that is named by one."""
    for name, _ in map(named, given):
        if isinstance(name, str) and (source := name.rpartition(":")[0]):
            _rehearse(child, f"load {name!r}", import_source, source)


def rehearse_build(child: Worker, name: str, scenario: Parcel[Scenario], seed: int) -> None:
    if scenario.has_users_code:
        scenario.pack()
        _rehearse(child, f"make {name}", _build, scenario.packed, seed)


def _build(packed: bytes, seed: int) -> None:
    unpack(packed).make(seed).close()


def _rehearse(child: Worker, task: str, *call: Any) -> None:
    """An error is left for this process to meet and explain."""
    notice = threading.Timer(workers.PATIENCE, workers.log.warning, ("still trying to %s", task))
    notice.start()
    try:
        if not child.survives(*call):
            raise ValueError(f"cannot {task}: it ends its process, by os._exit or a crash")
    finally:
        notice.cancel()
