"""Features rebuilt for other visitors and slots, and logs made from changing catalogues."""

import numpy as np
import pytest

import mnl_gym
from mnl_gym.logs.items import Items, log_of
from mnl_gym.logs.reading.spelling import match
from mnl_gym.logs.traits import Traits
from tests.logs.shop import fixed_prices, read, shop

TABLE, _, CATALOG = fixed_prices(shop())
TABLE = TABLE.assign(
    day=TABLE.visit.mod(3).map(["Mon", "Tue", "Sun"].__getitem__),
    income=1.0 + TABLE.visit,
    place=TABLE.groupby("visit").cumcount() + 1,
)


def test_a_logs_own_rows_can_be_rebuilt(tmp_path):
    read(TABLE, features="price * day + log(income):brand + C(place)").save(tmp_path / "log")
    traits = Traits.of(log := mnl_gym.ChoiceLog.load(tmp_path / "log"))
    assert (set(traits.visit), traits.slot, traits.slots) == (
        {"day", "income"},
        "place",
        [1, 2, 3, 4],
    )
    visitors, _, kinds = traits.visitors(300)
    rebuilt = traits.rows({}, log.row_items, visitors, kinds[log.row_situations], TABLE.place)
    np.testing.assert_array_equal(rebuilt, log.data.features[log.data.rows])

    visitors, shares, kinds = traits.visitors(30)
    assert len(shares) == 30
    assert shares @ (visitors["day"] == "Sun") == pytest.approx(1 / 3)
    assert shares @ visitors["income"] == pytest.approx(TABLE.income.unique().mean(), abs=7)


def test_with_one_item_a_visit_a_price_is_not_a_trait():
    single = TABLE[TABLE.place == 1]
    single = single.assign(price=single.price + single.visit % 2 / 10)
    assert Traits.of(read(single, features="price + day", revenue=None)).visit == ("day",)


def test_other_columns_that_describe_items_are_kept(tmp_path):
    table = TABLE.assign(width=TABLE.price * 10, tags=[["a"]] * len(TABLE))
    table.to_parquet(path := tmp_path / "log.parquet")
    for source in (table, path):
        log = read(source, features="price")
        assert log.design.attributes.keys() == {"brand", "width"}
        assert log.design.attributes["width"] == list(10 * log.revenues)
    joined = read(TABLE.drop(columns=["price", "brand"]), features="price", catalog=CATALOG)
    assert joined.design.attributes == {"brand": log.design.attributes["brand"]}


def test_a_later_catalogue_adds_categories_and_its_offers_make_a_log():
    formula = "center(price) + brand"
    early = TABLE[~TABLE.visit.isin(TABLE.visit[TABLE.brand == "Zed"])]
    past = read(early, features=formula)
    first = Items.read(CATALOG[CATALOG.brand != "Zed"], like=past.design)
    second = Items.read(CATALOG[::-1], like=first.design)
    assert second.names == (*first.names, "brand[T.Zed]")
    np.testing.assert_array_equal(first.under(second.design).features[:, :-1], first.features)
    assert Items.read(
        CATALOG, item="product", features=formula, revenue="price"
    ).features.shape == (5, 4)

    visits = [rows for _, rows in TABLE.drop(early.index).groupby("visit")]
    offers = [match(rows["product"].tolist(), second.labels) for rows in visits]
    bought = np.array([rows.bought.argmax() if rows.bought.any() else -1 for rows in visits])
    log = log_of([first, second], np.ones(len(visits), int), offers, bought, before=past)
    assert mnl_gym.fit(log).loglik == pytest.approx(mnl_gym.fit(read(TABLE)).loglik)
    assert dict(zip(log.items, log.revenues, strict=True)) == dict(
        CATALOG[["product", "price"]].to_numpy()
    )
    assert len(log_of([first], np.zeros(0, int), [], np.zeros(0, int))) == 0
