"""Figures with a line of dots for each agent: its final score, and its time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mnl_gym.experiments.report.canvas import Canvas, Span, grid_columns, label_axes, text_width
from mnl_gym.experiments.report.names import SCORES
from mnl_gym.experiments.row import Row
from mnl_gym.experiments.statistics import band


def final_scores(canvas: Canvas, groups: list[list[Row]], titles: Sequence[str]) -> Figure:
    """One panel lists the agents from the best down. Several share the legends' order."""
    scores = [{row.label: row.values(row.merit) for row in rows} for rows in groups]
    labels = [label for label in canvas.styles if any(label in own for own in scores)]
    if len(groups) == 1:
        labels.sort(key=lambda label: scores[0][label].mean())
    figure, axes = _panels(canvas, titles, labels)
    spans = []
    for panel, own in zip(axes, scores, strict=True):
        means, lows, highs = band(np.array(list(own.values())).T)
        for label, mean, low, high in zip(own, means, lows, highs, strict=True):
            place, look = labels.index(label), canvas.styles[label]
            _dots(panel, place, own[label], mean, look)
            panel.plot([low, high], [place] * 2, color=look["color"])
        spans.append(Span(means, np.concatenate([lows, highs, *own.values()]), means))
    label_axes(axes, [SCORES[rows[0].merit] for rows in groups], [""] * len(groups))
    canvas.scale_scores(axes, "x", spans)
    return figure


def times(canvas: Canvas, groups: list[list[Row]]) -> Figure:
    micro: dict[str, list[float]] = {}
    for row in (row for rows in groups for row in rows):
        micro.setdefault(row.label, []).append(1e6 * row.values("seconds_per_round").mean())
    medians = {label: float(np.median(own)) for label, own in micro.items()}
    labels = sorted(medians, key=medians.__getitem__)
    figure, (panel,) = _panels(canvas, [""], labels)
    for place, label in enumerate(labels):
        _dots(panel, place, micro[label], medians[label], canvas.styles[label])
    panel.set_xlabel("Time a round (µs)")
    every = np.concatenate(list(micro.values()))
    canvas.scale_scores([panel], "x", [Span(every, every, every)])
    return figure


def _panels(canvas: Canvas, titles: Sequence[str], labels: list[str]) -> tuple[Figure, list[Axes]]:
    names = [canvas.text(label, int(6 * canvas.width)) for label in labels]
    height = 0.8 + 0.17 * len(names) * max(name.count("\n") + 1 for name in names)
    figure, axes = canvas.panels(titles, height=height, margin=text_width(names))
    for place, panel in enumerate(axes):
        panel.set_yticks(range(len(names)), names)
        panel.set_ylim(len(names) - 0.4, -0.6)
        panel.tick_params(labelleft=place % grid_columns(axes) == 0)
    return figure, axes


def _dots(panel: Axes, place: int, values: Any, centre: float, look: dict[str, Any]) -> None:
    below = np.full(len(values), place + 0.28)  # clear of the interval, which would hide them
    panel.plot(values, below, ".", color=look["color"], alpha=0.45, mew=0, markersize=4.5)
    panel.plot(centre, place, markersize=4.5, clip_on=False, **look)
