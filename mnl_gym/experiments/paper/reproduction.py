"""A recomputed table, as JSON and as text."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.experiments.statistics import standard_error


@dataclass(frozen=True)
class Cell:
    value: float
    stderr: float | None = None
    seeds: int | None = None  #: None for a figure that is printed in the paper, or exact

    @classmethod
    def mean(cls, samples: ArrayLike) -> Self:
        values = np.asarray(samples, dtype=np.float64)
        error = float(standard_error(values)) if len(values) > 1 else None
        return cls(float(values.mean()), error, len(values))


@dataclass(frozen=True)
class Line:
    setting: float
    #: For each method, its figure in each column. The first column after "paper" is the headline.
    figures: dict[str, dict[str, Cell]]

    def headline(self, method: str) -> float:
        return next(f.value for column, f in self.figures[method].items() if column != "paper")


@dataclass(frozen=True)
class Reproduction:
    name: str
    title: str
    varied: str  #: what the rows' settings are
    digits: int
    rows: list[Line]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        rows = [
            {self.varied: row.setting}
            | {method: row.headline(method) for method in row.figures}
            | {"figures": asdict(row)["figures"]}
            for row in self.rows
        ]
        return {"table": self.name, "title": self.title, "rows": rows, "notes": self.notes}

    def cells(self) -> list[list[str]]:
        """A header, then one line for each row and method."""
        lines = [(row.setting, *method) for row in self.rows for method in row.figures.items()]
        names = dict.fromkeys(column for *_, figures in lines for column in figures)
        columns = sorted(names, key=lambda column: column != "paper")
        return [[self.varied, "", *columns]] + [
            [f"{setting:g}", method, *(self._cell(figures.get(c)) for c in columns)]
            for setting, method, figures in lines
        ]

    def _cell(self, figure: Cell | None) -> str:
        if figure is None:
            return ""
        parts = (figure.value,) if figure.stderr is None else (figure.value, figure.stderr)
        return " ± ".join(f"{part:.{self.digits}f}" for part in parts)
