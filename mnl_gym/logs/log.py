"""`ChoiceLog`: what was shown and what was bought."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Floats, Ints, floats, indices, positive, whole
from mnl_gym.model.likelihood import Choices

if TYPE_CHECKING:
    from mnl_gym.logs.reading.design import Design

_BLOCK = 2**16  #: numbers whose medians are found at a time, so that they stay in the cache


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ChoiceLog:
    """n situations with R rows in all, one for each item shown, over a catalogue of N items.

    Build one with `mnl_gym.read_log`, `from_arrays` or `load`.
    """

    data: Choices  #: the likelihood's view of the situations
    row_items: Ints  #: (R,) each row's place in the catalogue
    row_revenues: Floats | None  #: (R,) as that customer saw them
    features: Floats  #: (N, d) the catalogue; typical values where the rows vary
    revenues: Floats | None  #: (N,)
    items: tuple[Hashable, ...]  #: the catalogue's labels
    names: tuple[str, ...]  #: the features' names
    propensities: Floats | None = None  #: (n,) the chance that the logging policy made each offer
    customers: Ints | None = None  #: (n,) numbered from 0; one customer's choices may be alike
    varying: tuple[str, ...] = ()  #: what differs between the rows of one item
    notes: tuple[str, ...] = ()  #: what the reader assumed
    design: "Design | None" = None  #: how a table's columns became features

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
    def times_shown(self) -> Floats:
        """`(N,)` how many customers saw each item."""
        seen = np.repeat(self.data.visits, self.sizes)
        return np.bincount(self.row_items, seen, len(self.items)).astype(np.float64)

    @property
    def times_bought(self) -> Floats:
        """`(N,)` how many customers bought each item."""
        return np.bincount(self.row_items, self.data.bought, len(self.items)).astype(np.float64)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one versioned file. A failure leaves any earlier file as it was."""
        from mnl_gym.logs.store import save_fields  # it loads pandas

        save_fields(vars(self), path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote."""
        from mnl_gym.logs.store import load_fields

        return cls(**load_fields(path))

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
        """A log from `offered` `(n, M)`, padded with N, and `choices` `(n,)`, N for no purchase.

        `features` is `(N, d)` and `revenues` `(N,)`, or `(n, M, d)` and `(n, M)` where they vary.
        The features are used as given, with no intercept. `weights` count the customers behind
        each situation. An `outside_weight` of 0 says that only purchases were recorded.
        """
        x = floats("features", features, 2, 3)
        r = None if revenues is None else floats("revenues", revenues, 1, 2, nonnegative=True)
        offers, chosen = (
            indices("offered", offered, 2, 2**31),
            indices("choices", choices, 1, 2**31),
        )
        n, d = len(offers), x.shape[-1]
        if not (offers.size and x.size):
            raise ValueError(f"{'features' if offers.size else 'offered'} is empty")
        _expect("choices", chosen, (n,))
        if x.ndim == 3:
            _expect("features", x, (*offers.shape, d))
        if n_items is not None:
            n_items = whole("n_items", n_items)
        elif x.ndim == 2:
            n_items = len(x)
        else:
            n_items = len(r) if r is not None and r.ndim == 1 else _padding(x, offers, chosen)
        if x.ndim == 2:
            _expect("features", x, (n_items, d))
        if r is not None:
            _expect("revenues", r, (n_items,) if r.ndim == 1 else offers.shape)
        for name, array in (("offered", offers), ("choices", chosen)):
            if array.max() > n_items:
                raise ValueError(f"{name} holds {array.max()}, but there are {n_items} items")
        names = tuple(f"x{k}" for k in range(d)) if names is None else tuple(map(str, names))
        if len(set(names)) != d or len(names) != d:
            raise ValueError(f"names must hold {d} different names, one for each feature")

        shown = offers < n_items
        hit = shown & (offers == chosen[:, None])
        hit &= hit.cumsum(axis=1) == 1  # an item shown twice was bought from its first place
        if len(stray := np.flatnonzero((chosen < n_items) & ~hit.any(axis=1))):
            raise ValueError(f"choices[{stray[0]}] is {chosen[stray[0]]}, which was not offered")
        weight = positive("outside_weight", outside_weight, or_zero=True)
        if weight == 0 and (chosen == n_items).any():
            raise ValueError("outside_weight is 0, but choices holds a no-purchase")
        visits = np.ones(n) if weights is None else floats("weights", weights, 1, nonnegative=True)
        _expect("weights", visits, (n,))
        if not visits.any():
            raise ValueError("weights are all zero")

        rows = row_items = offers[shown]
        catalogue, row_revenues, varying = x, None, []
        if x.ndim == 3:
            x = x.reshape(-1, d) if shown.all() else x[shown]
            rows = np.arange(len(x))
            catalogue, differs = typical(x, row_items, n_items)
            varying += [name for name, flag in zip(names, differs, strict=True) if flag]
        if r is not None:
            row_revenues = r[row_items] if r.ndim == 1 else r[shown]
            if r.ndim == 2:
                medians, differs = typical(row_revenues[:, None], row_items, n_items)
                r = medians.ravel()
                varying += ["revenue"] if differs[0] else []
        starts = np.concatenate(([0], shown.sum(axis=1).cumsum()))
        outside = math.log(weight) if weight else -math.inf
        return cls(
            data=Choices(x, rows, starts, (hit * visits[:, None])[shown], visits, outside),
            row_items=row_items,
            row_revenues=row_revenues,
            features=catalogue,
            revenues=r,
            items=tuple(range(n_items)),
            names=names,
            propensities=None if propensities is None else _chances(propensities, n),
            customers=None if customers is None else _numbered(customers, n),
            varying=tuple(varying),
        )


def typical(values: Floats, row_items: Ints, n_items: int) -> tuple[Floats, list[bool]]:
    """Each item's median in each column (0 if it has no rows), and which columns vary by row."""
    order = np.argsort(row_items.astype(np.min_scalar_type(n_items)), kind="stable")
    counts = np.bincount(row_items, minlength=n_items)
    starts = counts.cumsum() - counts
    medians, differs = np.zeros((n_items, values.shape[1])), np.zeros(values.shape[1], np.bool_)
    for count in np.unique(counts[counts > 0]):  # items with as many rows make one rectangle
        alike, middle = np.flatnonzero(counts == count), count // 2
        step = max(1, _BLOCK // (count * values.shape[1]))
        for first in range(0, len(alike), step):
            items = alike[first : first + step]
            block = values.take(order[starts[items, None] + np.arange(count)], axis=0)
            block = np.ascontiguousarray(block.transpose(0, 2, 1))
            if not differs.all():
                differs |= (block != block[..., :1]).any(axis=(0, 2))
            block.partition(middle)  # vectorised for one place, where np.median asks for three
            below = block[..., middle] if count % 2 else block[..., :middle].max(axis=2)
            medians[items] = (below + block[..., middle]) / 2
    return medians, differs.tolist()


def _expect(name: str, array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the other arguments need {shape}")


def _padding(x: Floats, offers: Ints, chosen: Ints) -> int:
    """N, where no array has that length: the largest number is padding or else the last item."""
    top = int(max(offers.max(), chosen.max()))
    at_top = offers == top
    if ((chosen == top) & ~at_top.any(axis=1)).any() or not x[at_top].any():
        return top
    if (at_top[:, :-1] & ~at_top[:, 1:]).any():
        return top + 1
    raise ValueError(f"cannot tell whether {top} in offered is an item or padding; give n_items")


def _chances(propensities: ArrayLike, n: int) -> Floats:
    chances = floats("propensities", propensities, 1)
    _expect("propensities", chances, (n,))
    if chances.min() <= 0 or chances.max() > 1:
        raise ValueError("propensities must be above 0 and at most 1")
    return chances


def _numbered(customers: ArrayLike, n: int) -> Ints:
    labels = np.asarray(customers)
    _expect("customers", labels, (n,))
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)
