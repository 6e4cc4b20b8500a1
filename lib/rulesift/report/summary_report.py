"""The page of a result that has no report of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from rulesift.reading.accounting import describe_input
from rulesift.records import Record
from rulesift.report import formats
from rulesift.report.page import render_page
from rulesift.results.encoding import plain
from rulesift.results.redaction import redact
from rulesift.settings import flag_of

# A table's column names, and some of its rows.
FirstRows = tuple[Sequence[str], Sequence[Sequence[Any]]]


def render_summary(record: Record, tables: Mapping[str, FirstRows]) -> str:
    """`record` is run.json."""
    record = plain(record, redact)
    given = {name: value for name, value in record["settings"].items() if value is not False}
    return render_page(
        "summary.html",
        record=record,
        tables={
            title: ([(name, "text") for name in columns], [list(map(_shown, row)) for row in rows])
            for title, (columns, rows) in tables.items()
        },
        read=dict(describe_input(record["input"])) if "input" in record else {},
        options={flag_of(name): value for name, value in given.items() if value not in (None, [])},
    )


def _shown(value: Any) -> Any:
    return formats.number(value, 4) if isinstance(value, float) else value
