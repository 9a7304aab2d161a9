"""The studies of Lee and Oh's slides, at a small size."""

import json
import math

import numpy as np
import pytest
from typer.testing import CliRunner

from mnl_gym.cli import app
from mnl_gym.experiments.paper import reproduce, slides
from mnl_gym.experiments.paper.slides_figures import draw

PLANNING, EVERY_ROUND, EARLIER = slides.RADII


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setitem(slides.SIZES, "horizon", 150)
    monkeypatch.setattr(slides, "BOUNDS", (1, 8))
    monkeypatch.setattr(slides, "CAPACITIES", (1, 50))


def column(study, method, name):
    return [row.figures[method][name].value for row in study.rows]


def test_the_planning_radius_depends_on_b_only_through_its_ridge():
    study = reproduce("radius-b", 2)
    noise = 2 * math.log(20) + 4 * math.sqrt(6) * 5 * math.log(152)
    assert column(study, PLANNING, "less its ridge term") == pytest.approx([noise**0.5] * 2)
    radii = [math.sqrt(noise + 4 * bound**2 * 144 * 5) for bound in (1, 8)]
    assert column(study, PLANNING, "radius") == pytest.approx(radii)
    for method in slides.RADII:
        shares = np.divide(*(column(study, method, name) for name in ("measured error", "radius")))
        assert 0 < shares.min() <= shares.max() < 1


def test_only_the_earlier_radius_grows_with_k():
    study = reproduce("radius-k", 1)
    growth = {method: np.diff(column(study, method, "radius"))[0] for method in slides.RADII}
    assert growth[PLANNING] == growth[EVERY_ROUND] == 0 < growth[EARLIER]


def test_regret_says_where_the_order_is_not_the_theorys():
    study = reproduce("regret-b", 3)
    assert "theory constants, ofu-mnl+ beats ofu-mnl++ at B = 1, 8" in " ".join(study.notes)
    theory, scaled, tuned = (column(study, "ofu-mnl+", name)[0] for name in slides.CONSTANTS)
    assert theory > scaled > tuned
    drawn = draw(study).axes[2].containers[1].lines[0].get_ydata()
    assert list(drawn) == column(study, "ofu-mnl+", "tuned")


def test_the_command_writes_a_figure(tmp_path):
    arguments = ["reproduce", "time-t", "--seeds=1", "--json", f"--out={tmp_path}"]
    last = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)["rows"][-1]
    assert last["t"] == 150
    assert last["ucb-mnl, as published"] > last["ofu-mnl+"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["time-t.pdf", "time-t.png"]


def test_the_slides_take_no_agents():
    with pytest.raises(ValueError, match="Tables 4 to 7"):
        reproduce("regret-b", 1, ["greedy"])
