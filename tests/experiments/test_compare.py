import json
import random

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import agents
import mnl_gym
from mnl_gym.experiments.notation import parse_named, parse_seeds, parse_values, plain
from mnl_gym.experiments.report.tables import number, tables
from mnl_gym.experiments.statistics import band, estimate, half_width
from tests.experiments.helpers import SMALL, totals, write_agent


def compare(roster, envs="LinearMNL-v0", **keywords):
    return mnl_gym.compare(envs, roster, **{"settings": SMALL, "seeds": 3} | keywords)


def by_hand(name, seed, env_id="LinearMNL-v0", **settings):
    env = gym.make(env_id, **SMALL | {"instance_seed": seed} | settings)
    return mnl_gym.run(env, agents.make(name, env, seed=seed), seed)


@pytest.mark.parametrize("settings", [{}, {"instance_seed": 7}])
def test_a_seed_draws_the_instance_the_customers_and_the_agent(settings):
    for row in compare(["random", "greedy"], seeds=[5, 2], settings=SMALL | settings).rows:
        played = [by_hand(row.agent, seed, **settings) for seed in (5, 2)]
        assert row.runs == pytest.approx([run.regret.sum() for run in played], rel=1e-12)
        assert row.values("late_regret").tolist() == [run.regret[24:].sum() for run in played]
        assert row.values("gap").tolist() == [run.regret[-1] for run in played]
        assert row.values("reward").tolist() == [run.reward.sum() for run in played]


def test_intervals_differences_and_ranks_match_scipy():
    results = compare(["random", "oracle", "top-revenue"], seeds=8)
    chance, oracle, top = results.standings()[0]
    assert (chance.rank, oracle.rank, top.rank) == (2, None, 1)
    assert oracle.row.needs_truth
    alone = stats.ttest_1samp(chance.row.runs, 0).confidence_interval()
    mean = np.mean(chance.row.runs)  # to first order, log(x) is log(mean) + x / mean - 1
    alone = mean * np.exp(np.array(alone) / mean - 1)
    paired = stats.ttest_rel(chance.row.runs, top.row.runs).confidence_interval()
    assert chance.row.interval == pytest.approx(tuple(alone))
    assert chance.difference_interval == pytest.approx(tuple(paired))
    assert not chance.tied


def test_the_interval_of_a_skewed_mean_stays_positive_and_covers_better_than_students():
    samples = np.random.default_rng(0).exponential(size=(10, 20_000))
    mean, low, high = band(samples)
    plain = np.mean(abs(mean - 1) <= half_width(samples))
    assert low.min() > 0 > (mean - half_width(samples)).min()
    assert np.mean((low <= 1) & (high >= 1)) > 0.925 > 0.91 > plain  # each is ±0.002
    assert estimate([-1, 1, 3]) == (1, pytest.approx(stats.t.interval(0.95, 2, 1, 2 / 3**0.5)))
    assert estimate([0, 0]) == (0, (0, 0))


def test_loss_ranks_agents_across_the_tasks_that_they_all_serve():
    envs = ["LinearMNL-v0", "ContextualMNL-v0", "OfflineMNL-v0"]
    results = compare(["random", "epoch-ucb", "top-revenue"], envs)
    chance, top = results.overall()
    losses = results.frame().query("env != 'OfflineMNL-v0'").groupby("label").loss.mean()
    assert (chance.score, top.score) == pytest.approx((losses["random"], losses["top-revenue"]))
    ranks = {each["label"]: each["rank"] for each in results.to_json()["overall"]}
    assert ranks == {"random": 2, "top-revenue": 1}
    assert tables(results)[-1].lines[0][2].startswith(number(100 * top.score))
    assert [s.score for s in results.standings("loss")[1]] == [r.loss for r in results.rows[3:6]]


def test_a_selection_is_ordered_relabelled_and_ranked_afresh():
    results = compare(
        ["top-revenue", "random", "ucb-mnl", "ucb-mnl[radius=9]"], ["default", "LinearMNL-v0"]
    )
    chosen = results.select({"ucb-mnl": "UCB", "random": "Chance"}, ["default"])
    assert [(row.label, row.runs) for row in chosen.rows] == [
        ("UCB", results.rows[2].runs),
        ("Chance", results.rows[1].runs),
    ]
    assert sorted(standing.rank for standing in chosen.standings()[0]) == [1, 2]
    with pytest.raises(ValueError, match="no agent 'greedy', only: top-revenue; random"):
        results.select(["greedy"])
    with pytest.raises(ValueError, match="label of its own"):
        results.select({"random": "Same", "top-revenue": "Same"})


def test_one_seed_has_no_interval_and_is_valid_json():
    document = json.dumps(
        compare(["random", "epoch-ucb"], "ContextualMNL-v0", seeds=1).to_json(), allow_nan=False
    )
    served, unserved = json.loads(document)["rows"]
    assert (served["status"], served["interval"], len(served["runs"])) == ("ok", None, 1)
    assert (unserved["status"], unserved["regret"]) == ("n/a", None)
    assert "fixed catalogue" in unserved["reason"]


def test_a_replay_is_ranked_by_its_final_gap():
    chance, greedy = compare(["random", "greedy"], "OfflineMNL-v0").standings()[0]
    gaps = [by_hand("greedy", seed, "OfflineMNL-v0").regret[-1] for seed in range(3)]
    assert greedy.score == pytest.approx(np.mean(gaps))
    assert (greedy.rank, chance.rank) == (1, 2)


def test_scores_against_a_fitted_model_are_never_ranked(tmp_path):
    env = gym.make("OfflineMNL-v0", **SMALL)
    env.reset(seed=0)
    keywords = {"settings": {"log": env.unwrapped.log}, "out": tmp_path, "report": False}
    results = compare(["random", "greedy"], "OfflineMNL-v0", **keywords)
    assert [(s.row.status, s.rank) for s in results.standings()[0]] == [("ok", None)] * 2
    assert compare(["random", "greedy"], "OfflineMNL-v0", **keywords).reused == 6


def test_sweeps_multiply_and_tasks_are_named_with_their_version():
    sweep = {"capacity": [1, 2], "theta_norm": np.array([1.0, 3.0])}
    rows = compare("random", ["default"], settings={"horizon": 5}, sweep=sweep, seeds=1).rows
    assert [row.settings for row in rows] == [
        {"task": "default-v1", "horizon": 5, "capacity": capacity, "theta_norm": norm}
        for capacity in (1, 2)
        for norm in (1.0, 3.0)
    ]


def test_labels_say_which_constants():
    roster = [
        "ucb-mnl",
        "ucb-mnl[constants=theory]",
        ("ucb-mnl", {"radius": 1}),
        "random",
        "random",
    ]
    assert [row.label for row in compare(roster, seeds=1).rows] == [
        "ucb-mnl (tuned)",
        "ucb-mnl (theory)",
        "ucb-mnl[radius=1] (tuned)",
        "random",
        "random #2",
    ]
    assert compare({"Ours": "ucb-mnl"}, seeds=1).rows[0].label == "Ours"

    def ours(problem, seed=None, constants="tuned"):
        return agents.make("random", problem, seed)

    assert compare([ours], seeds=1).rows[0].label == "ours"


def test_order_does_not_matter_even_to_global_generators(tmp_path):
    offer = "[np.random.randint(8), random.randrange(8)]"
    name = write_agent(tmp_path / "mine.py", offer, top="import random, numpy as np")
    state = random.getstate()
    forward = totals(compare([name, "random"], seeds=[0, 1, 2]))
    backward = totals(compare(["random", name], seeds=[2, 1, 0]))
    assert forward == {key: runs[::-1] for key, runs in backward.items()}
    assert random.getstate() == state


def test_a_setting_with_state_starts_each_run_afresh():
    class Drift:
        calls = 0

        def __call__(self, round, history, generator):
            self.calls += 1
            return np.linspace(0.1, 1, 8) ** (self.calls % 7)

    results = compare(["random"] * 2, "ContextualMNL-v0", settings=SMALL | {"revenues": Drift()})
    assert results.rows[0].runs == results.rows[1].runs


@pytest.mark.parametrize("fault", ["raise ValueError('broken')", "raise SystemExit('broken')"])
def test_an_agent_that_raises_fails_only_its_own_runs(tmp_path, fault):
    name = write_agent(tmp_path / "mine.py", build=f"if seed == 1: {fault}")
    results = compare([name, "random"])
    assert [row.status for row in results.rows] == ["failed", "ok"]
    assert "broken" in results.failed[0].reason
    assert 'mine.py", line 4' in results.failed[0].reason
    assert results.frame().status.tolist() == ["ok", "failed", "ok", "ok", "ok", "ok"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"roster": []}, "at least one agent"),
        ({"roster": ["greedy[colour=1]"]}, "colour"),
        ({"roster": ["ucb-mnl[radius=-1]"]}, "radius"),
        ({"roster": ["ucb-mnl[radius=1"]}, "closing bracket"),
        ({"envs": "Linear"}, "unknown environment"),
        ({"envs": "CartPole-v1"}, "cannot make CartPole-v1"),
        ({"settings": {"colour": 1}}, "'colour'"),
        ({"settings": {"horizon": 10**12}}, "horizon may be at most"),
        ({"sweep": {"capacity": [1]}}, "both set and swept"),
        ({"sweep": {"theta_norm": 3}}, "list of values"),
        ({"sweep": {"theta_norm": [1, -1]}}, "theta_norm"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "no repeats"),
        ({"seeds": 10**12}, "at most 1,000,000 runs"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, keywords, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"roster": ["random"], "out": tmp_path / "out"} | keywords)
    assert not (tmp_path / "out").exists()


def test_notation():
    assert parse_named("a[b]/m.py:M[x=[1, 2], y=true,z=every, w='a,b']") == (
        "a[b]/m.py:M",
        {"x": [1, 2], "y": True, "z": "every", "w": "a,b"},
    )
    assert parse_values("[0.5,0.5],[1,0]") == [[0.5, 0.5], [1, 0]]
    assert [parse_seeds(text) for text in ("3", "4-6", "7,")] == [3, range(4, 7), [7]]


def test_batch_reaches_the_runs_the_scenario_and_the_store(tmp_path):
    compare(["greedy"], "ContextualMNL-v0", out=tmp_path, report=False)
    results = compare(["greedy"], "ContextualMNL-v0", batch=7, out=tmp_path, report=False)
    env = gym.make("ContextualMNL-v0", **SMALL, instance_seed=2)
    expected = mnl_gym.run(env, agents.make("greedy", env, seed=2), 2, batch=7)
    (row,) = mnl_gym.Results.load(tmp_path).rows
    assert (results.reused, row.scenario[-7:]) == (0, "batch=7")
    assert row.values("loss")[2] == expected.loss != by_hand("greedy", 2, "ContextualMNL-v0").loss
    assert results.to_json()["rows"][0]["late_loss"] == results.frame().late_loss.mean()


def test_an_options_value_may_name_a_file_or_hold_an_apostrophe():
    assert parse_named("a[b=m.py:M,c=O'Hare,d=1]") == ("a", {"b": "m.py:M", "c": "O'Hare", "d": 1})


def test_an_option_may_list_arrays_of_different_shapes():
    assert plain([np.zeros((2, 3)), np.ones(2)]) == [[[0, 0, 0]] * 2, [1, 1]]


def test_the_order_of_its_settings_makes_no_new_scenario():
    envs = ["LinearMNL-v0[horizon=5,dim=2]", "LinearMNL-v0[dim=2,horizon=5]"]
    assert len(mnl_gym.compare(envs, "random", seeds=1).rows) == 1
