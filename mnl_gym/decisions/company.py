"""A simulator's choice model, for shops in which an item's appeal depends on its company."""

import math
from dataclasses import replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from mnl_gym.decisions.forecast import Forecast, Showings
from mnl_gym.model.arrays import Floats, Ints

#: The most offers that are listed. Exact regret needs them all.
MAX_OFFERS = 50_000
_SHOWINGS = 500_000  #: about the most pairs of an offer and a visitor that are forecast


def count_offers(n_items: int, capacity: int) -> int:
    return sum(math.comb(n_items, size) for size in range(1, capacity + 1))


class Company:
    """A logit whose utilities shift from offer to offer, so that each sells as forecast.

    Args:
        forecast: of the shop. Its visitors and its slots are averaged over.
        utilities: `(N,)` the environment's, against buying nothing.
        capacity: the most items in an offer.
    """

    def __init__(self, forecast: Forecast, utilities: Floats, capacity: int) -> None:
        work = count_offers(len(utilities), capacity) * forecast.crowd.places
        forecast = replace(forecast, crowd=forecast.crowd.reduced(max(_SHOWINGS // work, 8)))
        self._shifts: dict[tuple[int, ...], Floats] = {}
        for size in range(1, capacity + 1):
            listed = list(combinations(range(len(utilities)), size))
            shares = _average_shares(forecast, offers := np.array(listed))
            idle = (1 - shares.sum(axis=1, keepdims=True)).clip(min=1e-12)
            shifts = np.log(shares.clip(min=1e-300) / idle) - utilities[offers]
            self._shifts |= zip(listed, shifts, strict=True)

    def __call__(self, items: Ints, utilities: Floats, features: Floats) -> Floats:
        order, shifted = np.argsort(items), utilities[items]
        shifted[order] += self._shifts[tuple(items[order].tolist())]
        return np.asarray(np.exp(shifted - np.logaddexp.reduce(shifted, initial=0.0)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Gymnasium copies an environment's keywords, and this never changes."""
        return self


def _average_shares(forecast: Forecast, offers: Ints) -> Floats:
    """`(offers, size)`. An environment has no slots, so each item takes each one in turn."""
    visitors, turns = forecast.crowd.shares, offers.shape[1] if forecast.crowd.slots else 1
    total = np.zeros(offers.shape)
    for turn in range(turns):
        shares = forecast.shares(Showings.to_all(list(np.roll(offers, turn, 1)), visitors))
        total += np.roll(visitors @ shares.reshape(len(offers), len(visitors), -1), -turn, 1)
    return total / turns
