"""What one cell of a user's table means: a number, a yes or no, or a label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from decimal import Decimal
from numbers import Real

import numpy as np

_FLAGS = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0}
_BLANKS = {"", "-", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none"}
#: What spreadsheets show for a failed formula, in their several languages.
ERROR = re.compile(
    r"#([¡¿]?[A-ZÀ-ÝА-Я][A-ZÀ-ÝА-Я/0_]+[!?]|N/[ABD]|NV|Н/Д|GETTING_DATA|#{2,})|Err:\d{3}"
)
CURRENCY = re.compile(r"[$€£¥₹]")
_NUMBER = {
    mark: re.compile(
        rf"([+-]?) ?([1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+|(?=[{mark}]\d))"
        rf"(?:[{mark}](\d*))?([eE][+-]?\d+)? ?(%?)"
    )
    for mark, group in (".,", ",.")
}
#: Anything that a person might have meant as a quantity: "3,99", "(12)", "4 kg", "R$ 2.50".
_QUANTITY = re.compile(
    r"([A-Z]{3} |\w{1,2}[$€£] ?)?\W*\d[\d.,'’\s]*([eE][+-]?\d+)?\W*[^\W\d]{0,3}\W*"
    r"|\D{0,4}\d+[.,]\d+\D{0,10}"
)


def text(value: object) -> str:
    """A label in the form by which labels are matched: 16, 16.0 and " 16" are all "16"."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):  # as some databases write text to Parquet
        value = value.decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", str(value).replace("\xa0", " ").replace("\0", "").strip())


def fold(name: object) -> str:
    """A column's name without its case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", text(name)).casefold()


def number(value: object, mark: str) -> float:
    """The number in a cell whose decimal mark is `mark`; yes is 1 and no is 0. Otherwise NaN."""
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    cell = " ".join(CURRENCY.sub("", str(value), 1).replace("−", "-").replace("．", ".").split())
    if not (match := _NUMBER[mark].fullmatch(cell)):
        return _FLAGS.get(cell.casefold(), math.nan)
    sign, digits, fraction, exponent, percent = match.groups("")
    digits = re.sub(r"\D", "", digits)
    return float(f"{sign}0{digits}.{fraction}{exponent}") / (100 if percent else 1)


def decimal_mark(
    cells: Iterable[tuple[str, object]], doubt_points: bool = False, default: str | None = None
) -> str | None:
    """The decimal mark that some (column, cell) pairs call for, or `default` if either would do.

    With no default, "1,234" alone is refused. So is "1.234" beside "950", or if there is other
    reason to `doubt_points`.
    """
    votes: Counter[str] = Counter()
    unsure: dict[tuple[str, bool], str] = {}
    below_1000 = set()
    for column, cell in cells:
        if not isinstance(cell, str):
            continue
        if "," in cell or "." in cell:
            fits = [mark for mark in ".," if not math.isnan(number(cell, mark))]
            if len(fits) == 1:
                votes[fits[0]] += 1
            elif fits:
                unsure.setdefault((column, "," in cell), cell)
        elif column not in below_1000 and 10 <= number(cell, ".") < 1000:
            below_1000.add(column)
    if votes or default:
        return votes.most_common(1)[0][0] if votes else default
    for (column, has_comma), cell in unsure.items():
        if has_comma or doubt_points or column in below_1000:
            raise ValueError(
                f"column {column!r} holds {cell!r}, which could have a decimal mark or a thousands "
                "separator; give decimal='.' or decimal=',' (--decimal)"
            )
    return None


def are_quantities(values: Iterable[object]) -> bool:
    """Whether a column with these distinct values was meant to hold numbers.

    Half of them are enough, so that a few spoiled cells are reported and do not quietly turn a
    price into categories.
    """
    cells = [cell for cell in map(text, values) if cell.casefold() not in _BLANKS]
    if (words := set(map(str.casefold, cells))) <= _FLAGS.keys():
        return not (words & {"y", "n"} and words & {"t", "f"})  # F, T and Y are fare classes
    return 2 * sum(bool(_QUANTITY.fullmatch(cell[:40])) for cell in cells) >= len(cells)


def as_labels(values: list[object], from_text: bool, mark: str) -> list[Hashable]:
    """A column's distinct values, all as numbers if that loses nothing, or else all as text."""
    cells = [text(value) for value in values]
    if not from_text:
        if not all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
            return list(cells)
        return [int(cell) if cell.lstrip("-").isdigit() else float(cell) for cell in cells]
    plain = [re.sub(r"\.0$", "", cell.replace(mark, ".")) for cell in cells]
    if all(re.fullmatch(r"(0|-?[1-9]\d{0,14})|-?(0|[1-9]\d*)\.\d*[1-9]", cell) for cell in plain):
        parsed: list[Hashable] = [float(cell) if "." in cell else int(cell) for cell in plain]
        if list(map(str, parsed)) == plain:
            return parsed
    return list(cells)
