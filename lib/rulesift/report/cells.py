"""A table's cells as HTML, or packed for the page's scripts. A template macro is too slow for thousands."""

import base64
import gzip
import json
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markupsafe import Markup

from rulesift.report.formats import FILTERS, setting, shorten

NUMERIC_KINDS = ("count", "number", "money", "percent", "p_value")
_MOST_ITEMS = 30
# A condition may list many categories.
CHIP_WIDTH = 600
# A download has more of a name than the page shows.
_NAME_WIDTH = 1000
_NUMBER_FORMATS = {"count": ".0f", "number": ".5g", "money": ".2f", "percent": ".5g", "p_value": ".2g"}


def items_html(names: Sequence[str], side: str = "if") -> Markup:
    """Item names side by side. Long names and long lists are shortened."""
    return Markup(_items(names, side))


def rule_html(antecedent: Sequence[str], consequent: Sequence[str]) -> Markup:
    return Markup(f'{_items(antecedent, "if")} <span class="arrow">→</span> {_items(consequent, "then")}')


def rows_html(rows: Sequence[Sequence[Any]], kinds: Sequence[str]) -> Markup:
    """A row may have further values, which are not shown."""
    cells = ("".join(map(_cell, row, kinds)) for row in rows)
    return Markup("".join(f"<tr>{row}</tr>\n" for row in cells))


def _cell(value: Any, kind: str) -> str:
    if kind in NUMERIC_KINDS:
        exact = _number(value, _NUMBER_FORMATS[kind])
        return (
            f'<td class="n" data-value="{"" if exact is None else exact}">{escape(FILTERS[kind](value))}</td>'
        )
    return f"<td>{_WORDS[kind](value)}</td>"


def _items(names: Sequence[str], side: str) -> str:
    chips = [_chip(name, side) for name in names[:_MOST_ITEMS]]
    if len(names) > _MOST_ITEMS:
        chips.append(f'<span class="muted">and {len(names) - _MOST_ITEMS:,} more</span>')
    return ' <span class="arrow">+</span> '.join(chips)


@lru_cache(maxsize=4096)
def _chip(name: str, side: str) -> str:
    return f'<bdi class="{side}">{escape(shorten(name, CHIP_WIDTH))}</bdi>'


_WORDS: dict[str, Any] = {
    "text": lambda value: escape(setting(value)),
    "html": Markup.escape,
    "items": lambda names: _items(names, "if"),
    "then": lambda names: _items(names, "then"),
    "rule": lambda sides: rule_html(*sides),
}


def packed_table(rows: Sequence[Sequence[Any]], kinds: Sequence[str]) -> Markup:
    """By column, with each text once: in the columns, a text is its place in `texts`."""
    places: dict[str, int] = {}

    def place_of(text: object) -> int:
        return places.setdefault(str(text), len(places))

    def places_of(names: Sequence[str]) -> list[int]:
        return list(map(place_of, names))

    coders: dict[str, Callable[[Any], Any]] = {
        "text": lambda text: None if text is None else place_of(text),
        "items": places_of,
        "then": places_of,
        "rule": lambda sides: list(map(places_of, sides)),
    }
    columns = [
        [coders[kind](row[at]) if kind in coders else _number(row[at], _NUMBER_FORMATS[kind]) for row in rows]
        for at, kind in enumerate(kinds)
    ]
    texts = [shorten(text, _NAME_WIDTH) for text in places]
    data = json.dumps(
        {"kinds": kinds, "texts": texts, "columns": columns}, ensure_ascii=False, separators=(",", ":")
    )
    return Markup(base64.b64encode(gzip.compress(data.encode(errors="replace"), 6, mtime=0)).decode())


def csv_address(text: str) -> str:
    """For a link that downloads it. The byte-order mark tells Excel that it is UTF-8."""
    return f"data:text/csv;base64,{base64.b64encode(text.encode('utf-8-sig', 'replace')).decode()}"


def _number(value: float | None, form: str) -> float | str | None:
    if value is None or math.isnan(value):
        return None
    if math.isinf(value):
        return json.dumps(value)
    rounded = float(format(value, form))
    return int(rounded) if rounded.is_integer() else rounded
