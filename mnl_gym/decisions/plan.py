"""A policy laid over a log: what it would have offered in each situation."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from mnl_gym.decisions.crowd import Crowd
from mnl_gym.decisions.forecast import Showings
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.model.arrays import Floats, Ints, shares

#: An assortment, or a mapping of assortments to their probabilities.
Lottery = Iterable[Hashable] | Mapping[Any, float]
#: A lottery, or a function that gives one for each situation's number.
Policy = Lottery | Callable[[int], Lottery]


@dataclass(frozen=True)
class Plan:
    """A policy's A assortments, and its L distinct lotteries over them."""

    assortments: list[Ints]  #: each in the order that the policy gave
    chances: csr_array  #: (L, A)
    lotteries: Ints  #: (n,) each situation's

    @classmethod
    def of(cls, policy: Policy, shelf: Catalogue, situations: int) -> Self:
        assortments: dict[tuple[int, ...], int] = {}
        spellings: dict[str, int] = {}
        lotteries: dict[tuple[tuple[int, float], ...], int] = {}

        def assortment(labels: Iterable[Hashable]) -> int:
            single = isinstance(labels, str) or not isinstance(labels, Iterable)
            listed: list[Any] = [labels] if single else list(labels)
            if (spelt := repr(listed)) not in spellings:
                items = tuple(shelf.find("policy", listed).tolist())
                spellings[spelt] = assortments.setdefault(items, len(assortments))
            return spellings[spelt]

        def lottery(given: Lottery) -> int:
            if isinstance(given, Mapping):
                chances = shares("the policy's probabilities", list(given.values())).tolist()
                drawn = tuple((assortment(a), p) for a, p in zip(given, chances, strict=True) if p)
            else:
                drawn = ((assortment(given), 1.0),)
            return lotteries.setdefault(drawn, len(lotteries))

        if callable(policy):
            own = np.fromiter((lottery(policy(s)) for s in range(situations)), np.int64)
        else:
            own = np.full(situations, lottery(policy))
        rows, places, chances = zip(
            *((k, a, p) for k, drawn in enumerate(lotteries) for a, p in drawn), strict=True
        )
        listed = [np.array(items, np.int64) for items in assortments]
        return cls(listed, csr_array((chances, (rows, places))), own)

    def showings(self, crowd: Crowd, visits: Floats) -> tuple[Showings, Ints, Ints, Floats]:
        """What each kind of visitor is offered, as one total.

        A cell is a lottery with a kind of visitor. Also returns each situation's cell, each
        showing's cell, and its chance there.
        """
        kinds = len(crowd.shares)
        cells, of_situation = np.unique(
            self.lotteries * kinds + crowd.of_situation, return_inverse=True
        )
        drawn = self.chances[cells // kinds].tocoo()
        cell, which = drawn.row.astype(np.int64), drawn.col.astype(np.int64)
        weights = (np.bincount(of_situation, visits) / visits.sum())[cell] * drawn.data
        showings = Showings(self.assortments, which, cells[cell] % kinds, weights, 0 * which)
        return showings, of_situation, cell, drawn.data
