"""An item on two rows of one situation: a view and its sale, a copied row, or two real offers."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from mnl_gym.logs.reading.situations import Situations
from mnl_gym.logs.reading.table import Table, combine, firsts
from mnl_gym.model.arrays import Ints


def settle_repeats(whole: Situations, items: Ints, features: Sequence[str]) -> bool:
    """Merge the rows that are events, refuse copies, and say whether the log has events.

    A shelf may really show an item twice, but then that has little to do with being bought.
    """
    pairs = combine([whole.of_row, items], sort=False)
    if pairs.max() + 1 == len(pairs):
        return False
    owners = items[firsts(pairs)]
    shown_twice = whole.total(np.bincount(pairs)[pairs] > 1)
    twice = f"{np.count_nonzero(shown_twice):,} situations show an item twice"
    if events := _are_events(whole, pairs, owners):
        merge_rows(whole, pairs)
        whole.table.notes.append(f"{twice}, as a view and a sale; it counts as shown once.")
    elif _are_copies(whole, pairs, owners, features):
        _refuse_copies(whole.table, pairs)
    else:
        whole.table.notes.append(f"{twice}; each row counts as shown.")
    return events


def merge_rows(whole: Situations, pairs: Ints) -> None:
    """Keep one row of each pair, with all its sales. A view, if any, says what was offered."""
    order = np.argsort(whole.bought > 0, kind="stable")
    whole.bought = np.bincount(pairs, whole.bought).astype(np.float64)[pairs]
    whole.keep(np.isin(np.arange(len(pairs)), order[firsts(pairs[order])]))


def _are_events(whole: Situations, pairs: Ints, owners: Ints) -> bool:
    """Whether nearly all repeats are sales, or most sales are repeats."""
    rows, units = np.bincount(pairs), np.bincount(pairs, whole.bought)
    sold, extra = units > 0, rows > rows.min()
    viewed, unit_a_row = np.bincount(pairs, whole.bought == 0) > 0, units == rows
    if extra.sum() >= 3 and (sold & (viewed | unit_a_row))[extra].mean() > 0.95:
        return True
    # If all of an item's rows sold alike, those not repeated would have their share of sales.
    expected = (np.bincount(owners, sold) / np.bincount(owners, rows))[owners] @ (rows * ~extra)
    return bool((sold & ~extra).sum() < expected / 2 - np.sqrt(expected))


def _are_copies(whole: Situations, pairs: Ints, owners: Ints, features: Sequence[str]) -> bool:
    """Whether the repeats hardly ever sell, or look like spare rows and sell as one row would."""
    sold, single = np.bincount(pairs, whole.bought) > 0, np.bincount(pairs) == 1
    overall = sold[single].mean() if single.any() else sold.mean()
    chances = (np.bincount(owners, sold & single) + overall) / (np.bincount(owners, single) + 1)
    sales, if_one = np.count_nonzero(sold & ~single), chances[owners] @ ~single
    if sales < if_one / 4 - 1:
        return True
    return bool(sales < if_one + 3 * np.sqrt(if_one + 1)) and _look_spare(whole, pairs, features)


def _look_spare(whole: Situations, pairs: Ints, features: Sequence[str]) -> bool:
    """Whether most repeats have their original's features, and take no place on a shelf.

    Where all situations have as many rows, each row is a place, unless the whole table is doubled.
    """
    table, rows = whole.table, len(pairs)
    outcomes = combine([pairs, np.unique(whole.bought, return_inverse=True)[1]], sort=False)
    if np.ptp(np.bincount(whole.of_row)[whole.of_row]) == 0 and np.bincount(outcomes).min() == 1:
        return False
    codes = [table.distinct(name)[0] + 1 for name in features if name in table.columns]
    repeats, alike = rows - pairs.max() - 1, rows - combine([pairs, *codes], sort=False).max() - 1
    return bool(alike > repeats / 2)


def _refuse_copies(table: Table, pairs: Ints) -> NoReturn:
    original = firsts(pairs)[pairs]
    copies = np.flatnonzero(original != np.arange(len(table)))
    raise ValueError(
        f"{table.row(copies[0])} of {table.title} repeats an item of "
        f"{table.row(original[copies[0]])} in the same situation, and such rows "
        f"({len(copies):,} in all) look like copies. Delete them or, if the item was really "
        "shown twice, add a column that tells the two apart to item or features"
    )
