"""Tables in memory, Parquet folders, archives and workbooks, as logs and as catalogues."""

import re
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import dataset

import mnl_gym
from tests.logs.shop import assert_same_fit, fixed_prices, read, shop

TABLE, VISITS, CATALOG = fixed_prices(shop(80))
CLEAN = read(TABLE)

IN_MEMORY = {
    "Polars": pl.from_pandas,
    "lazy Polars": lambda table: pl.from_pandas(table).lazy(),
    "Polars categories": lambda t: pl.from_pandas(t).cast({pl.String: pl.Categorical}),
    "Arrow": pa.table,
    "Arrow bytes": lambda table: pa.table(table.map(lambda c: c.encode() if type(c) is str else c)),
    "Arrow batch": pa.record_batch,
    "Arrow stream": lambda table: pa.table(table).to_reader(7),
    "Arrow dataset": lambda table: dataset.dataset(pa.table(table)),
    "Arrow in pandas": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("convert", IN_MEMORY.values(), ids=IN_MEMORY)
def test_tables_in_memory(convert):
    assert_same_fit(read(convert(TABLE)), CLEAN)
    assert_same_fit(read(convert(VISITS), shown="shelf", catalog=convert(CATALOG)), CLEAN)
    fit = mnl_gym.fit(CLEAN)
    assert fit.predict(catalog=convert(CATALOG)) == pytest.approx(fit.predict())
    with pytest.raises(ValueError, match=r"'price', row 9 .*empty"):
        read(convert(TABLE.assign(price=TABLE.price.mask(TABLE.index == 9))))


def test_arrow_decimals_and_long_ids_beside_nulls():
    typed = TABLE.assign(price=TABLE.price.map(Decimal), visit=2**62 + TABLE.visit)
    table = pa.concat_tables([pa.table(typed), pa.table(typed).take([None, 0]).slice(0, 1)])
    assert_same_fit(read(table, decimal=","), CLEAN)


def test_what_is_no_table_is_refused():
    with pytest.raises(ValueError, match="must be a path or a table, not list"):
        read([1, 2])


@pytest.mark.parametrize("name", ["log.parquet", "log.feather", "log.csv"])
@pytest.mark.parametrize("folder", ["price=9/brand=x", "a[b] %20#{c}"])
def test_a_path_says_nothing_of_the_contents(name, folder, tmp_path):
    (path := tmp_path / folder / name).parent.mkdir(parents=True)
    getattr(TABLE, f"to_{path.suffix[1:]}")(path)
    assert_same_fit(read(path), CLEAN)


@pytest.mark.parametrize("by", [["product"], ["brand", "price"], None])
def test_a_folder_of_parquet_files(by, tmp_path):
    folder = tmp_path / "bought=1" / "log"
    dataset.write_dataset(
        pa.table(TABLE),
        folder,
        format="parquet",
        partitioning=by,
        partitioning_flavor=by and "hive",
    )
    (folder / "_SUCCESS").touch()
    assert_same_fit(read(folder), CLEAN)


def test_a_folder_of_other_things_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no Parquet"):
        read(tmp_path)
    TABLE.to_csv(tmp_path / "log.csv")
    with pytest.raises(ValueError, match="cannot read"):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_archive_may_hold_hidden_files_but_only_one_table(kind, tmp_path):
    (TABLE.to_csv if kind == "csv" else TABLE.to_excel)(inner := tmp_path / f"log.{kind}")
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        for hidden in ("export/", "export/.DS_Store", f"__MACOSX/export/._log.{kind}"):
            archive.writestr(hidden, "")
        archive.write(inner, f"export/log.{kind}")
    assert_same_fit(read(path), CLEAN)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", "a,b")
    with pytest.raises(ValueError, match=r"one file.*more\.csv"):
        read(path)


def workbook(table, path, column, cell):
    """A workbook with `cell` in the third row of a column."""
    book = openpyxl.Workbook()
    for row in [table.columns, *table.astype(object).where(table.notna(), None).to_numpy()]:
        book.active.append(list(row))
    book.active.cell(3, table.columns.get_loc(column) + 1, cell)
    book.save(path)
    return path


LISTS = VISITS.assign(shelf=VISITS.shelf.map("|".join))
ERRORS = [
    "#NULL!",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#N/A",
    "#SPILL!",
    "#CALC!",
    "#GETTING_DATA",
    "=A2",
]


@pytest.mark.parametrize("cell", ERRORS)
def test_a_failed_formula_is_named_in_every_role(cell, tmp_path):
    path, log = tmp_path / "book.xlsx", TABLE[:9].assign(who="ann")
    for column in log.columns:
        with pytest.raises(ValueError, match=f"'{column}', row 3 .*formula"):
            read(workbook(log, path, column, cell), customer="who")
    for column in LISTS.columns:
        with pytest.raises(ValueError, match=f"'{column}', row 3 .*formula"):
            read(workbook(LISTS[:9], path, column, cell), shown="shelf", catalog=CATALOG)
    for column in CATALOG.columns:
        with pytest.raises(ValueError, match=f"'{column}'.*row 3.*formula"):
            read(LISTS, shown="shelf", catalog=workbook(CATALOG, path, column, cell))


@pytest.mark.parametrize(
    ("saved", "bought"),
    [('t="str"><f>A2</f><v></v>', 0), ("><f>A2</f><v>2</v>", 1), ("><f>A2</f><v>0</v>", None)],
)
def test_the_saved_results_of_formulas(saved, bought, tmp_path):
    table = pd.DataFrame({"price1": [1, 2], "price2": 3, "took": 1})
    draft = zipfile.ZipFile(workbook(table, tmp_path / "draft.xlsx", "took", "=A2"))
    with draft, zipfile.ZipFile(path := tmp_path / "log.xlsx", "w") as book:
        for name in draft.namelist():
            xml = draft.read(name).decode()
            book.writestr(name, re.sub(r"><f>A2</f><v ?(/|></v)>", " " + saved, xml))
    options = {"wide": [1, 2], "chosen": "took", "features": "price"}
    if bought is None:  # a placeholder, from a program that does not calculate
        with pytest.raises(ValueError, match=r"'took', row 3 .*formula"):
            mnl_gym.read_log(path, none=0, **options)
    else:
        assert mnl_gym.read_log(path, **options).times_bought.tolist() == [1, bought]


@pytest.mark.parametrize("name", ["", "Unnamed: 0"])
@pytest.mark.parametrize("role", ["situation", "item", "chosen", "revenue"])
def test_a_column_with_no_name(role, name, tmp_path):
    column = {"situation": "visit", "item": "product", "chosen": "bought", "revenue": "price"}[role]
    table = TABLE.set_index(TABLE[column].rename(None))
    table.to_csv(path := tmp_path / "log.csv")
    assert_same_fit(log := read(path, **{role: name}), CLEAN)
    assert log.revenues.tolist() == CLEAN.revenues.tolist()


@pytest.mark.parametrize("name", ["class", "lambda", "None", "scale", "C", "m²", "men's", "a b"])
def test_any_name_can_stand_in_a_formula(name, tmp_path):
    for column, formula in [
        ("brand", "scale(price) + C({})"),
        ("brand", "price + {}"),
        ("price", "scale({}) + C(brand)"),
    ]:
        expected = mnl_gym.fit(read(TABLE, features=formula.format(column)))
        table = TABLE.assign(**{name: TABLE[column]})
        read(table, features=formula.format(f"`{name}`")).save(tmp_path / "log")
        fit = mnl_gym.fit(mnl_gym.ChoiceLog.load(tmp_path / "log"))
        assert [n.replace("`", "") for n in fit.names] == [
            n.replace(column, name) for n in expected.names
        ]
        shares = fit.predict(catalog=CATALOG.assign(**{name: CATALOG[column]}))
        assert shares == pytest.approx(expected.predict())
