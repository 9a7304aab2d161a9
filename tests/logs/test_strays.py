"""No single cell, visit or misnamed column decides a result in silence."""

import numpy as np
import pandas as pd
import pytest

import mnl_gym
from tests.logs.shop import assert_same_fit, fixed_prices, purchases, read, shop

TABLE = shop()
FIXED, VISITS, CATALOG = fixed_prices(TABLE)
SOLD, UNSOLD = (int(TABLE.index[TABLE.bought == flag][3]) for flag in (1, 0))


@pytest.mark.parametrize("row", [SOLD, UNSOLD])
@pytest.mark.parametrize(
    ("table", "factor"), [(TABLE, 100), (FIXED, 10), (FIXED, 0.01), (FIXED, 0)]
)
@pytest.mark.parametrize("column", ["price", "margin"])
def test_a_mistyped_cell_is_named_and_its_visit_left_out(table, factor, row, column):
    table = table.assign(margin=table.price / 2)
    wrong = table.assign(**{column: table[column].mask(table.index == row, factor * table[column])})
    log = read(wrong, revenue="margin")
    assert_same_fit(log, read(table[table.visit != table.visit[row]]))
    assert f"'{column}', row {row} of the log: {wrong[column][row]:.12g} is far" in log.notes[0]
    assert (len(log), log.row_revenues.max()) == (300, table.margin.max())


def test_long_tails_and_rare_offers_are_no_mistakes():
    generator = np.random.default_rng(0)
    levels = FIXED.price**6 * generator.lognormal(0, 0.3, len(FIXED))
    sale = FIXED.price.mask(FIXED.index == SOLD, FIXED.price / 2)
    for price in (levels, sale):
        log = read(
            FIXED.assign(price=price, coupon=5 * (FIXED.index == 9)), features="price + coupon"
        )
        assert log.data.visits.all()


def test_a_mistyped_cell_of_a_catalogue_is_named():
    with_typo = CATALOG.assign(price=CATALOG.price.replace({4: 400}))
    (note,) = read(VISITS, shown="shelf", catalog=with_typo).notes
    assert "'price' (catalogue row" in note
    assert "400 is 133 times" in note


def test_a_mistyped_weight_is_named_and_does_not_narrow_the_errors():
    fit = mnl_gym.fit(read(TABLE.assign(w=np.where(TABLE.visit == 0, 1000, 1)), weight="w"))
    assert "'w', row 0 of the log: 1000 is 1,000 times" in fit.notes[0]
    assert (fit.stderr > mnl_gym.fit(read(TABLE)).stderr).all()


def test_a_stray_visit_does_not_end_a_log_of_purchases():
    sold = purchases(TABLE)
    idle = TABLE[~TABLE.visit.isin(sold.visit)]
    stray = idle[idle.visit == idle.visit.min()]
    log = read(pd.concat([sold, stray]))
    assert log.purchases_only
    assert_same_fit(log, read(sold))
    assert f"row {stray.index[0]}" in log.notes[0]
    assert not read(pd.concat([sold, idle[:20]])).purchases_only
    assert not read(pd.concat([sold.assign(n=1), stray.assign(n=99)]), weight="n").purchases_only
    declared = pd.concat([sold, stray, stray[:1].assign(product="left", bought=1)])
    assert not read(declared, none="left").purchases_only


def test_takings_are_not_taken_for_prices():
    for table, revenues in [(TABLE, TABLE.price), (FIXED, FIXED.price / 3)]:
        log = read(table.assign(takings=revenues * table.bought), revenue="takings")
        np.testing.assert_allclose(log.row_revenues, revenues)
        assert "'takings' holds takings" in log.notes[0]
    with pytest.raises(ValueError, match=r"'takings', row \d+ .*0 unless"):
        read(TABLE.assign(takings=TABLE.price * TABLE.bought / 3), revenue="takings")
    weeks = FIXED.groupby([FIXED.visit % 3, "product", "price"], as_index=False).bought.sum()
    weeks = weeks.assign(n=200, takings=weeks.price * weeks.bought)
    log = read(weeks, features="price", visitors="n", revenue="takings")
    np.testing.assert_allclose(log.row_revenues, weeks.price)


def test_a_batch_of_prices_in_cents():
    slipped = TABLE.visit < 12
    log = read(TABLE.assign(price=TABLE.price.mask(slipped, 100 * TABLE.price)))
    assert_same_fit(log, read(TABLE[~slipped]))
    assert "more such cells in column 'price'" in log.notes[-1]


def test_a_mistyped_margin_in_todays_catalogue_is_named():
    catalog = CATALOG.assign(margin=[2.0, 300, 2.5, 3, 1])
    result = mnl_gym.evaluate(read(FIXED), ["Müsli"], catalog=catalog, catalog_revenue="margin")
    assert any("'margin'" in note and "300 is 100 times" in note for note in result.notes)
