"""A recommendation as a figure."""

import textwrap
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from mnl_gym.logs.text import label_text, printable

if TYPE_CHECKING:
    from mnl_gym.decisions.recommendation import Recommendation

_LISTED = 40  #: the most items in a figure
_BLUE, _GREY, _ORANGE = "#0072b2", "#b0b0b0", "#d55e00"


def draw(result: "Recommendation") -> Figure:
    """The uplift with its interval, above each item's revenue now and after the change."""
    rows = min(len(result.changes()), _LISTED)
    figure = Figure(figsize=(8, 3.4 + 0.42 * rows), layout="constrained")
    top, bottom = figure.subplots(2, height_ratios=(1.5, 1 + rows))
    headline = "\n".join([*textwrap.wrap(printable(result.verdict), 85), result.gain()])
    figure.suptitle(headline, fontsize=11, parse_math=False)
    figure.supxlabel(textwrap.fill(result.checks.line(), 110), fontsize=9, color="#555555")
    _uplift(top, result)
    _items(bottom, result)
    return figure


def _uplift(axes: Axes, result: "Recommendation") -> None:
    base = result.baseline.expected_revenue
    low, uplift, high = (
        each / (base / 100 or 1.0)
        for each in (result.uplift_interval[0], result.uplift, result.uplift_interval[1])
    )
    wins = low > 0 and not (result.distrust or result.fragile)
    colour = _ORANGE if high < 0 else _BLUE if wins else "#666666"
    axes.axvline(0, color="black", linewidth=0.8)
    axes.plot((low, high), (0, 0), color=colour, linewidth=6, alpha=0.4, solid_capstyle="butt")
    axes.plot(uplift, 0, "o", color=colour, markersize=9)
    margin = 0.1 * (max(high, 0) - min(low, 0)) or 5.0
    axes.set(xlim=(min(low, 0) - margin, max(high, 0) + margin), xlabel="Change in revenue")
    axes.set_yticks([0], [f"Uplift, with its\n{100 * result.level:.4g}% interval"])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:+g}%" if base else "{x:+g}"))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)


def _items(axes: Axes, result: "Recommendation") -> None:
    changes = result.changes()[:_LISTED]
    for name, offer, colour, offset in (
        ("Baseline" if result.cut else "Now", result.baseline, _GREY, -0.19),
        ("Recommended", result, _BLUE, 0.19),
    ):
        own = [
            (k, e, offer.shares[e.item])
            for k, (_, e) in enumerate(changes)
            if e.item in offer.shares
        ]
        bars = axes.barh(
            [k + offset for k, _, _ in own],
            [100 * share * e.revenue for _, e, share in own],
            0.36,
            color=colour,
            label=f"{name}: {100 * offer.expected_revenue:,.1f} in all",
        )
        texts = [f"{100 * share:.3g} sales × {e.revenue:,.5g}" for _, e, share in own]
        axes.bar_label(bars, texts, padding=4, fontsize=8)
    slots = dict(zip(result.items, result.slots, strict=False))
    names = [
        printable(f"{change.capitalize()} {label_text(e.item)[:36]}")
        + (f" (slot {printable(str(slots[e.item]))})" if e.item in slots else "")
        for change, e in changes
    ]
    axes.set_yticks(range(len(changes)), names, parse_math=False)
    for label, (change, _) in zip(axes.get_yticklabels(), changes, strict=True):
        label.set_color({"add": _BLUE, "keep": "black", "drop": _ORANGE}[change])
    axes.set(ylim=(len(changes) - 0.4, -0.6), xlabel="Expected revenue from 100 visitors")
    axes.margins(x=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(left=False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9)
