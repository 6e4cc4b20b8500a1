import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.report import cells, formats
from rulesift.report.canvas import axis_labels


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (None, "–"),
        (math.nan, "–"),
        (-math.inf, "-∞"),
        (0, "0"),
        (0.012345, "0.0123"),
        (9.9996, "10.0"),
        (-1234.5, "-1,234"),
        (3.2e-9, "3.2e-09"),
    ],
)
def test_a_number_has_three_digits(value, shown):
    assert formats.number(value) == shown


@pytest.mark.parametrize(
    ("share", "shown"),
    [(0, "0%"), (1, "100%"), (0.7566, "75.7%"), (0.99999, "99.9%"), (0.00002, "0.002%"), (None, "–")],
)
def test_only_none_and_all_are_shown_as_0_and_100_percent(share, shown):
    assert formats.percent(share) == shown


@given(st.text(max_size=60), st.integers(5, 40))
def test_a_shortened_name_is_one_line_within_its_width(name, width):
    shown = formats.shorten(name, width)
    assert len(shown) <= width
    assert len(shown.splitlines()) <= 1


def test_shortening_keeps_both_ends_and_counts_wide_letters_twice():
    assert formats.shorten("Cà phê sữa đá", 13) == "Cà phê sữa đá"
    assert formats.shorten("jumbo storage bag, red", 12) == "jumbo st…red"
    assert formats.shorten("一二三四五六七八九十", 12) == "一二三四…十"
    assert formats.shorten("a\u202eb") == "a b"


def test_names_that_shorten_alike_keep_their_own_rows_on_an_axis():
    assert len(set(axis_labels(["x" * 50 + middle + "x" * 50 for middle in "abc"]))) == 3


def test_a_condition_with_ten_categories_is_shown_whole():
    condition = f"payment in {{{', '.join(f'Bank transfer of kind {number}' for number in range(10))}}}"
    assert condition in cells.items_html([condition])
