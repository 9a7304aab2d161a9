"""Results as text: the table that the terminal, the page and LaTeX share, and CSV."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mnl_gym.experiments.notation import printable, spell
from mnl_gym.experiments.results import Results, Row, Standing
from mnl_gym.experiments.statistics import METHOD, Interval

MERITS = {"regret": "Total regret", "gap": "Final gap"}

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", "×": r"$\times$", "µ": r"$\mu$"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
)


class Scoreboard(NamedTuple):
    """One scenario, best agent first. Every string is printable, but none is escaped."""

    title: str
    header: list[str]
    lines: list[list[str]]
    notes: list[str]


def tables(results: Results) -> list[Scoreboard]:
    return [_table(by_rank(group)) for group in results.standings()]


def by_rank(group: list[Standing]) -> list[Standing]:
    """The ranked, then the unranked, then those with no figures."""
    return sorted(group, key=lambda standing: (standing.score is None, standing.rank or math.inf))


def name_of(row: Row) -> str:
    return printable(row.label) + (" (knows the truth)" if row.needs_truth else "")


def method(results: Results) -> str:
    """The seeds, the intervals' method and the versions."""
    seeds = results.seeds
    in_order = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[0] + len(seeds)))
    listed = f"{seeds[0]} to {seeds[-1]}" if in_order else ", ".join(map(str, seeds))
    intervals = f"± marks {METHOD}" if len(seeds) > 1 else "One seed gives no interval"
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    return printable(f"Seeds: {listed}. {intervals}. Versions: {versions}.")


def duration(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{number(seconds / size)} {unit}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{number(100 * share)}%"


def number(value: float, interval: Interval | None = None) -> str:
    """Three significant digits, and the interval's half-width to the same place."""
    half = (interval[1] - interval[0]) / 2 if interval else 0.0
    size = max(abs(value), half)
    if size == 0:
        return "0"
    form = ".2e" if size < 1e-6 else f",.{max(0, 2 - math.floor(math.log10(size)))}f"
    return f"{value:{form}} ± {half:{form}}" if interval else f"{value:{form}}"


def latex(results: Results) -> str:
    """A `tabular` for each scenario, which needs no package."""

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    parts = [f"% {method(results)}"]
    for table in tables(results):
        parts += [
            r"\begin{tabular}{rlrrrrr}",
            rf"\multicolumn{{7}}{{l}}{{{table.title.translate(_LATEX)}}} \\",
            *(r"\hline", line(table.header), r"\hline", *map(line, table.lines), r"\hline"),
            r"\end{tabular}",
            "",
        ]
    return "\n".join(parts)


def summary_csv(results: Results) -> str:
    """The rows of `Results.to_json`, with intervals as two columns."""
    records = []
    for row in results.to_json()["rows"]:
        record = row | {key: spell(row[key]) for key in ("settings", "options")}
        record["seeds"] = len(record.pop("runs"))
        record["reason"] = last_line(row["reason"])
        for key in ("interval", "score_interval", "difference_interval"):
            stem = key.removesuffix("interval") or "regret_"
            record[f"{stem}low"], record[f"{stem}high"] = record.pop(key) or (None, None)
        records.append(record)
    return _csv(records)


def runs_csv(results: Results) -> str:
    measures = results.measures
    return _csv(
        {"env": row.env, "settings": spell(row.settings), "batch": row.batch, "label": row.label}
        | {"seed": seed, "status": outcome.status}
        | {name: outcome.measures.get(name) for name in measures}
        | {"exact": outcome.exact if outcome.status == "ok" else None}
        for row in results.rows
        for seed, outcome in sorted(row.outcomes.items())
    )


def last_line(reason: str) -> str:
    return printable(reason.strip().rpartition("\n")[2])


def _table(group: list[Standing]) -> Scoreboard:
    first = group[0].row
    header = [
        "Rank",
        "Agent",
        MERITS[first.merit],
        "Behind the best",
        "Loss",
        "Late loss",
        "Time a round",
    ]
    lines, notes = [], []
    unserved: dict[str, list[str]] = {}
    for standing in group:
        row = standing.row
        if standing.score is None:
            lines.append(["", name_of(row), row.status, "", "", "", ""])
            unserved.setdefault(f"{row.status}: {last_line(row.reason)}", []).append(name_of(row))
            continue
        behind = ""
        if standing.difference is not None and standing.rank != 1:
            behind = number(standing.difference, standing.difference_interval)
        lines.append(
            [
                f"{standing.rank or '–'}{'*' if behind and standing.tied else ''}",
                name_of(row),
                number(standing.score, standing.score_interval),
                behind,
                percent(row.loss),
                percent(row.late_loss),
                duration(row.values("seconds_per_round").mean()),
            ]
        )
    if any(line[0].endswith("*") for line in lines):
        notes.append("* The paired difference from the best has an interval that includes zero.")
    if not all(standing.row.exact for standing in group):
        notes.append(
            "Not ranked: scores are against a model fitted to this log, which favours the plain "
            "estimate."
        )
    notes += [f"{', '.join(names)}: {why}" for why, names in unserved.items()]
    return Scoreboard(printable(first.scenario), header, lines, notes)


def _csv(records: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for index, record in enumerate(records):
        if index == 0:
            writer.writerow(record)
        writer.writerow(map(_inert, record.values()))
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless it follows an apostrophe."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
