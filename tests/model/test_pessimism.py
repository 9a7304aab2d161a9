import numpy as np
import pytest
from scipy.stats import binomtest, norm

from benchmarks.counts import counted_log
from mnl_gym.model import Choices, pessimism


def singles(features, bought, visits):
    """Each of the first items offered alone."""
    n = len(visits)
    counts = np.array([bought, visits], float)
    return Choices(np.array(features, float), np.arange(n), np.arange(n + 1), *counts, 0.0)


def bounds(data, n_shown, shown=None):
    theta, hessian = pessimism.estimate(data)
    errors = pessimism.standard_errors(data.features, hessian)
    return pessimism.lcb_utilities(data.features @ theta, errors, n_shown, shown)


def test_one_item_gets_the_textbook_bound_on_its_log_odds():
    data = singles([[1]], [400], [1000])
    lower = bounds(data, 10)
    assert lower == pytest.approx(np.log(4 / 6) - norm.isf(0.005) / 240**0.5, abs=1e-4)


def test_an_item_that_nobody_saw_is_never_offered():
    data = singles(np.eye(3), [4, 0], [10, 0])
    shown = pessimism.shown_items(data, data.rows, 3)
    lower = bounds(data, 1, shown)
    assert np.isneginf(lower).tolist() == [False, True, True]


@pytest.mark.parametrize("visits", [1, 3, 30, 1_000, 1_000_000])
def test_an_item_that_always_sold_stays_below_the_exact_bound(visits):
    data = singles(np.eye(2), [visits, 50], [visits, 100])
    radius = pessimism.tuned_radius(2)
    lower = bounds(data, 2)
    exact = binomtest(visits, visits).proportion_ci(0.95).low
    assert -np.inf < lower[0] < np.log(exact / (1 - exact))
    assert lower[1] == pytest.approx(-radius / 5, abs=1e-3)


def test_a_direction_that_no_offer_spans_is_not_taken_as_known():
    data = singles([[1, 1], [2, 2]], [4e5, 3e5], [1e6, 1e6])
    errors = pessimism.standard_errors(np.array([[1.0, 1], [1, 0]]), pessimism.estimate(data)[1])
    assert errors[0] < 0.01
    assert errors[1] > 100


def test_bounds_ignore_the_units_of_features():
    data = counted_log(0, 1)[0].data
    rescaled = data._replace(features=data.features * [1e6, 1, 1e-5, 100])
    first, second = (bounds(d, 10) for d in (data, rescaled))
    assert first == pytest.approx(second, abs=1e-6)


def test_burn_in_counts_distinct_vectors_and_says_how_much_is_missing():
    def check(visits):
        data = singles([[1, 0], [1, -0.0], [0, 1], [5, 5]], [visits / 2] * 3, [visits] * 3)
        return pessimism.burn_in(data, pessimism.estimate(data).hessian)

    few = check(10_000)
    assert few == pytest.approx((0.02, 1 / (64 * np.sqrt(2 * np.log(2 / 0.05)))), rel=1e-4)
    assert not check(9_900 * few.shortfall).met
    assert check(10_100 * few.shortfall).met
