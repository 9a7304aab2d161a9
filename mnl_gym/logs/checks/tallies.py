"""Sales against a model's predictions, added up by item, by chance of a sale, and over time."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from mnl_gym.logs.checks.batches import Logged, sample_of
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.text import label_text
from mnl_gym.model.arrays import Bools, Floats, Ints

_LISTED = 20  #: the most items in a panel


class Panel(NamedTuple):
    """What sold and what the model expects, in each of some groups of the log's rows."""

    title: str
    labels: list[str]
    sold: list[float]
    expected: list[float]


def dispersion(logged: Logged, shares: Floats, stretch: Ints) -> tuple[float, float]:
    """A p-value, and how many times more than by chance neighbouring stretches' sales differ.

    Neighbours share any slow change, which has a check of its own. Items are compared one by
    one, and then all together.
    """
    log, data, owners = logged.log, logged.data, logged.log.row_situations
    expected = data.visits[owners] * shares
    rank = np.argsort(np.argsort(-log.times_bought)).clip(max=_LISTED)
    pair, sign = stretch // 2, 1 - 2 * (stretch % 2)
    gaps, buying = sign[owners] * (data.bought - expected), np.bincount(owners, shares, len(log))
    found = []
    for cells, rest in (
        (pair[owners] * (_LISTED + 1) + rank[log.row_items], 1 - shares),
        (pair[owners], 1 - buying[owners]),
    ):
        variances = np.bincount(cells, expected * rest)
        if (seen := variances > 1).sum() > 1:
            ratio = float(np.mean(np.bincount(cells, gaps)[seen] ** 2 / variances[seen]))
            freedom = (
                2 * seen.sum() / np.mean(2.2 + 1 / variances[seen])
            )  # rare sales have long tails
            found.append((min(1.0, 2 * float(chdtrc(freedom, ratio * freedom))), ratio))
    p, ratios = zip(*found, strict=True) if found else ([1.0], [1.0])
    return min(p), max(ratios)


def panels(log: ChoiceLog, shares: Floats, usual: Bools, times: Floats | None) -> list[Panel]:
    """The figures of `Checks.plot`, where `usual` marks the situations of the commonest offer."""
    owners, bought = log.row_situations, log.data.bought
    times = np.arange(len(log)) / len(log) if times is None else times
    expected = log.data.visits[owners] * shares

    def panel(title: str, groups: Ints, labels: list[str]) -> Panel:
        """Rows in the group past the labels are left out."""
        sums = [
            np.bincount(groups, each, len(labels))[: len(labels)] for each in (bought, expected)
        ]
        kept = np.flatnonzero(sums[1] > 0)
        return Panel(title, [labels[k] for k in kept], *(each[kept].tolist() for each in sums))

    leading = np.argsort(-np.bincount(log.row_items, np.maximum(expected, bought)))[:_LISTED]
    rank = np.full(len(log.items), len(leading))
    rank[leading] = np.arange(len(leading))
    names, ranks = [label_text(log.items[i]) for i in leading], rank[log.row_items]
    edges = np.unique(
        np.quantile(shares[sample_of(np.arange(len(shares)), 50_000)], np.arange(1, 11) / 10)
    )
    tenths = np.searchsorted(edges, shares).clip(max=len(edges) - 1)
    return [
        panel("By item", ranks, names),
        panel(
            "By predicted chance of a sale, up to", tenths, [f"{100 * edge:.3g}%" for edge in edges]
        ),
        panel(
            f"{names[0]}, by tenth of the log" if log.purchases_only else "By tenth of the log",
            np.where((ranks == 0) | (not log.purchases_only), (10 * times[owners]).astype(int), 10),
            [str(k + 1) for k in range(10)],
        ),
        panel("In the commonest offer", np.where(usual[owners], ranks, len(names)), names),
    ]
