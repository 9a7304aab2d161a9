"""What a shop's utilities are taken to be linear in: its features, and what else it knows."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel
from mnl_gym.model.linalg import add_scaled, dot
from mnl_gym.toolkit.posterior.crowding import kinds_of, log_shares
from mnl_gym.toolkit.posterior.evidence import Evidence
from mnl_gym.toolkit.posterior.novelty import Debuts
from mnl_gym.toolkit.posterior.prior import Extra
from mnl_gym.toolkit.posterior.scales import centring, ranks_of_skewed

#: Items that earn less than this share of the median are all taken to be equally cheap.
CHEAP = 0.4
#: An item that earns more than this many times the median is a luxury.
LUXURIOUS = 4.0
LUXURY = Extra(mean=0.0, variance=0.6)
#: At a coefficient of -1, every item would earn alike.
DEARNESS = Extra(mean=-0.8, variance=0.6)
NOVELTY = Extra(mean=0.0, variance=0.15)
RANK = Extra(mean=0.0, variance=0.08, weight=1.0)
GROUP = Extra(mean=0.0, variance=0.15, weight=1.0)
CROWDING = Extra(mean=0.0, variance=0.05, weight=1.0)
#: Time grows with the square of the number of terms, so more groups than this get none.
MAX_GROUPS = 40
MAX_CROWDING = 0.8


class Terms:
    """The centred features, and then these columns.

    - Dearness, the log of an item's revenue over the median. So dear items can fail together even
      if no feature tells their price, and do not drag the others down with them.
    - Novelty, which fades once an item has been shown.
    - If there are luxuries, the part of their dearness that makes them so. Ordinary items that sell
      at any price must not vouch for them.
    - For each skewed feature, the items' ranks by it.
    - One for each group. A product's prices, or a brand's items, then share what is learned.
    - If items come in kinds, the log of an offered item's share of its kind. It is 0 when alone.

    Args:
        features: `(N, d)` the catalogue.
        revenues: `(N,)` its revenues.
        groups: `(N,)` each item's label, or None.
        crowding: whether to look for kinds.
        novelty: whether to have that column.
        ranks: whether to have those columns.
    """

    def __init__(
        self,
        features: Floats,
        revenues: Floats,
        groups: Sequence[Hashable] | None,
        crowding: bool,
        novelty: bool,
        ranks: bool,
    ) -> None:
        n, self.dim = features.shape
        shared = [group for group, size in Counter(groups).items() if size > 1]
        shared = shared if len(shared) <= MAX_GROUPS else []
        self.kinds = kinds_of(features) if crowding else np.zeros(0, np.int64)
        self._typical = np.median(revenues[revenues > 0]) if revenues.any() else 1.0
        luxury = np.log(np.maximum(revenues / (LUXURIOUS * self._typical), 1.0))
        luxuries = [luxury] if luxury.any() else []
        ranked = ranks_of_skewed(features) if ranks else []
        #: The prior of each column after the features, and how many columns it has.
        self.extras = [
            (DEARNESS, 1),
            (NOVELTY, int(novelty)),
            (LUXURY, len(luxuries)),
            (RANK, len(ranked)),
            (GROUP, len(shared)),
            (CROWDING, min(len(self.kinds), 1)),
        ]
        self._own = np.zeros((n, sum(count for _, count in self.extras)))
        members = [np.array([own == group for own in groups or ()]) for group in shared]
        for column, values in enumerate(luxuries + ranked + members, start=1 + novelty):
            self._own[:, column] = values
        self._debuts, self._seen = Debuts(n) if novelty else None, 0
        self.note(revenues)
        #: Turns the features into terms, and the terms' coefficients into theirs.
        self.basis = np.pad(centring(features), ((0, 0), (0, self._own.shape[1])))

    def note(self, revenues: Floats) -> None:
        """Dearness is a running mean over the revenues that were noted, the first ones included."""
        self._seen += 1
        dearness = np.log(np.maximum(revenues / self._typical, CHEAP))
        self._own[:, 0] += (dearness - self._own[:, 0]) / self._seen

    def age(self, shown: Ints, before: float, after: float) -> None:
        """These items were on offer while the shop's sales went from `before` to `after`."""
        if self._debuts:
            self._debuts.note(shown, before)
            self._own[:, 1] = self._debuts.novelty(after)

    def pardon(self, theta: Floats) -> Floats | float:
        """Undoes a harmful novelty for unshown items, which would never get to outgrow it."""
        if not self._debuts:
            return 0.0
        return np.where(self._debuts.unshown, max(-theta[self.dim + 1], 0.0) * self._own[:, 1], 0.0)

    def of(self, features: Floats) -> Floats:
        """The terms of the whole catalogue, if each item were alone of its kind."""
        terms = features @ self.basis
        terms[:, self.dim :] = self._own
        return terms

    def crowding(self, theta: Floats) -> float:
        """The last coefficient, held to where it makes sense; or 0 if there are no kinds."""
        return min(max(theta[-1], 0.0), MAX_CROWDING) if len(self.kinds) else 0.0

    def of_offers(
        self, new: Evidence, begin: int, end: int, theta: Floats, effects: Floats
    ) -> Evidence:
        """The offers `begin:end` in terms, with the shares that this belief expects."""
        layout = self.basis, self._own, self.kinds
        return _in_terms(new, begin, end, *layout, self.crowding(theta), theta, effects)


@kernel
def _in_terms(
    new: Evidence,
    begin: int,
    end: int,
    basis: Floats,
    own: Floats,
    kinds: Ints,
    crowding: float,
    theta: Floats,
    effects: Floats,
) -> Evidence:
    first, last, (d, width) = new.starts[begin], new.starts[end], basis.shape
    items, starts = new.items[new.cells[first:last]], new.starts[begin : end + 1] - first
    terms = np.zeros((len(items), width))
    for row, item in enumerate(items):
        for a in range(d):
            add_scaled(terms[row], new.features[new.cells[first + row], a], basis[a])
        for a in range(d, width):
            terms[row, a] = own[item, a - d]
    for s in range(end - begin if len(kinds) else 0):
        offer = items[starts[s] : starts[s + 1]]
        alone = effects[offer]
        for j in range(len(offer)):
            alone[j] += dot(terms[starts[s] + j], theta)
        for j, share in enumerate(log_shares(alone, kinds[offer], crowding)):
            terms[starts[s] + j, -1] = share
    return Evidence(
        features=terms,
        items=items,
        cells=np.arange(len(items)),
        exposures=new.exposures[first:last],
        bought=new.bought[first:last],
        starts=starts,
        visits=new.visits[begin:end],
        scatter=np.zeros((width, width)),
        pull=np.zeros(width),
        outside=new.outside,
    )
