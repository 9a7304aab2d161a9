"""A fitted model applied to what it was not fitted to: an offer, another log, or a table."""

import math
from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.log import ChoiceLog, settled, some_situations
from mnl_gym.logs.reading.alike import read_like
from mnl_gym.logs.reading.design import Design
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.shares import (
    by_offer,
    checked_rate,
    log_likelihood,
    outside_utility,
    row_shares,
    row_utilities,
)
from mnl_gym.model.arrays import Floats
from mnl_gym.model.choice import softmax
from mnl_gym.model.likelihood import Choices


def predict(
    log: ChoiceLog, theta: Floats, asked: Any, catalog: TableLike | None, rate: float | None
) -> Floats | dict[Hashable, float]:
    """`Fit.predict`, for the coefficients `theta` that were fitted to `log`."""
    outside = log.data.outside
    if rate is not None and (rate := checked_rate(log, rate)) is not None:
        outside = outside_utility(log.data, row_utilities(log.data, theta), rate)[0]
    if isinstance(asked, ChoiceLog):
        if catalog is not None:
            raise ValueError("a log has its own features, so predict takes no catalog with it")
        data = _in_terms_of(log, asked)._replace(outside=outside)
        return row_shares(data, row_utilities(data, theta))[0]
    if _is_table(asked, log):
        data, places = read_like(log, asked, catalog, outcomes=False)
        data = data._replace(outside=outside)
        shares = row_shares(data, row_utilities(data, theta))[0]
        nothing = (1 - by_offer(data, shares)).clip(min=0)
        return np.concatenate((shares, nothing, [0.0]))[places]
    shelf = Catalogue.of(log, catalog, revenues=False)
    offer = shelf.find("items", shelf.labels if asked is None else asked)
    shares = shelf.features[offer] @ theta
    idle = softmax(shares, outside)[0]
    predicted = {shelf.labels[i]: float(p) for i, p in zip(offer, shares, strict=True)}
    return predicted | ({None: idle} if outside > -math.inf else {})


def score(log: ChoiceLog, theta: Floats, test: Any) -> float:
    """`Fit.score`, for the coefficients `theta` that were fitted to `log`."""
    if isinstance(test, ChoiceLog):
        data = _in_terms_of(log, settled(test))
    else:
        data = read_like(log, test, None, outcomes=True)[0]
    if log.purchases_only or data.outside == -math.inf:
        data = data._replace(visits=by_offer(data, data.bought), outside=-math.inf)
    data = some_situations(data, np.flatnonzero(data.visits))[0]
    return log_likelihood(data, row_utilities(data, theta))


def _is_table(asked: object, log: ChoiceLog) -> bool:
    if isinstance(asked, str):  # a path, or else items
        return asked not in log.items and len(asked) < 255 and Path(asked).expanduser().exists()
    return isinstance(asked, PathLike) or any(
        hasattr(type(asked), name) for name in ("columns", "schema")
    )


def _in_terms_of(log: ChoiceLog, other: ChoiceLog) -> Choices:
    """The choices of `other`, with the features that the formula of `log` gives them."""
    ours, theirs = Design.of(log), Design.of(other)
    if log.names == other.names and (ours.state, ours.levels) == (theirs.state, theirs.levels):
        return other.data
    values = {}
    for name in ours.typical:
        if (column := other.column(name)) is None:
            raise ValueError(f"the other log has no column {name!r}; read it with the same formula")
        values[name], new = ours.recoded(name, column)
        if new.any():
            raise ValueError(
                f"the fitted log never shows {name} = {pd.Series(column)[new].tolist()[0]!r}"
            )
    features, rows, _ = ours.distinct_rows(values, len(other.row_items))
    if not np.isfinite(features.sum()):
        raise ValueError(f"the formula {ours.formula!r} is not finite in a row of the other log")
    return other.data._replace(features=features, rows=rows)
