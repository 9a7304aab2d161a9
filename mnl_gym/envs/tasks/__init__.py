"""Named, versioned tasks, for `gym.make(..., task=)`. A task that changes gets a new version."""

import inspect

from mnl_gym.envs.tasks.online import ONLINE_TASKS
from mnl_gym.envs.tasks.replays import OFFLINE_TASKS
from mnl_gym.envs.tasks.task import Keywords, Task
from mnl_gym.model.arrays import whole

TASKS = ONLINE_TASKS | OFFLINE_TASKS
SUITES = {"online": list(ONLINE_TASKS), "offline": list(OFFLINE_TASKS), "all": list(TASKS)}


def find_task(name: str) -> Task:
    """The task of this name; without a version, the latest."""
    matches = [task for full, task in TASKS.items() if name in (full, full.rpartition("-v")[0])]
    if not matches:
        raise ValueError(f"unknown task {name!r}; the tasks are {', '.join(TASKS)}")
    return matches[-1]


def with_task(env: str, keywords: Keywords) -> Keywords:
    """An environment's keywords with `task` spelt out. The caller's own take precedence."""
    rest = dict(keywords)
    name = rest.pop("task", None)
    if name is None:
        return rest
    task = find_task(name)
    if task.env != env:
        raise ValueError(f"task {name!r} belongs to {task.env}, not {env}")
    if rest.get("redraw_instance"):
        raise ValueError("redraw_instance does not apply to a task; vary instance_seed")
    seed = whole("instance_seed", rest.pop("instance_seed", 0), 0)
    own = {key: rest.pop(key) for key in inspect.signature(task.build).parameters if key in rest}
    built = task.build(seed, **own)
    if "theta" in rest:
        built.pop("theta_norm", None)
        built.pop("theta_bound", None)
    return {"instance_seed": seed} | built | rest
