"""What a task is, and what the built-in ones share."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mnl_gym.model.arrays import Floats, whole
from mnl_gym.model.assortment import best_assortment

Keywords = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """A family of instances that isolates one difficulty.

    `build(instance_seed, ...)` returns the environment's keywords. Its other parameters, such as
    `n_items`, are the keywords that shape the instance, and its docstring describes the task.
    """

    env: str
    build: Callable[..., Keywords]

    @property
    def summary(self) -> str:
        return (self.build.__doc__ or "").partition("\n")[0]

    def keywords(self, given: Keywords) -> Keywords:
        """The keywords of instance `given["instance_seed"]`. The `given` ones take precedence."""
        rest = dict(given)
        seed = whole("instance_seed", rest.pop("instance_seed", 0), 0)
        shaping = list(inspect.signature(self.build).parameters)[1:]
        built = self.build(seed, **{key: rest.pop(key) for key in shaping if key in rest})
        if not isinstance(built, dict):
            raise ValueError(f"a task's keywords(seed) must return a dict, not {built!r}")
        if "theta" in rest:
            built = {k: v for k, v in built.items() if k not in ("theta_norm", "theta_bound")}
        return {"instance_seed": seed} | built | rest


def intercept_for(buying: float, utilities: Floats, revenues: Floats, **rules: Any) -> float:
    """About the intercept at which the share `buying` buy from the best offer under `rules`."""
    intercept = -float(utilities.max()) - 10
    for _ in range(3):  # the best offer itself shifts a little with the intercept
        best = best_assortment(utilities + intercept, revenues, **rules)
        intercept = math.log(buying / (1 - buying)) - float(np.logaddexp.reduce(utilities[best]))
    return intercept
