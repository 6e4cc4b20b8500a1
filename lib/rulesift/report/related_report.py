"""What `related` shows, in the terminal and in report.html."""

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.log.roles import MONEY_ROLES
from rulesift.records import Record
from rulesift.relating.relations import COMPANION_COLUMNS, SUBSTITUTE_COLUMNS
from rulesift.report import formats
from rulesift.results.columns import Format, ResultColumn, shown_table

_OF_COMPANIONS = COMPANION_COLUMNS.only(
    "name", "category", "n_both", "confidence", "adjusted_lift", "extra_baskets", "customers", "value"
)
_OF_SUBSTITUTES = SUBSTITUTE_COLUMNS.only("name", "customers", "n_both", "expected")


class Section(NamedTuple):
    title: str
    columns: list[tuple[str, Format, str]]
    rows: list[tuple]
    # Why the list is empty, or how much of it is shown.
    remark: str

    def rows_as_text(self) -> list[list[str]]:
        shows = [formats.FILTERS.get(kind, formats.setting) for _, kind, _ in self.columns]
        return [[show(value) for show, value in zip(shows, row, strict=True)] for row in self.rows]


def sections_of(companions: pa.Table, substitutes: pa.Table, record: Record) -> list[Section]:
    read, top = record["input"], record["settings"]["top"]
    sections = []
    for level in [read["item"] or "item", *read.get("categories", [])]:
        own = companions.filter(pc.field("level") == level)
        others, same = own.filter(~pc.field("is_same_category")), own.filter(pc.field("is_same_category"))
        nothing = "Nothing is in its baskets clearly more often than in like baskets."
        sections.append(_section(f"Bought with it, by {level}", others, _OF_COMPANIONS, top, nothing))
        if len(same):
            sections.append(
                _section(f"Bought with it from its own category, by {level}", same, _OF_COMPANIONS, top, "")
            )
    nothing = "Its customers avoid no item clearly enough to tell."
    if "customer" not in read.get("roles", {}):
        nothing = "Substitutes show only where the log has customers. Mine it with --customer COL."
    return [*sections, _section("Bought instead of it", substitutes, _OF_SUBSTITUTES, top, nothing)]


def remark_on_loyalty(subject: dict[str, Any]) -> str:
    if (share := subject.get("exclusive_share")) is None:
        return ""
    category = subject["categories"][0]
    return f"{share:.0%} of its sales to known customers go to those who buy nothing else in {category}."


def render_related_report(sections: list[Section], record: Record) -> str:
    # Bokeh takes a second to load, which the terminal need not wait for.
    from rulesift.report.page import render_page

    money = any(role in MONEY_ROLES for role in record["input"].get("roles", {}))
    return render_page(
        "related.html",
        sections=sections,
        subject=record["related"],
        read=record["input"],
        source=formats.source_name(record["input"]),
        loyalty=remark_on_loyalty(record["related"]),
        money=money,
    )


def _section(title: str, table: pa.Table, columns: list[ResultColumn], top: int, nothing: str) -> Section:
    if not len(table):
        return Section(title, [], [], nothing)
    remark = f"These are the first {top:,} of {len(table):,}." if len(table) > top else ""
    return Section(title, *shown_table(table.slice(0, top), columns), remark)
