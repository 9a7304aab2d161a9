"""The results of a sweep: a row for each agent in each scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mnl_gym.experiments.notation import spell
from mnl_gym.experiments.outcome import MEASURES
from mnl_gym.experiments.ranking import Standing, rank, rank_overall
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.selection import select_agents, select_tasks
from mnl_gym.experiments.statistics import METHOD
from mnl_gym.experiments.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

#: A frame's own columns. A setting that is named like one, or like a measure, gets a prefix.
_COLUMNS = (
    "env",
    "batch",
    "agent",
    "options",
    "label",
    "seed",
    "status",
    "exact",
    "reason",
    "round",
)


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
            groups = select_tasks(groups, tasks)
        if agents is not None:
            groups = select_agents(groups, agents)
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
        return rank_overall(self.scenarios())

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
        taken = {*_COLUMNS, *measures}
        for row in self.rows:
            settings = {f"setting_{k}" if k in taken else k: v for k, v in row.settings.items()}
            about = {"env": row.env, "batch": row.batch, **settings, "horizon": row.horizon}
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
