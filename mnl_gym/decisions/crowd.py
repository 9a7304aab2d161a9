"""The log's visitors and slots, and the features that any item would have with them."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from mnl_gym.decisions.constraints import Rules
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.defaults import defaults
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.traits import Traits
from mnl_gym.model.arrays import Bools, Floats, Ints


class Crowd:
    """The kinds of visitor in a log. A trait that the catalogue states is not averaged over.

    Args:
        log: whose visitors these are.
        shelf: the items that they may be offered.
        kept: `(d,)` the features that count; the others are made zero.
        largest: the most items in an offer.
        most: the most kinds of visitor. Past that, a visitor stands for others who are alike.
    """

    def __init__(
        self, log: ChoiceLog, shelf: Catalogue, kept: Bools, largest: int, most: int
    ) -> None:
        self.shelf, self._log, self._kept, self._largest = shelf, log, kept, largest
        found = defaults(log)
        self.traits = tuple(name for name in found.traits if name not in shelf.stated)
        slot = None if found.slot in shelf.stated else found.slot
        self._traits = Traits(log, Design.of(log), self.traits, slot, found.slots)
        self._values, self.shares, self.of_situation = self._traits.visitors(most)
        if not self.shares.all():  # a visit without weight is given to the commonest kind
            live = self.shares > 0
            places = np.where(live, live.cumsum() - 1, self.shares[live].argmax())
            self._values = {name: column[live] for name, column in self._values.items()}
            self.shares, self.of_situation = self.shares[live], places[self.of_situation]
        whole = len(self.shares) < most / 2
        #: The independent visitors that the average is worth.
        self.size = float(log.data.visits.sum() ** 2 / (log.data.visits @ log.data.visits))
        self.size = self.size if whole else min(self.size, len(self.shares))
        #: The slot column's value at each place of an offer; empty if there are no slots.
        self.slots: list[Any] = []
        self.notes = []
        if self.traits:
            self.notes.append(f"Figures are averages over the logged {', '.join(self.traits)}.")
        if slot is not None:
            # A value that only one place has, such as "featured", comes before a shared one.
            values = sorted(found.slots, key=found.slots.count)
            count = max(min(largest, len(shelf.labels)), 1)
            self.slots = (values + values[-1:] * count)[:count]
            if count > len(values):
                self.notes.append(f"Places past the log's last count as {slot} {values[-1]}.")

    @property
    def columns(self) -> list[str]:
        """The columns that do not describe an item."""
        return [*self.traits, *filter(None, [self._traits.slot])]

    @property
    def places(self) -> int:
        """The places that an item's utility can depend on."""
        return len(self.slots) or 1

    def reduced(self, most: int) -> Self:
        """With at most so many kinds of visitor; this very crowd, if it has no more."""
        if len(self.shares) <= most:
            return self
        return type(self)(self._log, self.shelf, self._kept, self._largest, most)

    def seated(self, rules: Rules) -> Rules:
        """The same rules, with a slot to be found for each item if there are slots."""
        if not self.slots:
            return rules
        seats = np.ones((len(self.shelf.labels), self.places), np.bool_)
        return replace(rules, seats=seats, most=min(rules.most, self.places))

    def features(self, items: Ints, who: Ints, places: Ints) -> Floats:
        """`(R, d)` of the item `items[k]`, for the visitor `who[k]`, at the place `places[k]`."""
        if not (self.columns and len(items)):
            return self.shelf.features[items] * self._kept
        slots = np.array(self.slots, object).take(places, mode="clip") if self.slots else None
        return self._traits.rows(self.shelf.values, items, self._values, who, slots) * self._kept

    def average_item(self) -> Floats:
        """`(kinds, d)` each visitor's features, averaged over the items that the log shows most."""
        kinds, shown = len(self.shares), self._log.times_shown
        if not self.traits:
            return np.zeros((kinds, len(self._kept)))
        leading = np.argsort(-shown, kind="stable")[:20]
        who, at = np.divmod(np.arange(kinds * len(leading)), len(leading))
        rows = self._traits.rows(defaults(self._log).values, leading[at], self._values, who)
        weights = shown[leading] / shown[leading].sum()
        return np.asarray(weights @ rows.reshape(kinds, len(leading), -1) * self._kept)
