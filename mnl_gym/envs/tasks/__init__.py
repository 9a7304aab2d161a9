"""Named, versioned tasks, for `gym.make(..., task=)`. A task that changes gets a new version."""

import re
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from mnl_gym.envs.settings import largest_norm
from mnl_gym.envs.tasks.online import ONLINE_TASKS
from mnl_gym.envs.tasks.replays import OFFLINE_TASKS
from mnl_gym.envs.tasks.shops import SHOP_TASKS
from mnl_gym.envs.tasks.task import Keywords, Task
from mnl_gym.model.arrays import floats

TASKS = ONLINE_TASKS | SHOP_TASKS | OFFLINE_TASKS
SUITES = {
    "online": list(ONLINE_TASKS),
    "shop": list(SHOP_TASKS),
    "offline": list(OFFLINE_TASKS),
    "all": list(TASKS),
}


def register_task(name: str, env_id: str, keywords: Callable[..., Keywords]) -> None:
    """Add a task, which `task=`, `compare` and `tune` then accept by name.

    Args:
        name: such as `"my-shop-v1"`. Registering a name of your own again replaces its task.
        env_id: the registered environment that plays it.
        keywords: `keywords(seed)` returns the environment's keywords for that instance. Any other
            parameters that it has, with defaults, can be set and swept.
    """
    if not isinstance(name, str) or not name or set(name) & set("[]:"):
        raise ValueError(f"name must be text with no brackets or colon, not {name!r}")
    built_in = {form for full in SUITES["all"] for form in (full, unversioned(full))}
    if name in {*built_in, *SUITES, *gym.registry}:
        raise ValueError(
            f"the name {name!r} is taken by a built-in task, a suite or an environment"
        )
    if env_id not in gym.registry:
        raise ValueError(f"env_id is {env_id!r}, which is not a registered environment")
    if not callable(keywords):
        raise ValueError("keywords must be a function of the seed that returns a dict")
    TASKS[name] = Task(env_id, keywords)


def unversioned(name: str) -> str:
    return re.sub(r"-v\d+$", "", name)


def full_name(name: str) -> str:
    """A task's name as it was registered; for one without a version, the latest's."""
    if name in TASKS:
        return name
    versions = [full for full in TASKS if unversioned(full) == name]
    if not versions:
        raise ValueError(f"unknown task {name!r}; the tasks are {', '.join(TASKS)}")
    return max(versions, key=lambda full: int(full.removeprefix(f"{name}-v")))


def with_task(env: str, keywords: Keywords) -> Keywords:
    """An environment's keywords with `task` spelt out. The caller's own take precedence."""
    rest = dict(keywords)
    name = rest.pop("task", None)
    if name is None:
        return rest
    task = TASKS[full_name(name)]
    if task.env != env:
        raise ValueError(f"task {name!r} belongs to {task.env}, not {env}")
    built = task.keywords(rest)
    if built.get("redraw_instance"):
        _leave_room(built)
    return built


def _leave_room(keywords: Keywords) -> None:
    """Bounds must hold for every redrawn instance, so take twice this one's unless stated."""
    for name, bound, measure in (
        ("features", "feature_bound", largest_norm),
        ("revenues", "revenue_bound", np.max),
    ):
        values = keywords.get(name)
        if keywords.get(bound) is None and not (values is None or callable(values)):
            keywords[bound] = 2 * float(measure(floats(name, values, 1, 2, 3))) or 1.0
