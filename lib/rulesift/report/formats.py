"""Numbers and users' names, as a page shows them. Each function is also a template filter."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from rulesift.records import InputFacts

MISSING = "–"
_ITEM_WIDTH = 120
# Control characters, and the overrides that would turn the text around a name backwards.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def shorten(text: object, width: int = _ITEM_WIDTH) -> str:
    """One line of at most `width` Latin letters' room. The middle goes, as names often differ at the end."""
    whole = str(text)
    line = _UNPRINTABLE.sub(" ", whole if len(whole) <= 2 * width else whole[:width] + whole[-width:])
    if len(_fitting(line, width)) == len(line):
        return line
    head = _fitting(line, width * 2 // 3)
    tail = _fitting(line[::-1], width - width * 2 // 3 - 1)[::-1]
    return f"{head}…{tail}"


def _fitting(line: str, width: int) -> str:
    if line.isascii():
        return line[:width]
    for length, letter in enumerate(line):
        width -= 2 if unicodedata.east_asian_width(letter) in "WF" else 1
        if width < 0:
            return line[:length]
    return line


def count(value: float | None) -> str:
    """1,234"""
    return MISSING if value is None or not math.isfinite(value) else f"{round(value):,}"


def number(value: float | None, digits: int = 3) -> str:
    """About `digits` significant digits: 1,234 or 12.3 or 0.0123 or 1.2e-09."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.1e}"
    decimals = digits - 1 - math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(decimals, 0)}f}"


def money(value: float | None) -> str:
    """Whole units, but for a small amount."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{value:,.{0 if abs(value) >= 100 else 2}f}"


def percent(share: float | None, decimals: int = 1) -> str:
    """A fraction as 12.3%. Only none is shown as 0%, and only all as 100%."""
    if share is None or not math.isfinite(share):
        return MISSING
    step = 10.0**-decimals
    if 0 < abs(100 * share) < step:
        return f"{number(100 * share, 1)}%"
    if 100 - step < 100 * share < 100:
        return f"{100 - step:.{decimals}f}%"
    return f"{100 * share:,.{0 if share in (0, 1) else decimals}f}%"


def p_value(value: float | None) -> str:
    """A probability, which is zero only because a double can hold nothing smaller."""
    return "< 1e-300" if value is not None and value < 1e-300 else number(value, 2)


def sureness(corrected_p: float) -> str:
    """In words, for a p-value that is corrected for all the tests. The glossaries give the same bounds."""
    if corrected_p <= 1e-6:
        return "beyond doubt"
    return "very sure" if corrected_p <= 1e-3 else "sure"


def source_name(read: InputFacts) -> str:
    """The last part of an input's path that is no pattern: sales, for data/sales/*.csv. It may be nothing."""
    path = read.get("source", "")
    parts = [part for part in re.split(r"[/\\]", path) if part.strip(".") and not re.search(r"[*?{]", part)]
    return shorten(parts[-1].removeprefix("table:"), 60) if parts else ""


def counted(amount: int, noun: str, plural: str | None = None) -> str:
    """1 rule, 1,200 rules."""
    return f"{count(amount)} {noun if amount == 1 else plural or noun + 's'}"


def setting(value: object) -> str:
    """Any value of run.json, as text of bounded length."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        value = [f"{key}: {setting(entry)}" for key, entry in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = ", ".join(map(setting, value))
    return MISSING if value is None or value == "" else shorten(value, 400)


FILTERS: dict[str, Callable[..., str]] = {
    show.__name__: show
    for show in (shorten, count, number, money, percent, p_value, sureness, source_name, counted, setting)
}
