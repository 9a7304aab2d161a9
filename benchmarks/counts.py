"""Simulated logs of counts, where a million customers cost no more than one."""

from itertools import combinations

import numpy as np

from mnl_gym import ChoiceLog
from mnl_gym.envs.instance import draw_features, draw_revenues
from mnl_gym.model import choice_probabilities
from mnl_gym.model.arrays import Floats


def counted_log(
    seed: int, visits: int, n_items: int = 10, capacity: int = 3, dim: int = 4
) -> tuple[ChoiceLog, Floats]:
    """A log in which `visits` customers saw each set of `capacity` items, and its θ of norm 1."""
    generator = np.random.default_rng(seed)
    features, theta = draw_features(generator, (n_items, dim)), draw_features(generator, (dim,))
    revenues = draw_revenues(generator, (n_items,))
    offers = np.array(list(combinations(range(n_items), capacity)))
    chances = [choice_probabilities(utilities) for utilities in (features @ theta)[offers]]
    log = ChoiceLog.from_arrays(
        features,
        offers.repeat(capacity + 1, axis=0),
        np.column_stack((offers, np.full(len(offers), n_items))).ravel(),
        revenues,
        weights=generator.multinomial(visits, chances).ravel(),
    )
    return log, theta
