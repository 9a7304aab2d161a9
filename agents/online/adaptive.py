"""`adaptive`: explore mainly what playing greedily would not teach.

The posterior covers θ and an effect for each item, and learns how quickly to forget. Let σ be the
standard deviation of an item's utility, and σ̃ what would be left of it after playing greedily for
the m rounds that remain. Only exploration can remove σ̃. An item's utility is raised by

    σ²/2  +  curiosity × σ  +  optimism × σ̃ log(1 + m p σ̃² / 5)  +  sampling × a draw like σ̃.

The first term gives the posterior mean of its attraction. With p its chance of selling if swapped
in, m p σ̃² says how well it could still be learned. So optimism, like a finite-horizon Gittins
index, fades when purchases are too rare or the horizon too near. The draw moves similar items
together, which optimism about each cannot.

Assumes: any contexts, in any units. It has no regret bound; its evidence is empirical.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np

from mnl_gym import Observation, Problem, Unsupported
from mnl_gym.toolkit import Floats, Ints, Rules, Shop, positive, stream
from mnl_gym.toolkit.kernels import add_scaled, kernel, matvec, optimum, softmax
from mnl_gym.toolkit.posterior import (
    Belief,
    Gaussian,
    Posterior,
    add_sales,
    customers,
    deviations,
    draw,
    evidence_of,
    gaussian,
)

if TYPE_CHECKING:
    from mnl_gym import ChoiceLog

#: A plan lasts for about this many sales, or this many customers if that is longer.
PLAN_SALES, PLAN_CUSTOMERS = 5, 15
#: But a new one is due once the number of customers has grown by this share.
PLAN_GROWTH = 0.03
#: A larger σ earns no larger bonus. An item that has never sold is known only from above, so its σ
#: stays large while all its doubt lies below. A dear one would otherwise stay on offer for ever.
LARGEST_SIGMA = 1.0
#: A shop that outlives its horizon expects as many customers again, and at least this many.
OPEN_ENDED = 10_000


class Adaptive:
    """The agent to try first. Its options are there to switch ideas off, not to be tuned.

    Args:
        problem: what the seller knows.
        seed: for the posterior draws.
        curiosity: the weight of σ; by default 0.1, or 0.6 if the features change.
        optimism: the weight of what exploring could still teach.
        sampling: the weight of the posterior draw.
        foresight: how many times over the remaining greedy rounds count in σ̃.
        learn_prior: whether the prior's scales follow the data.
        item_effects: whether items may have an appeal that the features miss.
        forgetting: whether tastes may change.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int | None = None,
        *,
        curiosity: float | None = None,
        optimism: float = 0.3,
        sampling: float = 0.3,
        foresight: float = 2.0,
        learn_prior: bool = True,
        item_effects: bool = True,
        forgetting: bool = True,
    ) -> None:
        self._shop, self._problem = Shop(problem), problem
        if not problem.controls_offers:
            raise Unsupported("adaptive must choose the offers; to learn from a log, call fit(log)")
        if curiosity is None:  # diverse contexts leave no σ̃, so the other bonuses do nothing there
            curiosity = 0.1 if problem.fixed_design else 0.6
        self._curiosity = positive("curiosity", curiosity, or_zero=True)
        given = {"optimism": optimism, "sampling": sampling, "foresight": foresight}
        self._weights = np.array([positive(*item, or_zero=True) for item in given.items()])
        self._ideas = {
            "learn_prior": learn_prior,
            "item_effects": item_effects,
            "forgetting": forgetting,
        }
        self._generator = stream(seed, "agent")
        self._posterior: Posterior | None = None
        self._unread: list[tuple[Ints, Floats, int]] = []  # customers since the last plan
        self._unanswered: list[Ints] = []  # offers since the last plan
        self._waiting = np.zeros(problem.n_items)  # each item's offers with no outcome yet
        self._usual: Floats | None = None  # a running mean of the catalogue's features
        self._outlook: tuple[Floats, Floats, Gaussian, Floats]  # the plan, as `_index` takes it
        self._round = self._plan_length = 0

    @property
    def theta(self) -> Floats:
        """The estimate behind the latest plan."""
        if self._posterior is None:
            return np.zeros(self._problem.dim)
        return self._posterior.basis @ self._posterior.belief.theta

    def fit(self, log: "ChoiceLog") -> Self:
        """Learn from past customers, in the order of the log.

        Args:
            log: with the problem's items and features in the same order, and its no-purchases.
        """
        p, evidence = self._problem, evidence_of(log)
        if log.features.shape != (p.n_items, p.dim):
            raise ValueError(
                f"the log has {len(log.items)} items and {len(log.names)} features, but the "
                f"problem has {p.n_items} and {p.dim}"
            )
        if not math.isclose(evidence.outside, self._shop.outside, abs_tol=1e-9):
            raise ValueError(
                f"the log's outside weight is {math.exp(evidence.outside):g}, but the problem's is "
                f"{p.outside_weight:g}. A log of purchases alone cannot say how many will buy"
            )
        revenues = np.ones(p.n_items) if log.revenues is None else log.revenues
        self._caught_up(log.features, revenues).add(evidence)
        self._plan_length = 0
        return self

    def act(self, obs: Observation, best: Callable[[Floats], Ints] | None = None) -> Ints:
        """The offer. Under rules of your own, `best(utilities)` finds it for these utilities."""
        features, revenues, rules = self._shop.catalogue(obs)
        planning = max(len(self._unanswered), len(self._unread)) >= self._plan_length
        if planning:
            self._plan(features, revenues, rules)
        if planning or not self._problem.fixed_design:
            self._utilities = _index(features @ self._basis, *self._outlook, self._curiosity)
        if best is None:
            offer = optimum(self._utilities, revenues, rules, self._shop.outside, 0.0)
        else:
            offer = best(self._utilities)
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
            self._waiting = 0.9 * np.maximum(self._waiting, 0.0)  # some outcomes never come
        return self._posterior

    def _plan(self, features: Floats, revenues: Floats, rules: Rules) -> None:
        p, posterior = self._problem, self._caught_up(features, revenues)
        self._basis, centred = posterior.basis, features @ posterior.basis
        if p.fixed_design or self._usual is None:
            self._usual = centred
        else:
            self._usual += 0.2 * (centred - self._usual)
            posterior.survey(centred, revenues)
        served = max(self._round, posterior.visits)
        remaining = p.horizon - self._round if self._round < p.horizon else max(served, OPEN_ENDED)
        buying = (posterior.sales + 1) / (posterior.visits + 2)
        longest = max(PLAN_SALES / buying, PLAN_CUSTOMERS)
        self._plan_length = 1 + int(min(PLAN_GROWTH * served, longest))
        belief, prior = posterior.belief, posterior.prior
        shape, bonuses = _explore(
            self._usual,
            revenues,
            rules,
            self._shop.outside,
            belief,
            prior.precision,
            prior.spread,
            self._waiting,
            float(remaining),
            self._weights,
            self._generator.standard_normal(p.dim + 1 + p.n_items),
        )
        self._outlook = belief.theta, belief.effects, shape, bonuses


@kernel
def _explore(
    features: Floats,
    revenues: Floats,
    rules: Rules,
    outside: float,
    belief: Belief,
    precision: Floats,
    spread: float,
    waiting: Floats,
    remaining: float,
    weights: Floats,
    noise: Floats,
) -> tuple[Gaussian, Floats]:
    """The posterior's shape once the `waiting` offers are answered, and the bonuses from σ̃."""
    optimism, sampling, foresight = weights[0], weights[1], weights[2]
    n, d = features.shape
    utilities = matvec(features, belief.theta)
    add_scaled(utilities, 1.0, belief.effects)
    greedy = optimum(utilities, revenues, rules, outside, 0.0)
    shares = utilities[greedy]
    idle, log_total = softmax(shares, outside)
    if len(greedy) == rules[0]:  # a newcomer would take the weakest item's place
        log_total += math.log(max(1.0 - shares.min(), idle, 1e-300))
    chances, expected = np.empty(n), np.empty(n)
    for i in range(n):
        chances[i] = 1.0 / (1.0 + math.exp(log_total - utilities[i]))
        expected[i] = waiting[i] * chances[i]

    curvature = belief.curvature[0].copy(), belief.curvature[1].copy()
    add_sales(curvature, features, np.arange(n), expected)
    soon = gaussian(curvature, precision, spread)
    add_sales(curvature, features[greedy], greedy, foresight * remaining * shares)
    curvature[0][d, d] += foresight * remaining * idle
    last = gaussian(curvature, precision, spread)

    bonuses = draw(last, features, noise)
    for i, deviation in enumerate(deviations(last, features)):
        sigma = min(deviation, LARGEST_SIGMA)
        learnable = math.log1p(remaining * min(chances[i], 0.25) * sigma**2 / 5)
        bonuses[i] = sigma * (optimism * learnable + sampling * bonuses[i] / (deviation + 1e-12))
    return soon, bonuses


@kernel
def _index(
    features: Floats,
    theta: Floats,
    effects: Floats,
    shape: Gaussian,
    bonuses: Floats,
    curiosity: float,
) -> Floats:
    """Each item's likeliest utility, raised by its bonus."""
    utilities = matvec(features, theta)
    for i, deviation in enumerate(deviations(shape, features)):
        sigma = min(deviation, LARGEST_SIGMA)
        utilities[i] += effects[i] + bonuses[i] + sigma * (curiosity + sigma / 2)
    return utilities
