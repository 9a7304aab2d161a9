"""What releases computed and stored. 0.2.0 wrote the seller, and 0.1.0 the other data files."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import mnl_gym
from mnl_gym.experiments.report import write_report
from tests.released.fingerprints import fingerprint

HERE = Path(__file__).parent
PINS = json.loads((HERE / "environments.json").read_text())


@pytest.mark.parametrize("pin", PINS, ids=lambda pin: pin["keywords"].get("task", pin["id"]))
def test_an_environment_gives_the_released_numbers(pin):
    assert fingerprint(pin["id"], pin["keywords"]) == pytest.approx(pin["sums"], rel=1e-10)


def test_a_released_log_opens_whole():
    log = mnl_gym.ChoiceLog.load(HERE / "shop.log")
    assert (len(log), len(log.items), log.items[0]) == (150, 9, "breakfast")
    assert log.names == (
        "Intercept",
        "center(price)",
        "roast[T.light]",
        "roast[T.medium]",
        "organic",
    )
    assert (log.row_revenues.sum(), log.customers.max()) == (5687, 39)
    assert (log.propensities == 0.25).all()
    fit = mnl_gym.fit(log)
    assert fit.loglik == pytest.approx(-200.42559670392228)
    assert fit.coef == pytest.approx(
        [-1.143274, -0.242163, -0.499638, 0.227494, 1.074294], abs=1e-6
    )
    catalog = pd.DataFrame(
        {"product": ["house", "breakfast"], "roast": ["medium", "light"], "price": [7, 7.5]}
    )
    shares = fit.predict(catalog=catalog.assign(organic=0))
    assert shares == pytest.approx({"house": 0.392752, "breakfast": 0.168169, None: 0.439079}, 1e-5)
    assert mnl_gym.recommend(log, 3, catalog=catalog.assign(organic=0)).expected_revenue > 0


def test_a_released_results_folder_opens_whole(tmp_path):
    folder = shutil.copytree(HERE / "results", tmp_path / "results")
    runs = mnl_gym.load_results(folder)
    assert runs.status.tolist() == ["ok"] * 6 + ["n/a"] * 2
    assert runs.label.tolist()[1:3] == ["greedy", "epoch-ts (tuned)"]
    assert runs.regret[:6].tolist() == pytest.approx(
        [1.138036, 0.807013, 1.087925, 0.757314, 1.436144, 0.303676], abs=1e-6
    )
    assert runs.loc[0, ["late_regret", "gap", "reward"]].tolist() == pytest.approx(
        [0.220685, 0.073562, 9.566468], abs=1e-6
    )
    assert len(mnl_gym.load_results(folder, curves=True)) == 6 * 12
    assert "epoch-ts" in write_report(mnl_gym.Results.load(folder), folder).read_text("utf-8")


def test_a_seller_of_format_1_opens_whole():
    seller = mnl_gym.Seller.load(HERE / "shop.seller")
    seller.record(1607865, "kona")
    assert (len(seller.log), seller.log.times_bought.sum()) == (8, 4)
    assert set(seller.offer().items) <= {"house", "kenya"}
