"""How far a log's sales stray from a model's, where they are not those of independent visits.

The likelihood counts every visitor as fresh evidence. That overstates what a log knows when one
customer comes many times, when a week's sales share a shock, or when a survey's respondent stands
for thousands. The errors are then measured from how whole groups of situations differ.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import chdtrc, stdtrit

from mnl_gym.logs.log import ChoiceLog, holds_counts
from mnl_gym.logs.shares import by_offer, row_shares
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.likelihood import Choices

#: From this many groups on, the usual sandwich is kept, unless a few groups dominate it.
MANY_GROUPS = 50
#: A column of the situation, such as the store, is tried as a group if it has this many values.
PANEL_GROUPS = 8
#: Past this many terms, one correction for few groups serves all of them.
_SEPARATE_TERMS = 60


@dataclass(frozen=True)
class Noise:
    """A model's residuals on a log, and the groups of situations that are independent."""

    log: ChoiceLog
    shares: Floats  #: (R,) the model's chance that each row is bought
    groupings: tuple[Ints, ...]  #: each numbers the situations' groups; the widest errors count
    scale: float  #: how many times the model's variance a situation has, on average
    notes: tuple[str, ...]

    @classmethod
    def of(cls, log: ChoiceLog, utilities: Floats, terms: float) -> Self:
        """From each row's utility under a model that fitted this many `terms` to the log."""
        shares, totals = row_shares(log.data, utilities)
        groupings: tuple[Ints, ...] = ()
        scale, notes = 1.0, list[str]()
        if not single_visits(log.data):
            groupings, scale, notes = (
                _counts(log, shares, terms)
                if holds_counts(log)
                else _weights(log, shares, totals, terms)
            )
        if log.customers is not None:
            if (count := len(np.unique(log.customers[log.data.visits > 0]))) < 2:
                raise ValueError("customer names only one customer; clustered errors need many")
            groupings, notes = (log.customers,), [f"Errors are clustered over {count:,} customers."]
        return cls(log, shares, groupings, scale, tuple(notes))

    @property
    def plain(self) -> bool:
        """Whether the model's own errors hold."""
        return not self.groupings

    def tempered(self) -> Choices:
        """The log's choices, counted as the independent visits that they are worth."""
        data = self.log.data
        return data._replace(bought=data.bought / self.scale, visits=data.visits / self.scale)

    def along(self, change: Floats, root: Floats | None = None) -> tuple[float, float]:
        """An estimate's variance over the tempered model's, and its degrees of freedom.

        Args:
            change: `(R,)` how each row's utility moves along H⁻¹g, for the estimate's gradient g.
            root: L with L Lᵀ = H⁻¹, if the model's terms are the log's. It sharpens the correction.
        """
        if self.plain:
            return 1.0, math.inf
        log, data, seen = self.log, self.log.data, self.log.row_visits
        centred = change - np.repeat(by_offer(data, self.shares * change), log.sizes)
        pull = seen * self.shares * centred
        information = by_offer(data, pull * change).clip(min=0)
        if not (total := information.sum()) > 0:
            return 1.0, math.inf
        scores = by_offer(data, (data.bought - seen * self.shares) * change)
        found = []
        for groups in self.groupings:
            leverage = np.bincount(groups, information) / total
            absorbed = leverage[:, None]
            if root is not None:
                absorbed = self._summed(pull, groups, data.features) @ root / math.sqrt(total)
            squares = np.bincount(groups, scores) ** 2 / (total * self.scale)
            found.append(_corrected(squares, leverage, absorbed, np.bincount(groups, data.visits)))
        return max(found, key=lambda each: each[0] * stdtrit(each[1], 0.975) ** 2)

    def covariance(self, features: Any, inverse: Floats, prior: Floats) -> tuple[Floats, Floats]:
        """Of the coefficients, with the degrees of freedom of each one's error.

        Args:
            features: the log's, perhaps as a sparse array.
            inverse: of the Hessian.
            prior: the part of `inverse` that is owed to a penalty and not to the data.
        """
        data, d = self.log.data, len(inverse)
        residuals = data.bought - self.log.row_visits * self.shares
        sandwiches = []
        for groups in self.groupings:
            scores = self._summed(residuals, groups, features)
            sandwiches.append(inverse @ (scores.T @ scores @ inverse))
        counts = np.array([len(np.unique(groups[data.visits > 0])) for groups in self.groupings])
        model, usual = self.scale * (inverse - prior), sandwiches[0]
        if d <= _SEPARATE_TERMS:
            root = _root(inverse)
            changes = ((data.features @ column)[data.rows] for column in inverse)
            ratios, df = np.array([self.along(change, root) for change in changes]).T
            variances = ratios * model.diagonal()
        else:
            df = np.full(d, max(counts.min() - 1.0, 1.0))
            variances = np.max([each.diagonal() for each in sandwiches], axis=0) * (1 + 1 / df)
        # Few groups may agree by luck, so they can only widen the model's errors.
        few = (counts.min() < MANY_GROUPS) | (df < 5)
        variances = np.where(few, np.maximum(variances, model.diagonal()), variances)
        if counts.min() < MANY_GROUPS or not usual.diagonal().all():
            usual = usual + model
        else:
            variances = np.where(variances < 1.2 * usual.diagonal(), usual.diagonal(), variances)
        stretch = np.sqrt(variances.clip(min=0) / usual.diagonal().clip(min=1e-300))
        return usual * np.outer(stretch, stretch) + prior, df

    def _summed(self, weights: Floats, groups: Ints, features: Any) -> Any:
        """Each group's sum of its rows' feature vectors times `weights`."""
        places = (np.repeat(groups, self.log.sizes), self.log.data.rows)
        return csr_array((weights, places), (groups.max() + 1, features.shape[0])) @ features


def single_visits(data: Choices) -> bool:
    """Whether no situation stands for more or less than one customer."""
    return bool(((data.visits == 1) | (data.visits == 0)).all())


def _root(inverse: Floats) -> Floats:
    """L such that L Lᵀ is this matrix, found in units that make its diagonal 1."""
    size = np.sqrt(inverse.diagonal())
    values, vectors = np.linalg.eigh(inverse / np.outer(size, size))
    root: Floats = vectors * np.sqrt(values.clip(min=0)) * size[:, None]
    return root


def _corrected(
    squares: Floats, leverage: Floats, absorbed: Floats, sizes: NDArray[Any]
) -> tuple[float, float]:
    """The sum of the groups' squared scores without its bias, and its degrees of freedom.

    Fitting shrinks a group's score: under the model its variance is not its `leverage`, but that
    less the square of its row of `absorbed`. Each square is scaled back up, and the degrees of
    freedom match the sum's first two moments (Satterthwaite). They are fewer still if large groups
    would dominate it, as they do when a group's visits move together.
    """
    taken = (absorbed**2).sum(axis=1)
    usable = leverage - taken > 1e-9 * leverage
    if not usable.any():
        return 1.0, 1.0
    leverage, taken, absorbed = leverage[usable], taken[usable], absorbed[usable]
    boost, weight = leverage / (leverage - taken), leverage * sizes[usable]
    overlap = ((absorbed.T * boost @ absorbed) ** 2).sum() - ((boost * taken) ** 2).sum()
    df = min(
        leverage.sum() ** 2 / (leverage @ leverage + max(overlap, 0.0)),
        weight.sum() ** 2 / (weight @ weight),
    )
    return float(squares[usable] @ boost / leverage.sum()), max(float(df), 1.0)


#: The groupings, the scale and the notes.
_Verdict = tuple[tuple[Ints, ...], float, list[str]]


def _counts(log: ChoiceLog, shares: Floats, terms: float) -> _Verdict:
    """Counts are independent visits, unless they vary more than those would."""
    ratio, excessive = _dispersion(log, shares, np.arange(len(log)), np.arange(len(shares)), terms)
    if not excessive:
        return (), 1.0, []
    panels = {n: groups for n, groups in log.panels.items() if groups.max() + 1 >= PANEL_GROUPS}
    note = (
        f"Sales vary {ratio:,.1f} times as much as those of independent visitors, so errors are "
        f"clustered by {' or '.join(['situation', *panels])}"
    )
    note += ", whichever is widest." if panels else "."
    return (np.arange(len(log)), *panels.values()), ratio, [note]


def _weights(log: ChoiceLog, shares: Floats, totals: Floats, terms: float) -> _Verdict:
    """Weights count identical visits if they are whole, and as regular as counts are."""
    weights, data = log.data.visits, log.data
    if not (weights % 1).any():
        counted = "Weights are read as counts of customers. For a survey's, give customer too."
        # To the model, two situations with the same total attraction made the same offer.
        offers = np.unique(totals.round(10), return_inverse=True)[1]
        pairs = np.repeat(offers, log.sizes) * len(log.items) + log.row_items
        cells = np.unique(pairs, return_inverse=True)[1]
        ratio, excessive = _dispersion(log, shares, offers, cells, terms)
        tallied = np.bincount(cells, data.bought > 0).max() == 1 and offers.max() < len(log) / 1.5
        if not excessive and (tallied or ratio > 0):
            return (), 1.0, [counted]
        if tallied:  # a row for each offer and outcome
            note = (
                f"Counts vary {ratio:,.1f} times as much as chance; errors are clustered by offer."
            )
            return (offers,), ratio, [note]
    note = "Each situation counts once in the errors, as a survey's weighted answer does."
    expected = log.row_visits * shares
    scale = ((data.bought - expected) ** 2).sum() / max(expected @ (1 - shares), 1e-300)
    return (np.arange(len(log)),), float(scale) or 1.0, [note]


def _dispersion(
    log: ChoiceLog, shares: Floats, offers: Ints, cells: Ints, terms: float
) -> tuple[float, bool]:
    """How many times as much as chance the sales vary (0 if unknown), and whether beyond doubt.

    Situations are pooled into `offers`, and rows into their `cells`. Both the cells and the offers'
    total sales are tested, since a shock to a whole offer is faint in each of its cells.
    """
    data = log.data
    visits, of_cell = np.bincount(offers, data.visits), np.zeros(cells.max() + 1, np.int64)
    of_cell[cells] = np.repeat(offers, log.sizes)
    sold, expected = np.bincount(cells, data.bought), np.bincount(cells, log.row_visits * shares)
    totals = [np.bincount(of_cell, each, len(visits)) for each in (sold, expected)]
    idle = (visits - totals[0], visits - totals[1], np.arange(len(visits)))
    ratio, chance = _pearson(visits, terms, (sold, expected, of_cell), idle)
    if chance < 0.01 or _pearson(visits, 1, (*totals, idle[2]), idle)[1] < 0.001:
        return max(ratio, 1.0), True
    return ratio, False


def _pearson(visits: NDArray[Any], terms: float, *parts: tuple[Any, ...]) -> tuple[float, float]:
    """Pearson's χ² over its degrees of freedom, and its p-value.

    Each part holds some outcomes' counts, expected counts and offers. Taking `count / expected`
    from each term (Farrington's correction) keeps the test valid where counts are small.
    """
    count, expected, offer = map(np.concatenate, zip(*parts, strict=True))
    live = (expected > 1e-9 * visits[offer]) & (visits[offer] > 1)
    count, expected, offer = count[live], expected[live], offer[live]
    outcomes = np.bincount(offer, minlength=len(visits))
    free = (outcomes - 1).clip(min=0) @ (1 - 1 / visits.clip(min=1))
    if (df := free - terms) < 0.5:
        return 0.0, 1.0
    excess = (((count - expected) ** 2 - count) / expected).sum() + np.count_nonzero(outcomes)
    statistic = max(excess + free, 1e-9)
    return statistic / df, float(chdtrc(df, statistic))
