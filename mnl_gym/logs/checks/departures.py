"""The ways in which a logit is commonly wrong, each as terms that could be added to it.

A check asks whether the log wants some of these terms. If it does, the same terms are the remedy.
"""

from collections.abc import Callable

import numpy as np

from mnl_gym.logs.checks.batches import PERIOD_ENDS, Batch, Logged
from mnl_gym.logs.checks.families import Families
from mnl_gym.logs.checks.logit import Departure, Entries, Guess
from mnl_gym.logs.checks.order import has_places
from mnl_gym.model.arrays import Floats, Ints

#: The most items, numeric features, two-valued features and places that get terms of their own.
ITEMS, NUMBERS, FLAGS, PLACES = 32, 4, 16, 10
FAMILIES = "items that were often shown together"


class Departures:
    """The departures that suit one log, by the check that they belong to."""

    def __init__(self, logged: Logged, shares: Floats, families: Families | None) -> None:
        """`shares` are the first model's, for some of the log's rows."""
        self._sides = None if families is None else families.sides
        log, sample = logged.log, logged.basis.sample
        self._logged, self._leaves = logged, not log.purchases_only
        self._low, self._high = np.quantile(sample, [0.005, 0.995], axis=0, method="nearest")
        between = ((self._low < sample) & (sample < self._high)).any(axis=0)
        self._numbers = np.flatnonzero(between)[:NUMBERS]
        self._flags = np.flatnonzero((self._low < self._high) & ~between)[:FLAGS]
        self._common = (sample[:, self._flags] > self._low[self._flags]).mean(axis=0) > 0.25
        self._knots = np.unique(np.quantile(_log(shares), np.linspace(0.01, 0.99, 6)).round(6))
        earned = log.times_bought * (1.0 if log.revenues is None else log.revenues)
        leading = np.argsort(-earned, kind="stable")[:ITEMS]
        self._count = len(leading)
        self._rank = np.full(len(log.items) + 1, -1)  #: of each leading item
        self._rank[leading] = np.arange(self._count)
        self._smallest, self._largest = max(int(log.sizes.min()), 1), int(log.sizes.max())

    def by_check(self) -> dict[str, list[Departure]]:
        numbers, flags, count = len(self._numbers), len(self._flags), self._count
        company, usual = self._largest > 1, int(self._logged.usual.max()) + 1
        periods = _centred(np.tri(len(PERIOD_ENDS))[:, 1:] / 2, np.diff(PERIOD_ENDS, prepend=0))
        every = {
            "calibration": [
                _alike(
                    "how likely a sale is",
                    len(self._knots) * (len(self._knots) > 1 and self._leaves),
                    self._bend,
                ),
                _alike("curves in the features", numbers, self._curves),
            ],
            "substitution": [
                _alike("the offer as a whole", 3 * company * self._leaves, self._crowding, 2),
                _alike(
                    "tastes for the features",
                    (1 + self._leaves) * numbers * company,
                    self._tastes,
                    3,
                ),
                _alike("being the highest or lowest on offer", 2 * numbers * company, self._ends),
                _alike("items of one category", 2 * flags * company, self._nests, 2),
                _alike("pairs of items", count * (count - 1) // 2 * company, self._pairs),
                _alike(FAMILIES, (1 + self._leaves) * (self._sides is not None), self._audiences),
            ],
            "position": [Departure("the place in the list", self._place_root(), self._places)],
            "time": [
                Departure(name, np.kron(np.eye(size), periods).astype(np.float64), entries)
                for name, size, entries in (
                    ("how many buy", int(self._leaves), self._level_by_period),
                    ("tastes", numbers + min(flags, NUMBERS), self._tastes_by_period),
                    ("which items sell", count, self._items_by_period),
                )
            ],
            "replay": [
                _alike("the usual offer's sales", usual * self._leaves, self._usual_level),
                _alike("its items' shares", usual * count, self._usual_items),
            ],
        }
        return {check: [each for each in own if each.root.size] for check, own in every.items()}

    def _bend(self, batch: Batch, guess: Guess) -> Entries:
        """A broken line in the logarithm of the predicted share."""
        place = np.interp(_log(guess.shares), self._knots, np.arange(len(self._knots)))
        left = np.minimum(place.astype(np.int64), len(self._knots) - 2)
        return np.column_stack((left, left + 1)), np.column_stack((left + 1 - place, place - left))

    def _curves(self, batch: Batch, guess: Guess) -> Entries:
        return _dense((self._clipped(batch, self._numbers) ** 2 - 1) / 2)

    def _crowding(self, batch: Batch, guess: Guess) -> Entries:
        """Items take more from each other than from buying nothing, as in one large nest."""
        total = guess.utilities + np.log(batch.totals(guess.attractions) / guess.attractions)
        sizes = np.log(
            batch.sizes.clip(self._smallest, self._largest)[batch.owners] / self._largest
        )
        return _dense(np.column_stack((total.clip(-8, 8), 2 * batch.totals(guess.shares), sizes)))

    def _tastes(self, batch: Batch, guess: Guess) -> Entries:
        """To first order, tastes that vary add these terms (McFadden and Train's test, 2000)."""
        x, buying = self._clipped(batch, self._numbers), batch.totals(guess.shares)[:, None]
        mean = np.column_stack([batch.totals(guess.shares * column) for column in x.T])
        spread = x**2 / 2 - x * mean
        return _dense(np.hstack((spread, x * buying + mean)) if self._leaves else spread)

    def _ends(self, batch: Batch, guess: Guess) -> Entries:
        """Visitors may favour or shun an offer's extremes, such as its cheapest item."""
        x, sizes = batch.features[:, self._numbers], batch.sizes[batch.sizes > 0]
        low, high = (
            end.reduceat(x, sizes.cumsum() - sizes).repeat(sizes, axis=0)
            for end in (np.minimum, np.maximum)
        )
        return _dense(1.0 * np.hstack(((x == low) & (x < high), (x == high) & (x > low))))

    def _nests(self, batch: Batch, guess: Guess) -> Entries:
        """In a nested logit, an item's utility moves with the log of its share of its nest."""
        has = batch.features[:, self._flags] > self._low[self._flags]
        inside = np.hstack((has, ~has & self._common))
        nest = np.column_stack([batch.totals(guess.attractions * each) for each in inside.T])
        return _dense(np.log(np.where(inside, nest / guess.attractions[:, None], 1.0)).clip(max=4))

    def _pairs(self, batch: Batch, guess: Guess) -> Entries:
        """Two leading items share a coefficient, which weighs more on the weaker of them."""
        rank, v = self._rank[batch.items], guess.attractions
        rows = np.flatnonzero(rank >= 0)
        owners = batch.owners[rows]
        seats = np.arange(len(rows)) - np.searchsorted(owners, owners)
        company = np.full((len(batch.sizes), seats.max(initial=0) + 1), -1)
        company[owners, seats] = rows
        others = company[batch.owners]
        low, high = np.minimum(rank[:, None], rank[others]), np.maximum(rank[:, None], rank[others])
        paired = (others >= 0) & (low >= 0) & (low < high)
        pull = v[others] / (v[:, None] + v[others])
        return paired * (high * (high - 1) // 2 + low), paired * 2 * pull

    def _audiences(self, batch: Batch, guess: Guess) -> Entries:
        """If a family of items is shown to those who like it, an item sells best among its own."""
        assert self._sides is not None
        own = self._sides[batch.items]
        company = (batch.totals(own) - own) / np.sqrt(batch.sizes.clip(min=2) - 1)[batch.owners]
        return _dense(np.column_stack((own * company, company)[: 1 + self._leaves]))

    def _place_root(self) -> Floats:
        if not has_places(self._logged.log):
            return np.zeros((0, 0))
        sizes = self._logged.log.sizes
        count = min(self._largest, PLACES)
        rows = np.array([*((sizes > k).sum() for k in range(count - 1)), 0.0])
        rows[-1] = sizes.sum() - rows.sum()
        return _centred(np.eye(count), rows / rows.sum())

    def _places(self, batch: Batch, guess: Guess) -> Entries:
        places = np.arange(len(batch.items)) - batch.starts[batch.owners]
        last = min(self._largest, PLACES) - 1
        return np.minimum(places, last)[:, None], np.full((len(places), 1), float(batch.listed))

    def _level_by_period(self, batch: Batch, guess: Guess) -> Entries:
        return _by_period(batch, _dense(np.ones((len(batch.items), 1))))

    def _tastes_by_period(self, batch: Batch, guess: Guess) -> Entries:
        features = np.append(self._numbers, self._flags[:NUMBERS])
        return _by_period(batch, _dense(self._clipped(batch, features)))

    def _items_by_period(self, batch: Batch, guess: Guess) -> Entries:
        return _by_period(batch, _marked(self._rank[batch.items]))

    def _usual_level(self, batch: Batch, guess: Guess) -> Entries:
        return _marked(batch.usual[batch.owners])

    def _usual_items(self, batch: Batch, guess: Guess) -> Entries:
        usual, rank = batch.usual[batch.owners], self._rank[batch.items]
        return _marked(np.where((usual >= 0) & (rank >= 0), usual * self._count + rank, -1))

    def _clipped(self, batch: Batch, features: Ints) -> Floats:
        """These features, kept to the range that the log shows well."""
        return batch.features[:, features].clip(self._low[features], self._high[features])


def _alike(
    name: str, count: int, entries: Callable[[Batch, Guess], Entries], size: float = 1.0
) -> Departure:
    """Terms with independent coefficients, which are expected to be `size` times the usual."""
    return Departure(name, size * np.eye(count), entries)


def _dense(values: Floats) -> Entries:
    return np.arange(values.shape[1]), values


def _marked(columns: Ints) -> Entries:
    """A 1 in each row's column, or nothing where that is -1."""
    return columns.clip(min=0)[:, None], (columns >= 0)[:, None].astype(np.float64)


def _by_period(batch: Batch, entries: Entries) -> Entries:
    periods = batch.periods[batch.owners, None]
    return entries[0] * len(PERIOD_ENDS) + periods.clip(min=0), entries[1] * (periods >= 0)


def _centred(root: Floats, weights: Floats) -> Floats:
    """Coefficients that average zero over the log, so that a row without them is the average."""
    return root - weights @ root


def _log(shares: Floats) -> Floats:
    return np.log(shares + 1e-12)
