import time
from types import SimpleNamespace

import gymnasium as gym
import numba
import numpy as np
import pytest

import mnl_gym


class Fixed:
    def __init__(self, problem=None, seed=None):
        self.updates = 0

    def act(self, obs):
        return [0, 1]

    def update(self, obs):
        self.updates += 1


def make(env_id="LinearMNL-v0"):
    return gym.make(env_id, horizon=30)


def test_records_what_the_environment_reports():
    env, agent = make("ContextualMNL-v0"), Fixed()
    result = mnl_gym.run(env, agent, seed=3)
    env.reset(seed=3)
    steps = [env.step([0, 1]) for _ in range(30)]
    assert result.reward.tolist() == [step[1] for step in steps]
    assert result.regret.tolist() == [step[4]["regret"] for step in steps]
    assert agent.updates == 30


@pytest.mark.parametrize("rounds", [10, 1000])
def test_an_agent_that_owns_its_loop_is_scored_alike_and_sees_no_truth(rounds):
    class Learner(Fixed):
        def learn(self, env):
            assert not hasattr(env.unwrapped, "truth")
            for _ in range(rounds):
                assert env.reset(seed=99)[1] == {}
                assert env.step([0, 1])[4] == {}

    env = make("ContextualMNL-v0")
    assert (mnl_gym.run(env, Learner()).regret == mnl_gym.run(env, Fixed()).regret).all()


def test_a_replay_needs_an_off_policy_agent():
    with pytest.raises(mnl_gym.Unsupported, match="off_policy"):
        mnl_gym.run(make("OfflineMNL-v0"), Fixed())


def test_seconds_leave_out_compiling():
    class Compiles(Fixed):
        def act(self, obs):
            if not self.updates:
                began = time.perf_counter()
                numba.njit(lambda x: x.sum())(obs["revenues"])
                self.compiling = time.perf_counter() - began
            return []

    agent = Compiles()
    assert mnl_gym.run(make(), agent).seconds.sum() < agent.compiling / 2


class Diary:
    """Offers one item after another, and notes each call."""

    def __init__(self):
        self.calls, self.seen, self.offers = "", [], []

    def act(self, obs):
        self.calls += "a"
        self.seen.append(obs["features"])
        return [len(self.seen)]

    def update(self, obs):
        self.calls += "u"
        self.offers.append((obs["offered"][0], obs["offered_features"][0]))


def test_a_batch_is_served_whole_before_it_is_learned_in_order():
    mnl_gym.run(gym.make("ContextualMNL-v0", horizon=8), agent := Diary(), batch=3)
    assert agent.calls == "aaauuu" * 2 + "aauu"
    assert [item for item, _ in agent.offers] == list(range(1, 9))
    for features, (item, shown) in zip(agent.seen, agent.offers, strict=True):
        assert (features[item] == shown).all()


def test_time_counts_act_and_update_but_not_the_environment(monkeypatch):
    now = [0.0]

    def spend(seconds, result=None):
        now[0] += seconds
        return result

    class Slow(gym.Wrapper):
        def step(self, action):
            return spend(100, self.env.step(action))

    class Timed:
        theta = property(lambda self: spend(1000))

        def act(self, obs):
            return spend(1, [0])

        def update(self, obs):
            spend(10)

    monkeypatch.setattr("mnl_gym.experiments.run.perf_counter", lambda: now[0])
    monkeypatch.setattr("mnl_gym.experiments.run.compile_clock", SimpleNamespace(seconds=0.0))
    env = Slow(gym.make("LinearMNL-v0", horizon=600))
    assert mnl_gym.run(env, Timed()).seconds.tolist() == [1] + [11] * 598 + [21]
    assert mnl_gym.run(env, Timed(), batch=7).seconds.sum() == 600 * 11


def test_a_batch_needs_an_agent_that_can_wait():
    class Impatient(Fixed):
        late_outcomes = False

    assert len(mnl_gym.run(make(), Impatient()).regret) == 30
    with pytest.raises(mnl_gym.Unsupported, match="batch must be 1"):
        mnl_gym.run(make(), Impatient(), batch=2)
    with pytest.raises(ValueError, match="batch"):
        mnl_gym.run(make(), Fixed(), batch=0)


class Closes(gym.Wrapper):
    def step(self, action):
        obs, reward, _, truncated, info = self.env.step(action)
        return obs, reward, self.unwrapped.round == 10, truncated, info


class Endless(Fixed):
    def learn(self, env):
        while True:
            self.flags = env.step([0, 1])[2:4]


@pytest.mark.parametrize("terminates", [True, False])
def test_a_run_ends_with_its_episode(terminates):
    env = Closes(make()) if terminates else gym.wrappers.TimeLimit(make(), 10)
    whole = mnl_gym.run(make(), Fixed())
    for agent, batch in [(Fixed(), 1), (Fixed(), 4), (Endless(), 1)]:
        result = mnl_gym.run(env, agent, batch=batch)
        assert result.reward.tolist() == whole.reward[:10].tolist()
        assert agent.updates == 10 or agent.flags == (terminates, not terminates)


def test_loss_is_the_share_of_the_best_revenue_that_is_lost():
    env = make("ContextualMNL-v0")
    result = mnl_gym.run(env, Fixed())
    env.reset(seed=0)
    infos = [env.step([0, 1])[4] for _ in range(30)]
    lost, earned = np.array([(info["regret"], info["expected_revenue"]) for info in infos]).T
    assert 1 - result.loss == pytest.approx(earned.sum() / (earned + lost).sum())
    assert 1 - result.late_loss == pytest.approx(earned[24:].sum() / (earned + lost)[24:].sum())


@pytest.mark.parametrize("env_id", ["LinearMNL-v0", "OfflineMNL-v0"])
def test_a_switch_is_a_change_of_items_not_of_order(env_id):
    class Shuffles(Fixed):
        off_policy = True

        def act(self, obs):
            other = 2 if self.updates in (7, 256, 257) else 1
            return [0, other] if self.updates % 2 else {other, 0, env.unwrapped.problem.n_items}

    env = gym.make(env_id, horizon=600)
    assert mnl_gym.run(env, Shuffles()).switches.nonzero()[0].tolist() == [7, 8, 256, 258]


def test_extra_numbers_are_recorded_from_an_info_that_is_reused():
    class Counts(gym.Wrapper):
        def step(self, action):
            *rest, info = self.env.step(action)
            t = self.unwrapped.round
            shared.clear()
            shared.update(info, t=t, dropped=np.int64(t % 2), note="text", pair=np.ones(2))
            shared.update({"late": True} if t > 500 else {})
            return *rest, shared

    shared = {}
    result = mnl_gym.run(Counts(gym.make("LinearMNL-v0", horizon=600)), Fixed())
    assert list(result.extras) == ["dropped", "late", "t"]
    assert result.extras["t"].tolist() == list(range(1, 601))
    assert result.extras["late"].tolist() == [0] * 500 + [1] * 100
    assert result.dropped_share == 300 / (300 + 2 * 600)


def test_the_error_of_theta_is_against_the_mean_taste():
    class Guesses(Fixed):
        @property
        def theta(self):
            return np.array([self.updates, 0.0])

    env = gym.make("MixtureMNL-v0", theta=[[0, 4], [0, 0]], weights=[0.75, 0.25], horizon=30)
    errors = mnl_gym.run(env, Guesses()).theta_error
    assert errors == pytest.approx({t: np.hypot(t, 3) for t in range(1, 31)})
    assert mnl_gym.run(env, Fixed()).theta_error == {}
    assert mnl_gym.run(make(), Guesses()).theta_error == {}


def test_says_what_it_takes_in_place_of_a_name_a_class_or_a_vector():
    for agent in ("random", Fixed):
        with pytest.raises(ValueError, match="built agent"):
            mnl_gym.run(make(), agent)
    with pytest.raises(ValueError, match="one environment"):
        mnl_gym.run(gym.make_vec("LinearMNL-v0", 2), Fixed())
