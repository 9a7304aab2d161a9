"""What a real shop's log has and a textbook's does not: baskets, guests, stock and a past."""

import numpy as np
import pandas as pd
import pytest

import mnl_gym
from tests.decisions.shops import earns, long_table, offers, read_table

PRICES = np.array([4.0, 5, 6, 7, 8, 9])
UTILITIES = 0.5 - 0.3 * PRICES
CATALOG = pd.DataFrame({"item": range(6), "price": PRICES})


def table_of(shown, shift=0.0):
    generator = np.random.default_rng(0)
    return long_table(generator, shown, UTILITIES[shown] + shift, price=PRICES[shown])


SHOWN = offers(np.random.default_rng(1), 6000, 6, 2)
TABLE = table_of(SHOWN)


def test_split_baskets_give_figures_for_real_visits():
    plain = read_table(TABLE)
    triple = read_table(TABLE.assign(bought=3 * TABLE.bought), split_baskets=True)
    one, three = (mnl_gym.recommend(log, 2, baseline=[0]) for log in (plain, triple))
    assert three.shares == pytest.approx(one.shares, rel=0.01)
    assert three.expected_revenue == pytest.approx(3 * one.expected_revenue, rel=0.01)
    assert three.uplift_percent == pytest.approx(one.uplift_percent, rel=0.02)
    one, three = (mnl_gym.evaluate(log, [1, 2]).estimates for log in (plain, triple))
    for method in ("model", "replay"):
        assert three[method].revenue == pytest.approx(3 * one[method].revenue, rel=0.01)
    shop = mnl_gym.simulator(mnl_gym.fit(triple), capacity=2).unwrapped
    assert shop.best_revenue == pytest.approx(3 * earns(UTILITIES, PRICES, [1, 2]), rel=0.1)


def test_an_item_that_sells_in_sixes_swells_only_its_own_sales():
    packs = np.array([6, 1, 1, 1, 1, 1])
    log = read_table(TABLE.assign(bought=packs[TABLE["item"]] * TABLE.bought), split_baskets=True)
    for offer in ([0, 1], [1, 2]):
        truth = earns(UTILITIES, packs * PRICES, offer)
        assert mnl_gym.evaluate(log, offer).estimates["model"].revenue == pytest.approx(truth, 0.08)


def mixed_baskets():
    """Half of the buyers take the other item too."""
    both = (TABLE.groupby("visit").bought.transform("sum") > 0) & (TABLE.visit % 2 == 0)
    return TABLE.assign(bought=TABLE.bought | both)


def test_replay_gives_what_the_baskets_really_earned():
    table = mixed_baskets()
    saw = table[table.groupby("visit")["item"].transform("sum") == 1]
    log = read_table(table, split_baskets=True)
    takings = (saw.price * saw.bought).sum() / saw.visit.nunique()
    assert mnl_gym.evaluate(log, [0, 1]).estimates["replay"].revenue == pytest.approx(takings)
    evidence = mnl_gym.recommend(log, 2).evidence
    assert [each.bought for each in evidence] == table.groupby("item").bought.sum().tolist()


def test_a_basket_of_several_items_is_not_taken_for_several_visitors():
    table = mixed_baskets().assign(paid=lambda t: t.price * t.bought, weight=1e-4)
    buyers_first = table.iloc[
        np.argsort(-table.groupby("visit").bought.transform("sum"), stable=True)
    ]
    logs = [
        read_table(table, split_baskets=True),
        read_table(buyers_first, split_baskets=True),
        read_table(table, "price + paid", split_baskets=True),
    ]
    plain, *others = (mnl_gym.evaluate(log, [1, 2], method="model").estimates for log in logs)
    for other in others:
        assert other["model"].revenue == pytest.approx(plain["model"].revenue, rel=0.01)
    weighted = mnl_gym.fit(read_table(table, split_baskets=True, weight="weight"))
    np.testing.assert_allclose(weighted.stderr, mnl_gym.fit(logs[0]).stderr, rtol=0.01)


def test_a_newest_first_export_gives_the_same_advice():
    table = table_of(SHOWN, -0.8 * (np.arange(6000)[:, None] >= 3000))
    table["ts"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(table.visit, "min")
    logs = [read_table(each) for each in (table, table.sort_values("ts", ascending=False))]
    old, new = (mnl_gym.recommend(log, 2) for log in logs)
    assert new.expected_revenue == pytest.approx(old.expected_revenue, rel=1e-3)
    assert new.expected_revenue == pytest.approx(earns(UTILITIES - 0.8, PRICES, new.items), rel=0.2)
    sellers = [mnl_gym.Seller(CATALOG, capacity=2, log=log) for log in logs]
    assert len({seller.log.data.bought[:3000].sum() for seller in sellers}) == 1


def test_takings_follow_todays_prices():
    table, today = TABLE.assign(paid=TABLE.price * TABLE.bought), CATALOG.assign(price=0.7 * PRICES)
    logs = [read_table(table, revenue=column) for column in ("price", "paid")]
    assert len({mnl_gym.recommend(log, 2, catalog=today).expected_revenue for log in logs}) == 1
    assert len(mnl_gym.Seller(today, capacity=2, log=logs[1]).offer().items) == 2


def test_todays_sales_wait_for_todays_no_purchases(tmp_path):
    seller = mnl_gym.Seller(CATALOG, capacity=2, log=read_table(TABLE))
    morning = mnl_gym.recommend(seller.log, 2), mnl_gym.fit(seller.log)
    for k in range(600):
        offer = seller.offer()
        if k % 3 == 1:
            seller.record(offer.id, offer.items[0])
    seller.log.save(tmp_path / "log")
    log = mnl_gym.ChoiceLog.load(tmp_path / "log")
    assert len(log) == 6200
    assert mnl_gym.recommend(log, 2).expected_revenue == pytest.approx(morning[0].expected_revenue)
    np.testing.assert_allclose(mnl_gym.fit(log).coef, morning[1].coef, atol=1e-6)
    assert (
        sum(map(len, log.split())) == len(mnl_gym.Seller(CATALOG, capacity=2, log=log).log) == 6000
    )
    assert morning[1].score(log) == pytest.approx(morning[1].loglik)
    assert "last 200 visits are left out" in mnl_gym.evaluate(log, [1, 2]).notes[0]


def test_a_seller_heeds_its_catalogues_stock_unless_told_otherwise(tmp_path):
    log = read_table(TABLE.assign(stocked=1), available="stocked")
    today = CATALOG.assign(stocked=["yes", "no", "no", "no", "no", "yes"])
    mnl_gym.Seller(today, capacity=3, log=log).save(tmp_path / "seller")
    seller = mnl_gym.Seller.load(tmp_path / "seller")
    assert seller.offer().items == mnl_gym.recommend(seller.log, 3).items == [0, 5]
    assert seller.offer(available=[1]).items == [1]
    seller.update_catalog(CATALOG)
    assert len(seller.offer().items) == 3
    assert "not available now: 1." in " ".join(mnl_gym.evaluate(log, [0, 1], catalog=today).notes)


def test_each_guest_is_a_customer_of_their_own():
    member = TABLE.visit % 2 == 0
    log = read_table(TABLE.assign(user=(TABLE.visit % 100).where(member)), customer="user")
    assert sorted(np.bincount(log.customers)) == [1] * 3000 + [60] * 50
    with pytest.raises(ValueError, match=r"'user', row 1 .*empty"):  # as merged cells are saved
        read_table(TABLE.assign(user=TABLE.visit.where(TABLE.index % 2 == 0)), customer="user")


def test_a_guest_does_not_borrow_a_members_features():
    table = TABLE.assign(user=np.array(["a", "b", None])[TABLE.visit % 3])
    with pytest.raises(ValueError, match=r"'user', row 4 .*empty"):
        read_table(table, "price + price:user", customer="user")


def test_a_standing_exclusion_outlives_its_item():
    log = read_table(TABLE)
    assert 1 not in mnl_gym.recommend(log, 2, catalog=CATALOG[1:], exclude=[0, 1]).items
    with pytest.raises(ValueError, match="not in the catalogue"):
        mnl_gym.recommend(log, 2, catalog=CATALOG[1:], exclude=[9])


def test_a_shop_that_had_moved_on_is_told_so():
    shown = np.vstack((SHOWN[:1000], [[1, 2]] * 3000, [[0, 5]] * 2500))
    notes = " ".join(mnl_gym.recommend(read_table(table_of(shown)), 2, must_include=[1]).notes)
    assert "ends on another offer: 0, 5." in notes
    assert "Not shown in the last third of the log: 1" in notes
    assert "last" not in " ".join(mnl_gym.recommend(read_table(TABLE), 2).notes)
