"""--join, and names made of several columns."""

import json

import pandas as pd
import pytest

import rulesift
from rulesift.engine import sizing

LINES = pd.DataFrame({"order": [1, 1, 2, 2, 2, 3], "sku": [7, 8, 7, 9, 5, 8]})
PRODUCTS = pd.DataFrame(
    {"sku": [7, 8, 9, 10], "type": ["tea", "milk", "tea", "salt"], "size": ["20 bags", "1 l", None, "1 kg"]}
)
NAMED = {"basket": "order", "item": "sku", "item_name": ["type", "size"]}
COUNTS = {"tea, 20 bags": 2, "milk, 1 l": 2, "tea": 1, "5": 1}


@pytest.fixture(params=["held", "joined by Spark"])
def either_way(request, monkeypatch, spark):
    if request.param != "held":
        monkeypatch.setattr(sizing, "HELD_TABLE_ROWS", 1)


def test_lines_without_a_match_stay_and_are_counted(either_way, tmp_path):
    LINES.astype({"sku": str}).to_parquet(tmp_path / "lines.parquet")
    seen = rulesift.inspect(tmp_path / "lines.parquet", join=PRODUCTS, **NAMED)
    assert dict(seen.top_items) == COUNTS
    assert seen.record["input"]["joins"] == [{"table": "table 1", "on": ["sku"], "unmatched": 1}]
    assert "no row for 1 of the lines" in seen.record["warnings"][0]
    assert seen.record["settings"]["join"] == ("a DataFrame",)


def test_a_repeated_key_is_an_error_even_if_no_line_has_it(either_way):
    with pytest.raises(rulesift.InputError, match="several rows with sku = '10'"):
        rulesift.inspect(LINES, join=pd.concat([PRODUCTS, PRODUCTS.tail(1)]), **NAMED)


def test_where_and_the_item_can_name_the_tables_columns(either_way):
    seen = rulesift.inspect(LINES, join=PRODUCTS, basket="order", item="type", where="size is not null")
    assert dict(seen.top_items) == {"tea": 2, "milk": 2}
    assert seen.record["input"]["rows_left_out"] == {"where": 2}


def test_keys_that_differ_only_in_case_stay_apart_if_the_table_has_both(either_way):
    lines = pd.DataFrame({"order": [1, 1, 2], "sku": ["ab", "AB", "Ab"]})
    options = {"basket": "order", "item": "name"}
    both = pd.DataFrame({"sku": ["ab", "AB"], "name": ["small", "large"]})
    assert dict(rulesift.inspect(lines, join=both, **options).top_items) == {"small": 1, "large": 1}
    assert dict(rulesift.inspect(lines, join=both.head(1), **options).top_items) == {"small": 2}


@pytest.mark.parametrize(
    "text",
    [
        "SKU;Type;Size\n007;tea;20 bags\n008;milk;1 l\n009;tea;\n",
        "Product list\n\nsku,type,size\n7.0,tea,20 bags\n\n 8 ,milk,1 l\n9.0,tea,\n,,\n,none,\n",
    ],
    ids=["padded and with semicolons", "with a title and empty rows"],
)
def test_a_table_as_people_save_it(spark, tmp_path, text):
    (tmp_path / "products.csv").write_text(text, encoding="utf-8-sig")
    assert dict(rulesift.inspect(LINES, join=tmp_path / "products.csv", **NAMED).top_items) == COUNTS


def test_on_pairs_with_its_table_and_a_table_joins_on_an_earlier_one(rulesift_cli, tmp_path):
    LINES.to_csv(tmp_path / "lines.csv", index=False)
    PRODUCTS.rename(columns={"sku": "id", "type": "kind"}).to_csv(tmp_path / "products.csv", index=False)
    aisles = pd.DataFrame({"id": ["tea", "milk"], "size": ["hot drinks", "dairy"]})
    aisles.to_excel(tmp_path / "aisles.xlsx", index=False)
    joins = ["--join", tmp_path / "products.csv", "--join", tmp_path / "aisles.xlsx"]
    options = [*joins, "--on", "sku=id", "--on", "kind=id", "--basket", "order", "--item", "aisles_size"]
    code, _, errors = rulesift_cli("mine", tmp_path / "lines.csv", *options, "--out", tmp_path / "out")
    assert code == 0, errors
    items = pd.read_parquet(tmp_path / "out/items")
    assert dict(zip(items["code"], items["baskets"], strict=True)) == {"hot drinks": 2, "dairy": 2}
    joined = json.loads((tmp_path / "out/run.json").read_text())["input"]["joins"]
    assert [(each["on"], each["unmatched"]) for each in joined] == [(["sku"], 1), (["kind"], 1)]


def test_a_table_gives_only_the_roles_that_its_rows_are_about(spark):
    products = PRODUCTS.assign(quantity=0, price="$2.50", date="2020-01-01")
    orders = pd.DataFrame({"order": [1, 2, 3], "customer_id": ["a", "b", "a"]})
    seen = rulesift.inspect(LINES, join=[products, orders], basket="order", item="sku").record["input"]
    assert (seen["roles"], seen["rows_used"]) == ({"customer": "customer_id", "price": "price"}, 6)


def test_a_compound_key(either_way):
    prices = pd.DataFrame({"order": [1, 2], "sku": [7, 7], "note": ["first", "second"]})
    seen = rulesift.inspect(LINES, join=prices, basket="order", item="note")
    assert dict(seen.top_items) == {"first": 1, "second": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"join": PRODUCTS.rename(columns={"sku": "id"})}, "shares no column with the log. Give --on"),
        ({"join": PRODUCTS, "on": "sku=skus"}, "Did you mean 'sku'"),
        ({"on": "sku=sku"}, "Give --join"),
        ({"join": PRODUCTS.assign(sku=[1, 2, 3, 4])}, "which is nearly all"),
        ({"join": PRODUCTS.assign(type=""), "category": "type"}, "empty on every line"),
    ],
)
def test_mistakes_are_named(spark, options, message):
    with pytest.raises(rulesift.InputError, match=message):
        rulesift.inspect(LINES, basket="order", item="sku", **options)
