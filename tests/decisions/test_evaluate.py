import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mnl_gym
from mnl_gym import ChoiceLog
from tests.decisions.shops import busy_days

REVENUES = np.array([1.0, 0.2, 0.6, 0.9])
SHELVES = np.array([[0, 1], [0, 2], [1, 3], [2, 3]])
ONE_CLASS = np.array([[0.0, 1.0, -0.5, -1.0]] * 2)
TWO_CLASSES = np.array([[2.5, -3.0, 2.5, -3.0], [-3.0, 2.5, -3.0, 0.0]])
USUAL = np.array([[0.2, 0.3, 0.4, 0.1]] * 2)
TARGETED = np.array([[0.1, 0.6, 0.2, 0.1], [0.4, 0.15, 0.15, 0.3]])  # by the customer's class


def simulate(seed, utilities=ONE_CLASS, logging=USUAL, visits=1600):
    generator = np.random.default_rng(seed)
    classes = np.arange(visits) % 2
    shelves = (generator.random((visits, 1)) > logging[classes].cumsum(axis=1)).sum(axis=1)
    options = np.column_stack((SHELVES[shelves], np.full(visits, 4)))
    u = np.column_stack((utilities, [0, 0]))[classes[:, None], options]
    choices = options[np.arange(visits), np.argmax(u + generator.gumbel(size=u.shape), axis=1)]
    return ChoiceLog.from_arrays(
        np.eye(4), SHELVES[shelves], choices, REVENUES, propensities=logging[classes, shelves]
    )


def earns(utilities, items):
    v = np.exp(utilities[:, items])
    return np.mean(v @ REVENUES[items] / (1 + v.sum(axis=1)))


LOTTERY = {(0, 2): 0.7, (3, 1): 0.3}
CASES = {
    "assortment": (ONE_CLASS, USUAL, [0, 2], earns(ONE_CLASS, [0, 2]), "model replay snips dr"),
    "lottery": (
        *(ONE_CLASS, USUAL, LOTTERY),
        sum(chance * earns(ONE_CLASS, list(items)) for items, chance in LOTTERY.items()),
        "model replay snips dr",
    ),
    "mixture": (TWO_CLASSES, USUAL, [0, 2], earns(TWO_CLASSES, [0, 2]), "model replay snips dr"),
    "targeted log": (TWO_CLASSES, TARGETED, [0, 2], earns(TWO_CLASSES, [0, 2]), "snips dr"),
    "targeted policy": (
        *(TWO_CLASSES, TARGETED, lambda s: [[0, 1], [1, 3]][s % 2]),
        (earns(TWO_CLASSES[:1], [0, 1]) + earns(TWO_CLASSES[1:], [1, 3])) / 2,
        "snips dr",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_bias_and_coverage(case):
    utilities, logging, policy, truth, sound = CASES[case]
    runs = 30
    results = [mnl_gym.evaluate(simulate(s, utilities, logging), policy) for s in range(runs)]
    for method in ("model", *sound.split()):
        values = np.array([r.estimates[method].revenue for r in results])
        unbiased = abs(values.mean() - truth) < 4 * values.std() / math.sqrt(runs)
        assert unbiased == (method in sound), method
        if unbiased:
            low, high = np.array([r.estimates[method].interval for r in results]).T
            assert np.mean((low <= truth) & (truth <= high)) > 0.95 - 3 * math.sqrt(0.0475 / runs)
            assert np.mean(high - low) < 2 * 2 * 1.96 * values.std()
    assert ("replay" in results[0].refused) == (logging is TARGETED)


def test_replay_by_hand():
    log = simulate(0)
    match = (log.row_items.reshape(-1, 2) == [0, 2]).all(axis=1)
    rewards = (log.data.bought * log.row_revenues).reshape(-1, 2).sum(axis=1)
    value = mnl_gym.evaluate(log, [2, 0]).estimates["replay"]
    assert value.revenue == pytest.approx(rewards[match].mean())
    assert value.effective_visits == pytest.approx(match.sum())


def test_counts_equal_visits_and_copies_add_nothing_when_clustered():
    log = simulate(0)
    offers = log.row_items.reshape(-1, 2)
    sold = log.data.bought.reshape(-1, 2) > 0
    choices = np.where(sold.any(axis=1), (offers * sold).sum(axis=1), 4)
    rows, counts = np.unique(np.column_stack((offers, choices)), axis=0, return_counts=True)
    counted = ChoiceLog.from_arrays(np.eye(4), rows[:, :2], rows[:, 2], REVENUES, weights=counts)
    copied = ChoiceLog.from_arrays(
        *(np.eye(4), np.tile(offers, (5, 1)), np.tile(choices, 5), REVENUES),
        customers=np.tile(np.arange(len(log)), 5),
    )
    expected = mnl_gym.evaluate(log, [0, 2]).estimates["replay"].interval
    assert mnl_gym.evaluate(counted, [0, 2]).estimates["replay"].interval == pytest.approx(expected)
    clustered = mnl_gym.evaluate(copied, [0, 2]).estimates["replay"].interval
    assert clustered == pytest.approx(expected, abs=1e-3)


def test_refusals():
    log = simulate(0)
    assert list(mnl_gym.evaluate(log, [0, 3]).estimates) == ["model"]
    dearer = pd.DataFrame({"item": range(4), "revenue": 2 * REVENUES})
    unseen = ChoiceLog.from_arrays(np.eye(3), [[0, 1]] * 3, [0, 1, 3], [1, 1, 1])
    for subject, policy, options, message in [
        (log, [0, 3], {"method": "replay"}, "never shows"),
        (log, {(0, 2): 0.5, (0, 3): 0.5}, {"method": "dr"}, "50% of its visits"),
        (log, {(0, 2): 0.5}, {}, "sum to 1"),
        (log, [0, 9], {}, "not in the catalogue"),
        (log, [0, 2], {"method": "snips", "catalog": dearer}, "not those of the logged"),
        (simulate(0, visits=30), [2, 3], {"method": "snips"}, "10 are needed"),
        (replace(log, propensities=None), [0, 2], {"method": "snips"}, "no propensities"),
        (replace(log, propensities=log.propensities / 3), [0, 2], {"method": "dr"}, "average"),
        (unseen, [2], {}, "says nothing of how '2'.*never shows"),
    ]:
        with pytest.raises(ValueError, match=message):
            mnl_gym.evaluate(subject, policy, **options)


def test_the_model_and_replay_average_over_the_visitors():
    log, truth = busy_days(), expit([-2.5, -1]).mean()
    for value in mnl_gym.evaluate(log, [1]).estimates.values():
        assert value.interval[0] < truth < value.interval[1] < truth + 0.05

    weekend = log.column("weekend")
    by_day = mnl_gym.evaluate(log, lambda s: [int(weekend[s])], method="model").estimates["model"]
    assert by_day.interval[0] < expit([-2, -1]).mean() < by_day.interval[1]


def test_a_catalogue_can_bring_the_revenues_that_a_log_lacks():
    log = simulate(0)
    clicks = replace(log, row_revenues=None, revenues=None)
    margins = pd.DataFrame({"item": range(4), "margin": REVENUES})
    result = mnl_gym.evaluate(clicks, [0, 2], catalog=margins, catalog_revenue="margin")
    for method, value in mnl_gym.evaluate(log, [0, 2]).estimates.items():
        assert result.estimates[method].revenue == pytest.approx(value.revenue, rel=0.01)
