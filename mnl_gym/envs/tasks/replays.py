"""The offline tasks: the four settings of Han, Blanchet and Zhou's Appendix F.2, and a narrow log.

The paper states no revenues. They are all 1 here, which reproduces its Table 6.
"""

from dataclasses import dataclass

import numpy as np

from mnl_gym.envs.instance import Instance, draw_features
from mnl_gym.envs.settings import Settings
from mnl_gym.envs.tasks.task import Keywords, Task
from mnl_gym.model.arrays import Ints, positive, whole
from mnl_gym.model.assortment import best_assortment
from mnl_gym.model.seeds import stream


@dataclass(frozen=True, eq=False)
class TwoPools:
    """A logging policy that offers `count` random items of `first` and fills up from `rest`."""

    first: Ints
    rest: Ints
    count: int
    capacity: int

    def __call__(self, round: int, generator: np.random.Generator) -> Ints:
        chosen = generator.permutation(self.first)[: self.count]
        filling = generator.permutation(self.rest)[: self.capacity - self.count]
        return np.concatenate((chosen, filling))


@dataclass(frozen=True, eq=False)
class RareTrials:
    """A logging policy that offers `usual` items at random, and tries one other every `period`."""

    usual: Ints
    trials: Ints  #: the other items, in the order tried
    period: int
    capacity: int

    def __call__(self, round: int, generator: np.random.Generator) -> Ints:
        offer = generator.permutation(self.usual)[: self.capacity]
        trial, phase = divmod(round, self.period)
        if phase == 0 and trial < len(self.trials):
            offer[0] = self.trials[trial]
        return offer


def full_coverage(seed: int, n_items: int = 30, capacity: int = 10, dim: int = 10) -> Keywords:
    """The paper's Setting 1: every offer is K items at random."""
    settings = Settings("linear", n_items=n_items, capacity=capacity, dim=dim, theta_norm=1.0)
    drawn = Instance(settings, seed)
    return {
        "features": drawn.features,
        "revenues": np.ones(n_items),
        "theta": drawn.theta,
        "theta_bound": 1.0,
        "capacity": capacity,
        "horizon": 500,
    }


def partial_coverage(
    seed: int, n_items: int = 30, capacity: int = 10, dim: int = 10, n_optimal: int = 2
) -> Keywords:
    """The paper's Setting 2: every offer holds `n_optimal` items of the best assortment."""
    keywords = full_coverage(seed, n_items, capacity, dim)
    if whole("n_optimal", n_optimal, 0) > capacity:
        raise ValueError(f"n_optimal is {n_optimal}, but capacity is only {capacity}")
    if n_items < 2 * capacity - n_optimal:
        raise ValueError(f"n_items must be at least {2 * capacity - n_optimal} to fill each offer")
    best = best_assortment(keywords["features"] @ keywords["theta"], keywords["revenues"], capacity)
    rest = np.setdiff1d(np.arange(n_items), best)
    return keywords | {"logging_policy": TwoPools(best, rest, n_optimal, capacity)}


def two_classes(
    seed: int, n_items: int = 30, capacity: int = 10, dim: int = 10, share: float = 0.5
) -> Keywords:
    """The paper's Setting 3: a `share` of the customers have unrelated tastes."""
    keywords = partial_coverage(seed, n_items, capacity, dim, whole("capacity", capacity) // 2)
    if positive("share", share, or_zero=True) > 1:
        raise ValueError(f"share must be between 0 and 1, not {share!r}")
    second = draw_features(stream(seed, "second class"), (dim,))
    return keywords | {
        "theta": np.stack((keywords["theta"], second)),
        "weights": [1 - share, share],
    }


def close_classes(
    seed: int, n_items: int = 30, capacity: int = 10, dim: int = 10, distance: float = 0.5
) -> Keywords:
    """The paper's Setting 4: half the customers have tastes about `distance` from the others'."""
    keywords = two_classes(seed, n_items, capacity, dim)
    first, direction = keywords["theta"]
    second = first + positive("distance", distance, or_zero=True) * direction
    return keywords | {"theta": np.stack((first, second / np.linalg.norm(second)))}


def narrow_log(seed: int, capacity: int = 3, horizon: int = 600) -> Keywords:
    """8 good items are shown often, and 12 dearer ones that hardly sell three times each."""
    generator = stream(seed, "narrow log")
    good, poor = np.split(generator.permutation(20), [8])
    attractions, revenues = np.empty((2, 20))
    attractions[good], revenues[good] = generator.uniform((0.5, 0.5), (1.0, 0.7), (8, 2)).T
    attractions[poor], revenues[poor] = generator.uniform((0.05, 0.8), (0.2, 1.0), (12, 2)).T
    trials = np.tile(poor, 3)
    period = max(1, whole("horizon", horizon) // len(trials))
    return {
        "features": np.eye(20),
        "revenues": revenues,
        "theta": np.log(attractions),
        "theta_bound": 11.0,  # no draw from these ranges has a larger norm
        "capacity": capacity,
        "horizon": horizon,
        "logging_policy": RareTrials(good, trials, period, capacity),
    }


OFFLINE_TASKS = {
    "full-coverage-v1": Task("OfflineMNL-v0", full_coverage),
    "partial-coverage-v1": Task("OfflineMNL-v0", partial_coverage),
    "two-classes-v1": Task("OfflineMNL-v0", two_classes),
    "close-classes-v1": Task("OfflineMNL-v0", close_classes),
    "narrow-log-v1": Task("OfflineMNL-v0", narrow_log),
}
