import json
import math

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import mnl_gym
from mnl_gym import ChoiceLog
from tests.decisions.shops import read_long
from tests.logs.shop import purchases, read, shop

TABLE = shop()
TODAY = pd.DataFrame(
    {
        "product": ["NA", "007", "Müsli", "new", "alien"],
        "brand": ["Öko", "Côte", "Öko", "Öko", "Novel"],
        "price": [3.0, 2.0, 4.0, 3.0, 3.0],
        "margin": [1.0, 0.1, 2.0, 5.0, 9.0],
    }
)


def earns(u, r, items):
    items = list(items)
    weights = np.exp(np.append(u[items], 0) - u[items].max(initial=0))
    return weights[:-1] @ r[items] / weights.sum()


def simulate(seed, **keywords):
    env = gym.make("OfflineMNL-v0", instance_seed=seed, **keywords).unwrapped
    env.reset(seed=seed)
    return env


@pytest.mark.parametrize("omit_no_purchases", [False, True])
def test_intervals_cover_although_the_log_chose(omit_no_purchases):
    """All items are alike, so the winner owes its place to luck alone."""
    runs, covered, uplift_covered, naive = 24, 0, 0, 0
    shop = {"features": np.eye(12), "revenues": np.ones(12), "theta": np.full(12, -1.0)}
    truth = 3 / math.e / (1 + 3 / math.e)
    for seed in range(runs):
        log, rate = simulate(seed, capacity=3, horizon=800, **shop).log, None
        if omit_no_purchases:
            sold = log.data.bought.reshape(-1, 3) > 0
            offers = log.row_items.reshape(-1, 3)
            log = ChoiceLog.from_arrays(
                np.eye(12)[:, 1:], offers[sold.any(1)], offers[sold], np.ones(12), outside_weight=0
            )
            rate = 1 - truth
        options = {"no_purchase_rate": rate, "item_effects": seed % 4 == 0}
        best = mnl_gym.recommend(log, 3, baseline=[0, 1, 2], **options)
        low, high = best.revenue_interval
        covered += low <= truth <= high
        uplift_covered += best.uplift_interval[0] <= 0 <= best.uplift_interval[1]
        naive += best.expected_revenue - (high - best.expected_revenue) <= truth
    least = runs * 0.95 - 3 * math.sqrt(runs * 0.95 * 0.05)
    assert min(covered, uplift_covered) >= least > naive


def test_it_is_algorithm_1_and_caution_pays():
    cautious, plain = [], []
    for seed in range(6):
        env = simulate(seed, task="narrow-log-v1")
        best = mnl_gym.recommend(env.log, 3, item_effects=False)
        assert mnl_gym.recommend(env.log, 3, agent="lcb-mle").items == best.items
        cautious.append(env.best_revenue - earns(env.utilities[0], env.revenues, best.items))
        plain.append(
            env.best_revenue - earns(env.utilities[0], env.revenues, best.best_guess.items)
        )
    assert sum(cautious) < sum(plain) / 4


@pytest.mark.parametrize("agent", [None, "lcb-mle", "lcb-mle-v2", "pasta"])
def test_catalogue_and_rules(agent):
    options = {"catalog": TODAY, "catalog_revenue": "margin", "agent": agent}
    log = read(TABLE)
    best = mnl_gym.recommend(log, 3, **options)
    assert best.items == ["NA", "Müsli"]
    assert best.best_guess.items == ["new"]
    assert "not recommended: new" in best.summary()
    assert "new to the log: alien" in best.summary()
    assert mnl_gym.recommend(log, 3, min_items=3, **options).items == ["NA", "007", "Müsli"]
    assert "Müsli" not in mnl_gym.recommend(log, 3, exclude="Müsli", **options).items
    assert mnl_gym.recommend(log, 1, must_include=["new"], **options).items == ["new"]


def test_figures_follow_the_fit():
    log = read(TABLE)
    best = mnl_gym.recommend(log, 1, catalog=TODAY, baseline=["007", "NA"])

    def revenue(items):
        shares = mnl_gym.fit(log).predict(items, catalog=TODAY)
        return sum(shares[i] * TODAY.set_index("product").price[i] for i in items)

    assert best.expected_revenue == pytest.approx(revenue(best.items), rel=0.01)
    assert best.uplift == pytest.approx(revenue(best.items) - revenue(["007", "NA"]), abs=0.01)
    assert best.extrapolates
    assert not best.burn_in.met
    evidence = {e.item: e for e in best.evidence}
    assert evidence["NA"].shown == (TABLE["product"] == "NA").sum()
    assert evidence["NA"].assumed == {"price": 3.0, "brand": "Öko"}
    assert json.loads(json.dumps(best.to_dict(), allow_nan=False))["items"] == best.items


def test_prices_beyond_the_log_are_pointed_out():
    notes = mnl_gym.recommend(read(TABLE), 2, catalog=TODAY.assign(price=[3, 2, 15, 3, 9])).notes
    (note,) = [note for note in notes if "price runs from 1" in note]
    assert note.endswith("speaks for Müsli.")


def test_margins_need_only_be_in_todays_catalogue():
    log = read(TABLE, revenue="margin", catalog=TODAY)
    assert mnl_gym.recommend(log, 3, catalog=TODAY).items == ["NA", "Müsli"]


def test_default_baseline_is_the_commonest_offer():
    shelves = TABLE.groupby("visit")["product"].agg(lambda names: tuple(sorted(names)))
    counts = shelves.value_counts()
    assert counts[tuple(mnl_gym.recommend(read(TABLE), 4).baseline.items)] == counts.max()


def test_burn_in_holds_with_enough_customers():
    weights = 1e9 * np.array([1, 2, 3, 1])
    offers = [[0, 1, 2]] * 4
    log = ChoiceLog.from_arrays(np.eye(3), offers, [0, 1, 2, 3], np.ones(3), weights=weights)
    assert mnl_gym.recommend(log, 3).burn_in.met


def test_clustering_widens_the_bounds():
    copies = pd.concat([TABLE.assign(copy=k) for k in range(9)])
    plain, clustered = (
        mnl_gym.recommend(
            read(copies, situation=["visit", "copy"], customer=customer), 3, item_effects=False
        )
        for customer in (None, "visit")
    )
    assert np.ptp(clustered.revenue_interval) > 2.5 * np.ptp(plain.revenue_interval)
    assert clustered.evidence[0].stderr > 2.5 * plain.evidence[0].stderr


@pytest.mark.parametrize("table", [TABLE, purchases(TABLE)])
def test_a_price_offset_changes_nothing(table):
    table, results = table.assign(earns=table.price), []
    for offset in (0, 5000):
        log = read(table.assign(price=table.price + offset), revenue="earns")
        results.append(
            mnl_gym.recommend(log, 2, no_purchase_rate=0.5 if log.purchases_only else None)
        )
    assert results[0].items == results[1].items
    assert results[0].expected_revenue == pytest.approx(results[1].expected_revenue, rel=1e-4)


def test_a_leaked_outcome_does_not_reach_the_answer():
    clean = mnl_gym.recommend(read(TABLE), 3)
    table = TABLE.assign(paid=TABLE.bought * TABLE.price, score=TABLE.bought + TABLE.index / 1e4)
    leaky = mnl_gym.recommend(read(table, features="price + brand + paid"), 3)
    assert leaky.items == clean.items
    assert leaky.revenue_interval == pytest.approx(clean.revenue_interval, rel=0.01)
    noisy = mnl_gym.recommend(read(table, features="price + brand + score"), 3)
    assert noisy.revenue_interval[0] == 0 < clean.expected_revenue < noisy.revenue_interval[1]


def test_an_item_beyond_the_logs_reach_gets_no_promise():
    log = read(TABLE.assign(gift=0), features="price + gift")
    best = mnl_gym.recommend(log, 1, catalog=TODAY.assign(gift=[1, 0, 0, 0, 0]), must_include="NA")
    assert best.revenue_interval == (0, 3)
    assert "cannot tell" in best.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": 0}, "capacity"),
        ({"min_items": 3}, "min_items is 3"),
        ({"must_include": ["NA", "007", "Müsli"]}, "capacity is 2"),
        ({"must_include": ["NA"], "exclude": ["NA"]}, "both name"),
        ({"baseline": ["Musli"]}, "baseline names 'Musli'"),
        ({"catalog": TODAY, "must_include": ["alien"]}, "never shows brand"),
        ({"catalog": TODAY.drop(columns="price")}, "no column 'price'"),
        ({"catalog": TODAY, "catalog_revenue": "margn"}, "Did you mean 'margin'"),
        ({"catalog": TODAY[3:]}, "shown in the log"),
        ({"catalog": TODAY.replace({"007": "7"})}, "row 1 .* spells '7' as '007'"),
        ({"catalog": TODAY.replace({"Müsli": "Mü sli"})}, "spells 'Mü sli' as 'Müsli'"),
        ({"catalog": TODAY.assign(price=[3, 2, 400, 3, 3])}, "'price', row 2.* 400 is far from"),
        ({"catalog": TODAY.assign(price=[3, 0.02, 4, 3, 3])}, "0.02 is far from"),
        ({"agent": "random"}, "not an offline agent"),
        ({"no_purchase_rate": 0.5}, "purchases only"),
        ({"level": 95}, "level"),
        ({"log": read(purchases(TABLE))}, "give no_purchase_rate"),
        ({"log": read(TABLE, revenue=None)}, "no revenues"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        mnl_gym.recommend(**{"log": read(TABLE), "capacity": 2} | options)


def test_plot_shows_labels_as_text(tmp_path):
    best = mnl_gym.recommend(read(TABLE.replace({"NA": r"$\oops{$"})), 3)
    figure = best.plot(tmp_path / "best.png")
    assert (tmp_path / "best.png").read_bytes().startswith(b"\x89PNG")
    assert any(r"$\oops{$" in label.get_text() for label in figure.axes[1].get_yticklabels())


def test_the_summary_is_for_the_person_who_decides():
    best = mnl_gym.recommend(read(TABLE), 2, baseline=["007", "Café crème"], exclude="007")
    text = best.summary()
    assert "Drop  007" in text
    assert f"Add   {best.add[0]}" in text
    assert f"Uplift {best.uplift_percent:+.1f}%" in text
    assert f"{best.shares[best.add[0]]:.1%}" in text
    assert best.checks.line() in text
    assert "burn-in" not in text
    prices = {each.item: each.revenue for each in best.evidence}
    assert sum(prices[i] * s for i, s in best.shares.items()) == pytest.approx(
        best.expected_revenue
    )


def test_the_default_baseline_fits_the_capacity():
    log = read(TABLE)
    assert len(mnl_gym.recommend(log, 2).baseline.items) == 2
    alone = mnl_gym.recommend(log, 1)
    assert len(alone.baseline.items) == 1
    assert "cut down" in " ".join(alone.notes)


def test_a_usual_offer_that_must_shrink_has_its_drops_listed():
    generator, price = np.random.default_rng(0), np.array([2.0, 9, 3, 8])
    shown = np.tile(np.arange(4), (3000, 1))
    log = read_long(generator, shown, -0.1 * price[shown], price=price)
    best = mnl_gym.recommend(log, 2)
    assert (best.items, best.add, best.drop) == ([1, 3], [], [0, 2])
    assert "Drop  0, 2" in best.summary()
    assert best.verdict.startswith("Cut the usual offer down")
    forced = mnl_gym.recommend(log, 2, must_include=[0])
    assert (forced.add, len(forced.drop)) == ([], 2)


def test_one_revenue_cannot_decide_unless_the_user_vouches_for_it():
    options = {"catalog": TODAY.assign(margin=[1, 0.1, 200, 5, 9]), "catalog_revenue": "margin"}
    with pytest.raises(ValueError, match="revenue of Müsli, 200, is over ten times"):
        mnl_gym.recommend(read(TABLE), 2, **options)
    assert mnl_gym.recommend(read(TABLE), 2, must_include="Müsli", **options).items == ["Müsli"]


def test_an_unlikely_price_is_refused_only_where_it_could_decide():
    log, catalog = read(TABLE.assign(stocked=1), available="stocked"), TODAY[:4].copy()
    catalog.loc[catalog["product"] == "Müsli", "price"] = 0.02
    others = catalog["product"] != "Müsli"
    usual = {"catalog": catalog, "baseline": ["007"]}
    assert "Müsli" in mnl_gym.recommend(log, 2, must_include="Müsli", **usual).items
    assert "Müsli" not in mnl_gym.recommend(log, 2, exclude="Müsli", **usual).items
    assert "Müsli" not in mnl_gym.recommend(log, 2, catalog=catalog.assign(stocked=others)).items
    clean = mnl_gym.evaluate(log, ["007"], catalog=TODAY[:4]).estimates["model"].revenue
    found = mnl_gym.evaluate(log, ["007"], catalog=catalog).estimates["model"].revenue
    assert found == pytest.approx(clean)
    for refused in (
        lambda: mnl_gym.recommend(log, 2, catalog=catalog, exclude="Müsli", baseline=["Müsli"]),
        lambda: mnl_gym.evaluate(log, ["Müsli"], catalog=catalog),
        lambda: mnl_gym.simulator(mnl_gym.fit(log), catalog=catalog, capacity=2),
    ):
        with pytest.raises(ValueError, match=r"0\.02 is far from"):
            refused()


def test_a_column_that_only_starts_like_a_fee_is_no_price():
    log = read(TABLE.assign(feedback=1 + TABLE.index % 3), features="price + feedback")
    assert mnl_gym.recommend(log, 2, catalog=TODAY[:3].assign(feedback=[2, 2, 40])).items


def test_the_answer_is_given_for_other_no_purchase_rates():
    log = read(purchases(TABLE))
    best = mnl_gym.recommend(log, 3, no_purchase_rate=0.5)
    assert [row.no_purchase_rate for row in best.by_rate] == pytest.approx(
        [0.2, 1 / 3, 0.5, 2 / 3, 0.8]
    )
    direct = mnl_gym.recommend(log, 3, no_purchase_rate=0.2, baseline=best.items)
    assert best.by_rate[0].expected_revenue == pytest.approx(direct.baseline.expected_revenue)
    assert best.by_rate[0].best_revenue == pytest.approx(direct.expected_revenue)
    assert "if no purchase is" in best.summary()
