from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logit
from scipy.stats import binomtest

from benchmarks.counts import counted_log
from mnl_gym import ChoiceLog, best_assortment, confidence, model
from mnl_gym.model import boundary, pessimism
from tests.model import reference
from tests.model.gradient_set import gradient_norm, greatest_utilities, rounds_of

PUBLISHED = [
    confidence.theorem1_interval,
    confidence.kappa_interval,
    confidence.gradient_set,
    confidence.mirror_ellipsoid,
]
SMALL = {"n_items": 5, "capacity": 2, "dim": 3}


@pytest.fixture(scope="module")
def log():
    env = gym.make("OfflineMNL-v0", horizon=25, **SMALL)
    env.reset(seed=0)
    return env.unwrapped.log


def covers(region, log, theta):
    low, high = region.interval(log.features)
    return (low <= log.features @ theta) & (log.features @ theta <= high)


def test_the_tuned_interval_covers_at_its_nominal_rate():
    logs = [counted_log(seed, 50, **SMALL) for seed in range(1_500)]
    error = 3 * np.sqrt(0.05 * 0.95 / len(logs))
    one = [covers(confidence.tuned_interval(log, n_bounds=2), log, t)[0] for log, t in logs]
    assert np.mean(one) == pytest.approx(0.95, abs=error)
    every = [covers(confidence.tuned_interval(log), log, t).all() for log, t in logs]
    assert (
        0.95 - error < np.mean(every) < 0.99 + error
    )  # five perfectly alike items would give 0.99


@pytest.mark.parametrize("build", PUBLISHED)
def test_published_regions_cover_and_shrink(build):
    for seed in range(5):
        widths = []
        for visits in (10, 30_000):
            log, theta = counted_log(seed, visits, **SMALL)
            region = build(log, theta_bound=1)
            assert covers(region, log, theta).all()
            if hasattr(region, "contains"):
                assert region.contains(theta)
                assert not region.contains(theta + 1e4)
            widths.append(np.ptp(region.interval(log.features), axis=0).mean())
        assert widths[1] < widths[0] / 2


@pytest.mark.parametrize("build", PUBLISHED)
def test_a_common_unit_of_features_changes_nothing(build, log):
    data = log.data._replace(features=100 * log.features)
    cents = ChoiceLog(**vars(log) | {"data": data, "features": data.features})
    expected = build(log, theta_bound=2).lower(log.features)
    assert build(cents, theta_bound=0.02).lower(cents.features) == pytest.approx(expected, rel=0.02)


def test_theorem_1_and_the_kappa_interval_follow_their_formulas(log):
    rounds, x = rounds_of(log), log.features
    theta, hessian = reference.ridge_fit(rounds, 4 * np.eye(3))
    radius = 72 * np.sqrt(np.log(5 / 0.1)) + 128 * 2 * 3
    expected = x @ theta - radius * np.sqrt(np.diag(x @ np.linalg.inv(hessian) @ x.T))
    region = confidence.theorem1_interval(log, 0.1, ridge=4, theta_bound=3)
    assert region.lower(x) == pytest.approx(expected)
    assert region.burn_in.limit == pytest.approx(1 / (64 * 2 * 3))

    gram = sum(shown.T @ shown for shown, _ in rounds)
    bonus = 50 * np.sqrt(np.log(5 / 0.1) * np.diag(x @ np.linalg.inv(gram) @ x.T))
    region = confidence.kappa_interval(log, 0.1, kappa=0.1)
    assert region.upper(x) - x @ region.theta == pytest.approx(bonus)
    assert region.burn_in.shortfall == pytest.approx(9e4 / np.linalg.eigvalsh(gram)[0])


def test_the_ellipsoid_is_one_pass_of_mirror_descent_in_the_logs_order(log):
    step = 0.5 + 6 * np.sqrt(2)
    theta, matrix = np.zeros(3), 144 * step * 3 * np.eye(3)
    for x, slot in rounds_of(log):  # so large a ridge never reaches the ball's edge
        metric = matrix + step * reference.hessian(x, theta)
        theta = theta - step * np.linalg.solve(metric, reference.gradient(x, slot, theta))
        matrix = matrix + reference.hessian(x, theta)
    region = confidence.mirror_ellipsoid(log, theta_bound=2)
    assert region.theta == pytest.approx(theta)
    assert region.matrix == pytest.approx(matrix)


def test_the_gradient_norm_and_its_slope(log):
    measure = partial(boundary.gradient_norm, log.data, np.eye(3))
    theta = np.array([2.0, -1.0, 0.5])
    assert measure(theta).value == pytest.approx(
        gradient_norm(rounds_of(log), np.eye(3), theta) ** 2
    )
    slope = approx_fprime(theta, lambda t: measure(t).value)
    assert measure(theta).slope == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize(("ridge", "radius"), [(0.1, 1.0), (1.0, 3.0), (2.0, 100.0)])
def test_the_search_agrees_with_slsqp(log, ridge, radius):
    ridge, x = ridge * np.eye(3), log.features
    theta = pessimism.estimate(log.data, ridge).theta
    found = confidence.GradientSet(theta, radius, log.data, ridge).upper(x)
    expected = greatest_utilities(rounds_of(log), ridge, radius, x)
    assert found - x @ theta == pytest.approx(expected - x @ theta, rel=0.01)


def test_for_one_item_the_gradient_set_is_wilsons_interval():
    data = ChoiceLog.from_arrays([[1.0]], [[0], [0]], [0, 1], weights=[2, 18]).data
    ridge = np.array([[1e-9]])
    region = confidence.GradientSet(pessimism.estimate(data, ridge).theta, 1.95996, data, ridge)
    wilson = logit(binomtest(2, 20).proportion_ci(method="wilson"))
    assert np.ravel(region.interval([[1.0]])) == pytest.approx(wilson, abs=0.005)


def test_the_search_reaches_the_edge_of_a_spiky_set():
    """A theory radius makes the set far from an ellipsoid. A fine grid is the judge."""
    log = counted_log(0, 2_000, n_items=3, capacity=2, dim=2)[0]
    region = confidence.gradient_set(log, theta_bound=1)
    axis = np.linspace(-1, 1, 150) * 1.1 * np.abs(region.interval(np.eye(2))).max()
    inside = np.array([(a, b) for a in axis for b in axis if region.contains((a, b))])
    reached = (log.features @ inside.T).max(axis=1)
    assert (region.upper(log.features) > 0.95 * reached).all()


def test_theorems_1_and_2_hold_after_the_burn_in():
    gaps = []
    for log, theta in (counted_log(seed, 10**7, **SMALL) for seed in range(200)):
        region, x, r = confidence.theorem1_interval(log), log.features, log.revenues
        hessian, u = model.derivatives(log.data, theta)[2], x @ theta
        assert pessimism.burn_in(log.data, hessian).met
        assert covers(region, log, theta).all()
        stretch = np.linalg.eigvals(np.linalg.solve(hessian, region.matrix)).real
        assert 0.5 <= stretch.min() <= stretch.max() <= 2
        best, offer = reference.best_set(u, r, 2), best_assortment(region.lower(x), r, 2)
        gaps.append(reference.revenue(u, r, best) - reference.revenue(u, r, offer))
        second_order = pessimism.standard_errors(x[best], hessian).max() ** 2
        assert gaps[-1] <= 36 * model.item_coverage(x[best], theta, hessian) + 36 * second_order
    assert max(gaps) > 1e-6  # the bound was put to work


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda log: confidence.tuned_interval(log.features), "must be a ChoiceLog"),
        (lambda log: model.kappa([], 2), "utilities"),
        (lambda log: model.kappa_bound(np.nan, 2), "utility_bound"),
        (lambda log: model.item_coverage(log.features, [0, 0, 0], np.eye(2)), "hessian"),
        (lambda log: confidence.tuned_interval(log, 1.0), "delta"),
        (lambda log: confidence.tuned_interval(log).lower([[1.0]]), "3 features"),
        (lambda log: confidence.theorem1_interval(log, ridge=1), "theta_bound"),
        (lambda log: confidence.kappa_interval(log), "theta_bound"),
        (lambda log: confidence.kappa_interval(log, kappa=0.3), "kappa"),
        (lambda log: confidence.gradient_set(log, theta_bound=-1), "theta_bound"),
    ],
)
def test_bad_arguments_are_named(log, call, message):
    with pytest.raises(ValueError, match=message):
        call(log)


@pytest.mark.parametrize(("weight", "message"), [(0.5, "whole"), (1e9, "at most")])
def test_mirror_descent_refuses_what_it_cannot_step_through(weight, message):
    log = ChoiceLog.from_arrays([[1.0]], [[0]], [0], weights=[weight])
    with pytest.raises(ValueError, match=message):
        confidence.mirror_ellipsoid(log, theta_bound=1)
