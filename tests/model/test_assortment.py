import numpy as np
import pytest

from mnl_gym import best_assortment
from mnl_gym.model import best_mixture_assortment, mixture
from tests.model import reference


def random_problem(rng, classes=1):
    """Often with ties, zero revenues or utilities up to ±1,000."""
    n = rng.integers(1, 9)
    utilities = rng.uniform(-1, 1, (classes, n)) * rng.choice([1, 3, 50, 1000])
    revenues = rng.random(n)
    if rng.random() < 0.4:
        utilities, revenues = utilities.round(), (3 * revenues).round()
    return utilities, revenues * rng.choice([1e-6, 1, 1e6]), rng.integers(1, n + 1)


def test_matches_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(600):
        (u,), r, k = random_problem(rng)
        v0 = rng.choice([0.1, 1.0, 30.0])
        items = best_assortment(u, r, k, v0)
        assert len(items) <= k
        assert items.tolist() == sorted(set(items))
        best = reference.revenue(u, r, reference.best_set(u, r, k, v0), v0)
        assert reference.revenue(u, r, items, v0) == pytest.approx(best, rel=1e-9, abs=1e-300)


def test_equal_revenues_give_the_offer_that_the_search_does():
    rng = np.random.default_rng(2)
    for _ in range(300):
        (u,), _, k = random_problem(rng)
        u[rng.random(len(u)) < 0.1] = -np.inf
        r = np.full(len(u), 3.0)
        searched = best_assortment(u, r, k, available=r > 0)  # any rule turns the shortcut off
        assert best_assortment(u, r, k).tolist() == searched.tolist()


@pytest.mark.parametrize(
    ("utilities", "revenues", "capacity", "expected"),
    [
        ([50, 48, 5], [0.3, 0.3, 1], 2, [2]),
        (np.log([0.1] * 20 + [1]), [1] * 20 + [0.5], 1, [20]),
        ([0, 0, 0, 0], [1, 1, 1, 1], 2, [0, 1]),
        ([0, 0, 0, 1], [1, 1, 1, 1], 3, [0, 1, 3]),
        ([300, 0], [1, 0.5], 2, [0]),
        ([1, 2], [0, 0], 2, []),
        ([-1001, -1000], [1, 1], 1, [1]),
        ([-np.inf, 0], [9, 1], 5, [1]),
        ([], [], 3, []),
    ],
)
def test_hard_cases(utilities, revenues, capacity, expected):
    assert best_assortment(utilities, revenues, capacity).tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (([0, np.nan], [1, 1], 1), "utilities"),
        (([0, 0], [1, -1], 1), "revenues"),
        (([0, 0], [1], 1), "revenues"),
        (([0, 0], [1, 1], 1.5), "capacity"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=name):
        best_assortment(*arguments)


def test_mixture_matches_brute_force():
    rng = np.random.default_rng(1)
    for _ in range(200):
        classes = rng.integers(2, 5)
        u, r, k = random_problem(rng, classes)
        w = rng.dirichlet(np.ones(classes))

        def value(items, u=u, r=r, w=w):
            return w @ [reference.revenue(row, r, items, 2.0) for row in u]

        best = max(map(value, reference.subsets(len(r), k)))
        items = best_mixture_assortment(u, w, r, k, 2.0)
        assert len(items) <= k
        assert value(items) == pytest.approx(best, rel=1e-9, abs=1e-300)


def test_a_mixture_too_hard_to_solve_is_refused():
    utilities = 3 * np.random.default_rng(2).standard_normal((20, 400))
    with pytest.raises(ValueError, match="too hard"):
        mixture.best_mixture_assortment(utilities, np.full(20, 0.05), np.ones(400), 25)
