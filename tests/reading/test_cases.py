"""Files as people bring them. Each gives the log that a clean file gives, or names the options that do."""

import shlex

import pandas as pd
import pytest

import rulesift
from rulesift.errors import InputError

THE_LOG = sorted(
    sorted(basket.split())
    for basket in [
        "tea scones",
        " tea scones jam",
        " oats",
        " tea oats",
        " scones jam",
        " tea scones oats figs",
        " figs jam",
        " tea scones",
    ]
)
LINES = {"basket": "order", "item": "product"}


def the_log(**spellings):
    return sorted(sorted(spellings.get(item, item) for item in basket) for basket in THE_LOG)


def mined_itemsets(rulesift_cli, out, *arguments):
    code, _, errors = rulesift_cli("mine", *arguments, "--min-count", 1, "--no-rules", "--out", out)
    assert code == 0, errors
    itemsets = pd.read_parquet(out / "itemsets")
    return dict(zip(itemsets["items"].map(tuple), itemsets["count"], strict=True))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("returns", LINES, THE_LOG),
        ("typed_names", LINES, the_log(tea="green tea")),
        (
            "padded_numbers",
            {"layout": "lines"},
            the_log(tea="12", scones="305", jam="47", oats="9", figs="881"),
        ),
        ("lists_as_text", {"items": "products"}, THE_LOG),
        ("lists_as_text", {"items": "products", "item_separator": ","}, THE_LOG),
        ("question_marks", {"layout": "table"}, [[f"{item}=t" for item in basket] for basket in THE_LOG]),
        ("item_columns", {"items": "Item *"}, THE_LOG),
        ("quoted_baskets", {"layout": "lines"}, THE_LOG),
    ],
)
def test_each_case_gives_the_log(read, shared, name, options, expected):
    assert read(shared / "cases" / f"{name}.csv", **options)[0] == expected


@pytest.mark.parametrize(
    ("name", "options", "marker", "kept"),
    [
        ("reused_receipts", "--basket receipt --item product", "give: ", "--item product"),
        ("item_columns", "--layout lines", "give: ", ""),
        ("item_columns", "", "fits: ", ""),
    ],
)
def test_a_refusal_names_options_that_give_the_log(
    rulesift_cli, shared, tmp_path, name, options, marker, kept
):
    path = shared / "cases" / f"{name}.csv"
    code, _, errors = rulesift_cli("mine", path, *options.split(), "--out", tmp_path / "out")
    assert code == 2
    advice = errors.rpartition(marker)[2].splitlines()[0]
    found = mined_itemsets(rulesift_cli, tmp_path / "out", path, *shlex.split(advice), *kept.split())
    assert {items[0]: n for items, n in found.items() if len(items) == 1} == {
        item: sum(item in basket for basket in THE_LOG) for item in ("tea", "scones", "jam", "oats", "figs")
    }
    assert found["scones", "tea"] == 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("['tea', 'a, b']\n[\"jam\", 7]\n", [["7", "jam"], ["a, b", "tea"]]),
        ("\"['tea', 'jam']\"\n\"['tea']\"\n", [["jam", "tea"], ["tea"]]),
        ('"tea;jam"\noats\n', [["jam", "tea"], ["oats"]]),
        ('"tea, green",jam\n"tea, green"\n', [["jam", "tea, green"], ["tea, green"]]),
    ],
)
def test_a_whole_basket_in_one_cell_is_told_from_an_item_with_a_comma(read, write, text, expected):
    assert read(write("log.csv", text), layout="lines")[0] == expected


def test_item_columns_may_be_ragged_and_have_a_key_beside_them(spark, write):
    log = write("log.csv", "id,item1,item2,item3,item count\n1,tea,jam\n2,oats\n3,tea,figs,jam,3\n")
    baskets = rulesift.read_baskets(spark, log, basket="id", items="item*")
    assert sorted(map(tuple, baskets.collect())) == [
        ("1", ["tea", "jam"]),
        ("2", ["oats"]),
        ("3", ["tea", "figs", "jam"]),
    ]


def test_two_columns_of_a_table_never_give_one_item(read, write):
    found, _ = read(write("table.csv", "a,a=b,x>=y\nb=c,c,z\nd,e,null\n"), layout="table")
    assert found == [['"a=b"=c', "a=b=c", "x>=y=z"], ['"a=b"=e', "a=d"]]


def test_a_file_beside_partitions_is_refused_since_it_may_repeat_them(read, write, tmp_path):
    for name in ("day=1/a.csv", "all.csv"):
        write(name, "order,product\n1,tea\n")
    with pytest.raises(InputError, match=r"all\.csv lies beside folders such as day=1"):
        read(tmp_path, **LINES)
    assert read(tmp_path / "*=*", **LINES)[0] == [["tea"]]
