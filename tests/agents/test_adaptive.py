import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from benchmarks.random_shops import last_fifth, random_shop
from mnl_gym.envs.tasks.shops import hidden_appeal
from mnl_gym.logs.log import part_of
from mnl_gym.model.nested import NestedLogit
from mnl_gym.wrappers import RecordLog


def play(env, seed=0, batch=1, **options):
    return mnl_gym.run(env, agents.make("adaptive", env, seed=seed, **options), seed, batch=batch)


def task(name, seed=0, **keywords):
    return gym.make("LinearMNL-v0", task=name, instance_seed=seed, **keywords)


def test_is_never_stuck_in_a_slice_of_random_shops():
    shares = np.array([last_fifth(random_shop(seed, 10_000), seed) for seed in range(500, 508)])
    assert (shares[:, 0] > shares[:, 1]).all()


@pytest.mark.parametrize("dear", [500, 50_000])
def test_one_dear_item_that_never_sells_is_given_up(dear):
    prices = np.append(np.linspace(10, 50, 199), dear)
    features = np.column_stack([np.ones(200), prices])
    shop = {"features": features, "revenues": prices, "theta": [-4.8, -0.04], "capacity": 8}
    assert play(gym.make("LinearMNL-v0", horizon=15_000, **shop)).late_loss < 0.15


@pytest.mark.parametrize("appeal", [-20.0, 0.0])
def test_dear_items_that_no_feature_tells_apart_are_judged_by_their_sales(appeal):
    prices = np.append(np.linspace(10, 50, 32), np.linspace(2_000, 9_000, 8))
    features = np.column_stack([np.ones(40), np.sin(np.arange(40))])
    shop = {"features": features, "revenues": prices, "theta": [-3.0, 0.5], "capacity": 4}
    env = gym.make("LinearMNL-v0", item_effects=appeal * (prices > 50), **shop)
    assert play(env).late_loss < 0.15


@pytest.mark.parametrize("priced", [True, False])
def test_a_log_in_which_price_did_not_matter_does_not_vouch_for_luxuries(priced):
    prices = np.append(np.linspace(10, 50, 32), np.linspace(2_000, 100_000, 8))
    features = np.column_stack([np.ones(40), np.sin(np.arange(40))])
    shop = {"features": features, "revenues": prices, "theta": [-3.0, 0.5], "capacity": 4}
    env = gym.make("LinearMNL-v0", item_effects=-30.0 * (prices > 50), horizon=3_000, **shop)
    mnl_gym.run(past := RecordLog(env), agents.make("random", env, seed=1), seed=1)
    log = past.log if priced else replace(past.log, revenues=None, row_revenues=None)
    assert mnl_gym.run(env, agents.make("adaptive", env, seed=0).fit(log)).late_loss < 0.15


def test_a_timestamp_is_not_taken_for_the_intercept():
    prices, times = np.linspace(10, 60, 20), 1.7e9 + 60.0 * np.arange(2_000)[:, None]
    features = np.stack(np.broadcast_arrays(1.0, prices, times), axis=2)
    env = gym.make("ContextualMNL-v0", features=features, revenues=prices, theta=[-1, -0.05, 0])
    assert play(env).late_loss < 0.15


def test_finds_the_appeal_that_the_features_miss():
    def late_loss(**options):
        return np.mean([play(task("hidden-appeal", k), k, **options).late_loss for k in range(2)])

    assert late_loss() < 0.7 * late_loss(item_effects=False)


def test_spreads_its_offer_over_kinds_that_crowd():
    kinds = np.repeat([0, 1], 4)  # the first kind is a little better, but its items are all alike
    shop = {"features": np.column_stack([np.ones(8), kinds]), "theta": [-1.5, -0.25]}
    shop |= {"revenues": np.ones(8), "choice_model": NestedLogit(kinds, 0.2), "capacity": 4}
    env = gym.make("LinearMNL-v0", horizon=4_000, **shop)
    agent = agents.make("adaptive", env, seed=0)
    assert mnl_gym.run(env, agent).late_loss < 0.02
    assert agent._crowding > 0.4


def test_what_one_item_of_a_group_sells_tells_of_the_others():
    features, groups = np.ones((12, 1)), (np.arange(12) // 2).tolist()
    shop = {"features": features, "revenues": np.ones(12), "theta": [-2.0], "capacity": 2}
    env = gym.make("LinearMNL-v0", groups=groups, group_limit=1, **shop)
    offered = np.arange(0, 12, 2).repeat(100)[:, None]
    bought = np.arange(600) % 100 < np.where(offered[:, 0] == 6, 50, 5)
    log = mnl_gym.ChoiceLog.from_arrays(features, offered, np.where(bought, offered[:, 0], 12))
    obs = env.reset(seed=0)[0] | {"available": np.arange(12) % 2 == 1}  # those never shown
    agent = agents.make("adaptive", env, seed=0, sampling=0, optimism=0).fit(log)
    assert 7 in agent.act(obs)


def test_follows_tastes_that_reverse():
    features = np.column_stack([np.ones(20), np.linspace(-1, 1, 20)])
    theta = np.where(np.arange(10_000)[:, None] < 7_000, [-2.5, 0.7], [-2.5, -0.7])
    env = gym.make("LinearMNL-v0", features=features, theta=theta, revenues=np.ones(20))
    assert play(env).late_loss < 0.1 < play(env, forgetting=False).late_loss


def test_follows_an_appeal_that_passes_to_other_items():
    hits = np.arange(8) // 2 == (np.arange(10_000)[:, None] >= 6_000)
    shop = {"features": np.ones((8, 1)), "revenues": np.ones(8), "theta": [-2.5], "capacity": 2}
    env = gym.make("LinearMNL-v0", item_effects=1.0 * hits, **shop)

    def late_loss(**options):
        return np.mean([play(env, seed, **options).late_loss for seed in range(6)])

    assert late_loss() < 0.6 * late_loss(forgetting=False)


def test_weekend_rushes_are_not_taken_for_a_change_in_tastes():
    weekend = np.arange(10_000) // 300 % 7 >= 5

    def loss(seed, **options):
        shop = hidden_appeal(seed, n_items=30) | {"horizon": len(weekend)}
        shop["theta"] = shop["theta"] + np.outer(weekend - 0.5, np.eye(5)[0])
        return play(gym.make("LinearMNL-v0", **shop), seed, **options).loss

    assert sum(map(loss, range(4))) < 0.8 * sum(loss(seed, rushes=False) for seed in range(4))


def test_learns_that_new_items_sell():
    """Without `hits`, which favours any item that has hardly been shown, new or not."""
    arrival = np.where(np.arange(30) < 10, -np.inf, np.linspace(-5_000, 10_000, 30))
    age = np.arange(10_000)[:, None] // 100 * 100 - arrival

    def loss(seed, **options):
        shop = hidden_appeal(seed, n_items=30) | {"horizon": len(age), "available": age >= 0}
        shop["item_effects"] = shop["item_effects"] + np.exp(-age.clip(0) / 2_000)
        return play(gym.make("LinearMNL-v0", **shop), seed, hits=False, **options).loss

    assert sum(map(loss, range(4))) < 0.8 * sum(loss(seed, novelty=False) for seed in range(4))


def test_tries_a_new_item_even_if_earlier_ones_were_slow_to_catch_on():
    arrival = np.append([-np.inf] * 2, 4_000 * np.arange(1, 6))
    age = np.arange(20_000)[:, None] - arrival
    utilities = np.where(age >= 0, -2 - 1.5 * np.exp(-age.clip(0) / 2_000), -np.inf)
    draws = np.random.default_rng(0).gumbel(size=(len(age), 8))
    choices = np.argmax(np.pad(utilities, ((0, 0), (0, 1))) + draws, axis=1)
    offered = np.where(age >= 0, np.arange(7), 7)  # the last item has yet to be shown
    log = mnl_gym.ChoiceLog.from_arrays(np.ones((7, 1)), offered, choices, np.ones(7))
    shop = {"features": np.ones((7, 1)), "revenues": np.ones(7), "theta": [-2.0], "capacity": 2}
    env = gym.make("LinearMNL-v0", available=np.ones(7, bool), **shop)
    agent = agents.make("adaptive", env, seed=0, sampling=0).fit(log)
    assert 6 in agent.act(env.reset(seed=0)[0])


def test_varies_its_offers_while_outcomes_are_outstanding():
    env = task("hidden-appeal")
    agent, obs = agents.make("adaptive", env, seed=0), env.reset(seed=0)[0]
    assert len({item for _ in range(500) for item in agent.act(obs)}) > 18


@pytest.mark.parametrize("through", ["fit", "update"])
def test_learns_from_past_customers_before_its_first_offer(through):
    env = task("hidden-appeal", horizon=1_000)
    past, agent = RecordLog(task("hidden-appeal", horizon=8_000)), agents.make("adaptive", env)
    chance, obs = agents.make("random", past, seed=1), past.reset(seed=1)[0]
    for _ in range(8_000):
        obs = past.step(chance.act(obs))[0]
        if through == "update":
            agent.update(obs)
    if through == "fit":
        agent.fit(past.log)
    assert mnl_gym.run(env, agent).loss < 0.6 * play(env).loss


@pytest.mark.parametrize("sign", [1, -1])
def test_a_log_sorted_by_outcome_is_not_taken_for_a_change_in_tastes(sign):
    past = RecordLog(task("hidden-appeal", horizon=8_000))
    mnl_gym.run(past, agents.make("random", past, seed=1), seed=1)
    log, env = past.log, task("hidden-appeal", horizon=1_000)
    sold = np.bincount(log.row_situations, log.data.bought * (1 + log.row_items))
    agent = agents.make("adaptive", env).fit(part_of(log, np.argsort(sign * sold)))
    assert mnl_gym.run(env, agent).loss < 0.6 * play(env).loss


def test_fit_refuses_the_log_of_another_shop():
    agent, features = agents.make("adaptive", task("hidden-appeal")), np.ones((60, 5))
    with pytest.raises(ValueError, match="7 items"):
        agent.fit(mnl_gym.ChoiceLog.from_arrays(features[:7], [[0, 1]], [0]))
    with pytest.raises(ValueError, match="purchases alone"):
        agent.fit(mnl_gym.ChoiceLog.from_arrays(features, [[0, 1]], [0], outside_weight=0))


def test_follows_revenue_and_availability_at_once_and_tries_a_new_item():
    arrives = np.arange(4_000)[:, None] >= 3_000 * (np.arange(8) == 7)
    shop = {"features": np.ones((8, 1)), "revenues": np.ones(8), "theta": [-2.0], "capacity": 2}
    env = gym.make("LinearMNL-v0", available=arrives, item_effects=0.5, **shop)
    agent, obs, offers = agents.make("adaptive", env, seed=0), env.reset(seed=0)[0], []
    for _ in range(3_200):
        offers.append(agent.act(obs))
        agent.update(obs := env.step(offers[-1])[0])
    assert 7 in np.concatenate(offers[3_000:])
    favourite = agent.act(obs)[0]
    others = np.arange(8) != favourite
    assert favourite not in agent.act(obs | {"revenues": 1.0 * others})
    assert favourite not in agent.act(obs | {"available": others})


def test_learns_the_priors_scale():
    def error(**options):
        env = gym.make("ContextualMNL-v0", theta_norm=15.0, horizon=1_000)
        mnl_gym.run(env, agent := agents.make("adaptive", env, seed=0, **options))
        return abs(np.linalg.norm(agent.theta) - 15.0)

    assert error() < 0.5 * error(learn_prior=False)


def test_memory_stops_growing():
    sizes = []
    for horizon in (1_500, 6_000):
        env = gym.make("ContextualMNL-v0", n_items=8, dim=2, capacity=4, horizon=horizon)
        mnl_gym.run(env, agent := agents.make("adaptive", env))
        sizes.append(len(pickle.dumps(agent)))
    assert max(sizes) < 400_000
