"""Data for a page's scripts, packed so that tens of thousands of rows fit. tables.js unpacks it."""

import base64
import gzip
import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from markupsafe import Markup

from rulesift.report.formats import shorten

# A download has more of a name than the page shows.
_NAME_WIDTH = 1000
_NUMBER_FORMATS = {"count": ".0f", "number": ".5g", "money": ".2f", "percent": ".5g", "p_value": ".2g"}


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
