"""The optimisers under availability and groups, against brute force."""

from collections import Counter

import numpy as np
import pytest

from mnl_gym import best_assortment
from mnl_gym.model import NestedLogit
from mnl_gym.model.mixture import mixture_optimum
from mnl_gym.model.rules import make_rules, random_offer
from tests.model import reference


def problems(count):
    """Utilities for two classes, revenues, a capacity, the rules, and every allowed offer."""
    rng = np.random.default_rng(0)
    for k in range(count):
        n, capacity = rng.integers(1, 10), rng.integers(1, 6)
        u = rng.normal(rng.normal(0, 2), rng.choice([0.3, 1, 5]), (2, n))
        r = rng.integers(0, 4, n) * 1.0 if k % 3 == 0 else rng.lognormal(0, 1, n)
        available, groups = rng.random(n) < 0.85, rng.integers(0, 3, n)
        limits = {g: rng.integers(0, 3) if k % 2 else n for g in set(groups)}
        allowed = [
            list(s)
            for s in reference.subsets(n, capacity)
            if available[list(s)].all()
            and all(c <= limits[g] for g, c in Counter(groups[list(s)]).items())
        ]
        rules = {"available": available, "groups": groups, "group_limit": limits}
        yield u, r, capacity, rules, allowed


def assert_best(found, allowed, value):
    assert found.tolist() in allowed
    assert value(found.tolist()) == pytest.approx(max(map(value, allowed)), rel=1e-9)


def test_one_logit():
    for (u, _), r, capacity, rules, allowed in problems(400):
        found = best_assortment(u, r, capacity, 2.0, **rules)
        assert_best(found, allowed, lambda s, u=u, r=r: reference.revenue(u, r, s, 2.0))


def test_a_mixture():
    for u, r, capacity, rules, allowed in problems(200):
        found = mixture_optimum(u, np.full(2, 0.5), r, make_rules(len(r), capacity, **rules), 0.0)
        assert_best(
            found, allowed, lambda s, u=u, r=r: sum(reference.revenue(v, r, s, 1) for v in u)
        )


@pytest.mark.parametrize("scale", [0.1, 0.5, 0.9])
def test_a_nested_logit(scale):
    for (u, other), r, capacity, rules, allowed in problems(250):
        nests = np.digitize(other, np.quantile(other, [0.5, 0.8]))
        found = NestedLogit(nests, scale).best(u, None, r, make_rules(len(r), capacity, **rules))
        assert_best(
            found, allowed, lambda s, a=(u, nests, scale), r=r: reference.nested(*a, s) @ r[s]
        )


def test_a_random_offer_is_allowed_and_full():
    for key, (_, r, capacity, rules, allowed) in enumerate(problems(200)):
        offer = sorted(random_offer(len(r), make_rules(len(r), capacity, **rules), key))
        assert offer in allowed
        assert len(offer) == max(map(len, allowed))


def test_random_offers_are_equally_likely():
    rules, n = make_rules(5, 2, [1, 1, 0, 1, 1]), 12_000
    counts = Counter(frozenset(random_offer(5, rules, key)) for key in range(n))
    assert list(counts.values()) == pytest.approx([n / 6] * 6, abs=4 * (n * 5 / 36) ** 0.5)


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"available": [1]}, "available"),
        ({"available": [0, 2]}, "available"),
        ({"groups": [1, 2, 3], "group_limit": 1}, "groups"),
        ({"groups": [1, 2], "group_limit": 0.5}, "group_limit"),
    ],
)
def test_bad_rules_are_named(keywords, name):
    with pytest.raises(ValueError, match=name):
        best_assortment([0, 0], [1, 1], 2, **keywords)
