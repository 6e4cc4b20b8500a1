"""What `related` shows, in the terminal and in report.html."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from rulesift.report import formats

# Each column of a list: its heading, and its kind as the page's tables know it.
_COLUMNS = {
    "name": ("", "text"),
    "category": ("Category", "text"),
    "n_both": ("Baskets", "count"),
    "confidence": ("Share", "percent"),
    "adjusted_lift": ("Adjusted lift", "number"),
    "extra_baskets": ("Extra baskets", "count"),
    "customers": ("Customers", "count"),
    "value": ("Value", "money"),
}
_SUBSTITUTE_COLUMNS = {
    "name": ("", "text"),
    "customers": ("Customers of both", "count"),
    "n_both": ("Baskets with both", "count"),
    "expected": ("Expected", "number"),
}


class Section(NamedTuple):
    title: str
    columns: list[tuple[str, str]]
    rows: list[list[Any]]
    # Why the list is empty, or how much of it is shown.
    remark: str

    def rows_as_text(self) -> list[list[str]]:
        shows = [formats.FILTERS.get(kind, formats.setting) for _, kind in self.columns]
        return [[show(value) for show, value in zip(shows, row, strict=True)] for row in self.rows]


def sections_of(
    companions: pd.DataFrame, substitutes: pd.DataFrame, record: Mapping[str, Any]
) -> list[Section]:
    read, top = record["input"], record["settings"]["top"]
    sections = []
    for level in [read["item"] or "item", *read.get("categories", [])]:
        own = companions[companions["level"] == level]
        others, same = own[~own["is_same_category"]], own[own["is_same_category"]]
        nothing = "Nothing is in its baskets clearly more often than in like baskets."
        sections.append(_section(f"Bought with it, by {level}", others, _COLUMNS, top, nothing))
        if len(same):
            sections.append(
                _section(f"Bought with it from its own category, by {level}", same, _COLUMNS, top, "")
            )
    nothing = "Its customers avoid no item clearly enough to tell."
    if "customer" not in read.get("roles", {}):
        nothing = "Substitutes show only where the log has customers. Mine it with --customer COL."
    return [*sections, _section("Bought instead of it", substitutes, _SUBSTITUTE_COLUMNS, top, nothing)]


def render_related_report(sections: list[Section], record: Mapping[str, Any]) -> str:
    # Bokeh takes a second to load, which the terminal need not wait for.
    from rulesift.report.page import render_page

    roles = record["input"].get("roles", {})
    money = roles.get("value") or roles.get("price")
    return render_page(
        "related.html", sections=sections, subject=record["related"], n=record["input"]["n"], money=money
    )


def _section(
    title: str, table: pd.DataFrame, columns: dict[str, tuple[str, str]], top: int, nothing: str
) -> Section:
    if not len(table):
        return Section(title, [], [], nothing)
    shown = table.head(top)[list(columns)].dropna(axis="columns", how="all")
    rows = shown.astype(object).where(shown.notna(), None).to_numpy().tolist()
    remark = f"These are the first {top:,} of {len(table):,}." if len(table) > top else ""
    return Section(title, [columns[name] for name in shown.columns], rows, remark)
