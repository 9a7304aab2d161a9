"""The online tasks."""

import math
from dataclasses import dataclass

import numpy as np

from mnl_gym.envs.instance import Instance, draw_features, draw_revenues
from mnl_gym.envs.schedules import Round
from mnl_gym.envs.settings import Settings, check_table
from mnl_gym.envs.tasks.ice_cream import ice_cream
from mnl_gym.envs.tasks.task import Keywords, Task
from mnl_gym.model.arrays import Floats, positive, probability, whole
from mnl_gym.model.seeds import stream


def default(seed: int) -> Keywords:
    """`LinearMNL-v0` with no arguments."""
    return {}


def uniform_revenue(seed: int, n_items: int = 30) -> Keywords:
    """Every item earns 1, so revenues give no hint where to look."""
    check_table(n_items=whole("n_items", n_items))
    return {"revenues": np.ones(n_items)}


def popular_cheap(seed: int, n_items: int = 30, dim: int = 10) -> Keywords:
    """The more attractive an item, the less it earns."""
    features, revenues, direction = _default_instance(seed, n_items, dim)
    cheapest_first = np.argsort(-features @ direction)
    revenues[cheapest_first] = np.sort(revenues)
    return {"revenues": revenues, "dim": dim, "theta_norm": 3.0}


def n_item(seed: int, n_items: int = 30) -> Keywords:
    """Each item has a feature of its own, so nothing generalises."""
    return {"features": _one_feature_each(n_items), "theta_norm": math.sqrt(n_items)}


def rare_purchases(seed: int, n_items: int = 30, dim: int = 10, rate: float = 0.03) -> Keywords:
    """About 3% buy from the four most attractive items, through an intercept that is unknown."""
    features, _, direction = _default_instance(seed, n_items, whole("dim", dim, 2) - 1)
    theta = 3 * direction
    attraction = np.sort(np.exp(features @ theta))[-4:].sum()
    intercept = math.log(probability("rate", rate) / (1 - rate) / attraction)
    return {
        "features": np.column_stack((np.ones(n_items), features)),
        "theta": np.append(intercept, theta),
        "theta_bound": math.hypot(3, abs(math.log(rate / (1 - rate) / 4)) + 3),
        "horizon": 20_000,
    }


def lower_bound(
    seed: int, n_items: int = 20, capacity: int = 4, horizon: int = 10_000, kappa: float = 0.5
) -> Keywords:
    """Theorem 5's instance: K items are better by too little to find within the horizon."""
    if 4 * whole("capacity", capacity) > whole("n_items", n_items):
        raise ValueError("this task needs n_items to be at least 4 × capacity")
    features = _one_feature_each(n_items)
    epsilon = math.sqrt(n_items / (512 * whole("horizon", horizon) * positive("kappa", kappa)))
    attractions = np.full(n_items, kappa / capacity)
    attractions[stream(seed, "task").choice(n_items, capacity, replace=False)] *= 1 + epsilon
    return {
        "features": features,
        "revenues": np.ones(n_items),
        "theta": np.log(attractions),
        "theta_bound": math.sqrt(n_items) * (abs(math.log(kappa / capacity)) + epsilon),
        "capacity": capacity,
        "horizon": horizon,
    }


def lee_oh(seed: int, n_items: int = 100, dim: int = 5) -> Keywords:
    """Lee and Oh's experiment: clipped Gaussian contexts, and revenues uniform on [0, 1]."""
    check_table(n_items=whole("n_items", n_items), dim=whole("dim", dim))
    contexts = _ClippedContexts(n_items, dim)
    return {
        "features": contexts.features,
        "revenues": contexts.revenues,
        "theta": stream(seed, "task").uniform(-1, 1, dim) / math.sqrt(dim),
        "theta_bound": 1.0,
        "n_items": n_items,
        "capacity": min(5, n_items),
        "horizon": 3_000,
    }


def narrowing(seed: int, n_items: int = 30, dim: int = 20, diverse: int = 30) -> Keywords:
    """Contexts are i.i.d. for 30 rounds and then barely move, so they stop exploring for you."""
    features, revenues, _ = _default_instance(seed, n_items, dim)
    contexts = _NarrowingContexts(features, revenues, whole("diverse", diverse, 0))
    return {
        "features": contexts.features,
        "revenues": contexts.revenues,
        "n_items": n_items,
        "dim": dim,
        "theta_norm": 4.0,
        "feature_bound": 1 + _JITTER,
    }


def mixture(seed: int) -> Keywords:
    """Two classes with strong, unrelated tastes, which no single MNL describes."""
    return {"theta_norm": 4.0}


def large_catalogue(seed: int) -> Keywords:
    """10,000 items and 2,000 customers: most items can never be shown."""
    return {"n_items": 10_000, "horizon": 2_000}


def _one_feature_each(n_items: int) -> Floats:
    check_table(n_items=whole("n_items", n_items), dim=n_items)
    return np.eye(n_items)


def _default_instance(seed: int, n_items: int, dim: int) -> tuple[Floats, Floats, Floats]:
    """The features, revenues and direction of theta that this seed draws without a task."""
    drawn = Instance(Settings("linear", n_items=n_items, dim=dim, theta_norm=1.0), seed)
    return drawn.features, drawn.revenues, drawn.theta


@dataclass(frozen=True)
class _ClippedContexts:
    n_items: int
    dim: int

    def features(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        edge = 1 / math.sqrt(self.dim)
        return generator.standard_normal((self.n_items, self.dim)).clip(-edge, edge)

    def revenues(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        return generator.random(self.n_items)


_JITTER = 0.02


@dataclass(frozen=True)
class _NarrowingContexts:
    centres: Floats
    settled_revenues: Floats
    diverse: int

    def features(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        if t < self.diverse:
            return draw_features(generator, self.centres.shape)
        edge = _JITTER / math.sqrt(self.centres.shape[1])
        return self.centres + generator.uniform(-edge, edge, self.centres.shape)

    def revenues(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        settled = self.settled_revenues
        return draw_revenues(generator, settled.shape) if t < self.diverse else settled


ONLINE_TASKS = {
    "default-v1": Task("LinearMNL-v0", default),
    "uniform-revenue-v1": Task("LinearMNL-v0", uniform_revenue),
    "popular-cheap-v1": Task("LinearMNL-v0", popular_cheap),
    "n-item-v1": Task("LinearMNL-v0", n_item),
    "rare-purchases-v1": Task("LinearMNL-v0", rare_purchases),
    "lower-bound-v1": Task("LinearMNL-v0", lower_bound),
    "lee-oh-v1": Task("ContextualMNL-v0", lee_oh),
    "narrowing-v1": Task("ContextualMNL-v0", narrowing),
    "mixture-v1": Task("MixtureMNL-v0", mixture),
    "large-catalogue-v1": Task("LinearMNL-v0", large_catalogue),
    "ice-cream-v1": Task("LinearMNL-v0", ice_cream),
}
