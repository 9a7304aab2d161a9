"""`recommend`: the assortment with the best revenue that a log can vouch for."""

import math

import numpy as np
from scipy.special import ndtri

from mnl_gym.agent import Abilities, Factory, Problem, find_agent
from mnl_gym.decisions.baseline import usual_offer
from mnl_gym.decisions.baskets import per_visit
from mnl_gym.decisions.constraints import Rules
from mnl_gym.decisions.forecast import Worth
from mnl_gym.decisions.outlook import Interval, Outlook
from mnl_gym.decisions.recency import lapsed_items, later_shelf
from mnl_gym.decisions.recommendation import Assortment, AtRate, ItemEvidence, Recommendation
from mnl_gym.decisions.rules import Budget, Counts, Labels, rule_columns, shop_rules, shown_only
from mnl_gym.decisions.screening import refuse_lone_earner
from mnl_gym.decisions.selection import Chooser
from mnl_gym.envs.replay import log_bounds
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.log import ChoiceLog, checked, settled
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.model.arrays import Floats, Ints, floats, probability
from mnl_gym.model.pessimism import DELTA, burn_in, lcb_utilities

#: The answer is also given for these multiples of the stated odds of no purchase.
_OTHER_ODDS = (1 / 4, 1 / 2, 1, 2, 4)
#: A gain of under so many standard errors in the wary reading has an interval that reaches zero.
_TOSS_UP = 0.7


def recommend(
    log: ChoiceLog,
    capacity: int,
    *,
    catalog: TableLike | None = None,
    catalog_revenue: str | None = None,
    must_include: Labels = (),
    exclude: Labels = (),
    min_items: int = 0,
    at_most: Counts | None = None,
    at_least: Counts | None = None,
    budget: Budget | None = None,
    baseline: Labels | None = None,
    no_purchase_rate: float | None = None,
    item_effects: bool = True,
    agent: str | Factory | None = None,
    level: float = 0.95,
) -> Recommendation:
    """The assortment that earns the most from the log's visitors, at each item's lower bound.

    The model is checked against the log, and the figures allow for whatever the checks find.

    Args:
        log: what was shown and what was bought.
        capacity: the most items to offer.
        catalog: today's items, with the log's item, feature and revenue columns. Without it, the
            log's items at their usual prices.
        catalog_revenue: the catalogue's column of revenues, if it is not the log's.
        must_include: items that are always offered. One that the log never showed is offered only
            if it is named here.
        exclude: items that are never offered.
        min_items: the fewest items to offer.
        at_most: by column, the most items with any one of its values, as in `{"brand": 2}`, or
            with certain values, as in `{"brand": {"Acme": 1}}`.
        at_least: the fewest items with each value of a column, given in the same way.
        budget: by column, the most that its numbers may add up to, as in `{"width": 120}`.
        baseline: the assortment to beat; by default the log's commonest within the capacity.
        no_purchase_rate: the share of visitors who bought nothing, for a log of purchases only.
        item_effects: whether items may have an appeal that the features miss. Without it, this is
            Algorithm 1 of Han, Blanchet and Zhou, which takes the model as exact.
        agent: another offline agent to choose with. The figures still come from our estimate.
        level: of the intervals. They allow for the same log having chosen the assortment.
    """
    columns = rule_columns(at_most, at_least, budget)
    given = settled(checked(log))
    log, shelf = per_visit(given, Catalogue.of(given, catalog, catalog_revenue, **columns))
    level, shown = probability("level", level), shelf.from_log(log.times_shown) > 0
    rules = shop_rules(
        shelf,
        capacity,
        must_include=must_include,
        exclude=exclude,
        min_items=min_items,
        at_most=at_most,
        at_least=at_least,
        budget=budget,
    )
    known = shown_only(rules, shelf, shown)
    if baseline is None:
        current, cut, *notes = usual_offer(log, shelf, rules.most)
    else:
        current, cut, notes = np.sort(shelf.find("baseline", baseline)), [], []
    shelf.refuse_slips({*rules.free, *current} - {*rules.forced})
    refuse_lone_earner(log, shelf, known.free)

    outlook = Outlook(
        log, shelf, no_purchase_rate, item_effects, current, max(rules.most, len(current))
    )
    rules, known = (outlook.crowd.seated(each) for each in (rules, known))
    chooser = Chooser(outlook, rules.quick)
    lower = lcb_utilities(chooser.typical, chooser.errors, int(np.count_nonzero(log.times_shown)))
    if agent is not None:
        lower = _ask(agent, log, shelf, known, lower + log.data.outside) - log.data.outside
    caution = lower - chooser.typical
    chosen = chooser.best(known, caution, polish=agent is None)
    guess = chooser.best(rules, np.zeros(len(shown)), also=chosen)
    current = chooser.arranged(current)
    if item_effects and agent is None and known.allows(current):
        # A shelf is left only for one that is expected to earn more, with a misfit or without.
        pair = outlook.to_all([chosen, current])
        gain = min(each.worth(pair).value @ (1, -1) for each in (outlook.forecast, outlook.wary))
        chosen = current if gain < 0 and not outlook.unsupported[current].any() else chosen

    worths = [each.worth(outlook.to_all([chosen, guess, current])) for each in outlook.readings]
    below, gain_below = chooser.reaches(chooser.rivals(known, caution, chosen), current, level)
    guess_below = chooser.reaches(
        chooser.rivals(rules, np.zeros(len(shown)), guess), current, level
    )[0]

    def described(k: int, offer: Ints, below: float | None) -> Assortment:
        labels, worth = [shelf.labels[i] for i in offer], worths[0]
        interval = outlook.interval(worths, np.eye(3)[k], level, below)
        shares = dict(zip(labels, worth.shares[k, offer].tolist(), strict=True))
        return Assortment(labels, float(worth.value[k]), interval, shares)

    interval, fragile = (0.0, 0.0), False
    if not np.array_equal(chosen, current):
        interval, fragile = _uplift(outlook, worths, level, gain_below)
    notes += later_shelf(outlook.exam, shelf.logged[current]) if baseline is None else []
    notes += lapsed_items(outlook.exam, shelf, chosen)
    sizes = log.sizes[log.data.visits > 0]
    return Recommendation(
        **vars(described(0, chosen, below)),
        best_guess=described(1, guess, guess_below),
        baseline=described(2, current, None),
        cut=cut,
        uplift=float(worths[0].value[0] - worths[0].value[2]),
        uplift_interval=interval,
        fragile=fragile,
        level=level,
        capacity=rules.most,
        slots=outlook.crowd.slots[: len(chosen)],
        checks=outlook.exam.checks,
        allowances=outlook.allowances,
        distrust=outlook.distrust,
        by_rate=_by_rate(outlook, no_purchase_rate, known, caution, chosen, current),
        logged_sizes=(int(sizes.min()), int(sizes.max())),
        burn_in=burn_in(outlook.data, outlook.fitted.hessian, DELTA),
        evidence=_evidence(log, chooser, given.times_bought),
        notes=[*outlook.notes, *notes, *_notes(chooser, rules, known, chosen, current)],
    )


def _uplift(
    outlook: Outlook, worths: list[Worth], level: float, below: float
) -> tuple[Interval, bool]:
    """The interval of the first total's gain on the last, and whether a misfit could undo it.

    A misfit that is too faint for the log to show can still cost more than a small gain. So
    however well the model fits, a win must also pass a one-sided test in the wary reading.
    """
    mix = np.array([1.0, 0.0, -1.0])
    low, high = outlook.interval(worths, mix, level, below)
    if not outlook.item_effects:
        return (low, high), False
    gain, error = outlook.estimates(worths, mix, level)[1]
    if outlook.distrust or gain < _TOSS_UP * error:
        low = min(low, 0.0)
    return (low, high), bool(low > 0 and gain < ndtri(level) * error)


def _by_rate(
    outlook: Outlook, rate: float | None, rules: Rules, caution: Floats, chosen: Ints, current: Ints
) -> list[AtRate]:
    """How the answer moves with a no-purchase rate that the log cannot confirm."""
    if rate is None:
        return []
    rows = []
    for factor in _OTHER_ODDS:
        other = rate * factor / (rate * factor + 1 - rate)
        moved = outlook.at_rate(other)
        best = chosen if factor == 1 else Chooser(moved, rules.quick).best(rules, caution)
        values = moved.forecast.worth(moved.to_all([chosen, current, best])).value.tolist()
        best, most = (best, values[2]) if values[2] > values[0] else (chosen, values[0])
        labels = [outlook.shelf.labels[i] for i in best]
        rows.append(AtRate(other, values[0], values[1], labels, most))
    return rows


def _notes(chooser: Chooser, rules: Rules, known: Rules, chosen: Ints, current: Ints) -> list[str]:
    shelf, notes = chooser.outlook.shelf, []
    if blind := [i for i in np.union1d(chosen, current) if chooser.outlook.unsupported[i]]:
        notes.append(f"The log says nothing of how {shelf.named(blind)} would sell.")
    if len(new := np.setdiff1d(rules.free, known.free)):
        notes.append(f"Never shown, so not recommended: {shelf.named(new)}.")
    if shelf.unknown:
        notes.append(f"Left out, having a category new to the log: {shelf.named(shelf.unknown)}.")
    if len(shelf.unavailable):
        notes.append(f"Left out, as not available: {shelf.named(shelf.unavailable)}.")
    if len(current) > rules.most:
        notes.append(f"The baseline has {len(current)} items, more than the capacity allows.")
    elif not rules.allows(current):
        notes.append("The baseline does not keep the rules.")
    if rules.seats is not None:
        notes.append("The baseline's items are given their best slots too.")
    if chooser.shortfall:
        notes.append(
            "The visitors differ too much for the search to finish. No assortment earns over "
            f"{chooser.shortfall:.1%} more than the one that it found."
        )
    return notes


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


def _evidence(log: ChoiceLog, chooser: Chooser, units: Floats) -> list[ItemEvidence]:
    shelf, crowd = chooser.outlook.shelf, chooser.crowd
    shown, bought = shelf.from_log(log.times_shown), shelf.from_log(units)
    hidden = [*(log.design.item if log.design else []), *crowd.columns]
    return [
        ItemEvidence(
            item=label,
            revenue=float(shelf.revenues[i]),
            assumed={name: each[i] for name, each in shelf.values.items() if name not in hidden},
            shown=float(shown[i]),
            bought=float(bought[i]),
            utility=float(chooser.typical[i]),
            stderr=float(chooser.errors[i]),
        )
        for i, label in enumerate(shelf.labels)
        if i not in shelf.unknown
    ]
