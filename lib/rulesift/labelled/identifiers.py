"""Columns that name a row, a person or a thing, and do not describe it."""

import re

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|idx|rowid|rownum|serial|no|nr|nbr|number|code)[\W_]*$"
    r"|^(id[\W_].*|rows?|record|case|sample|instance|unnamed.*|_c0|)$)|[a-z](Id|ID|Key|No|Number)$"
)
_MANY_VALUES = 30


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_identifier(name: str, n_distinct: int, n_cells: int, *, is_number: bool, is_whole: bool) -> bool:
    """Nearly every row has a value of its own. So does a measurement, so a number needs the name as well.

    A customer's number may recur in a few rows.
    """
    is_unique = n_distinct >= 0.9 * n_cells
    if not is_number:
        return is_unique and (is_named_as_id(name) or n_distinct >= _MANY_VALUES)
    return is_whole and is_named_as_id(name) and (is_unique or n_distinct >= max(n_cells / 10, 200))
