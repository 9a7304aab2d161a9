"""From the rules that a user states to `Rules`."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from mnl_gym.decisions.constraints import Rules, Sums
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.reading.spelling import match
from mnl_gym.logs.text import some_labels
from mnl_gym.model.arrays import Bools, Ints, positive, whole
from mnl_gym.model.rules import number_labels

Labels = Iterable[Hashable]
#: By column: one number for each of its values, or a mapping from some values to their numbers.
Counts = Mapping[str, int | Mapping[Any, int]]
Budget = Mapping[str, float]


def rule_columns(
    at_most: Counts | None = None, at_least: Counts | None = None, budget: Budget | None = None
) -> dict[str, Any]:
    """The keywords with which `Catalogue.of` reads the columns that these rules name."""
    for name, rule in {"at_most": at_most, "at_least": at_least, "budget": budget}.items():
        if not (rule is None or (isinstance(rule, Mapping) and all(type(c) is str for c in rule))):
            raise ValueError(f"{name} must map columns' names to numbers, as in {{'brand': 2}}")
    return {"groups": [*(at_most or ()), *(at_least or ())], "amounts": [*(budget or ())]}


def shop_rules(
    shelf: Catalogue,
    capacity: int,
    *,
    must_include: Labels = (),
    exclude: Labels = (),
    min_items: int = 0,
    at_most: Counts | None = None,
    at_least: Counts | None = None,
    budget: Budget | None = None,
) -> Rules:
    """The rules that `recommend` documents, over a catalogue that has their columns."""
    most, least = whole("capacity", capacity), whole("min_items", min_items, 0)
    forced = shelf.find("must_include", must_include)
    banned = shelf.find("exclude", exclude, modelled=False)
    if len(both := np.intersect1d(forced, banned)):
        raise ValueError(f"must_include and exclude both name {shelf.named(both)!r}")
    if len(gone := np.intersect1d(forced, shelf.unavailable)):
        raise ValueError(f"must_include names {shelf.named(gone)!r}, which is not available")
    if len(forced) > most:
        raise ValueError(f"must_include names {len(forced)} items, but capacity is {most}")
    if least > most:
        raise ValueError(f"min_items is {least}, but capacity is {most}")
    closed = [*forced, *banned, *shelf.unknown, *shelf.unavailable]
    free = np.setdiff1d(np.arange(len(shelf.labels)), closed)
    return Rules(
        forced, free, least, most, _sums(shelf, at_most or {}, at_least or {}, budget or {})
    )


def shown_only(rules: Rules, shelf: Catalogue, shown: Bools) -> Rules:
    """The same rules without the free items that the log never showed, if some offer keeps them."""
    if not (shown.any() or len(rules.forced)):
        raise ValueError(
            "no item of the catalogue is shown in the log; do both name them alike? The "
            f"catalogue has {some_labels(shelf.labels)}"
        )
    known, count = rules.only(shown), len(shelf.labels)
    if (usable := len(known.forced) + len(known.free)) < max(rules.least, 1):
        raise ValueError(
            f"min_items needs {max(rules.least, 1)} items, but only {usable} of the catalogue's "
            "are both allowed and shown in the log; must_include can add a new one"
        )
    if rules.sums is not None and known.best(np.zeros(count), np.ones(count), 0.0) is None:
        raise ValueError(
            f"no offer of {rules.least} to {rules.most} items keeps at_most, at_least and budget "
            "together with the other rules, using items that are allowed and shown in the log"
        )
    return known


def _sums(shelf: Catalogue, at_most: Counts, at_least: Counts, budget: Budget) -> Sums | None:
    low: list[float] = []
    rows, high, groups = [], [], None
    for name, rule in (("at_most", at_most), ("at_least", at_least)):
        for column, numbers in rule.items():
            groups, counts = _counts(f"{name}[{column!r}]", shelf.groups[column], numbers)
            rows.append(sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))))
            for count in counts:
                low.append(0 if name == "at_most" or count is None else count)
                high.append(np.inf if name == "at_least" or count is None else count)
    for column, cap in budget.items():
        rows.append(sparse.csr_array(shelf.amounts[column][None]))
        low.append(-np.inf)
        high.append(positive(f"budget[{column!r}]", cap, or_zero=True))
    if not rows:
        return None
    disjoint = groups if len(rows) == len(at_most) == 1 else None
    return Sums(sparse.vstack(rows, format="csr"), np.array(low), np.array(high, float), disjoint)


def _counts(
    name: str, column: list[Hashable], numbers: int | Mapping[Any, int]
) -> tuple[Ints, list[int | None]]:
    """Each item's group, and the number for each group that has one."""
    groups, values = number_labels(name, column)
    if not isinstance(numbers, Mapping):
        return groups, [whole(name, numbers, 0)] * len(values)
    counts: list[int | None] = [None] * len(values)
    for (value, number), at in zip(numbers.items(), match(list(numbers), values), strict=True):
        if at < 0:
            raise ValueError(f"{name} names {value!r}, but the items have {some_labels(values)}")
        counts[at] = whole(name, number, 0)
    return groups, counts
