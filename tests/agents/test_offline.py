import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

import agents
import mnl_gym
from benchmarks.counts import counted_log
from mnl_gym import ChoiceLog, confidence
from tests.model import reference
from tests.model.gradient_set import greatest_utilities, rounds_of

OFFLINE = ["lcb-mle", "lcb-mle-v2", "pasta", "rank-breaking"]
SMALL = {"n_items": 6, "capacity": 2, "dim": 2}


def replay(seed=0, **keywords):
    env = gym.make("OfflineMNL-v0", instance_seed=seed, **keywords)
    return env, env.reset(seed=seed)[0], env.unwrapped.log


def fitted(name, env, log=None, **options):
    agent = agents.make(name, env, **options)
    agent.fit(log or env.unwrapped.log)
    return agent


def mean_gap(name, seeds, options, **keywords):
    replays = (replay(seed, **keywords) for seed in range(seeds))
    return np.mean([e.step(fitted(name, e, **options).act(o))[4]["regret"] for e, o, _ in replays])


def shape(rows):
    return np.linalg.matrix_rank(rows) * rows.T @ rows / len(rows) + 1e-10 * np.eye(rows.shape[1])


def slow_lcb_mle(rounds, x, shown, c):
    theory = c.region == "theorem1"
    ridge = 1e-8 * np.eye(2) if theory else c.ridge * shape(x[shown])
    theta, hessian = reference.ridge_fit(rounds, ridge)
    n = shown.sum()
    radius = 72 * np.sqrt(np.log(n / c.delta)) if theory else norm.isf(c.delta / n)
    return x @ theta - radius * np.sqrt(np.diag(x @ np.linalg.inv(hessian) @ x.T))


def slow_lcb_mle_v2(rounds, x, shown, c):
    if c.radius is None:
        radius = 4 * np.sqrt(2 * 3) * np.log(4 * 2 * len(rounds) * 2 / 0.05)
        return -greatest_utilities(rounds, np.sqrt(2 / 2) * np.eye(2), radius, -x)
    return -greatest_utilities(rounds, c.ridge * shape(x[shown]), c.radius, -x)


def slow_rank_breaking(rounds, x, shown, c):
    utilities = np.full(len(x), -np.inf)
    for j, row in enumerate(x):
        outcomes = [
            slot < len(offer)
            for offer, slot in rounds
            if row in offer and (slot == len(offer) or (offer[slot] == row).all())
        ]
        if n := len(outcomes):
            p = np.mean(outcomes)
            if (low := p - np.sqrt(2 * p * (1 - p) * c.level / n) - c.level / n) > 0:
                utilities[j] = np.log(low / (1 - low))
    return utilities


@pytest.mark.parametrize("constants", ["tuned", "theory"])
@pytest.mark.parametrize(
    ("name", "slow", "steps"),
    [
        ("lcb-mle", slow_lcb_mle, range(20, 80, 6)),
        ("lcb-mle-v2", slow_lcb_mle_v2, (10, 19, 30)),
        ("rank-breaking", slow_rank_breaking, range(20, 200, 10)),
    ],
)
def test_it_matches_a_slow_transcription(name, slow, steps, constants):
    env, obs, log = replay(horizon=200, **SMALL)
    agent = agents.make(name, env, constants=constants, refit="every")
    rounds, x = rounds_of(log), log.features
    for t in range(steps[-1] + 1):
        offer = agent.act(obs)
        if t in steps:
            shown = np.isin(np.arange(6), log.row_items[: 2 * t])
            utilities = np.where(shown, slow(rounds[:t], x, shown, agent.constants), -np.inf)
            with np.errstate(divide="ignore"):
                assert np.log(agent.attractions(x)) == pytest.approx(utilities, rel=0.01, abs=0.01)
            assert offer.tolist() == mnl_gym.best_assortment(utilities, log.revenues, 2).tolist()
        obs = env.step(offer)[0]
        agent.update(obs)


def slow_worst_case(log, c):
    """A function that gives an assortment's worst θ in PASTA's set; and the set's centre."""
    rounds, x = rounds_of(log), log.features
    ridge = c.ridge * shape(x)
    centre = reference.ridge_fit(rounds, ridge)[0]
    shown, slots = (np.array(part) for part in zip(*rounds, strict=True))

    def loss(theta):
        u = np.column_stack((shown @ theta, np.zeros(len(shown))))
        fit = np.logaddexp.reduce(u, axis=1).sum() - u[np.arange(len(u)), slots].sum()
        return fit + theta @ ridge @ theta / 2

    def worst(items):
        inside = {"type": "ineq", "fun": lambda theta: loss(centre) + c.slack - loss(theta)}
        revenue = lambda theta: reference.revenue(x @ theta, log.revenues, items)  # noqa: E731
        return minimize(revenue, centre, constraints=inside, tol=1e-9)

    return worst, centre


@pytest.mark.parametrize("constants", ["tuned", "theory"])
@pytest.mark.parametrize("seed", range(5))
def test_pasta_matches_a_slow_transcription_and_nears_the_max_min(seed, constants):
    env, obs, log = replay(seed, horizon=60, **SMALL)
    agent = fitted("pasta", env, constants=constants)
    worst, centre = slow_worst_case(log, agent.constants)
    utilities, tried = log.features @ centre, {}
    while (items := tuple(reference.best_set(utilities, log.revenues, 2))) not in tried:
        found = worst(list(items))
        tried[items], utilities = found.fun, np.minimum(utilities, log.features @ found.x)
    assert tuple(agent.act(obs)) == max(tried, key=tried.get)
    assert max(tried.values()) > 0.9 * max(worst(s).fun for s in reference.subsets(6, 2)[1:])


@pytest.mark.parametrize("name", OFFLINE)
def test_the_last_recommendation_uses_every_customer_so_far(name):
    env, obs, log = replay(task="full-coverage")
    agent, idler = agents.make(name, env, refit=1_000), agents.make(name, env)
    idler.update = lambda obs: None
    last, unlearned = (mnl_gym.run(env, each).regret[-1] for each in (agent, idler))
    assert last < unlearned / 2
    expected = fitted(name, env).attractions(log.features)
    assert agent.attractions(log.features) == pytest.approx(expected, rel=0.01)

    before_last = replay(task="full-coverage", horizon=499)[2]
    env.reset(seed=0)
    assert last == env.step(fitted(name, env, before_last).act(obs))[4]["regret"]


@pytest.mark.parametrize("name", OFFLINE)
def test_a_replay_adds_to_a_fit_and_survives_pickling(name):
    env, obs, log = replay(horizon=100, **SMALL)
    agent = pickle.loads(pickle.dumps(fitted(name, env)))
    mnl_gym.run(env, agent)
    twice = log.data._replace(bought=2 * log.data.bought, visits=2 * log.data.visits)
    expected = fitted(name, env, ChoiceLog(**vars(log) | {"data": twice})).attractions(log.features)
    assert agent.attractions(obs["features"]) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("name", ["lcb-mle", "lcb-mle-v2", "rank-breaking"])
def test_an_item_never_shown_gets_no_attraction_in_any_catalogue(name):
    env, _, log = replay(horizon=900, logging_policy=lambda t, _: [t % 4, 4], **SMALL)
    agent = fitted(name, env)
    own = agent.attractions(log.features)
    assert (own > 0).tolist() == [True] * 5 + [False]
    other = agent.attractions([log.features[5], log.features[1], [0.3, 0.1]])
    assert other[:2] == pytest.approx(own[[5, 1]])
    assert other[2] == 0


@pytest.mark.parametrize("name", OFFLINE)
def test_a_date_sized_offset_changes_no_attraction(name):
    dates, attractions = np.array([3.0, 17, 9, 28, 0, 12]), []
    for start in (0, 20_260_101):
        x = np.column_stack((np.ones(6), start + dates))
        env = replay(features=x, theta=[-0.5 - start / 32, 1 / 32], capacity=2, horizon=500)[0]
        attractions.append(fitted(name, env).attractions(x))
    assert attractions[1] == pytest.approx(attractions[0], rel=1e-3)


@pytest.mark.parametrize("name", OFFLINE)
def test_radius_scale_goes_from_the_estimate_to_more_caution(name):
    env, _, log = replay(horizon=600, **SMALL)
    none, some, more = (fitted(name, env, radius_scale=scale) for scale in (0, 1, 2))
    totals = [each.attractions(log.features).sum() for each in (none, some, more)]
    assert totals[0] > totals[1] > totals[2] or name == "pasta"  # which may keep its estimate
    if name != "rank-breaking":
        assert none.attractions(log.features) == pytest.approx(np.exp(log.features @ none.theta))
        assert none.theta == pytest.approx(
            reference.ridge_fit(rounds_of(log), 0 * np.eye(2))[0], abs=0.02
        )


def test_rank_breaking_leaves_out_customers_who_had_to_buy():
    log = ChoiceLog.from_arrays([[1.0]], [[0]] * 3, [0, 1, 0], [1.0], weights=[50, 50, 900])
    log = replace(log, data=log.data._replace(forced=np.array([False, False, True])))
    env = replay(features=[[1.0]], horizon=10)[0]
    agent = fitted("rank-breaking", env, log, radius_scale=0)
    assert agent.attractions([[1.0]]) == pytest.approx(1)


def test_rank_breaking_bounds_hold_at_their_level():
    env, logs = replay(**SMALL)[0], [counted_log(seed, 20, **SMALL) for seed in range(500)]
    missed = [
        fitted("rank-breaking", env, log, constants="theory").attractions(log.features)
        > np.exp(log.features @ theta)
        for log, theta in logs
    ]
    assert 0 < np.mean(missed) < 0.05


@pytest.mark.parametrize("name", OFFLINE)
def test_pessimism_pays_on_the_narrow_log(name):
    plain = mean_gap("lcb-mle", 30, {"radius": 0}, task="narrow-log")
    assert mean_gap(name, 30, {}, task="narrow-log") < plain / 4


def test_lcb_mle_beats_the_papers_best_entry_at_n_1000():
    assert mean_gap("lcb-mle", 40, {}, task="full-coverage", horizon=1_000) < 0.0046


@pytest.mark.parametrize(
    ("region", "build"),
    [
        ("theorem1", confidence.theorem1_interval),
        ("kappa", confidence.kappa_interval),
        ("gradient-set", confidence.gradient_set),
        ("mirror", confidence.mirror_ellipsoid),
        (lambda log, delta: confidence.kappa_interval(log, delta, theta_bound=2), None),
    ],
)
def test_the_region_of_lcb_mle_is_pluggable(region, build):
    env, _, log = replay(horizon=100, **SMALL)
    agent = agents.make("lcb-mle", env, constants="theory", region=region)
    assert np.isfinite(mnl_gym.run(env, agent).regret).all()
    agent.fit(log)
    expected = (build or confidence.kappa_interval)(log, theta_bound=2).lower(log.features)
    assert agent.region.lower(log.features) == pytest.approx(expected)


@pytest.mark.parametrize("name", OFFLINE)
def test_misuse_is_refused(name):
    with pytest.raises(mnl_gym.Unsupported, match="never explores"):
        agents.make(name, gym.make("LinearMNL-v0"))
    env, _, log = replay(horizon=10, **SMALL)
    with pytest.raises(ValueError, match="call fit"):
        agents.make(name, env).attractions(log.features)
    with pytest.raises(ValueError, match="built for 6 items"):
        fitted(name, env, replay(horizon=10)[2])
    with pytest.raises(ValueError, match="columns"):
        fitted(name, env).attractions([[1.0]])


def test_an_unknown_region_is_refused():
    with pytest.raises(ValueError, match="region must be"):
        agents.make("lcb-mle", replay(horizon=10)[0], region="wald")
