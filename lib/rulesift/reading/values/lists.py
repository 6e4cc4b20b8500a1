"""A list that was written into one cell, as JSON, Python, NumPy, Spark or PostgreSQL write it."""

import ast
import json
import re
from functools import cache

BRACKETED = r"(?s)^(?:\[.*\]|\{.*\}|\(.*\))$"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NOTHING = {"None", "null", "NULL", "nan", "NaN"}
# NumPy separates numbers by spaces alone.
_SPACED_NUMBERS = re.compile(r"[-\d.\s]+")


def parse_list(cell: str, separator: str) -> list[str | None] | None:
    """The items, with numbers as they were written. None if the cell is no flat list."""
    if not re.match(BRACKETED, cell):
        return [] if cell == "set()" or cell in _NOTHING else None
    inner = cell[1:-1].strip()
    if _SPACED_NUMBERS.fullmatch(inner) and separator not in inner:
        return list(inner.split())
    items: list[str | None] = []
    position = 0
    while position < len(inner):
        found = _next_item(separator).match(inner, position)
        if found is None:
            return None
        position = found.end()
        if found["quoted"] is not None:
            items.append(_unquoted(found["quoted"]))
        else:
            items.append(None if found["bare"].strip() in _NOTHING else found["bare"])
    return items


@cache
def _next_item(separator: str) -> re.Pattern[str]:
    """An item and what follows it. After a quoted one, NumPy leaves out the comma."""
    mark = re.escape(separator)
    quoted = rf"(?P<quoted>{_QUOTED})(?:\s*(?:,|{mark}|$)|\s+(?=['\"]))"
    bare = rf"(?P<bare>(?![\s'\"\[{{]).*?)(?:{mark}|$)"
    return re.compile(rf"\s*(?:{quoted}|{bare})", re.DOTALL)


def _unquoted(text: str) -> str:
    if "\\" not in text:
        return text[1:-1]
    try:
        return json.loads(text) if text[0] == '"' else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text[1:-1]
