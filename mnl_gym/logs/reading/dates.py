"""When a table's situations took place, if it is not listed from the oldest to the newest."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mnl_gym.logs.reading.cells import fold
from mnl_gym.logs.reading.columns import CLOCK
from mnl_gym.logs.reading.situations import Situations
from mnl_gym.logs.reading.table import Column
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.seeds import stream

#: A year, with at least a month and a day before or after it.
_DATE = re.compile(r"\d\D.*\d{4}|\d{4}\D.*\D\d")
_EPOCH, _DAY = pd.Timestamp(0, tz="UTC"), 86_400


def chronology(whole: Situations) -> Ints | None:
    """`(n,)` each situation's place in time; None if nothing tells against the table's order.

    Dates are trusted to sort by. A mere number, such as a week's, may start again each year, so it
    can only show that the table runs backwards.
    """
    table, n = whole.table, len(whole.first)
    order = np.arange(n)[::-1]
    if dates := _dates(whole):
        if any((np.diff(each) >= 0).all() for each in dates.values()):
            return None
        name = max(dates, key=lambda name: len(np.unique(dates[name])))
        first, last = (np.quantile(dates[name], (0, 1)) // _DAY).astype(np.int64).astype("M8[D]")
        how = f"read as running from {first} to {last}"
        if (np.diff(dates[name]) > 0).any():  # within a day, the table may be sorted by anything
            order = np.lexsort((stream(0, "same date").random(n), dates[name]))
    else:
        counters = [name for name in table.clocks if CLOCK.fullmatch(fold(name))]
        name = next((name for name in counters if _falls(table.clocks[name][whole.first])), "")
        if not name:
            return None
        how = "which runs backwards"
    table.notes.append(f"Time is not the log's order, but follows its column {name!r}, {how}.")
    return np.argsort(order)


def _dates(whole: Situations) -> dict[str, Floats]:
    """By column, each situation's date. Those that differ within a situation are the items' own."""
    last = np.zeros(len(whole.first), np.int64)
    np.maximum.at(last, whole.of_row, np.arange(len(whole.of_row)))
    found = {}
    for name, column in whole.table.clocks.items():
        if _DATE.search(str(column[0])):
            began, ended = _seconds(column[np.append(whole.first, last)]).reshape(2, -1)
            if np.ptp(began) > 0 and np.median(np.abs(ended - began)) < _DAY / 2:
                found[name] = began
    return found


def _seconds(column: Column) -> Floats:
    """Dates in seconds, or NaN. Of day or month first, it takes the reading that spans less."""
    codes, texts = pd.factorize(pd.Series(column).astype(str).str.strip(), use_na_sentinel=False)
    sample = re.sub(
        r"(?i)\d+(:\S+ ?)[ap]m", r"01\1AM", str(texts[0])
    )  # pandas cannot guess 9:30 PM
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forms = [guess_datetime_format(sample, dayfirst) for dayfirst in (False, True)]
    readings: list[Floats] = []
    for form in dict.fromkeys(filter(None, ["ISO8601", *forms])):
        dates = pd.to_datetime(pd.Series(texts), format=form, utc=True, errors="coerce")
        readings.append(np.asarray((dates - _EPOCH).dt.total_seconds(), np.float64))
    return min(readings, key=lambda seconds: np.nan_to_num(np.ptp(seconds), nan=np.inf))[codes]


def _falls(column: Column) -> bool:
    """Whether a number goes down from one situation to the next, but for the odd fresh start."""
    steps = pd.to_numeric(pd.Series(column).astype(str), errors="coerce").diff()
    return bool((steps < 0).sum() >= max(2, 4 * (steps > 0).sum()))
