"""One LaTeX table of agents by tasks."""

import unicodedata
from collections.abc import Sequence
from math import ceil

from mnl_gym.experiments.ranking import Standing
from mnl_gym.experiments.report.names import SCORES, scenario_titles, split_math
from mnl_gym.experiments.report.tables import digits, method
from mnl_gym.experiments.results import Results

#: More tasks than this would not fit across a page, so they continue in a block below.
_ACROSS = 4

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", "×": r"$\times$", "µ": r"$\mu$"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    | {c: f"$\\{name.title() if c.isupper() else name}$" for c, name in _GREEK.items()}
)


def latex_table(
    results: Results,
    *,
    score: str | None = None,
    titles: Sequence[str] | None = None,
    math: bool = False,
) -> str:
    """A `tabular` of agents by tasks, with each winner in bold and its ties underlined.

    It needs no package. A cell has the mean, and how far its 95% interval reaches each way.

    Args:
        results: from `compare` or `Results.load`.
        score: "regret", "late_regret", "gap", "loss" or "late_loss". By default it is regret, and
            the final gap in a replay.
        titles: a heading for each scenario, in order.
        math: whether `$...$` in labels and titles is mathematics.
    """
    if score is not None and score not in SCORES:
        raise ValueError(f"score must be one of {', '.join(SCORES)}, not {score!r}")

    def escape(text: str) -> str:
        parts = split_math(text, math)
        return "".join(p if k % 2 else p.translate(_ESCAPES) for k, p in enumerate(parts))

    groups = results.standings(score)
    heads = [
        r"\shortstack[r]{\strut "
        + escape(title).replace(", ", r"\\\strut ", 0 if math else -1)
        + "}"
        for title in scenario_titles([group[0].row for group in groups], titles)
    ]
    in_percent = score in ("loss", "late_loss")
    across = ceil(len(groups) / ceil(len(groups) / _ACROSS))
    lines = []
    for start in range(0, len(groups), across):
        block = slice(start, start + across)
        lines += [r"\hline", _line(["Agent", *heads[block]], across), r"\hline"]
        for own in zip(*groups[block], strict=True):
            cells = [_cell(standing, 100 if in_percent else 1) for standing in own]
            lines.append(_line([escape(own[0].row.label), *cells], across))
    shown = " or ".join(dict.fromkeys(SCORES[score or group[0].row.merit] for group in groups))
    return "\n".join(
        [
            f"% {shown}{', in percent' * in_percent}. Bold: the lowest mean.",
            "% Underlined: its paired difference from the lowest has an interval that includes 0.",
            f"% {method(results)}",
            r"{\renewcommand{\arraystretch}{1.25}%",
            rf"\begin{{tabular}}{{l{'r' * across}}}",
            *lines,
            r"\hline",
            "\\end{tabular}}\n",
        ]
    )


def _line(cells: list[str], across: int) -> str:
    return " & ".join(cells + [""] * (across + 1 - len(cells))) + r" \\"


def _cell(standing: Standing, factor: float) -> str:
    if standing.score is None:
        return "--" if standing.row.status in ("ok", "n/a") else standing.row.status

    def written(value: float) -> str:
        return f"{factor * value:{form}}".replace(",", "{,}")

    form = digits(factor * standing.score)
    mean = written(standing.score)
    if standing.rank == 1:
        mean = rf"\mathbf{{{mean}}}"
    elif standing.tied:
        mean = rf"\underline{{{mean}}}"
    low, high = standing.score_interval or (0.0, 0.0)
    if low == high:
        return f"${mean}$"
    return f"${mean}^{{+{written(high - standing.score)}}}_{{-{written(standing.score - low)}}}$"
