"""`evaluate`: what a given assortment or policy would have earned, by four estimators."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from mnl_gym.decisions.belief import Belief, Interval, quantile
from mnl_gym.decisions.offers import Offers
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.fit import checked
from mnl_gym.logs.log import ChoiceLog
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.text import columns, label_text, report
from mnl_gym.model.arrays import Floats, Ints, probability, shares

#: An assortment, or a mapping of assortments to their probabilities.
Lottery = Iterable[Hashable] | Mapping[Any, float]
#: A lottery, or a function that gives one for each situation's number.
Policy = Lottery | Callable[[int], Lottery]

METHODS = ("model", "replay", "snips", "dr")
#: An estimate that rests on fewer visits than this is refused.
MIN_VISITS = 10


class NoSupport(ValueError):
    """The log cannot answer by this method."""


@dataclass(frozen=True)
class Value:
    revenue: float  #: from one visitor
    interval: Interval
    effective_visits: float | None  #: Kish's effective sample size; the model uses every visit


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Each method's estimate, or its reason for giving none."""

    estimates: dict[str, Value]
    refused: dict[str, str]
    level: float
    notes: list[str]

    def __repr__(self) -> str:
        values = ", ".join(f"{name} {v.revenue:.5g}" for name, v in self.estimates.items())
        return f"<Evaluation: {values}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return asdict(self)

    def summary(self) -> str:
        header = ["method", "revenue a visit", f"{100 * self.level:.4g}% from", "to"]
        rows = [
            (
                name,
                v.revenue,
                *v.interval,
                f"{v.effective_visits:,.0f}" if v.effective_visits else "",
            )
            for name, v in self.estimates.items()
        ]
        table = columns([*header, "effective visits"], rows)
        return report([table], [*_grouped(self.refused), *self.notes])


def evaluate(
    log: ChoiceLog,
    policy: Policy,
    *,
    method: str | None = None,
    catalog: TableLike | None = None,
    catalog_revenue: str | None = None,
    no_purchase_rate: float | None = None,
    level: float = 0.95,
) -> Evaluation:
    """Estimate a policy's revenue from one visitor, by every method that the log supports.

    `policy` lists an assortment's items, or maps assortments (as tuples) to probabilities, or is a
    function from a situation's number to either. It must not have been chosen from this log.

    Methods:
        model: the fitted multinomial logit. It reaches any assortment, but trusts the model.
        replay: rejection replay, the mean over the visits that saw what the policy offers.
        snips: those visits weighted by inverse propensities, self-normalised.
        dr: doubly robust; the model's estimate, corrected by its weighted residuals.

    A ValueError says why, if no method (or not the `method` asked for) has support.
    """
    if method not in (None, *METHODS):
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    shelf = Catalogue.of(checked(log), catalog, catalog_revenue)
    level, offers = probability("level", level), Offers(log)
    plan = _plan(log, shelf, offers, policy)
    belief = Belief(log, shelf, no_purchase_rate)
    estimates, refused = {}, {}
    for name in [method] if method else METHODS:
        try:
            if name == "model":
                estimates[name] = _by_model(log, shelf, belief, plan, level)
            else:
                _check_support(log, shelf, plan)
                estimates[name] = _by_visits(name, log, belief, offers, plan, level)
        except NoSupport as error:
            refused[name] = str(error)
    if not estimates:
        raise ValueError(" ".join(_grouped(refused)))
    notes = belief.notes
    if log.varying and estimates.keys() - {"model"}:
        notes.append(f"Except in the model's estimate, {', '.join(log.varying)} varies as logged.")
    if "replay" in estimates and log.propensities is None:
        notes.append("Replay assumes that what was offered did not depend on who came, or when.")
    return Evaluation(estimates, refused, level, notes)


class _Plan(NamedTuple):
    """A policy laid over the log: A assortments, and each time that it might offer one."""

    assortments: list[Ints]
    kinds: Ints  #: (A,) each one's number among the logged offers, or -1
    mix: Floats  #: (A,) its share of all visits
    agreement: Floats  #: (n,) the policy's chance of making the logged offer
    lotteries: list[dict[int, float]]  #: of assortments; one for all situations, or one for each


def _plan(log: ChoiceLog, shelf: Catalogue, offers: Offers, policy: Policy) -> _Plan:
    numbers: dict[tuple[int, ...], int] = {}
    known: dict[str, int] = {}

    def number(labels: Iterable[Hashable]) -> int:
        listed = [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else labels
        listed = list(listed)
        if (spelt := repr(listed)) not in known:
            items = tuple(sorted(shelf.find("policy", listed)))
            known[spelt] = numbers.setdefault(items, len(numbers))
        return known[spelt]

    def lottery(given: Lottery) -> dict[int, float]:
        if not isinstance(given, Mapping):
            return {number(given): 1.0}
        drawn: dict[int, float] = {}
        chances = shares("the policy's probabilities", list(given.values()))
        for labels, chance in zip(given, chances, strict=True):
            if chance:
                drawn[number(labels)] = drawn.get(number(labels), 0.0) + chance
        return drawn

    given = map(policy, range(len(log))) if callable(policy) else [policy]
    lotteries = [lottery(each) for each in given]
    assortments = [np.array(items, np.int64) for items in numbers]
    kinds = np.array([offers.find(shelf.logged[items]) for items in assortments])
    weights = log.data.visits / log.data.visits.sum() if callable(policy) else [1.0]
    mix, agreement = np.zeros(len(kinds)), np.zeros(len(log))
    for s, (drawn, weight) in enumerate(zip(lotteries, weights, strict=True)):
        where = slice(s, s + 1) if callable(policy) else slice(None)
        for a, chance in drawn.items():
            mix[a] += weight * chance
            agreement[where] += chance * (offers.kinds[where] == kinds[a])
    return _Plan(assortments, kinds, mix, agreement, lotteries)


def _by_model(log: ChoiceLog, shelf: Catalogue, belief: Belief, plan: _Plan, level: float) -> Value:
    items = np.unique(np.concatenate(plan.assortments))
    if len(blind := items[belief.unsupported[items]]):
        name = label_text(shelf.labels[blind[0]])
        raise NoSupport(f"the log says nothing of how {name!r} would sell")
    if len(plan.assortments) == 1:
        return Value(belief.revenue(items)[0], belief.interval(items, level), None)
    values, gradients = zip(*map(belief.revenue, plan.assortments), strict=True)
    value = float(plan.mix @ values)
    reach = quantile(level) * belief.error(plan.mix @ np.array(gradients))
    top = float(shelf.revenues[items].max())
    return Value(value, (max(value - reach, 0.0), min(value + reach, top)), None)


def _check_support(log: ChoiceLog, shelf: Catalogue, plan: _Plan) -> None:
    if log.purchases_only:
        raise NoSupport("the log leaves out the visits with no purchase")
    if unseen := plan.mix[plan.kinds < 0].sum():
        share = f", on {100 * unseen:.3g}% of its visits" if len(plan.kinds) > 1 else ""
        raise NoSupport(f"the log never shows exactly what the policy offers{share}")
    items = np.concatenate(plan.assortments)
    logged = shelf.logged[items]
    if (
        log.revenues is None
        or not np.allclose(shelf.revenues[items], log.revenues[logged], rtol=1e-9, atol=0)
        or not np.allclose(shelf.features[items], log.features[logged], rtol=1e-9, atol=1e-12)
    ):
        raise NoSupport("the catalogue's prices or features are not those of the logged visits")


def _by_visits(
    method: str, log: ChoiceLog, belief: Belief, offers: Offers, plan: _Plan, level: float
) -> Value:
    """An estimate from the visits that agree with the policy, each with an importance weight."""
    assert log.row_revenues is not None
    data, chances = log.data, log.propensities
    if method == "replay":
        if chances is not None:
            used = np.isin(offers.kinds, plan.kinds)
            usual = np.zeros(len(offers.visits))
            usual[offers.kinds] = chances
            if not np.allclose(chances[used], usual[offers.kinds[used]], rtol=1e-6, atol=0):
                raise NoSupport("an offer's propensity changes from visit to visit")
        chances = offers.visits[offers.kinds].clip(min=1e-300) / data.visits.sum()
    elif chances is None:
        raise NoSupport("the log has no propensities")
    weights = np.where(data.visits > 0, plan.agreement / chances, 0.0)
    total = float(weights @ data.visits)
    effective = total**2 / float(weights**2 @ data.visits) if total else 0.0
    if effective < MIN_VISITS * (1 - 1e-9):
        raise NoSupport(
            f"the policy matches {effective:.3g} effective visits, and {MIN_VISITS} are needed"
        )
    # Weights average 1 if the propensities are right and the logger could always have agreed.
    gaps = data.visits * (weights - 1)
    if abs(gaps.sum()) > 5 * math.sqrt(gaps @ gaps) + 1e-6 * total:
        raise NoSupport(
            f"the importance weights average {total / data.visits.sum():.3g}, not 1, so some of "
            "the policy's offers had no chance in the log, or the propensities are wrong"
        )

    situations = log.row_situations
    earned = np.bincount(situations, data.bought * log.row_revenues, len(log))
    squares = np.bincount(situations, data.bought * log.row_revenues**2, len(log))
    # Each customer adds `offset + weight * revenue` to the estimate's error.
    if method == "dr":
        values = np.array([belief.revenue(items)[0] for items in plan.assortments])
        by_kind = np.zeros(len(offers.visits))
        by_kind[plan.kinds] = values
        direct = [sum(chance * values[a] for a, chance in d.items()) for d in plan.lotteries]
        offset, total = np.array(direct) - weights * by_kind[offers.kinds], float(data.visits.sum())
        value = float(offset @ data.visits + weights @ earned) / total
        offset -= value
    else:
        value = float(weights @ earned) / total
        offset = -weights * value
    variance = offset**2 @ data.visits + 2 * (offset * weights) @ earned + weights**2 @ squares
    freedom = effective
    if log.customers is not None:
        scores = np.bincount(log.customers, offset * data.visits + weights * earned)
        variance = max(variance, scores @ scores)
        freedom = min(freedom, len(np.unique(log.customers[weights > 0])))
        if freedom < MIN_VISITS * (1 - 1e-9):
            raise NoSupport(f"only {freedom} customers match the policy; {MIN_VISITS} are needed")

    # A few visits can all earn the same. One more at each extreme keeps the interval honest.
    top = float(log.row_revenues[weights[situations] > 0].max(initial=0.0))
    value = min(max(value, 0.0), top)
    error = math.sqrt(max(variance, 0) / total**2 + (value**2 + (top - value) ** 2) / effective**2)
    reach = float(stdtrit(freedom - 1, 0.5 + level / 2)) * error
    return Value(value, (max(value - reach, 0.0), min(value + reach, top)), effective)


def _grouped(refused: dict[str, str]) -> list[str]:
    """One sentence for each reason."""
    return [
        f"No estimate by {', '.join(m for m in refused if refused[m] == reason)}: {reason}."
        for reason in dict.fromkeys(refused.values())
    ]
