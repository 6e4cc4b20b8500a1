"""results.xlsx: a sheet for each list that a manager reads."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from rulesift.engine.batches import with_columns
from rulesift.mining.naming import RULE_CODES
from rulesift.results.columns import ResultColumn, ShownTable, shown_table
from rulesift.results.rule_columns import AND, RULE_COLUMNS
from rulesift.sifting.columns import (
    BUNDLE_COLUMNS,
    CHANGE_COLUMN,
    LEFT,
    LISTED_COLUMNS,
    NEW,
    NEWS_COLUMNS,
    OPPORTUNITIES,
    OPPORTUNITY_COLUMNS,
    PROMOTIONS,
    SHORTLIST,
    TREND_COLUMNS,
    VARIANTS,
    table_columns,
)
from rulesift.sifting.differences import DIFFERENCE_COLUMNS
from rulesift.sifting.item_differences import ITEM_DIFFERENCE_COLUMNS
from rulesift.sifting.sifted import Sifted

_NUMBER_FORMATS = {
    "count": "#,##0",
    "percent": "0.0%",
    "number": "#,##0.00",
    "money": "#,##0",
    "p_value": "0.0E+00",
}
# Of the long tables about groups.
_MOST_ROWS = 20_000
_LONGEST_NAME, _WIDEST_COLUMN = 31, 60


def workbook_of(sifted: Sifted, levels: Mapping[str, Sifted]) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        # So that one result always gives the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        bold = book.add_format({"bold": True})
        styles = {kind: book.add_format({"num_format": code}) for kind, code in _NUMBER_FORMATS.items()}
        for number, (level, each) in enumerate({"": sifted, **levels}.items()):
            for title, (columns, rows) in _lists(each):
                name = re.sub(r"[\[\]:*?/\\']", " ", f"{title} by {level}" if level else title)
                if len(name) > _LONGEST_NAME:
                    name = f"{name[: _LONGEST_NAME - 3]} {number}"
                sheet = book.add_worksheet(name.strip())
                for at, (heading, kind, _) in enumerate(columns):
                    cells = [
                        AND.join(filter(None, row[at])) if isinstance(row[at], list) else row[at]
                        for row in rows
                    ]
                    sheet.write_string(0, at, heading, bold)
                    for row, cell in enumerate(cells, 1):
                        # `write` would take text for a formula or a link.
                        if isinstance(cell, str):
                            sheet.write_string(row, at, cell)
                        elif cell is not None and math.isfinite(cell):
                            sheet.write(
                                row, at, round(cell, 2) if kind == "money" else cell, styles.get(kind)
                            )
                    width = max(len(cell) if isinstance(cell, str) else 9 for cell in [heading, *cells])
                    sheet.set_column(at, at, min(width + 3, _WIDEST_COLUMN))
                if columns:
                    sheet.freeze_panes(1, 0)
                    sheet.autofilter(0, 0, len(rows), len(columns) - 1)
                else:
                    sheet.write_string(0, 0, each.shortlist.why_short or "")
    return content.getvalue()


def _lists(sifted: Sifted) -> Iterator[tuple[str, ShownTable]]:
    """Those that have rows, and the shortlist in any case."""
    shortlist, groups = sifted.shortlist, sifted.groups
    categories = [
        replace(LISTED_COLUMNS[f"{side}_categories"], heading=heading)
        for side, heading in zip(RULE_CODES, ("If: category", "Then: category"), strict=True)
    ]
    group = replace(LISTED_COLUMNS["group"], heading=shortlist.by or "")
    sides = [*RULE_COLUMNS.only(*RULE_CODES), *categories]
    of_rules = [
        group,
        RULE_COLUMNS["rank"],
        *sides,
        *RULE_COLUMNS.figures,
        *RULE_COLUMNS.only("added_value", "lift_off_promotion"),
        *NEWS_COLUMNS,
    ]
    tables: dict[str, tuple[pa.Table | None, Iterable[ResultColumn]]] = {
        "News": (
            pa.concat_tables(map(shortlist.listed, (NEW, LEFT))),
            [CHANGE_COLUMN, *sides, *RULE_COLUMNS.figures],
        ),
        "Shortlist": (shortlist.listed(SHORTLIST), of_rules),
        "Opportunities": (
            shortlist.listed(OPPORTUNITIES),
            [RULE_COLUMNS["rank"], *sides, *OPPORTUNITY_COLUMNS],
        ),
        "Bundles": (sifted.bundle_rows, BUNDLE_COLUMNS),
        "Variants": (shortlist.listed(VARIANTS), of_rules),
        "Promotions": (shortlist.listed(PROMOTIONS), of_rules),
        "Trends": (_with_sides(sifted), [*RULE_COLUMNS.only(*RULE_CODES), *TREND_COLUMNS]),
        "Differences": (groups and groups.differences, table_columns(DIFFERENCE_COLUMNS, shortlist.by)),
        "Item differences": (
            groups and groups.item_differences,
            table_columns(ITEM_DIFFERENCE_COLUMNS, shortlist.by),
        ),
    }
    for title, (rows, columns) in tables.items():
        if rows is not None and (len(rows) or title == "Shortlist"):
            yield title, shown_table(rows.slice(0, _MOST_ROWS), (each for each in columns if each.heading))


def _with_sides(sifted: Sifted) -> pa.Table | None:
    if (trends := sifted.trend_rows) is None:
        return None
    rules = sifted.shortlist.rules
    rules = rules.take(pc.index_in(trends["rule_id"], value_set=rules["rule_id"].combine_chunks()))
    return with_columns(trends, {side: rules[side] for side in RULE_CODES})
