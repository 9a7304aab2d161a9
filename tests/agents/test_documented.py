"""docs/agents.md states the constants that the code has, and those lie in the tuning grids."""

import dataclasses
import inspect
import re
from pathlib import Path

import gymnasium as gym
import pytest

import agents
from mnl_gym import Abilities
from mnl_gym.experiments.tune import candidates

PAGE = Path(__file__).parents[2] / "docs" / "agents.md"
ABLE = {name: Abilities.of(agent) for name, agent in agents.ROSTER.items()}
TUNED = [name for name, able in ABLE.items() if able.grid and not able.owns_loop]


def defaults(name):
    agent = agents.make(name, gym.make("OfflineMNL-v0" if ABLE[name].offline else "LinearMNL-v0"))
    if hasattr(agent, "constants"):
        return dataclasses.asdict(agent.constants)
    options = inspect.signature(type(agent)).parameters.values()
    return {each.name: each.default for each in options if each.default is not each.empty}


def tuned_line(name):
    hidden = ("radius_scale", "refit", "unit_free")
    shown = {k: v for k, v in defaults(name).items() if v is not None and k not in hidden}
    words = (f"`{k}={v:g}`" if isinstance(v, float) else f"`{k}={v}`" for k, v in shown.items())
    return f"- Tuned: {', '.join(words)}."


@pytest.mark.parametrize("name", TUNED)
def test_the_page_has_the_tuned_constants(name):
    section = PAGE.read_text("utf-8").split(f"### `{name}`\n")[1].split("\n#")[0]
    assert re.findall("- Tuned: .*", section) == [tuned_line(name)]


@pytest.mark.parametrize("name", TUNED)
def test_the_tuned_constants_are_a_candidate_of_the_grid(name):
    tuned = defaults(name)
    assert any(each.items() <= tuned.items() for each in candidates(ABLE[name].grid))
