"""How a result's small files are spelled."""

import csv
import dataclasses
import io
import json
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain(value: Any, text: Callable[[str], str] = str) -> Any:
    """A value in strict JSON's types, with `text` applied to its strings. NaN is null, infinity a string."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {text(str(key)): plain(inner, text) for key, inner in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, list | tuple):
        return [plain(inner, text) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    if value is None or isinstance(value, int | float):
        return value
    return text(value if isinstance(value, str) else str(value))


def json_text(data: Any) -> str:
    return json.dumps(plain(data), indent=2, ensure_ascii=False) + "\n"


def csv_text(table: "pd.DataFrame") -> str:
    """RFC 4180, with lists as JSON arrays, and no text that a spreadsheet would run as a formula."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_cell)
    return safe.rename(columns=_cell).to_csv(index=False, lineterminator="\r\n")


def csv_table(text: str) -> "pa.Table":
    """The reverse, with every cell as text, and null for an empty one."""
    import pyarrow as pa

    names, *rows = ([_unguarded(cell) for cell in row] for row in csv.reader(io.StringIO(text, newline="")))
    return pa.table(
        {name: pa.array([row[at] or None for row in rows], pa.string()) for at, name in enumerate(names)}
    )


def _unguarded(cell: str) -> str:
    return cell[1:] if _cell(cell[1:]) == cell else cell


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return json.dumps(plain(value), ensure_ascii=False)
    if isinstance(value, str) and (value.startswith(_FORMULA_STARTS) or value.lstrip().startswith("=")):
        return f"'{value}"
    return value
