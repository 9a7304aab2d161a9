"""Which logged situations made the same offer."""

import numpy as np

from mnl_gym.logs.log import ChoiceLog
from mnl_gym.model.arrays import Bools, Floats, Ints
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

    def agree(self, values: Floats) -> Bools:
        """`(n,)` whether each situation has the same value as the first one with its offer."""
        return np.isclose(values, values[self._first][self.kinds], rtol=1e-6, atol=0)

    def items(self, kind: int) -> Ints:
        """The sorted items of one offer."""
        starts, at = self._log.data.starts, self._first[kind]
        return np.unique(self._log.row_items[starts[at] : starts[at + 1]])
