"""What offers would earn from a crowd of visitors, under a posterior."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mnl_gym.decisions.crowd import Crowd
from mnl_gym.decisions.posterior import LogPosterior
from mnl_gym.logs.checks.batches import NOW
from mnl_gym.logs.checks.logit import guess_of
from mnl_gym.logs.shares import outside_utility
from mnl_gym.model.arrays import Floats, Ints

_ROWS = 50_000  #: about the most that are forecast at once


class Showings(NamedTuple):
    """Offer `which[k]` is made to visitor `who[k]`, with `weights[k]` in the total `totals[k]`."""

    offers: list[Ints]
    which: Ints
    who: Ints
    weights: Floats
    totals: Ints

    @classmethod
    def to_all(cls, offers: list[Ints], shares: Floats) -> Self:
        """A total for each offer: its average over visitors with these `shares`."""
        which, who = np.divmod(np.arange(len(offers) * len(shares)), len(shares))
        return cls(offers, which, who, shares[who], which)


class Worth(NamedTuple):
    """Totals of revenue, and how they would change if the posterior or the crowd were wrong."""

    value: Floats  #: (T,)
    gradient: Floats  #: (T, weights)
    loose: Floats  #: (T, N + visitors) the change with each independent error of size 1
    shares: Floats  #: (T, N) the chance that each item is bought


@dataclass(frozen=True)
class Forecast:
    """One reading of a posterior, for the items of a catalogue."""

    posterior: LogPosterior
    crowd: Crowd
    no_purchase_rate: float | None
    period: int = NOW  #: or -1 for the whole log's average
    as_logged: bool = False  #: whether a usual offer keeps any sales that the model cannot explain

    def revenues(self, showings: Showings, shift: Floats | None = None) -> Floats:
        """What each showing earns, when `shift` `(N,)` is added to the items' utilities."""
        return np.concatenate([self._sell(part, shift).earned for part in _parts(showings)])

    def shares(self, showings: Showings) -> Floats:
        """The chance that each item of each showing is bought, in one flat array."""
        return np.concatenate([self._sell(part, None).shares for part in _parts(showings)])

    def worth(self, showings: Showings) -> Worth:
        """The totals of these showings."""
        posterior, crowd, shelf = self.posterior, self.crowd, self.crowd.shelf
        count, items, kinds = showings.totals.max() + 1, len(shelf.labels), len(crowd.shares)
        by_column = np.zeros((count, posterior.model.root.shape[0]))
        shares, pulls = np.zeros((2, count, items))
        earned, against, weights = np.zeros((3, count, kinds))
        for part in _parts(showings):
            sales = self._sell(part, None)
            totals, rows = part.totals[sales.owners], np.arange(len(sales.owners))
            bought = part.weights[sales.owners] * sales.shares
            pull = bought * (shelf.revenues[sales.items] - sales.earned[sales.owners])
            by_row = csr_array((pull, (totals, rows)), (count, len(rows)))
            by_column += (by_row @ sales.terms).toarray()
            np.add.at(shares, (totals, sales.items), bought)
            np.add.at(pulls, (totals, sales.items), pull)
            np.add.at(against, (totals, part.who[sales.owners]), pull)
            np.add.at(earned, (part.totals, part.who), part.weights * sales.earned)
            np.add.at(weights, (part.totals, part.who), part.weights)
        value = earned.sum(axis=1)
        gradient = by_column @ posterior.model.root - self._outside_gradient(against)
        # The logged visitors are only a sample of those to come.
        sampled = (earned - value[:, None] * weights) / np.sqrt(crowd.shares * crowd.size)
        return Worth(value, gradient, np.hstack((pulls * self.doubts, sampled)), shares)

    def alone(self) -> tuple[Floats, Floats]:
        """Each item's utilities against buying nothing, `(visitors, N, slots)`, and their gradient.

        The gradient `(N, weights)` is for the average visitor and the first slot. Both leave out
        what depends on an item's company, so the model must have no such terms.
        """
        crowd, model = self.crowd, self.posterior.model
        count = len(crowd.shelf.labels)
        shape = len(crowd.shares), count, crowd.places
        who, items, places = (each.ravel() for each in np.indices(shape))
        utilities, terms = self._utilities(items, who, places, np.arange(len(who) + 1), None)
        means = csr_array((crowd.shares[who] * (places == 0), (items, np.arange(len(who)))))
        gradient = (means @ terms @ model.root).toarray()
        gradient -= self._outside_gradient(crowd.shares[None])
        return (utilities - self.outside[who]).reshape(shape), gradient

    @cached_property
    def doubts(self) -> Floats:
        """`(N,)` the standard deviation of each item's effect, where the weights do not hold it."""
        return self.posterior.doubts[self.crowd.shelf.logged]

    @property
    def outside(self) -> Floats:
        """`(visitors,)` the utility of buying nothing."""
        return self._calibrated[0]

    @cached_property
    def _calibrated(self) -> tuple[Floats, Floats, Floats]:
        """`outside`, and its gradient: one for all weights, plus each visitor's for θ.

        A log of purchases cannot tell that utility, so it is set to give the logged offers the
        stated no-purchase rate. Nor can it tell who leaves more often, so each visitor's keeps its
        distance from their utility for the average item.
        """
        crowd, model, weights = self.crowd, self.posterior.model, self.posterior.weights
        data, d = model.logged.log.data, model.spans[0].stop
        if self.no_purchase_rate is None:
            kinds = len(crowd.shares)
            return np.full(kinds, data.outside), np.zeros(len(weights)), np.zeros((kinds, d))
        levels = model.logged.basis(crowd.average_item())
        owners = crowd.of_situation[model.logged.log.row_situations]
        relative = self.posterior.utilities - (levels @ weights[:d])[owners]
        common, pull = outside_utility(data, relative, self.no_purchase_rate)
        gradient = model.summed(pull)
        gradient[:d] -= np.bincount(owners, pull, len(levels)) @ levels
        return common + levels @ weights[:d], gradient, levels

    def _outside_gradient(self, by_visitor: Floats) -> Floats:
        """The gradient of `by_visitor @ outside`."""
        _, common, levels = self._calibrated
        gradient = np.outer(by_visitor.sum(axis=1), common)
        gradient[:, : levels.shape[1]] += by_visitor @ levels
        return gradient

    def _sell(self, showings: Showings, shift: Floats | None) -> "_Sales":
        offers, which, who = showings[:3]
        sizes = np.array([len(offer) for offer in offers])
        starts = np.append(0, sizes[which].cumsum())
        owners = np.repeat(np.arange(len(which)), sizes[which])
        places = np.arange(starts[-1]) - starts[owners]
        items = np.concatenate(offers)[(sizes.cumsum() - sizes)[which][owners] + places]
        usual = (
            np.array([self._usual(offer) for offer in offers])[which] if self.as_logged else None
        )
        utilities, terms = self._utilities(items, who[owners], places, starts, usual)
        shares = guess_of(
            utilities + (0 if shift is None else shift[items]), starts, self.outside[who]
        ).shares
        earned = np.bincount(owners, shares * self.crowd.shelf.revenues[items], len(which))
        return _Sales(items, owners, terms, shares, earned.astype(np.float64))

    def _utilities(
        self, items: Ints, who: Ints, places: Ints, starts: Ints, usual: Ints | None
    ) -> tuple[Floats, csr_array]:
        """The utility and the terms of each row of some offers."""
        features, logged = self.crowd.features(items, who, places), self.crowd.shelf.logged[items]
        return self.posterior.predict(features, logged, starts, self.period, usual)

    def _usual(self, offer: Ints) -> int:
        exam = self.posterior.exam
        kind, usual = exam.offers.find(self.crowd.shelf.logged[offer]), exam.usual.tolist()
        return usual.index(kind) if kind in usual else -1


class _Sales(NamedTuple):
    """The rows of some showings."""

    items: Ints
    owners: Ints  #: each row's showing
    terms: csr_array
    shares: Floats
    earned: Floats  #: by showing


def _parts(showings: Showings) -> list[Showings]:
    """A few showings at a time, each part with only its own offers."""
    step, parts = _ROWS // max(1, *map(len, showings.offers)) + 1, []
    for first in range(0, len(showings.which), step):
        part = slice(first, first + step)
        used, which = np.unique(showings.which[part], return_inverse=True)
        rest = showings.who[part], showings.weights[part], showings.totals[part]
        parts.append(Showings([showings.offers[k] for k in used], which, *rest))
    return parts
