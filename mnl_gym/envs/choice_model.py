"""Customers who follow a user's `choice_model`."""

import math
from itertools import accumulate

import numpy as np

from mnl_gym.envs.actions import INVALID, every_action, lay_out
from mnl_gym.envs.customers import LogitClasses
from mnl_gym.envs.instance import Instance
from mnl_gym.envs.schedules import Schedule
from mnl_gym.envs.settings import ChoiceModel
from mnl_gym.model.arrays import Floats, Ints, floats, indices
from mnl_gym.model.choice import choose
from mnl_gym.model.jit import kernel
from mnl_gym.model.rules import Rules, keep_allowed

#: The most offers that are enumerated, for a model with no `best` of its own,
MAX_OFFERS = 200_000
#: the most in a whole episode, when every round has to be solved,
MAX_EPISODE_OFFERS = 100_000_000
#: and the most whose chances the fluid bound holds at once, when utilities change by round.
MAX_HELD_OFFERS = 5_000_000


class ModelledCustomers(LogitClasses):
    """`model(items, utilities, features)` gives the chance that each offered item is bought.

    The model gets utilities relative to buying nothing. In a mixture it is asked once a class.
    """

    _model: ChoiceModel | None = None
    _table: tuple[object, Ints, Floats] | None = None  # its inputs, every offer, their chances

    def take_up(self, instance: Instance, schedules: dict[str, Schedule]) -> None:
        super().take_up(instance, schedules)
        if self._model is not instance.settings.choice_model:
            self._model, self._table, self._solved = instance.settings.choice_model, None, None
        self._own_best = getattr(self._model, "best", None) if len(self.weights) == 1 else None
        if self._own_best is None:
            _check_enumerable(instance)
            if not _utilities_move(instance):
                # Listed now, so that the fluid bound's copies of these customers share the list.
                self._every_offer(instance.settings.problem.capacity)

    def serve(
        self, action: Ints, revenues: Floats, offered: Ints, x: Floats, r: Floats, key: int, t: int
    ) -> tuple[int, float]:
        size = lay_out(action, self.features, revenues, offered, x, r)
        if size == INVALID:
            return INVALID, 0.0
        items = offered[:size]
        slot, value = _serve(self._chances(items), revenues, items, key, t)
        return (slot if slot < size else len(offered)), value

    def expected_revenue(self, items: Ints, revenues: Floats) -> float:
        return _serve(self._chances(items), revenues, items, 0, 0)[1]

    def _chances(self, items: Ints) -> Floats:
        assert self._model is not None
        total = np.zeros(len(items))
        if len(items) == 0:
            return total
        for weight, utilities in zip(self.weights, self.utilities, strict=True):
            answer = self._model(items.copy(), utilities - self.outside, self._model_features)
            chances = floats("choice_model's answer", answer, 1, nonnegative=True)
            if len(chances) != len(items) or chances.sum() > 1 + 1e-6:
                raise ValueError(
                    f"choice_model must give a chance for each offered item, adding up to at most "
                    f"1, but for {items.tolist()} it gave {chances.tolist()}"
                )
            total += weight * chances
        return total

    def _appraise(self, features: Floats) -> None:
        super()._appraise(features)
        self._model_features = features.copy()  # in case the model writes to them

    def _search(self, revenues: Floats, rules: Rules) -> Ints:
        if self._own_best is None:
            return _best_listed(*self._every_offer(rules[0]), revenues, rules)
        utilities = self.utilities[0] - self.outside
        answer = self._own_best(utilities, self._model_features, revenues.copy(), rules)
        items = np.unique(indices("choice_model.best's answer", answer, 1, len(revenues) - 1))
        if keep_allowed(items.copy(), rules) < len(items):
            raise ValueError(f"choice_model.best gave {items.tolist()}, which the rules forbid")
        return items

    def _every_offer(self, capacity: int) -> tuple[Ints, Floats]:
        """Each offer as a row, padded with N, and its items' chances."""
        n = len(self.features)
        inputs = (capacity, self.features.tobytes(), self.utilities.tobytes())
        if self._table is None or self._table[0] != inputs:
            offers = every_action(n, capacity)
            chances = np.zeros(offers.shape)
            for row, size in enumerate((offers < n).sum(axis=1)):
                chances[row, :size] = self._chances(offers[row, :size])
            self._table = inputs, offers, chances
        return self._table[1:]


def _utilities_move(instance: Instance) -> bool:
    return bool({"features", "theta", "item_effects"} & set(instance.moves))


def _check_enumerable(instance: Instance) -> None:
    """Refuse a market with too many offers to try them all."""
    p, most, why = instance.settings.problem, MAX_OFFERS, ""
    stocked, moving = instance.settings.stock is not None, _utilities_move(instance)
    if moving or (stocked and instance.moves):
        in_all = MAX_HELD_OFFERS if stocked and moving else MAX_EPISODE_OFFERS
        most, why = min(most, in_all // p.horizon), f" in each of {p.horizon:,} rounds"
    counts = accumulate(math.comb(p.n_items, size) for size in range(p.capacity + 1))
    if any(count > most for count in counts):
        raise ValueError(
            f"regret under a choice_model means trying every offer{why}. The limit is {most:,} "
            f"offers, but {p.n_items:,} items and a capacity of {p.capacity:,} make more. Use "
            "fewer, or give the model an attribute `best`, which serves customers of one class"
        )


@kernel
def _serve(
    chances: Floats, revenues: Floats, items: Ints, key: int, customer: int
) -> tuple[int, float]:
    """The customer's noise is that of a logit, so a model that equals one sells the same items."""
    utilities, value, idle = np.empty(len(revenues)), 0.0, 1.0
    for j, item in enumerate(items):
        utilities[item] = math.log(chances[j])
        value += chances[j] * revenues[item]
        idle -= chances[j]
    return choose(utilities, items, math.log(max(idle, 0.0)), key, customer), value


@kernel
def _best_listed(offers: Ints, chances: Floats, revenues: Floats, rules: Rules) -> Ints:
    """The allowed row of `offers`, which are padded with N, that earns the most."""
    best, most = offers[0, :0].copy(), 0.0
    for row in range(len(offers)):
        value, size = 0.0, 0
        while size < offers.shape[1] and offers[row, size] < len(revenues):
            value += chances[row, size] * revenues[offers[row, size]]
            size += 1
        if value > most and keep_allowed(offers[row, :size].copy(), rules) == size:
            best, most = offers[row, :size].copy(), value
    return best
