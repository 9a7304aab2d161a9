import pickle
import subprocess
import sys
import tempfile

import gymnasium as gym
import numpy as np
import pytest

import agents
from mnl_gym import Unsupported, run
from mnl_gym.model.seeds import stream
from mnl_gym.wrappers import FlatObservation, SubsetAction, TopKAction

sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")

NAMES = ["ppo", "a2c", "dqn", "sac"]
SMALL = {"n_items": 6, "capacity": 2, "dim": 3, "horizon": 200}
#: So that the library's defaults train, and cheaply, within a short run.
BRIEF = {"ppo": {"n_steps": 64}, "a2c": {}, "dqn": {}, "sac": {"train_freq": 25}}


class Offers(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.offers = []

    def step(self, action):
        result = self.env.step(action)
        self.offers.append(result[0]["offered"].tolist())
        return result


def small(env_id="ContextualMNL-v0", **keywords):
    return Offers(gym.make(env_id, **SMALL | keywords))


def offers(name, env, seed=0, **options):
    run(env, agents.make(name, env, seed=seed, **options))
    return env.offers


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("env_id", ["LinearMNL-v0", "ContextualMNL-v0"])
def test_learns(name, env_id):
    env = gym.make(env_id, n_items=12, capacity=3, dim=3, horizon=2_000)
    regret = run(env, agents.make(name, env)).regret
    random = run(env, agents.make("random", env)).regret
    assert regret[-400:].mean() < 0.5 * random.mean()


def test_ppo_learns_within_availability_and_groups():
    rules = {"available": 0.7, "groups": np.arange(12) // 3, "group_limit": 1}
    env = gym.make("LinearMNL-v0", n_items=12, capacity=3, dim=3, horizon=1_500, **rules)
    regret = run(env, agents.make("ppo", env)).regret
    assert regret[-300:].mean() < 0.5 * run(env, agents.make("random", env)).regret.mean()


@pytest.mark.parametrize("name", NAMES)
def test_learns_to_offer_fewer_than_it_may(name):
    revenues = [1.0, 0.05, 0.05, 0.05]
    env = small(
        "LinearMNL-v0", n_items=4, capacity=3, revenues=revenues, theta_norm=0, horizon=1_000
    )
    options = {"train_freq": 4} if name in ("dqn", "sac") else {}  # enough steps for a short run
    assert offers(name, env, **options)[-100:].count([0, 4, 4]) > 50


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("constants", ["tuned", "sb3"])
def test_act_and_update_match_learn_and_survive_pickling(name, constants):
    options = {"constants": constants} | (BRIEF[name] if constants == "sb3" else {})
    env = small(horizon=260)
    agent, obs = agents.make(name, env, **options), env.reset(seed=0)[0]
    for t in range(260):
        action = agent.act(obs)
        if t in (150, 170):
            agent = pickle.loads(pickle.dumps(agent))
        obs = env.step(action)[0]
        agent.update(obs)
    assert env.offers == offers(name, small(horizon=260), **options)


@pytest.mark.parametrize(
    ("name", "wrapper"),
    [("ppo", gym.Wrapper), ("a2c", gym.Wrapper), ("dqn", SubsetAction), ("sac", TopKAction)],
)
def test_sb3_constants_are_the_library_left_alone(name, wrapper):
    own_seed, space_seed = stream(0, "agent").integers(2**32, size=2).tolist()
    env = small()
    algorithm = getattr(sb3, name.upper())
    model = algorithm("MlpPolicy", FlatObservation(wrapper(env)), seed=own_seed, **BRIEF[name])
    model.set_logger(sb3.common.logger.Logger(None, []))
    model.action_space.seed(space_seed)
    model.env.seed(0)
    model.learn(200)
    assert env.offers[:200] == offers(name, small(), constants="sb3", **BRIEF[name])


@pytest.mark.parametrize("name", NAMES)
def test_a_run_depends_on_its_seed_alone_and_leaves_no_trace(name, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    first = offers(name, small())
    sb3.common.utils.set_random_seed(99)
    expected = np.random.random(), torch.rand(1)  # noqa: NPY002
    sb3.common.utils.set_random_seed(99)
    assert offers(name, small()) == first
    assert (np.random.random(), torch.rand(1)) == expected  # noqa: NPY002
    assert offers(name, small(), seed=1) != first
    assert not list(tmp_path.glob("SB3*"))


def test_torch_has_one_thread_for_the_run_only():
    env, seen, before = small(horizon=5), set(), torch.get_num_threads()
    spy = gym.wrappers.TransformReward(env, lambda r: seen.add(torch.get_num_threads()) or r)
    torch.set_num_threads(2)
    try:
        run(spy, agents.make("ppo", env))
        assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("name", NAMES)
def test_units_change_no_offer(name):
    generator = np.random.default_rng(0)
    features, revenues = generator.normal(size=(200, 6, 3)), generator.uniform(size=(200, 6))
    features[..., 2] = 0.1  # an intercept has no spread
    theta, units = np.array([1.0, -1.0, 1.0]), np.array([1e6, 1e-3, 7.0])
    plain = small(features=features, revenues=revenues, theta=theta)
    scaled = small(features=features * units, revenues=revenues * 1e4, theta=theta / units)
    assert offers(name, plain) == offers(name, scaled)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "keywords",
    [{"capacity": 6}, {"n_items": 1, "capacity": 1}, {"revenues": np.zeros(6)}, {"horizon": 1}],
)
def test_survives_degenerate_problems(name, keywords):
    env = small("LinearMNL-v0", **keywords)
    agent = agents.make(name, env)
    agent.learn(env)  # without `run`, it must stop itself
    assert len(env.offers) == env.unwrapped.problem.horizon
    assert all(weights.isfinite().all() for weights in agent.model.policy.parameters())


@pytest.mark.parametrize(
    ("name", "wrapper"), [("ppo", gym.Wrapper), ("dqn", SubsetAction), ("sac", TopKAction)]
)
def test_a_saved_model_ranks_flat_observations_as_the_agent_learned_to(name, wrapper, tmp_path):
    generator = np.random.default_rng(0)
    features = generator.normal([1, 300, 4], [0, 60, 0.3], (8, 3))
    market = {"features": features, "theta": [-8, -0.02, 3], "revenues": np.ones(8), "capacity": 2}
    env = gym.make("LinearMNL-v0", **market, horizon=1_000)
    agent = agents.make(name, env)
    run(env, agent)
    agent.model.save(tmp_path / "model")
    flat = FlatObservation(wrapper(env))
    model = getattr(sb3, name.upper()).load(tmp_path / "model", flat)
    action = model.predict(flat.reset(seed=0)[0], deterministic=True)[0]
    with agent._sandbox:
        own = agent.model.predict(agent._bridge.view(env.reset(seed=0)[0]), deterministic=True)[0]
    assert action == pytest.approx(own, abs=1e-4)
    assert flat.step(action)[4]["regret"] < 0.3 * run(env, agents.make("random", env)).regret.mean()


@pytest.mark.parametrize(
    ("rules", "count"),
    [({}, 1 + 3 + 6 + 6), ({"groups": ["a", "a", "b"], "group_limit": 1}, 1 + 3 + 4)],
)
def test_ranking_probabilities_match_its_draws(rules, count):
    policy = agents.make("ppo", small(n_items=3, capacity=3, **rules)).model.policy
    with torch.no_grad():
        policy.scorer.weights += torch.tensor([1.0, -0.5, 0.3, 0.4])
        policy.stop += 2
    sb3.common.utils.set_random_seed(0)
    obs = torch.randn(1, 12).repeat(5_000, 1)
    picks, _, drawn = policy(obs)
    assert torch.allclose(drawn, policy.evaluate_actions(obs, picks)[1], atol=1e-5)
    rankings, counts = picks.unique(dim=0, return_counts=True)
    p = policy.evaluate_actions(obs[: len(rankings)], rankings)[1].exp()
    assert len(rankings) == count
    assert p.sum().item() == pytest.approx(1, abs=1e-5)
    assert ((counts / 5_000 - p).abs() < 4 * (p * (1 - p) / 5_000).sqrt()).all()


def test_dqn_shortcuts_agree_with_listing_every_assortment():
    policy = agents.make("dqn", small(capacity=4)).model.policy
    torch.manual_seed(0)
    with torch.no_grad():
        policy.q_net.value.scorer.weights.normal_(std=10)
    policy.q_net_target.load_state_dict(policy.q_net.state_dict())
    obs = torch.randn(100, 24)
    best = policy.q_net(obs).max(1)
    assert torch.equal(policy.q_net._predict(obs), best.indices)
    assert torch.allclose(policy.q_net_target(obs).amax(1), best.values, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "keywords", "options", "reason"),
    [
        ("dqn", {"n_items": 40}, {}, "50,000 assortments"),
        ("dqn", {"n_items": 10_000, "capacity": 1}, {}, "assortments"),
        ("sac", {"n_items": 10_000, "horizon": 2_000}, {}, "lower buffer_size"),
        ("ppo", {"n_items": 10_000}, {"n_steps": 10_000}, "lower n_steps"),
        ("a2c", {"n_items": 10_000}, {"constants": "sb3"}, "inputs"),
    ],
)
def test_refuses_what_would_not_fit(name, keywords, options, reason):
    with pytest.raises(Unsupported, match=reason):
        agents.make(name, gym.make("LinearMNL-v0", **keywords), **options)


@pytest.mark.parametrize("name", NAMES)
def test_refuses_a_replay(name):
    with pytest.raises(Unsupported, match="replay"):
        agents.make(name, gym.make("OfflineMNL-v0", horizon=10))


@pytest.mark.parametrize(
    "options",
    [{"constants": "theory"}, {"radius": 1}, {"gamma": 2}, {"n_steps": 1}, {"learning_rate": "x"}],
)
def test_names_a_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        agents.make("ppo", small(), **options)


def test_update_needs_an_offer_of_its_own():
    env = small()
    agent = agents.make("ppo", env)
    agent.update(env.reset(seed=0)[0])
    with pytest.raises(ValueError, match="call act first"):
        agent.update(env.step([0])[0])


@pytest.mark.parametrize("name", NAMES)
def test_tuned_settings_lie_on_the_grid(name):
    agent = agents.ROSTER[name]
    assert all(agent.tuned[key] in values for key, values in agent.grid.items())


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[rl\]"'):
        agents.make("ppo", small())


def test_finding_the_agents_imports_no_torch():
    code = (
        f"import agents, sys; [agents.ROSTER[n] for n in {NAMES}]; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
