"""Whether a log's items fall into families that were shown together."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import binom

from mnl_gym.logs.checks.batches import sample_of
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Floats, Ints

#: With fewer distinct offers than this, the offers are shelves and not draws of items.
FEW_SHELVES = 20


class Families(NamedTuple):
    """The strongest split of the items into two sides, each shown mostly with its own."""

    sides: Floats  #: (N + 1,) how far each item leans to one side or the other; 0 for a new one
    strength: float  #: about 1 or less if the items were drawn independently
    by_price: float  #: by how many standard errors dear items were shown with dear ones too often


def shown_matrix(log: ChoiceLog) -> csr_array:
    """`(n, N)` how often each situation showed each item."""
    ones, shape = np.ones(len(log.row_items), np.float32), (len(log), len(log.items))
    return csr_array((ones, log.row_items, log.data.starts), shape)


def families(log: ChoiceLog, kinds: Ints, strata: Ints) -> Families | None:
    """Among situations of one stratum and size. It is None if the log has only a few shelves.

    `kinds` numbers the situations' offers. The commonest few are replayed in a check of their own,
    so here they count only as much as the next.
    """
    some = sample_of(np.flatnonzero(log.sizes > 1), 20_000)
    counts, sizes = np.bincount(kinds[some]), log.sizes[some]
    if np.count_nonzero(counts) < FEW_SHELVES:
        return None
    weights, rows = (
        np.minimum(np.sort(counts)[-5] / counts[kinds[some]], 1.0),
        shown_matrix(log)[some],
    )
    popularity = weights @ rows / (weights @ sizes)
    items = np.argsort(-popularity)[:100]
    table = rows[:, items].toarray().astype(np.float64)
    strata = np.unique(strata[some] * (sizes.max() + 1) + sizes, return_inverse=True)[1]
    shares = weights / np.bincount(strata, weights)[strata]
    table -= (csr_array((shares, (strata, np.arange(len(some))))) @ table)[strata]
    covariance = (weights * table.T) @ table
    if (varies := covariance.diagonal() > 1).sum() < 4:
        return None

    # Independent draws have a covariance close to diag(d) − d dᵀ / Σd (Hájek, 1964). In units of
    # √d its eigenvalues are equal, and a split into families stands out as a larger one.
    covariance = covariance[np.ix_(varies, varies)]
    d = variances = covariance.diagonal()
    for _ in range(5):
        d = variances / (1 - d / d.sum()).clip(min=0.5)
    covariance /= np.sqrt(np.outer(d, d))
    values, vectors = np.linalg.eigh(covariance)
    sides = np.zeros(len(log.items) + 1)
    sides[items[varies]] = vectors[:, -1] * np.sqrt(d.sum() / d)

    # Offers that repeat more than independent draws would are a smaller sample than they seem.
    size, pool = int(np.median(sizes)), 1 / (popularity @ popularity)
    by_chance = 1 / max(binom(max(pool, size), size), 1.0)
    repeats = np.sum((np.bincount(kinds[some], weights) / weights.sum()) ** 2) - by_chance
    draws = max(1 / max(repeats, 1 / weights.sum()), np.count_nonzero(counts))
    usual = np.median(values) * (1 + np.sqrt(len(values) / draws)) ** 2

    # A split by price is the likeliest, and one that is named beforehand is much easier to see.
    by_price = 0.0
    if log.revenues is not None and np.ptp(prices := log.revenues[items[varies]]) > 0:
        ranks = np.searchsorted(np.sort(prices), prices)
        along = np.sqrt(d) * (ranks - d @ ranks / d.sum())
        ratio = along @ covariance @ along / (along @ along) / max(values[1:].mean(), 1e-9)
        inexact = 0.03 * d.std() / d.mean()  # Hájek's formula is exact only for equal chances
        by_price = (ratio - 1) / np.sqrt(2 * (1 - 1 / size) / draws + inexact**2)
    return Families(sides.clip(-2, 2), float(values[-1] / max(usual, 1e-9)), float(by_price))
