"""The fluid bound: the most that a stock could earn if sales were their expected values."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from mnl_gym.envs.customers import LogitClasses, OneClass
from mnl_gym.envs.supply import Supply
from mnl_gym.model.arrays import Floats, Ints
from mnl_gym.model.jit import kernel
from mnl_gym.model.rules import Rules

#: The distinct rounds are dealt into this many parts, each with its own plans. More parts mean
#: fewer passes over the rounds, and a larger programme.
PARTS = 30
#: The share by which the answer may exceed the programme's exact value.
TOLERANCE = 1e-7
#: Past this utility, attractions span too wide a range to be a programme's coefficients.
_MOST_UTILITY = 12.0
_PRECISE: Any = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}


@dataclass
class _Rounds:
    """`count` rounds that are all alike."""

    customers: LogitClasses
    revenues: Floats
    rules: Rules
    count: int = 0


def fluid_bound(supply: Supply, customers: LogitClasses, horizon: int, moves: bool) -> float:
    """The bound on a whole episode's expected revenue. `moves` says if its rounds can differ."""
    assert supply.stock is not None
    stock = np.minimum(supply.stock, horizon)
    rounds = _distinct_rounds(copy(supply), copy(customers), horizon, moves)
    well_scaled = rounds[0].customers.utilities.max() - customers.outside <= _MOST_UTILITY
    if len(rounds) == 1 and isinstance(customers, OneClass) and well_scaled:
        return _bound_in_sales(rounds[0], stock)
    return _bound_in_offers(rounds, stock)


def _bound_in_sales(rounds: _Rounds, stock: Ints) -> float:
    """For one fixed logit, a programme in each item's sales divided by its attraction.

    The last variable is the number of customers who buy nothing. No item's variable exceeds it,
    their sum is at most the capacity times it, and a group's sum at most its limit times it.
    """
    customers, (capacity, available, groups, limits) = rounds.customers, rounds.rules
    n, count = len(stock), rounds.count
    v = np.exp(customers.utilities[0] - customers.outside)
    sums: list[Any] = [sparse.identity(n), np.ones((1, n))]
    if len(groups):
        sums.append(sparse.csr_array((np.ones(n), (groups, np.arange(n)))))
    room = np.concatenate((np.ones(n), [capacity], limits))
    within_rules = [sparse.vstack(sums), -room[:, None]]
    within_horizon = [v[None], np.ones((1, 1))]
    blocks: Any = [within_rules, within_horizon]
    totals = np.append(np.zeros(len(room)), count)
    within_stock = np.append(available * stock / np.maximum(v, 1e-300), count).clip(0, count)
    gains = np.append(v * rounds.revenues, 0)
    return _maximise(gains, sparse.bmat(blocks), totals, within_stock)[0]


def _bound_in_offers(rounds: list[_Rounds], stock: Ints) -> float:
    """For any customers, a programme in how often to follow each plan, adding plans as needed.

    A plan makes one offer in each of a part's rounds. Given a shadow price for each item's stock,
    the plan to add makes the best offers for the revenues less those prices. Any prices give an
    upper bound, and the programme so far a lower one (Dantzig-Wolfe decomposition).
    """
    parts, n = [rounds[k::PARTS] for k in range(min(PARTS, len(rounds)))], len(stock)
    totals, columns, earnings = np.append(stock, np.ones(len(parts))), [], list[float]()
    duals, lower, upper = np.zeros(len(totals)), 0.0, np.inf
    prices = best_prices = duals[:n]
    while True:
        sales, earned = map(np.array, zip(*(_plan(part, prices) for part in parts), strict=True))
        if (bound := float(earned.sum() + prices @ (stock - sales.sum(axis=0)))) < upper:
            upper, best_prices = bound, prices
        if upper - lower <= TOLERANCE * upper:
            return upper
        plans = np.hstack((sales, np.eye(len(parts))))  # a part's plans are mixed, not added up
        if (useful := earned - plans @ duals > TOLERANCE * upper / len(parts) / 2).any():
            columns.append(sparse.csc_array(plans[useful].T))
            earnings.extend(earned[useful])
            lower, duals = _maximise(np.array(earnings), sparse.hstack(columns), totals, np.inf)
            prices = (duals[:n] + 2 * best_prices) / 3  # the duals alone swing widely
        elif np.array_equal(prices, duals[:n]):
            return upper
        else:
            prices = duals[:n]


def _plan(part: list[_Rounds], prices: Floats) -> tuple[Floats, float]:
    """The expected sales and revenue of the best offers, when a sale costs these prices."""
    sales, earned = np.zeros(len(prices)), 0.0
    for each in part:
        items, chances = each.customers.best_sales(each.revenues - prices, each.rules)
        earned += _tally(sales, items, chances, each.count, each.revenues)
    return sales, earned


@kernel
def _tally(sales: Floats, items: Ints, chances: Floats, count: int, revenues: Floats) -> float:
    earned = 0.0
    for j, item in enumerate(items):
        sales[item] += count * chances[j]
        earned += count * chances[j] * revenues[item]
    return earned


def _maximise(gains: Floats, rows: Any, totals: Any, most: Any) -> tuple[float, Floats]:
    """The greatest `gains @ x` with `rows @ x <= totals` and `0 <= x <= most`, and the duals."""
    unit = float(gains.max()) or 1.0
    bounds: Any = np.column_stack(np.broadcast_arrays(np.zeros(len(gains)), most))
    solved = linprog(-gains / unit, rows, totals, bounds=bounds, options=_PRECISE)
    if solved.fun is None:
        raise RuntimeError(f"the fluid bound for this stock was not found: {solved.message}")
    return abs(solved.fun) * unit, np.maximum(-solved.ineqlin.marginals, 0.0) * unit


def _distinct_rounds(
    supply: Supply, customers: LogitClasses, horizon: int, moves: bool
) -> list[_Rounds]:
    found: dict[tuple[bytes, ...], _Rounds] = {}
    for t in range(horizon if moves else 1):
        supply.advance(t, [])
        customers.advance(t, [], supply.features)
        arrays = (supply.features, supply.revenues, supply.rules[1], customers.utilities)
        key = tuple(array.tobytes() for array in arrays)
        if key not in found:
            found[key] = _Rounds(copy(customers), supply.revenues, supply.rules)
        found[key].count += 1 if moves else horizon
    return list(found.values())
