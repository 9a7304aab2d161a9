"""Which logged situations made the same offer, and whether the offers come in families."""

import numpy as np
from scipy.sparse import csr_array

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Ints
from mnl_gym.model.seeds import stream


class Offers:
    """The log's distinct offers. Each is known by a sum of random 64-bit keys, one for each row."""

    def __init__(self, log: ChoiceLog) -> None:
        self._log = log
        self._keys = stream(0, "offer keys").integers(2**64, size=len(log.items), dtype=np.uint64)
        running = np.zeros(len(log.row_items) + 1, np.uint64)
        np.cumsum(self._keys[log.row_items], out=running[1:])
        self._sums, first, kinds = np.unique(
            np.diff(running[log.data.starts]), return_index=True, return_inverse=True
        )
        self._first = first
        self.kinds: Ints = kinds  #: (n,) which offer each situation made
        self.sizes: Ints = log.sizes[first]  #: each offer's rows
        self.visits = np.bincount(kinds, log.data.visits)  #: how many customers saw each offer

    def find(self, items: Ints) -> int:
        """Which offer is this set of the log's items, or -1 if no customer saw it."""
        if (items < 0).any():
            return -1
        total = self._keys[items].sum()
        at = min(int(np.searchsorted(self._sums, total)), len(self._sums) - 1)
        return at if self._sums[at] == total and self.visits[at] > 0 else -1

    def items(self, kind: int) -> Ints:
        """The sorted items of one offer."""
        starts, at = self._log.data.starts, self._first[kind]
        return np.unique(self._log.row_items[starts[at] : starts[at + 1]])

    def in_families(self) -> bool:
        """Whether some items tend to be shown together, as when offers are made for audiences.

        Items drawn independently give a correlation matrix whose eigenvalues are all about equal,
        and a family stands out as a larger one. The commonest offer is left out, since a usual
        shelf beside random ones is no sign of an audience.
        """
        log = self._log
        others = np.flatnonzero((self.kinds != self.visits.argmax()) & (log.sizes > 1))
        others = others[:: len(others) // 20_000 + 1]
        ones, shape = np.ones(len(log.row_items), np.int8), (len(log), len(log.items))
        shown = csr_array((ones, log.row_items, log.data.starts), shape)[others]
        table = shown[:, np.argsort(-shown.sum(axis=0))[:100]].toarray().astype(np.float64)
        for size in np.unique(log.sizes[others]):  # large offers hold more of everything
            alike = log.sizes[others] == size
            table[alike] -= table[alike].mean(axis=0)
        table = table[:, table.any(axis=0)]
        if table.shape[1] < 2:
            return len(self.visits) > 1 and len(others) > 0
        values = np.linalg.eigvalsh(np.corrcoef(table.T))
        chance = (1 + np.sqrt(table.shape[1] / len(table))) ** 2
        return bool(values[-1] > 1.15 * chance * np.median(values))
