"""Which rows and columns are offers: event logs, visits that had to buy, and wide headers."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import mnl_gym
from tests.logs.shop import assert_same_fit, fixed_prices, long_table, purchases, read, shop

TABLE = shop()
VIEWS, SALES = TABLE.assign(bought=0), TABLE[TABLE.bought == 1]

EVENTS = {
    "a view and a sale": [VIEWS, SALES],
    "the sale first": [SALES, VIEWS],
    "a sale with no details": [VIEWS, SALES.assign(price=None, brand=None)],
    "a sale at a discount": [SALES.assign(price=SALES.price / 2), VIEWS],
    "clicks too": [VIEWS, VIEWS.sample(frac=0.4, random_state=0), SALES],
    "every view twice": [VIEWS, VIEWS, SALES],
    "only the later visits": [TABLE[:500], VIEWS[500:], SALES.loc[500:]],
}


@pytest.mark.parametrize("parts", EVENTS.values(), ids=EVENTS)
def test_an_event_log_counts_each_item_once(parts):
    assert_same_fit(log := read(pd.concat(parts)), read(TABLE))
    assert "shown once" in log.notes[0]


def test_an_event_log_that_lost_some_views_and_repeats_others():
    sales, views = TABLE[TABLE.bought == 1], TABLE.assign(bought=0)
    events = pd.concat([views.drop(sales.index[::5]), views[::20], sales])
    assert_same_fit(read(events), read(TABLE))


def test_an_item_that_is_really_shown_twice_counts_twice():
    for table in (TABLE.assign(product=TABLE.brand), TABLE.replace({"NA": "007"})):
        assert len((log := read(table)).row_items) == len(TABLE)
        assert "each row counts" in log.notes[0]


IDLE = TABLE[~TABLE.visit.isin(SALES.visit)]
COPIES = {
    "one row": TABLE[TABLE.bought == 0][:1],
    "visits without a purchase": IDLE,
    "rows without a purchase": TABLE[TABLE.bought == 0].sample(frac=0.3, random_state=0),
    "copies at another price": VIEWS[TABLE.bought == 0][::2].assign(price=2.0),
    "two views of what sold": SALES[:2].assign(bought=0),
    "a reloaded page": VIEWS[VIEWS.visit % 3 == 0],
}


@pytest.mark.parametrize("copies", COPIES.values(), ids=COPIES)
def test_copies_of_rows_are_refused(copies):
    with pytest.raises(ValueError, match=r"row \d+ of the log repeats an item of row \d+"):
        read(pd.concat([TABLE, copies], ignore_index=True))


def test_copied_counts_and_no_purchases_are_refused():
    counts = pd.DataFrame({"visit": [1, 1, 2], "product": [*"aba"], "price": 1, "bought": 5})
    counts = pd.concat([counts.assign(visit=counts.visit + 2 * k, n=99) for k in range(20)])
    with pytest.raises(ValueError, match="look like copies"):
        read(pd.concat([counts, counts]), features="price", visitors="n")
    left = IDLE.drop_duplicates("visit").assign(product="none", bought=1)
    with pytest.raises(ValueError, match="no-purchase is on two rows"):
        read(pd.concat([TABLE, left, left]), none="none", split_baskets=True)


def test_two_like_facings_that_sell_as_two_count_twice():
    generator = np.random.default_rng(0)
    shown = generator.integers(6, size=(3000, 4))
    table = long_table(generator, shown, -1 - shown / 4, price=shown / 4)
    assert mnl_gym.fit(read(table, features="price")).coef == pytest.approx([-1, -1], abs=0.15)


@pytest.mark.parametrize("visits", [8, 100])
def test_repeats_on_a_shelf_of_fixed_size_are_real_however_few(visits):
    generator = np.random.default_rng(0)
    shown = generator.integers(12, size=(visits, 4))
    log = read(long_table(generator, shown, -1 - shown / 8, price=1 + shown / 8), features="price")
    assert len(log.row_items) == shown.size
    assert "each row counts" in log.notes[0]


def test_a_row_for_each_unit_in_a_basket():
    second = SALES[::4]
    units = TABLE.assign(bought=TABLE.bought + TABLE.index.isin(second.index))
    lines = pd.concat([TABLE, second])
    assert_same_fit(read(lines, split_baskets=True), read(units, split_baskets=True))


def test_a_visit_on_two_rows_of_lists_is_refused():
    _, lists, catalog = fixed_prices(TABLE)
    with pytest.raises(ValueError, match="visit '0' is repeated"):
        read(pd.concat([lists, lists[:1]]), shown="shelf", catalog=catalog)


@pytest.fixture(scope="module")
def survey():
    """Three items and "none", which every third visit could not pick."""
    generator, n = np.random.default_rng(0), 1800  # enough for the fit's warm start
    price, allowed = generator.uniform(1, 5, (n, 3)), np.arange(n) % 3 > 0
    outside = np.where(allowed, 0, -np.inf)
    pick = np.argmax(np.c_[1 - price / 2, outside] + generator.gumbel(size=(n, 4)), axis=1)

    def loss(theta):
        u = np.c_[theta[0] + theta[1] * price, outside]
        return (logsumexp(u, axis=1) - u[np.arange(n), pick]).sum()

    best = minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-9})
    wide = pd.DataFrame(price, columns=["price_a", "price_b", "price_c"])
    wide = wide.assign(
        av_a=1, av_b=1, av_c=1, av_none=allowed, bought=np.array([*"abc", "none"])[pick]
    )
    long = pd.DataFrame(
        {
            "visit": np.arange(n).repeat(4),
            "product": [*"abc", "none"] * n,
            "price": np.c_[price, np.full(n, np.nan)].ravel(),
            "av": np.c_[np.ones((n, 3)), allowed].ravel(),
            "bought": np.eye(4)[pick].ravel(),
        }
    )
    return wide, long, best


def test_visits_that_had_to_buy(survey, tmp_path):
    wide, long, best = survey
    options = {"features": "price", "none": "none"}
    logs = [
        read(long, available="av", **options),
        read(long[long.av == 1], **options),
        read(wide, situation=None, wide=True, available="av", **options),
    ]
    logs[0].save(tmp_path / "log")
    for log in [*logs, mnl_gym.ChoiceLog.load(tmp_path / "log")]:
        fit = mnl_gym.fit(log)
        assert (fit.loglik, *fit.coef) == pytest.approx((-best.fun, *best.x), abs=1e-5)
        assert "not allowed in 600 situations" in fit.summary()
    clustered = mnl_gym.fit(read(long, available="av", customer="visit", **options))
    assert clustered.stderr == pytest.approx(fit.stderr, rel=0.1)
    with pytest.raises(ValueError, match=r"'av', row \d+ .*not allowed"):
        read(long.assign(bought=long.bought * (long.visit > 0)), available="av", **options)


def test_a_row_for_no_purchase_only_where_it_was_chosen_forces_nothing():
    left = TABLE[~TABLE.visit.isin(purchases(TABLE).visit)].drop_duplicates("visit")
    table = pd.concat([TABLE, left.assign(product="none", bought=1)])
    assert_same_fit(read(table, none="none"), read(TABLE))


ITEMS = ["tea", "cola", "milk"]
PRICES = np.random.default_rng(1).uniform(1, 3, (200, 3))
PICKS = np.argmax(np.random.default_rng(2).gumbel(size=(200, 3)) - PRICES, axis=1)


def wide_log(pattern="price_{}", labels=ITEMS, picks=None, extra=(), **options):
    table = pd.DataFrame(PRICES, columns=map(pattern.format, labels))
    table = table.assign(**dict.fromkeys(extra, 9), item=np.array(picks or labels)[PICKS])
    return mnl_gym.read_log(
        table, **{"wide": True, "chosen": "item", "features": "price"} | options
    )


@pytest.mark.parametrize(
    "layout",
    [
        {"pattern": "price{}", "labels": [1, 2, 3]},
        {"pattern": "Price{:02}", "labels": [1, 2, 3], "picks": ["choice1", "choice2", "choice3"]},
        {"pattern": "price{}", "labels": ["A", "B", "C"], "extra": ["price_index"]},
        {"pattern": "price{}", "labels": [1, 2, 3], "extra": ["price_kg1", "price_kg2"]},
        {"pattern": "Price ({})", "picks": ["TEA", "Cola", "milk"]},
        {"pattern": "{}-price", "extra": ["price_list"]},
        {"pattern": "{}_price", "extra": [f"{item}_list_price" for item in ITEMS]},
        {"extra": [f"price_per_kg_{item}" for item in ITEMS]},
        {"extra": [f"price_{item}_before" for item in ITEMS]},
        {"extra": ["price_paid", "price"]},
        {"extra": ["price_index"], "wide": ITEMS},
        {"extra": ["price_index"], "weight": "price_index"},
    ],
    ids=str,
)
def test_wide_headers_name_just_the_items(layout):
    log = wide_log(**layout)
    assert len(log.items) == 3
    assert mnl_gym.fit(log).coef == pytest.approx(mnl_gym.fit(wide_log()).coef)


def test_a_wide_item_is_spelt_as_where_it_was_bought():
    assert wide_log("PRICE_{}", ["TEA", "COLA", "MILK"], ITEMS).items == tuple(sorted(ITEMS))


def test_a_wide_column_that_nobody_bought():
    assert wide_log("price{}", [1, 2, 4], extra=["price3"]).items == ("1", "2", "3", "4")
    with pytest.raises(ValueError, match=r"'price_kefir' an item .* list of items"):
        wide_log(extra=["price_kefir"])
    assert "kefir" in wide_log(extra=["price_kefir"], wide=[*ITEMS, "kefir"]).items
    for column in ("price0", "price4"):
        with pytest.raises(ValueError, match=f"'{column}' an item"):
            wide_log("price{}", [1, 2, 3], extra=[column])
    with pytest.raises(ValueError, match="wide lists 'kefri'"):
        wide_log(extra=["price_kefir"], wide=[*ITEMS, "kefri"])
    sizes = [f"size_{item}" for item in ITEMS]
    summaries = ["price_selected", "size_selected"]
    assert len(wide_log(extra=[*sizes, *summaries], features="price + size").items) == 3
    assert len(wide_log(extra=["price_rival", *sizes], features="price + size").items) == 3
    with pytest.raises(ValueError, match="'price_rival' an item"):
        wide_log(extra=["price_rival", "size_rival", *sizes], features="price + size")


@pytest.mark.parametrize("extra", [["price-tea"], ["PRICE_TEA"], [f"{i}_price" for i in ITEMS]])
def test_two_columns_for_one_price_are_refused(extra):
    with pytest.raises(ValueError, match=f"'price_tea' and '{extra[0]}' could both"):
        wide_log(extra=extra)


def test_a_rare_item_does_not_make_an_item_of_any_column():
    table = pd.DataFrame({"price_tea": [1, 2], "price_cola": 2, "price_index": 3})
    with pytest.raises(ValueError, match="'price_index' an item"):
        mnl_gym.read_log(
            table.assign(pick=["tea", "cola"]), wide=True, chosen="pick", features="price"
        )


def test_a_wide_row_of_totals_is_not_a_visit():
    table = pd.DataFrame([*PRICES, PRICES.sum(axis=0)], columns=["price1", "price2", "price3"])
    with pytest.raises(ValueError, match=r"row 200 .*adds up"):
        mnl_gym.read_log(
            table.assign(pick=[*PICKS + 1, None]), wide=True, chosen="pick", features="price"
        )


@pytest.mark.parametrize("wide", [{}, [], "a", {"a": {"price": None}}])
def test_a_malformed_wide_is_refused(wide):
    with pytest.raises(ValueError, match="wide must"):
        wide_log(wide=wide)
