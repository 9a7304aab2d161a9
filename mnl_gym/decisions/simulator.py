"""`simulator`: a fitted shop as an environment."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.special import logsumexp

from mnl_gym.decisions.crowd import Crowd
from mnl_gym.decisions.logged_rows import LoggedRows
from mnl_gym.decisions.posterior import LogPosterior
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.examine import Examination
from mnl_gym.logs.fit import Fit, checked
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.shares import checked_rate, outside_utility, row_utilities
from mnl_gym.model.arrays import Floats
from mnl_gym.toolkit.posterior.prior import constant_of


def simulator(
    fit: Fit,
    *,
    contextual: bool = False,
    catalog: TableLike | None = None,
    catalog_revenue: str | None = None,
    no_purchase_rate: float | None = None,
    item_effects: bool = True,
    **keywords: Any,
) -> gym.Env[Any, Any]:
    """A `LinearMNL-v0` whose customers choose as the log's did.

    Args:
        fit: the model, and the log that it was fitted to.
        contextual: make a `ContextualMNL-v0`, whose rounds are drawn from the log's visits.
        catalog: the items, if not the log's. Item i is its row i, or else `fit.log.items[i]`.
        catalog_revenue: the catalogue's column of revenues, if it is not the log's.
        no_purchase_rate: the share of visitors who bought nothing, for a log of purchases only.
        item_effects: whether each item has the appeal that its features miss, hidden from agents.
            Without it, customers follow `fit.coef` alone.
        **keywords: go to the environment, such as `capacity` and `horizon`.
    """
    if not isinstance(fit, Fit):
        raise ValueError(f"simulator takes what mnl_gym.fit returns, not {type(fit).__name__}")
    if contextual and catalog is not None:
        raise ValueError("a contextual simulator draws on the log's rows, so it takes no catalog")
    if not isinstance(item_effects, bool):
        raise ValueError("item_effects must be True or False; the effects come from the log")
    log = checked(fit.log)
    shelf, rate = Catalogue.of(log, catalog, catalog_revenue), checked_rate(log, no_purchase_rate)
    shelf.find("catalog", [shelf.labels[i] for i in shelf.unknown])
    theta, effects = _with_effects(fit) if item_effects else (fit.coef, np.zeros(len(log.items)))
    outside, origin = log.data.outside, np.zeros(len(theta))
    if rate is not None:
        utilities = row_utilities(log.data, theta) + effects[log.row_items]
        origin = np.average(log.features, 0, log.times_shown)
        outside = outside_utility(log.data, utilities, rate)[0] - float(origin @ theta)
    model: dict[str, Any] = {"theta": theta, "outside_weight": math.exp(outside)}
    effects = shelf.from_log(effects)
    if contextual:
        model |= LoggedRows(log, origin).keywords()
    else:
        crowd = Crowd(log, shelf, np.ones(len(theta), np.bool_), int(log.sizes.max()), 256)
        features = shelf.features
        if crowd.columns:
            level = outside + float(origin @ theta)
            features, effects = _averaged(log, crowd, theta, effects, level)
        model |= {"features": features - origin, "revenues": shelf.revenues}
        if shelf.unavailable:
            model["available"] = ~np.isin(np.arange(len(effects)), shelf.unavailable)
    model |= {"item_effects": effects} if effects.any() else {}
    return gym.make("ContextualMNL-v0" if contextual else "LinearMNL-v0", **model | keywords)


def _with_effects(fit: Fit) -> tuple[Floats, Floats]:
    """The posterior's θ, for the log's own features, and each of the log's items' effect."""
    log, exam = fit.log, Examination(fit.log)
    basis = exam.logged.basis
    if basis.replaces_constants:
        return fit.coef, np.zeros(len(log.items))
    posterior = LogPosterior.with_effects(exam)
    weights, effects = posterior.weights[: basis.size], posterior.effects
    theta = basis.coefficients(weights, len(log.names))
    rest = basis(log.features) @ weights - log.features @ theta  # the same for every item
    if not log.purchases_only:
        theta += rest.mean() * constant_of(log.features)
        effects += basis(log.features) @ weights - log.features @ theta
    return theta, effects


def _averaged(
    log: ChoiceLog, crowd: Crowd, theta: Floats, effects: Floats, outside: float
) -> tuple[Floats, Floats]:
    """The items' features for the average visitor and slot, and their effects.

    One logit has to stand for visitors who differ. The effects are set so that, in an offer of the
    log's usual size, an item sells against no purchase as it does on average over the visitors.
    """
    shape = len(crowd.shares), len(effects), crowd.places
    who, items, places = (each.ravel() for each in np.indices(shape))
    grid = crowd.features(items, who, places).reshape(*shape, -1).mean(axis=2)
    utilities = grid @ theta + effects - outside
    company = logsumexp(utilities, 1, (np.median(log.sizes) - 1) / len(effects), keepdims=True)
    totals = np.logaddexp(np.logaddexp(0, utilities), company)
    sold, idle = (logsumexp(u - totals, 0, crowd.shares[:, None]) for u in (utilities, 0.0))
    features = np.tensordot(crowd.shares, grid, 1)
    return features, sold - idle + outside - features @ theta
