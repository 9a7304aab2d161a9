"""Public data against independent fits. Their terms are named and based as in the references."""

import json

import numpy as np
import pandas as pd
import pytest

import mnl_gym

ICECREAM = {"situation": ["id", "task"], "item": ["Brand", "Flavor", "Size"], "chosen": "x"}


def dummies(column, levels, times=""):
    return " + ".join(f"I({column} == {level!r}){times}" for level in levels)


def model(name, folder, terms):
    """The source and the reader's options, with terms in the order of the reference's."""
    suffixes = [term.partition("_")[2] for term in terms]
    if name == "icecream":
        features = (
            f"p + {dummies('Brand', suffixes[2:8])} + {dummies('Flavor', suffixes[8:17])} + C(Size)"
        )
        return folder / "icecream.csv", ICECREAM | {"features": features}
    if name == "yogurt":
        options = {"situation": "obsID", "item": "brand", "chosen": "choice"}
        return folder / "yogurt.csv", options | {"features": "price + feat + brand"}
    if name.startswith("modecanada"):
        table = pd.read_csv(folder / "modecanada.csv")
        income = " + ".join(f"I(income * (alt == {m!r}))" for m in ("bus", "car", "train"))
        options = {"situation": "case", "item": "alt", "chosen": "choice"}
        options["features"] = f"alt + cost + freq + ovt + {income} + ivt:alt"
        return table[table.noalt == 4] if name.endswith(
            "modes"
        ) else folder / f"{name}.csv", options
    if name == "hotel":
        options = {"situation": "Booking_ID", "item": "Room_Type", "chosen": "Purchase"}
        return folder / "hotel.csv", options | {"features": "Price + Room_Type"}
    if name == "fishing":
        income = " + ".join(f"I(income * (item == {m!r}))" for m in suffixes[3:6])
        features = f"item + {income} + price + catch"
        return folder / "fishing.csv", {"wide": True, "chosen": "mode", "features": features}
    table = pd.read_csv(folder / "swissmetro.dat", sep="\t").query(
        "PURPOSE in (1, 3) and CHOICE > 0"
    )
    wide = {
        k: {"time": f"{mode}_TT", "cost": f"{mode}_CO", "av": f"{mode}_AV"}
        for k, mode in enumerate(["TRAIN", "SM", "CAR"], 1)
    }
    features = (
        "I(item == 1) + I(time / 100) + I(cost * ((GA == 0) | (item == 3)) / 100) + I(item == 3)"
    )
    return table, {"wide": wide, "chosen": "CHOICE", "available": "av", "features": features}


def test_a_shelf_with_two_of_every_brand_holds_no_copies(real_data):
    options = ICECREAM | {"item": "Brand", "features": "p"}
    assert len(mnl_gym.read_log(real_data / "icecream.csv", **options).row_items) == 43_200


@pytest.mark.parametrize(
    "name",
    ["icecream", "yogurt", "modecanada", "modecanada_four_modes", "hotel", "fishing", "swissmetro"],
)
def test_reference_fits(name, real_data):
    reference = json.loads((real_data / "reference-fits.json").read_text())[name]
    source, options = model(name, real_data, list(reference["coef"]))
    fit = mnl_gym.fit(mnl_gym.read_log(source, **options))
    assert len(fit.log) == reference["situations"]
    assert fit.loglik == pytest.approx(reference["loglik"], abs=1e-5)
    np.testing.assert_allclose(fit.coef, list(reference["coef"].values()), 1e-5, 1e-7)
    np.testing.assert_allclose(fit.stderr, list(reference["stderr"].values()), 1e-5)
    if clustered := reference.get("stderr_clustered_by_person_no_df_correction"):
        fit = mnl_gym.fit(mnl_gym.read_log(source, customer="id", **options))
        np.testing.assert_allclose(fit.stderr, list(clustered.values()), 1e-5)


def test_an_unknown_answer_is_not_taken_for_no_purchase(real_data):
    options = model("swissmetro", real_data, [])[1]
    with pytest.raises(ValueError, match=r"'CHOICE', row \d+ .*'0' is not among"):
        mnl_gym.read_log(real_data / "swissmetro.dat", **options)


def test_icecream_is_recommended_and_replayed(real_data):
    import gymnasium as gym

    import agents

    features = "p + Brand + Flavor + C(Size)"
    log = mnl_gym.read_log(real_data / "icecream.csv", features=features, revenue="p", **ICECREAM)
    best = mnl_gym.recommend(log, capacity=6)
    assert len(best.items) == 6
    assert best.revenue_interval[0] < best.expected_revenue < best.revenue_interval[1]

    env = gym.make("OfflineMNL-v0", log=log, capacity=6)
    agent = agents.make("lcb-mle", env)
    result = mnl_gym.run(env, agent)
    assert not result.exact
    assert result.regret[-100:].mean() < 0.2 * result.regret[:100].mean()
