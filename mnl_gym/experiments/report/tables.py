"""Results as text: the table that the terminal and the page share, and CSV."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mnl_gym.experiments.notation import spell
from mnl_gym.experiments.ranking import Standing
from mnl_gym.experiments.report.names import SCORES
from mnl_gym.experiments.results import Results
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.statistics import METHOD, Interval
from mnl_gym.logs.text import printable


class Scoreboard(NamedTuple):
    """One scenario, best agent first. Every string is printable, but none is escaped."""

    title: str
    header: list[str]
    lines: list[list[str]]
    notes: list[str]


def tables(results: Results) -> list[Scoreboard]:
    """One for each scenario, then one across them if several have a loss."""
    boards = [_table(by_rank(group)) for group in results.standings()]
    online = sum(not rows[0].replay for rows in results.scenarios())
    if online > 1 and (overall := results.overall()):
        boards.append(_overall(by_rank(overall), online))
    return boards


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
    intervals = f"Ranges are {METHOD}" if len(seeds) > 1 else "One seed gives no interval"
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    return printable(f"Seeds: {listed}. {intervals}. Versions: {versions}.")


def duration(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{number(seconds / size)} {unit}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{number(100 * share)}%"


def digits(value: float) -> str:
    """The format that gives three significant digits."""
    if value == 0:
        return ".0f"
    return ".2e" if abs(value) < 1e-6 else f",.{max(0, 2 - math.floor(math.log10(abs(value))))}f"


def number(value: float, interval: Interval | None = None) -> str:
    """Three significant digits, and the ends of the interval to the same place."""
    form = digits(value)
    if interval is None or interval[0] == interval[1]:
        return f"{value:{form}}"
    return f"{value:{form}} [{interval[0]:{form}}, {interval[1]:{form}}]"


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
    shares = {"Loss": "loss", "Late loss": "late_loss"}
    if any(standing.row.mean("dropped_share") for standing in group):
        shares["Dropped"] = "dropped_share"
    header = ["Rank", "Agent", SCORES[first.merit], "Behind the best", *shares, "Time a round"]
    lines = []
    unserved: dict[str, list[str]] = {}
    for standing in group:
        row = standing.row
        if standing.score is None:
            lines.append(["", name_of(row), row.status] + [""] * (len(header) - 3))
            unserved.setdefault(f"{row.status}: {last_line(row.reason)}", []).append(name_of(row))
            continue
        rest = [percent(row.mean(measure)) for measure in shares.values()]
        lines.append([*_ranked(standing), *rest, duration(row.values("seconds_per_round").mean())])
    notes = _tie_note(lines)
    if "Dropped" in shares:
        notes.append("Dropped: items asked for that were unavailable or past a group's limit.")
    if not all(standing.row.exact for standing in group):
        notes.append(
            "Not ranked: scores are against a model fitted to this log, which favours the plain "
            "estimate."
        )
    notes += [f"{', '.join(names)}: {why}" for why, names in unserved.items()]
    return Scoreboard(printable(first.scenario), header, lines, notes)


def _overall(group: list[Standing], scenarios: int) -> Scoreboard:
    lines = [_ranked(standing, 100) for standing in group]
    header = ["Rank", "Agent", "Mean loss (%)", "Behind the best"]
    note = (
        "Loss is the share of the best revenue that was lost. These agents served every scenario."
    )
    return Scoreboard(f"All {scenarios} online scenarios", header, lines, [*_tie_note(lines), note])


def _ranked(standing: Standing, factor: float = 1) -> list[str]:
    """The cells for the rank, the agent, its score and its difference from the best."""
    low, high = standing.score_interval or (0.0, 0.0)
    score = number(factor * (standing.score or 0.0), (factor * low, factor * high))
    behind = ""
    if standing.difference is not None and standing.rank != 1:
        behind = number(difference := factor * standing.difference)
        if standing.difference_interval:
            half = factor * standing.difference_interval[1] - difference
            form = digits(max(difference, half))
            behind = f"{difference:{form}} ± {half:{form}}"
    mark = "*" if behind and standing.tied else ""
    return [f"{standing.rank or '–'}{mark}", name_of(standing.row), score, behind]


def _tie_note(lines: list[list[str]]) -> list[str]:
    note = "* The paired difference from the best has an interval that includes zero."
    return [note] if any(line[0].endswith("*") for line in lines) else []


def _csv(records: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for index, record in enumerate(records):
        if index == 0:
            writer.writerow(map(_inert, record))
        writer.writerow(map(_inert, record.values()))
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless it follows an apostrophe."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
