import json

import pytest
from typer.testing import CliRunner

from mnl_gym.cli import app
from mnl_gym.experiments.paper import reproduce

OWN_AGENT = """
import numpy as np

class Blind:
    def __init__(self, problem, seed=None):
        print("chatter")
    def fit(self, log):
        pass
    def attractions(self, features):
        return np.ones(len(features))
"""


def command(*arguments):
    result = CliRunner().invoke(app, ["reproduce", *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_table3_matches_the_paper_to_its_last_digit():
    rows = json.loads(command("table3", "--json"))["rows"]
    assert [round(row["zeta"], 3) for row in rows] == [0.130, 0.134, 0.141, 0.160, 0.335]


def test_no_printed_radius_comes_near_table2():
    for row in reproduce("table2", 2).rows:
        for figures in row.figures.values():
            assert 0 < figures["theory"].value < figures["tuned"].value < figures["paper"].value


@pytest.mark.parametrize("name", ["table6", "table7"])
def test_mixture_revenues_match_the_paper_within_its_error(name):
    for row in reproduce(name, 25, ["lcb-mle"]).rows:
        figures = row.figures["lcb-mle"]
        ours, gap = figures["tuned"], figures["tuned gap"]
        error = ours.stderr * (1 + 25 / 10) ** 0.5  # the paper's mean is over 10 instances
        assert ours.value == pytest.approx(figures["paper"].value, abs=3 * error)
        assert 0 < gap.value < figures["theory gap"].value


def test_rows_are_keyed_by_any_offline_agent(tmp_path):
    (tmp_path / "own.py").write_text(OWN_AGENT)
    names = [f"{tmp_path}/own.py:Blind", "greedy", "lcb-mle", "lcb-mle[constants=theory]"]
    flags = [part for name in names for part in ("--agent", name)]
    rows = json.loads(command("table4", "--seeds", "3", "--json", *flags))["rows"]
    assert [row["n"] for row in rows] == [100, 300, 500, 1000]
    last = rows[-1]
    assert max(last["greedy"], last["lcb-mle"]) < last[names[0]] / 4
    figures = last["figures"]["lcb-mle"]
    assert (last["lcb-mle"], last[names[3]]) == (
        figures["tuned"]["value"],
        figures["theory"]["value"],
    )
    assert figures["paper"]["value"] == 0.0051


def test_all_prints_every_table():
    arguments = ("all", "--seeds", "1", "--agent", "pasta")
    text, tables = command(*arguments), json.loads(command(*arguments, "--json"))["tables"]
    assert list(tables) == [f"table{k}" for k in range(2, 8)]
    assert all(table["title"] in text for table in tables.values())
    assert f"0.0047  {tables['table5']['rows'][0]['pasta']:.4f}" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("table1",), "unknown table"),
        (("table4", 0), "seeds"),
        (("table4", 1, ["lcb"]), "unknown agent"),
        (("table4", 1, ["ofu-mnl"]), "cannot learn from a replay"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        reproduce(*arguments)
