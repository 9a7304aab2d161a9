"""A figure for each study of the slides: a panel for each column, and a line for each method."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from scipy.special import stdtrit

from mnl_gym.experiments.paper.reproduction import Cell, Reproduction
from mnl_gym.experiments.report.canvas import RC, Canvas, Span, label_axes, plain_tick, style

_ACROSS = {"B": "B, the norm of θ", "K": "K, the items in an offer", "t": "Round"}
_UP = {"radius": "Distance in the norm of H", "regret": "Regret", "time": "Microseconds a round"}


def draw(study: Reproduction) -> Figure:
    """Both axes are logarithmic, so a power law is a straight line. Bars are 95% intervals."""
    methods, settings = list(study.rows[0].figures), [row.setting for row in study.rows]
    columns = list(study.rows[0].figures[methods[0]])
    styles = {method: style(index) for index, method in enumerate(methods)}
    for method in methods[2:]:  # some lines coincide, and must not hide the earlier ones
        styles[method] |= {"linestyle": "--", "markerfacecolor": "none"}
    canvas = Canvas(styles, 6.5 if len(columns) > 1 else 4.2, None, "log", math=False)
    titles = [c[0].upper() + c[1:] for c in columns] if len(columns) > 1 else [study.title]
    with matplotlib.rc_context(RC):
        figure, axes = canvas.panels(titles, legend=methods, height=2.3)
        drawn = []
        for panel, column in zip(axes, columns, strict=True):
            for method in methods:
                cells = [row.figures[method][column] for row in study.rows]
                means, halves = np.transpose([(cell.value, _half_width(cell)) for cell in cells])
                panel.errorbar(settings, means, halves, elinewidth=0.7, **styles[method])
                drawn.append((means, means - halves, means + halves))
            panel.set_xscale("log")
            panel.set_xticks(settings, map(plain_tick, settings))
            panel.xaxis.set_minor_locator(NullLocator())
        up = _UP[study.name.partition("-")[0]]
        label_axes(axes, [_ACROSS[study.varied]] * len(axes), [up] * len(axes))
        means = np.array(drawn)[:, 0].ravel()
        canvas.scale_scores(axes, "y", [Span(means, np.ravel(drawn), means)] * len(axes))
    return figure


def save(study: Reproduction, folder: Path) -> None:
    """Write the figure as PNG and PDF, under the study's name."""
    figure = draw(study)
    for kind in ("png", "pdf"):
        figure.savefig(folder / f"{study.name}.{kind}", dpi=150)


def _half_width(cell: Cell) -> float:
    if cell.stderr is None or cell.seeds is None:
        return 0.0
    return float(stdtrit(cell.seeds - 1, 0.975) * cell.stderr)
