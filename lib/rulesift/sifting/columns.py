"""The columns of the tables that sifting gives beside its rules."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow.compute as pc

from rulesift.results.columns import Columns, ResultColumn
from rulesift.results.rule_columns import AND, CODE_COLUMNS, RULE_COLUMNS

# The lists that a rule can be on.
SHORTLIST, VARIANTS, PROMOTIONS, UNCONFIRMED = "shortlist", "variants", "promotions", "unconfirmed"
OPPORTUNITIES, NEW, LEFT = "opportunities", "new", "left"
RELATED, BENEATH = "related", "beneath"

# What listed_rules/ has beside the columns of the shortlist.
DETAIL_COLUMNS = Columns(
    ResultColumn("group", "string", "With `--by`, the group."),
    ResultColumn(
        "list",
        "string",
        "`shortlist`, `variants`, `promotions`, `opportunities`, `new`, `left`, `unconfirmed`, or under "
        "a pick `related` or `beneath`.",
    ),
    ResultColumn("under", "string", "The `rule_id` of that pick."),
    ResultColumn("resemblance", "string", "What a related rule has in common with its pick."),
    ResultColumn(
        "score", "double", "A pick's figure by `chosen_by`. Null if few baskets back it.", "", "number"
    ),
    ResultColumn("related_ids", "array<string>", "All the rules under a pick. Only the best few have rows."),
    ResultColumn("n_beneath", "long", "The sound pair rules of items under a pick of categories."),
    ResultColumn("n", "long", "All baskets."),
    ResultColumn("n_antecedent", "long", "The baskets that have the left side."),
    ResultColumn("n_consequent", "long", "The baskets that have the right side."),
    ResultColumn(
        "critical_value", "double", "What `p_value` may not exceed at this length.", "p needed", "p_value"
    ),
    ResultColumn(
        "antecedent_categories", "array<string>", "The categories just above each item on the left."
    ),
    ResultColumn("consequent_categories", "array<string>", "The same for the right."),
)
OPPORTUNITY_COLUMNS = Columns(
    ResultColumn(
        "regulars",
        "long",
        "The customers who bought the left side in two baskets or more.",
        "Regulars",
        "count",
    ),
    ResultColumn("prospects", "long", "Those of them who never bought the right side.", "Prospects", "count"),
    ResultColumn(
        "spend",
        "double",
        "The median that the other regulars spent on the right side.",
        "The others spend",
        "number",
    ),
    ResultColumn(
        "opportunity",
        "double",
        "Prospects times spend. It is a ceiling, not a forecast.",
        "Opportunity",
        "money",
    ),
)
NEWS_COLUMNS = Columns(
    ResultColumn(
        "first_seen",
        "string",
        "The last day of the log in which it was first sound, or nearly.",
        "First seen",
    ),
    ResultColumn("is_new", "boolean", "Whether it is sound for the first time that is remembered.", "New"),
)
# What leads a row of news.csv.
CHANGE_COLUMN = ResultColumn(
    "change",
    "string",
    "`new`, or `left` for a rule that has left the shortlist.",
    "Change",
    derive=lambda rules: rules["list"],
)
LISTED_COLUMNS = Columns(*DETAIL_COLUMNS, *RULE_COLUMNS, *OPPORTUNITY_COLUMNS, *NEWS_COLUMNS, *CODE_COLUMNS)
# After that of the group.
GROUP_COLUMNS = Columns(
    ResultColumn("n", "long", "The group's baskets.", "Baskets", "count"),
    ResultColumn(
        "n_customers", "long", "Its customers. A basket with none counts as one.", "Customers", "count"
    ),
    ResultColumn("n_rules", "long", "The rules that were mined in it.", "Rules found", "count"),
    ResultColumn("n_sound", "long", "Those of them that are sound.", "Sound", "count"),
    ResultColumn("is_too_small", "boolean", "Whether it has too few customers for any difference to show."),
)
BUNDLE_COLUMNS = Columns(
    ResultColumn(
        "rank", "int", "From 1, by `value`, or without money by the baskets beyond chance.", "#", "count"
    ),
    ResultColumn("items", "array<string>", "Sorted.", "Items", "items"),
    ResultColumn("item_codes", "array<string>", "Their codes, in the same order."),
    ResultColumn("baskets", "long", "The baskets that hold them all.", "Baskets", "count", is_figure=True),
    RULE_COLUMNS["customers"],
    ResultColumn(
        "adjusted_lift",
        "double",
        "Those baskets, over what independent items would give in like baskets.",
        "Adjusted lift",
        "number",
        is_figure=True,
    ),
    replace(
        RULE_COLUMNS["value"],
        meaning="What was spent on the items in those baskets, beyond chance. Null without money.",
    ),
    ResultColumn(
        "bundle", "string", "The items as plain text.", derive=lambda rows: pc.binary_join(rows["items"], AND)
    ),
)
TREND_COLUMNS = Columns(
    RULE_COLUMNS["rule_id"],
    ResultColumn("period", "string", "A month such as `2024-03`, or a week's Monday.", "Period"),
    replace(DETAIL_COLUMNS["n_antecedent"], heading="Baskets with the left side", format="count"),
    *RULE_COLUMNS.only("n_both", "confidence", "adjusted_lift"),
    ResultColumn("n", "long", "All the period's baskets.", "All baskets", "count"),
)
MEMORY_COLUMNS = Columns(
    ResultColumn("item_codes", "array<string>", "Those of a pair or a listed rule, sorted."),
    ResultColumn("first_seen", "string", "The last day of the log in which it was first sound, or nearly."),
    ResultColumn("last_seen", "string", "The same for the latest such log."),
    ResultColumn("is_known", "boolean", "Whether it can no longer be news."),
)


def table_columns(columns: Iterable[ResultColumn], group: str | None, has_codes: bool = False) -> Columns:
    """Those of one result's table: any column of groups leads, and any codes come last."""
    leading = [replace(DETAIL_COLUMNS["group"], name=group, heading=group, meaning="")] if group else []
    return Columns(*leading, *columns, *(CODE_COLUMNS if has_codes else ()))
