"""What a sweep keeps of one run."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mnl_gym.experiments.ledger import Run, checkpoints
from mnl_gym.model.arrays import Floats, Ints

#: The measures that have a name of ours. A run lacks those that do not apply to it.
MEASURES = (
    *("regret", "late_regret", "gap", "reward", "seconds_per_round", "loss", "late_loss"),
    *("benchmark", "rounds", "switches", "theta_error", "dropped_share"),
)
#: The other names in rows and frames. A number in `info` that has one of them gets a prefix.
_TAKEN = (
    *("env", "settings", "horizon", "batch", "agent", "options", "label", "constants", "seed"),
    *("seeds", "status", "reason", "exact", "needs_truth", "merit", "runs", "round", "interval"),
    *("rank", "score", "score_interval", "difference", "difference_interval"),
)


@dataclass(frozen=True)
class Outcome:
    """The measures come from every round. The curves are kept at 150 rounds or fewer."""

    status: str  #: "ok", "n/a" or "failed"
    reason: str = ""  #: why the agent cannot serve, or its traceback
    exact: bool = True
    measures: dict[str, float] = field(default_factory=dict)
    #: Some measures' values at each round of `curves["round"]`. For a total, the total so far.
    curves: dict[str, Floats] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  #: the digest of each file that it read

    def repeats(self, stored: Self, rounds: int | None = None) -> bool:
        """Whether this run came out as `stored` did, to the last digit of all but its times.

        If it was stopped after `rounds`, only the curves up to there are compared.
        """
        # An estimate of theta is also taken when a run stops, which a stored run did later.
        names = self.curves.keys() - {"seconds_per_round", "theta_error" if rounds else ""}
        early = slice(np.searchsorted(stored.curves["round"], rounds or np.inf, "right"))
        pairs: list[Any] = [
            (self.curves[name], stored.curves.get(name, np.empty(0))[early]) for name in names
        ]
        if not rounds:
            names = {*self.measures, *stored.measures} - {"seconds_per_round"}
            pairs += [tuple(run.measures.get(n, np.nan) for run in (self, stored)) for n in names]
        alike = (self.status, self.exact) == (stored.status, stored.exact)
        return alike and all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)

    @classmethod
    def of(cls, result: Run, horizon: int, settings: Collection[str]) -> Self:
        """Summarise a run, in an environment that has this horizon and these settings' names."""
        rounds, planned = len(result.regret), checkpoints(horizon)
        kept = np.append(planned[planned < rounds], rounds)
        taken = {*MEASURES, *_TAKEN, *settings}
        totals = {"regret": result.regret, "switches": result.switches} | {
            f"info_{key}" if key in taken else key: values for key, values in result.extras.items()
        }
        curves = {name: values.cumsum()[kept - 1] for name, values in totals.items()}
        curves["gap"] = result.regret[kept - 1]
        if result.theta_error:
            curves["theta_error"] = np.array([result.theta_error.get(t, np.nan) for t in kept])
        measures = {name: curve[-1] for name, curve in curves.items()} | {
            "late_regret": result.regret[result.late].sum(),
            "reward": result.reward.sum(),
            "seconds_per_round": result.seconds.mean(),
            "loss": result.loss,
            "late_loss": result.late_loss,
            "benchmark": result.benchmark.sum(),
            "rounds": rounds,
            "dropped_share": result.dropped_share,
        }
        curves |= {
            "loss": curves["regret"] / result.benchmark.cumsum()[kept - 1].clip(1e-300),
            "seconds_per_round": _recent_mean(result.seconds, kept),
            "round": kept,
        }
        known = {name: float(value) for name, value in measures.items() if np.isfinite(value)}
        return cls("ok", "", result.exact, known, curves)


def _recent_mean(values: Floats, rounds: Ints) -> Floats:
    """At each round, the mean over the last fifth of the rounds so far."""
    totals, starts = np.append(0.0, values.cumsum()), rounds * 4 // 5
    return np.asarray((totals[rounds] - totals[starts]) / (rounds - starts))
