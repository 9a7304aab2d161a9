"""The default figures are true of shops that the plain model does not describe."""

from itertools import combinations

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import agents
import mnl_gym
from benchmarks.decisions import trial
from mnl_gym.wrappers import RecordLog
from tests.decisions.shops import busy_days, earns, long_table, offers, read_long, read_table


def usually(outcomes, rate=0.93):
    """Whether so many held that a true `rate` cannot be rejected at the 1% level."""
    return sum(outcomes) >= binom.ppf(0.01, len(outcomes), rate)


def holds(interval, truth):
    return interval[0] <= truth <= interval[1]


@pytest.mark.parametrize("world", ["effects", "nests", "mixture", "drift"])
def test_a_slice_of_the_benchmark(world):
    results = pd.DataFrame([trial(world, seed) for seed in range(3)])
    assert usually([*results["uplift covered"], *results["revenue covered"]])
    assert not results["false wins"].any()
    assert not results["checks pass"].any()


@pytest.mark.parametrize("world", ["personalised", "own_shelves", "chasing_prices"])
def test_no_win_is_claimed_from_a_confounded_log(world):
    assert trial(world, 1)["distrusted"]


def test_a_misfit_that_no_check_sees_seldom_gives_a_false_win():
    """The usual shelf is the best, yet the plain model is sure of a gain in many of these logs."""
    results = pd.DataFrame([trial("price_mixture", seed, 2000) for seed in range(0, 36, 3)])
    assert results["checks pass"].mean() > 0.5
    assert usually(~results["false wins"], 0.97)


def test_an_exact_model_keeps_its_narrow_interval():
    result = trial("exact", 5)
    assert result["checks pass"]
    assert result["large wins called"] == 1
    assert result["width"] < 1.5 * result["Algorithm 1's width"]


def test_an_item_is_not_credited_with_its_visitors():
    log = busy_days()
    best = mnl_gym.recommend(log, 1, baseline=[1])
    rates = pd.Series(log.data.bought).groupby([log.row_items, log.column("weekend")]).mean()
    good, poor = rates[0].mean(), rates[1].mean()
    assert best.items == [0]
    assert holds(best.revenue_interval, good)
    assert 0 < best.uplift_interval[0] < good - poor < best.uplift_interval[1]


@pytest.mark.parametrize("kinds", [2, 1000])
def test_the_average_over_visitors_is_what_is_optimised(kinds):
    generator, price = np.random.default_rng(2), np.array([3, 4, 5, 6, 15, 17, 19, 21.0])
    wealth, shown = (
        generator.integers(kinds, size=(8000, 1)) / (kinds - 1),
        offers(generator, 8000, 8, 3),
    )
    truth = 2.5 - 2.5 * wealth + (0.45 * wealth - 0.5) * price
    rows = np.take_along_axis(truth, shown, 1)
    log = read_long(generator, shown, rows, "price * wealth", price=price[shown], wealth=wealth)
    best = mnl_gym.recommend(log, 3)
    most = max(earns(truth, price, items) for items in combinations(range(8), 3))
    assert earns(truth, price, best.best_guess.items) > 0.99 * most
    assert best.expected_revenue == pytest.approx(earns(truth, price, best.items), rel=0.05)


def test_a_purchase_log_does_not_depend_on_which_item_is_the_base():
    generator = np.random.default_rng(0)
    shown, income = offers(generator, 3000, 4, 3), generator.integers(3, size=(3000, 1))
    rows = long_table(generator, shown, 0.5 * income * shown, price=1.0 + shown, income=income)
    rows = rows[rows.groupby("visit").bought.transform("any")]
    revenues = []
    for others in ((1, 2, 3), (0, 1, 2)):
        formula = "item + " + " + ".join(f"I(income * (price == {k + 1}))" for k in others)
        result = mnl_gym.evaluate(read_table(rows, formula), [0, 1], no_purchase_rate=0.7)
        revenues.append(result.estimates["model"].revenue)
    assert revenues[0] == pytest.approx(revenues[1], rel=0.05)


def test_slots_are_assigned():
    generator, appeal = np.random.default_rng(0), np.array([-0.5, -1, -1.5, -2])
    shown = np.argsort(generator.normal(size=(8000, 4)) - np.arange(4))[:, :2]  # the worst lead
    log = read_long(generator, shown, appeal[shown] + [0, -1], "item + C(slot)", slot=[1, 2])
    best = mnl_gym.recommend(log, 2)
    assert (best.items, best.slots) == ([0, 1], [1, 2])
    assert holds(best.revenue_interval, earns([-0.5, -2], np.ones(2), [0, 1]))
    swapped = mnl_gym.evaluate(log, [1, 0], method="model").estimates["model"]
    assert holds(swapped.interval, earns([-1, -1.5], np.ones(2), [0, 1]))


def test_default_prices_are_those_of_one_night():
    generator = np.random.default_rng(0)
    dear = generator.random((1500, 1)) < 0.3
    shown = np.c_[np.zeros(1500, int), 1 + (generator.random((1500, 1)) < 0.05 + 0.9 * dear)]
    price = 90 + 60 * dear + np.array([0, 5, 25])[shown]
    best = mnl_gym.recommend(read_long(generator, shown, 1 - 0.01 * price, price=price), 3)
    assert [each.revenue for each in best.evidence] == [90, 95, 115]


def weekly_counts(generator, price, utilities):
    shown = offers(generator, 120, 6, 3)
    v = np.exp(utilities[shown] + generator.normal(-0.045, 0.3, shown.shape))
    sold = generator.multinomial(50_000, np.c_[v, np.ones(120)] / (1 + v.sum(1))[:, None])[:, :3]
    rows = long_table(generator, shown, v, price=price[shown], people=50_000)
    return read_table(rows.assign(bought=sold.ravel()), visitors="people")


def survey(generator, price, utilities):
    shown, weights = offers(generator, 1500, 6, 3), generator.lognormal(-9, 1.2, (1500, 1))
    rows = long_table(generator, shown, utilities[shown], price=price[shown], w=weights)
    return read_table(rows, weight="w")


def six_stores(generator, price, utilities):
    shown, store = offers(generator, 3000, 6, 3), generator.integers(6, size=(3000, 1))
    local = utilities[shown] + generator.normal(-0.1, 0.5, 6)[store]
    rows = long_table(generator, shown, local, price=price[shown], store=store)
    return read_table(rows, customer="store")


@pytest.mark.parametrize("world", [weekly_counts, survey, six_stores])
def test_errors_suit_counts_weights_and_few_clusters(world):
    price = np.linspace(1, 3, 6)
    utilities, covered = -1.5 - 0.4 * price, {"recommend": [], "model": [], "replay": []}
    widths = []
    for seed in range(6):
        log = world(np.random.default_rng(seed), price, utilities)
        best = mnl_gym.recommend(log, 3)
        covered["recommend"].append(
            holds(best.revenue_interval, earns(utilities, price, best.items))
        )
        widths.append(np.ptp(best.revenue_interval) / best.expected_revenue)
        for method, value in mnl_gym.evaluate(log, [0, 1, 2]).estimates.items():
            covered[method].append(holds(value.interval, earns(utilities, price, [0, 1, 2])))
    assert all(map(usually, covered.values())), covered
    assert np.median(widths) < 1.5


def test_a_log_that_an_agent_collected():
    covered = []
    for seed in range(4):
        shop = {"n_items": 15, "dim": 3, "capacity": 3, "horizon": 1500, "item_effects": 0.5}
        env = RecordLog(gym.make("LinearMNL-v0", instance_seed=seed, **shop))
        mnl_gym.run(env, agents.make("adaptive", env), seed=seed)
        best, truth = mnl_gym.recommend(env.log, 3), env.unwrapped
        covered.append(
            holds(best.revenue_interval, earns(truth.utilities, truth.revenues, best.items))
        )
    assert usually(covered)


def test_items_beyond_the_dense_ones_keep_their_effects_and_errors(monkeypatch):
    generator = np.random.default_rng(0)
    utilities, price = generator.normal(-2.5, 0.7, 60), generator.uniform(1, 2, 60)
    shown = offers(generator, 4000, 60, 4)
    log = read_long(generator, shown, utilities[shown], price=price[shown])
    dense = mnl_gym.recommend(log, 4).evidence
    monkeypatch.setattr("mnl_gym.decisions.posterior.ITEMS", 10)
    for ours, theirs in zip(mnl_gym.recommend(log, 4).evidence, dense, strict=True):
        assert ours.utility == pytest.approx(theirs.utility, abs=0.02)
        assert ours.stderr == pytest.approx(theirs.stderr, rel=0.1)


def test_an_item_that_was_seldom_shown_is_not_taken_to_sell_like_the_rest():
    env = gym.make("OfflineMNL-v0", instance_seed=0, task="narrow-log-v1").unwrapped
    env.reset(seed=0)
    best = mnl_gym.recommend(env.log, 3)
    assert earns(env.utilities, env.revenues, best.items) > 0.9 * env.best_revenue
