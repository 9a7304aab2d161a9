"""`simulator`: a fitted shop as an environment."""

import math
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.special import logsumexp

from mnl_gym.decisions.baskets import per_visit
from mnl_gym.decisions.company import MAX_OFFERS, Company, count_offers
from mnl_gym.decisions.crowd import Crowd
from mnl_gym.decisions.logged_rows import LoggedRows
from mnl_gym.decisions.outlook import Outlook
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.batches import sample_of
from mnl_gym.logs.fit import Fit
from mnl_gym.logs.log import ChoiceLog, checked
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.shares import checked_rate, outside_utility, row_utilities
from mnl_gym.model.arrays import Floats, Ints

#: With any of these keywords, the caller brings customers of their own.
_OWN_CUSTOMERS = {"choice_model", "features", "theta", "weights"}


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

    The model is that of `recommend`: it is checked, and mended where a check fails. A warning says
    if the log cannot be trusted, or if the environment cannot take a remedy.

    Args:
        fit: the model, and the log that it was fitted to.
        contextual: make a `ContextualMNL-v0`, whose rounds are drawn from the log's visits.
        catalog: the items, if not the log's. Item i is its row i, or else `fit.log.items[i]`.
        catalog_revenue: the catalogue's column of revenues, if it is not the log's.
        no_purchase_rate: the share of visitors who bought nothing, for a log of purchases only.
        item_effects: whether each item has the appeal that its features miss, hidden from agents.
            Without it, customers follow `fit.coef` alone, unchecked.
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
    shelf.refuse_slips(set(shelf.slips) - set(shelf.unavailable))
    log, shelf = per_visit(log, shelf) if item_effects else (log, shelf)
    outlook = Outlook(log, shelf, rate, largest=int(log.sizes.max())) if item_effects else None
    theta, effects = _as_logit(outlook) if outlook else (fit.coef, np.zeros(len(log.items)))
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
    name = "ContextualMNL-v0" if contextual else "LinearMNL-v0"
    env = gym.make(name, **model | keywords)
    if outlook is None or _OWN_CUSTOMERS & keywords.keys():
        return env
    if outlook.distrust:
        warnings.warn(f"The simulator cannot be trusted: {outlook.distrust}.", stacklevel=2)
    company_matters = outlook.forecast is not outlook.apart
    capacity = env.get_wrapper_attr("problem").capacity
    listable = not contextual and count_offers(len(effects), capacity) <= MAX_OFFERS
    if listable and (company_matters or outlook.crowd.columns):
        utilities = model["features"] @ theta + effects - outside
        model["choice_model"] = Company(outlook.forecast, utilities, capacity)
        return gym.make(name, **model | keywords)
    if company_matters:
        warnings.warn(
            f"{outlook.exam.checks.line()} This simulator leaves out how an item's sales depend on "
            f"its company, which needs fixed features and at most {MAX_OFFERS:,} possible offers.",
            stacklevel=2,
        )
    return env


def _as_logit(outlook: Outlook) -> tuple[Floats, Floats]:
    """θ for the log's own features, and each of its items' effect, as of the end of the log."""
    log, basis = outlook.exam.log, outlook.exam.logged.basis
    rows, own = sample_of(np.arange(len(log.row_items)), 2000), np.arange(len(log.items))
    x = np.vstack((log.features, log.data.features[log.data.rows[rows]]))
    items = np.append(own, log.row_items[rows])

    def alone(features: Floats, items: Ints) -> Floats:
        return outlook.apart.posterior.predict(features, items, np.arange(len(items) + 1))[0]

    # θ is what would hold for a new item, unless the formula has a constant for each one.
    explained = alone(x, items if basis.replaces_constants else np.full(len(items), -1))
    needs_level = log.purchases_only or not basis.intercept  # a constant that the features lack
    terms = np.column_stack((x, np.full(len(x), float(needs_level))))
    sizes = np.where(terms.any(axis=0), np.linalg.norm(terms, axis=0), np.inf)
    theta, level = np.split(np.linalg.lstsq(terms / sizes, explained, None)[0] / sizes, [-1])
    effects = alone(log.features, own) - log.features @ theta - level * log.purchases_only
    return theta, effects.round(9)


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
