"""Settings, column names and conditions, without a JVM."""

import pytest

from rulesift.engine.quoting import quoted
from rulesift.errors import InputError
from rulesift.reading.columns import find_column
from rulesift.reading.filters.where import parse_condition
from rulesift.reading.settings import InputSettings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item": "a"}, "--item needs --basket"),
        ({"item": "a", "basket": "a"}, "two different columns"),
        ({"items": "a", "layout": "table"}, "--items and --layout"),
        ({"layout": "lines", "where": "a > 1"}, "has no columns"),
        ({"quantity": "q"}, "is for order lines"),
        ({"max_basket_size": 0}, "--max-basket-size is 0"),
        ({"delimiter": "::"}, "one character"),
        ({"encoding": "klingon"}, "--encoding is 'klingon'"),
        ({"encoding": "base64"}, "--encoding is 'base64'"),
        ({"basket": "b", "item": "i", "value": "v", "price": "p"}, "only one"),
        ({"time": "t", "since": "01/02/2024"}, "Write 2024-02-01 or 2024-01-02"),
        ({"time": "t", "since": "2024-02"}, "not a whole date"),
        ({"time": "t", "since": "2024-02-02", "until": "2024-02-01"}, "window is empty"),
        ({"time": "t", "last": "28"}, "a number and a unit"),
        ({"time": "t", "last": "28d", "since": "2024-01-01"}, "each give a window"),
        ({"time": "t", "as_of": "2024-01-01"}, "Add --last"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        InputSettings(**options)


def test_a_column_is_found_in_any_letter_case_and_a_misspelt_one_gets_the_nearest_name():
    columns = ["Invoice No", "item", "Item"]
    assert [find_column(columns, name, "--item") for name in ("invoice_no", "Item")] == ["Invoice No", "Item"]
    with pytest.raises(InputError, match=r"--basket is 'InvoceNo'.*Did you mean 'Invoice No'"):
        find_column(columns, "InvoceNo", "--basket")
    with pytest.raises(InputError, match="Did you mean 'item' or 'Item'"):
        find_column(columns, "ITEM", "--item")


@pytest.mark.parametrize(
    ("text", "sql"),
    [
        ("quantity > 0", "_number0 > 0"),
        ("2 < unit_price", "2 < _number0"),
        ('"Unit Price" between 1 and 2', "_number0 between 1 and 2"),
        ("Quantity * `Unit Price` > Code", "_number0 * _number1 > _number2"),
        ("abs(Quantity) > 1", "abs(_number0) > 1"),
        ("Name > 2", "_number0 > 2"),
        ("Code not like 'C%' and Code > 5", "`Code` not like 'C%' and _number0 > 5"),
        ("Code in ('007') or Code is null", "`Code` in ('007') or `Code` is null"),
        ("length(Code) = 5", "length(`Code`) = 5"),
        ("Name = 'Quantity > 0'", "`Name` = 'Quantity > 0'"),
        ("cast(date as date) >= date '2024-01-01'", "cast(`Date` as date) >= date '2024-01-01'"),
    ],
)
def test_a_condition_reads_a_text_column_as_numbers_only_where_it_uses_it_so(text, sql):
    columns = ["Quantity", "Unit Price", "Code", "Name", "Date"]
    assert parse_condition(text, columns, lambda _: True, lambda name: name in columns[:3], quoted).sql == sql


@pytest.mark.parametrize("name", ["set", "desc", "order", "table", "end", "values", "left", "Group", "date"])
def test_a_condition_may_name_a_column_that_is_a_keyword(name):
    for text in (f"{name} = 'a'", f"x > 1 and {name} in ('a')", f"case when x > 1 then `{name}` end = 'a'"):
        condition = parse_condition(text, [name, "x"], lambda _: False, lambda _: False, quoted)
        assert name in condition.columns and f"`{name}`" in condition.sql


def test_such_a_condition_chooses_rows(read, write):
    path = write("log.csv", "order,item,set,desc\n1,tea,train,a\n2,jam,test,a\n3,egg,train,b\n")
    assert read(path, basket="order", item="item", where="set = 'train' and desc = 'a'")[0] == [["tea"]]
