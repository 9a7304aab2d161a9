"""The market keywords, alone and combined, against brute force."""

import pickle
from collections import Counter
from itertools import combinations

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from scipy.optimize import linprog

import agents
import mnl_gym
from mnl_gym.model import NestedLogit, make_rules
from mnl_gym.wrappers import FlatObservation, RecordLog, TopKAction
from tests.model import reference

N, K, D, T = 6, 3, 2, 8
KEYWORDS = ["item_effects", "theta", "choice_model", "available", "stock", "groups"]
COMBINATIONS = [(k,) for k in KEYWORDS] + [*combinations(KEYWORDS, 2), (*KEYWORDS[:4], "groups")]
COMBINATIONS.append(tuple(KEYWORDS))


def decoy(items, utilities, features):
    """No random-utility model: an item gains from each offered item with a lower first feature."""
    beaten = (features[items, :1] > features[items, 0]).sum(axis=1)
    return reference.probabilities(utilities[items] + beaten, 1.0)[:-1]


class Case:
    """A market whose every quantity is given, so that any offer's value can be worked out here."""

    def __init__(self, kind, names, seed):
        rng, classes = np.random.default_rng(seed), 2 if kind == "Mixture" else 1
        rounds = (T,) if kind == "Contextual" else ()
        self.given = given = {
            "features": rng.normal(size=(*rounds, N, D)),
            "revenues": rng.uniform(1, 9, (*rounds, N)),
            "theta": rng.normal(size=(T,) * ("theta" in names) + (2,) * (classes - 1) + (D,)),
            "outside_weight": 2.0,
        }
        options = {
            "item_effects": {"item_effects": rng.normal(size=(T, N)[seed % 2 :])},
            "choice_model": {
                "choice_model": [NestedLogit(["a", "b", "a", "c", "b", "a"], 0.4), decoy][seed % 2]
            },
            "available": {"available": rng.random((T, N)) < 0.7},
            "stock": {"stock": rng.integers(0, 3, N)},
            "groups": {"groups": list("xxyyxz"), "group_limit": [1, {"x": 2, "z": 0}][seed % 2]},
        }
        for name in names:
            given |= options.get(name, {})
        self.classes = classes
        self.env = gym.make(f"{kind}MNL-v0", capacity=K, horizon=T, **given)

    def at(self, name, t, ndim, default=None):
        value = np.asarray(self.given.get(name, default))
        return value[t] if value.ndim > ndim else value

    def chances(self, t, items):
        x, items = self.at("features", t, 2), np.array(items, int)
        theta = np.atleast_2d(self.at("theta", t, self.classes))
        utilities = theta @ x.T + self.at("item_effects", t, 1, np.zeros(N)) - np.log(2)
        model = self.given.get("choice_model")
        if isinstance(model, NestedLogit):
            return np.mean([reference.nested(u, "abacba", 0.4, items) for u in utilities], axis=0)
        model = model or (lambda items, u, _: reference.probabilities(u[items], 1.0)[:-1])
        return np.mean([model(items, u, x) for u in utilities], axis=0)

    def value(self, t, items):
        return self.chances(t, items) @ self.at("revenues", t, 1)[list(items)]

    def allows(self, t, items, stock):
        there = self.at("available", t, 1, np.ones(N, bool)) & (np.asarray(stock) > 0)
        groups, limit = self.given.get("groups", range(N)), self.given.get("group_limit", 1)
        counts = Counter(groups[i] for i in items)
        limits = limit if isinstance(limit, dict) else dict.fromkeys(counts, limit)
        return there[list(items)].all() and all(c <= limits.get(g, K) for g, c in counts.items())

    def offers(self, t, stock):
        return [s for s in reference.subsets(N, K) if self.allows(t, s, stock)]

    def fluid_bound(self):
        """The programme with one variable for every round and every offer."""
        stock = self.given["stock"]
        pairs = [(t, s) for t in range(T) for s in self.offers(t, stock)]
        uses = np.zeros((N + T, len(pairs)))
        for column, (t, items) in enumerate(pairs):
            uses[list(items), column], uses[N + t, column] = self.chances(t, items), 1
        return -linprog([-self.value(*pair) for pair in pairs], uses, [*stock, *[1] * T]).fun


@pytest.mark.parametrize("names", COMBINATIONS, ids="+".join)
@pytest.mark.parametrize("kind", ["Linear", "Contextual", "Mixture"])
@pytest.mark.parametrize("seed", [0, 1])
def test_offers_regret_and_the_oracle_match_brute_force(kind, names, seed):
    case, rng = Case(kind, names, seed), np.random.default_rng(seed)
    env, stock = case.env, np.array(case.given.get("stock", [T] * N))
    bound = case.fluid_bound() if "stock" in names else None
    oracle, obs = agents.make("oracle", env), env.reset(seed=seed)[0]
    for t in range(T):
        best = max(case.value(t, items) for items in case.offers(t, stock))
        assert case.allows(t, oracle.act(obs), stock)
        assert case.value(t, oracle.act(obs)) == pytest.approx(best)
        if "available" in obs:
            listed = case.at("available", t, 1, np.ones(N, bool))
            assert obs["available"].tolist() == (listed & (stock > 0)).tolist()

        action, kept = rng.integers(0, N + 1, K), []
        for item in sorted(set(action) - {N}):
            kept += [item] * int(case.allows(t, [*kept, item], stock))
        obs, _, _, _, info = env.step(action)
        assert obs in env.observation_space
        assert obs["offered"].tolist() == kept + [N] * (K - len(kept))
        assert info.get("dropped", 0) == len(set(action) - {N}) - len(kept)
        assert info["expected_revenue"] == pytest.approx(case.value(t, kept))
        benchmark = best if bound is None else bound / T
        assert info["regret"] + info["expected_revenue"] == pytest.approx(benchmark, rel=1e-6)
        stock -= np.arange(N) == obs["choice"]
        assert bound is None or obs["stock"].tolist() == stock.tolist()


def test_the_fluid_bound_of_a_large_shop_is_that_of_the_programme_in_sales():
    n, k, rounds, rng = 150, 5, 10_000, np.random.default_rng(0)
    stock = rng.integers(20, 200, n)
    env = gym.make("LinearMNL-v0", capacity=k, stock=stock, outside_weight=5).unwrapped
    v, eye = np.exp(env.utilities[0]) / 5, np.eye(n)
    rows = np.vstack((np.c_[eye / v, -np.ones(n)], np.r_[1 / v, -k]))
    bounds = [(0, units) for units in (*stock, None)]
    solved = linprog(
        -np.r_[env.revenues, 0], rows, [0] * (n + 1), [[1] * (n + 1)], [rounds], bounds
    )
    assert env.best_revenue * rounds == pytest.approx(-solved.fun, rel=1e-6)


def test_the_fluid_bound_holds_for_utilities_far_apart():
    for seed in range(5):
        case = Case("Linear", ["stock"], seed)
        case.given["item_effects"] = np.random.default_rng(seed).normal(10, 30, N)
        env = gym.make("LinearMNL-v0", capacity=K, horizon=T, **case.given).unwrapped
        assert env.best_revenue * T == pytest.approx(case.fluid_bound(), rel=1e-6)


def test_customers_buy_as_a_choice_model_says():
    case, n = Case("Linear", ["choice_model"], 1), 8_000
    env = gym.make("LinearMNL-v0", capacity=K, **case.given)
    env.reset(seed=0)
    seen = np.bincount([env.step([0, 2, 5])[0]["chosen_slot"] for _ in range(n)])[:K] / n
    p = case.chances(0, [0, 2, 5])
    assert (abs(seen - p) <= 4 * np.sqrt(p * (1 - p) / n)).all()


def test_a_nested_logit_of_scale_one_is_the_plain_market():
    plain = gym.make("LinearMNL-v0", outside_weight=3)
    nested = gym.make("LinearMNL-v0", outside_weight=3, choice_model=NestedLogit([0, 1] * 15, 1))
    plain.reset(seed=0)
    nested.reset(seed=0)
    for t in range(200):
        ours, theirs = plain.step([t % 30, 3, 8]), nested.step([t % 30, 3, 8])
        assert data_equivalence(ours[:4], theirs[:4], exact=True)
        assert ours[4] == pytest.approx(theirs[4])


def test_drawn_effects_and_availability_have_the_stated_spread_and_chance():
    env = gym.make("LinearMNL-v0", n_items=2_000, item_effects=0.6, available=0.3).unwrapped
    plain = gym.make("LinearMNL-v0", n_items=2_000).unwrapped
    first, second = env.reset(seed=0)[0], env.step([])[0]
    assert (first["features"] == plain.features).all()
    assert (env.utilities - plain.utilities).std() == pytest.approx(0.6, abs=4 * 0.6 / 4_000**0.5)
    both = first["available"] & second["available"]
    assert both.mean() == pytest.approx(0.09, abs=4 * (0.09 * 0.91 / 2_000) ** 0.5)


def test_functions_of_the_round_and_the_history():
    def tired(t, history, generator):
        return -np.bincount([past.choice for past in history], minlength=4)[:3]

    env = gym.make(
        "LinearMNL-v0",
        features=np.eye(3),
        theta=lambda t, history, generator: np.full(3, 9.0 + t),
        item_effects=tired,
        available=lambda t, history, generator: [t != 1, True, True],
    ).unwrapped
    env.reset(seed=0)
    assert env.step([0])[0]["available"].tolist() == [0, 1, 1]
    assert env.utilities.tolist() == [[9, 10, 10]]
    assert env.problem.fixed_design
    with pytest.raises(ValueError, match="item_effects cannot depend on the history"):
        gym.make("LinearMNL-v0", n_items=3, item_effects=tired, stock=5).reset()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [*COMBINATIONS[:6], COMBINATIONS[-1]], ids="+".join)
def test_gymnasiums_tools_and_the_wrappers_work(names):
    given = Case("Linear", names, 0).given | {"capacity": K, "horizon": T}
    check_env(gym.make("LinearMNL-v0", **given).unwrapped)
    recorder = RecordLog(gym.make("LinearMNL-v0", render_mode="ansi", **given))
    env = FlatObservation(TopKAction(recorder), feedback=True)
    env.reset(seed=0)
    env.step(np.ones(N))
    twin = pickle.loads(pickle.dumps(env))
    for scores in np.random.default_rng(0).uniform(-1, 1, (T - 1, N)):
        step = env.step(scores)
        assert data_equivalence(step, twin.step(scores), exact=True)
        assert step[0] in env.observation_space
    assert f"round {T}/{T}" in env.render()
    assert len(recorder.log) == T
    copies = gym.make_vec("LinearMNL-v0", 2, **given)
    copies.reset(seed=0)
    assert copies.step(copies.action_space.sample())[0] in copies.observation_space


def test_a_wrong_optimiser_or_a_wrong_model_is_an_error():
    def lazy(items, utilities, features):
        return decoy(items, utilities, features)

    lazy.best = lambda utilities, features, revenues, rules: [int(utilities.argmin())]
    env = gym.make("LinearMNL-v0", choice_model=lazy)
    env.reset(seed=0)
    with pytest.raises(RuntimeError, match="best"):
        env.step([0, 1, 2, 3])
    for answer in (np.nan, 0.9, -0.1):
        with pytest.raises(ValueError, match="choice_model"):
            gym.make("LinearMNL-v0", choice_model=lambda i, u, x, a=answer: np.full(len(i), a))


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"item_effects": -1}, "item_effects"),
        ({"item_effects": np.ones(5), "n_items": 6}, "item_effects"),
        ({"item_effects": np.ones((5, 30)), "horizon": 6}, "item_effects"),
        ({"theta": np.ones((5, 10)), "horizon": 6}, "theta"),
        ({"theta": lambda *_: [1.0]}, "theta in round 0"),
        ({"available": 1.5}, "available"),
        ({"available": np.full((3, 30), 0.5)}, "available"),
        ({"available": lambda *_: np.full(30, 2)}, "available in round 0"),
        ({"stock": -1}, "stock"),
        ({"stock": 2.5}, "stock"),
        ({"stock": [1, 2], "n_items": 3}, "stock"),
        ({"stock": 5, "available": 0.5, "horizon": 10**7}, "stock"),
        ({"groups": [0] * 30}, "group_limit"),
        ({"group_limit": 1}, "groups"),
        ({"groups": [0, 1], "group_limit": 1, "n_items": 3}, "groups"),
        ({"groups": [0, np.nan], "group_limit": 1}, "groups"),
        ({"groups": [0, 1], "group_limit": {2: 1}}, "group_limit"),
        ({"groups": [0, 1], "group_limit": -1}, "group_limit"),
        ({"groups": [0, 1], "group_limit": [1, 1]}, "group_limit must be one number, or a dict"),
        ({"stock": {0: 3}}, "stock must be the units at the start"),
        ({"theta": lambda t: np.ones(10)}, "theta must be a function of"),
        ({"theta": np.ones((1, 10))}, "theta has a leading axis of one round"),
        ({"redraw_instance": "false"}, "redraw_instance"),
        ({"features": np.ones((5, 4, 2))}, "ContextualMNL-v0"),
        ({"choice_model": "nested"}, "choice_model"),
        ({"choice_model": NestedLogit}, "choice_model.*not the class"),
        ({"choice_model": lambda items, utilities: 0}, "choice_model must be a function of"),
        ({"choice_model": NestedLogit([0, 1], 0.5)}, "nests"),
        ({"choice_model": decoy, "n_items": 200, "capacity": 8}, "choice_model"),
        ({"choice_model": decoy, "stock": 9, "available": 0.5}, "each of 10,000 rounds"),
    ],
)
def test_bad_keywords_are_named(keywords, name):
    with pytest.raises(ValueError, match=name):
        gym.make("LinearMNL-v0", **keywords).reset(seed=0)


def test_a_model_is_asked_once_for_each_offer_while_its_inputs_stay_the_same():
    asked = []

    def counting(items, utilities, features):
        asked.append(tuple(items))
        return decoy(items, utilities, features)

    sizes = {"n_items": N, "capacity": K, "horizon": 50}
    gym.make(
        "ContextualMNL-v0", features=np.eye(N), stock=3, choice_model=counting, **sizes
    ).reset()
    assert min(Counter(asked).values()) == 1  # the fluid bound asks again only for its own offers


def test_the_truth_and_the_nested_logit_check_their_arguments():
    nested, ones = NestedLogit([0, 0, 1], 0.5), np.ones(3)
    truth = gym.make("LinearMNL-v0", n_items=3).unwrapped.truth
    rules = make_rules(3, 2, [True, False, True], [0, 0, 1], 1)
    assert truth.best(ones, rules).tolist() == nested.best(ones, None, ones, rules).tolist()
    for items in ([3], [-1], [1, 1]):
        for chances in (truth.chances, lambda items: nested(items, ones)):
            with pytest.raises(ValueError, match="items"):
                chances(items)
    strangers = (2, make_rules(2, 2, [True, True]), (*rules[:3], rules[3][:1]), (-1, *rules[1:]))
    for best in (truth.best, lambda revenues, rules: nested.best(ones, None, revenues, rules)):
        with pytest.raises(ValueError, match="revenues"):
            best(np.ones(2), rules)
        for wrong in strangers:
            with pytest.raises(ValueError, match="rules"):
                best(ones, wrong)


def test_top_scores_pass_over_items_that_the_rules_forbid():
    rules = {"available": [0, 1, 1, 1, 1], "groups": list("abbcc"), "group_limit": 1}
    env = TopKAction(gym.make("LinearMNL-v0", capacity=2, **rules))
    env.reset(seed=0)
    obs, _, _, _, info = env.step([0.9, 0.7, 0.8, 0.1, 0.2])
    assert (obs["offered"].tolist(), info["dropped"]) == ([2, 4], 0)


def test_a_replay_takes_only_constant_item_effects():
    env = gym.make("OfflineMNL-v0", item_effects=1.0, horizon=10)
    assert mnl_gym.run(env, agents.make("oracle", env)).regret.max() == 0
    with pytest.raises(ValueError, match="stock"):
        gym.make("OfflineMNL-v0", stock=3)
