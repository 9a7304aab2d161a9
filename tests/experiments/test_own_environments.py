"""A user's own environment, wrapper or task in a sweep."""

import csv
import json
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import agents
import mnl_gym
from mnl_gym.envs.tasks import TASKS
from mnl_gym.experiments.report.tables import runs_csv, summary_csv
from tests.experiments.helpers import SMALL, command, totals

MARKETS = """
import gymnasium as gym, mnl_gym

class Scaled(gym.Wrapper, gym.utils.RecordConstructorArgs):
    def __init__(self, env, factor):
        gym.utils.RecordConstructorArgs.__init__(self, factor=factor)
        super().__init__(env)
        self.factor = factor
    def step(self, action):
        *rest, info = self.env.step(action)
        return *rest, info | {"regret": self.factor * info["regret"]}

class Toll(gym.Env):
    action_space = observation_space = gym.spaces.Discrete(1)
    def __init__(self, toll=1.0, horizon=10):
        self.toll = toll
        self.problem = gym.make("LinearMNL-v0", horizon=horizon).unwrapped.problem
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, 0.0, False, False, {"regret": self.toll}

def make(seed, **settings):
    return gym.make("Scaled-v0", instance_seed=seed, **settings)

gym.register(
    "Scaled-v0",
    gym.spec("LinearMNL-v0").entry_point,
    additional_wrappers=(Scaled.wrapper_spec(factor=FACTOR),),
    disable_env_checker=True,
)
gym.register("Toll-v0", Toll, disable_env_checker=True)
mnl_gym.register_task("toll-v1", "Toll-v0", lambda seed, rate=2: {"toll": rate * seed})
mnl_gym.register_task("plain-v1", "LinearMNL-v0", lambda seed: {})
"""


class First:
    def __init__(self, problem, seed=None):
        self.offer = list(range(problem.capacity))

    def act(self, obs):
        return self.offer

    def update(self, obs):
        pass


@pytest.fixture(autouse=True)
def tidy_registries():
    before = [(registry, dict(registry)) for registry in (gym.registry, TASKS)]
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)
    sys.modules.pop("markets", None)


def write_markets(folder, factor=3):
    (folder / "markets.py").write_text(MARKETS.replace("FACTOR", str(factor)))
    return folder / "markets.py"


def check_markets(prefix, make, **keywords):
    envs = [f"{prefix}Scaled-v0", make, "plain", "toll[rate=5]", "Toll-v0"]
    results = mnl_gym.compare(envs, First, seeds=[1, 2], settings={"horizon": 10}, **keywords)
    (plain,) = mnl_gym.compare("LinearMNL-v0[horizon=10]", First, seeds=[1, 2]).rows
    scaled = pytest.approx(3 * plain.values("regret"))
    assert [row.reason for row in results.rows] == [""] * 5
    assert [row.runs for row in results.rows] == [scaled, scaled, plain.runs, [50, 100], [10, 10]]
    assert results.to_json()["rows"][-1]["loss"] is None


def test_ids_tasks_and_functions_from_a_file(tmp_path):
    path = write_markets(tmp_path)
    with pytest.warns(UserWarning, match="Overriding"):  # it is read afresh each time
        check_markets(f"{path}:", f"{path}:make"), check_markets(f"{path}:", f"{path}:make", jobs=2)


def test_ids_tasks_and_functions_from_a_script_reach_the_workers(monkeypatch):
    script = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    exec(MARKETS.replace("FACTOR", "3"), vars(script))
    check_markets("", script.make, isolate=True)


def test_a_module_reaches_a_cluster_that_cannot_import_it(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    write_markets(tmp_path)
    with distributed.LocalCluster(
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        n_workers=1,
        threads_per_worker=1,
    ) as cluster:
        monkeypatch.syspath_prepend(tmp_path)
        how = {"scheduler": cluster.scheduler_address, "out": tmp_path / "out", "report": False}
        check_markets("markets:", "markets:make", **how)


@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_a_toml_file_finds_its_environment_and_a_changed_wrapper_is_run_afresh(tmp_path, capsys):
    (tmp_path / "sweep.toml").write_text(
        'envs = "markets.py:Scaled-v0[horizon=10]"\nagents = "random"\nseeds = 1\nbatch = 2'
    )
    rows = []
    for factor in (1, 100):
        write_markets(tmp_path, factor)
        flags = [tmp_path / "sweep.toml", "--out", tmp_path / "out", "--json"]
        rows += json.loads(command(capsys, "compare", *flags)[1])["rows"]
    assert (rows[1]["regret"], rows[1]["batch"]) == (pytest.approx(100 * rows[0]["regret"]), 2)


class Narrow(gym.Wrapper):
    """Tells agents of a capacity of 1, closes early, and reports numbers of its own."""

    def __init__(self, seed, **settings):
        super().__init__(gym.make("LinearMNL-v0", instance_seed=seed, **settings))
        self.problem, self.closing = replace(self.env.unwrapped.problem, capacity=1), 10 + seed

    def step(self, action):
        obs, reward, _, truncated, info = self.env.step(action)
        info |= {"shown": len(action), "seed": 2, "dim": 1, "dropped": 3}
        return obs, reward, self.unwrapped.round == self.closing, truncated, info


def test_a_wrappers_problem_and_numbers_reach_every_output(tmp_path):
    mnl_gym.compare([Narrow, "default"], First, settings=SMALL, seeds=3, out=tmp_path, report=False)
    results = mnl_gym.Results.load(tmp_path)
    narrow, other = results.to_json()["rows"]
    expected = {"shown": 11, "info_seed": 22, "info_dim": 11, "rounds": 11, "switches": 0}
    assert narrow.items() >= (expected | {"env": "Narrow", "dropped_share": 0.75}).items()
    assert (other["shown"], other["dropped_share"]) == (None, None)
    assert results.frame().shown.tolist()[:3] == [10, 11, 12]
    assert results.frame().seed.tolist() == [0, 1, 2] * 2
    assert results.frame(curves=True).shown.tolist()[:10] == list(range(1, 11))
    assert next(csv.DictReader(summary_csv(results).splitlines()))["shown"] == "11.0"
    assert next(csv.DictReader(runs_csv(results).splitlines()))["shown"] == "10.0"


def test_the_curves_of_runs_that_end_early_end_at_their_totals():
    (row,) = mnl_gym.compare((Narrow, SMALL | {"horizon": 5000}), "random", seeds=[0, 700]).rows
    env = Narrow(700, **SMALL | {"horizon": 5000})
    whole = mnl_gym.run(env, agents.make("random", env, 700), 700).regret.cumsum()
    rounds, curves = row.curves("regret")
    assert (rounds[-1], curves[:, -1].tolist()) == (710, row.runs)
    assert curves[1] == pytest.approx(whole[rounds - 1])


def test_functions_of_one_name_are_kept_apart_and_instance_seed_is_their_seed():
    def shop(norm):
        return lambda seed, **rest: gym.make(
            "LinearMNL-v0", instance_seed=seed, theta_norm=norm, **rest
        )

    results = mnl_gym.compare([shop(1), shop(2)], First, settings=SMALL | {"instance_seed": 4})
    assert [row.env for row in results.rows] == ["<lambda>", "<lambda> #2"]
    assert [np.ptp(runs) for runs in totals(results).values()] == [0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def make(seed): return 1 / 0", r"ZeroDivisionError.*own.py, line 1"),
        ("def make(seed): pass", "returned None"),
        ("def make(): pass", "positional argument"),
        ("import absent_module", "cannot load environment"),
        ("", "unknown environment 'make'"),
    ],
)
def test_a_bad_function_is_explained(tmp_path, text, message):
    (tmp_path / "own.py").write_text(text)
    with pytest.raises(ValueError, match=message):
        mnl_gym.compare(f"{tmp_path / 'own.py'}:make", "random")


def test_an_environment_that_is_already_built_is_refused():
    with pytest.raises(ValueError, match="a name or a function"):
        mnl_gym.compare(gym.make("LinearMNL-v0"), "random")


def test_a_users_names_neither_hide_a_column_nor_become_formulas():
    class Upsold(gym.Wrapper):
        def step(self, action):
            *rest, info = self.env.step(action)
            return *rest, info | {"+upsell": 1.0}

    def make(seed, gap):
        return Upsold(gym.make("LinearMNL-v0", instance_seed=seed, **SMALL))

    results = mnl_gym.compare(make, "oracle", sweep={"gap": [1.0, 2.0]}, seeds=1)
    assert results.frame()[["setting_gap", "gap"]].values.tolist() == [[1, 0], [2, 0]]
    assert all(",'+upsell" in table(results) for table in (runs_csv, summary_csv))
