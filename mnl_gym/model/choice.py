"""What a customer does with an offer: probabilities, expected revenue and sampling."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mnl_gym.model.arrays import Floats, Ints, floats, positive, whole
from mnl_gym.model.jit import kernel, lean_kernel


def choice_probabilities(utilities: ArrayLike, outside_weight: float = 1.0) -> Floats:
    """The chance of buying each offered item, followed by that of buying nothing.

    Args:
        utilities: `(K,)` each offered item's utility.
        outside_weight: the attraction of buying nothing.
    """
    u = floats("utilities", utilities, 1, minus_inf=True)
    p = np.append(u, 0.0)
    p[-1] = softmax(p[:-1], outside_utility(outside_weight))[0]
    return p


def expected_revenue(
    utilities: ArrayLike, revenues: ArrayLike, outside_weight: float = 1.0
) -> float:
    """The mean revenue from offering exactly these items.

    Args:
        utilities: `(K,)` each offered item's utility.
        revenues: `(K,)` what a sale of each earns.
        outside_weight: the attraction of buying nothing.
    """
    u, r = checked_items(utilities, revenues)
    return revenue_of(u, r, np.arange(len(u)), outside_utility(outside_weight), 0.0)


def sample_choices(
    utilities: ArrayLike, size: int, generator: np.random.Generator, outside_weight: float = 1.0
) -> Ints:
    """The position in the offer that each of some customers buys, with K for no purchase.

    Args:
        utilities: `(K,)` each offered item's utility.
        size: the number of customers.
        generator: the source of randomness.
        outside_weight: the attraction of buying nothing.
    """
    u = floats("utilities", utilities, 1, minus_inf=True)
    if not isinstance(generator, np.random.Generator):
        raise ValueError(f"generator must come from np.random.default_rng, not be {generator!r}")
    key = int(generator.integers(2**63))
    return _sample(u, outside_utility(outside_weight), key, whole("size", size, 0))


def outside_utility(outside_weight: float) -> float:
    """The utility of buying nothing."""
    return math.log(positive("outside_weight", outside_weight))


def checked_items(
    utilities: ArrayLike, revenues: ArrayLike, ndim: int = 1
) -> tuple[Floats, Floats]:
    """Utilities, where -inf marks an item that nobody buys, and a revenue for each item."""
    u = floats("utilities", utilities, ndim, minus_inf=True)
    r = floats("revenues", revenues, 1, nonnegative=True)
    if u.shape[-1] != len(r):
        raise ValueError(f"utilities has {u.shape[-1]} items but revenues has {len(r)}")
    return u, r


@lean_kernel
def softmax(values: Floats, outside: float) -> tuple[float, float]:
    """Turn utilities into probabilities in place; return p_0 and the log of the total weight."""
    top = outside
    for u in values:
        top = max(top, u)
    nothing = math.exp(outside - top)
    total = nothing
    for j in range(len(values)):
        values[j] = math.exp(values[j] - top)
        total += values[j]
    for j in range(len(values)):
        values[j] /= total
    return nothing / total, top + math.log(total)


@lean_kernel
def revenue_of(
    utilities: Floats, revenues: Floats, items: Ints, outside: float, outside_revenue: float
) -> float:
    """R(S) for the catalogue's `items`, when buying none of them earns `outside_revenue`."""
    top = outside
    for i in items:
        top = max(top, utilities[i])
    total = math.exp(outside - top)
    earned = total * outside_revenue
    for i in items:
        v = math.exp(utilities[i] - top)
        total += v
        earned += v * revenues[i]
    return earned / total


@kernel
def _mix(key: np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator seeded with `key`."""
    z = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def customer_draw(key: int, customer: int, which: int) -> float:
    """A uniform number in (0, 1) that depends on its arguments alone, not on earlier draws."""
    bits = _mix(_mix(np.uint64(key), customer), which)
    return (float(bits >> np.uint64(12)) + 0.5) / 2.0**52


@lean_kernel
def choose(utilities: Floats, items: Ints, outside: float, key: int, customer: int) -> int:
    """The position in `items` that a customer buys, or `len(items)` for nothing.

    The customer takes the greatest utility plus Gumbel noise. The noise belongs to the customer
    and the item, so agents that offer different sets still meet the same tastes. Draw 0 is left
    for the customer's class.
    """
    slot = len(items)
    best = outside - math.log(-math.log(customer_draw(key, customer, 1)))
    for j in range(len(items)):
        noise = -math.log(-math.log(customer_draw(key, customer, items[j] + 2)))
        if utilities[items[j]] + noise > best:
            slot, best = j, utilities[items[j]] + noise
    return slot


@kernel
def _sample(utilities: Floats, outside: float, key: int, size: int) -> Ints:
    items = np.arange(len(utilities))
    slots = np.empty(size, np.int64)
    for customer in range(size):
        slots[customer] = choose(utilities, items, outside, key, customer)
    return slots
