"""The results of a sweep: a row for each agent in each scenario, with ranks and differences."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mnl_gym.experiments.notation import spell
from mnl_gym.experiments.outcome import MEASURES, Outcome
from mnl_gym.experiments.statistics import METHOD, Interval, estimate, paired_difference
from mnl_gym.experiments.storage.store import Store
from mnl_gym.model.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(kw_only=True)
class Row:
    """One agent in one scenario. A row has figures only once all its seeds have finished."""

    env: str
    settings: dict[str, Any]
    horizon: int
    batch: int = 1
    replay: bool
    agent: str
    options: dict[str, Any]
    label: str
    constants: str | None
    needs_truth: bool
    seeds: list[int] = field(repr=False)
    key: str = field(default="", repr=False)  #: names the stored runs
    outcomes: dict[int, Outcome] = field(default_factory=dict, repr=False)  #: by seed

    @property
    def name(self) -> str:
        """Of the task, or else of the environment."""
        return str(self.settings.get("task") or self.env)

    @property
    def place(self) -> tuple[str, str]:
        """Equal for the rows of one scenario, and for no others."""
        return self.env, self.scenario

    @property
    def scenario(self) -> str:
        """The task or environment, with its settings."""
        rest = {key: value for key, value in self.settings.items() if key != "task"}
        rest |= {"batch": self.batch} if self.batch > 1 else {}
        return f"{self.name}, {spell(rest)}" if rest else self.name

    @property
    def status(self) -> str:
        """One of "ok", "n/a", "failed" and "incomplete"."""
        found = {outcome.status for outcome in self.outcomes.values()}
        whole = "ok" if len(self.outcomes) == len(self.seeds) else "incomplete"
        return next((status for status in ("failed", "n/a") if status in found), whole)

    @property
    def reason(self) -> str:
        """Why the row has no figures; for a failure, the first seed's traceback."""
        status = self.status
        if status == "incomplete":
            return f"{len(self.outcomes)} of {len(self.seeds)} seeds have run"
        return next(o.reason for _, o in sorted(self.outcomes.items()) if o.status == status)

    @property
    def exact(self) -> bool:
        return all(outcome.exact for outcome in self.outcomes.values())

    @property
    def merit(self) -> str:
        """The measure that ranks agents: in a replay, only the final recommendation counts."""
        return "gap" if self.replay else "regret"

    @property
    def runs(self) -> list[float]:
        """Each seed's total regret."""
        return [float(total) for total in self.values("regret")]

    @property
    def regret(self) -> float | None:
        return estimate(self.runs)[0]

    @property
    def loss(self) -> float | None:
        """The mean over seeds of the share of the best revenue that was lost."""
        return self.mean("loss")

    @property
    def late_loss(self) -> float | None:
        return self.mean("late_loss")

    @property
    def interval(self) -> Interval | None:
        return estimate(self.runs)[1]

    def values(self, measure: str) -> Floats:
        """A measure for each seed, in the seeds' order; NaN for a run that lacks it.

        Args:
            measure: its name, such as "regret" or "loss".
        """
        return np.array([run.measures.get(measure, np.nan) for run in self._finished()])

    def mean(self, measure: str) -> float | None:
        """A measure's mean over seeds; None unless every run has it.

        Args:
            measure: its name, such as "regret" or "loss".
        """
        values = self.values(measure)
        return float(values.mean()) if len(values) and not np.isnan(values).any() else None

    def has_curve(self, measure: str) -> bool:
        """Whether every seed kept this measure against the round.

        Args:
            measure: its name, such as "regret" or "loss".
        """
        runs = self._finished()
        return bool(runs) and all(np.isfinite(run.curves.get(measure, [])).any() for run in runs)

    def curves(self, measure: str) -> tuple[Floats, Floats]:
        """The kept rounds of the longest run, and each seed's curve of a measure at those rounds.

        A run that ended sooner keeps its last value. A run that lacks the measure is all NaN.

        Args:
            measure: its name, such as "regret" or "loss".
        """
        runs = [run.curves for run in self._finished()]
        rounds = max((run["round"] for run in runs), key=lambda kept: kept[-1])
        curves = np.full((len(runs), len(rounds)), np.nan)
        for curve, run in zip(curves, runs, strict=True):
            if measure in run:
                curve[:] = np.interp(rounds, run["round"], run[measure])
        return rounds, curves

    def _finished(self) -> list[Outcome]:
        return [self.outcomes[seed] for seed in self.seeds] if self.status == "ok" else []


@dataclass(frozen=True)
class Standing:
    """A row's score, beside the best row of its scenario."""

    row: Row
    score: float | None
    score_interval: Interval | None
    rank: int | None = None  #: None for an agent handed the truth, or an inexact score
    difference: float | None = None  #: from the best agent, seed by seed
    difference_interval: Interval | None = None

    @property
    def tied(self) -> bool:
        """Whether the seeds cannot tell this row from the best."""
        return self.difference_interval is not None and self.difference_interval[0] <= 0


@dataclass
class Results:
    """What `compare` returns. `rows` runs through the agents for each scenario in turn."""

    rows: list[Row]
    swept: list[str]  #: the settings that were swept
    versions: dict[str, str]
    reused: int = 0  #: runs that were found stored

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The latest sweep into `folder`, with as many of its runs as have finished.

        Args:
            folder: the `out` of a `compare`.
        """
        store = Store(folder)
        sweep = store.sweep()
        rows = [Row(**row, seeds=sweep["seeds"]) for row in sweep["rows"]]
        for row in rows:
            found = {seed: store.load(row.key, seed, row.horizon) for seed in row.seeds}
            row.outcomes = {seed: outcome for seed, outcome in found.items() if outcome}
        return cls(rows, sweep["swept"], sweep["versions"])

    def manifest(self) -> dict[str, Any]:
        """What `load` needs, besides the runs."""
        rows = [
            {k: v for k, v in vars(row).items() if k not in ("seeds", "outcomes")}
            for row in self.rows
        ]
        return {"seeds": self.seeds, "swept": self.swept, "versions": self.versions, "rows": rows}

    @property
    def seeds(self) -> list[int]:
        return self.rows[0].seeds

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row.status == "failed"]

    @property
    def measures(self) -> list[str]:
        """Our own measures, then the extra numbers in any environment's `info`."""
        found = {
            name for row in self.rows for run in row.outcomes.values() for name in run.measures
        }
        return [*MEASURES, *sorted(found.difference(MEASURES))]

    def so_far(self) -> Self:
        """Cut down to the seeds that every row has played, if there are any."""
        seeds = [seed for seed in self.seeds if all(seed in row.outcomes for row in self.rows)]
        rows = [
            replace(r, seeds=seeds, outcomes={s: r.outcomes[s] for s in seeds}) for r in self.rows
        ]
        return replace(self, rows=rows) if seeds else self

    def select(
        self,
        agents: Sequence[str] | Mapping[str, str] | None = None,
        tasks: Sequence[str] | None = None,
    ) -> Self:
        """Some of the rows, in the order given. Ranks and ties are then among these.

        Args:
            agents: labels or names; or a mapping from them to new labels.
            tasks: names of tasks or environments, or whole scenarios.
        """
        groups = self.scenarios()
        if tasks is not None:
            found = _matching(tasks, [rows[0] for rows in groups], _scenario_names, "task")
            groups = [groups[index] for index in found]
        if agents is not None:
            found = _matching(agents, groups[0], _agent_names, "agent")
            labels = [groups[0][index].label for index in found]
            if isinstance(agents, Mapping):
                labels = [agents[name] for name in found.values()]
            if len(set(labels)) < len(labels):
                raise ValueError(f"each agent needs a label of its own, but these are {labels}")
            groups = [
                [replace(rows[i], label=label) for i, label in zip(found, labels, strict=True)]
                for rows in groups
            ]
        return replace(self, rows=[row for rows in groups for row in rows])

    def scenarios(self) -> list[list[Row]]:
        """Each scenario's rows, in the order of the agents."""
        return [list(rows) for _, rows in groupby(self.rows, lambda row: row.place)]

    def standings(self, measure: str | None = None) -> list[list[Standing]]:
        """Each scenario's rows with their ranks and ties, in the order of the agents.

        Args:
            measure: the lowest mean wins. By default it is regret, and the final gap in a replay.
        """
        return [
            rank(rows, [row.values(measure or row.merit) for row in rows])
            for rows in self.scenarios()
        ]

    def overall(self) -> list[Standing]:
        """The agents that served every online scenario, scored by their mean loss over those.

        Loss is the share of the best revenue that was lost, so it compares across tasks.
        """
        online = [rows for rows in self.scenarios() if not rows[0].replay]
        losses = {
            index: np.mean([row.values("loss") for row in own], axis=0)
            for index, own in enumerate(zip(*online, strict=True))
            if all(row.loss is not None and row.exact for row in own)
        }
        return rank([online[0][index] for index in losses], list(losses.values()))

    def to_json(self) -> dict[str, Any]:
        """What `mnl-gym compare --json` prints."""
        measures = self.measures
        rows = [_record(standing, measures) for group in self.standings() for standing in group]
        return {
            "rows": rows,
            "overall": [{"label": each.row.label} | _scores(each) for each in self.overall()],
            "seeds": self.seeds,
            "intervals": METHOD,
            "versions": self.versions,
        }

    def frame(self, curves: bool = False) -> "pd.DataFrame":
        """One line a run, with a column for each setting and each measure.

        Args:
            curves: whether to give a line for each kept round of each run instead.
        """
        import pandas as pd

        lines, measures = [], self.measures
        for row in self.rows:
            about = {"env": row.env, "batch": row.batch, **row.settings, "horizon": row.horizon}
            about |= {"agent": row.agent, "options": spell(row.options), "label": row.label}
            for seed, run in sorted(row.outcomes.items()):
                line = about | {"seed": seed, "status": run.status}
                if curves:
                    points = zip(*run.curves.values(), strict=True)
                    lines += [line | dict(zip(run.curves, point, strict=True)) for point in points]
                else:
                    line |= {name: run.measures.get(name, np.nan) for name in measures}
                    lines.append(line | {"exact": run.exact, "reason": run.reason})
        return pd.DataFrame(lines)


def load_results(folder: str | Path, curves: bool = False) -> "pd.DataFrame":
    """The runs of the latest sweep into a folder, one a line.

    Args:
        folder: the `out` of a `compare`.
        curves: whether to give a line for each kept round of each run instead.
    """
    return Results.load(folder).frame(curves)


def rank(rows: list[Row], scores: list[Floats]) -> list[Standing]:
    """Rank rows by the mean of their scores, which are paired by seed."""
    scores = [own[:0] if np.isnan(own).any() else own for own in scores]
    fair = [
        len(own) > 0 and row.exact and not row.needs_truth
        for row, own in zip(rows, scores, strict=True)
    ]
    ranked = sorted(compress(scores, fair), key=lambda own: own.mean())
    standings = []
    for row, own, counts in zip(rows, scores, fair, strict=True):
        if counts:
            place = 1 + sum(int(other.mean() < own.mean()) for other in ranked)
            behind = paired_difference(own, ranked[0])
            standings.append(Standing(row, *estimate(own), place, *behind))
        else:
            standings.append(Standing(row, *estimate(own)))
    return standings


def _agent_names(row: Row) -> list[str]:
    return [row.label, re.sub(r" \((tuned|theory)\)$", "", row.label), row.agent]


def _scenario_names(row: Row) -> list[str]:
    return [row.scenario, row.name, re.sub(r"-v\d+$", "", row.name)]


def _matching(
    wanted: Collection[str], rows: list[Row], names: Callable[[Row], list[str]], kind: str
) -> dict[int, str]:
    """The indices of the wanted rows, each with the name that found it.

    `names` gives three for a row, the most exact first; the first kind that matches decides.
    """
    found: dict[int, str] = {}
    for name in [wanted] if isinstance(wanted, str) else wanted:
        matches = [[i for i, row in enumerate(rows) if names(row)[k] == name] for k in range(3)]
        if not any(matches):
            known = "; ".join(names(row)[0] for row in rows)
            raise ValueError(f"these results have no {kind} {name!r}, only: {known}")
        found |= dict.fromkeys(next(filter(None, matches)), name)
    if not found:
        raise ValueError(f"select at least one {kind}")
    return found


def _record(standing: Standing, measures: list[str]) -> dict[str, Any]:
    row = standing.row
    names = ("env", "settings", "agent", "options", "status", "regret", "interval", "runs")
    more = ("batch", "label", "constants", "needs_truth", "exact", "reason", "merit")
    return (
        {name: getattr(row, name) for name in (*names, *more)}
        | {name: row.mean(name) for name in measures}
        | _scores(standing)
    )


def _scores(standing: Standing) -> dict[str, Any]:
    return {name: value for name, value in vars(standing).items() if name != "row"}
