"""`evaluate`: what a given assortment or policy would have earned, by four estimators."""

import textwrap
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mnl_gym.decisions.baskets import per_visit, row_baskets
from mnl_gym.decisions.outlook import Outlook
from mnl_gym.decisions.plan import Plan, Policy
from mnl_gym.decisions.replay import NoSupport, Replay, Value
from mnl_gym.decisions.trust import checks_text
from mnl_gym.logs.catalog import Catalogue
from mnl_gym.logs.checks.report import Checks
from mnl_gym.logs.log import ChoiceLog, checked, settled
from mnl_gym.logs.reading.files import TableLike
from mnl_gym.logs.text import columns, label_text, report
from mnl_gym.model.arrays import Floats, probability

METHODS = ("model", "replay", "snips", "dr")


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Each method's estimate, or its reason for giving none."""

    estimates: dict[str, Value]
    refused: dict[str, str]
    level: float
    notes: list[str]
    checks: Checks
    allowances: list[str]  #: how the model's estimate allows for what the checks found

    def __repr__(self) -> str:
        values = ", ".join(f"{name} {v.revenue:.5g}" for name, v in self.estimates.items())
        return f"<Evaluation: {values}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return asdict(replace(self, checks=Checks([], []))) | {"checks": self.checks.to_dict()}

    def summary(self) -> str:
        """A line for each method, and the model's checks."""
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
        checks = textwrap.fill(checks_text(self.checks, self.allowances), 100)
        return report([table, checks], [*_grouped(self.refused), *self.notes])


def evaluate(
    log: ChoiceLog,
    policy: Policy,
    *,
    method: str | None = None,
    catalog: TableLike | None = None,
    catalog_revenue: str | None = None,
    no_purchase_rate: float | None = None,
    item_effects: bool = True,
    level: float = 0.95,
) -> Evaluation:
    """Estimate a policy's revenue from one visitor, by every method that the log supports.

    A ValueError says why, if no method (or not the `method` asked for) has support.

    Args:
        log: what was shown and what was bought.
        policy: an assortment's items, slot by slot if the log has slots; or a mapping from
            assortments (as tuples) to probabilities; or a function from a situation's number to
            either. It must not have been chosen from this log.
        method: only "model", the model of `recommend`, which reaches any assortment; "replay",
            the mean over the visits that saw what the policy offers; "snips", those visits
            weighted by inverse propensities, self-normalised; or "dr", doubly robust: the model's
            estimate, corrected by its weighted residuals.
        catalog: today's items, with the log's item, feature and revenue columns.
        catalog_revenue: the catalogue's column of revenues, if it is not the log's.
        no_purchase_rate: the share of visitors who bought nothing, for a log of purchases only.
        item_effects: whether items may have an appeal that the features miss. Without it, the
            model is taken as exact.
        level: of the intervals.
    """
    if method not in (None, *METHODS):
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    given = settled(checked(log))
    listed = Catalogue.of(given, catalog, catalog_revenue)
    log, shelf = per_visit(given, listed)
    level, plan = probability("level", level), Plan.of(policy, shelf, len(log))
    shelf.refuse_slips(item for offer in plan.assortments for item in offer)
    largest = max(map(len, plan.assortments))
    outlook = Outlook(log, shelf, no_purchase_rate, item_effects, plan.assortments[0], largest)
    estimates, refused, replay = {}, {}, None
    for name in [method] if method else METHODS:
        try:
            if name == "model":
                estimates[name] = _by_model(log, outlook, plan, level)
            else:
                if replay is None:
                    earned = _earnings(given, listed, plan, catalog_revenue) * row_baskets(given)
                    replay = Replay(log, outlook, plan, earned)
                estimates[name] = replay.estimate(name, level)
        except NoSupport as error:
            refused[name] = str(error)
    if not estimates:
        raise ValueError(" ".join(_grouped(refused)))
    notes = outlook.notes
    if outlook.distrust and "model" in estimates:
        notes.insert(0, f"The model's estimate cannot be trusted: {outlook.distrust}.")
    if len(gone := np.intersect1d(np.concatenate(plan.assortments), shelf.unavailable)):
        notes.append(f"Taken to be on sale, although not available now: {shelf.named(gone)}.")
    varying = [name for name in log.varying if name not in outlook.crowd.traits]
    if varying and estimates.keys() - {"model"}:
        notes.append(f"Except in the model's estimate, {', '.join(varying)} varies as logged.")
    if "replay" in estimates and log.propensities is None:
        notes.append("Replay assumes that offers did not depend on anything that the log omits.")
    return Evaluation(estimates, refused, level, notes, outlook.exam.checks, outlook.allowances)


def _by_model(log: ChoiceLog, outlook: Outlook, plan: Plan, level: float) -> Value:
    items = np.unique(np.concatenate(plan.assortments))
    if len(blind := items[outlook.unsupported[items]]):
        name = label_text(outlook.shelf.labels[blind[0]])
        raise NoSupport(f"the log says nothing of how {name!r} would sell")
    showings = plan.showings(outlook.crowd, log.data.visits)[0]
    worths = [reading.worth(showings) for reading in outlook.readings]
    return Value(float(worths[0].value[0]), outlook.interval(worths, np.ones(1), level), None)


def _earnings(log: ChoiceLog, shelf: Catalogue, plan: Plan, column: str | None) -> Floats:
    """`(R,)` what a sale of each logged row earns, if the logged visits stand for today's.

    A catalogue may bring revenues of its own, such as margins, since visitors never see those.
    """
    if log.purchases_only:
        raise NoSupport("the log leaves out the visits with no purchase")
    items = np.unique(np.concatenate(plan.assortments))
    items = items[shelf.logged[items] >= 0]
    logged, usual = shelf.logged[items], Catalogue.of(log, revenues=False)
    other_column = log.design is not None and column not in (None, log.design.revenue)
    own_revenues = log.row_revenues is None or other_column

    def matches(features: Floats, revenues: Floats | None) -> bool:
        if not np.allclose(shelf.features[items], features[logged], rtol=1e-9, atol=1e-12):
            return False
        if own_revenues or revenues is None:
            return True
        return np.allclose(shelf.revenues[items], revenues[logged], rtol=1e-9, atol=0)

    if not (matches(usual.features, usual.revenues) or matches(log.features, log.revenues)):
        raise NoSupport("the catalogue's prices or features are not those of the logged visits")
    if not own_revenues and log.row_revenues is not None:
        return log.row_revenues
    by_item = np.zeros(len(log.items))
    by_item[logged] = shelf.revenues[items]
    return by_item[log.row_items]


def _grouped(refused: dict[str, str]) -> list[str]:
    """One sentence for each reason."""
    return [
        f"No estimate by {', '.join(m for m in refused if refused[m] == reason)}: {reason}."
        for reason in dict.fromkeys(refused.values())
    ]
