"""The options that `mine` and `run` share."""

from collections.abc import Mapping
from typing import Any

import click

from rulesift.commands.options import Callback, settings_from
from rulesift.commands.sift import measures_option
from rulesift.mining.settings import DEFAULT_MAX_LENGTH, ITEMSET_KINDS, MiningSettings

_OPTIONS = [
    click.option(
        "--min-support",
        type=float,
        metavar="F",
        help="Least share of baskets that an itemset is in.  [default: chosen from the data]",
    ),
    click.option("--min-count", type=int, metavar="N", help="The same, as a number of baskets."),
    click.option(
        "--min-confidence",
        type=float,
        metavar="F",
        default=MiningSettings.min_confidence,
        help="Least share of the antecedent's baskets that hold the consequent.",
    ),
    click.option(
        "--max-length",
        type=int,
        metavar="N",
        help=f"Most items in a rule; 0 is no limit.  [default: {DEFAULT_MAX_LENGTH}; 0 if closed or maximal]",
    ),
    click.option(
        "--itemsets",
        type=click.Choice(ITEMSET_KINDS, case_sensitive=False),
        default=MiningSettings.itemsets,
        help="Which frequent itemsets to find and make rules from.",
    ),
    click.option(
        "--consequent", metavar="ITEM", multiple=True, help="Only rules that lead to this. Repeatable."
    ),
    click.option("--exclude", metavar="ITEM", multiple=True, help="Leave this item out. Repeatable."),
    click.option(
        "--max-consequent",
        type=int,
        metavar="N",
        default=MiningSettings.max_consequent,
        help="Most items on the right of a rule; 0 for no limit.",
    ),
    click.option(
        "--max-itemsets",
        type=int,
        metavar="N",
        default=MiningSettings.max_itemsets,
        help="Stop with exit code 3 rather than find more.",
    ),
    click.option("--no-rules", is_flag=True, help="Write only the itemsets."),
    measures_option,
]


def mining_options(callback: Callback) -> Callback:
    for option in reversed(_OPTIONS):
        callback = option(callback)
    return callback


def mining_settings(options: Mapping[str, Any]) -> MiningSettings:
    settings = settings_from(MiningSettings, options)
    if settings.measures:
        from rulesift.measures.catalogue import resolve_measures

        # A misspelt measure should not cost a start of Spark.
        resolve_measures(settings.measures)
    return settings
