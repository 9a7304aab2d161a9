"""What `recommend` returns, and how it is printed and drawn."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

from mnl_gym.decisions.belief import Interval, quantile
from mnl_gym.logs.text import columns, label_text, printable, report
from mnl_gym.model.pessimism import BurnIn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED = 30  #: the most items in a summary or a figure


@dataclass(frozen=True)
class Assortment:
    items: list[Hashable]
    expected_revenue: float  #: from one visitor
    revenue_interval: Interval


@dataclass(frozen=True, kw_only=True)
class ItemEvidence:
    item: Hashable
    revenue: float
    assumed: dict[str, Any]  #: the values, such as its price, that its features were made from
    shown: float
    bought: float
    utility: float  #: against buying nothing
    stderr: float  #: of the utility


@dataclass(frozen=True, kw_only=True, repr=False)
class Recommendation(Assortment):
    """The cautious choice, beside the plain best guess and the shelf that it would replace."""

    best_guess: Assortment
    baseline: Assortment
    uplift: float
    uplift_interval: Interval  #: paired, so errors that both assortments share cancel
    level: float
    capacity: int
    logged_sizes: tuple[int, int]  #: of the log's smallest and largest offers
    burn_in: BurnIn
    evidence: list[ItemEvidence]  #: for every item of the catalogue
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Recommendation: {self.items}, expected revenue {self.expected_revenue:.5g}>"

    @property
    def extrapolates(self) -> bool:
        """Whether the capacity lies outside the sizes of the logged offers."""
        return not self.logged_sizes[0] <= self.capacity <= self.logged_sizes[1]

    @property
    def verdict(self) -> str:
        low, high = self.uplift_interval
        if self.items == self.baseline.items:
            return "Keep the baseline: it is the recommended assortment."
        if low > 0:
            return "It beats the baseline."
        return "The baseline earns more." if high < 0 else "The log cannot tell which earns more."

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return asdict(self) | {
            "burn_in": {"met": self.burn_in.met, **self.burn_in._asdict()},
            "extrapolates": self.extrapolates,
            "verdict": self.verdict,
        }

    def summary(self) -> str:
        (low, high), listed = self.uplift_interval, self._listed()
        assumed = list(listed[0].assumed)[:4] if listed else []
        least, most = self.logged_sizes
        notes = list(self.notes)
        if self.extrapolates or not least <= len(self.items) <= most:
            sizes = f"{least} to {most}" if least < most else most
            notes.append(
                f"The log's offers have {sizes} items, so figures for a capacity of "
                f"{self.capacity} ({len(self.items)} used) rest on the model alone."
            )
        notes.append(
            "The burn-in condition of the method's guarantee holds."
            if self.burn_in.met
            else "The burn-in condition of the method's guarantee does not hold: it needs about "
            f"{self.burn_in.shortfall:,.0f} times the data. The intervals do not rely on it."
        )
        return report(
            [
                printable(f"Offer {', '.join(map(label_text, self.items)) or 'nothing'}"),
                columns(
                    ["", "items", "revenue a visit", f"{100 * self.level:.4g}% interval"],
                    [
                        (name, len(a.items), a.expected_revenue, _span(a.revenue_interval))
                        for name, a in self._assortments().items()
                    ],
                ),
                f"Uplift over the baseline: {self.uplift:+.4g} a visit ({low:+.4g} to {high:+.4g})."
                f" {self.verdict}",
                columns(
                    ["item", "in", "revenue", *assumed, "shown", "bought", "utility", "std err"],
                    [
                        (
                            *(label_text(e.item), self._marks(e.item), e.revenue),
                            *(e.assumed[name] for name in assumed),
                            *(f"{e.shown:,.0f}", f"{e.bought:,.0f}"),
                            *(f"{e.utility:.3f}", f"{e.stderr:.3f}"),
                        )
                        for e in listed
                    ],
                )
                + "\n(in: R recommended, G best guess, B baseline)",
            ],
            notes,
        )

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """Draw the three assortments' revenues and their items' utilities, and save to `path`."""
        from matplotlib.figure import Figure

        listed, z = self._listed(), quantile(self.level)
        figure = Figure(figsize=(8, 3.6 + 0.24 * len(listed)), layout="constrained")
        top, bottom = figure.subplots(2, height_ratios=(4, 2 + len(listed)))
        colours = {"R": "#0072b2", "G": "#e69f00", "B": "#666666"}
        for row, (each, colour) in enumerate(
            zip(self._assortments().values(), colours.values(), strict=True)
        ):
            top.plot(each.revenue_interval, (row, row), color=colour, linewidth=2)
            top.plot(each.expected_revenue, row, "o", color=colour)
        top.set_yticks(range(3), list(self._assortments()))
        top.set(ylim=(2.6, -0.6), xlabel=f"Revenue a visit, with {100 * self.level:.4g}% intervals")
        top.set_title(
            f"Uplift {self.uplift:+.4g} a visit ({_span(self.uplift_interval)})\n{self.verdict}",
            fontsize=10,
        )
        for row, e in enumerate(listed):
            colour = colours.get(self._marks(e.item)[:1], "#bbbbbb")
            bottom.errorbar(e.utility, row, xerr=z * e.stderr, fmt="o", color=colour, markersize=4)
        names = [f"{printable(label_text(e.item))[:40]} (shown {e.shown:,.0f})" for e in listed]
        bottom.set_yticks(range(len(listed)), names, parse_math=False, fontsize=8)
        bottom.set(ylim=(len(listed) - 0.4, -0.6), xlabel="Utility against buying nothing")
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure

    def _assortments(self) -> dict[str, Assortment]:
        return {"recommended": self, "best guess": self.best_guess, "baseline": self.baseline}

    def _marks(self, item: Hashable) -> str:
        sets = self._assortments().values()
        return "".join(mark for mark, each in zip("RGB", sets, strict=True) if item in each.items)

    def _listed(self) -> list[ItemEvidence]:
        """The items of the three assortments, and the rest too if the catalogue is small."""
        ranked = sorted(self.evidence, key=lambda e: [m not in self._marks(e.item) for m in "RGB"])
        if len(ranked) > _LISTED:
            ranked = [e for e in ranked if self._marks(e.item)]
        return ranked[: max(_LISTED, len(self.items))]


def _span(interval: Interval) -> str:
    return f"{interval[0]:.4g} to {interval[1]:.4g}"
