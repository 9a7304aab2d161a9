"""What `recommend` returns, and how it is printed."""

import textwrap
from collections.abc import Hashable, Iterable
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from mnl_gym.decisions.outlook import Interval
from mnl_gym.decisions.trust import checks_text
from mnl_gym.logs.checks.report import Checks
from mnl_gym.logs.text import columns, label_text, printable, report
from mnl_gym.model.pessimism import BurnIn

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Assortment:
    """An offer, and what it is expected to earn."""

    items: list[Hashable]  #: slot by slot, if the log has slots
    expected_revenue: float  #: from one visitor
    revenue_interval: Interval
    shares: dict[Hashable, float]  #: of all visitors, who buy each item


@dataclass(frozen=True, kw_only=True)
class ItemEvidence:
    """What the log says of one item."""

    item: Hashable
    revenue: float
    assumed: dict[str, Any]  #: the values, such as its price, that its features were made from
    shown: float
    bought: float
    utility: float  #: against buying nothing, for the average visitor
    stderr: float  #: of the utility


@dataclass(frozen=True)
class AtRate:
    """The answer if another share of the visitors left without buying."""

    no_purchase_rate: float
    expected_revenue: float  #: of the recommended assortment
    baseline_revenue: float
    best_items: list[Hashable]  #: what would be recommended at this rate
    best_revenue: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Recommendation(Assortment):
    """The cautious choice, beside the plain best guess and the shelf that it would replace."""

    best_guess: Assortment
    baseline: Assortment
    cut: list[Hashable]  #: the usual offer's items that the default baseline had to do without
    uplift: float
    uplift_interval: Interval  #: paired, so errors that both assortments share cancel
    fragile: bool  #: whether the interval is above zero, but an unseen misfit could undo the gain
    level: float
    capacity: int
    slots: list[Any]  #: each item's slot, if the log has slots
    checks: Checks
    allowances: list[str]  #: how the figures allow for what the checks found
    distrust: str | None  #: why no gain can be vouched for, if none can
    by_rate: list[AtRate]  #: for a log of purchases only
    logged_sizes: tuple[int, int]  #: of the log's smallest and largest offers
    burn_in: BurnIn  #: the condition of Theorem 1 of Han, Blanchet and Zhou
    evidence: list[ItemEvidence]  #: for every item of the catalogue
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Recommendation: {self.items}, expected revenue {self.expected_revenue:.5g}>"

    @property
    def add(self) -> list[Hashable]:
        """The recommended items that are not on today's shelf: the baseline, with any `cut`."""
        today = {*self.baseline.items, *self.cut}
        return [item for item in self.items if item not in today]

    @property
    def drop(self) -> list[Hashable]:
        """The items of today's shelf that are not recommended."""
        return [item for item in (*self.baseline.items, *self.cut) if item not in self.shares]

    @property
    def uplift_percent(self) -> float | None:
        """The uplift as a percentage of the baseline's revenue, unless that is zero."""
        base = self.baseline.expected_revenue
        return 100 * self.uplift / base if base else None

    @property
    def extrapolates(self) -> bool:
        """Whether the capacity lies outside the sizes of the logged offers."""
        return not self.logged_sizes[0] <= self.capacity <= self.logged_sizes[1]

    @property
    def verdict(self) -> str:
        """Whether the recommendation is known to earn more than the baseline."""
        low, high = self.uplift_interval
        if self.items == self.baseline.items and self.cut:
            return "Cut the usual offer down to these items: no other choice is known to earn more."
        if self.items == self.baseline.items:
            return "Keep the baseline: it is the recommended assortment."
        if self.distrust:
            return f"The log cannot tell which earns more: {self.distrust}. Test it live."
        if self.fragile:
            return (
                "It probably earns more, but a misfit too faint for this log to show could undo "
                "so small a gain. Test it live."
            )
        if low > 0:
            return "It beats the baseline."
        return "The baseline earns more." if high < 0 else "The log cannot tell which earns more."

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON. Shares are listed in the order of the items."""

        def plain(each: Assortment) -> dict[str, Any]:
            return vars(each) | {"shares": list(each.shares.values())}

        return asdict(replace(self, checks=Checks([], []))) | {
            "shares": list(self.shares.values()),
            "best_guess": plain(self.best_guess),
            "baseline": plain(self.baseline),
            "checks": self.checks.to_dict(),
            "burn_in": {"met": self.burn_in.met, **self.burn_in._asdict()},
            **{
                name: getattr(self, name)
                for name in ("add", "drop", "uplift_percent", "extrapolates", "verdict")
            },
        }

    def summary(self) -> str:
        """What to change, what that would earn, and how far the log can be trusted."""
        change = [f"Offer {_listed(self.items)}"]
        change += [
            f"{verb:<6}{_listed(own)}"
            for verb, own in (("Add", self.add), ("Drop", self.drop))
            if own
        ]
        outcome = [self.gain(), self.verdict]
        sets = {"recommended": self, "baseline": self.baseline, "best guess": self.best_guess}
        notes, (least, most) = list(self.notes), self.logged_sizes
        if self.baseline.items == self.items:
            del sets["baseline"]
        if self.best_guess.items == self.items:
            del sets["best guess"]
        else:
            notes.insert(
                0, f"The best guess, with no caution, is {_listed(self.best_guess.items)}."
            )
        if self.extrapolates or not least <= len(self.items) <= most:
            sizes = f"{least} to {most}" if least < most else most
            notes.append(
                f"The log's offers have {sizes} items, so figures for a capacity of "
                f"{self.capacity} ({len(self.items)} used) rest on the model alone."
            )
        totals = columns(
            ["", "revenue a visit", f"{100 * self.level:.4g}% interval", "visitors who buy"],
            [
                (
                    *(name, f"{each.expected_revenue:.4g}"),
                    "{:.4g} to {:.4g}".format(*each.revenue_interval),
                    f"{sum(each.shares.values()):.1%}",
                )
                for name, each in sets.items()
            ],
        )
        checks = checks_text(self.checks, self.allowances)
        blocks = [_wrapped(change, 6), _wrapped(outcome), totals, self._items(), self._rates()]
        return report([*blocks, _wrapped([checks])], notes)

    def gain(self) -> str:
        """The uplift and its interval, in words."""
        if self.items == self.baseline.items:
            return ""
        (low, high), base = self.uplift_interval, self.baseline.expected_revenue
        within = f"{100 * self.level:.4g}% interval"
        if not base:
            return f"Uplift {self.uplift:+.4g} a visit ({within} {low:+.4g} to {high:+.4g})."
        return (
            f"Uplift {self.uplift / base:+.1%} ({within} {low / base:+.1%} to {high / base:+.1%}), "
            f"or {self.uplift:+.3g} a visit."
        )

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """Draw the uplift, and what each item earns before and after the change.

        Args:
            path: a file to save the figure to, such as a .png, .svg or .pdf.
        """
        from mnl_gym.decisions.picture import draw

        figure = draw(self)
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure

    def changes(self) -> list[tuple[str, ItemEvidence]]:
        """Whether to "add", "keep" or "drop" each catalogue item that is or will be offered."""
        evidence, added = {each.item: each for each in self.evidence}, set(self.add)
        ours = [("add" if item in added else "keep", evidence[item]) for item in self.items]
        ours = ours if self.slots else sorted(ours, key=lambda change: change[0])
        return [*ours, *(("drop", evidence[item]) for item in self.drop if item in evidence)]

    def _items(self) -> str:
        if not (changes := self.changes()):
            return ""
        assumed = list(changes[0][1].assumed)[:4]
        apart = not any(all(e.assumed[n] == e.revenue for _, e in changes) for n in assumed)
        slots = dict(zip(self.items, self.slots, strict=False))
        header = ["item", "", *["slot"] * bool(slots), *assumed, *["earns"] * apart]
        return columns(
            [
                *header,
                "baseline share" if self.cut else "share now",
                "share after",
                "shown",
                "bought",
            ],
            [
                (
                    *(label_text(e.item), change, *[slots.get(e.item, "")] * bool(slots)),
                    *(*(e.assumed[name] for name in assumed), *[e.revenue] * apart),
                    *(_percent(each.shares.get(e.item)) for each in (self.baseline, self)),
                    *(f"{e.shown:,.0f}", f"{e.bought:,.0f}"),
                )
                for change, e in changes
            ],
        )

    def _rates(self) -> str:
        def gain(revenue: float, base: float) -> str:
            return f"{revenue / base - 1:+.1%}" if base else f"{revenue:+.4g}"

        def instead(row: AtRate) -> str:
            if row.best_items == self.items:
                return "the same"
            moves = [f"+{label_text(i)}" for i in row.best_items if i not in self.shares]
            moves += [f"-{label_text(i)}" for i in self.items if i not in row.best_items]
            text = textwrap.shorten(" ".join(moves) or "reordered", 50, placeholder=" ...")
            return f"{text} ({gain(row.best_revenue, row.baseline_revenue)})"

        rows = [
            (
                *(f"{row.no_purchase_rate:.1%}", f"{row.expected_revenue:.4g}"),
                *(gain(row.expected_revenue, row.baseline_revenue), instead(row)),
            )
            for row in self.by_rate
        ]
        header = ["if no purchase is", "revenue a visit", "uplift", "best offer then"]
        return columns(header, rows) if rows else ""


def _listed(items: Iterable[Hashable]) -> str:
    return ", ".join(map(label_text, items)) or "nothing"


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}" if share >= 0.01 else f"{share:.2%}"


def _wrapped(lines: Iterable[str], indent: int = 0) -> str:
    filled = (textwrap.fill(printable(each), 100, subsequent_indent=" " * indent) for each in lines)
    return "\n".join(filter(None, filled))
