"""The standardising of features and revenues, which is part of a tuned policy."""

import numpy as np

from mnl_gym.toolkit import Floats

#: Standardised values are cut off here, for a feature that first varies late in a run.
CLIP = 10.0


class Scaling:
    """The mean and spread of each column, over all the rows seen.

    A policy keeps it among its keywords, so it is saved with the model, and the model takes
    `FlatObservation`'s vectors. While the agent itself drives the model, `applied` is true and the
    inputs are standardised already. That is done in float64, since float32 would lose a small
    spread about a large mean, such as a date's.
    """

    count, applied = 0, False

    def add(self, rows: Floats) -> None:
        if self.count == 0:
            self._origin = rows[0]  # measured from here, a constant column is exactly zero
            self._sum, self._squares = np.zeros((2, rows.shape[1]))
        moved = rows - self._origin
        self.count += len(rows)
        self._sum += moved.sum(axis=0)
        self._squares += (moved * moved).sum(axis=0)
        shift = self._sum / self.count
        variance = self._squares / self.count - shift**2
        self._mean = self._origin + shift
        self._spread = np.sqrt(np.where(variance > 0, variance, 1))

    def standardise(self, rows: Floats) -> Floats:
        if self.count == 0:
            return rows
        standard: Floats = (rows - self._mean) / self._spread
        return standard.clip(-CLIP, CLIP)
