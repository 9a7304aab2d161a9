"""`ChoiceLog`: what was shown and what was bought."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.logs import padded
from mnl_gym.logs.archive import reading, write
from mnl_gym.model.arrays import Floats, Ints, probability, whole
from mnl_gym.model.likelihood import Choices
from mnl_gym.model.seeds import stream

if TYPE_CHECKING:
    from mnl_gym.logs.reading.design import Design


class _OnDemand:
    """A field that may be given as a function, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, holder: object, value: Floats | Callable[[], Floats]) -> None:
        vars(holder)[self._name] = value

    def __get__(self, holder: object, owner: type | None = None) -> Floats:
        if holder is None:
            raise AttributeError(self._name)  # tells `dataclass` that there is no default
        if callable(value := vars(holder)[self._name]):
            value = vars(holder)[self._name] = value()
        return cast(Floats, value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ChoiceLog:
    """n situations with R rows in all, one for each item shown, over a catalogue of N items.

    Build one with `mnl_gym.read_log`, `from_arrays` or `load`.
    """

    data: Choices  #: the likelihood's view of the situations
    row_items: Ints  #: (R,) each row's place in the catalogue
    row_revenues: Floats | None  #: (R,) as that customer saw them
    features: _OnDemand = _OnDemand()  #: (N, d) the catalogue; typical values where the rows vary
    revenues: Floats | None  #: (N,)
    items: tuple[Hashable, ...]  #: the catalogue's labels
    names: tuple[str, ...]  #: the features' names
    propensities: Floats | None = None  #: (n,) the chance that the logging policy made each offer
    customers: Ints | None = None  #: (n,) numbered from 0; one customer's choices may be alike
    varying: tuple[str, ...] = ()  #: what differs between the rows of one item
    notes: tuple[str, ...] = ()  #: what the reader assumed
    design: "Design | None" = None  #: how a table's columns became features
    #: By column of the formula, its value for each of `data.features`, where `column` needs that
    columns: dict[str, Any] = field(default_factory=dict)
    #: (n,) by column of the situation, such as the store, the number of its value; for counts only
    panels: dict[str, Ints] = field(default_factory=dict)
    withdrawn: tuple[Hashable, ...] = ()  #: the items that are known to be no longer sold
    #: (n,) each situation's place in time, where dates show that this is not the log's order
    chronology: Ints | None = None
    baskets: Floats | None = None  #: (n,) how many visits `split_baskets` made of each real one
    #: How many of the last situations were recorded ahead of earlier visits, and may be one-sided
    provisional: int = 0

    def __post_init__(self) -> None:
        # Kernels and saved files take 64-bit integers, whatever the platform's default is.
        wide = partial(np.asarray, dtype=np.int64)
        data = self.data._replace(rows=wide(self.data.rows), starts=wide(self.data.starts))
        customers = None if self.customers is None else wide(self.customers)
        vars(self).update(data=data, row_items=wide(self.row_items), customers=customers)

    def __len__(self) -> int:
        return len(self.data.visits)

    def __repr__(self) -> str:
        return (
            f"<ChoiceLog: {len(self):,} situations, {len(self.items):,} items, "
            f"{len(self.names):,} features>"
        )

    @property
    def purchases_only(self) -> bool:
        """Whether visits with no purchase went unrecorded, so that fits condition on a purchase."""
        return self.data.outside == -math.inf

    @property
    def sizes(self) -> Ints:
        """`(n,)` the rows in each situation."""
        return np.diff(self.data.starts)

    @property
    def row_situations(self) -> Ints:
        """`(R,)` the situation that each row belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def row_visits(self) -> Floats:
        """`(R,)` how many customers saw each row."""
        return np.repeat(self.data.visits, self.sizes)

    @property
    def times_shown(self) -> Floats:
        """`(N,)` how many customers saw each item."""
        return np.bincount(self.row_items, self.row_visits, len(self.items)).astype(np.float64)

    @property
    def times_bought(self) -> Floats:
        """`(N,)` how many customers bought each item."""
        return np.bincount(self.row_items, self.data.bought, len(self.items)).astype(np.float64)

    def column(self, name: str) -> Any:
        """`(R,)` each row's value of a formula's column: numbers, or a pandas `Categorical`.

        It is None for a column that the log cannot restore, as in files of version 1.

        Args:
            name: the column, or a feature of a log made from arrays.
        """
        from mnl_gym.logs.reading.design import Design  # it loads pandas

        design = Design.of(self)
        if name in self.columns:
            return design.unpacked(name, self.columns[name][self.data.rows])
        if name in design.typical and name not in self.varying:
            return design.typed(name, design.typical[name])[self.row_items]
        if name in design.numeric and name in self.names:
            return self.data.features[self.data.rows, self.names.index(name)]
        return None

    def split(self, fraction: float = 0.2, seed: int = 0) -> tuple["ChoiceLog", "ChoiceLog"]:
        """A log to fit and one to test on, with the same catalogue and terms.

        A customer's situations stay together, and each log keeps their order.

        Args:
            fraction: the share of customers, or else of situations, that the second log gets.
            seed: decides which.
        """
        log = settled(self)
        units = np.arange(len(log)) if log.customers is None else log.customers
        live = np.unique(units[log.data.visits > 0])
        if len(live) < 2:
            raise ValueError("the log has only one customer or situation, so it cannot be split")
        count = min(max(round(probability("fraction", fraction) * len(live)), 1), len(live) - 1)
        held = np.isin(units, stream(whole("seed", seed, 0), "split").permutation(live)[:count])
        return part_of(log, np.flatnonzero(~held)), part_of(log, np.flatnonzero(held))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one versioned file. A failure leaves any earlier file as it was.

        Args:
            path: the file, under any name.
        """
        from mnl_gym.logs.store import pack  # it loads pandas

        write(path, *pack(self))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "ChoiceLog":
        """Read what `save` wrote.

        Args:
            path: the file.
        """
        from mnl_gym.logs.store import VERSION, unpack

        with reading(path, "log", VERSION) as parts:
            return cls(**unpack(*parts))

    @classmethod
    def from_arrays(
        cls,
        features: ArrayLike,
        offered: ArrayLike,
        choices: ArrayLike,
        revenues: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        propensities: ArrayLike | None = None,
        customers: ArrayLike | None = None,
        outside_weight: float = 1.0,
        n_items: int | None = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """A log of n situations with at most M items each, over a catalogue of N items.

        Args:
            features: `(N, d)`, or `(n, M, d)` where they vary. No intercept is added.
            offered: `(n, M)` the items shown, padded with N.
            choices: `(n,)` the item bought, or N for no purchase.
            revenues: `(N,)`, or `(n, M)` where they vary.
            weights: `(n,)` how many customers each situation stands for.
            propensities: `(n,)` the chance that the logging policy made each offer.
            customers: `(n,)` who chose; standard errors are then clustered.
            outside_weight: the attraction of buying nothing; 0 if only purchases were recorded.
            n_items: N, where no array has that length.
            names: of the d features.
        """
        fields = padded.fields(
            features,
            offered,
            choices,
            revenues,
            weights=weights,
            propensities=propensities,
            customers=customers,
            outside_weight=outside_weight,
            n_items=n_items,
            names=names,
        )
        return cls(**fields)


def checked(log: object, wide: bool = False) -> ChoiceLog:
    """`log`, if it is one. Only a caller that takes `wide` logs is given sparse features."""
    if not isinstance(log, ChoiceLog):
        raise ValueError(f"log must be a ChoiceLog, as from read_log, not {type(log).__name__}")
    if not (wide or isinstance(log.data.features, np.ndarray)):
        raise ValueError(
            f"only fit takes a log with {len(log.names):,} terms. Leave the item out of the "
            "formula: recommend learns an effect for each item by itself"
        )
    return log


def part_of(log: ChoiceLog, situations: Ints) -> ChoiceLog:
    """A log of these situations, in this order, with the same catalogue and terms."""

    def renumbered(codes: Ints) -> Ints:
        return np.unique(codes[situations], return_inverse=True)[1]

    data, rows = some_situations(log.data, situations)
    used, places = np.unique(data.rows, return_inverse=True)
    return replace(
        log,
        data=data._replace(features=data.features[used], rows=places),
        row_items=log.row_items[rows],
        row_revenues=None if log.row_revenues is None else log.row_revenues[rows],
        propensities=None if log.propensities is None else log.propensities[situations],
        customers=None if log.customers is None else renumbered(log.customers),
        columns={name: column[used] for name, column in log.columns.items()},
        panels={name: renumbered(codes) for name, codes in log.panels.items()},
        chronology=None if log.chronology is None else renumbered(log.chronology),
        baskets=None if log.baskets is None else log.baskets[situations],
        provisional=0,
    )


def holds_counts(log: ChoiceLog) -> bool:
    """Whether a situation can hold several visitors who chose differently, unlike a basket."""
    layout, bought = log.design.layout if log.design else {}, log.data.bought
    if layout.get("split_baskets") and layout["visitors"] is None:
        return False
    return bool(((bought > 0) & (bought < log.row_visits * (1 - 1e-9))).any())


def settled(log: ChoiceLog) -> ChoiceLog:
    """`log` without its provisional end, such as today's sales before today's no-purchases."""
    if not log.provisional:
        return log
    if log.provisional >= len(log):
        raise ValueError("the log's first offers still await their outcomes, no-purchases included")
    note = (
        f"The last {log.provisional:,} visits are left out, since earlier offers still await their "
        "outcomes."
    )
    return replace(part_of(log, np.arange(len(log) - log.provisional)), notes=(*log.notes, note))


def some_situations(data: Choices, situations: Ints) -> tuple[Choices, Ints]:
    """The choices of these situations, and the places of their rows in `data`."""
    sizes = data.starts[situations + 1] - data.starts[situations]
    starts = np.concatenate(([0], sizes.cumsum()))
    kept = np.arange(starts[-1]) + np.repeat(data.starts[situations] - starts[:-1], sizes)
    forced = data.forced[situations] if len(data.forced) else data.forced
    rows, bought, visits = data.rows[kept], data.bought[kept], data.visits[situations]
    return Choices(data.features, rows, starts, bought, visits, data.outside, forced), kept
