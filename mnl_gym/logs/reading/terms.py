"""A user's formula, parsed and checked."""

import ast
import keyword
import re
from collections.abc import Collection, Sequence

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from formulaic.utils.code import sanitize_variable_names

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
        self.uses: dict[str, set[str]] = {}  #: the columns of each factor
        self.stateful: list[Factor] = []
        try:
            parsed = Formula(_WORDS.sub(self._alias, formula))
            if not isinstance(parsed, SimpleFormula):
                raise ValueError("features takes only a formula's right side, with no ~ or |")
            self.formula = parsed
            for factor in {f.expr: f for term in parsed for f in term.factors}.values():
                if factor.eval_method is Factor.EvalMethod.LOOKUP:
                    self.categories[factor.expr] = column = self.spelt(factor.expr)
                    self.variables[column], self.uses[factor.expr] = False, {column}
                elif factor.eval_method is Factor.EvalMethod.PYTHON:
                    self._inspect(factor)
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"cannot read the formula {formula!r}: {brief(error)}") from None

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

    def main_effects(self, traits: Collection[str]) -> list[Term]:
        """For each interaction of some `traits` with other columns, the traits' own term."""
        found = []
        for term in self.formula:
            own = [f for f in term.factors if self.uses.get(f.expr, {""}) <= set(traits)]
            if 0 < len(own) < len(term.factors):
                found.append(Term(own))
        return list(dict.fromkeys(found))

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
        uses = self.uses[factor.expr] = set()
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name):
                self.variables[column := aliases.get(node.id, node.id)] = False
                self.computed.add(column)
                uses.add(column)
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
                    uses.add(column)
                    arguments = [a for a in arguments[1:] if ast.unparse(a) not in _FUNCTIONS]
                pending += arguments
            elif isinstance(node, _SYNTAX):
                pending += ast.iter_child_nodes(node)
            else:
                raise ValueError(
                    f"{factor.expr!r} is not allowed in a formula, which may use arithmetic, "
                    f"comparisons, `quoted names` and {', '.join(sorted(_FUNCTIONS))}"
                )


def brief(error: Exception) -> str:
    return str(error).partition("\n")[0]
