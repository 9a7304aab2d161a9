"""`Book`: the offers made, their outcomes, and which of those are ready to be learned from."""

import heapq
import warnings
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from mnl_gym.model.arrays import Ints

#: An id is the offer's number, and then a stamp of six digits. A seller restored from an older file
#: counts on from where that file stopped, and takes a new stamp to tell lost offers from its own.
STAMPS = 1_000_000
#: No-purchases wait for at most this many offers for a later sale to be recorded.
PATIENCE = 500
NOTHING, UNANSWERED = -1, -2


class Entry(NamedTuple):
    """One offer."""

    id: int
    version: int  #: of the catalogue
    places: Ints  #: its items' rows in that catalogue
    slot: int  #: of the item bought, or `NOTHING` or `UNANSWERED`


class Book:
    """Outcomes are released in the order of their offers, whatever order they come in.

    Sales are often recorded at once and no-purchases at night. Taken as they came, they would look
    like a rush and then a slump. So an outcome waits for the unanswered offers before it, until
    both a sale and a no-purchase have overtaken them.
    """

    def __init__(
        self, max_unanswered: int, stamp: int, made: int = 0, entries: Iterable[Entry] = ()
    ) -> None:
        self.max_unanswered, self._stamp, self.made = max_unanswered, stamp % STAMPS, made
        self._unanswered: OrderedDict[int, Entry] = OrderedDict()
        self._answered: dict[int, Entry] = {}
        self._held: list[int] = []  # a heap of the answered ids that were not yet released
        self._last_sale = self._last_nothing = 0
        for entry in entries:
            self._unanswered[entry.id] = entry
            if entry.slot != UNANSWERED:
                self.answer(entry.id, entry.slot)

    def add(self, version: int, places: Ints) -> int:
        """Note a new offer, and return its id. Past the limit, the oldest unanswered one goes."""
        self.made += 1
        id_ = self.made * STAMPS + self._stamp
        self._unanswered[id_] = Entry(id_, version, places, UNANSWERED)
        if len(self._unanswered) > self.max_unanswered:
            self._unanswered.popitem(last=False)
        return id_

    def unanswered(self, id_: int) -> Entry:
        """The offer with this id, if it can still take an outcome."""
        if id_ in self._answered:
            raise ValueError(f"offer {id_} already has an outcome")
        if id_ not in self._unanswered:
            raise ValueError(
                f"unknown offer {id_}: this seller never made it, or dropped it as older than its "
                f"latest {self.max_unanswered:,} unanswered offers"
            )
        return self._unanswered[id_]

    def answer(self, id_: int, slot: int) -> None:
        entry = self._unanswered.pop(id_)
        self._answered[id_] = Entry(entry.id, entry.version, entry.places, slot)
        heapq.heappush(self._held, id_)
        if slot == NOTHING:
            self._last_nothing = max(self._last_nothing, id_)
        else:
            self._last_sale = max(self._last_sale, id_)

    def release(self) -> list[Entry]:
        """The outcomes that have become ready since the last call."""
        if len(self._held) >= 1_000 and not self._last_nothing:
            warnings.warn(
                "only sales have been recorded, and nothing can be learned from them until visits "
                "with no purchase are too: record(offer.id, None)",
                stacklevel=3,
            )
        last, entries = self._last_ready(), []
        while self._held and self._held[0] <= last:
            entries.append(self._answered[heapq.heappop(self._held)])
        return entries

    def ready(self) -> list[Entry]:
        """Every outcome that need not wait, whether or not it was released."""
        last = self._last_ready()
        return [entry for entry in self.answered() if entry.id <= last]

    def answered(self) -> list[Entry]:
        return [self._answered[id_] for id_ in sorted(self._answered)]

    def entries(self) -> list[Entry]:
        return [*self.answered(), *self._unanswered.values()]

    def _last_ready(self) -> int:
        first_unanswered = next(iter(self._unanswered), (self.made + 1) * STAMPS)
        sales_are_in = max(self._last_sale, self._last_nothing - PATIENCE * STAMPS)
        return max(first_unanswered, min(self._last_nothing, sales_are_in))
