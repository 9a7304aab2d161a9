"""What the figures share: a style for each agent, a grid of panels, axes and one legend."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mnl_gym.experiments.report.names import split_math
from mnl_gym.model.arrays import Floats

# Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000", "#56B4E9")
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^DvPX*<>hpd"

SCALES = ("auto", "linear", "log", "loglog")
#: The inches that a character of a label takes, on average.
CHARACTER = 0.062
_UNBROKEN_EQUALS = "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"

RC: dict[Any, Any] = {
    "text.parse_math": True,  # `Canvas.text` escapes the dollar signs that are not mathematics
    "text.usetex": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "ps.fonttype": 42,
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.4,
    "lines.markersize": 3.6,
    "lines.linewidth": 1.2,
}


class PaperFigure(Figure):
    """A figure that is saved with our settings, such as its fonts, whoever saves it."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with matplotlib.rc_context(RC):
            super().savefig(*arguments, **keywords)


def style(index: int) -> dict[str, Any]:
    """Agents that share a colour differ in both dashes and marker."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index // len(COLOURS) % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
    }


@dataclass(frozen=True)
class Canvas:
    """The look of one set of figures."""

    styles: dict[str, dict[str, Any]]  #: by agent's label, in the legend's order
    width: float
    height: float | None  #: None leaves it to the number of panels
    scale: str
    math: bool

    def text(self, text: str, width: int = 40) -> str:
        """As matplotlib takes it. Text without a formula is wrapped to `width` characters."""
        parts = split_math(text, self.math)
        if len(parts) == 1:
            glued = parts[0].replace(" = ", _UNBROKEN_EQUALS)
            wrapped = textwrap.fill(glued, width, max_lines=3, placeholder="…")
            parts = [wrapped.replace(_UNBROKEN_EQUALS, " = ")]
        return "".join(p if k % 2 else p.replace("$", r"\$") for k, p in enumerate(parts))

    def panels(
        self,
        titles: Sequence[str],
        *,
        legend: Sequence[str] = (),
        height: float | None = None,
        margin: float = 0.0,
    ) -> tuple[Figure, list[Axes]]:
        """A grid of panels of this `height`, right of a `margin` and above a legend of labels."""
        rows = ceil(len(titles) / max(1, int((self.width - margin / 1.5) / 1.8)))
        columns = ceil(len(titles) / rows)
        across = (self.width - margin) / columns
        names = [self.text(label) for label in legend]
        per_line = max(1, int(self.width / (0.5 + text_width(names))))
        lines = ceil(len(names) / per_line)
        tallest = max((name.count("\n") + 1 for name in names), default=0)
        natural = rows * (height or min(0.6 + 0.55 * across, 3.6)) + 0.17 * lines * tallest
        figure = PaperFigure(figsize=(self.width, self.height or natural), layout="constrained")
        axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
        for panel, title in zip(axes, titles, strict=True):
            panel.set_title(self.text(title, max(12, int(10.5 * across))), loc="left")
        if names:
            handles = [Line2D([], [], **self.styles[label]) for label in legend]
            columns = ceil(len(names) / lines)
            figure.legend(handles, names, loc="outside lower center", ncols=columns)
        return figure, axes

    def scale_scores(self, axes: list[Axes], which: Literal["x", "y"], spans: list["Span"]) -> None:
        """Give the panels one kind of axis. "auto" is logarithmic if a third of them are wide.

        Even then it leaves linear a panel that goes below zero, as regret can with stock.
        """
        wide = 3 * sum(span.is_wide for span in spans) >= len(spans)
        for panel, span in zip(axes, spans, strict=True):
            by_default = wide and not span.goes_negative
            logarithmic = by_default if self.scale == "auto" else self.scale != "linear"
            _scale(panel, which, span, logarithmic and span.smallest > 0)


@dataclass(frozen=True)
class Span:
    """The values that an axis has to show."""

    means: Floats
    ends: Floats  #: of intervals, and single runs; these may be cut off far from the means
    compared: Floats  #: the means whose ratios decide whether the axis should be logarithmic

    @property
    def smallest(self) -> float:
        """The least mean above zero, or 0."""
        return float(min(_positive(self.means), default=0.0))

    @property
    def goes_negative(self) -> bool:
        return len(_positive(-np.concatenate((self.means, self.ends)))) > 0

    @property
    def is_wide(self) -> bool:
        positive = _positive(self.compared)
        if len(positive) == 0 or self.goes_negative:
            return False
        return bool(positive.max() > 20 * positive.min())


def text_width(texts: Sequence[str]) -> float:
    """About the inches that the longest line takes."""
    return CHARACTER * max((len(line) for text in texts for line in text.split("\n")), default=0)


def plain_tick(value: float, _: object = None) -> str:
    return f"{value:,.10g}"


def label_axes(axes: list[Axes], across: Sequence[str], up: Sequence[str]) -> None:
    """Label each panel's axes, unless the panel below it, or left of it, has the same label."""
    columns = grid_columns(axes)
    for place, panel in enumerate(axes):
        if across[place] not in across[place + columns : place + columns + 1]:
            panel.set_xlabel(across[place])
        if place % columns == 0 or up[place] != up[place - 1]:
            panel.set_ylabel(up[place])


def grid_columns(axes: list[Axes]) -> int:
    grid: Any = axes[0].get_gridspec()
    return int(grid.ncols)


def _positive(values: Floats) -> Floats:
    """Those that are above zero by more than rounding."""
    return np.extract(values > 1e-9 * np.nanmax(np.abs(values), initial=0.0), values)


def _log_ticks(low: float, high: float) -> LogLocator:
    """The sparsest round numbers of which three lie on the axis."""
    for steps in ((1,), (1, 3), (1, 2, 5)):
        locator = LogLocator(subs=steps, numticks=8)
        if sum(low <= tick <= high for tick in locator.tick_values(low, high)) >= 3:
            break
    return locator


def _scale(panel: Axes, which: Literal["x", "y"], span: Span, logarithmic: bool) -> None:
    axis = panel.xaxis if which == "x" else panel.yaxis
    least, most = np.nanmin(span.means, initial=np.inf), np.nanmax(span.means, initial=0.0)
    low = float(np.nanmin(span.ends, initial=least))
    high = float(np.nanmax(span.ends, initial=most))
    if not logarithmic:
        size = max(most, -least) or 1.0
        low, high = max(min(low, 0.0), -2 * size), min(high, 2 * size) or 1.0
        panel.set(**{f"{which}lim": (1.05 * low, 1.05 * high)})
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    elif least >= span.smallest:
        low, high = max(low, least / 4) / 1.2, min(high, 4 * most) * 1.2
        panel.set(**{f"{which}scale": "log"})
        panel.set(**{f"{which}lim": (low, high)})
        axis.set_major_locator(_log_ticks(low, high))
    else:  # a mean of zero or less has no logarithm, so the axis is linear around zero
        threshold = 10.0 ** floor(log10(span.smallest))
        set_scale = panel.set_xscale if which == "x" else panel.set_yscale
        set_scale("symlog", linthresh=threshold, linscale=0.9 if span.goes_negative else 0.4)
        decades = threshold * 10.0 ** np.arange(0, 12, 1 if most < 1e5 * threshold else 2)
        ticks = np.outer(decades, (1, 3) if max(most, -least) < 10 * threshold else (1,)).ravel()
        axis.set_major_locator(FixedLocator([*-ticks, 0, *ticks]))
        panel.set(**{f"{which}lim": (1.2 * min(least, -threshold / 8), 1.2 * min(high, 4 * most))})
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(plain_tick))
