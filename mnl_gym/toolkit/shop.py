"""`Shop`: reads an agent's observations, checks them, and makes offers that the rules allow."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.agent import Observation, Problem
from mnl_gym.model.arrays import Floats, Ints, flags, floats, indices
from mnl_gym.model.assortment import optimum
from mnl_gym.model.jit import lean_kernel, summing_kernel
from mnl_gym.model.rules import Rules, make_rules, only, random_offer

_ARRAY, _FLOAT, _INT = np.ndarray, np.dtype(np.float64), np.dtype(np.int64)


class Shop:
    """An agent's view of its problem. A malformed observation raises `ValueError`.

    Args:
        problem: as the agent's constructor got it.
    """

    def __init__(self, problem: Problem) -> None:
        if not isinstance(problem, Problem):
            raise ValueError(f"problem must be a mnl_gym.Problem, not {type(problem).__name__}")
        self.problem = p = problem
        self.outside = math.log(p.outside_weight)  #: the utility of buying nothing
        self._rules = make_rules(p.n_items, p.capacity, None, p.groups, p.group_limit)
        self._table, self._column = (p.n_items, p.dim), (p.n_items,)

    def catalogue(self, obs: Observation) -> tuple[Floats, Floats, Rules]:
        """What the next customer can be offered: features `(N, d)`, revenues `(N,)` and rules.

        Args:
            obs: as given to `act`.
        """
        features = _array(obs, "features", _FLOAT, self._table)
        revenues = _array(obs, "revenues", _FLOAT, self._column)
        if not _sound(features, revenues):
            floats('obs["features"]', features, 2)
            floats('obs["revenues"]', revenues, 1, nonnegative=True)
        return features, revenues, self.rules(obs) if "available" in obs else self._rules

    def rules(self, obs: Observation) -> Rules:
        """Which offers are allowed for the next customer.

        Args:
            obs: as given to `act`.
        """
        if "available" not in obs:
            return self._rules
        given = obs["available"]
        is_bytes = type(given) is np.ndarray and given.itemsize == 1 and given.shape == self._column
        if is_bytes and _binary(given.view(np.uint8)):
            return only(given.view(np.bool_), self._rules)
        return only(flags('obs["available"]', given, self.problem.n_items), self._rules)

    def customer(self, obs: Observation) -> tuple[Ints, Floats, int]:
        """What the last customer saw and did, without the padding.

        Args:
            obs: as given to `update`.

        Returns:
            The items shown, their features, and the slot that was bought from: `len(items)` or
            more for no purchase.
        """
        n, d = self._table
        offered = _array(obs, "offered", _INT, None)
        features = _array(obs, "offered_features", _FLOAT, (len(offered), d))
        try:
            choice, slot = operator.index(obs["choice"]), operator.index(obs["chosen_slot"])
            size = _size(offered, features, n, choice, slot)
        except (KeyError, TypeError, OverflowError):
            raise ValueError('obs needs whole numbers as "choice" and "chosen_slot"') from None
        if size == len(offered):
            return offered, features, slot
        if size < 0:
            floats('obs["offered_features"]', features, 2)
            raise ValueError(
                f"obs has offered {offered.tolist()}, choice {choice} and chosen_slot {slot}. The "
                f"items offered must be below {n}, with any padding of {n} last. The choice must "
                f"be the item in that slot or, for no purchase, {n} in slot {len(offered)}"
            )
        return offered[:size], features[:size], slot

    def best(self, obs: Observation, utilities: ArrayLike) -> Ints:
        """The allowed offer that earns the most, if the items have these utilities.

        Args:
            obs: as given to `act`.
            utilities: `(N,)`; -inf for an item that must not be offered.
        """
        revenues = _array(obs, "revenues", _FLOAT, self._column)
        u = _array({"utilities": utilities}, "utilities", _FLOAT, self._column)
        if not _usable(u, revenues):
            floats("utilities", u, 1, minus_inf=True)
            floats('obs["revenues"]', revenues, 1, nonnegative=True)
        return optimum(u, revenues, self.rules(obs), self.outside, 0.0)

    def random(self, obs: Observation, generator: np.random.Generator) -> Ints:
        """A full allowed offer, made by adding items at random.

        Args:
            obs: as given to `act`.
            generator: the source of the draw.
        """
        key = checked_generator(generator).bit_generator.random_raw() >> 1
        return random_offer(self.problem.n_items, self.rules(obs), key)


def checked_generator(generator: np.random.Generator) -> np.random.Generator:
    if not isinstance(generator, np.random.Generator):
        raise ValueError(f'generator must be one such as stream(seed, "agent"), not {generator!r}')
    return generator


def checked_array(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """`value` as finite numbers of this shape. An array that already is so is not copied."""
    array: Floats = _array({name: value}, name, _FLOAT, shape)
    return array if _finite(array) else floats(name, array, len(shape))


def _array(obs: Observation, key: str, kind: np.dtype[Any], shape: tuple[int, ...] | None) -> Any:
    """`obs[key]` as an array of this type and shape; with no shape, as a vector."""
    try:
        value = obs[key]
    except (KeyError, TypeError, IndexError):
        raise ValueError(f"obs must be a dict with the key {key!r}") from None
    if type(value) is _ARRAY and value.dtype is kind and value.shape == (shape or (value.size,)):
        return value
    if shape is None:
        return indices(key, value, 1, 2**53)
    array = floats(key, value, len(shape), minus_inf=True)
    if array.shape != shape:
        raise ValueError(f"{key} has shape {array.shape}, but the problem calls for {shape}")
    return array


@summing_kernel
def _finite(values: Floats) -> bool:
    total = 0.0
    for value in values.flat:
        total += 0.0 * value  # NaN, unless the value is finite
    return total == 0.0


@lean_kernel
def _sound(features: Floats, revenues: Floats) -> bool:
    fine = _finite(features)
    for revenue in revenues:
        fine &= (revenue >= 0.0) & (revenue < math.inf)
    return fine


@lean_kernel
def _usable(utilities: Floats, revenues: Floats) -> bool:
    fine = True
    for i in range(len(revenues)):
        fine &= (utilities[i] < math.inf) & (revenues[i] >= 0.0) & (revenues[i] < math.inf)
    return fine


@lean_kernel
def _binary(values: Ints) -> bool:
    fine = True
    for value in values:
        fine &= value <= 1
    return fine


@lean_kernel
def _size(offered: Ints, features: Floats, n_items: int, choice: int, slot: int) -> int:
    """The number of items offered, or -1 if the observation contradicts itself."""
    size = 0
    while size < len(offered) and 0 <= offered[size] < n_items:
        size += 1
    fine = _finite(features) and 0 <= slot <= len(offered)
    for k in range(size, len(offered)):
        fine &= offered[k] == n_items
    return size if fine and choice == (offered[slot] if slot < size else n_items) else -1
