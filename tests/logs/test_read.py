"""The same shop, saved in many ways, must give the same fit or a message that names the cause."""

import json

import numpy as np
import pandas as pd
import pytest

import mnl_gym
from mnl_gym.logs.reading import files
from tests.logs.shop import BRANDS, PRODUCTS, assert_same_fit, fixed_prices, purchases, read, shop

TABLE = shop()


@pytest.fixture(scope="module")
def clean():
    return read(TABLE)


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


TEXTS = {
    "plain": csv().encode(),
    "tabs and CRLF": csv(sep="\t", lineterminator="\r\n").encode(),
    "old Mac lines": csv(lineterminator="\r").encode(),
    "pipes": csv(sep="|").encode(),
    "decimal commas": csv(sep=";", decimal=",").encode(),
    "quoted decimal commas": csv(decimal=",").encode(),
    "all quoted": csv(quoting=1).encode(),
    "byte order mark": csv().encode("utf-8-sig"),
    "Windows-1252": csv().encode("cp1252"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "title": ("Sales, by visit\n\n" + csv()).encode(),
    "padded title": ("Sales,,,,\n,,,,\n" + csv()).encode(),
    "empty rows": csv().replace("\n7,", "\n\n,,,,\n7,").encode() + b"\n\n",
    "header's case": csv(TABLE.rename(columns=lambda name: f" {name.title()} ")).encode(),
    "spaces": csv().replace(",", " , ").encode(),
    "yes and no": csv(TABLE.assign(bought=TABLE.bought.map({0: "no", 1: "Yes"}))).encode(),
    "TRUE": csv(TABLE.assign(bought=TABLE.bought.map({0: "FALSE", 1: "TRUE"}))).encode(),
    "shuffled": csv(TABLE.sample(frac=1, random_state=0)).encode(),
    "currency": csv(TABLE.assign(price=TABLE.price.map("€{:.2f}".format))).encode(),
    "decomposed accents": csv().replace("ü", "u\u0308", 9).encode(),
    "long ids": csv(TABLE.assign(visit=[f"{10**22 + v}" for v in TABLE.visit])).encode(),
}


@pytest.mark.parametrize("variant", TEXTS)
def test_text_files(variant, clean, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", 250)
    (path := tmp_path / "log.csv").write_bytes(TEXTS[variant])
    assert_same_fit(read(path), clean)
    assert clean.items == tuple(sorted(PRODUCTS))


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "zip", "parquet", "xlsx"])
def test_other_formats(suffix, clean, tmp_path):
    path = tmp_path / f"log[1].{suffix}"
    if suffix == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"About": ["simulated"]}).to_excel(book, sheet_name="Notes")
            TABLE.to_excel(book, sheet_name="Sales", startrow=2, index=False)
    elif suffix == "parquet":
        TABLE.to_parquet(path)
    else:
        TABLE.to_csv(path, index=False)
    assert_same_fit(read(path), clean)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.parquet", "a.xlsx", "a.csv", "a.xz"])
def test_damaged_files(name, tmp_path):
    (path := tmp_path / name).write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises((ValueError, OSError)):
        read(path)


def test_dataframe_types_and_the_frame_is_left_alone(clean):
    typed = TABLE.convert_dtypes().astype({"brand": "category", "bought": "boolean"})
    before = typed.copy()
    assert_same_fit(read(typed), clean)
    pd.testing.assert_frame_equal(typed, before)
    assert_same_fit(read(TABLE.set_index(["visit", "product"])), clean)


@pytest.mark.parametrize("ids", ["0 007 008 010 7", "1.1 1.10 1.2 2 3", "100 1e2 2 3 4"])
def test_ids_that_all_look_like_numbers_stay_as_written(ids, tmp_path):
    table = TABLE.replace({"product": dict(zip(PRODUCTS, ids.split(), strict=True))})
    table["visit"] = [f"{v // 20}.{v % 20 + 1}" for v in TABLE.visit]
    table.to_csv(path := tmp_path / "log.csv", index=False)
    assert_same_fit(log := read(path), read(table))
    assert (log.items, len(log)) == (tuple(ids.split()), 300)


def test_ids_that_a_workbook_rounded(tmp_path):
    TABLE.assign(visit=1e19 + 700.0 * TABLE.visit)[:20].to_excel(path := tmp_path / "log.xlsx")
    with pytest.raises(ValueError, match=r"'visit', row 2 .*lost digits"):
        read(path, split_baskets=True)


def test_numbered_purchases_saved_as_decimals(tmp_path):
    (path := tmp_path / "log.csv").write_text("price_1,price_2,took\n3,4,2.0\n3,5,\n")
    log = mnl_gym.read_log(path, wide=True, chosen="took", features="price")
    assert log.times_bought.tolist() == [0, 1]


def with_labels(labels, encoding, path, padding=0):
    """A log whose first accent comes after `padding` visits."""
    rows = [f"{v},{label},{v % 2},1" for v, label in enumerate(["tea"] * padding + labels)]
    path.write_bytes("\n".join(["visit,product,bought,price", *rows]).encode(encoding))
    return path


@pytest.mark.parametrize("padding", [2, 500])
@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", "Crème brûlée,Pâté"),
        ("cp1252", "Jalapeño,Piña"),
        ("cp1252", "£5 voucher"),
        ("cp1254", "Yoğurt,Şeker,Çay,Fındık"),
        ("cp1251", "Молоко,Хлеб,Сыр"),
        ("cp1255", "חלב,לחם,גבינה,קפה,ביצים,סוכר,אורז,שמן זית"),
        ("cp1253", "Γάλα,Ψωμί,Φέτα,Καφές,Ελιές,Γιαούρτι,Κρασί,Ζάχαρη"),
        ("gbk", "绿茶,咖啡,牛奶,面包"),
        ("cp949", "녹차,커피,우유,김치,사과,라면,맥주,바나나"),
        ("utf-32", "抹茶,Müsli"),
        ("shift_jis", "抹茶,コーヒー,紅茶"),
        ("utf-8", "é"),
        ("utf-16", "抹茶,Müsli"),
        ("utf-16-be", "抹茶,Müsli"),
    ],
)
def test_encodings(encoding, labels, padding, tmp_path):
    path = with_labels(
        labels.split(",") * (1 + padding // 20), encoding, tmp_path / "log.csv", padding
    )
    assert set(read(path, features="price").items) == {"tea", *labels.split(",")}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_in_the_last_row_of_a_long_file(encoding, tmp_path):
    path = with_labels(["Café crème"], encoding, tmp_path / "log.csv", 30_000)
    assert read(path, features="price").items == ("Café crème", "tea")


def test_the_encoding_is_named_and_can_be_overruled_and_a_catalogue_may_differ(tmp_path):
    label = "Masło"
    path = with_labels([label], "cp1250", tmp_path / "log.csv", 2)
    assert "log.csv was read as cp125" in read(path, features="price").notes[0]
    for encoding in ("utf-8", "utf-16", "cp1250"):
        (catalog := tmp_path / "items.csv").write_text(f"product,g\ntea,0.5\n{label},2", encoding)
        log = read(path, features="0 + g", encoding="cp1250", decimal=",", catalog=catalog)
        assert (log.items, log.features.tolist()) == ((label, "tea"), [[2], [0.5]])


def test_an_ascii_log_has_no_note_and_says_nothing_of_its_catalogue(tmp_path):
    log = read(with_labels(["milk"], "ascii", tmp_path / "log.csv", 2), features="price")
    (catalog := tmp_path / "items.csv").write_text("product,price\nМолоко,1\nХлеб,2", "cp1251")
    assert log.notes == ()
    assert list(mnl_gym.fit(log, ridge=1).predict(catalog=catalog)) == ["Молоко", "Хлеб", None]


def test_a_misread_label_does_not_become_a_second_item(tmp_path):
    path = with_labels(["Masło"], "cp1250", tmp_path / "log.csv", 2)
    fit = mnl_gym.fit(read(path, features="price", encoding="cp1252"), ridge=1)
    with pytest.raises(ValueError, match="'Mas³o' is 'Masło' in the encoding cp1250"):
        fit.predict(catalog=pd.DataFrame({"product": ["tea", "Masło"], "price": 1}))
    later = csv(TABLE[400:], header=False).encode()
    path.write_bytes(csv(TABLE[:400]).encode("cp1252") + later)
    with pytest.raises(ValueError, match="in the encoding utf-8"):
        read(path)


def test_a_catalogue_in_a_code_page_beside_a_log_said_to_be_unicode(tmp_path):
    path = with_labels(["Müsli"], "utf-8", tmp_path / "log.csv", 2)
    (catalog := tmp_path / "items.csv").write_text("product,g\ntea,1\nMüsli,2", "cp1252")
    assert read(path, features="0 + g", encoding="utf-8", catalog=catalog).items[0] == "Müsli"


def test_turkish_labels_among_many_numbers(tmp_path):
    names = ["Ekmek", "Kaşar", "Yoğurt", "Zeytinyağı", "Çay"]
    table = TABLE.replace({"product": dict(zip(PRODUCTS, names, strict=True))})
    table.drop(columns="brand").to_csv(path := tmp_path / "log.csv", index=False, encoding="cp1254")
    assert read(path, features="price").items == tuple(names)


def test_a_workbook_with_the_suffix_of_a_text_file(tmp_path):
    TABLE[:3].to_excel(path := tmp_path / "log.xlsx")
    with pytest.raises(ValueError, match="does not look like text"):
        read(path.rename(tmp_path / "log.csv"))


def test_a_parquet_folder_keeps_its_files_columns_at_their_widest_type(tmp_path):
    table = TABLE.assign(price=TABLE.price.mask(TABLE.visit < 100, TABLE.price.round()))
    (folder := tmp_path / "price=1").mkdir()
    table[table.visit < 100].astype({"price": int}).to_parquet(folder / "a.parquet")
    table[table.visit >= 100].to_parquet(folder / "b.parquet")
    assert_same_fit(read(tmp_path), read(table))


def test_points_between_thousands_beside_smaller_numbers(tmp_path):
    table = TABLE.assign(price=(400 * TABLE.price).round().astype(int))
    written = table.assign(price=[f"{p:,}".replace(",", ".") for p in table.price])
    written.to_csv(path := tmp_path / "log.tsv", sep="\t")
    for source in (path, written):
        with pytest.raises(ValueError, match="thousands separator"):
            read(source)
        assert_same_fit(read(source, decimal=","), read(table))


def test_letters_that_are_not_one_yes_and_one_no():
    fares = TABLE.replace({"brand": {"Côte": "F", "Öko": "Y", "Zed": "T"}})
    assert read(fares).names[2:] == ("brand[T.T]", "brand[T.Y]")


@pytest.mark.parametrize(("separator", "group", "mark"), [(",", ",", "."), (";", ".", ",")])
def test_thousands_are_never_guessed(separator, group, mark, tmp_path):
    table = TABLE.assign(price=(1000 * TABLE.price).round().astype(int))
    written = table.assign(price=[f"{p:,}".replace(",", group) for p in table.price])
    (path := tmp_path / "log.csv").write_text(csv(written, sep=separator), "utf-8")
    with pytest.raises(ValueError, match=r"'price' holds .* thousands separator"):
        read(path)
    assert_same_fit(read(path, decimal=mark), read(table))


def test_spaces_between_thousands():
    table = TABLE.assign(price=TABLE.price + 5000)
    written = [f"{p:,.2f}".replace(",", "\xa0").replace(".", ",") for p in table.price]
    assert_same_fit(read(table.assign(price=written), revenue=None), read(table))


def spoiled(column, row, value):
    table = TABLE.astype({column: object})
    table.loc[row, column] = value
    return table


SOLD = int(TABLE.index[TABLE.bought == 1][3])


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        (spoiled("price", 5, None), {}, "'price', row 7 .*empty"),
        (spoiled("price", 700, "n/a"), {}, "'price', row 702 .*'n/a' is not a number"),
        (spoiled("price", 5, "call us"), {"revenue": None}, "'price', row 7 .*not a number"),
        (spoiled("price", 5, "inf"), {}, "'price', row 7"),
        (spoiled("price", 5, -1), {}, "'price', row 7 .*negative"),
        (spoiled("brand", 5, ""), {}, "'brand', row 7 .*empty"),
        (spoiled("visit", 5, "1.23457E+17"), {}, "'visit', row 7 .*lost digits"),
        (spoiled("bought", 5, "maybe"), {}, "'bought', row 7"),
        (spoiled("bought", 5, 0.5), {}, "'bought', row 7"),
        (spoiled("bought", SOLD, 2), {}, f"'bought', row {SOLD + 2} .*split_baskets"),
        (TABLE.assign(bought=1), {}, "'bought', row 2 .*split_baskets"),
        (TABLE.assign(bought=0), {}, "no purchase at all"),
        (TABLE.assign(price=TABLE.price.map("{} kg".format)), {"revenue": None}, r"C\(price\)"),
        (TABLE.assign(price=TABLE.price.map("R$ {}".format)), {"revenue": None}, "not a number"),
        (TABLE.assign(a=TABLE.index != SOLD), {"available": "a"}, f"row {SOLD + 2} .*'a' says no"),
        (TABLE.assign(w=TABLE.index), {"weight": "w"}, "'w', row 3 .*same situation"),
        (TABLE.assign(q=0), {"propensity": "q"}, "'q', row 2 .*probability"),
        (TABLE.assign(n=0), {"visitors": "n"}, "'n', row .*too few"),
        (TABLE.iloc[:0], {}, "empty"),
        (TABLE, {"features": "prise + brand"}, "no column 'prise'. Did you mean 'price'"),
        (TABLE, {"features": "price + bought"}, "'bought' is the outcome"),
        (TABLE, {"features": "price +"}, "cannot read the formula"),
        (TABLE, {"features": "bought ~ price"}, "right side"),
        (TABLE, {"features": "log(price - 2)"}, "not finite in row"),
        (TABLE, {"features": "log(brand)"}, "cannot apply"),
        (TABLE, {"features": "I(print(price))"}, "not allowed"),
        (TABLE, {"features": "{price.to_csv()}"}, "not allowed"),
        (TABLE, {"none": "nothing"}, "never holds"),
        (TABLE, {"situation": None}, "situation"),
        (TABLE.assign(id=TABLE.index), {"features": "C(id)"}, "limit is 500.*'id'"),
        (spoiled("product", 5, "#N/A"), {}, "'product', row 7 .*formula"),
        (spoiled("brand", 5, "#BEZUG!"), {}, "'brand', row 7 .*formula"),
        (TABLE.assign(Brand=1), {"features": "BRAND"}, "2 columns called"),
    ],
)
def test_faults_are_named(table, changes, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", 250)
    table.to_csv(path := tmp_path / "log.csv", index=False)
    with pytest.raises(ValueError, match=message):
        read(path, **changes)


@pytest.mark.parametrize("line", [1, 9, 250, 251])
def test_a_stray_separator_is_not_read_as_shifted_columns(line, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", 250)
    lines = csv(TABLE[["visit", "product", "brand", "bought", "price"]]).splitlines()
    lines[line] = lines[line].replace(".", ",")
    (path := tmp_path / "log.csv").write_text("\n".join(lines), "utf-8")
    with pytest.raises(ValueError, match=r"more cells|Expected \d+ fields"):
        read(path)


@pytest.mark.parametrize("content", ["", "\n \n"])
def test_empty_file(content, tmp_path):
    (path := tmp_path / "log.csv").write_text(content)
    with pytest.raises(ValueError, match="is empty"):
        read(path)


def test_unavailable_rows_and_rows_for_no_purchase(clean):
    extra = pd.DataFrame({"visit": TABLE.visit.unique(), "product": "007", "bought": 0, "a": "no"})
    idle = 1 - TABLE.groupby("visit").bought.sum().to_numpy()
    table = pd.concat([TABLE.assign(a="yes"), extra, extra.assign(product="-", bought=idle, a=1)])
    assert_same_fit(read(table, available="a", none="-"), clean)


def test_intercept():
    assert read(TABLE).names[0] == "Intercept"
    dummies = pd.concat([TABLE, pd.get_dummies(TABLE.brand)], axis=1)
    spanning = read(dummies, features=["price", "Côte", "Öko", "Zed"])
    assert spanning.names == ("price", "Côte", "Öko", "Zed")
    assert mnl_gym.fit(spanning).loglik == pytest.approx(mnl_gym.fit(read(TABLE)).loglik)
    conditional = mnl_gym.fit(read(purchases(TABLE)))
    assert conditional.names == ("price", "brand[T.Zed]", "brand[T.Öko]")
    assert "conditional on purchase" in conditional.summary()


def test_numbered_items_are_categories():
    numbered = TABLE.assign(product=TABLE["product"].map(PRODUCTS.index))
    assert len(read(numbered, features="product").names) == 5


def test_typical_values(clean):
    medians = TABLE.groupby("product").price.median()[list(clean.items)]
    np.testing.assert_allclose(clean.features[:, 1], medians)
    np.testing.assert_allclose(clean.revenues, medians)
    assert clean.varying == ("price",)


def test_transforms_learn_from_every_row():
    table = TABLE.assign(price=TABLE.price.round())
    log = read(table, features="center(price) + C(price):brand")
    centred = log.data.features[log.data.rows, log.names.index("center(price)")]
    np.testing.assert_allclose(centred, table.price - table.price.mean())


def test_weights_and_baskets_equal_repeated_visits_of_one_customer():
    again = TABLE[TABLE.visit < 100]
    copies = {"situation": ["visit", "copy"], "customer": "visit"}
    repeated = read(pd.concat([TABLE.assign(copy=0), again.assign(copy=1)]), **copies)
    assert_same_fit(read(TABLE.assign(w=1 + (TABLE.visit < 100)), weight="w"), repeated)
    repeated = read(pd.concat([TABLE.assign(copy=0), purchases(TABLE).assign(copy=1)]), **copies)
    assert_same_fit(read(TABLE.assign(bought=2 * TABLE.bought), split_baskets=True), repeated)


FIXED, VISITS, CATALOG = fixed_prices(TABLE)


def test_rows_of_totals_are_refused_but_not_a_brand_of_that_name():
    counts = FIXED.groupby([FIXED.visit % 3, "product", "price"], as_index=False).bought.sum()
    shelves = counts.groupby("visit", as_index=False).bought.sum().assign(product="Total", price=1)
    grand = {"visit": ["Grand Total"], "price": 1, "bought": counts.bought.sum()}
    options = {"features": "price", "visitors": "n"}
    for totals in ([shelves], [pd.DataFrame(grand)], [shelves, pd.DataFrame(grand)]):
        with pytest.raises(ValueError, match="Total' adds up other rows"):
            read(pd.concat([counts, *totals]).assign(n=1000), **options)
    assert "Total" in read(counts.replace({"NA": "Total"}).assign(n=1000), **options).items


def test_counts():
    table = FIXED.assign(store=FIXED.visit.map(VISITS.shelf.map("|".join)), week=1)
    counts = table.groupby(["store", "week", "product", "brand", "price"], as_index=False).agg(
        bought=("bought", "sum"), people=("visit", "size")
    )
    assert_same_fit(read(counts, situation=["store", "week"], visitors="people"), read(FIXED))


@pytest.mark.parametrize("write", ["|".join, ", ".join, str, json.dumps, None])
def test_lists_joined_to_a_catalogue(write, tmp_path):
    CATALOG.to_csv(catalog := tmp_path / "items.csv", index=False, sep=";", decimal=",")
    if write:
        table = VISITS.assign(shelf=VISITS.shelf.map(write))
        table.to_csv(path := tmp_path / "log.csv")
    else:
        VISITS.to_parquet(path := tmp_path / "log.parquet")
    assert_same_fit(read(path, shown="shelf", catalog=catalog), read(FIXED))


def test_faults_of_lists():
    with pytest.raises(ValueError, match=r"'bought', row \d+ .*not among the items shown"):
        read(VISITS.assign(bought="007"), shown="shelf", catalog=CATALOG)
    with pytest.raises(ValueError, match="'NA' is not in the catalogue"):
        read(VISITS, shown="shelf", catalog=CATALOG[CATALOG["product"] != "NA"])
    with pytest.raises(ValueError, match="listed twice"):
        read(VISITS, shown="shelf", catalog=pd.concat([CATALOG, CATALOG]))
    with pytest.raises(ValueError, match=r"'price'.*catalogue.*empty"):
        read(VISITS, shown="shelf", catalog=CATALOG.assign(price=[1, 2, None, 4, 5]))


@pytest.mark.parametrize("pattern", ["{0}.{1}", "{0}_{1}", "{1} {0}", "mapping"])
def test_wide(pattern, clean, tmp_path):
    table = TABLE.assign(av=1).pivot(index="visit", columns="product", values=["price", "av"])
    table["av"] = table["av"].fillna(0)
    names = "{0}.{1}" if pattern == "mapping" else pattern
    table.columns = [names.format(*column) for column in table.columns]
    table.assign(bought=VISITS.bought.fillna("left")).to_csv(path := tmp_path / "log.csv")
    wide = {p: {"price": f"price.{p}", "av": f"av.{p}"} for p in PRODUCTS}
    options = {
        "wide": wide if pattern == "mapping" else True,
        "available": "av",
        "catalog": pd.DataFrame({"product": PRODUCTS, "brand": BRANDS}),
    }
    assert_same_fit(read(path, none="left", **options), clean)
    with pytest.raises(ValueError, match=r"'left' is not among .* none"):
        read(path, **options)
    with pytest.raises(ValueError, match=r"column '.*price.*', row \d+ .*empty"):
        read(path, none="left", **options | {"available": None, "wide": True})
