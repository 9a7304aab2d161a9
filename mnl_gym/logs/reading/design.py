"""From a formula and a table's columns to feature vectors, for the log and for new items."""

import json
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor
from scipy.sparse import csr_array

from mnl_gym.logs.by_item import item_medians, varies
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.cells import as_labels, number
from mnl_gym.logs.reading.spelling import match
from mnl_gym.logs.reading.table import Column, Table, combine, firsts
from mnl_gym.logs.reading.terms import Terms, brief
from mnl_gym.logs.sparse import SPARSE_TERMS, dense
from mnl_gym.model.arrays import Bools, Floats, Ints

#: The most terms, other than those that are an item's own. A Newton step costs their square a row.
MAX_TERMS = 500
#: The most terms in all. Their Hessian takes 300 MB.
MAX_ITEM_TERMS = 6000
#: The most numbers in a log's distinct feature vectors: 4 GB.
MAX_NUMBERS = 500_000_000

INTERCEPT = "Intercept"


@dataclass
class Design:
    """How a log's columns became its features. It holds plain data, and is saved with the log."""

    formula: str
    item: list[str]  #: the columns that name an item
    revenue: str | None
    numeric: list[str] = field(default_factory=list)  #: the columns that hold numbers
    levels: dict[str, list[Any]] = field(default_factory=dict)  #: of each categorical column
    state: str = "{}"  #: what transforms such as `center` learned from the log, as JSON
    dropped: list[str] = field(default_factory=list)  #: an intercept that the model cannot have
    typical: dict[str, list[Any]] = field(default_factory=dict)  #: by column, each item's value
    encoding: str | None = None
    decimal: str | None = None
    available: str | None = None  #: the column that says whether a row could be bought
    #: In a log of purchases, the columns that are constant within each situation, and so cancel
    cancelled: list[str] = field(default_factory=list)
    #: By column outside the formula, each item's value; None where it is blank
    attributes: dict[str, list[Any]] = field(default_factory=dict)
    layout: dict[str, Any] = field(default_factory=dict)  #: the fields of the table's `Layout`

    @classmethod
    def of(cls, log: ChoiceLog) -> "Design":
        """A log's own. One from arrays has a column for each feature, with `item` and `revenue`."""
        return log.design or cls(
            f"0 + {Terms.of(log.names).text}",
            ["item"],
            "revenue",
            numeric=list(log.names),
            typical=dict(zip(log.names, log.features.T.tolist(), strict=True)),
        )

    def learn_kinds(self, terms: Terms, table: Table) -> dict[str, Column]:
        """Note which of the formula's columns hold numbers, and return every column."""
        values: dict[str, Column] = {}
        for name, only_categories in terms.variables.items():
            is_id = [name] == self.item and name not in terms.computed  # even if it is a number
            if not (only_categories or is_id) and table.holds_numbers(name):
                self.numeric.append(name)
            values[name] = self.cells(table, name)
        return values

    def learn_values(self, terms: Terms, values: dict[str, Column], items: Ints) -> list[str]:
        """Note the levels, and what transforms such as `center` need. Then as `learn_typical`."""
        for name, column in values.items():
            if name not in self.numeric:
                self.levels[name] = column.categories.tolist()
            elif any(terms.spelt(f) != c == name for f, c in terms.categories.items()):
                self.levels[name] = as_labels(np.unique(column).tolist(), False, ".")
        self._check_size(terms)
        state: dict[str, Any] = {}
        for factor in terms.stateful:
            alone = ModelSpec(formula=Formula(f"0 + {{{factor.expr}}}"), na_action="ignore")
            state |= _evaluate(alone, terms, values).model_spec.transform_state
        self.state = json.dumps(state, default=lambda array: array.tolist())
        return self.learn_typical(values, items)

    def learn_typical(self, values: dict[str, Column], items: Ints) -> list[str]:
        """Note each item's typical values, where row k is `items[k]`, and list what varies."""
        return [name for name in values if self._note_typical(name, values[name], items)]

    def cells(self, table: Table, name: str) -> Column:
        """A table's column as numbers, or as a `Categorical` of its own labels."""
        if name in self.numeric:
            return table.numbers(name, f". For categories, write C({name})")
        codes, labels = table.labels(name)
        return pd.Categorical.from_codes(codes, pd.Index(labels))

    def recoded(self, name: str, column: Column) -> tuple[Column, Bools]:
        """Another table's column in our terms, and the rows whose category is new to us."""
        codes, found = pd.factorize(column)
        if name not in self.levels:
            return np.array([number(v, ".") for v in found])[codes], np.zeros(len(codes), np.bool_)
        places = match(found.tolist(), self.levels[name])[codes]
        return self.typed(name, self.levels[name])[places], places < 0

    def extended(self, name: str, column: Column) -> Column:
        """As `recoded`, after adding the new categories to the end of the levels."""
        if (new := self.recoded(name, column)[1]).any():
            self.levels[name] = [*self.levels[name], *pd.unique(column[new]).tolist()]
        return self.recoded(name, column)[0]

    def typed(self, name: str, values: Any) -> Column:
        """Numbers or levels, as the column that `matrix` takes."""
        if name in self.numeric:
            return np.asarray(values, np.float64)
        return pd.Categorical(values, categories=self.levels[name])

    def packed(self, column: Column) -> Any:
        """A column as a plain array, for a log to keep."""
        return column.codes if isinstance(column, pd.Categorical) else column

    def unpacked(self, name: str, array: Any) -> Column:
        return array if name in self.numeric else self.typed(name, self.levels[name])[array]

    def catalogue(self, values: Mapping[str, Any], count: int) -> Floats:
        """The feature vectors of `count` items, from a list of their values for each column."""
        return dense(self.matrix({n: self.typed(n, v) for n, v in values.items()}, count)[0])

    def distinct_rows(self, values: dict[str, Column], count: int) -> tuple[Any, Ints, Ints]:
        """The features of `count` rows: the distinct vectors, each row's, and a row for each."""
        rows, first = distinct(values, count)
        return self.matrix({n: c[first] for n, c in values.items()}, len(first))[0], rows, first

    def matrix(self, values: dict[str, Column], count: int) -> tuple[Any, tuple[str, ...]]:
        """The feature vectors of `count` rows, and the features' names.

        They are a sparse array if the items' own terms take them past the limits for a dense one.
        """
        terms = Terms(self.formula)
        # With its main effect in the formula, `income:item` gets a base item, as it must.
        effects = terms.main_effects(self.cancelled)
        shared, own = self._counts(terms)
        spec = ModelSpec(
            formula=SimpleFormula(dict.fromkeys([*terms.formula, *effects])),
            output="sparse" if own > max(SPARSE_TERMS, shared) else "numpy",
            na_action="ignore",
            transform_state=json.loads(self.state, object_hook=_with_whole_keys),
            encoder_state={
                factor: (Factor.Kind.CATEGORICAL, {"categories": levels})
                for factor, levels in self._factor_levels(terms).items()
            },
        )

        def block(first: int, last: int) -> Any:
            part = {name: column[first:last] for name, column in values.items()}
            return _evaluate(spec, terms, part or {"": np.zeros(last - first)})

        trial = block(0, count if spec.output == "sparse" else 1)
        every, spans = trial.model_spec.column_names, trial.model_spec.term_indices
        unwanted = {*self.dropped, *(every[k] for term in effects for k in spans[term])}
        kept = [k for k, name in enumerate(every) if name not in unwanted]
        if not kept:
            raise ValueError(f"the formula {self.formula!r} leaves nothing to estimate")
        names = tuple(terms.spelt(every[k]) for k in kept)
        too_many = len(kept) > MAX_TERMS or count * len(kept) > MAX_NUMBERS
        if spec.output == "sparse":
            x = csr_array(trial.__wrapped__[:, kept], dtype=np.float64)
            return x if too_many else x.toarray(), names
        if too_many:
            raise ValueError(
                f"the formula has {len(kept):,} terms for {count:,} distinct rows; the limits are "
                f"{MAX_TERMS} terms and {MAX_NUMBERS:,} for their product"
            )
        features, step = np.empty((count, len(kept))), 2_000_000 // len(kept)
        for first in range(0, count, step):
            part = block(first, min(count, first + step))
            if part.model_spec.column_names != every:
                raise ValueError(f"an expression in {self.formula!r} gives text; use C(column)")
            features[first : first + step] = np.asarray(part)[:, kept]
        return features, names

    def _note_typical(self, name: str, column: Column, items: Ints) -> bool:
        """Note each item's median, or its commonest category, and say whether its rows differ."""
        if name not in self.levels:
            rows = (column[:, None], items, int(items.max()) + 1)
            self.typical[name] = item_medians(*rows).ravel().tolist()
            return varies(*rows)[0]
        levels = self.levels[name]
        counts = csr_array((np.ones(len(items)), (items, pd.Index(levels).get_indexer(column))))
        self.typical[name] = [levels[k] for k in counts.argmax(axis=1).ravel()]
        return bool(counts.nnz > counts.shape[0])

    def _factor_levels(self, terms: Terms) -> dict[str, list[Hashable]]:
        return {
            factor: self.levels[column]
            for factor, column in terms.categories.items()
            if terms.spelt(factor) != column or column not in self.numeric
        }

    def _counts(self, terms: Terms) -> tuple[int, int]:
        """At least how many terms all the items share, and how many are their own."""
        sizes = {f: len(levels) for f, levels in self._factor_levels(terms).items()}
        counts = [0, 0]
        for term in terms.formula:
            own = any(
                f.expr in sizes and terms.categories[f.expr] in self.item for f in term.factors
            )
            counts[own] += math.prod(sizes.get(f.expr, 2) - 1 for f in term.factors)
        return counts[0], counts[1]

    def _check_size(self, terms: Terms) -> None:
        shared, own = self._counts(terms)
        sizes = {terms.categories[f]: len(v) for f, v in self._factor_levels(terms).items()}
        if shared + own > MAX_ITEM_TERMS + 1 and own > shared:
            raise ValueError(
                f"the formula has at least {shared + own:,} terms, and the limit with terms for "
                f"each item is {MAX_ITEM_TERMS:,}"
            )
        if shared > MAX_TERMS + 1 and (others := sizes.keys() - set(self.item)):
            widest = max(others, key=sizes.__getitem__)
            raise ValueError(
                f"the formula has at least {shared:,} terms, and the limit is {MAX_TERMS}. "
                f"Column {widest!r} has {sizes[widest]:,} values: is it an id?"
            )


def distinct(values: dict[str, Column], count: int) -> tuple[Ints, Ints]:
    """Each row's index among the distinct rows, and where those are; unless few rows repeat."""
    rows = np.zeros(count, np.int64)
    for column in values.values():
        rows = combine([rows, pd.factorize(column)[0]], sort=False)
        if rows.max() > count // 2:
            rows = np.arange(count)
            return rows, rows
    return rows, firsts(rows)


def _evaluate(spec: ModelSpec, terms: Terms, values: dict[str, Column]) -> Any:
    values = {a: values[n] for a, n in terms.aliases.items() if n in values} | {
        name: column for name, column in values.items() if name not in terms.aliases.values()
    }
    try:
        with np.errstate(all="ignore"):  # the caller names any row that is not finite
            return spec.get_model_matrix(pd.DataFrame(values, copy=False), context={})
    except (FormulaicError, TypeError) as error:
        raise ValueError(f"cannot apply the formula: {brief(error)}") from None


def _with_whole_keys(mapping: dict[str, Any]) -> dict[Any, Any]:
    return {int(key) if key.isdigit() else key: value for key, value in mapping.items()}
