"""Fill the tables of docs/formats.md that follow a comment such as `<!-- shortlist -->`."""

import re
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
        """Columns that an earlier table has explained share the last line."""
        rows, explained = ["| Column | Type | |", "| --- | --- | --- |"], []
        for each in _TABLES[marker[1]]:
            is_of_the_rest = each.name.startswith("rest_") and each.name.removeprefix("rest_") in each.meaning
            if first_in.setdefault((each.name, each.meaning), marker[1]) == marker[1] and not is_of_the_rest:
                rows.append(f"| `{each.name}` | `{each.type}` | {each.meaning} |")
            else:
                explained.append(f"`{each.name}`")
        rows += [f"| {', '.join(explained)} | | As above. |"] if explained else []
        return "\n".join([f"<!-- {marker[1]} -->", *rows, ""])

    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", table, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
