"""`simulator`: a fitted shop as an environment."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from mnl_gym.envs.schedules import Round
from mnl_gym.envs.settings import largest_norm
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.fit import Fit
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.shares import outside_option
from mnl_gym.model.arrays import Floats, Ints


def simulator(
    fit: Fit,
    *,
    contextual: bool = False,
    catalog: TableLike | None = None,
    catalog_revenue: str | None = None,
    no_purchase_rate: float | None = None,
    **keywords: Any,
) -> gym.Env[Any, Any]:
    """A `LinearMNL-v0` whose customers follow the fit, over a catalogue or the log's items.

    Item i is row i of `catalog`, or else `fit.log.items[i]`. With `contextual`, it is a
    `ContextualMNL-v0` whose features and revenues are drawn from the log's rows. Other keywords,
    such as `capacity` and `horizon`, go to the environment.
    """
    if not isinstance(fit, Fit):
        raise ValueError(f"simulator takes what mnl_gym.fit returns, not {type(fit).__name__}")
    if contextual and catalog is not None:
        raise ValueError("a contextual simulator draws on the log's rows, so it takes no catalog")
    log = fit.log
    shelf = Catalogue.of(log, catalog, catalog_revenue)
    shelf.find("catalog", [shelf.labels[i] for i in shelf.unknown])
    outside, origin = outside_option(log, fit.coef, no_purchase_rate)
    model: dict[str, Any] = {"theta": fit.coef, "outside_weight": math.exp(outside)}
    if not contextual:
        model |= {"features": shelf.features - origin, "revenues": shelf.revenues}
        return gym.make("LinearMNL-v0", **model | keywords)
    rows = LoggedRows(log, origin)
    model |= {
        "features": rows.features,
        "revenues": rows.revenues,
        "n_items": len(log.items),
        "feature_bound": largest_norm(rows.vectors) or 1.0,
        "revenue_bound": float(rows.earnings.max()) or 1.0,
    }
    return gym.make("ContextualMNL-v0", **model | keywords)


class LoggedRows:
    """Each round takes a logged situation's rows, and for every other item a row of its own.

    The environment asks for a round's features and then for its revenues, which go with them.
    """

    def __init__(self, log: ChoiceLog, origin: Floats) -> None:
        assert log.row_revenues is not None
        assert log.revenues is not None
        data, n = log.data, len(log.items)
        # The catalogue's own rows follow the log's, to stand for any item that was never shown.
        self.vectors: Floats = np.concatenate((data.features, log.features)) - origin
        self.earnings: Floats = np.concatenate((log.row_revenues, log.revenues))
        self._rows = np.concatenate((data.rows, len(data.features) + np.arange(n)))
        self._items, self._starts = log.row_items, data.starts
        self._cumulative = data.visits.cumsum()
        self._counts = np.bincount(log.row_items, minlength=n)
        self._by_item = np.argsort(np.concatenate((log.row_items, np.arange(n))), kind="stable")
        self._firsts = (self._counts + 1).cumsum() - (self._counts + 1)

    def features(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        picks = self._firsts + generator.integers(self._counts.clip(min=1))
        self._drawn: Ints = self._by_item[picks]
        s = np.searchsorted(self._cumulative, generator.random() * self._cumulative[-1], "right")
        rows = np.arange(self._starts[s], self._starts[s + 1])
        self._drawn[self._items[rows]] = rows
        vectors: Floats = self.vectors[self._rows[self._drawn]]
        return vectors

    def revenues(self, t: int, history: list[Round], generator: np.random.Generator) -> Floats:
        return self.earnings[self._drawn]
