"""A log's dates, and not the order of its rows, say when its visits took place."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mnl_gym
from mnl_gym.logs.checks.order import times
from tests.logs.shop import fixed_prices, read, shop

TABLE = shop()
STAMPS = pd.Timestamp("2026-02-20") + pd.to_timedelta(TABLE.visit * 2, "h")
ORDERS = {
    "oldest first": lambda table: table,
    "newest first": lambda table: table[::-1],
    "by product": lambda table: table.sort_values("product", kind="stable"),
}
FORMS = {
    "stamps": STAMPS,
    "zoned": STAMPS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "ISO": STAMPS.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "US": STAMPS.dt.strftime("%m/%d/%Y %I:%M %p"),
    "BigQuery": STAMPS.dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
    "short": STAMPS.dt.strftime("%m/%d/%y %H:%M"),
    "May": (STAMPS + pd.Timedelta(days=60)).dt.strftime("%d %b %Y %H:%M"),
    "German": STAMPS.dt.strftime("%d.%m.%Y %H:%M"),
    "British": STAMPS.dt.strftime("%d/%m/%Y %H:%M"),
}


def visits_in_time(table, log):
    return table.visit.unique()[np.argsort(times(log))].tolist()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("form", FORMS)
def test_dates_set_the_order_however_they_are_written_and_sorted(order, form, tmp_path):
    table = ORDERS[order](TABLE.assign(**{"Created At": FORMS[form]}))
    table.to_csv(tmp_path / "log.csv", index=False)
    table.to_parquet(tmp_path / "log.parquet")
    read(table).save(tmp_path / "saved")
    logs = [read(tmp_path / name) for name in ("log.csv", "log.parquet")]
    for log in [*logs, mnl_gym.ChoiceLog.load(tmp_path / "saved")]:
        assert visits_in_time(table, log) == list(range(300))
        assert any("'Created At'" in note for note in log.notes) == (order != "oldest first")


def test_a_date_sorts_a_shuffled_table_only_if_it_names_the_situations():
    table = TABLE.assign(date=STAMPS).iloc[np.argsort(TABLE.visit * 77 % 300, kind="stable")]
    assert "add it to situation" in read(table).notes[0]
    log = read(table, situation=["date", "visit"])
    assert visits_in_time(table, log) == list(range(300))
    assert "from 2026-02-20 to 2026-03-16" in log.notes[0]


def test_a_blank_date_does_no_harm_and_unreadable_ones_are_named():
    table = TABLE.assign(date=STAMPS.mask(TABLE.visit == 299))[::-1]
    assert visits_in_time(table, read(table)) == list(range(300))
    assert "'date' cannot be read" in read(TABLE.assign(date=STAMPS.dt.strftime("%Y-W%W"))).notes[0]


def test_a_store_that_opened_late_does_not_set_the_order_of_the_weeks():
    weeks = TABLE.assign(week=TABLE.visit // 30, store=TABLE.visit % 3, n=50)
    weeks = weeks.groupby(["store", "week", "product", "n"], as_index=False).bought.sum()
    weeks = weeks.query("store > 0 or week > 4").assign(price=1.0)
    log = read(weeks, situation=["store", "week"], visitors="n", features="product")
    np.testing.assert_allclose(times(log), weeks.drop_duplicates(["store", "week"]).week / 10)
    seller = mnl_gym.Seller(weeks.drop_duplicates("product"), capacity=2, log=log)
    assert seller.log.data.bought[:10].sum() == weeks.query("week == 0").bought.sum()
    np.testing.assert_allclose(times(seller.log), np.sort(times(log)))


def test_a_duration_is_not_an_unreadable_date():
    assert read(TABLE.assign(time=1000 + TABLE.price)).notes == ()


def test_an_unused_time_of_day_in_nanoseconds_does_no_harm():
    clock = pa.array(np.arange(len(TABLE)), pa.time64("ns"))
    assert len(read(pa.table(TABLE).append_column("time", clock))) == 300


def test_a_table_of_lists_has_its_dates_read_too():
    _, lists, catalog = fixed_prices(TABLE)
    table = lists.assign(date=STAMPS.unique())[::-1]
    log = read(table, situation=None, shown="shelf", catalog=catalog)
    assert np.argsort(times(log)).tolist() == list(range(300))[::-1]


@pytest.mark.parametrize("order", ["oldest first", "newest first"])
def test_a_number_that_starts_again_tells_the_direction(order):
    table = ORDERS[order](TABLE.assign(week=(40 + TABLE.visit // 10) % 52))
    assert visits_in_time(table, read(table)) == list(range(300))


@pytest.mark.parametrize(
    "column",
    [
        {"signup_date": STAMPS[::-1].to_numpy()},
        {"date": pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE.price * 100, "D")},
        {"date": STAMPS[::-1].reset_index(drop=True).mask(TABLE.visit % 5 == 0)},
        {"date": [["2026-01-02"]] * len(TABLE)},
        {"day": STAMPS.dt.day_name().astype("category")},
        {"time": TABLE.price},
        {"created_at": pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE.visit * 7 % 50, "D")},
        {"timestamp": TABLE.visit * 3600, "date": STAMPS[::-1].to_numpy()},
        {"date": np.where(TABLE.visit % 2, "9999-12-31", "2026-01-01")},
        {"date": np.array(["2026-01-02", "2026-02-01", "2026-03-01"])[TABLE.visit // 100]},
        {
            "date": np.array(["02/01/2026", "01/02/2026", "02/02/2026", "01/03/2026"])[
                TABLE.visit // 75
            ]
        },
        {"date": [b"\xff2026-01-02"] * len(TABLE)},
        {"month": np.where(TABLE.visit < 150, 12, 1)},
    ],
)
def test_a_column_that_does_not_date_the_visits_is_ignored(column):
    assert read(TABLE.assign(**column)).chronology is None


def test_counts_share_their_weeks_time_in_any_order():
    weeks = TABLE.assign(week=STAMPS.dt.floor("2D"), store=TABLE.visit % 3, price=1.0, n=50)
    weeks = weeks.groupby(["store", "week", "product", "n"], as_index=False).bought.sum()[::-1]
    log = read(weeks, situation=["store", "week"], visitors="n", features="product", revenue=None)
    ranks = weeks.drop_duplicates(["store", "week"]).week.rank(method="dense") - 1
    np.testing.assert_allclose(times(log), ranks / ranks.nunique())
