"""When a table's situations took place, if it is not listed from the oldest to the newest."""

import re
import warnings
from typing import NamedTuple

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

#: A quick sign of a date: a year beside other figures or words, or three figures such as 5/14/24.
_DATE = re.compile(r"\b\d{4}\W\w|\w\W+\d{4}\b|^\d\d?[/.-]\d\d?[/.-]\d\d\b")
_YEARS = 1971, 2200  #: a date outside these stands for a missing one
_MISSING = 0.02  #: the share of dates that may be missing, and take their neighbours'
_DAY = 86_400


class _Clocks(NamedTuple):
    """By column, what it says of each situation."""

    dates: dict[str, Floats]  #: in seconds
    numbers: dict[str, Floats]  #: such as the week's
    unread: list[str]  #: the columns that look like dates, but cannot be read


def chronology(whole: Situations, layout: Layout) -> Ints | None:
    """`(n,)` each situation's place in time; None if the table's order is the best guess.

    A date may be that of a journey or an account. So it is sorted by only if it names the
    situations, or if their rows are so scattered that the table's order means nothing. Otherwise
    it can only show that the table runs backwards, as can a number such as the week's.
    """
    table, n = whole.table, len(whole.first)
    last = np.zeros(n, np.int64)
    np.maximum.at(last, whole.of_row, np.arange(len(table)))
    dates, numbers, unread = _clocks(whole, last)
    if any(map(_rises, (dates | numbers).values())):
        return None
    trusted = [name for name in dates if fold(name) in map(fold, layout.situation)]
    if not layout.by_visit and np.median(last - whole.first) > max(len(table) / 10, 100):
        trusted += dates
    if trusted and (np.diff(dates[trusted[0]]) > 0).any():
        name = trusted[0]
        order = np.lexsort((stream(0, "same date").random(n), dates[name]))
        ends = (dates[name][order[[0, -1]]] // _DAY).astype(np.int64).astype("datetime64[D]")
        table.notes.append(f"Time follows column {name!r}, read as from {ends[0]} to {ends[1]}.")
        return np.argsort(order)
    for name, values in (dates | numbers).items():
        if _falls(values):
            table.notes.append(f"By column {name!r}, the log runs from its newest to its oldest.")
            return np.arange(n)[::-1]
    doubts = [f"If column {name!r} dates the visits, add it to situation." for name in dates]
    doubts += [f"Column {name!r} cannot be read as dates such as 2026-05-14." for name in unread]
    if doubts:
        table.notes.append(f"The log's order is taken as time. {doubts[0]}")
    return None


def _clocks(whole: Situations, last: Ints) -> _Clocks:
    found = _Clocks({}, {}, [])
    for name, column in whole.table.clocks.items():
        is_named, head = CLOCK.fullmatch(fold(name)), _texts(column[whole.first[:20]])
        if head[pd.to_numeric(head, errors="coerce").isna()].str.contains(_DATE).any():
            began, ended = _seconds(_texts(column[np.append(whole.first, last)])).reshape(2, -1)
            if np.isfinite(began).all():
                # Dates that differ within a situation are the items' own.
                if np.ptp(began) and np.median(np.abs(ended - began)) < _DAY / 2:
                    found.dates[name] = began
            elif is_named:
                found.unread.append(name)
        elif is_named:
            values = pd.to_numeric(_texts(column[whole.first]), errors="coerce")
            if np.isfinite(values).all() and values.nunique() > 2:
                found.numbers[name] = np.asarray(values, np.float64)
    return found


def _texts(column: Column) -> "pd.Series[str]":
    return pd.Series(list(map(str, column))).str.strip()


def _seconds(texts: "pd.Series[str]") -> Floats:
    """Each date, or all NaN. If day and month could be either way, the smaller steps decide."""
    codes, distinct = pd.factorize(texts)
    readings = []
    for form in _formats(next(filter(_DATE.search, distinct))):
        dates = pd.to_datetime(pd.Series(distinct), format=form, utc=True, errors="coerce")
        dates = dates.where(dates.dt.year.between(*_YEARS))
        seconds = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().take(codes)
        if seconds.isna().mean() <= _MISSING:
            readings.append((seconds.isna().sum(), seconds.ffill().bfill().to_numpy()))
    if not readings:
        return np.full(len(codes), np.nan)
    return np.asarray(min(readings, key=lambda r: (r[0], np.abs(np.diff(r[1])).sum()))[1])


def _formats(date: str) -> list[str]:
    """The ways to read this date. pandas cannot guess them from 9:30 PM, 5/14/24 or May."""
    sample = re.sub(r"(?i)\d+(:\S+ ?)[ap]m", r"01\1AM", date)
    sample, short = re.subn(r"^(\d\d?\W\d\d?\W)(\d\d)\b", r"\g<1>20\2", sample)
    year_first = re.match(r"\d{4}", date)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guesses = [guess_datetime_format(sample, dayfirst) for dayfirst in (False, not year_first)]
    forms = [form.replace("%Y", "%y") if short else form for form in guesses if form]
    forms += [form.replace("%B", "%b") for form in forms]
    return list(dict.fromkeys(["ISO8601", *forms]))


def _rises(values: Floats) -> bool:
    """Whether sorting by these would hardly move anything."""
    places = np.arange(len(values))
    return bool(np.abs(np.argsort(values, kind="stable") - places).mean() < len(values) / 100)


def _falls(values: Floats) -> bool:
    """Whether these go down from one situation to the next, but for the odd fresh start."""
    steps = np.diff(values)
    return bool((steps < 0).sum() > 4 * (steps > 0).sum())
