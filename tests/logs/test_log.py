import json
from dataclasses import replace

import numpy as np
import pytest

import mnl_gym
from mnl_gym import ChoiceLog
from mnl_gym.logs.by_item import item_medians, varies
from tests.logs.shop import assert_same_fit, purchases, read, shop

GOOD = {
    "features": np.eye(3),
    "offered": [[0, 1], [2, 3]],
    "choices": [1, 3],
    "revenues": [1, 2, 3],
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("features", [[np.nan]] * 3),
        ("features", np.ones((2, 5, 1))),
        ("offered", [[0, 1], [2, 4]]),
        ("offered", [[0, 1], [2, -1]]),
        ("offered", np.empty((0, 2))),
        ("choices", [2, 3]),
        ("choices", [1]),
        ("revenues", [1, 2]),
        ("revenues", [1, 2, -3]),
        ("weights", [1, -1]),
        ("weights", [0, 0]),
        ("propensities", [0, 1]),
        ("customers", ["a"]),
        ("outside_weight", 0),
        ("names", ["a", "a", "b"]),
    ],
)
def test_bad_arrays_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        ChoiceLog.from_arrays(**GOOD | {name: value})


def test_varying_rows():
    x = np.array([[[1.0], [5]], [[2], [0]], [[9], [7]]])
    log = ChoiceLog.from_arrays(x, [[0, 1], [0, 2], [0, 1]], [1, 0, 2], 10 * x[..., 0])
    assert log.features.tolist() == [[2], [6]]
    assert log.revenues.tolist() == [20, 60]
    assert (log.times_shown.tolist(), log.times_bought.tolist()) == ([3, 2], [1, 1])
    assert len(ChoiceLog.from_arrays(x + 1, [[0, 1], [1, 0], [0, 1]], [1, 0, 0]).items) == 2
    with pytest.raises(ValueError, match="give n_items"):
        ChoiceLog.from_arrays(x + 1, [[0, 1]] * 3, [1, 0, 0])


@pytest.mark.parametrize("table", [shop(), purchases(shop())])
def test_save_and_load(table, tmp_path):
    features = "poly(price, 2) + C(brand, contr.treatment('Zed'))"
    log = read(table, features=features, item=["brand", "product"], customer="visit")
    log.save(path := tmp_path / "shop.log")
    loaded = ChoiceLog.load(path)
    assert_same_fit(loaded, log)
    today = table.drop_duplicates("product")
    assert mnl_gym.fit(loaded).predict(catalog=today) == mnl_gym.fit(log).predict(catalog=today)
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    log = ChoiceLog.from_arrays(**GOOD)
    log.save(path := tmp_path / "shop.log")

    def full_disk(file, **_):
        file.write(b"half")
        raise OSError("no space")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space"):
        log.save(path)
    assert len(ChoiceLog.load(path)) == 2
    assert list(tmp_path.iterdir()) == [path]


def test_other_files_are_refused(tmp_path):
    ChoiceLog.from_arrays(**GOOD).save(path := tmp_path / "log.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    later = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 3}).encode()
    for change, message in [
        ({"header": np.frombuffer(later, np.uint8)}, "version 3"),
        ({"data.rows": np.array([0, 1, 9])}, "out of range"),
        ({"data.bought": np.ones(7)}, "shape"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match=message):
            ChoiceLog.load(path)
    path.write_text("visit,item")
    with pytest.raises(ValueError, match="cannot load"):
        ChoiceLog.load(path)


def test_narrow_integers_are_widened(tmp_path):
    log = ChoiceLog.from_arrays(**GOOD, customers=["a", "b"])
    log.save(path := tmp_path / "log.npz")
    with np.load(path) as archive:
        arrays = {k: v.astype(np.int32) if v.dtype == np.int64 else v for k, v in archive.items()}
    np.savez(path, **arrays)
    for each in (ChoiceLog.load(path), replace(log, row_items=arrays["row_items"])):
        numbers = (each.data.rows, each.data.starts, each.row_items, each.customers)
        assert [array.dtype for array in numbers] == [np.int64] * 4
        assert each.times_bought.tolist() == [0, 1, 0]


def test_typical_values_are_medians():
    generator = np.random.default_rng(0)
    items = np.concatenate((generator.integers(9, size=70), np.arange(40_000) % 20 + 10))
    values = np.column_stack((generator.normal(size=(len(items), 3)), items))
    medians = item_medians(values, items, 31)
    for item in range(31):
        own = values[items == item]
        np.testing.assert_array_equal(medians[item], np.median(own, axis=0) if len(own) else 0)
    assert varies(values, items, 31) == [True, True, True, False]
