"""What the figures share: a style for each agent, a grid of panels, axes and legends."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from mnl_gym.experiments.notation import printable

# Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000", "#56B4E9")
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^DvPX*<>hpd"

#: Past this many agents, legends are set tighter and bands are fainter.
CROWD = 8

RC: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "text.usetex": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.h_pad": 0.08,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.4,
}


def style(index: int) -> dict[str, Any]:
    """Agents that share a colour differ in both dashes and marker."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index // len(COLOURS) % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
    }


def panels(titles: Sequence[str], height: float) -> tuple[Figure, list[Axes]]:
    """One panel is a page wide; more go in two columns."""
    columns = min(len(titles), 2)
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(6.8 if columns == 1 else 12, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(wrap(title, 54), loc="left")
    return figure, axes


def wrap(text: str, width: int = 40) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder="…")


def scale(panel: Axes, which: Literal["x", "y"], scores: Sequence[float]) -> None:
    """Start at zero. Where the scores span a wide range, go logarithmic above the smallest."""
    axis = panel.xaxis if which == "x" else panel.yaxis
    largest = max(scores, default=0.0)
    smallest = min((score for score in scores if score > 1e-6 * largest), default=largest)
    if largest > 20 * smallest:
        threshold = 10.0 ** math.floor(math.log10(smallest))
        set_scale = panel.set_xscale if which == "x" else panel.set_yscale
        set_scale("symlog", linthresh=threshold, linscale=0.4)
        axis.set_minor_locator(NullLocator())
        axis.set_label_text(f"{axis.get_label_text()} (log scale above {threshold:g})")
        panel.autoscale_view()
    (panel.set_xlim if which == "x" else panel.set_ylim)(0, None if largest else 1)
    axis.set_major_formatter(FuncFormatter(plain_tick))


def plain_tick(value: float, _: object = None) -> str:
    return f"{value:,.10g}"


def legend(panel: Axes, lines: Sequence[tuple[float, str, Artist]]) -> None:
    """List lines beside their panel, from the one that ends highest."""
    ordered = sorted(lines, key=lambda line: -line[0])
    panel.legend(
        [handle for _, _, handle in ordered],
        [wrap(name, 34) for _, name, _ in ordered],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        borderaxespad=0.3,
        fontsize=8,
        labelspacing=0.3 if len(lines) > CROWD else 0.6,
    )
