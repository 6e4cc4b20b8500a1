"""Finding a column by the name that a user typed."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from rulesift.errors import InputError

_NAMES_SHOWN = 30


def find_column(columns: Sequence[str], name: str, option: str) -> str:
    """The column that `option` means by `name`, allowing for letter case, spaces and underscores."""
    if name in columns:
        return name
    matches = [candidate for candidate in columns if loosely(candidate) == loosely(name)]
    if len(matches) == 1:
        return matches[0]
    by_loose_name = {loosely(candidate): candidate for candidate in columns}
    nearest = matches or [by_loose_name[near] for near in get_close_matches(loosely(name), by_loose_name, 1)]
    hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    raise InputError(f"{option} is '{name}', but there is no such column.{hint} Columns: {listed(columns)}.")


def loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFC", name).casefold())


def listed(names: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
