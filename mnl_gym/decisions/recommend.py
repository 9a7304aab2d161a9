"""`recommend`: the assortment with the best revenue that a log can vouch for."""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from mnl_gym.agent import Abilities, Factory, Problem, find_agent
from mnl_gym.decisions.belief import Belief, Interval, quantile
from mnl_gym.decisions.constraints import Rules
from mnl_gym.decisions.offers import commonest_offer
from mnl_gym.decisions.recommendation import Assortment, ItemEvidence, Recommendation
from mnl_gym.decisions.selection import Rivals
from mnl_gym.envs.replay import log_bounds
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.fit import checked
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.text import some_labels
from mnl_gym.model.arrays import Floats, Ints, floats, probability, whole
from mnl_gym.model.pessimism import DELTA, burn_in, lcb_utilities

Labels = Iterable[Hashable]


def recommend(
    log: ChoiceLog,
    capacity: int,
    *,
    catalog: TableLike | None = None,
    catalog_revenue: str | None = None,
    must_include: Labels = (),
    exclude: Labels = (),
    min_items: int = 0,
    baseline: Labels | None = None,
    no_purchase_rate: float | None = None,
    agent: str | Factory | None = None,
    level: float = 0.95,
) -> Recommendation:
    """Algorithm 1 of Han, Blanchet and Zhou: the best assortment for each item's lower bound.

    Args:
        capacity: the most items to offer.
        catalog: today's items, with the log's item, feature and revenue columns. Without it, the
            log's items at their typical values.
        catalog_revenue: the catalogue's column of revenues, if it is not the log's.
        must_include, exclude, min_items: the shop's rules. An item that the log never showed is
            offered only if it must be.
        baseline: the assortment to beat; by default the log's commonest.
        no_purchase_rate: the share of visitors who bought nothing, for a log of purchases only.
        agent: another offline agent to choose with. The figures still come from our estimate.
        level: of the intervals. They allow for the same log having chosen the assortment.
    """
    shelf = Catalogue.of(checked(log), catalog, catalog_revenue)
    level, shown = probability("level", level), shelf.from_log(log.times_shown)
    rules = _rules(shelf, shown > 0, capacity, must_include, exclude, min_items)
    known = Rules(rules.forced, rules.free[shown[rules.free] > 0], rules.least, rules.most)
    belief = Belief(log, shelf, no_purchase_rate)
    x, revenues, outside, notes = belief.features, shelf.revenues, belief.outside, belief.notes

    n_shown = int((log.times_shown > 0).sum())
    lower = lcb_utilities(belief.fitted, x, n_shown, covariance=belief.clustered)
    scores = lower if agent is None else _ask(agent, log, shelf, known, lower)
    chosen = known.best(scores, revenues, outside)
    guess = rules.best(belief.utilities, revenues, outside)
    if baseline is None:
        current = _usual_shelf(log, shelf, notes)
    else:
        current = np.sort(shelf.find("baseline", baseline))

    def described(items: Ints, rivals: Rivals | None) -> Assortment:
        interval = belief.interval(items, level, rivals.reach(level) if rivals else None)
        return Assortment([shelf.labels[i] for i in items], belief.revenue(items)[0], interval)

    rivals = Rivals(belief, known, lower, chosen)
    ours, theirs = described(chosen, rivals), described(current, None)
    sizes = log.sizes[log.data.visits > 0]
    result = Recommendation(
        items=ours.items,
        expected_revenue=ours.expected_revenue,
        revenue_interval=ours.revenue_interval,
        best_guess=described(guess, Rivals(belief, rules, belief.utilities, guess)),
        baseline=theirs,
        uplift=ours.expected_revenue - theirs.expected_revenue,
        uplift_interval=_uplift(belief, rivals, chosen, current, level),
        level=level,
        capacity=rules.most,
        logged_sizes=(int(sizes.min()), int(sizes.max())),
        burn_in=burn_in(log.data, belief.fitted.hessian, DELTA),
        evidence=_evidence(log, shelf, belief),
        notes=notes,
    )
    if blind := [i for i in np.union1d(chosen, current) if belief.unsupported[i]]:
        notes.append(f"The log says nothing of how {_named(shelf, blind)} would sell.")
    if len(new := rules.free[shown[rules.free] == 0]):
        notes.append(f"Never shown, so not recommended: {_named(shelf, new)}.")
    if shelf.unknown:
        notes.append(f"Left out, having a category new to the log: {_named(shelf, shelf.unknown)}.")
    if len(current) > capacity:
        notes.append(f"The baseline has {len(current)} items, more than the capacity allows.")
    return result


def _uplift(belief: Belief, rivals: Rivals, ours: Ints, theirs: Ints, level: float) -> Interval:
    """The paired interval for the gain of one assortment over another."""
    (value, gradient), (other, base) = belief.revenue(ours), belief.revenue(theirs)
    error = belief.error(gradient - base)
    floor = -float(belief.revenues[theirs].max(initial=0))
    ceiling = float(belief.revenues[ours].max(initial=0))
    if error and belief.unsupported[np.union1d(ours, theirs)].any():
        return floor, ceiling
    return (
        max(value - other - rivals.reach(level, base) * error, floor),
        min(value - other + quantile(level) * error, ceiling),
    )


def _rules(
    shelf: Catalogue,
    shown: np.ndarray,
    capacity: int,
    must_include: Labels,
    exclude: Labels,
    min_items: int,
) -> Rules:
    most, least = whole("capacity", capacity), whole("min_items", min_items, 0)
    forced = shelf.find("must_include", must_include)
    banned = shelf.find("exclude", exclude, modelled=False)
    if len(both := np.intersect1d(forced, banned)):
        raise ValueError(f"must_include and exclude both name {_named(shelf, both)!r}")
    if len(forced) > most:
        raise ValueError(f"must_include names {len(forced)} items, but capacity is {most}")
    if least > most:
        raise ValueError(f"min_items is {least}, but capacity is {most}")
    if not (shown.any() or len(forced)):
        raise ValueError(
            "no item of the catalogue is shown in the log; do both name them alike? The "
            f"catalogue has {some_labels(shelf.labels)}"
        )
    free = np.setdiff1d(np.arange(len(shelf.labels)), [*forced, *banned, *shelf.unknown])
    if (usable := len(forced) + int(shown[free].sum())) < max(least, 1):
        raise ValueError(
            f"min_items needs {max(least, 1)} items, but only {usable} of the catalogue's are both "
            "allowed and shown in the log; must_include can add a new one"
        )
    return Rules(forced, free, least, most)


def _ask(
    agent: str | Factory, log: ChoiceLog, shelf: Catalogue, rules: Rules, lower: Floats
) -> Floats:
    """Another offline agent's utilities.

    An agent knows items by their features, so it may rule out one whose price has changed as never
    shown. Such an item keeps our lower bound, as does one that must be offered.
    """
    factory = find_agent(agent) if isinstance(agent, str) else agent
    if not Abilities.of(factory).offline:
        raise ValueError(f"agent {agent!r} is not an offline agent: it needs fit and attractions")
    if log.purchases_only:
        raise ValueError("agent needs a log with no-purchases; leave it out for this one")
    problem = Problem(
        n_items=len(log.items),
        capacity=min(rules.most, len(log.items)),
        dim=len(log.names),
        horizon=math.ceil(log.data.visits.sum()),
        fixed_design=True,
        controls_offers=False,
        outside_weight=math.exp(log.data.outside),
        theta_bound=None,
        **log_bounds(log),
    )
    learner = factory(problem, seed=0)
    learner.fit(log)  # type: ignore[attr-defined]
    answer = learner.attractions(shelf.features)  # type: ignore[attr-defined]
    attractions = floats("the agent's attractions", answer, 1, nonnegative=True)
    if len(attractions) != len(lower):
        raise ValueError(f"the agent gave {len(attractions)} attractions for {len(lower)} items")
    logged = set(map(tuple, log.features.tolist()))
    kept = np.array([tuple(row) not in logged for row in shelf.features.tolist()])
    kept[rules.forced] = True
    utilities = np.log(attractions, np.where(kept, lower, -np.inf), where=attractions > 0)
    if np.isneginf(utilities[rules.free]).all() and not len(rules.forced):
        raise ValueError(f"agent {agent!r} gives every item of the catalogue an attraction of 0")
    return utilities


def _usual_shelf(log: ChoiceLog, shelf: Catalogue, notes: list[str]) -> Ints:
    """The log's commonest offer, less any items that are no longer in the catalogue."""
    usual, share = commonest_offer(log)
    kept = np.setdiff1d(np.flatnonzero(np.isin(shelf.logged, usual)), list(shelf.unknown))
    lost = f", less {gone} items not in the catalogue" if (gone := len(usual) - len(kept)) else ""
    notes.append(f"The baseline is the log's commonest offer ({share:.2%} of visits){lost}.")
    return kept.astype(np.int64)


def _evidence(log: ChoiceLog, shelf: Catalogue, belief: Belief) -> list[ItemEvidence]:
    shown, bought = shelf.from_log(log.times_shown), shelf.from_log(log.times_bought)
    keys = log.design.item if log.design else []
    return [
        ItemEvidence(
            item=label,
            revenue=float(shelf.revenues[i]),
            assumed={name: each[i] for name, each in shelf.values.items() if name not in keys},
            shown=float(shown[i]),
            bought=float(bought[i]),
            utility=float(belief.utilities[i] - belief.outside),
            stderr=float(belief.errors[i]),
        )
        for i, label in enumerate(shelf.labels)
        if i not in shelf.unknown
    ]


def _named(shelf: Catalogue, places: Iterable[int]) -> str:
    return some_labels(shelf.labels[i] for i in places)
