"""Labels in two letter cases are one label, unless case is what tells them apart."""

import string

import numpy as np
import pandas as pd
import pytest

import mnl_gym
from tests.logs.shop import assert_same_fit, fixed_prices, read, shop

TABLE, VISITS, CATALOG = fixed_prices(shop())
CLEAN = read(TABLE)
BASE_62 = string.digits + string.ascii_uppercase + string.ascii_lowercase


def recased(column):
    """About one cell in five in capitals."""
    return column.mask(np.random.default_rng(0).random(len(column)) < 0.2, column.str.upper())


@pytest.mark.parametrize("column", ["product", "brand", "visit"])
def test_one_label_in_two_cases(column):
    table = TABLE.assign(visit=TABLE.visit.map("visit-{:x}".format))
    log = read(table.assign(**{column: recased(table[column])}))
    assert_same_fit(log, CLEAN)
    assert f"Column '{column}' of the log holds both" in log.notes[0]


@pytest.mark.parametrize(
    "slip", ["Café\xa0crème", "Café  crème", "Café crème.", "Ｃａｆé crème", "Café crème\0"]
)
def test_other_slips_of_typing(slip):
    table = TABLE.copy()
    table.loc[(table["product"] == "Café crème").idxmax(), "product"] = slip
    assert_same_fit(read(table), CLEAN)


def test_turkish_capitals():
    table = TABLE.replace({"Müsli": "Fındık", "NA": "incir"})
    shouted = table[:40].replace({"Fındık": "FINDIK", "incir": "İNCİR"})
    assert_same_fit(read(pd.concat([shouted, table[40:]])), read(table))


def test_customers_stores_and_the_label_for_no_purchase():
    people = (TABLE.visit % 40).map("ann{}@shop.example".format)
    assert read(TABLE.assign(who=recased(people)), customer="who").customers.max() == 39
    counts = TABLE.groupby(
        [TABLE.visit % 2, "product", "brand", "price"], as_index=False
    ).bought.sum()
    counts = counts.assign(n=200, visit=counts.visit.map({0: "North side", 1: "South side"}))
    mixed = counts.assign(visit=counts.visit.mask(counts.index % 3 == 0, counts.visit.str.lower()))
    assert_same_fit(read(mixed, visitors="n"), read(counts, visitors="n"))
    idle = pd.DataFrame(
        {"visit": range(300), "product": ["None", "NONE", "none"] * 100, "bought": 0}
    )
    assert_same_fit(read(pd.concat([TABLE, idle]), none="none"), CLEAN)


@pytest.mark.parametrize("retyped", [1, 5])
def test_names_with_odd_capitals_are_not_codes(retyped):
    sizes = TABLE["product"].factorize()[0]
    names = pd.Series([f"Cola{size + 1}00mL" for size in sizes])
    table = TABLE.assign(product=names.mask(sizes < retyped, recased(names)))
    assert len(read(table).items) == 5


def test_a_column_outside_the_formula_keeps_one_value_for_each_item_in_any_case():
    brands = TABLE["product"].map(lambda name: f"Brand {name}")
    found = read(TABLE.assign(maker=recased(brands))).design.attributes["maker"]
    assert [name.casefold() for name in found] == [f"brand {i}".casefold() for i in CLEAN.items]


def test_stores_named_by_letter_are_not_codes():
    stores = pd.Series([f"Store-{string.ascii_uppercase[v % 26]}" for v in TABLE.visit])
    table = TABLE.assign(store=stores.mask(TABLE.visit > 150, stores.str.upper()))
    assert read(table, customer="store").customers.max() == 25


def counted(alphabet, prefix="", step=1):
    return [prefix + (alphabet[k // 62] + alphabet[k % 62])[::step] for k in range(300)]


def random_twins():
    letters = np.random.default_rng(0).choice(list(BASE_62), (150, 12))
    return [case("".join(row)) for row in letters for case in (str, str.swapcase)]


@pytest.mark.parametrize(
    "ids", [counted(BASE_62), counted(BASE_62.swapcase(), "s_", -1), random_twins()]
)
def test_ids_in_base_62_stay_apart(ids):
    named = np.array(ids)[TABLE.visit]
    log = read(TABLE.assign(visit=named, who=named), customer="who")
    assert (len(log), log.customers.max()) == (300, 299)
    assert "kept apart" in log.notes[0]


def test_visits_stay_apart_if_their_rows_cannot_be_one_visit():
    assert_same_fit(
        read(TABLE.assign(visit=[f"{'vV'[v % 2]}{v // 2}" for v in TABLE.visit])), CLEAN
    )


def test_items_stay_apart_if_shown_together_or_both_in_the_catalogue():
    names = {"NA": "m", "007": "M"}
    assert (
        read(TABLE.replace(names)).times_shown.tolist()
        == read(TABLE.replace({"NA": "n", "007": "M"})).times_shown.tolist()
    )
    visits = pd.DataFrame({"shelf": ["m,x", "M,x"], "bought": ["m", "M"]})
    catalog = pd.DataFrame({"product": ["m", "M", "x"], "price": [1, 2, 3]})
    log = read(visits, shown="shelf", catalog=catalog, features="price")
    assert dict(zip(log.items, log.revenues, strict=True)) == {"m": 1, "M": 2, "x": 3}


def test_lists_purchases_and_catalogue_may_each_have_their_own_case():
    visits = VISITS.assign(
        shelf=recased(VISITS.shelf.map(",".join)), bought=VISITS.bought.str.lower()
    )
    catalog = CATALOG.assign(product=CATALOG["product"].str.swapcase())
    assert_same_fit(read(visits, shown="shelf", catalog=catalog), CLEAN)


def test_todays_catalogue_and_arguments_in_another_case():
    fit = mnl_gym.fit(CLEAN)
    today = CATALOG.assign(product=CATALOG["product"].str.upper(), brand=CATALOG.brand.str.lower())
    assert fit.predict(catalog=today) == pytest.approx(fit.predict())
    assert fit.predict(["MÜSLI", "na"]) == fit.predict(["Müsli", "NA"])
    both = pd.DataFrame({"product": ["Müsli", "müsli"], "brand": "Zed", "price": [1, 2]})
    assert list(fit.predict(catalog=both)) == ["Müsli", "müsli", None]
