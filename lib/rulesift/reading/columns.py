"""Finding a column by the name that a user typed."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from pyspark.sql import Column
from pyspark.sql import functions as F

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


def position_among(names: Sequence[str], text: Column) -> Column:
    """From 0. It is -1 for any other text, and for null."""
    # On Spark 3.5, `F.array_position` takes no column to look for.
    return F.coalesce(F.call_function("array_position", F.lit(list(names)), text), F.lit(0)) - 1
