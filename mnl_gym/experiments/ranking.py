"""Which agent is best, and which others the seeds cannot tell from it."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from mnl_gym.experiments.row import Row
from mnl_gym.experiments.statistics import Interval, estimate, paired_difference
from mnl_gym.model.arrays import Floats


@dataclass(frozen=True)
class Standing:
    """A row's score, beside the best row of its scenario."""

    row: Row
    score: float | None
    score_interval: Interval | None
    rank: int | None = None  #: None for an agent handed the truth, or an inexact score
    difference: float | None = None  #: from the best agent, seed by seed
    difference_interval: Interval | None = None

    @property
    def tied(self) -> bool:
        """Whether the seeds cannot tell this row from the best."""
        return self.difference_interval is not None and self.difference_interval[0] <= 0


def rank(rows: list[Row], scores: list[Floats]) -> list[Standing]:
    """Rank rows by the mean of their scores, which are paired by seed."""
    scores = [own[:0] if np.isnan(own).any() else own for own in scores]
    fair = [
        len(own) > 0 and row.exact and not row.needs_truth
        for row, own in zip(rows, scores, strict=True)
    ]
    ranked = sorted(compress(scores, fair), key=lambda own: own.mean())
    standings = []
    for row, own, counts in zip(rows, scores, fair, strict=True):
        if counts:
            place = 1 + sum(int(other.mean() < own.mean()) for other in ranked)
            behind = paired_difference(own, ranked[0])
            standings.append(Standing(row, *estimate(own), place, *behind))
        else:
            standings.append(Standing(row, *estimate(own)))
    return standings


def rank_overall(scenarios: list[list[Row]]) -> list[Standing]:
    """Rank the agents that served every online scenario by their mean loss over those."""
    online = [rows for rows in scenarios if not rows[0].replay]
    served = [
        own
        for own in zip(*online, strict=True)
        if all(row.loss is not None and row.exact for row in own)
    ]
    losses = [np.mean([row.values("loss") for row in own], axis=0) for own in served]
    return rank([own[0] for own in served], losses)
