"""The report's figures."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from mnl_gym.experiments.report.canvas import (
    CROWD,
    RC,
    legend,
    panels,
    plain_tick,
    scale,
    style,
    wrap,
)
from mnl_gym.experiments.report.tables import MERITS, by_rank, name_of
from mnl_gym.experiments.results import Results, Row, Standing
from mnl_gym.experiments.statistics import half_width

#: A figure shows at most this many panels; the tables have every scenario.
MAX_PANELS = 24

Styles = dict[str, dict[str, Any]]


class Picture(NamedTuple):
    name: str
    title: str
    caption: str
    inches: float  #: its width
    png: bytes
    pdf: bytes


def draw_figures(results: Results) -> list[Picture]:
    labels = dict.fromkeys(row.label for row in results.rows)
    styles = {label: style(index) for index, label in enumerate(labels)}
    groups = [[s for s in group if s.score is not None] for group in results.standings()]
    groups = [group for group in groups if group]
    if not groups:
        return []
    series = list(_series(groups, results.swept))

    def first(panels: list[Any]) -> str:
        return f" The first {MAX_PANELS} of {len(panels)} panels." if panels[MAX_PANELS:] else ""

    with matplotlib.rc_context(RC):
        pictures = [
            _save(
                _curves(groups[:MAX_PANELS], styles),
                "regret",
                "Regret curves",
                "Means over seeds, with a 95% interval at each round." + first(groups),
            ),
            _save(
                _final(groups[:MAX_PANELS], styles),
                "final",
                "Final regret",
                "Means with 95% intervals; the faint dots are single seeds." + first(groups),
            ),
        ]
        if series:
            figure = _swept(series[:MAX_PANELS], styles)
            caption = "Means with 95% intervals." + first(series)
            pictures.append(_save(figure, "sweep", "Regret against a setting", caption))
        caption = (
            "The agent's wall time in act and update, compiling excluded: a faint dot for each "
            "scenario, and a marker at their median."
        )
        return [*pictures, _save(_time(groups, styles), "time", "Time per round", caption)]


def _curves(groups: list[list[Standing]], styles: Styles) -> Figure:
    figure, axes = panels([group[0].row.scenario for group in groups], _height(groups))
    for panel, group in zip(axes, groups, strict=True):
        first = group[0].row
        lines: list[tuple[float, str, Artist]] = []
        for place, standing in enumerate(group):
            row, look = standing.row, styles[standing.row.label]
            rounds, curves = row.curves(row.merit)
            mean, half = curves.mean(axis=0), half_width(curves)
            # Markers are staggered, so that lines that coincide can both be seen.
            marks = np.searchsorted(
                rounds, (np.arange(5) + (place + 1) / (len(group) + 1)) / 5 * rounds[-1]
            )
            (line,) = panel.plot(rounds, mean, markevery=marks.tolist(), **look)
            faint = 0.07 if len(group) > CROWD else 0.15
            panel.fill_between(
                rounds, mean - half, mean + half, color=look["color"], alpha=faint, lw=0
            )
            lines.append((mean[-1], name_of(row), line))
        panel.set_xlim(0, first.horizon)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
        panel.xaxis.set_major_formatter(FuncFormatter(plain_tick))
        panel.set_xlabel("Logged customers" if first.replay else "Round")
        panel.set_ylabel("Gap" if first.replay else "Cumulative regret")
        # A gap falls, so its range runs from the first round to the last.
        starts = [s.row.curves("gap")[1][:, 0].mean() for s in group if first.replay]
        scale(panel, "y", [end for end, _, _ in lines] + starts)
        legend(panel, lines)
    return figure


def _final(groups: list[list[Standing]], styles: Styles) -> Figure:
    titles = [group[0].row.scenario for group in groups]
    figure, axes = panels(titles, 1.1 + 0.2 * max(map(len, groups)))
    for panel, group in zip(axes, map(by_rank, groups), strict=True):
        for place, standing in enumerate(group):
            values = standing.row.values(standing.row.merit)
            look = styles[standing.row.label]
            _dots(panel, place, values, values.mean(), look)
            if standing.score_interval:
                panel.plot(standing.score_interval, [place] * 2, color=look["color"])
        _name_lines(panel, [name_of(standing.row) for standing in group])
        panel.set_xlabel(MERITS[group[0].row.merit])
        scale(panel, "x", [standing.score or 0.0 for standing in group])
    return figure


class _Series(NamedTuple):
    """Scenarios that differ only in one swept setting."""

    title: str
    setting: str
    groups: list[list[Standing]]


def _series(groups: list[list[Standing]], swept: list[str]) -> Iterator[_Series]:
    for setting in swept:
        alike: dict[str, list[list[Standing]]] = {}
        for group in groups:
            row = group[0].row
            others = {key: value for key, value in row.settings.items() if key != setting}
            alike.setdefault(replace(row, settings=others).scenario, []).append(group)
        yield from (_Series(title, setting, members) for title, members in alike.items())


def _swept(series: list[_Series], styles: Styles) -> Figure:
    height = _height([group for each in series for group in each.groups])
    figure, axes = panels([each.title for each in series], height)
    for panel, (_, setting, groups) in zip(axes, series, strict=True):
        values = [group[0].row.settings[setting] for group in groups]
        numeric = all(type(value) in (int, float) for value in values)
        places = values if numeric else list(range(len(values)))
        rows: dict[str, list[tuple[float, Row]]] = {}
        for place, group in sorted(zip(places, groups, strict=True), key=lambda pair: pair[0]):
            for standing in group:
                rows.setdefault(standing.row.label, []).append((place, standing.row))
        lines: list[tuple[float, str, Artist]] = []
        for label, points in rows.items():
            x = [place for place, _ in points]
            scores = np.array([row.values(row.merit) for _, row in points]).T
            mean, half = scores.mean(axis=0), half_width(scores)
            (line,) = panel.plot(x, mean, **styles[label])
            if len(scores) > 1:
                panel.errorbar(x, mean, half, fmt="none", color=line.get_color(), lw=0.8, capsize=4)
            lines.append((mean[-1], name_of(points[0][1]), line))
        if numeric and 0 < 8 * min(values) <= max(values):
            panel.set_xscale("log")
            panel.xaxis.set_minor_locator(NullLocator())
        step = 1 + len(values) // 9
        ticks = [plain_tick(value) if numeric else wrap(str(value), 12) for value in values]
        panel.set_xticks(places[::step], ticks[::step])
        panel.set(xlabel=wrap(setting), ylabel=MERITS[groups[0][0].row.merit])
        scale(panel, "y", [standing.score or 0.0 for group in groups for standing in group])
        legend(panel, lines)
    return figure


def _time(groups: list[list[Standing]], styles: Styles) -> Figure:
    times: dict[tuple[str, str], list[float]] = {}
    for row in (standing.row for group in groups for standing in group):
        micro = 1e6 * row.values("seconds_per_round").mean()
        times.setdefault((row.label, name_of(row)), []).append(micro)
    agents = sorted(times, key=lambda agent: float(np.median(times[agent])))
    figure, (panel,) = panels([""], 0.9 + 0.2 * len(agents))
    for place, agent in enumerate(agents):
        _dots(panel, place, times[agent], float(np.median(times[agent])), styles[agent[0]])
    _name_lines(panel, [name for _, name in agents])
    panel.set_xlabel("Microseconds a round")
    scale(panel, "x", [micro for own in times.values() for micro in own])
    return figure


def _dots(panel: Axes, place: int, values: Any, centre: float, look: dict[str, Any]) -> None:
    below = np.full(len(values), place + 0.28)  # clear of the interval, which would hide them
    panel.plot(values, below, ".", color=look["color"], alpha=0.45, mew=0, markersize=6)
    panel.plot(centre, place, markersize=6, clip_on=False, **look)


def _name_lines(panel: Axes, names: list[str]) -> None:
    panel.set_yticks(range(len(names)), [wrap(name, 50) for name in names], fontsize=8)
    panel.set_ylim(len(names) - 0.4, -0.6)


def _height(groups: list[list[Standing]]) -> float:
    """Room for the longest legend."""
    lines = max(sum(1 + wrap(name_of(s.row), 34).count("\n") for s in group) for group in groups)
    return max(3.4, 0.9 + 0.15 * lines)


def _save(figure: Figure, name: str, title: str, caption: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=200 if len(figure.axes) <= 4 else 120)
    figure.set_layout_engine("none")  # the first save laid it out
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, title, caption, figure.get_figwidth(), png.getvalue(), pdf.getvalue())
