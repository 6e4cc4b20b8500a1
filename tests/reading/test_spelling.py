"""Which spellings are one item."""

import json
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.engine import sizing
from rulesift.log.baskets import Baskets
from rulesift.reading.packing.twins import find_merging
from rulesift.reading.values.lists import parse_list
from rulesift.reading.values.spelling import Matcher, Spelling

OTHERS = {f"other {number}": 1 for number in range(50)}


def merged(counts, is_table=False, names=None):
    """The items whose spelling changes, and the notices."""
    totals = pa.table({"item": list(counts), "count": list(counts.values())})
    merging = find_merging(Baskets(None, {}, totals=totals), names or {}, is_table=is_table)
    spelt = dict(zip(counts, merging.apply(pa.array(list(counts))).to_pylist(), strict=True))
    return {old: new for old, new in spelt.items() if old != new}, " ".join(merging.notices)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"Tea": 3, "tea": 2, "TEA": 1}, {"tea": "Tea", "TEA": "Tea"}),
        (
            {"green  tea": 1, "green\ttea": 1, "green tea": 1},
            {"green  tea": "green tea", "green\ttea": "green tea"},
        ),
        ({"ΚΑΦΈΣ": 1, "καφές": 2}, {"ΚΑΦΈΣ": "καφές"}),
        (
            {"305.0": 9, "305": 1, "47.00": 1, "9,0": 1, "007": 1, "7": 1},
            {"305.0": "305", "47.00": "47", "9,0": "9"},
        ),
        ({"1.000": 1, "1": 1}, {}),
        ({"85123A": 9, "85123a": 1}, {"85123a": "85123A"}),
    ],
)
def test_slips_take_the_commonest_spelling(counts, expected):
    assert merged(counts) == (expected, "")


def test_names_that_a_second_till_writes_in_capitals_are_all_merged():
    words = ["tea", "green tea", "scones", "jam", "oats", "figs", "7up 330ml"]
    counts = dict.fromkeys(words, 2) | dict.fromkeys(map(str.upper, words), 1)
    assert merged(counts)[0] == {word.upper(): word for word in words}


@pytest.mark.parametrize(
    "codes",
    [
        [first + second for first, second in product("abcABC", repeat=2)],
        [f"{prefix}{number}" for prefix in ("sku", "SKU") for number in range(20)],
        ["xK3q", "Xk3q", *(f"a{number}Zq" for number in range(200))],
    ],
)
def test_case_sensitive_codes_stay_apart_with_a_message(codes):
    changed, notices = merged(dict.fromkeys(codes, 1))
    assert not changed and "too many to be slips" in notices


def test_a_column_of_codes_does_not_stop_the_slips_of_another_from_merging():
    counts = {f"grade={letter}": 1 for letter in "abcdABCD"} | {"town=Leeds": 2, "town=leeds": 1} | OTHERS
    assert merged(counts, is_table=True)[0] == {"town=leeds": "town=Leeds"}


def test_where_decimals_are_codes_a_zero_is_one_too():
    changed, notices = merged(dict.fromkeys(["250", "250.0", "250.1", "250.2", "401.9"], 1))
    assert not changed and "'250' and '250.0'" in notices


def test_codes_with_different_names_are_different_products():
    counts = {"m": 1, "M": 2, "d": 1, "D": 2} | OTHERS
    assert merged(counts, names={"m": "Mug", "M": "Manual", "d": "dates", "D": "Dates"})[0] == {"d": "D"}


def test_twins_are_merged_in_a_log_whose_items_are_not_on_the_driver(spark, read, monkeypatch):
    monkeypatch.setattr(sizing, "HELD_ITEM_COUNTS", -1)
    rows = [(["Tea", "tea", "7.0"],), (["tea"],), (["jam", "7"],)]
    frame = spark.createDataFrame(rows, "items array<string>").repartition(3)
    found, record = read(frame)
    assert (found, record["counts"]["repeated_items"]) == ([["7", "jam"], ["7", "tea"], ["tea"]], 1)
    assert read(frame, exact_items=True)[0] == [["7", "jam"], ["7.0", "Tea", "tea"], ["tea"]]


def test_an_item_is_spelt_as_another_log_spells_it_unless_that_is_ambiguous():
    matcher = Matcher.of(Spelling(), pa.array(["Green Tea", "2", "aB", "Ab"]))
    typed = [" green  TEA", "2.0", "aB", "ab", "new", ""]
    assert matcher(pa.array(typed)).to_pylist() == ["Green Tea", "2", "aB", "ab", "new", None]


@given(st.lists(st.text("ab ,'\"\\[]é\n", min_size=1, max_size=5), max_size=4))
def test_a_list_is_read_back_however_a_program_wrote_it(items):
    for text in (repr(items), repr(tuple(items)), json.dumps(items), str(np.array(items))):
        assert parse_list(text, ",") == items


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("[green tea, Ann's jam]", ["green tea", "Ann's jam"]),
        ('{tea,"green tea",NULL}', ["tea", "green tea", None]),
        ("[ 12 305]", ["12", "305"]),
        ("[1.10, 2e3]", ["1.10", "2e3"]),
        ('[["tea"]]', None),
        ('{"tea": 1}', None),
        ("tea", None),
    ],
)
def test_other_lists_and_what_is_no_list(text, items):
    assert parse_list(text, ",") == items
