"""From a table in any layout to its offers: a row for each item that a situation showed."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mnl_gym.logs.reading import cells, layouts, situations
from mnl_gym.logs.reading.columns import Columns, given
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.files import TableLike, read_table
from mnl_gym.logs.reading.format import Format
from mnl_gym.logs.reading.situations import Situations
from mnl_gym.logs.reading.terms import Terms
from mnl_gym.logs.reading.wide_header import mapped_columns, wide_mapping


@dataclass
class Layout:
    """How a table says what was shown and bought. The fields are the arguments of `read_log`."""

    chosen: str
    situation: list[str]
    customer: list[str]
    weight: str | None
    propensity: str | None
    none: Hashable
    visitors: str | None
    split_baskets: bool
    wide: bool | Sequence[Hashable] | layouts.Wide
    shown: str | None
    events: bool = False  #: a view and its sale are two rows

    @property
    def by_visit(self) -> bool:
        """Whether a row is a whole visit."""
        return bool(self.wide) or self.shown is not None

    def saved(self) -> dict[str, Any]:
        """As plain data, once `unfold` has settled `wide`."""
        none = self.none
        parts = list(map(cells.text, none if isinstance(none, tuple | list) else [none]))
        wide = {
            cells.text(label): {n: c if isinstance(c, str) else float(c) for n, c in own.items()}
            for label, own in (self.wide.items() if isinstance(self.wide, Mapping) else ())
        }
        plain = None if none is None else parts if len(parts) > 1 else parts[0]
        return asdict(replace(self, wide=False)) | {"none": plain, "wide": wide or False}

    def unfold(
        self,
        source: TableLike,
        design: Design,
        form: Format,
        optional: Collection[str] = (),
        outcomes: bool = True,
    ) -> Situations:
        """Read a table and make it long. It may lack the `optional` columns."""
        terms, item, keys = Terms(design.formula), design.item, self.situation
        chosen, sources = self.chosen if outcomes else None, mapped_columns(self.wide)
        if self.by_visit:
            if self.visitors is not None or (self.wide and self.shown) or len(item) != 1:
                raise ValueError("wide and shown each stand alone, with one item and no visitors")
        elif not keys or not item:
            raise ValueError("give the situation and item columns, or else wide or shown")
        if chosen in terms.variables and not (self.by_visit and chosen in item):
            raise ValueError(f"column {chosen!r} is the outcome, so it cannot be a feature too")
        per_item = per_item_columns(design)
        categories = [
            name
            for name in per_item
            if terms.variables.get(name) or (name in design.levels and name not in design.numeric)
        ]
        named = [chosen, self.shown] if self.by_visit else item
        wanted = Columns(
            "the log",
            labels=given(*keys, *self.customer, *categories, *named),
            measures=given(
                chosen, *per_item, *sources, self.weight, self.propensity, self.visitors
            ),
            optional={*optional, *(per_item if self.wide else ()), *(keys if self.by_visit else ())}
            - {*sources},
            stems=per_item if self.wide and not isinstance(self.wide, Mapping) else (),
            item=() if self.by_visit or not outcomes else item,
            keys=keys,
        )
        table = read_table(source, wanted, form)
        if self.by_visit and keys and {*keys} <= table.columns.keys():
            twice = pd.Index(table.groups(keys)).duplicated()
            table.check(
                keys[0], twice, "the visit {} is repeated, but each row must be a whole visit"
            )
        if self.wide:
            self.wide = wide_mapping(table, wanted, self.wide, self.chosen, self.none)
            of_row, bought = layouts.unfold_wide(table, self.wide, item[0], self.chosen, self.none)
        elif self.shown is not None:
            of_row, bought = layouts.unfold_lists(
                table, self.shown, item[0], self.chosen, self.none
            )
        else:
            bought = np.zeros(len(table))
            if chosen is not None:
                bought = table.numbers(chosen, ", nor a yes or no", nonnegative=True)
            single = self.visitors is None and not self.split_baskets
            of_row = situations.number_situations(table, keys, item, bought, single)
            situations.refuse_totals(table, [*keys, *item], bought)
        return Situations(table, of_row, bought)


def per_item_columns(design: Design) -> list[str]:
    """The columns that a row of an offer needs, other than the item's own name."""
    names = given(*Terms(design.formula).variables, design.revenue, design.available)
    return [name for name in names if name not in design.item]
