"""Items, numbers, dates and ranges, without a JVM."""

import math
from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.errors import InputError
from rulesift.log.block_kernels import group_lines, recode
from rulesift.reading.filters.window import Window, resolve_window
from rulesift.reading.packing.packer import Packer
from rulesift.reading.profiling import Profile, refuse_strays
from rulesift.reading.values.cleaning import clean_cell, clean_text
from rulesift.reading.values.dates import parse_moments
from rulesift.reading.values.histogram import Histogram, range_labels
from rulesift.reading.values.numbers import decimal_marks, parse_numbers, require_numbers


def test_items_are_trimmed_and_normalised_but_otherwise_kept():
    raw = [" tea", "tea\t", "\xa0tea\u200b", "cafe\u0301", "a\xa0b", "007", "7", "NA", "", " ", None, "Tea"]
    coded = Packer(cleans=True).code(pa.array(raw))
    assert coded.values().to_pylist() == [*["tea"] * 3, "café", "a b", "007", "7", "NA", *[None] * 3, "Tea"]
    assert (len(coded.names), coded.n_tidied) == (7, 5)
    assert Packer(cleans=True, ignore_case=True).code(pa.array(["TÉ", "té"])).codes.tolist() == [0, 0]


def test_ids_that_were_stored_as_floats_are_whole_again():
    floats = pa.array([17850.0, 123456789012345.0, 2.5, math.nan, None])
    assert clean_text(floats).to_pylist() == ["17850", "123456789012345", "2.5", None, None]


@given(st.lists(st.text("a \t\x1f\0\xa0\u3000e\u0301", max_size=5)))
def test_a_column_is_cleaned_as_each_of_its_cells_would_be(cells):
    assert clean_text(pa.array(cells, pa.string())).to_pylist() == [
        clean_cell(cell) or None for cell in cells
    ]


@pytest.mark.parametrize("compiled", [True, False])
@given(st.lists(st.tuples(st.integers(-1, 4), st.integers(0, 5)), max_size=30))
def test_lines_are_grouped_and_recoded_as_by_sets(compiled, lines):
    group, change = (kernel if compiled else kernel.py_func for kernel in (group_lines, recode))
    baskets, items = (np.array([line[part] for line in lines], np.int32) for part in (0, 1))
    new_code = np.array([-1, 0, 0, 1, 2, 3], np.int32)
    offsets, codes = change(*group(baskets, items, 5), new_code, 4)
    expected = [sorted({new_code[item] for at, item in lines if at == basket} - {-1}) for basket in range(5)]
    assert [sorted(codes[offsets[at] : offsets[at + 1]]) for at in range(5)] == expected


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        (" +2.55 ", None, 2.55),
        ("2,55", None, 2.55),
        ("1e3", None, 1000),
        ("1.234", None, 1.234),
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1\xa0234,5", ",", 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("-0,125", None, -0.125),
        ("−2.5", None, -2.5),
        ("(1,200.50)", None, -1200.5),
        ("3-", None, -3),
        ("１２．５", None, 12.5),
    ],
)
def test_numbers_are_read_as_people_write_them(text, decimal, number):
    numbers = parse_numbers(pa.array([text, "?", "NA", "n/a", "#DIV/0!", "", None]), decimal)
    assert (numbers.values[0], len(numbers.others)) == (number, 0)
    assert np.isnan(numbers.values[1:]).all()


@pytest.mark.parametrize(
    ("text", "decimal", "message"),
    [
        ("1,234", None, "--decimal"),
        ("2.55", ",", "--decimal"),
        ("85123D", None, "not a number"),
        ("0x1", ".", "not a"),
    ],
)
def test_what_is_not_clearly_a_number_is_named(text, decimal, message):
    with pytest.raises(InputError, match=f"'price' holds '{text}'.*{message}"):
        require_numbers(pa.array(["1", text]), decimal, "price", "")


def test_a_column_takes_the_decimal_mark_of_the_others_unless_it_shows_its_own():
    sample = pa.table({"price": ["2,5", "3"], "total": ["1.234", "12"], "name": ["a.b", "1.5 kg"]})
    assert decimal_marks(sample, ["price", "total"]) == {"price": ",", "total": ","}
    assert decimal_marks(sample.append_column("rate", [["0.25", "1"]]), ["total", "rate"]) == {
        "total": None,
        "rate": ".",
    }


def profile_of(cells):
    profile = Profile()
    profile.add(pa.array(cells, pa.string()), None, for_ranges=False)
    return profile


@pytest.mark.parametrize(
    ("cells", "numeric"),
    [
        (["1", "?", "NA", None, "2.5"], True),
        (["NA", "EU"], False),
        (["NA", None], False),
        (["007", "7"], False),
        (["12345678901234567", "12345678901234568"], False),
        (["2", "3", "4"] * 10 + ["5more"], False),
    ],
)
def test_a_column_is_numeric_if_it_holds_only_numbers_and_gaps(cells, numeric):
    assert profile_of(cells).is_numeric is numeric


@pytest.mark.parametrize("cells", [[*map(str, range(20)), "about 7"], [f"{n}.5 kg" for n in range(20)]])
def test_a_column_of_measurements_is_not_quietly_taken_for_text(cells):
    with pytest.raises(InputError, match=r"which is not a number.*--as-text"):
        refuse_strays({"x": profile_of(cells)})


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        ("2024-03-02 14:05:00", None),
        ("2024-03-02T14:05:00.123+07:00", None),
        ("2024-03-02T14:05:00Z", None),
        ("2024/3/2 2:05 PM", None),
        ("20240302140500", None),
        ("2 Mar 2024 14:05", None),
        ("02-MAR-24 14:05", None),
        ("March 2, 2024, 2:05pm", None),
        ("Sat, 02 Mar 2024 14:05:00 GMT", None),
        ("02/03/2024 14:05", "day-first"),
        ("2.3.24 14:05", "day-first"),
        ("2024-03-02 14:05", "day-first"),
        ("3/2/2024 2:05:00 pm", "month-first"),
        ("45353.586805556", None),
        ("1709388300", None),
        ("1709388300000", None),
        ("02032024 1405", "%d%m%Y %H%M"),
    ],
)
def test_ordinary_spellings_of_a_moment_are_read(text, time_format):
    moments = parse_moments(pa.array([text, None, " ", "NA"]), time_format, "when")
    assert moments.tolist() == [datetime(2024, 3, 2, 14, 5), None, None, None]


def test_midnight_is_twelve_am_and_whole_numbers_can_be_dates():
    assert parse_moments(pa.array(["2024-03-02 12:30 AM"]), None, "")[0] == np.datetime64("2024-03-02T00:30")
    assert parse_moments(pa.array([20240302]), None, "")[0] == np.datetime64("2024-03-02")


@pytest.mark.parametrize(
    ("text", "time_format", "message"),
    [
        ("01/02/2024", None, "could be day-first or month-first"),
        ("01/31/2024", "day-first", "not a day-first date"),
        ("2024-13-01", None, "not a whole date"),
        ("09:58:11", None, "not a whole date"),
        ("2024-03", None, "not a whole date"),
        ("soon", "%Y", "not a %Y date"),
    ],
)
def test_an_unclear_date_is_named(text, time_format, message):
    with pytest.raises(InputError, match=f"'{text}'.*{message}"):
        parse_moments(pa.array([text]), time_format, "when")


def test_a_window_includes_the_whole_of_its_last_day():
    assert resolve_window("1 Feb 2024", "2024-02-29", None, None) == Window(
        datetime(2024, 2, 1), datetime(2024, 3, 1)
    )
    assert resolve_window(None, "2024-02-29 12:00", None, None) == Window(None, datetime(2024, 2, 29, 12))
    assert resolve_window(None, None, "28d", "2024-02-29") == Window(
        datetime(2024, 2, 2), datetime(2024, 3, 1)
    )
    assert resolve_window(None, None, "3mo", "2024-03-31").start == datetime(2024, 1, 1)
    assert resolve_window(None, None, "1w", None).start.date() == date.today() - timedelta(days=6)


def histogram_of(*parts):
    histogram = Histogram()
    for part in parts:
        histogram = histogram.merged(Histogram().with_values(np.array(part, np.float64)))
    return histogram


def test_ranges_are_quartiles_with_short_labels():
    assert range_labels(histogram_of(range(1, 101)).edges(4)) == [
        "[1, 26)",
        "[26, 51)",
        "[51, 76)",
        "[76, 100]",
    ]
    assert histogram_of([0] * 90 + list(range(1, 12))).edges(4) == [0, 1, 11]
    assert histogram_of(parse_numbers(pa.array(np.arange(1, 13, dtype=np.float32) / 10), None).values).edges(
        2
    ) == [0.1, 0.7, 1.2]


@pytest.mark.parametrize("offset", [0, -3, 1e9])
def test_ranges_of_many_values_are_even_and_the_same_in_any_partitions(offset):
    values = np.random.default_rng(1).lognormal(size=50_000) + offset
    edges = histogram_of(values).edges(4)
    assert histogram_of(*np.array_split(np.sort(values), 7)).edges(4) == edges
    assert np.histogram(values, edges)[0] / len(values) == pytest.approx([0.25] * 4, abs=0.01)
