"""`adaptive`: be optimistic about an item for as long as there is time to learn about it.

The posterior covers θ, an effect for each item and group, and how much similar items crowd each
other. It learns how quickly to forget and what novelty is worth, and follows rushes of buyers.

Let σ be the standard deviation of an item's utility, p its chance of selling if it were swapped in,
and m the number of rounds that remain. The offer is the best one after each utility is raised by

    optimism × σ log(1 + m p σ² / 5)  +  sampling × a joint draw from the posterior.

m p σ² says how well the item could still be learned. So optimism, like a finite-horizon Gittins
index, fades when purchases are too rare or the horizon too near. The draw moves similar items
together, which optimism about each cannot. σ allows for a few items being hits.

Assumes: any contexts, in any units. It has no regret bound; its evidence is empirical.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mnl_gym import Observation, Problem, Unsupported
from mnl_gym.toolkit import Floats, Ints, Rules, Shop, checked_log, positive, stream
from mnl_gym.toolkit.kernels import kernel, matvec, optimum, softmax
from mnl_gym.toolkit.posterior import (
    Curvature,
    Gaussian,
    Posterior,
    add_sales,
    customers,
    deviations,
    draw,
    gaussian,
    marginal_utilities,
    with_hits,
)

if TYPE_CHECKING:
    from mnl_gym import ChoiceLog

#: A plan lasts for about this many sales, or this many customers if that is longer.
PLAN_SALES, PLAN_CUSTOMERS = 5, 30
#: But a new one is due once the number of customers has grown by this share.
PLAN_GROWTH = 0.03
#: A larger σ earns no larger bonus. An item that has never sold is known only from above, so its σ
#: stays large while all its doubt lies below. A dear one would otherwise stay on offer for ever.
LARGEST_SIGMA = 1.3
#: Less crowding than this is not worth the time that planning for it takes.
LEAST_CROWDING = 0.1
#: A shop that outlives its horizon expects as many customers again, and at least this many.
OPEN_ENDED = 10_000
#: Some outcomes never come. Each time that others do, this share of the rest is still expected.
STILL_AWAITED = 0.9


class Adaptive:
    """The agent to try first. Its options are there to switch ideas off, not to be tuned.

    Args:
        problem: what the seller knows.
        seed: for the posterior draws.
        optimism: the weight of what exploring could still teach.
        sampling: the weight of the posterior draw.
        learn_prior: whether the prior's scales follow the data.
        item_effects: whether items may have an appeal that the features miss.
        forgetting: whether tastes and appeal may change.
        group_effects: whether the items of a group may share an appeal.
        crowding: whether items of one kind may take sales from each other.
        rushes: whether more or fewer may buy for a while, whatever is on offer.
        novelty: whether items may sell differently while they are new, where the range changes.
        ranks: whether a skewed feature may count by its rank, where features are fixed.
        trade_offs: whether features that go together may have large slopes that cancel.
        hits: whether to look out for a few items that sell far better than the rest.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        *,
        optimism: float = 0.45,
        sampling: float = 0.33,
        learn_prior: bool = True,
        item_effects: bool = True,
        forgetting: bool = True,
        group_effects: bool = True,
        crowding: bool = True,
        rushes: bool = True,
        novelty: bool = True,
        ranks: bool = True,
        trade_offs: bool = True,
        hits: bool = True,
    ) -> None:
        self._shop, self._problem = Shop(problem), problem
        if not problem.controls_offers:
            raise Unsupported("adaptive must choose the offers; to learn from a log, call fit(log)")
        self._optimism = positive("optimism", optimism, or_zero=True)
        self._sampling = positive("sampling", sampling, or_zero=True)
        self._ideas: dict[str, Any] = {
            "learn_prior": learn_prior,
            "item_effects": item_effects,
            "forgetting": forgetting,
            "groups": problem.groups if group_effects else None,
            "crowding": crowding,
            "rushes": rushes,
            "novelty": novelty and problem.availability,
            "ranks": ranks and problem.fixed_design,
            "trade_offs": trade_offs,
        }
        self._hits = hits
        self._generator = stream(seed, "agent")
        self._posterior: Posterior | None = None
        self._logs: list[ChoiceLog] = []  # those not yet read
        self._unread: list[tuple[Ints, Floats, int]] = []  # customers since the last plan
        self._unanswered: list[Ints] = []  # offers since the last plan
        self._waiting = np.zeros(problem.n_items)  # each item's offers with no outcome yet
        self._outlook: tuple[Any, ...]  # the plan, as `_index` takes it
        self._round = self._plan_length = 0

    @property
    def theta(self) -> Floats:
        """The estimate behind the latest plan, without any passing rush."""
        if self._posterior is None:
            return np.zeros(self._problem.dim)
        return self._posterior.theta

    def fit(self, log: "ChoiceLog") -> Self:
        """Learn from past customers, who came in the log's order unless it is plainly sorted.

        Args:
            log: with the problem's items and features in the same order, and its no-purchases.
        """
        p, outside = self._problem, checked_log(log).data.outside
        if log.features.shape != (p.n_items, p.dim):
            raise ValueError(
                f"the log has {len(log.items)} items and {len(log.names)} features, but the "
                f"problem has {p.n_items} and {p.dim}"
            )
        if not math.isclose(outside, self._shop.outside, abs_tol=1e-9):
            raise ValueError(
                f"the log's outside weight is {math.exp(outside):g}, but the problem's is "
                f"{p.outside_weight:g}. A log of purchases alone cannot say how many will buy"
            )
        self._logs.append(log)
        if log.revenues is not None:  # or else the prior must wait for the first observation's
            self._caught_up(log.features, log.revenues)
        self._plan_length = 0
        return self

    def act(self, obs: Observation, best: Callable[[Floats], Ints] | None = None) -> Ints:
        """The offer.

        Args:
            obs: the latest observation.
            best: under rules of your own, finds the best offer for given utilities. They are -inf
                for items that would only take sales from dearer ones.
        """
        features, revenues, rules = self._shop.catalogue(obs)
        planning = max(len(self._unanswered), len(self._unread)) >= self._plan_length
        if planning:
            self._plan(features, revenues, rules)
        if planning or not self._problem.fixed_design:
            self._utilities = _index(self._terms.of(features), *self._outlook)
        utilities, outside = self._utilities, self._shop.outside
        if self._crowding > LEAST_CROWDING:
            nests = self._terms.kinds, self._crowding
            utilities = marginal_utilities(utilities, revenues, rules, outside, *nests)
        offer = best(utilities) if best else optimum(utilities, revenues, rules, outside, 0.0)
        self._unanswered.append(offer)
        self._round += 1
        return offer.copy()

    def update(self, obs: Observation) -> None:
        items, features, slot = self._shop.customer(obs)
        self._unread.append((items.copy(), features.copy(), slot))

    def _caught_up(self, features: Floats, revenues: Floats) -> Posterior:
        """The posterior, with every customer so far."""
        if self._posterior is None:
            self._posterior = Posterior(features, revenues, self._shop.outside, **self._ideas)
        while self._logs:
            self._posterior.add_log(self._logs.pop(0))
        if self._unanswered:
            np.add.at(self._waiting, np.concatenate(self._unanswered), 1.0)
            self._unanswered.clear()
        if self._unread:
            items, rows, slots = zip(*self._unread, strict=True)
            sizes, outside = np.array([len(each) for each in items]), self._shop.outside
            shown = np.concatenate(items), np.concatenate(rows)
            self._posterior.add(customers(*shown, sizes, np.array(slots), outside))
            self._unread.clear()
            np.add.at(self._waiting, shown[0], -1.0)
            self._waiting = STILL_AWAITED * np.maximum(self._waiting, 0.0)
        return self._posterior

    def _plan(self, features: Floats, revenues: Floats, rules: Rules) -> None:
        p, posterior = self._problem, self._caught_up(features, revenues)
        terms = posterior.terms.of(features)
        if not p.fixed_design:
            posterior.survey(terms, revenues)
        served = max(self._round, posterior.visits)
        remaining = p.horizon - self._round if self._round < p.horizon else max(served, OPEN_ENDED)
        buying = (posterior.sales + 1) / (posterior.visits + 2)
        longest = max(PLAN_SALES / buying, PLAN_CUSTOMERS)
        self._plan_length = 1 + int(min(PLAN_GROWTH * served, longest))

        belief, prior = posterior.belief, posterior.prior
        effects = belief.effects + posterior.rush.size + posterior.terms.pardon(belief.theta)
        utilities = terms @ belief.theta + effects
        rivals = _competition(utilities, revenues, rules, self._shop.outside)
        # The unanswered offers will soon have taught something, so explore elsewhere meanwhile.
        later = _after(self._waiting, terms, utilities, rivals, belief.curvature)
        if self._hits:
            shape = with_hits(later, prior.precision, prior.spread, belief.effects)
        else:
            shape = gaussian(later, prior.precision, prior.spread)
        noise = self._sampling * self._generator.standard_normal(terms.shape[1] + 1 + p.n_items)
        plan = belief.theta, effects, shape, noise, rivals, float(remaining), self._optimism
        self._terms, self._outlook = posterior.terms, plan
        self._crowding = posterior.terms.crowding(belief.theta)


@kernel
def _competition(utilities: Floats, revenues: Floats, rules: Rules, outside: float) -> float:
    """The log of the total attraction that an item would face, if swapped into the best offer."""
    shares = utilities[optimum(utilities, revenues, rules, outside, 0.0)]
    idle, log_total = softmax(shares, outside)
    if len(shares) == rules[0]:  # it would take the weakest item's place
        log_total += math.log(max(1.0 - shares.min(), idle, 1e-300))
    return log_total


@kernel
def _after(
    offers: Floats, features: Floats, utilities: Floats, rivals: float, curvature: Curvature
) -> Curvature:
    """The likelihood's curvature after this many more `offers` of each item."""
    sales = np.zeros(len(offers))
    for i in range(len(offers)):
        if offers[i] > 0.0:
            sales[i] = offers[i] / (1.0 + math.exp(rivals - utilities[i]))
    later = curvature[0].copy(), curvature[1].copy()
    add_sales(later, features, np.arange(len(sales)), sales)
    return later


@kernel
def _index(
    features: Floats,
    theta: Floats,
    effects: Floats,
    shape: Gaussian,
    noise: Floats,
    rivals: float,
    remaining: float,
    optimism: float,
) -> Floats:
    """Each item's likeliest utility, raised by its bonus."""
    utilities, errors = matvec(features, theta), draw(shape, features, noise)
    for i, deviation in enumerate(deviations(shape, features)):
        utilities[i] += effects[i]
        chance = min(math.exp(utilities[i] - rivals), 0.25)  # an outcome's variance is no more
        sigma = min(deviation, LARGEST_SIGMA)
        learnable = math.log1p(remaining * chance * sigma**2 / 5)
        utilities[i] += sigma * (optimism * learnable + errors[i] / (deviation + 1e-12))
    return utilities
