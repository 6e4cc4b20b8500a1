"""Fill the tables of docs/formats.md that follow a comment such as `<!-- shortlist -->`."""

import re
from itertools import groupby
from pathlib import Path

from rulesift.relating.relations import COMPANION_COLUMNS, SUBSTITUTE_COLUMNS
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.sifting.clustering.cluster_rules import CLUSTER_RULE_COLUMNS
from rulesift.sifting.columns import (
    BUNDLE_COLUMNS,
    CHANGE_COLUMN,
    DETAIL_COLUMNS,
    GROUP_COLUMNS,
    MEMORY_COLUMNS,
    NEWS_COLUMNS,
    OPPORTUNITY_COLUMNS,
    TREND_COLUMNS,
)
from rulesift.sifting.differences import DIFFERENCE_COLUMNS
from rulesift.sifting.item_differences import ITEM_DIFFERENCE_COLUMNS

PAGE = Path(__file__).resolve().parents[1] / "docs/formats.md"
_TABLES = {
    "shortlist": RULE_COLUMNS,
    "listed_rules": DETAIL_COLUMNS,
    "opportunities": OPPORTUNITY_COLUMNS,
    "bundles": BUNDLE_COLUMNS,
    "trends": TREND_COLUMNS,
    "news": [CHANGE_COLUMN, *NEWS_COLUMNS],
    "memory": MEMORY_COLUMNS,
    "item_differences": ITEM_DIFFERENCE_COLUMNS,
    "cluster_rules": CLUSTER_RULE_COLUMNS,
    "groups": GROUP_COLUMNS,
    "differences": DIFFERENCE_COLUMNS,
    "companions": COMPANION_COLUMNS,
    "substitutes": SUBSTITUTE_COLUMNS,
}


def page() -> str:
    first_in: dict[tuple[str, str], str] = {}

    def table(marker: re.Match) -> str:
        """Columns that stand in a row in an earlier table too share a line."""
        rows = ["| Column | Type | |", "| --- | --- | --- |"]
        by_table = groupby(
            _TABLES[marker[1]], lambda each: first_in.setdefault((each.name, each.meaning), marker[1])
        )
        for name, columns in by_table:
            if name == marker[1]:
                rows += [f"| `{each.name}` | `{each.type}` | {each.meaning} |" for each in columns]
            else:
                rows.append(f"| {', '.join(f'`{each.name}`' for each in columns)} | | As in `{name}`. |")
        return "\n".join([f"<!-- {marker[1]} -->", *rows, ""])

    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", table, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
