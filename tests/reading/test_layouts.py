"""What a basket is, in each layout."""

import random
from collections import defaultdict
from datetime import date

import pytest

import rulesift
from rulesift.engine import sizing
from rulesift.errors import InputError, LimitError
from rulesift.reading.baskets import load_baskets, load_keyed_baskets
from rulesift.reading.packing.collecting import pack_baskets
from rulesift.reading.settings import InputSettings
from rulesift.reading.tables import load_table

LOG = """order.no,the `item`,name,Quantity,Unit Price
1,85123A,Heart,2,2.55
1,85123a,Heart,1,2.55
1, 85123A,Heart (old),1,2.55
2,85123A,Heart,1,10
2,22,Mug,-1,3
,22,Mug,1,3
,23,,1,3
3,,,1,3
4,23,,1,1.5

"""
COLUMNS = {"basket": "ORDER.NO", "item": "the `item`"}


def test_every_order_line_is_accounted_for(read, write):
    found, record = read(write("log.csv", LOG), **COLUMNS)
    assert found == [["23"], ["85123A"], ["85123A"]]
    assert (record["rows"], record["rows_used"]) == (10, 3)
    assert record["rows_left_out"] == {"empty": 1, "quantity": 1, "no_key": 2, "no_item": 1, "repeat": 2}
    assert record["counts"] == {"items_used": 3, "tidied_items": 1, "empty_baskets": 1, "merged_spellings": 1}
    assert "empty on 2" in record["notices"][0]


def test_where_quantity_and_ignore_case(read, write):
    found, record = read(
        write("log.csv", LOG), where="`unit price` > 2", quantity="quantity", ignore_case=True, **COLUMNS
    )
    assert found == [["85123a"], ["85123a"]]
    assert record["rows_left_out"] == {
        "empty": 1,
        "where": 1,
        "quantity": 1,
        "no_key": 2,
        "no_item": 1,
        "repeat": 2,
    }


def test_product_names_show_codes_without_merging_two_products(spark, write):
    log = write(
        "log.csv", "order,code,name\n1,7,Heart\n1,8,Heart\n2,7,Heart\n2,7,Old\n2,9,\n2,m,Mug\n3,M,Map\n"
    )
    baskets = rulesift.read_baskets(spark, log, basket="order", item="code", item_name="name")
    assert sorted(map(tuple, baskets.collect())) == [
        ("1", ["Heart (7)", "Heart (8)"], ["7", "8"]),
        ("2", ["Heart (7)", "9", "Mug"], ["7", "9", "m"]),
        ("3", ["Map"], ["M"]),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "Quantty > 0"}, "Did you mean 'Quantity'"),
        ({"where": "Unit Price > 2"}, "backticks"),
        ({"where": "name > 2"}, "'name' holds 'Heart', which is not a number"),
        ({"where": "Quantity > 9"}, "10 rows, but all were left out.*--where: 9"),
        ({"where": "Quantity / 0 > 1 or true and false"}, "--where"),
    ],
)
def test_a_condition_that_cannot_work_is_explained(read, write, options, message):
    with pytest.raises(InputError, match=message):
        read(write("log.csv", LOG), **options, **COLUMNS)


@pytest.mark.parametrize(("one_task_lines", "block_items"), [(10**6, 10**6), (0, 200)])
def test_grouping_equals_sets_with_and_without_a_shuffle(spark, monkeypatch, one_task_lines, block_items):
    monkeypatch.setattr(sizing, "ONE_TASK_LINES", one_task_lines)
    monkeypatch.setattr(sizing, "BLOCK_PURCHASES", block_items)
    rng = random.Random(1)
    days, tills = [date(2024, 1, 1), date(2024, 1, 2), None], ["1", "11", " 1", "", None]
    rows = [
        (rng.choice(days), rng.choice(tills), rng.randrange(12), rng.choice([*range(9), None]))
        for _ in range(900)
    ]
    expected = defaultdict(set)
    for day, till, number, item in rows:
        if day and till and item is not None:
            expected[day, till.strip(), number].add(str(item))
    lines = spark.createDataFrame(rows, "day date, till string, number int, item long").repartition(3)
    baskets = rulesift.read_baskets(spark, lines, basket=["day", "till", "number"], item="item")
    assert baskets.schema.simpleString() == "struct<day:date,till:string,number:int,items:array<string>>"
    assert sorted((row[:3], sorted(row.items)) for row in baskets.collect()) == sorted(
        (key, sorted(items)) for key, items in expected.items()
    )


def test_an_array_column_needs_no_option_and_a_filter_on_it_is_counted(spark, read):
    rows = [(1, [" tea", "tea ", None, "jam"]), (2, []), (3, None), (4, ["egg"]), (None, ["egg"])]
    found, record = read(spark.createDataFrame(rows, "id int, things array<string>"), where="id < 4")
    assert found == [["jam", "tea"]]
    assert record["rows_left_out"] == {"where": 2, "no_item": 2}
    assert (record["counts"]["blank_items"], record["counts"]["repeated_items"]) == (1, 1)


def test_packing_without_cleaning_keeps_items_as_they_are(spark):
    frame = spark.createDataFrame([([" a", "a", "", None, "a"],), ([],)], "items array<string>")
    baskets = pack_baskets(frame)
    assert [row.items for row in baskets.to_frame().collect()] == [[" a", "a", ""]]
    assert (baskets.n, baskets.facts["counts"]["empty_baskets"]) == (1, 1)


def test_items_that_look_alike_are_kept_apart_and_named(read, write):
    found, record = read(write("log.csv", "Poppy's,ｔｅａ,a-1\nPoppy’s,tea.,a 1\n"), layout="lines")
    assert len({*found[0], *found[1]}) == 6
    assert "punctuation, and are kept apart (2 in all)" in record["notices"][0]


def test_items_in_a_text_column(read, write):
    path = write("log.csv", 'id,a,b\n1,tea; jam,"[""tea"", 7]"\n2,,\n')
    assert read(path, items="a", item_separator=";")[0] == [["jam", "tea"]]
    assert read(path, items="b")[0] == [["7", "tea"]]


def test_a_giant_basket_is_refused_by_its_key(spark, read, write):
    with pytest.raises(LimitError, match=r"order\.no = '1' has at least 2 items, and --max-basket-size is 1"):
        read(write("log.csv", LOG), max_basket_size=1, **COLUMNS)
    with pytest.raises(LimitError, match="line = 3 has"):
        read(write("log.dat", "1 1 1 2\n\n1 2 3\n"), max_basket_size=2)
    with pytest.raises(LimitError, match="id = 7 has at least 10,001 items"):
        read(spark.sql("select 7 as id, sequence(0, 10000) as items"))


def test_one_hot_flags_and_quantities(read, write):
    text = "id,tea,jam,egg\n1,1,FALSE,\n2,0,yes,2.5\n3,0.0,no,0\n4,True,x,-1\n"
    found, record = read(write("log.csv", text), layout="onehot", ignore="id")
    assert (found, record["rows_left_out"]) == ([["egg", "jam"], ["jam", "tea"], ["tea"]], {"no_item": 1})
    with pytest.raises(InputError, match=r"'id'.*looks like an id"):
        read(write("log.csv", text), layout="onehot")
    with pytest.raises(InputError, match="'who' holds 'Ann', which is neither a flag nor a quantity"):
        read(write("log.csv", "who,tea\nAnn,1\n"), layout="onehot")


PEOPLE = "id;age;rooms;zip;region\n" + "".join(
    f"{n};{age};{rooms};0{n % 2};{'NA' if n % 2 else ''}\n"
    for n, (age, rooms) in enumerate(
        [*((f"{age},5", "1") for age in range(20, 32)), ("?", "2,0"), ("", "NA")]
    )
)


def test_a_table_has_ranges_for_many_numbers_and_a_later_table_takes_them_over(spark, read, write):
    found, record = read(write("people.csv", PEOPLE), layout="table", ignore="id", ranges=2)
    assert found.count(["age=[20.5, 26)", "region=NA", "rooms=1", "zip=01"]) == 3
    assert found.count(["age=[26, 31.5]", "rooms=1", "zip=00"]) == 3
    assert found[-2:] == [["region=NA", "zip=01"], ["rooms=2", "zip=00"]]
    later = load_keyed_baskets(
        spark, write("new.csv", "age\n99\n3\n"), InputSettings(layout="table"), like=record
    ).to_frame()
    assert sorted(map(tuple, later.collect())) == [(2, ["age=[26, 31.5]"]), (3, ["age=[20.5, 26)"])]


def test_a_table_is_typed_by_what_it_holds(spark, write):
    settings = InputSettings(where="id > 10", ignore="ID")
    table = load_table(spark, write("people.csv", PEOPLE), settings, text_columns=["ROOMS", "absent"])
    assert [kind for _, kind in table.frame.dtypes] == ["bigint", "double", "string", "string", "string"]
    rows = [(11, 31.5, "1", "01", "NA"), (12, None, "2,0", "00", None), (13, None, "NA", "01", "NA")]
    assert sorted(map(tuple, table.frame.collect())) == rows
    assert (table.ignored, table.record()["rows_left_out"]) == (["id"], {"where": 11})


def test_a_typed_table_keeps_its_types(spark, read):
    frame = spark.sql(
        "select id as `a.b`, id / 2.0 as half, id > 5 as big, date '2024-01-01' as day from range(12)"
    )
    table = rulesift.read_table(spark, frame, where="half < 1", ignore="big")
    assert (table.dtypes, table.count()) == (frame.drop("big").dtypes, 2)
    assert read(frame, layout="table", ranges=2)[0][0] == [
        "a.b=[0, 6)",
        "big=false",
        "day=2024-01-01",
        "half=[0, 3)",
    ]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("Date,Order ID,Item\n1,1,tea\n1,1,jam\n", "--basket 'Order ID' --item Item"),
        ("id,tea,jam\n1,1,0\n2,0,1\n", "--layout onehot --ignore id"),
        ("colour,shape,size\nred,round,2\nblue,long,3\n", "--layout table"),
        ("tea,jam\ntea\ntea,jam,egg\n", "--layout lines"),
    ],
)
def test_with_no_layout_the_likeliest_one_is_suggested(spark, write, text, advice):
    with pytest.raises(InputError, match=advice):
        load_baskets(spark, write("log.csv", text), InputSettings())
