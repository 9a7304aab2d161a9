"""`Shelf`: today's catalogue and rules, laid over every item that a seller has known."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from mnl_gym.decisions.rules import shop_rules
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.items import Items
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.spelling import match
from mnl_gym.model.arrays import Bools, Floats, Ints


class Shelf:
    """Items are numbered as in `log`, which also has those that are no longer sold.

    Args:
        versions: the catalogues so far, today's last.
        log: of the offers from them.
        rules: the keywords of `shop_rules`.
    """

    def __init__(self, versions: Sequence[Items], log: ChoiceLog, rules: dict[str, Any]) -> None:
        self._versions, today, count = list(versions), versions[-1], len(log.items)
        self._numbers = [match(each.labels, log.items) for each in versions]
        self._features = {len(versions) - 1: today.features}
        listed, self.outside = self._numbers[-1], log.data.outside
        self.features, self.revenues = log.features.copy(), np.zeros(count)
        self.features[listed], self.revenues[listed] = today.features, today.revenues
        self.places = np.full(count, -1)  #: each item's row in today's catalogue
        self.places[listed] = np.arange(len(listed))

        self.known = Catalogue(log.items, self.features, self.revenues, np.arange(count), {})
        for column in today.groups:
            groups: dict[int, Hashable] = {}
            for each, numbers in zip(versions, self._numbers, strict=True):
                groups.update(zip(numbers.tolist(), each.groups[column], strict=True))
            self.known.groups[column] = [groups.get(k, "") for k in range(count)]
            most = rules["at_most"][column]
            if len(versions) > 1 and isinstance(most, dict):  # a value that it names may be gone
                there = match(list(most), list(set(groups.values()))) >= 0
                rules = rules | {"at_most": {column: dict(compress(most.items(), there))}}
        self.rules = shop_rules(self.known, **rules)
        if not self.rules.quick:
            raise ValueError(
                "these rules are too slow to solve for each visitor: at_most can name one column, "
                "and does not go with min_items"
            )
        if self.rules.best(np.zeros(count), self.revenues, 0.0) is None:
            raise ValueError("no offer keeps must_include, exclude, min_items and at_most together")
        self._allowed = np.zeros(count, np.bool_)
        self._allowed[np.append(self.rules.forced, self.rules.free)] = True
        self._allowed &= self.places >= 0
        self._in_stock = self._allowed & ~np.isin(self.places, today.unavailable)
        self._number = {label: k for k, label in enumerate(log.items)}

    @property
    def grouping(self) -> dict[str, Any]:
        """The rule `at_most`, as keywords of a `Problem`."""
        if (sums := self.rules.sums) is None or sums.groups is None:
            return {}
        limits = np.minimum(sums.high, len(self.revenues)).astype(int).tolist()
        return {"groups": tuple(sums.groups.tolist()), "group_limit": dict(enumerate(limits))}

    def on_sale(self, available: Iterable[Hashable] | None) -> Bools:
        """Which items can be offered, if those with these labels are in stock."""
        if available is None:
            return self._in_stock
        is_list = isinstance(available, Iterable) and not isinstance(available, str | Mapping)
        labels = list(available) if is_list else []
        if not is_list or (labels and isinstance(labels[0], bool | np.bool_)):
            raise ValueError("available must list the labels of the items that are in stock")
        mask = np.zeros(len(self._allowed), np.bool_)
        try:
            mask[[self._number[label] for label in labels]] = True
        except (KeyError, TypeError):  # another spelling, or a mistake
            mask[self.known.find("available", labels)] = True
        return mask & self._allowed

    def best(self, on_sale: Bools, utilities: Floats) -> Ints:
        """The best offer. `must_include` and `min_items` hold as far as stock allows."""
        r = self.rules
        forced, free = r.forced[on_sale[r.forced]], r.free[on_sale[r.free]]
        least = min(r.least, len(forced) + (len(free) if r.sums is None else 0))
        rules = replace(r, forced=forced, free=free, least=least)
        offer = rules.best(utilities, self.revenues, self.outside)
        assert offer is not None  # these rules ask no more than those that were checked
        return offer

    def as_shown(self, version: int, places: Ints) -> tuple[Ints, Floats]:
        """The numbers and features of these rows of a catalogue, in today's terms."""
        if version not in self._features:
            self._features[version] = (
                self._versions[version].under(self._versions[-1].design).features
            )
        return self._numbers[version][places], self._features[version][places]
