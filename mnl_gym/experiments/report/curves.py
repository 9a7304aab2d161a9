"""Figures of lines: a measure against the round, and the score against a swept setting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from mnl_gym.experiments.report.canvas import Canvas, Span, label_axes, plain_tick
from mnl_gym.experiments.report.names import SCORES, curve_name, setting_name
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.statistics import band

#: With more lines in a panel their bands would blend, so intervals are bars at the markers.
MAX_BANDS = 4
#: The measures that are not running totals.
_LEVELS = ("gap", "loss", "theta_error", "seconds_per_round")
_QUARTILES = (0.5, 0.25, 0.75)


def against_rounds(
    canvas: Canvas, groups: list[list[Row]], titles: Sequence[str], measure: str | None
) -> Figure:
    """A panel for each scenario's rows. With no `measure`, the one that ranks them."""
    figure, axes = canvas.panels(titles, legend=_labels(canvas, groups))
    measures = [measure or rows[0].merit for rows in groups]
    spans = [_draw(canvas, *each) for each in zip(axes, groups, measures, strict=True)]
    across = ["Logged customers" if rows[0].replay else "Round" for rows in groups]
    label_axes(axes, across, [canvas.text(curve_name(name), 28) for name in measures])
    canvas.scale_scores(axes, "y", spans)
    return figure


def _draw(canvas: Canvas, panel: Axes, rows: list[Row], measure: str) -> Span:
    curves = [row.curves(measure) for row in rows]
    last, loglog = max(rounds[-1] for rounds, _ in curves), canvas.scale == "loglog"
    shown = []
    for place, (row, (rounds, values)) in enumerate(zip(rows, curves, strict=True)):
        look = canvas.styles[row.label]
        # The first few rounds are unlike the rest, and would stretch the axis.
        settled = rounds >= min(0 if loglog else last / 25, rounds[-1])
        if measure == "seconds_per_round":  # a busy machine slows a few runs a great deal
            mean, low, high = np.where(settled, np.quantile(1e6 * values, _QUARTILES, 0), np.nan)
        else:
            mean, low, high = band(values)
        # Markers are staggered, so that lines that coincide can both be seen.
        count = 4 if len(rows) <= 2 * MAX_BANDS else 2
        shares = (np.arange(count) + (place + 1) / (len(rows) + 1)) / count
        marks = np.searchsorted(rounds, rounds[-1] ** shares if loglog else rounds[-1] * shares)
        panel.plot(rounds, mean, markevery=marks.tolist(), label=canvas.text(row.label), **look)
        if len(rows) <= MAX_BANDS:
            panel.fill_between(rounds, low, high, color=look["color"], alpha=0.15, lw=0)
        else:
            panel.vlines(rounds[marks], low[marks], high[marks], color=look["color"], lw=0.7)
        shown.append(np.array([mean, low, high])[:, settled])
    if loglog:
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
    else:
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
    panel.set_xlim(1 if loglog else 0, max(last, 2))
    panel.xaxis.set_major_formatter(FuncFormatter(plain_tick))
    means, *ends = np.concatenate(shown, axis=1)
    finals = np.array([each[0, -1] for each in shown])
    return Span(means, np.ravel(ends), means if measure in _LEVELS else finals)


class Series(NamedTuple):
    """Scenarios that differ only in one swept setting."""

    rest: Row  #: one of their rows, without that setting
    setting: str
    groups: list[list[Row]]


def swept_series(groups: list[list[Row]], swept: list[str]) -> Iterator[Series]:
    for setting in swept:
        alike: dict[tuple[str, str], Series] = {}
        for rows in groups:
            others = {key: value for key, value in rows[0].settings.items() if key != setting}
            rest = replace(rows[0], settings=others)
            alike.setdefault(rest.place, Series(rest, setting, [])).groups.append(rows)
        yield from alike.values()


def against_settings(canvas: Canvas, series: list[Series], titles: Sequence[str]) -> Figure:
    every_group = [rows for each in series for rows in each.groups]
    figure, axes = canvas.panels(titles, legend=_labels(canvas, every_group))
    spans = [_draw_series(canvas, *each) for each in zip(axes, series, strict=True)]
    across = [canvas.text(setting_name(each.setting)) for each in series]
    label_axes(axes, across, [SCORES[each.rest.merit] for each in series])
    canvas.scale_scores(axes, "y", spans)
    return figure


def _draw_series(canvas: Canvas, panel: Axes, series: Series) -> Span:
    values = [rows[0].settings[series.setting] for rows in series.groups]
    numeric = all(type(value) in (int, float) for value in values)
    places = values if numeric else list(range(len(values)))
    points: dict[str, dict[float, Row]] = {}
    for place, rows in sorted(zip(places, series.groups, strict=True), key=lambda pair: pair[0]):
        for row in rows:
            points.setdefault(row.label, {})[place] = row
    shown = []
    for place, (label, own) in enumerate(points.items()):
        look, x = canvas.styles[label], list(own)
        mean, low, high = band(np.array([row.values(row.merit) for row in own.values()]).T)
        # Each agent is a little right of the one before, so that their bars do not overlap.
        inches = (place - (len(points) - 1) / 2) * min(0.025, 0.2 / len(points))
        moved = panel.transData + ScaledTranslation(inches, 0, panel.figure.dpi_scale_trans)
        panel.plot(x, mean, label=canvas.text(label), transform=moved, **look)
        panel.vlines(x, low, high, color=look["color"], lw=0.7, transform=moved)
        panel.update_datalim(np.column_stack([x, mean]))
        shown.append([mean, low, high])
    spread = canvas.scale == "loglog" or (numeric and 8 * min(values) <= max(values))
    if numeric and min(values) > 0 and spread:
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
    panel.autoscale_view()
    step = 1 + len(values) // 9
    ticks = [plain_tick(value) if numeric else canvas.text(str(value), 12) for value in values]
    panel.set_xticks(places[::step], ticks[::step])
    means, *ends = np.concatenate(shown, axis=1)
    return Span(means, np.ravel(ends), means)


def _labels(canvas: Canvas, groups: list[list[Row]]) -> list[str]:
    """The agents that appear in a figure, in the order that every figure gives them."""
    drawn = {row.label for rows in groups for row in rows}
    return [label for label in canvas.styles if label in drawn]
