"""Proposition 1 and Corollary 1 of Han, Blanchet and Zhou, against exact values and simulation."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.counts import counted_log
from mnl_gym import ChoiceLog, best_assortment, confidence, model
from tests.model import reference


def shown(features, offers, visits, revenues, outside_weight=1.0):
    """A log of these offers. The bounds do not read what was bought."""
    nothing = [len(features)] * len(offers)
    return ChoiceLog.from_arrays(
        features, offers, nothing, revenues, weights=visits, outside_weight=outside_weight
    )


def coverage(log, theta, capacity):
    v0 = np.exp(log.data.outside)
    best = reference.best_set(log.features @ theta, log.revenues, capacity, v0)
    hessian = model.derivatives(log.data, theta)[2]
    return model.item_coverage(log.features[best], theta, hessian, v0)


def test_the_bounds_by_hand():
    # The attractions are 1, 2 and 3. Items 0 and 1 are best, with D* = 4, D = 6 and n* = 50.
    log, theta = shown(np.eye(3), [[0, 1], [1, 2]], [50, 70], [5, 5, 1]), np.log([1, 2, 3])
    leading = np.sqrt(2) * 6 / np.sqrt(4 * 50)
    assert model.coverage_bound(log, theta, 2) == pytest.approx(leading)
    assert model.gap_bound(log, theta, 2) == pytest.approx(5 * (leading + 2 * 25 / 50))


def test_proposition_1_holds_on_random_logs():
    generator, ratios = np.random.default_rng(0), []
    for _ in range(200):
        n, k, d = 6, generator.integers(1, 5), generator.integers(1, 7)
        offers = [np.sort(generator.permutation(n)[:k]) for _ in range(8)]
        x, v0 = generator.normal(size=(n, d)), np.exp(generator.normal(0, 2))
        log = shown(x, offers, generator.integers(1, 100, 8), generator.random(n), v0)
        theta = generator.normal(0, 0.7, d)
        if np.isfinite(bound := model.coverage_bound(log, theta, k)):
            ratios.append(coverage(log, theta, k) / bound)
    assert len(ratios) > 100
    assert 0.5 < max(ratios) <= 1


def test_proposition_1_is_tight_for_small_attractions_so_it_needs_its_root_k():
    log, theta = shown(np.eye(4), [[0, 1, 2, 3]], [100], np.ones(4)), np.full(4, -10.0)
    assert coverage(log, theta, 4) == pytest.approx(np.sqrt(4 / 100), rel=1e-3)
    assert model.coverage_bound(log, theta, 4) == pytest.approx(np.sqrt(4 / 100), rel=1e-3)


def test_corollary_1_bounds_algorithm_1s_loss_after_the_burn_in():
    ratios = []
    for log, theta in (counted_log(seed, 10**7, 6, 2, 3) for seed in range(100)):
        region, u, r = confidence.theorem1_interval(log), log.features @ theta, log.revenues
        assert region.burn_in.met
        best, offer = reference.best_set(u, r, 2), best_assortment(region.lower(log.features), r, 2)
        gap = reference.revenue(u, r, best) - reference.revenue(u, r, offer)
        ratios.append(gap / model.gap_bound(log, theta, 2))
    assert 0 < max(ratios) <= 36  # Theorem 2's constant


def test_a_best_item_that_was_never_shown_has_no_bound():
    log = shown(np.eye(2), [[0]], [10], [1, 9])
    assert model.coverage_bound(log, [0, 0], 1) == model.gap_bound(log, [0, 0], 1) == np.inf


def test_a_log_that_the_bounds_do_not_cover_is_refused():
    log = shown(np.eye(2), [[0], [1]], [10, 10], [1, 1])
    for wrong, theta, message in (
        (log, [0], "theta has 1"),
        (replace(log, revenues=None), [0, 0], "revenues"),
        (replace(log, data=log.data._replace(outside=-np.inf)), [0, 0], "buy nothing"),
        (replace(log, features=2 * log.features), [0, 0], "same in every offer"),
    ):
        with pytest.raises(ValueError, match=message):
            model.gap_bound(wrong, theta, 1)
