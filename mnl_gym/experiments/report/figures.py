"""Which figures a sweep gets."""

import re
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mnl_gym.experiments.outcome import MEASURES
from mnl_gym.experiments.report.canvas import RC, SCALES, Canvas, style
from mnl_gym.experiments.report.curves import against_rounds, against_settings, swept_series
from mnl_gym.experiments.report.dots import final_scores, times
from mnl_gym.experiments.report.names import scenario_titles
from mnl_gym.experiments.results import Results
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.storage.store import STANDARD_FIGURES
from mnl_gym.model.arrays import positive

#: A figure shows at most this many panels; the tables have every scenario.
MAX_PANELS = 30
#: The most numbers from `info` that get a figure without being asked for.
MAX_EXTRAS = 6
#: The inches of a page's text.
PAGE_WIDTH = 6.8


def draw_figures(
    results: Results,
    *,
    measures: Sequence[str] | None = None,
    size: float | tuple[float, float] = PAGE_WIDTH,
    scale: str = "auto",
    titles: Sequence[str] | None = None,
    math: bool = False,
) -> dict[str, Figure]:
    """The report's figures, to edit and save.

    Args:
        results: from `compare` or `Results.load`. `results.select` chooses agents and tasks.
        measures: those to draw against the round, besides regret. By default they are time a
            round, the error of `theta`, and the first six extra numbers in `info`.
        size: the width in inches, or the width and the height.
        scale: "linear", "log" or "loglog"; "auto" is "log" if scores differ twentyfold.
        titles: one for each scenario, in order.
        math: whether `$...$` in labels and titles is mathematics.

    Returns:
        matplotlib figures named "regret", "final", "time", "sweep" if a setting was swept, and
        after each measure.
    """
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    labels = dict.fromkeys(row.label for row in results.rows)
    styles = {label: style(index) for index, label in enumerate(labels)}
    canvas = Canvas(styles, *_inches(size), scale, math)
    scenarios = results.scenarios()
    named = scenario_titles([rows[0] for rows in scenarios], titles)
    title = {rows[0].place: name for rows, name in zip(scenarios, named, strict=True)}

    def panels(measure: str) -> tuple[list[list[Row]], list[str]]:
        groups = _having(scenarios, measure)[:MAX_PANELS]
        return groups, [title[rows[0].place] for rows in groups]

    if not (played := _having(scenarios, "regret")):
        return {}
    with matplotlib.rc_context(RC):
        figures = {
            "regret": against_rounds(canvas, *panels("regret"), None),
            "final": final_scores(canvas, *panels("regret")),
        }
        if series := list(swept_series(played, results.swept))[:MAX_PANELS]:
            names = scenario_titles([each.rest for each in series])
            names = names if any(named) else [""] * len(names)
            figures["sweep"] = against_settings(canvas, series, names)
        figures["time"] = times(canvas, played)
        for measure in _chosen(results, measures):
            name = f"info_{measure}" if measure in STANDARD_FIGURES else measure
            figures[name] = against_rounds(canvas, *panels(measure), measure)
    return figures


def file_stem(name: str) -> str:
    """The name of a figure's files."""
    return name if name in STANDARD_FIGURES else "measure-" + re.sub(r"\W", "-", name)[:80]


def _having(scenarios: list[list[Row]], measure: str) -> list[list[Row]]:
    """Each scenario's rows that have a curve of the measure, where there are any."""
    groups = [[row for row in rows if row.has_curve(measure)] for rows in scenarios]
    return [rows for rows in groups if rows]


def _chosen(results: Results, measures: Sequence[str] | None) -> list[str]:
    drawable = [name for name in results.measures if _having([results.rows], name)]
    if measures is None:
        extras = [
            name
            for name in drawable
            if name not in MEASURES and any(row.mean(name) for row in results.rows)
        ]
        usual = [name for name in ("seconds_per_round", "theta_error") if name in drawable]
        return usual + extras[:MAX_EXTRAS]
    asked = [measures] if isinstance(measures, str) else measures
    for name in asked:
        if name not in drawable:
            raise ValueError(f"no curve of {name!r} was kept; there are {', '.join(drawable)}")
    return [name for name in asked if name != "regret"]


def _inches(size: float | tuple[float, float]) -> tuple[float, float | None]:
    sides = [positive("size", side) for side in np.ravel(size).tolist()]
    if len(sides) not in (1, 2) or not 1.5 <= min(sides) <= max(sides) <= 50:
        raise ValueError(f"size is a width, or a width and a height, of 1.5 to 50 inches: {size!r}")
    return sides[0], sides[1] if sides[1:] else None
