"""Dates and times written as text or as numbers."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from rulesift.errors import InputError
from rulesift.reading.values.cleaning import clean_text
from rulesift.reading.values.numbers import MISSING, matches, parse_numbers

Datetimes = NDArray[np.datetime64]

DAY_FIRST, MONTH_FIRST, EITHER = "day-first", "month-first", "either"
_CLOCK = (
    r"(?i)(?:^|T|,? +(?:at )?)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:Z|UTC|GMT)? ?(?:[+-]\d\d(?::?\d\d)?)?"
)
_ZONE_NAME = r"\d:\d\d(?: ?(?i:[ap]m))?.*?(?P<name>[A-Z][A-Za-z]+(?:/[\w/]+)?)"
_YEAR_LAST = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(?:\d\d|\d{4})")
# The range of each way to count time with one number, its unit in seconds, and the seconds at 1970.
_COUNTS = (
    (1e4, 1e5, 86_400, 25_569 * 86_400),  # a spreadsheet's days since 1900
    (1e8, 2e9, 1, 0),
    (1e11, 2e12, 1e-3, 0),
    (1e14, 2e15, 1e-6, 0),
)


def parse_moments(cells: pa.Array, time_format: str | None, name: str | None) -> Datetimes:
    """Clock times as written, to the second; an offset from UTC is passed over. NaT where a cell is empty.

    With the column's `name`, a cell that is no date is an error. Without it, that is NaT too.
    """
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("s"), safe=False).to_numpy(zero_copy_only=False)
    encoded = cells.dictionary_encode(null_encoding="encode")
    text = clean_text(encoded.dictionary)
    text = pc.if_else(pa.array(matches(text, f"{MISSING}|^NaT$")), None, text)
    if time_format in (None, DAY_FIRST, MONTH_FIRST):
        moments = _from_counts(text)
        spelt = np.isnat(moments) & np.asarray(text.is_valid())
        moments[spelt] = _from_words(text.filter(pa.array(spelt)), time_format, name)
    else:
        moments = _from_pattern(text, str(time_format), name)
    return moments[np.asarray(encoded.indices)]


def are_dates(distinct: Sequence[str] | NDArray) -> bool:
    """Whether the first of these texts nearly all spell whole dates. Digits alone do not."""
    cells = pa.array(distinct[:100], pa.string())
    if matches(cells, r"\d\D.*\d\D+\d|\pL{3}.*\d\D+\d|\d\W?\pL{3}.*\d").mean() < 0.95:
        return False
    by_order = (~np.isnat(parse_moments(cells, order, None)) for order in (DAY_FIRST, MONTH_FIRST))
    return any(is_date.mean() >= 0.95 for is_date in by_order)


def date_orders(cells: pa.Array) -> set[str]:
    """The orders that dates such as 31/01/2024 prove, and EITHER if one of them could have both."""
    pairs = _leading_pairs(distinct_days(cells).to_pylist())
    return {DAY_FIRST if first > 12 else MONTH_FIRST if second > 12 else EITHER for first, second in pairs}


def proven_order(orders: set[str]) -> str | None:
    return next((order for order in (DAY_FIRST, MONTH_FIRST) if order in orders), None)


def distinct_days(cells: pa.Array) -> pa.Array:
    """The dates such as 31/01/2024 among the cells, without their times."""
    days = _days(clean_text(cells.unique())).unique()
    return days.filter(pa.array(matches(days, f"^{_YEAR_LAST.pattern}$")))


def _leading_pairs(days: Iterable[str]) -> list[tuple[int, int]]:
    return [(int(found[1]), int(found[2])) for found in map(_YEAR_LAST.fullmatch, days) if found]


def _days(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, _CLOCK, "", max_replacements=1)


def _from_counts(text: pa.Array) -> Datetimes:
    numbers = parse_numbers(pc.if_else(pa.array(matches(text, r"^\d+([.,]\d+)?$")), text, None), None).values
    moments = np.full(len(text), "NaT", "datetime64[s]")
    for low, high, unit, at_1970 in _COUNTS:
        within = (low <= numbers) & (numbers < high)
        moments[within] = np.rint(numbers[within] * unit - at_1970).astype(np.int64)
    return moments


def _from_words(text: pa.Array, order: str | None, name: str | None) -> Datetimes:
    """A log has few distinct days, so each can go through a thorough parser. The clock is arithmetic."""
    days = _days(text).dictionary_encode()
    parsed = [_parse_day(day, order) for day in days.dictionary.to_pylist()]
    codes = np.asarray(days.indices)
    if name is not None and None in parsed:
        raise _not_a_date(text[int(np.argmax(codes == parsed.index(None)))].as_py(), order, name)
    return np.array(parsed, "datetime64[s]")[codes] + seconds_of_day(text)


def seconds_of_day(text: pa.Array) -> NDArray[np.int64]:
    """0 where a cell shows no time of day."""
    clock = pc.extract_regex(text, _CLOCK)
    hour, minute, second = (
        np.asarray(pc.utf8_lpad(pc.struct_field(clock, part).fill_null(""), 1, "0").cast(pa.int64()))
        for part in ("hour", "minute", "second")
    )
    half = pc.struct_field(clock, "half")
    hour = np.where(matches(half, "."), hour % 12 + 12 * matches(half, "[pP]"), hour)
    return hour * 3600 + minute * 60 + second


@lru_cache(maxsize=1 << 16)
def _parse_day(text: str, order: str | None) -> datetime | None:
    pair = _leading_pairs([text])
    try:
        # Two defaults show whether a part is left out.
        day, again = (
            parser.parse(text, default=default, dayfirst=bool(pair) and order == DAY_FIRST, ignoretz=True)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, OverflowError):
        return None
    if pair and order is None and day.day <= 12 and day.day != day.month:
        return None
    # The parser swaps day and month rather than fail.
    if pair and order is not None:
        first, second = pair[0]
        if day.day != (first if order == DAY_FIRST else second):
            return None
    return day if day == again else None


def _from_pattern(text: pa.Array, pattern: str, name: str | None) -> Datetimes:
    import pandas as pd

    try:
        if "%z" in pattern.lower():
            moments = pd.to_datetime(pd.Series(_clock_times(text, pattern), dtype=object))
        else:
            moments = pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce")
    except ValueError as error:
        raise InputError(f"--time-format is '{pattern}': {error}.") from None
    failed = text.filter(pa.array(moments.isna())).drop_null()
    if name is not None and len(failed):
        raise _not_a_date(failed[0].as_py(), pattern, name)
    return moments.to_numpy("datetime64[s]")


def _clock_times(text: pa.Array, pattern: str) -> list[datetime | None]:
    """For a pattern with a zone. pandas could only move all the times to one."""
    # Python knows only the names of its own zone, so any other is matched as it is written.
    names = pc.struct_field(pc.extract_regex(text, _ZONE_NAME), "name").fill_null("").to_pylist()

    def parsed(cell: str | None, zone_name: str) -> datetime | None:
        with suppress(TypeError, ValueError):
            return datetime.strptime(cell or "", pattern.replace("%Z", zone_name)).replace(tzinfo=None)
        return None

    return list(map(parsed, text.to_pylist(), names))


def _not_a_date(value: str, time_format: str | None, name: str) -> InputError:
    if time_format is None and date_orders(pa.array([value])) == {EITHER}:
        return InputError(
            f"Column {name!r} holds dates such as {value!r}, which could be day-first or month-first. "
            f"Give --time-format {DAY_FIRST} or --time-format {MONTH_FIRST}."
        )
    return InputError(
        f"Column {name!r} holds {value[:60]!r}, which is not a {time_format or 'whole'} date. "
        "Correct it, or give the pattern with --time-format, such as %d/%m/%Y."
    )
