"""One agent's runs in one scenario."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mnl_gym.experiments.notation import spell
from mnl_gym.experiments.outcome import Outcome
from mnl_gym.experiments.statistics import Interval, estimate
from mnl_gym.model.arrays import Floats


class AgentFailed(RuntimeError):
    """An agent raised where its runs were needed; the message holds its traceback."""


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


def raise_any_failure(rows: Iterable[Row]) -> None:
    for row in rows:
        if row.status == "failed":
            raise AgentFailed(f"{row.label} failed:\n{row.reason}")
