"""From a formula and a table's columns to feature vectors, for the log and for new items."""

import ast
import json
import keyword
import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor
from formulaic.utils.code import sanitize_variable_names
from scipy.sparse import csr_array

from mnl_gym.logs.log import typical
from mnl_gym.logs.reading.cells import as_labels
from mnl_gym.logs.reading.table import Column, Table
from mnl_gym.model.arrays import Floats, Ints

#: The most terms in a model. A Newton step costs their square for every row.
MAX_TERMS = 500
#: The most numbers in a log's distinct feature vectors: 4 GB.
MAX_NUMBERS = 500_000_000

INTERCEPT = "Intercept"

_STATEFUL = {"center", "scale", "standardize", "poly", "bs", "cr"}
_NUMPY = ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "minimum", "maximum", "where")
_FUNCTIONS = {
    *_STATEFUL,
    *("C", "I", "log", "log2", "log10", "exp", "abs", "Treatment", "Sum"),
    *("contr.treatment", "contr.sum", "contr.helmert"),
    *(f"np.{name}" for name in _NUMPY),
}
_SYNTAX = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.List, ast.Tuple),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context),
)
#: A formula's strings, and its names of columns.
_WORDS = re.compile(
    r"""'[^']*'|"[^"]*"|`(?P<quoted>[^`]+)`"""
    r"|(?<![%.])\b(?!True\b|False\b|None\b)(?P<bare>[^\W\d]\w*)\b(?![(.])"
)


class Terms:
    """A parsed formula. It may hold arithmetic and `_FUNCTIONS` only, so it cannot run code."""

    def __init__(self, formula: str) -> None:
        self.text = formula
        self.aliases: dict[str, str] = {}  #: the column behind each stand-in for an awkward name
        self.variables: dict[str, bool] = {}  #: each column, and whether it is only inside C()
        self.categories: dict[str, str] = {}  #: the column of each factor that may be categorical
        self.computed: set[str] = set()  #: the columns that expressions use
        self.stateful: list[Factor] = []
        try:
            parsed = Formula(_WORDS.sub(self._alias, formula))
            if not isinstance(parsed, SimpleFormula):
                raise ValueError("features takes only a formula's right side, with no ~ or |")
            self.formula = parsed
            for factor in {f.expr: f for term in parsed for f in term.factors}.values():
                if factor.eval_method is Factor.EvalMethod.LOOKUP:
                    self.categories[factor.expr] = column = self.spelt(factor.expr)
                    self.variables[column] = False
                elif factor.eval_method is Factor.EvalMethod.PYTHON:
                    self._inspect(factor)
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"cannot read the formula {formula!r}: {_brief(error)}") from None

    @classmethod
    def of(cls, features: str | Sequence[str]) -> "Terms":
        if isinstance(features, str):
            return cls(features)
        if not features or not all(isinstance(name, str) for name in features):
            raise ValueError("features must be a formula or a list of columns' names")
        return cls(" + ".join(f"`{name}`" for name in features))

    def spelt(self, text: str) -> str:
        """`text` with the columns' own names in place of their aliases."""
        for alias, name in self.aliases.items():
            text = text.replace(alias, name)
        return text

    def _alias(self, word: re.Match[str]) -> str:
        """A stand-in for a name that Python would misread: class, m², or log beside log(x)."""
        name = word["quoted"] or word["bare"] or "_"
        legal = re.sub(r"[^\w']", "_", "_" + name).isidentifier() and not keyword.iskeyword(name)
        if legal and not re.search(rf"\b{re.escape(name)}[(.]", self.text):
            return word[0]
        self.aliases[alias := f"_{name.encode().hex()}_"] = name
        return alias

    def _inspect(self, factor: Factor) -> None:
        aliases = dict(self.aliases)
        tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases).strip(), mode="eval")
        pending: list[ast.AST] = [tree]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name):
                self.variables[column := aliases.get(node.id, node.id)] = False
                self.computed.add(column)
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in _FUNCTIONS:
                function, arguments = ast.unparse(node.func), [*node.args, *node.keywords]
                if function in _STATEFUL:
                    self.stateful.append(factor)
                if function == "C":
                    if node is not tree.body or not node.args or type(node.args[0]) is not ast.Name:
                        raise ValueError(f"in {factor.expr!r}, C must hold a column's name")
                    column = aliases.get(node.args[0].id, node.args[0].id)
                    self.variables.setdefault(column, True)
                    self.categories[factor.expr] = column
                    arguments = [a for a in arguments[1:] if ast.unparse(a) not in _FUNCTIONS]
                pending += arguments
            elif isinstance(node, _SYNTAX):
                pending += ast.iter_child_nodes(node)
            else:
                raise ValueError(
                    f"{factor.expr!r} is not allowed in a formula, which may use arithmetic, "
                    f"comparisons, `quoted names` and {', '.join(sorted(_FUNCTIONS))}"
                )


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

    def learn(self, terms: Terms, table: Table, items: Ints) -> tuple[dict[str, Column], list[str]]:
        """Note each column's kind, levels and typical values, where row k is the item `items[k]`.

        Returns the columns, and the names of those that differ between the rows of an item.
        """
        values: dict[str, Column] = {}
        for name, only_categories in terms.variables.items():
            is_id = [name] == self.item and name not in terms.computed  # even if it is a number
            if not (only_categories or is_id) and table.holds_numbers(name):
                values[name] = table.numbers(name, f". For categories, write C({name})")
                self.numeric.append(name)
                if any(terms.spelt(f) != c == name for f, c in terms.categories.items()):
                    self.levels[name] = as_labels(np.unique(values[name]).tolist(), False, ".")
            else:
                codes, self.levels[name] = table.labels(name)
                values[name] = pd.Categorical.from_codes(codes, pd.Index(self.levels[name]))
        self._check_size(terms)
        state: dict[str, Any] = {}
        for factor in terms.stateful:
            alone = ModelSpec(formula=Formula(f"0 + {{{factor.expr}}}"), na_action="ignore")
            state |= _evaluate(alone, terms, values).model_spec.transform_state
        self.state = json.dumps(state, default=lambda array: array.tolist())
        return values, [name for name in values if self._note_typical(name, values[name], items)]

    def catalogue(self, values: dict[str, list[Any]], count: int) -> Floats:
        """The feature vectors of `count` items, from a list of their values for each column."""
        columns = {
            name: np.array(column, np.float64)
            if name in self.numeric
            else pd.Categorical(column, categories=self.levels[name])
            for name, column in values.items()
        }
        return self.matrix(columns, count)[0]

    def matrix(self, values: dict[str, Column], count: int) -> tuple[Floats, tuple[str, ...]]:
        """The feature vectors of `count` rows, and the features' names."""
        terms = Terms(self.formula)
        spec = ModelSpec(
            formula=terms.formula,
            output="numpy",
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

        every = block(0, 1).model_spec.column_names
        kept = [k for k, name in enumerate(every) if name not in self.dropped]
        if not kept:
            raise ValueError(f"the formula {self.formula!r} leaves nothing to estimate")
        if len(kept) > MAX_TERMS or count * len(kept) > MAX_NUMBERS:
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
        return features, tuple(terms.spelt(every[k]) for k in kept)

    def _note_typical(self, name: str, column: Column, items: Ints) -> bool:
        """Note each item's median, or its commonest category, and say whether its rows differ."""
        if name not in self.levels:
            medians, differs = typical(column[:, None], items, int(items.max()) + 1)
            self.typical[name] = medians.ravel().tolist()
            return differs[0]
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

    def _check_size(self, terms: Terms) -> None:
        sizes = {f: len(levels) for f, levels in self._factor_levels(terms).items()}
        counts = [math.prod(sizes.get(f.expr, 2) - 1 for f in t.factors) for t in terms.formula]
        if sum(counts) > MAX_TERMS + 1 and sizes:
            widest = max(sizes, key=sizes.__getitem__)
            raise ValueError(
                f"the formula has at least {sum(counts):,} terms, and the limit is {MAX_TERMS}. "
                f"Column {terms.categories[widest]!r} has {sizes[widest]:,} values: is it an id?"
            )


def _evaluate(spec: ModelSpec, terms: Terms, values: dict[str, Column]) -> Any:
    values = {a: values[n] for a, n in terms.aliases.items() if n in values} | {
        name: column for name, column in values.items() if name not in terms.aliases.values()
    }
    try:
        with np.errstate(all="ignore"):  # the caller names any row that is not finite
            return spec.get_model_matrix(pd.DataFrame(values, copy=False), context={})
    except (FormulaicError, TypeError) as error:
        raise ValueError(f"cannot apply the formula: {_brief(error)}") from None


def _with_whole_keys(mapping: dict[str, Any]) -> dict[Any, Any]:
    return {int(key) if key.isdigit() else key: value for key, value in mapping.items()}


def _brief(error: Exception) -> str:
    return str(error).partition("\n")[0]
