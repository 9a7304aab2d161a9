from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import mnl_gym
from mnl_gym.decisions import search
from mnl_gym.decisions.constraints import Rules, Sums
from tests.decisions.shops import earns, long_table, offers, read_table


def revenue(u, r, items):
    """For `u` `(N, slots)`, by the textbook's formula."""
    own = np.array([u[item, place % u.shape[1]] for place, item in enumerate(items)])
    weights = np.exp(np.append(own, 0) - own.max(initial=0))
    return weights[:-1] @ r[list(items)] / weights.sum()


def test_simple_rules_against_brute_force():
    generator = np.random.default_rng(0)
    for _ in range(200):
        u = generator.standard_normal((7, 1)) * generator.choice([1, 5, 300])
        r = generator.choice([0, 0.3, 1, *generator.random(4)], 7)
        forced, _, free = np.split(generator.permutation(7), np.sort(generator.integers(3, size=2)))
        most = generator.integers(max(len(forced), 1), 6)
        least = generator.integers(most + 1)
        best = Rules(forced, free, least, most).best(u, r, 0.0)
        assert least <= len(set(best)) <= most
        assert set(forced) <= set(best) <= {*forced, *free}
        sizes = range(max(least - len(forced), 0), most - len(forced) + 1)
        rivals = [revenue(u, r, [*forced, *more]) for k in sizes for more in combinations(free, k)]
        assert revenue(u, r, best) == pytest.approx(max(rivals), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("slots", [False, True])
@pytest.mark.parametrize("kind", ["none", "groups", "overlapping"])
def test_sums_slots_and_visitors_against_brute_force(kind, slots):
    generator, solved = np.random.default_rng(1), 0
    for trial in range(10):
        groups, widths, r = np.arange(6) % 2, generator.random(6), generator.uniform(1, 3, 6)
        rows, low, high = np.eye(2)[groups].T, np.zeros(2), generator.integers(1, 3, 2) * 1.0
        if kind == "overlapping":
            rows, low = np.vstack((rows, widths, np.arange(6) < 2)), np.array([0, 0, 0, 1])
            high = np.append(high, [generator.uniform(0.3, 1.5), np.inf])
        sums = Sums(csr_array(rows), low, high, groups if kind == "groups" else None)
        forced, least = np.arange(6)[6 - trial % 2 :], generator.choice([0, 0, 2])
        seats = np.ones((6, 3), np.bool_) if slots else None
        rules = Rules(
            forced, np.arange(6 - trial % 2), least, 3, None if kind == "none" else sums, seats
        )
        u = 2 * generator.standard_normal((1 + trial % 3, 6, 3 if slots else 1))
        shares = generator.dirichlet(np.ones(len(u)))
        values = {
            items: shares @ [revenue(each, r, items) for each in u]
            for size in range(least, 4)
            for items in (permutations if slots else combinations)(range(6), size)
            if set(forced) <= set(items)
            and (kind == "none" or np.all((low <= (t := rows[:, items].sum(axis=1))) & (t <= high)))
        }
        if not values:
            assert rules.best(u[0], r, 0.0) is None
            continue
        best, shortfall = search.best_on_average(rules, u, shares, r, 0.0)
        assert (values[tuple(best)], shortfall) == pytest.approx((max(values.values()), 0))
        solved += 1
    assert solved >= 5


ITEMS = pd.DataFrame(
    {
        "item": range(8),
        "price": [4.0, 5, 6, 7, 8, 9, 10, 11],
        "brand": list("aabbbccc"),
        "aisle": ["tea", "jam", "tea", "tea", "jam", "jam", "jam", "jam"],
        "width": [10, 20, 10, 30, 30, 40, 50, 20],
    }
)


@pytest.fixture(scope="module")
def table():
    generator = np.random.default_rng(0)
    shown = offers(generator, 1000, 8, 3)
    rows = long_table(generator, shown, -0.1 * ITEMS.price.to_numpy()[shown])
    return rows.drop(columns="price").merge(ITEMS, how="left").assign(stocked=1)


@pytest.mark.parametrize("source", ["log", "catalogue"])
def test_rules_name_columns_of_the_log_or_the_catalogue(table, source):
    rules = {"at_most": {"brand": 2}, "at_least": {"aisle": {"tea": 2}}, "budget": {"width": 85}}
    if source == "catalogue":
        table, rules = table.drop(columns=["brand", "aisle", "width"]), rules | {"catalog": ITEMS}
    best = mnl_gym.recommend(read_table(table), 4, **rules)
    utilities, prices = np.array([each.utility for each in best.evidence]), ITEMS.price.to_numpy()
    allowed = [
        list(items)
        for size in (2, 3, 4)
        for items in combinations(range(8), size)
        if (own := ITEMS.iloc[list(items)]).brand.value_counts().max() <= 2
        and (own.aisle == "tea").sum() >= 2
        and own.width.sum() <= 85
    ]
    assert best.items in allowed
    assert best.best_guess.items == max(allowed, key=lambda items: earns(utilities, prices, items))


def test_an_item_that_is_out_of_stock_is_not_offered(table):
    log = read_table(table, available="stocked")
    gone = mnl_gym.recommend(log, 3).items[0]
    today = ITEMS.assign(stocked=ITEMS.item != gone)
    best = mnl_gym.recommend(log, 3, catalog=today)
    assert gone not in [*best.items, *best.best_guess.items, *best.baseline.items]
    with pytest.raises(ValueError, match="not available"):
        mnl_gym.recommend(log, 3, catalog=today, must_include=[gone])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"at_most": {"brnd": 1}}, "Did you mean 'brand'"),
        ({"at_most": {"brand": {"z": 1}}}, "names 'z'"),
        ({"at_most": {"brand": 1.5}}, "brand"),
        ({"at_most": 2}, "must map"),
        ({"at_most": {"brand": 1}, "must_include": [0, 1]}, "no offer"),
        ({"at_least": {"brand": 2}}, "no offer"),
        ({"budget": {"brand": 3}}, "not an amount"),
        ({"budget": {"width": 15}, "min_items": 2}, "no offer"),
    ],
)
def test_refusals(table, rules, message):
    with pytest.raises(ValueError, match=message):
        mnl_gym.recommend(read_table(table), 3, **rules)


def test_a_search_that_cannot_finish_is_refused_under_rules_and_owned_up_to_without(monkeypatch):
    generator, price = np.random.default_rng(0), ITEMS.price.to_numpy()
    shown, firm = offers(generator, 3000, 8, 3), generator.integers(2, size=(3000, 1))
    utilities = np.where(firm, -0.05 * price[shown], 3 - 0.7 * price[shown])
    rows = long_table(generator, shown, utilities, price=price[shown], firm=firm)
    log = read_table(rows, "price * firm")
    monkeypatch.setattr(search, "QUICK_WORK", 1)
    assert "for the search to finish" in " ".join(mnl_gym.recommend(log, 3).notes)
    with pytest.raises(ValueError, match="too hard to solve exactly"):
        mnl_gym.recommend(log, 3, catalog=ITEMS, at_most={"brand": 2})
