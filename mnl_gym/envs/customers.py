"""The true customers: what they buy from an offer, what it earns, and which offer earns most."""

import math

import numpy as np

from mnl_gym.envs.instance import Instance
from mnl_gym.envs.schedules import History, Schedule
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.assortment import optimum
from mnl_gym.model.choice import choose, customer_draw, revenue_of, softmax
from mnl_gym.model.jit import kernel, summing_kernel
from mnl_gym.model.mixture import mixture_optimum
from mnl_gym.model.rules import Rules


class Customers:
    """Classes of customers, each following a multinomial logit. A market keeps one as `truth`.

    The arrays describe the customer who is waiting. They are replaced, never changed in place.
    """

    theta: Floats  #: (G, d), with one row unless customers are a mixture
    weights: Floats  #: (G,) the classes' shares
    item_effects: Floats  #: (N,) the utility that the features miss
    features: Floats  #: (N, d)
    utilities: Floats  #: (G, N)
    outside: float  #: the utility of buying nothing

    _solved: tuple[object, Ints] | None = None  # the last question put to `best`, and its answer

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

    def chances(self, items: Ints) -> Floats:
        """The chance that each offered item is bought."""
        return _chances(self.utilities, self.weights, items, self.outside)

    def serve(self, items: Ints, revenues: Floats, key: int, customer: int) -> tuple[int, float]:
        """The slot that a customer buys (`len(items)` for none), and the expected revenue."""
        return serve(self.utilities, self.weights, revenues, items, self.outside, key, customer)

    def best(self, revenues: Floats, rules: Rules) -> Ints:
        """The allowed offer that earns the most. Revenues may be negative.

        A search can be slow, so it is not repeated while the question stays the same.
        """
        arrays = (self.features, self.utilities, revenues, *rules[1:])
        question = (rules[0], *(array.tobytes() for array in arrays))
        if self._solved is None or self._solved[0] != question:
            self._solved = question, self._search(revenues, rules)
        return self._solved[1].copy()

    def best_revenue(self, revenues: Floats, rules: Rules) -> float:
        """What the best offer is expected to earn."""
        items = self.best(revenues, rules)
        return self.serve(items, revenues, 0, 0)[1]

    def _search(self, revenues: Floats, rules: Rules) -> Ints:
        return mixture_optimum(self.utilities, self.weights, revenues, rules, self.outside)

    def _appraise(self, features: Floats) -> None:
        self.features, self.utilities = features, np.empty((len(self.theta), len(features)))
        _fill_utilities(self.utilities, features, self.theta, self.item_effects)


class OneClass(Customers):
    """Customers who share one multinomial logit. Their best offer takes microseconds to find."""

    def best(self, revenues: Floats, rules: Rules) -> Ints:
        return optimum(self.utilities[0], revenues, rules, self.outside, 0.0)

    def best_revenue(self, revenues: Floats, rules: Rules) -> float:
        return _best_revenue(self.utilities, revenues, rules, self.outside)


@kernel
def serve(
    utilities: Floats,
    weights: Floats,
    revenues: Floats,
    items: Ints,
    outside: float,
    key: int,
    customer: int,
) -> tuple[int, float]:
    """`Customers.serve`, for kernels."""
    value = 0.0
    for g in range(len(weights)):
        value += weights[g] * revenue_of(utilities[g], revenues, items, outside, 0.0)
    own, left = 0, customer_draw(key, customer, 0) - weights[0]
    while left > 0.0 and own + 1 < len(weights):
        own += 1
        left -= weights[own]
    return choose(utilities[own], items, outside, key, customer), value


@kernel
def _best_revenue(utilities: Floats, revenues: Floats, rules: Rules, outside: float) -> float:
    best = optimum(utilities[0], revenues, rules, outside, 0.0)
    return revenue_of(utilities[0], revenues, best, outside, 0.0)


@kernel
def _chances(utilities: Floats, weights: Floats, items: Ints, outside: float) -> Floats:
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
