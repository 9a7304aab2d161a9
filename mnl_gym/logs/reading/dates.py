"""When a table's situations took place, if it is not listed from the oldest to the newest."""

import re
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mnl_gym.logs.reading.cells import fold
from mnl_gym.logs.reading.columns import CLOCK
from mnl_gym.logs.reading.offers import Layout
from mnl_gym.logs.reading.situations import Situations
from mnl_gym.logs.reading.table import Column
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.seeds import stream

_DATE = re.compile(r"\d\D.*\d{4}|\d{4}\D.*\D\d")  #: a quick sign of a date with its year in full
_YEARS = 1971, 2200  #: a date outside these stands for a missing one
_DAY = 86_400


def chronology(whole: Situations, layout: Layout) -> Ints | None:
    """`(n,)` each situation's place in time; None if the table's order is the best guess.

    A date may be that of a journey or an account. So it is sorted by only if it names the
    situations, or if their rows are so scattered that the table's order means nothing. Otherwise
    it can only show that the table runs backwards, as can a number such as the week's.
    """
    table, n = whole.table, len(whole.first)
    last = np.zeros(n, np.int64)
    np.maximum.at(last, whole.of_row, np.arange(len(table)))
    dates, numbers = _clocks(whole, last)
    if any(map(_rises, [*dates.values(), *numbers.values()])):
        return None
    scattered = not layout.by_visit and np.median(last - whole.first) > max(len(table) / 10, 100)
    trusted = _among(dates, layout.situation) or [*dates] * bool(scattered)
    falling = [name for name, values in (dates | numbers).items() if _falls(values)]
    if trusted and (np.diff(dates[name := trusted[0]]) > 0).any():
        order = np.lexsort((stream(0, "same date").random(n), dates[name]))
        ends = (dates[name][order[[0, -1]]] // _DAY).astype(np.int64).astype("datetime64[D]")
        table.notes.append(f"Time follows column {name!r}, read as from {ends[0]} to {ends[1]}.")
        return np.argsort(order)
    if names := trusted or falling:
        table.notes.append(f"By column {names[0]!r}, the log runs from its newest to its oldest.")
        return np.arange(n)[::-1]
    if dates:
        table.notes.append(
            f"Time is taken as the log's order, which is not that of column {next(iter(dates))!r}. "
            "If that dates the visits, add it to situation."
        )
    return None


def _clocks(whole: Situations, last: Ints) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """By column, each situation's date in seconds, and its number if the column holds those."""
    dates, numbers = {}, {}
    for name, column in whole.table.clocks.items():
        if _DATE.search(str(column[0])):
            began, ended = _seconds(_texts(column[np.append(whole.first, last)])).reshape(2, -1)
            # Dates that differ within a situation are the items' own. A NaN fails both tests.
            if np.ptp(began) > 0 and np.median(np.abs(ended - began)) < _DAY / 2:
                dates[name] = began
        elif CLOCK.fullmatch(fold(name)):
            values = pd.to_numeric(_texts(column[whole.first]), errors="coerce")
            if np.isfinite(values).all() and values.nunique() > 2:
                numbers[name] = np.asarray(values, np.float64)
    return dates, numbers


def _texts(column: Column) -> "pd.Series[str]":
    return pd.Series(list(map(str, column))).str.strip()


def _seconds(texts: "pd.Series[str]") -> Floats:
    """Each date, or NaN. If day and month could be either way, the smaller steps decide."""
    codes, distinct = pd.factorize(texts)

    def read(form: str) -> Floats:
        dates = pd.to_datetime(pd.Series(distinct), format=form, utc=True, errors="coerce")
        dates = dates.where(dates.dt.year.between(*_YEARS))
        return np.asarray((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds())[codes]

    readings = (read(form) for form in _formats(distinct[0]))
    whole = [seconds for seconds in readings if np.isfinite(seconds).all()]
    return min(whole, key=lambda s: np.abs(np.diff(s)).sum(), default=np.full(len(codes), np.nan))


def _formats(date: str) -> list[str]:
    if re.match(r"\d{4}\D\d", date):
        return ["ISO8601"]
    morning = re.sub(r"(?i)\d+(:\S+ ?)[ap]m", r"01\1AM", date)  # pandas cannot guess from 9:30 PM
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forms = [guess_datetime_format(morning, dayfirst) for dayfirst in (False, True)]
    return list(dict.fromkeys(filter(None, forms)))


def _among(names: Collection[str], keys: Collection[str]) -> list[str]:
    return [name for name in names if fold(name) in map(fold, keys)]


def _rises(values: Floats) -> bool:
    """Whether sorting by these would hardly move anything."""
    places = np.arange(len(values))
    return bool(np.abs(np.argsort(values, kind="stable") - places).mean() < len(values) / 100)


def _falls(values: Floats) -> bool:
    """Whether these go down from one situation to the next, but for the odd fresh start."""
    steps = np.diff(values)
    return bool((steps < 0).sum() > 4 * (steps > 0).sum())
