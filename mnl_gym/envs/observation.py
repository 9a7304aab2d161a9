"""What an agent sees: the one place where an observation and its space are built."""

from typing import Any

import numpy as np
from gymnasium import spaces

from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Bools, Floats, Ints


def observation(
    features: Floats,
    revenues: Floats,
    offered: Ints,
    offered_features: Floats,
    offered_revenues: Floats,
    choice: Any,
    chosen_slot: Any,
    available: Bools | None = None,
    stock: Ints | None = None,
) -> Observation:
    """The next customer's catalogue, which is copied, and what the last customer saw and did."""
    obs = {
        "features": features.copy(),
        "revenues": revenues.copy(),
        "offered": offered,
        "offered_features": offered_features,
        "offered_revenues": offered_revenues,
        "choice": choice,
        "chosen_slot": chosen_slot,
    }
    if available is not None:
        obs["available"] = available.astype(np.int8)
        if stock is not None:
            obs["stock"] = stock.copy()
    return obs


def nothing_offered(problem: Problem, slots: int) -> tuple[Ints, Floats, Floats, Any, Any]:
    """The part of an observation from `offered` to `chosen_slot`, before the first customer."""
    n = problem.n_items
    offered = np.full(slots, n, np.int64)
    return offered, np.zeros((slots, problem.dim)), np.zeros(slots), np.int64(n), np.int64(slots)


def observation_space(problem: Problem, slots: int, stock: Ints | None) -> spaces.Dict:
    """The space of observations that show up to `slots` offered items."""
    n, d, x, r = problem.n_items, problem.dim, problem.feature_bound, problem.revenue_bound
    parts: dict[str, spaces.Space[Any]] = {
        "features": spaces.Box(-x, x, (n, d), np.float64),
        "revenues": spaces.Box(0.0, r, (n,), np.float64),
        "offered": spaces.MultiDiscrete([n + 1] * slots),
        "offered_features": spaces.Box(-x, x, (slots, d), np.float64),
        "offered_revenues": spaces.Box(0.0, r, (slots,), np.float64),
        "choice": spaces.Discrete(n + 1),
        "chosen_slot": spaces.Discrete(slots + 1),
    }
    if problem.availability:
        parts["available"] = spaces.MultiBinary(n)
    if stock is not None:
        parts["stock"] = spaces.Box(0, max(int(stock.max()), problem.horizon), (n,), np.int64)
    return spaces.Dict(parts)
