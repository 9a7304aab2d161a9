"""What every built-in agent promises. The generic RL agents' learning has tests of its own."""

import pickle
import re
from functools import cache
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from tests.model import reference

OFFLINE = ["lcb-mle", "lcb-mle-v2", "pasta", "rank-breaking"]
NOT_LEARNING = ["random", "top-revenue", "oracle"]
RL = ["ppo", "a2c", "dqn", "sac"]
OURS = ["greedy", "adaptive", "sup-linear-mnl-fast", "restarted"]
WITHOUT_THETA = ["epoch-ucb", "epoch-ts", "mtss", "restarted", "rank-breaking"]
ALL = [name for name in agents.ROSTER if name not in RL]
LEARNERS = [name for name in ALL if name not in NOT_LEARNING]
PUBLISHED = [name for name in LEARNERS if name not in OURS]
SETTINGS = [(name, {}) for name in ALL] + [(name, {"constants": "theory"}) for name in PUBLISHED]
SMALL = {"n_items": 10, "capacity": 3, "dim": 4}

each_setting = pytest.mark.parametrize(("name", "options"), SETTINGS, ids=str)


def home(name, **keywords):
    return gym.make("OfflineMNL-v0" if name in OFFLINE else "LinearMNL-v0", **keywords)


def build(name, env, **options):
    if name in RL:
        pytest.importorskip("stable_baselines3")
    return agents.make(name, env, **options)


def play(env, agent, obs, rounds):
    actions = []
    for _ in range(rounds):
        actions.append(sorted(np.asarray(agent.act(obs)).tolist()))
        obs = env.step(actions[-1])[0]
        agent.update(obs)
    return actions, obs


def actions_of(name, env, **options):
    agent = agents.make(name, env, **options)
    return play(env, agent, env.reset(seed=0)[0], env.unwrapped.problem.horizon)[0]


@cache
def late_regret(name):
    settings = SMALL | {"horizon": 5000}
    results = mnl_gym.compare(home(name).spec.id, [name], settings=settings, seeds=6)
    return results.rows[0].values("late_regret").mean()


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "greedy"])
def test_learns(name):
    assert late_regret(name) <= 0.05 * late_regret("random")


def test_the_learning_test_needs_learning():
    """`top-revenue` is what an estimate does when `update` is disabled."""
    assert late_regret("top-revenue") > 0.05 * late_regret("random")


GROUPS = {"groups": np.arange(10) % 4, "group_limit": 1}
RULES = {"available": {"available": 0.4}, "stock": {"stock": 3}, "groups": GROUPS}
MUST_SERVE_RULES = [*NOT_LEARNING, "greedy", "adaptive", "ofu-mnl+", "ofu-mnl++", "ppo", "a2c"]
MUST_SERVE_RULES += ["ucb-mnl", "ts-mnl", "mle-ucb", "ofu-mnl", "epoch-ucb", "epoch-ts", "mtss"]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", [name for name in agents.ROSTER if name not in OFFLINE])
def test_keeps_to_the_rules_or_refuses_them(name, rule):
    env = home(name, **SMALL, **RULES[rule], horizon=70)
    try:
        agent = build(name, env)
    except mnl_gym.Unsupported:
        assert name not in MUST_SERVE_RULES
        return
    obs, offered = env.reset(seed=0)[0], 0
    for _ in range(70):
        obs, *_, info = env.step(agent.act(obs))
        agent.update(obs)
        offered += np.sum(obs["offered"] < 10)
        assert info["dropped"] == 0
    assert offered > 20


@pytest.mark.parametrize("name", [name for name in LEARNERS + RL if name != "greedy"])
def test_learns_from_late_outcomes_or_refuses_them(name):
    late = np.zeros(2)
    for seed in range(3):
        env = home(name, **SMALL, instance_seed=seed, horizon=3000)
        try:
            late[0] += mnl_gym.run(env, build(name, env), seed, batch=50).regret[-600:].sum()
        except mnl_gym.Unsupported:
            assert not mnl_gym.Abilities.of(agents.ROSTER[name]).late_outcomes
            return
        late[1] += mnl_gym.run(env, agents.make("random", env), seed).regret[-600:].sum()
    assert late[0] <= 0.1 * late[1]


@pytest.mark.parametrize("name", agents.ROSTER)
def test_refuses_a_malformed_observation(name):
    env = home(name, **SMALL, horizon=50)
    agent = build(name, env)
    _, obs = play(env, agent, env.reset(seed=0)[0], 20)
    obs = env.step(agent.act(obs))[0]
    for wrong in (
        {"choice": -1, "chosen_slot": -1},
        {"chosen_slot": 99},
        {"choice": None},
        {"offered": np.full_like(obs["offered"], 11)},
        {"offered_features": obs["offered_features"][:, 1:]},
        {"offered_features": obs["offered_features"] * np.nan},
    ):
        with pytest.raises(ValueError, match=r"offered|choice"):
            agent.update(obs | wrong)
    for revenues in (obs["revenues"][1:], obs["revenues"] * np.nan) * (name != "random"):
        with pytest.raises(ValueError, match="revenues"):
            build(name, env).act(obs | {"revenues": revenues})


@pytest.mark.parametrize("name", LEARNERS)
def test_is_built_from_a_problem_and_may_be_updated_before_it_acts(name):
    env = home(name, **SMALL, horizon=50)
    env.reset(seed=0)
    agent, obs = agents.make(name, env.unwrapped.problem), env.step([0, 1, 2])[0]
    agent.update(obs)
    assert np.isfinite(env.step(agent.act(obs))[4]["regret"])


def dated(name, start=0.0, outside_weight=1.0, horizon=400):
    """One market, whose items' launch dates count from `start`, for any outside weight."""
    rng = np.random.default_rng(0)
    dates, prices = start + rng.permutation(30)[:10], rng.uniform(10, 50, 10)
    return home(
        name,
        features=np.column_stack((np.ones(10), dates, prices)),
        theta=[np.log(outside_weight) - 0.05 * start, 0.05, -0.04],
        revenues=prices,
        outside_weight=outside_weight,
        capacity=3,
        horizon=horizon,
    )


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in OFFLINE])
def test_a_date_sized_offset_and_the_outside_weight_change_no_regret(name):
    envs = [dated(name), dated(name, start=20_260_101), dated(name, outside_weight=1e6)]
    regrets = [mnl_gym.run(env, agents.make(name, env)).regret.sum() for env in envs]
    assert regrets == pytest.approx([regrets[0]] * 3, rel=0.02)


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in WITHOUT_THETA])
def test_theta_is_in_the_users_units(name):
    env = dated(name, start=2_000, outside_weight=50, horizon=2_000)
    agent, market = agents.make(name, env), env.unwrapped
    mnl_gym.run(env, agent)
    best = mnl_gym.best_assortment(market.utilities[0], market.revenues, 3, 50)
    assert market.features[best] @ agent.theta == pytest.approx(market.utilities[0, best], abs=0.7)


@pytest.mark.parametrize("name", PUBLISHED)
def test_radius_scale_scales_the_radius(name):
    env = home(name, **SMALL, horizon=600 if "sup" in name else 300)  # past the first phase
    plain = actions_of(name, env)
    assert actions_of(name, env, radius_scale=1) == plain != actions_of(name, env, radius_scale=5)
    if radius := getattr(agents.make(name, env).constants, "radius", None):
        assert actions_of(name, env, radius=radius / 2) == actions_of(name, env, radius_scale=0.5)


MARKETS = [
    ("LinearMNL-v0", {"item_effects": 0.5, "available": 0.6, **GROUPS}),
    ("LinearMNL-v0", {"theta": np.linspace([2, 0, 0, 1], [-2, 1, 0, -1], 50)}),
    ("LinearMNL-v0", {"choice_model": mnl_gym.model.NestedLogit([0, 1] * 5, 0.4), **GROUPS}),
    ("ContextualMNL-v0", {"available": 0.6}),
    ("MixtureMNL-v0", {}),
]


@pytest.mark.parametrize(("env_id", "market"), MARKETS)
def test_the_oracle_has_no_regret(env_id, market):
    env = gym.make(env_id, **SMALL, **market, horizon=50, redraw_instance=True)
    agent = agents.make("oracle", env)
    assert [mnl_gym.run(env, agent, seed).regret.max() for seed in (0, 1)] == [0, 0]


def test_with_stock_the_oracle_offers_the_best_of_what_is_left():
    env = gym.make("LinearMNL-v0", n_items=6, capacity=2, dim=2, stock=3, horizon=30)
    agent, obs = agents.make("oracle", env), env.reset(seed=0)[0]
    for _ in range(30):
        worth = np.where(obs["stock"] > 0, obs["revenues"], -1.0)
        offer = agent.act(obs)
        assert offer.tolist() == reference.best_set(env.unwrapped.utilities[0], worth, 2)
        obs = env.step(offer)[0]
    assert obs["stock"].min() == 0


@each_setting
def test_pickles_in_mid_run(name, options):
    env = home(name, **SMALL, horizon=120)
    agent = agents.make(name, env, **options)
    _, obs = play(env, agent, env.reset(seed=0)[0], 60)
    twins = pickle.loads(pickle.dumps((env, agent)))
    assert play(*twins, obs, 60)[0] == play(env, agent, obs, 60)[0]


@each_setting
def test_the_currency_changes_no_action(name, options):
    revenues = np.random.default_rng(0).uniform(0.5, 1, 10)
    envs = [home(name, **SMALL, horizon=200, revenues=c * revenues) for c in (1, 37.3)]
    assert actions_of(name, envs[0], **options) == actions_of(name, envs[1], **options)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_features_units_leave_regret_about_the_same(name):
    """Rounding may part the two runs, so the comparison allows for chance over the instances."""
    regrets = np.zeros((2, 6))
    for seed in range(6):
        drawn = home(name, **SMALL, instance_seed=seed).unwrapped
        for k, units in enumerate(([1, 1, 1, 1], [100, 1, 1, 0.01])):
            given = {"features": drawn.features * units, "theta": drawn.truth.theta[0] / units}
            env = home(name, **SMALL, **given, instance_seed=seed, horizon=400)
            regrets[k, seed] = mnl_gym.run(env, agents.make(name, env), seed).regret.sum()
    assert regrets[1].sum() == pytest.approx(regrets[0].sum(), rel=0.1)


DEGENERATE = {
    "K=1": {"n_items": 5, "capacity": 1, "dim": 2},
    "K=N": {"n_items": 4, "capacity": 4, "dim": 2},
    "N=1": {"n_items": 1, "dim": 1},
    "d>N": {"n_items": 3, "capacity": 2, "dim": 8},
    "duplicate and zero rows": {"features": [[1, 0, 0], [1, 0, 0], [0, 0, 0], [0, 1, 0]]},
    "all rows zero": {"features": np.zeros((4, 2))},
    "nothing earns": {"revenues": np.zeros(5), "dim": 2},
    "nobody buys": {"n_items": 5, "dim": 2, "outside_weight": 1e12},
    "nobody likes": {"features": np.eye(4), "theta": np.full(4, -20.0), "theta_bound": 40},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", DEGENERATE)
@each_setting
def test_survives(name, options, case):
    env = home(name, **DEGENERATE[case], horizon=1500 if "nobody" in case else 100)
    result = mnl_gym.run(env, agents.make(name, env, **options))
    assert np.isfinite(result.regret).all()


@pytest.mark.parametrize("name", LEARNERS)
def test_serves_exactly_the_environments_that_its_assumptions_allow(name):
    served = set()
    for kind in ("Linear", "Contextual", "Mixture", "Offline"):
        env = gym.make(f"{kind}MNL-v0", **SMALL, horizon=100)
        try:
            agent = agents.make(name, env)
        except mnl_gym.Unsupported:
            continue
        mnl_gym.run(env, agent)
        served.add(kind)
    by_epochs = name in ("epoch-ucb", "epoch-ts", "mtss", "restarted")
    expected = {"Linear", "Mixture"} | (set() if by_epochs else {"Contextual"})
    if name == "greedy":
        expected.add("Offline")
    assert served == ({"Offline"} if name in OFFLINE else expected)


@pytest.mark.parametrize("name", ["greedy", "ofu-mnl++", "ts-mnl", "adaptive"])
def test_learns_a_feature_that_appears_late_and_in_large_units(name):
    features = np.random.default_rng(0).uniform(-1, 1, (3000, 8, 3)) * [1, 1, 1000]
    features[:500, :, 2] = 0
    given = {"features": features, "theta": [0.5, -0.5, 0.003], "revenues": np.ones(8)}
    env = gym.make("ContextualMNL-v0", **given, capacity=2)
    late = [mnl_gym.run(env, agents.make(n, env)).regret[-600:].sum() for n in (name, "random")]
    assert late[0] <= 0.05 * late[1]


@pytest.mark.parametrize("name", PUBLISHED)
def test_bad_options_are_named(name):
    with pytest.raises(ValueError, match="constants"):
        agents.make(name, home(name, **SMALL), constants="best")
    with pytest.raises(ValueError, match="raduis"):
        agents.make(name, home(name, **SMALL), raduis=1)


@pytest.mark.parametrize("name", ["ofu-mnl+", "ofu-mnl++", "adaptive"])
def test_a_quiet_first_round_does_not_spoil_the_ridge(name):
    features = np.random.default_rng(1).uniform(-1, 1, (2000, 30, 4))
    features[0, :, 0] *= 0.003
    env = gym.make("ContextualMNL-v0", features=features, theta=[1, -1, 0.5, 0.5])
    regrets = [mnl_gym.run(env, agents.make(n, env)).regret.sum() for n in (name, "random")]
    assert regrets[0] <= 0.05 * regrets[1]


@pytest.mark.parametrize("name", ["ofu-mnl+", "ofu-mnl++", "adaptive"])
def test_features_that_mark_one_item_in_a_thousand_do_not_stall_learning(name):
    features = np.hstack([np.random.default_rng(2).standard_normal((1000, 3)), np.eye(1000, 3)])
    theta = [1, 1, 1, 0.5, 0.5, 0.5]
    env = gym.make("LinearMNL-v0", features=features, theta=theta, outside_weight=10, horizon=2000)
    late = [mnl_gym.run(env, agents.make(n, env)).regret[-400:].sum() for n in (name, "random")]
    assert late[0] <= 0.05 * late[1]


@pytest.mark.parametrize("name", ["mle-ucb", "sup-linear-mnl", "supcb-mnl"])
def test_a_search_too_large_to_finish_is_refused(name):
    with pytest.raises(mnl_gym.Unsupported):
        agents.make(name, home(name, n_items=300, capacity=40))


def test_agents_import_only_public_modules():
    public = {"", ".model", ".wrappers", ".toolkit", ".toolkit.kernels", ".toolkit.posterior"}
    files = Path(agents.__file__).parent.glob("*/**/*.py")
    source = "".join(file.read_text("utf-8") for file in files)
    assert {*re.findall(r"^ *(?:from|import) mnl_gym(\S*)", source, re.MULTILINE)} <= public
