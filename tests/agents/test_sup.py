"""What the three levelled agents promise: independent bins, exact searches, limits, learning."""

import math
from functools import partial
from itertools import combinations

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from agents.online.elimination.survivors import Survivors
from agents.online.elimination.width import curvature_width, widest_item
from agents.online.mechanisms import check_elimination, elimination, task_env
from agents.online.sup_linear_mnl_fast import survivors
from mnl_gym.toolkit.kernels import at_most

ENUMERATING = ["sup-linear-mnl", "supcb-mnl"]
FAST = "sup-linear-mnl-fast"
ALL = [*ENUMERATING, FAST]
ENVS = ["LinearMNL-v0", "ContextualMNL-v0"]


def make_env(name="LinearMNL-v0", **keywords):
    return gym.make(f"mnl_gym:{name}", **keywords)


def regret(name, env, **options):
    return mnl_gym.run(env, agents.make(name, env, **options)).regret


def all_sets(n, capacity):
    return [list(s) for size in range(1, capacity + 1) for s in combinations(range(n), size)]


def revenue(s, v, r):
    return v[s] @ r[s] / (1 + v[s].sum())


def trace(name, env, falsified, **options):
    """Each round's bin and offer, when bin `falsified` hears that nobody ever buys."""
    agent = agents.make(name, env, **options)
    obs, _ = env.reset(seed=0)
    rounds = []
    for _ in range(env.unwrapped.problem.horizon):
        offer = agent.act(obs)
        rounds.append((math.inf if agent.joins is None else agent.joins, offer.tolist()))
        obs = env.step(offer)[0]
        nothing = {"choice": len(obs["revenues"]), "chosen_slot": len(obs["offered"])}
        agent.update(obs | nothing if rounds[-1][0] == falsified else obs)
    return rounds


@pytest.mark.parametrize("env_name", ENVS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sup-linear-mnl", {"burn_in": 0.7, "threshold": 12, "margin": 0.1}),
        ("supcb-mnl", {"burn_in": 0.7, "radius": 1.3, "threshold": 3, "margin": 0.1}),
        (FAST, {}),
    ],
)
def test_a_bins_outcomes_reach_only_later_bins(name, options, env_name):
    env = make_env(env_name, n_items=10, capacity=3, dim=4, horizon=600)
    honest = trace(name, env, -1, **options)
    used = sorted({index for index, _ in honest} - {math.inf})
    mattered = 0
    for falsified in used:
        other = trace(name, env, falsified, **options)
        for before, after in zip(honest, other, strict=True):
            assert before == after or min(before[0], after[0]) > falsified
        mattered += other != honest
    assert mattered >= 3


@pytest.mark.parametrize("seed", range(60))
def test_the_pruned_search_agrees_with_brute_force(seed):
    generator = np.random.default_rng(seed)
    n = int(generator.integers(1, 9))
    capacity, spread = int(generator.integers(1, n + 1)), generator.choice([0.3, 1.0, 5.0])
    r = generator.choice([0.0, 0.5, 1.0], n) if seed % 3 == 0 else generator.random(n)
    r /= r.max() or 1.0
    v, weights = np.exp(generator.normal(0, spread, (2, n)))
    standing, alive = Survivors(v, r, capacity, 4), all_sets(n, capacity)
    for level in range(1, 5):
        w, threshold = generator.random(n) * 0.3, generator.random()
        for _ in range(6):
            w = w * generator.uniform(0.5, 1, n)
            width = curvature_width(weights, w) if seed % 2 else widest_item(4 * w)
            wide = [s for s in alive if width.of(np.array(s)) > threshold]
            found = standing.wider_than(width, threshold)
            assert standing.all_within(width, threshold) == (found is None) == (not wide)
            if wide:
                assert found.tolist() in wide
                best = max(revenue(s, v, r) for s in wide)
                assert revenue(found, v, r) == pytest.approx(best, abs=1e-11)
        assert standing.wider_than(widest_item(np.zeros(n)), threshold) is None
        v = v * np.exp(generator.normal(0, 0.5, n))
        best = max(revenue(s, v, r) for s in alive)
        leader = standing.best(v)
        standing.eliminate(0.4 / 2**level)
        assert leader.tolist() in alive
        assert revenue(leader, v, r) == pytest.approx(best, abs=1e-11)
        alive = [s for s in alive if revenue(s, v, r) >= best - 0.4 / 2**level]
        assert [s for s in all_sets(n, capacity) if np.array(s) in standing] == alive


def test_width_7_by_hand():
    # p = (1/4, 1/2) and p_0 = 1/4.
    width = curvature_width(np.array([1.0, 2.0]), np.array([0.1, 0.2]))
    assert width.of(np.arange(2)) == pytest.approx(0.1 + 0.8 / math.sqrt(8) + 0.8**2)


@pytest.mark.parametrize("seed", range(40))
def test_an_item_survives_if_a_good_set_holds_it(seed):
    generator = np.random.default_rng(seed)
    u, r, margin = generator.normal(0, 2, 7), generator.random(7), 0.3 * generator.random()
    capacity = int(generator.integers(1, 8))
    values = [(revenue(s, np.exp(u), r), s) for s in all_sets(7, capacity)]
    tau = max(values)[0] - margin
    expected = {i for value, s in values if value >= tau for i in s if r[i] >= tau}
    assert set(survivors(u, r, at_most(capacity), 0.0, margin)) == expected


def test_one_narrow_candidate_bounds_every_good_set():
    """The lemma of docs/sup-linear-mnl-fast.md."""
    generator, sets = np.random.default_rng(0), all_sets(5, 3)
    for _ in range(300):
        u, r, c = generator.normal(0, 2, 5), generator.random(5), generator.uniform(2, 20)
        w, reach = generator.random(5) / c, c * generator.random()
        a, b = u + 0.1 * generator.random(5), u + reach * w * generator.random(5) ** 0.2
        best = max(revenue(s, np.exp(u), r) for s in sets)
        excess = max(revenue(s, np.exp(a + c * w), r) for s in sets) - best
        for s in (s for s in sets if r[s].min() >= best):
            gap = best - revenue(s, np.exp(u), r)
            bound = math.e * reach / c * excess - (1 - reach / c) * gap / math.e
            assert revenue(s, np.exp(b), r) - best <= bound


def test_theory_constants_follow_the_listings():
    fixed = agents.make("sup-linear-mnl", make_env(), constants="theory")
    changing = agents.make("sup-linear-mnl", make_env("ContextualMNL-v0"), constants="theory")
    log_nt, kappa = math.log(300_000), math.exp(-2) / (1 + 4 * math.exp(2)) ** 2
    assert fixed.constants.radius == pytest.approx(72 * math.sqrt(log_nt))
    assert fixed.constants.burn_in == pytest.approx(math.sqrt(kappa / (10 * log_nt)) / 512)
    assert (fixed.constants.margin, len(fixed.bins)) == (128, 14 + 1)
    assert (changing.constants.margin, len(changing.bins)) == (4, 10 + 1)
    supcb = agents.make("supcb-mnl", make_env(), constants="theory")
    alpha = 5 / kappa * math.sqrt(2 * math.log(300_000 * math.log2(10_000)))
    assert supcb.constants.radius == pytest.approx(alpha)


@pytest.mark.parametrize("constants", ["theory", "tuned"])
def test_kappa_sets_condition_4(constants):
    loose, tight = (
        agents.make("sup-linear-mnl", make_env(), constants=constants, kappa=kappa).constants
        for kappa in (0.2, 0.05)
    )
    assert loose.burn_in == pytest.approx(2 * tight.burn_in)
    if constants == "theory":
        assert loose.burn_in == pytest.approx(math.sqrt(0.2 / (10 * math.log(300_000))) / 512)


@pytest.mark.parametrize("env_name", ENVS)
@pytest.mark.parametrize("name", ENUMERATING)
def test_theory_never_leaves_its_first_bin(name, env_name):
    rounds = trace(name, make_env(env_name, horizon=200), -1, constants="theory")
    assert len({index for index, _ in rounds}) == 1


@pytest.mark.parametrize("name", ENUMERATING)
@pytest.mark.parametrize(
    ("env_name", "n_items", "capacity", "limit"),
    [
        (ENVS[0], 30, 10, "5,000,000"),
        (ENVS[0], 10_000, 5_000, "5,000,000"),
        (ENVS[1], 40, 4, "40,"),
    ],
)
def test_too_many_assortments_are_refused(name, env_name, n_items, capacity, limit):
    env = make_env(env_name, n_items=n_items, capacity=capacity)
    with pytest.raises(mnl_gym.Unsupported, match=f"at most {limit}.*{FAST}"):
        agents.make(name, env)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("sup-linear-mnl", "levels", 0),
        ("sup-linear-mnl", "levels", 2.5),
        ("supcb-mnl", "levels", 10**9),
        ("supcb-mnl", "margin", -1),
        ("sup-linear-mnl", "kappa", 0.3),
        ("supcb-mnl", "kappa", 0),
        (FAST, "ratio", 1.0),
        (FAST, "radius", 0),
    ],
)
def test_a_bad_option_is_named(name, option, value):
    with pytest.raises(ValueError, match=option):
        agents.make(name, make_env(), **{option: value})


@pytest.mark.parametrize("env_name", ENVS)
@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    "keywords",
    [
        {"revenues": np.zeros(6)},
        {"features": np.zeros((6, 2))},
        {"features": np.ones((6, 2)), "revenues": np.ones(6), "capacity": 6},
        {"n_items": 1, "capacity": 1, "horizon": 1},
        {"n_items": 6, "theta_norm": 1000.0},
        {"n_items": 6, "outside_weight": 1e-200},
        {"n_items": 6, "outside_weight": 1e200},
    ],
)
def test_degenerate_problems_are_played_to_the_end(name, env_name, keywords):
    assert np.isfinite(regret(name, make_env(env_name, **{"horizon": 150} | keywords))).all()


@pytest.mark.parametrize("name", ENUMERATING)
def test_the_defaults_keep_the_mechanism(name):
    """Revenues mislead on this task, so it is where a narrow margin loses the best assortment."""
    make = partial(agents.make, name)
    runs = [elimination(make, task_env("popular-cheap", seed), seed) for seed in range(10)]
    kept, pilot_wins, _, first_fifth, last_fifth = np.mean(runs, axis=0)
    assert min(kept, pilot_wins) >= 0.9
    assert last_fifth < 0.45 * first_fifth


@pytest.mark.parametrize(
    ("options", "fault"),
    [({"burn_in": 2}, "pilot"), ({"margin": 0.001}, "kept"), ({"radius": 50}, "last fifth")],
)
def test_the_tuning_check_names_a_lost_mechanism(options, fault):
    assert fault in check_elimination(partial(agents.make, "sup-linear-mnl", **options), range(2))


def test_the_fast_agents_regret_on_the_default_problem():
    envs = [make_env(instance_seed=seed) for seed in range(6)]
    ours, random = (sum(regret(each, env) for env in envs) for each in (FAST, "random"))
    assert ours.sum() <= 0.1 * random.sum()
    assert ours[-2000:].sum() <= 0.05 * random[-2000:].sum()


@pytest.mark.parametrize("name", ALL)
def test_regret_on_changing_features(name):
    env = make_env("ContextualMNL-v0", n_items=10, capacity=3, dim=4, horizon=5000)
    assert regret(name, env)[-1000:].sum() <= 0.05 * regret("random", env)[-1000:].sum()


def test_the_fast_agent_learns_under_availability_and_groups():
    env = make_env(available=0.6, groups=np.arange(30) % 5, group_limit=1, horizon=3000)
    ours, random = (mnl_gym.run(env, agents.make(each, env)) for each in (FAST, "random"))
    assert ours.regret[-600:].sum() <= 0.05 * random.regret[-600:].sum()


def test_the_fast_agent_serves_a_thousand_items():
    envs = [make_env(n_items=1000, capacity=10, instance_seed=seed) for seed in range(3)]
    ours, random = (sum(regret(each, env) for env in envs) for each in (FAST, "random"))
    assert ours[-2000:].sum() <= 0.02 * random[-2000:].sum()
