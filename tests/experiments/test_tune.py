import json
from functools import partial

import gymnasium as gym
import pytest
from typer.testing import CliRunner

import mnl_gym
from agents.baselines.oracle import Oracle
from mnl_gym.cli import app


class Idler(Oracle):
    """Optimal, except that it offers nothing for its first `abs(idle - 3)` rounds."""

    grid = {"idle": (0, 1, 2, 3, 5, 6, 7)}  # noqa: RUF012
    seeds = set()  # noqa: RUF012

    def __init__(self, problem, seed=None, *, truth, idle=0):
        super().__init__(problem, truth=truth)
        self.left = abs(idle - 3)
        Idler.seeds.add(seed)

    def act(self, obs):
        self.left -= 1
        return super().act(obs) if self.left < 0 else []


def test_finds_the_best_option_on_seeds_that_reports_never_use():
    tuning = mnl_gym.tune(Idler, tasks=["default[horizon=10]", "lee-oh[horizon=10]"])
    assert tuning.best == {"idle": 3}
    assert [candidate.seeds for candidate in tuning.candidates] == [7, 7, 7, 7, 7, 2, 2]
    assert min(Idler.seeds) == 1_000_000


def test_a_grid_may_list_its_settings():
    tuning = mnl_gym.tune(Idler, [{"idle": 7}, {"idle": 2}], tasks=["default[horizon=10]"])
    assert [candidate.options for candidate in tuning.candidates] == [{"idle": 2}, {"idle": 7}]


class Checked(Idler):
    @staticmethod
    def grid_check(make, seeds):
        assert seeds.start >= 1_000_000
        return None if make(gym.make("LinearMNL-v0"), seeds[0]).left else "never idles"


def test_a_setting_that_fails_the_agents_check_is_dropped_however_well_it_scores():
    tune = partial(mnl_gym.tune, Checked, tasks=["default[horizon=10]"])
    tuning = tune({"idle": (0, 2, 3)})
    assert (tuning.best, tuning.dropped) == ({"idle": 2}, [({"idle": 3}, "never idles")])
    assert tune({"idle": (2, 3)}, check=False).best == {"idle": 3}
    with pytest.raises(ValueError, match="idle=3: never idles"):
        tune({"idle": [3]})


def test_the_budget_is_enforced():
    with pytest.raises(ValueError, match="16"):
        mnl_gym.tune(Idler, {"idle": range(17)})


def test_an_agent_that_serves_no_task_is_told_so():
    with pytest.raises(mnl_gym.Unsupported, match="none of the tasks"):
        mnl_gym.tune("epoch-ts", tasks=["lee-oh"])


def test_the_command_prints_only_json(tmp_path):
    (tmp_path / "loud.py").write_text(
        "from agents.baselines.greedy import Greedy\n"
        "class Loud(Greedy):\n    def update(self, obs): print('hello')"
    )
    flags = ["--grid=ridge=1", "--grid=ridge=2", "--task", "default[horizon=3]", "--json"]
    name = f"{tmp_path / 'loud.py'}:Loud[refit=2]"
    found = json.loads(CliRunner().invoke(app, ["tune", name, *flags]).stdout)
    assert [each["options"]["ridge"] for each in found[name]["candidates"]] == [1, 2]


def test_a_negative_regret_is_still_the_best():
    class Lucky(gym.Wrapper):
        def step(self, action):
            *rest, info = self.env.step(action)
            return *rest, info | {"regret": info["regret"] - 0.2}

    def make(seed):
        return Lucky(gym.make("LinearMNL-v0", instance_seed=seed, horizon=10))

    tuning = mnl_gym.tune(Idler, {"idle": (12, 3, 4)}, tasks=[make, "default[horizon=10]"])
    assert [candidate.options["idle"] for candidate in tuning.candidates] == [3, 4, 12]


def test_a_task_that_only_a_dropped_setting_refused_counts_in_full():
    class Picky(Idler):
        def __init__(self, problem, seed=None, *, truth, idle=0):
            if idle == 9 and not problem.fixed_design:
                raise mnl_gym.Unsupported("needs fixed features")
            super().__init__(problem, truth=truth, idle=idle)

    tune = partial(mnl_gym.tune, Picky, tasks=["default[horizon=10]", "lee-oh[horizon=10]"])
    assert tune({"idle": range(4, 10)}).candidates[:5] == tune({"idle": range(4, 9)}).candidates


def test_a_grid_needs_lists():
    with pytest.raises(ValueError, match="refit needs a list"):
        mnl_gym.tune("ucb-mnl", {"refit": "every"})
