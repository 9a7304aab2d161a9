"""The true customers: what they buy from an offer, what it earns, and which offer earns most."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.envs.actions import INVALID, lay_out
from mnl_gym.envs.instance import Instance
from mnl_gym.envs.schedules import History, Schedule
from mnl_gym.model.arrays import Bools, Floats, Ints, distinct_items, floats
from mnl_gym.model.assortment import optimum
from mnl_gym.model.choice import choose, customer_draw, revenue_of, softmax
from mnl_gym.model.jit import kernel, lean_kernel, summing_kernel
from mnl_gym.model.mixture import mixture_optimum
from mnl_gym.model.rules import Rules, checked_rules


class Customers(ABC):
    """The true model of the customer who is waiting. An environment keeps one as `truth`.

    The arrays are replaced when the market moves, and never changed in place.

    Attributes:
        theta: `(G, d)` each class's tastes. G is 1 unless the customers are a mixture.
        weights: `(G,)` the classes' shares of the customers.
        item_effects: `(N,)` the utility that the features miss.
        features: `(N, d)` the items' features.
        utilities: `(G, N)` each class's utility for each item.
        outside: the utility of buying nothing.
    """

    theta: Floats
    weights: Floats
    item_effects: Floats
    features: Floats
    utilities: Floats
    outside: float

    def chances(self, items: ArrayLike) -> Floats:
        """The chance that each offered item is bought.

        Args:
            items: the offered items.
        """
        return self._chances(distinct_items("items", items, len(self.features)))

    def best(self, revenues: ArrayLike, rules: Rules) -> Ints:
        """The allowed offer that earns the most.

        Args:
            revenues: `(N,)` what a sale of each item earns.
            rules: the allowed offers, from `mnl_gym.model.make_rules` or a toolkit `Shop`.
        """
        r, n = floats("revenues", revenues, 1), len(self.features)
        if len(r) != n:
            raise ValueError(f"revenues has {len(r)} entries, but there are {n} items")
        return self._best(r, checked_rules(rules, n))

    @abstractmethod
    def _chances(self, items: Ints) -> Floats: ...

    @abstractmethod
    def _best(self, revenues: Floats, rules: Rules) -> Ints: ...


class LogitClasses(Customers):
    """Classes that each follow a multinomial logit. The market calls these methods unchecked."""

    _solved: tuple[object, Ints] | None = None  # the arguments of the last search, and its answer

    def take_up(self, instance: Instance, schedules: dict[str, Schedule]) -> None:
        """Become the customers of an instance, whose tastes follow any of these schedules."""
        self.weights = instance.settings.weights
        self.outside = math.log(instance.settings.problem.outside_weight)
        self.theta, self.item_effects = np.atleast_2d(instance.theta), instance.item_effects
        self._tastes, self._effects = schedules.get("theta"), schedules.get("item_effects")
        self._appraise(instance.features)

    def advance(self, t: int, history: History, features: Floats) -> None:
        """Move to round `t`, in which the items have these features."""
        if self._tastes:
            self.theta = self._tastes.at(t, history).reshape(self.theta.shape)
        if self._effects:
            self.item_effects = self._effects.at(t, history)
        if self._tastes or self._effects or features is not self.features:
            self._appraise(features)

    def serve(
        self, action: Ints, revenues: Floats, offered: Ints, x: Floats, r: Floats, key: int, t: int
    ) -> tuple[int, float]:
        """Show an action's items to customer `t` of the episode with this `key`.

        `offered`, `x` and `r` are filled with those items, their features and their revenues.

        Returns:
            The slot bought from (`len(offered)` for none, or `INVALID` for a bad action), and the
            offer's expected revenue.
        """
        x_all, u, w = self.features, self.utilities, self.weights
        return serve(action, x_all, revenues, offered, x, r, u, w, self.outside, key, t)

    def expected_revenue(self, items: Ints, revenues: Floats) -> float:
        return _expected_revenue(self.utilities, self.weights, revenues, items, self.outside)

    def best_revenue(self, revenues: Floats, rules: Rules) -> float:
        return self.expected_revenue(self._best(revenues, rules), revenues)

    def best_sales(self, revenues: Floats, rules: Rules) -> tuple[Ints, Floats]:
        """The best offer for revenues that may be negative, and its items' chances."""
        items = self._best(revenues, rules)
        return items, self._chances(items)

    def _chances(self, items: Ints) -> Floats:
        return _mixed_chances(self.utilities, self.weights, items, self.outside)

    def _best(self, revenues: Floats, rules: Rules) -> Ints:
        # A search can be slow, so it is not repeated while its arguments stay the same.
        arrays = (self.features, self.utilities, revenues, *rules[1:])
        arguments = (rules[0], *(array.tobytes() for array in arrays))
        if self._solved is None or self._solved[0] != arguments:
            self._solved = arguments, self._search(revenues, rules)
        return self._solved[1].copy()

    def _search(self, revenues: Floats, rules: Rules) -> Ints:
        return mixture_optimum(self.utilities, self.weights, revenues, rules, self.outside)

    def _appraise(self, features: Floats) -> None:
        """Work out the utilities of items with these features."""
        self.features, self.utilities = features, np.empty((len(self.theta), len(features)))
        _fill_utilities(self.utilities, features, self.theta, self.item_effects)


class OneClass(LogitClasses):
    """Customers who share one multinomial logit. Their best offer takes microseconds to find."""

    def best_revenue(self, revenues: Floats, rules: Rules) -> float:
        return _best_revenue(self.utilities, revenues, self.outside, *rules)

    def _best(self, revenues: Floats, rules: Rules) -> Ints:
        return optimum(self.utilities[0], revenues, rules, self.outside, 0.0)


@lean_kernel
def serve(
    action: Ints,
    features: Floats,
    revenues: Floats,
    offered: Ints,
    offered_features: Floats,
    offered_revenues: Floats,
    utilities: Floats,
    weights: Floats,
    outside: float,
    key: int,
    customer: int,
) -> tuple[int, float]:
    """`LogitClasses.serve` as one kernel, since each call from Python costs a tenth of a step."""
    size = lay_out(action, features, revenues, offered, offered_features, offered_revenues)
    if size == INVALID:
        return INVALID, 0.0
    slot = purchase(utilities, weights, offered[:size], outside, key, customer)
    value = _expected_revenue(utilities, weights, revenues, offered[:size], outside)
    return (slot if slot < size else len(offered)), value


@lean_kernel
def purchase(
    utilities: Floats, weights: Floats, items: Ints, outside: float, key: int, customer: int
) -> int:
    """Draw a customer's class, and then the position that they buy: `len(items)` for nothing."""
    own, left = 0, customer_draw(key, customer, 0) - weights[0]
    while left > 0.0 and own + 1 < len(weights):
        own += 1
        left -= weights[own]
    return choose(utilities[own], items, outside, key, customer)


@lean_kernel
def _expected_revenue(
    utilities: Floats, weights: Floats, revenues: Floats, items: Ints, outside: float
) -> float:
    value = 0.0
    for g in range(len(weights)):
        value += weights[g] * revenue_of(utilities[g], revenues, items, outside, 0.0)
    return value


@kernel
def _best_revenue(
    utilities: Floats,
    revenues: Floats,
    outside: float,
    capacity: int,
    available: Bools,
    groups: Ints,
    limits: Ints,
) -> float:
    """The rules come unpacked, which numba reads sooner than a tuple."""
    best = optimum(utilities[0], revenues, (capacity, available, groups, limits), outside, 0.0)
    return revenue_of(utilities[0], revenues, best, outside, 0.0)


@kernel
def _mixed_chances(utilities: Floats, weights: Floats, items: Ints, outside: float) -> Floats:
    chances, own = np.zeros(len(items)), np.empty(len(items))
    for g in range(len(weights)):
        for j, item in enumerate(items):
            own[j] = utilities[g, item]
        softmax(own, outside)
        for j in range(len(items)):
            chances[j] += weights[g] * own[j]
    return chances


@summing_kernel
def _fill_utilities(out: Floats, features: Floats, theta: Floats, item_effects: Floats) -> None:
    for g in range(len(theta)):
        for i in range(len(features)):
            total = 0.0
            for a in range(features.shape[1]):
                total += features[i, a] * theta[g, a]
            out[g, i] = total + item_effects[i]
