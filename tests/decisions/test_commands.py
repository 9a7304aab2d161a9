import json
import sys
from pathlib import Path

import pytest

import mnl_gym
from mnl_gym.cli import main

DATA = Path(__file__).parents[2] / "examples" / "data"
COLUMNS = {
    "situation": "visit",
    "item": "product,roast",
    "chosen": "bought",
    "features": "price,roast,organic",
    "revenue": "price",
    "propensity": "chance",
}
SHOP = [DATA / "simulated_shop.csv", *(f"--{name}={value}" for name, value in COLUMNS.items())]


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["mnl-gym", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


def test_fit_from_a_table_or_a_saved_log(command, tmp_path):
    lists = {name: COLUMNS[name].split(",") for name in ("item", "features")}
    log = mnl_gym.read_log(SHOP[0], **COLUMNS | lists)
    log.save(tmp_path / "shop.log")
    for source in (SHOP, [tmp_path / "shop.log"]):
        assert json.loads(command("fit", *source, "--json")[1]) == mnl_gym.fit(log).to_dict()
    assert "Log-likelihood" in command("fit", *SHOP)[1]


def test_a_repeated_flag_names_several_columns(command):
    others = [part for part in SHOP if part != "--item=product,roast"]
    repeated = command("recommend", *others, "--item=product", "--item=roast", "--capacity=3")
    assert repeated[:2] == (0, command("recommend", *SHOP, "--capacity=3")[1])


def test_recommend(command, tmp_path):
    status, out, _ = command(
        *("recommend", *SHOP, "--capacity=3", "--min-items=3", "--json"),
        *("--catalog", DATA / "simulated_catalog.csv", "--catalog-revenue=margin"),
        *("--must-include=kona/medium", "--exclude=colombia,medium", "--plot", tmp_path / "a.svg"),
        "--baseline=house/medium,french/dark",
    )
    result = json.loads(out)
    assert (status, len(result["items"])) == (0, 3)
    assert ["kona", "medium"] in result["items"]
    assert ["colombia", "medium"] not in result["items"]
    assert result["baseline"]["items"] == [["house", "medium"], ["french", "dark"]]
    assert (tmp_path / "a.svg").exists()


def test_fit_scores_predicts_and_checks(command):
    lists = {name: COLUMNS[name].split(",") for name in ("item", "features")}
    train, test = mnl_gym.read_log(SHOP[0], **COLUMNS | lists).split(0.25, seed=3)
    fit = mnl_gym.fit(train)
    flags = "--split=0.25", "--seed=3", "--predict", SHOP[0], "--json"
    result = json.loads(command("fit", *SHOP, *flags)[1])
    assert result["score"] == pytest.approx(fit.score(test))
    assert result["predictions"] == pytest.approx(fit.predict(SHOP[0]))
    assert result["checks"]["passed"]
    out = command("fit", *SHOP, "--check", "--score", SHOP[0])[1]
    assert "sign of price" in out
    assert "Held-out log-likelihood" in out


def test_rules_as_flags(command):
    flags = "--at-most=roast=1", "--at-least=organic:0=2", "--budget=price=25", "--no-item-effects"
    result = json.loads(command("recommend", *SHOP, "--capacity=4", *flags, "--json")[1])
    chosen = [each for each in result["evidence"] if each["item"] in result["items"]]
    assert len({each["item"][1] for each in chosen}) == len(chosen)
    assert sum(each["assumed"]["organic"] == 0 for each in chosen) >= 2
    assert sum(each["revenue"] for each in chosen) <= 25


def test_evaluate(command, tmp_path):
    shelf = "french/dark,kenya/light,kona/medium"
    (tmp_path / "policy.json").write_text(json.dumps({shelf: 1}))
    out = command("evaluate", *SHOP, "--assortment", shelf, "--json")[1]
    assert list(json.loads(out)["estimates"]) == ["model", "replay", "snips", "dr"]
    assert command("evaluate", *SHOP, "--policy", tmp_path / "policy.json", "--json")[1] == out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv", *SHOP[1:]], "absent.csv"),
        (["fit", SHOP[0]], "--chosen"),
        (["recommend", *SHOP, "--capacity=2", "--plot=a.pgf"], "--plot"),
        (["fit", *SHOP, "--features=prize"], "Did you mean 'price'"),
        (["recommend", *SHOP, "--capacity=2", "--plot=a.doc"], "doc"),
        (["recommend", *SHOP, "--capacity=2", "--at-most=roast"], "as brand=2"),
        (["evaluate", *SHOP], "--assortment"),
    ],
)
def test_bad_input(command, arguments, message):
    status, out, err = command(*arguments, "--json")
    assert (status, out) == (2, "")
    assert message in err
