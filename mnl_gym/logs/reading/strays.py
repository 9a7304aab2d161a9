"""Cells, visits and columns that would change a whole result if they were taken at their word."""

import numpy as np

from mnl_gym.logs.by_item import item_medians, varies
from mnl_gym.logs.reading.situations import Situations
from mnl_gym.logs.reading.table import Table
from mnl_gym.model.arrays import Bools, Floats, Ints

#: A log whose share of no-purchases is at most this is one of purchases, with a few strays.
STRAY_SHARE = 0.005


def stray_no_purchases(whole: Situations, weights: Floats) -> Bools:
    """The situations without a purchase, if they are too few to be a shop's real ones."""
    idle: Bools = (whole.total(whole.bought) == 0) & (weights > 0)
    count = np.count_nonzero(weights)
    if count < 50 or weights @ idle > max(1.5 / count, STRAY_SHARE) * weights.sum():
        return np.zeros(len(idle), np.bool_)
    if len(rows := np.flatnonzero(idle[whole.of_row])):
        whole.table.notes.append(
            f"Only {idle.sum():,} of {count:,} situations had no purchase, the first in "
            f"{whole.table.row(rows[0])}, so the log is read as one of purchases without them. "
            "If they are real, give each a row for no purchase, and name it with none."
        )
    return idle


def mended(table: Table, name: str, values: Floats, usual: Floats, items: Ints) -> Floats:
    """A column with usual values for its few wild ones, such as 1100 for 11.00.

    Such a cell is five times its item's `usual` value or a fifth of it, and eight times as far
    from it as all but a handful of cells are from theirs; or it is one of a batch on another
    scale. A note names it, and its situation must be given no weight. Leaving out a situation for
    what it showed biases nothing.
    """
    handful = min(max(len(values) // 100, 3), 20)
    if len(values) < 20 or ((values == 0) | (values == 1)).all():
        return values
    centre, rows = usual[items], np.bincount(items)
    if rows.min() < 3:  # an item's own median cannot tell which of two cells is wrong
        low, high = np.partition(values, (handful, -handful - 1))[[handful, -handful - 1]]
        centre = np.where(rows[items] < 3, values.clip(low, high), centre)
    gaps = np.abs(values - centre)
    ordinary = np.partition(gaps, -handful - 1)[-handful - 1]
    wild: Bools = gaps > 8 * ordinary
    at = np.flatnonzero(wild)
    wild[at] = gaps[at] >= 0.8 * np.maximum(np.abs(values[at]), np.abs(centre[at]))
    wild[at] &= (centre[at] != 0) | (ordinary > 0)  # a rare discount is no mistake
    wild[_on_another_scale(gaps, centre)] = True
    for row in np.flatnonzero(wild)[:handful].tolist():
        problem = f"{values[row]:.12g} is far from the usual {centre[row]:g}"
        table.notes.append(f"In {table.fault(name, row, problem)}, so its situation is left out.")
    if (more := np.count_nonzero(wild) - handful) > 0:
        table.notes.append(f"So are the situations of {more:,} more such cells in column {name!r}.")
    return np.where(wild, centre, values) if wild.any() else values


def _on_another_scale(gaps: Floats, centre: Floats) -> Ints:
    """Up to 5% of the cells, if they are typically 50 times their usual value, as cents would be.

    A long tail, such as that of incomes, differs in also having cells at 10 to 20 times.
    """
    large = np.flatnonzero((gaps > 9 * np.abs(centre)) & (centre != 0))
    times = 1 + gaps[large] / np.abs(centre[large])
    batch = 0 < len(large) <= len(gaps) / 20 and times.min() >= 20 and np.median(times) >= 50
    return large if batch else large[:0]


def note_extreme(table: Table, name: str, values: Floats, owners: Ints, kind: str) -> None:
    """Name the one item or situation, if any, whose value is ten times all the others'.

    It may well be right, so it is kept. Row k of the table belongs to `values[owners[k]]`.
    """
    if len(sizes := np.abs(values)) < 5:
        return
    second, first = np.partition(sizes, -2)[-2:]
    if first >= 10 * second > 0:
        problem = f"{first:.12g} is {first / second:,.0f} times any other {kind}'s"
        row = int((owners == sizes.argmax()).argmax())
        table.notes.append(f"In {table.fault(name, row, problem)}. Is it a mistake?")


def unit_revenues(
    whole: Situations, name: str, items: Ints, features: dict[str, Floats]
) -> tuple[str, Floats]:
    """What a sale of each row earns, even if the column `name` holds takings: price times units.

    Returns it with the column in which a catalogue would give it.
    """
    table, bought = whole.table, whole.bought
    given, sold = table.revenues(name), whole.bought > 0
    each = given[sold] / bought[sold]
    blank = (given[~sold] == 0).mean() > 0.9 if not sold.all() else False
    counted = bought.max() > 1 and varies(given[:, None], items, items.max() + 1)[0]
    if not each.any() or not (blank or counted):
        return name, given
    typical = item_medians(each[:, None], items[sold], items.max() + 1).ravel()
    guesses = {n: values for n, values in features.items() if n != name}
    if np.bincount(items, sold).all() and np.bincount(items[sold]).max() > 1:
        guesses[name] = typical[items]
    for column, values in guesses.items():
        if np.allclose(each, values[sold], rtol=1e-3) and not np.allclose(given, values, rtol=1e-3):
            source = "what each item's sales earned" if column == name else repr(column)
            table.notes.append(
                f"Column {name!r} holds takings, not the revenue of one sale, so {source} is used."
            )
            return column, values
    if blank and each.astype(np.bool_).mean() > 0.5:
        problem = (
            "it is 0 unless the row was bought. The column of revenues must say what a sale of "
            "each row would earn, as a price or a margin does"
        )
        raise table.fault(name, int((~sold & (given == 0)).argmax()), problem)
    return name, given
