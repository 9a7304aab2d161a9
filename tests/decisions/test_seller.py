import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import mnl_gym
from benchmarks.seller import COLUMNS, Shop
from mnl_gym import Seller

CATALOG = pd.DataFrame(
    {
        "product": ["house", "kenya", "kona", "peru", "java"],
        "price": [7.0, 12.0, 19.0, 10.5, 9.0],
        "roast": ["medium", "light", "medium", "medium", "dark"],
    }
)


def small(catalog=CATALOG, **options):
    columns = {"item": "product", "features": "price + roast", "revenue": "price", "capacity": 3}
    return Seller(catalog, **columns | options)


def serve(seller, visitors, liked="peru"):
    """Every other visitor buys the liked item if it is there, and nothing else sells."""
    offers = []
    for k in range(visitors):
        offers.append(offer := seller.offer())
        seller.record(offer.id, liked if k % 2 and liked in offer.items else None)
    return offers


def test_learns_from_nightly_outcomes_and_sooner_from_a_past_log():
    shop = Shop(500)
    seller = shop.seller()
    losses = [shop.day(seller) for _ in range(28)]
    assert np.mean(losses[-7:]) < 0.05
    assert shop.day(shop.seller(log=seller.log, features=None)) < 0.4 * losses[0]
    best = mnl_gym.recommend(seller.log, 6)
    assert best.revenue_interval[0] < shop.revenue(best.items) < best.revenue_interval[1]


def test_the_order_of_recording_changes_nothing():
    shop, days = Shop(501), []
    for sales_first in (False, True):
        seller, offers = shop.seller(), []
        shop.generator = np.random.default_rng(0)
        for _ in range(3):
            night = []
            for _ in range(300):
                offers.append(offer := seller.offer())
                if (bought := shop.visit(offer.items)) and sales_first and night:
                    seller.record(offer.id, bought)
                else:
                    night.append((offer.id, bought))
            for outcome in night if sales_first else reversed(night):
                seller.record(*outcome)
        days.append(offers)
    assert days[0] == days[1]


def test_a_refused_call_changes_nothing():
    seller, twin = small(), small()
    serve(seller, 20), serve(twin, 20)
    done, offer, _ = seller.offer(), seller.offer(["house", "java"]), twin.offer()
    twin.offer(["house", "java"])
    seller.record(done.id), twin.record(done.id)
    for call, message in [
        (lambda: seller.record(offer.id + 1), "unknown offer"),
        (lambda: seller.record("first"), "offer_id"),
        (lambda: seller.record(done.id, None), "already"),
        (lambda: seller.record(offer.id, "kona"), "was not in offer"),
        (lambda: seller.record(offer.id, float("nan")), "give None"),
        (lambda: seller.offer(["kenia"]), "Did you mean 'kenya'"),
        (lambda: seller.offer(CATALOG.price > 9), "labels"),
        (lambda: seller.update_catalog(CATALOG.drop(columns="roast")), "roast"),
        (lambda: seller.update_catalog(pd.concat([CATALOG, CATALOG])), "twice"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert serve(seller, 30) == serve(twin, 30)
    seller.record(offer.id, offer.items[0].upper())
    assert seller.log.times_bought.sum() == twin.log.times_bought.sum() + 1


def test_the_oldest_unanswered_offers_are_dropped_and_not_counted():
    seller = small(max_unanswered=10)
    offers = [seller.offer() for _ in range(25)]
    with pytest.raises(ValueError, match="latest 10 unanswered"):
        seller.record(offers[14].id)
    seller.record(offers[15].id)
    assert len(seller.log) == 1


def test_sales_alone_are_not_learned_from_in_silence():
    seller = small(CATALOG.assign(product=range(5)), must_include=[0])
    with pytest.raises(ValueError, match="give None"):
        seller.record(seller.offer().id, False)
    for _ in range(1_000):
        seller.record(seller.offer().id, 0)
    with pytest.warns(UserWarning, match="only sales"):
        seller.offer()


def test_a_new_catalogue_keeps_what_was_learned_and_what_was_shown():
    seller = small(capacity=1)
    serve(seller, 600)
    late = seller.offer(["kona"])
    new = pd.DataFrame({"product": ["decaf"], "price": [11.0], "roast": ["green"]})
    seller.update_catalog(pd.concat([new, CATALOG[CATALOG["product"] != "kona"][::-1]]))
    seller.record(late.id, "kona")
    offered = [offer.items[0] for offer in serve(seller, 100)]
    assert offered.count("peru") > 80
    assert "kona" not in offered
    log = seller.log
    assert log.items[log.row_items[600]] == "kona"
    assert (log.row_revenues[600], log.data.bought[600]) == (19.0, 1.0)
    assert seller.offer(["decaf", "kona"]).items == ["decaf"]


def test_keeps_the_rules_as_far_as_stock_allows():
    seller = small(must_include=["house"], exclude=["kenya"], at_most={"roast": {"medium": 2}})
    for offer in serve(seller, 50):
        assert "house" in offer.items
        assert not {"kenya"} <= set(offer.items)
        assert not {"kona", "peru"} <= set(offer.items)
    assert seller.offer(["kenya", "peru"]).items == ["peru"]
    seller.record((empty := seller.offer([])).id)
    assert empty.items == []
    assert {len(offer.items) for offer in serve(small(min_items=3), 200, "kona")} == {3}
    seller.update_catalog(CATALOG.replace("medium", "city"))
    assert "house" in seller.offer().items
    with pytest.raises(ValueError, match="too slow"):
        small(at_most={"roast": 1, "price": 1})
    with pytest.raises(ValueError, match="no offer keeps"):
        small(must_include=["house", "kona"], at_most={"roast": 1})


def test_a_log_that_cannot_be_continued_is_refused():
    shop = Shop(502)
    log = shop.random_log(50)
    with pytest.raises(ValueError, match="read with the features"):
        shop.seller(log=log, features="price")
    with pytest.raises(ValueError, match="name them alike"):
        Seller(shop.catalog.assign(product=range(30)), capacity=3, log=log, **COLUMNS)


def test_a_loaded_seller_goes_on_as_the_saved_one_does(tmp_path):
    first = small()
    serve(first, 100)
    seller = small(log=first.log, must_include="house", at_most={"roast": {"medium": 2}}, seed=3)
    serve(seller, 100)
    waiting = seller.offer()
    seller.update_catalog(CATALOG.assign(price=CATALOG.price + 1))
    seller.save(tmp_path / "shop")
    loaded = Seller.load(tmp_path / "shop")
    for each in (seller, loaded):
        each.record(waiting.id, "house")
    assert [offer.items for offer in serve(loaded, 50)] == [o.items for o in serve(seller, 50)]
    np.testing.assert_array_equal(loaded.log.row_revenues, seller.log.row_revenues)
    assert len(loaded.log) == 251


def test_an_offer_lost_in_a_crash_is_not_taken_for_another(tmp_path):
    (seller := small()).save(tmp_path / "shop")
    lost, restored = seller.offer(), Seller.load(tmp_path / "shop")
    assert restored.offer().items == lost.items
    with pytest.raises(ValueError, match="unknown offer"):
        restored.record(lost.id)


def test_a_failed_save_keeps_the_last_file_and_damage_is_named(tmp_path, monkeypatch):
    seller, path = small(), tmp_path / "shop"
    seller.save(path)
    whole = path.read_bytes()
    serve(seller, 5)
    monkeypatch.setattr(os, "fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        seller.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (whole, [path])
    for damaged in (
        b"",
        whole[:-30],
        whole.replace(b"kenya", b"kenia"),
        whole.replace(b"<i8", b"("),
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="as a saved seller"):
            Seller.load(path)


def test_threads_may_share_one():
    seller = small()
    with ThreadPoolExecutor(4) as pool:
        served = [offer for part in pool.map(serve, [seller] * 4, [300] * 4) for offer in part]
    assert len({offer.id for offer in served}) == len(seller.log) == 1_200


def test_an_item_that_is_no_longer_sold_is_not_recommended(tmp_path):
    serve(seller := small(), 600)
    assert "peru" in mnl_gym.recommend(seller.log, 2).items
    seller.update_catalog(CATALOG.query("product != 'peru'"))
    seller.log.save(tmp_path / "log")
    assert "peru" not in mnl_gym.recommend(mnl_gym.ChoiceLog.load(tmp_path / "log"), 2).items
