"""What `Fit.check` returns, and how it is printed and drawn."""

from dataclasses import asdict, dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mnl_gym.logs.checks.tallies import Panel
from mnl_gym.logs.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: A check fails below this p-value, so that a true model fails any of them in under 1 log of 25.
LEVEL = 0.005

NAMES = {
    "items": "sales by item",
    "calibration": "calibration",
    "dispersion": "overdispersion",
    "substitution": "substitution",
    "position": "position",
    "time": "change over time",
    "price": "sign of price",
    "replay": "replay of the baseline",
}


@dataclass(frozen=True)
class Check:
    """One comparison of a log with its model."""

    name: str
    p_value: float | None  #: None if the log cannot tell
    finding: str  #: what went wrong, if it failed

    @classmethod
    def of(cls, key: str, p_value: float, finding: str) -> Self:
        """A check that was made.

        Args:
            key: which check, among `NAMES`.
            p_value: the chance of so large a departure, if the model holds.
            finding: what to say if it fails.
        """
        return cls(NAMES[key], float(p_value), finding if p_value < LEVEL else "")

    @property
    def passed(self) -> bool:
        return self.p_value is None or self.p_value >= LEVEL


@dataclass(frozen=True, repr=False)
class Checks:
    """Whether a log contradicts its model, check by check."""

    results: list[Check]
    panels: list[Panel]  #: the figures that `plot` draws

    @classmethod
    def of(cls, found: dict[str, Check], panels: list[Panel]) -> Self:
        """Every check in its usual order, with those not made marked as such.

        Args:
            found: the checks that were made, by key.
            panels: the figures that `plot` draws.
        """
        return cls([found.get(key, Check(name, None, "")) for key, name in NAMES.items()], panels)

    def __repr__(self) -> str:
        return f"<{self.line()}>"

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self.failed

    @property
    def failed(self) -> list[str]:
        """The names of the checks that failed."""
        return [check.name for check in self.results if not check.passed]

    def line(self) -> str:
        """The outcome in one sentence."""
        made = sum(check.p_value is not None for check in self.results)
        if not made:
            return "Model checks: none can be made on this log."
        if self.passed:
            return f"Model checks: all {made} that this log allows passed."
        return f"Model checks: {len(self.failed)} of {made} failed ({', '.join(self.failed)})."

    def summary(self) -> str:
        """A line for each check."""
        lines = [self.line(), ""]
        for check in self.results:
            outcome = "this log cannot tell"
            if check.p_value is not None:
                p = "p < 0.001" if check.p_value < 0.001 else f"p = {check.p_value:.3f}"
                outcome = f"{'passed' if check.passed else 'FAILED'}  {p}  {check.finding}"
            lines.append(printable(f"{check.name:<24}{outcome}".rstrip()))
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        results = [asdict(check) | {"passed": check.passed} for check in self.results]
        return {"passed": self.passed, "results": results}

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """Draw sales against the model's predictions, with the range that chance would give.

        Args:
            path: a file to save the figure to, such as a .png, .svg or .pdf.
        """
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 7.5), layout="constrained")
        for axes, panel in zip(figure.subplots(2, 2).flat, self.panels, strict=False):
            axes.use_sticky_edges = False
            expected, places = np.array(panel.expected), np.arange(len(panel.labels))
            gap, chance = 100 * (panel.sold / expected - 1), 100 * 1.96 / np.sqrt(expected)
            chance = chance.clip(max=max(100, np.abs(gap).max(initial=0)))
            axes.bar(places, 2 * chance, 0.8, -chance, color="#e3e3e3")
            axes.scatter(places, gap, c=np.where(np.abs(gap) > chance, "#d55e00", "#0072b2"))
            axes.axhline(0, color="#666666", linewidth=0.8)
            labels = [printable(label)[:20] for label in panel.labels]
            turned = {"rotation": 40, "ha": "right"} if len("".join(labels)) > 45 else {}
            axes.set_xticks(places, labels, parse_math=False, fontsize=8, **turned)
            axes.set_title(printable(panel.title)[-50:], parse_math=False)
            axes.set_ylabel("Sales above the model's, %")
            axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(f"{self.line()}\nGrey: what chance allows in 95% of cases", wrap=True)
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure
