"""`rulesift compare`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.comparing.headlines import ITEM_TITLES, Change
from rulesift.comparing.settings import SIDES, CompareSettings
from rulesift.reading.accounting import caveat_on_customers
from rulesift.report.formats import count, counted, number, percent, shorten

if TYPE_CHECKING:
    from rulesift.api.comparing import Changes

_ITEMS_SHOWN = 5


@job_command("compare", CompareSettings)
@click.argument("old", metavar="OLD")
@click.argument("new", metavar="NEW")
def compare(job: Job, old: str, new: str) -> None:
    """List the associations between items that changed, and the items that came, went or moved.

    OLD and NEW are --out folders of `run` or `mine`. Every rule of either is counted in the baskets of both,
    so one that merely slipped under a threshold is no news.
    """
    job.require_result(old, "mine", "run")
    job.require_result(new, "mine", "run")
    with job.writing([old, new], imports=["api.comparing"]) as write:
        changes = rulesift.compare(old, new, **job.options)
        write(changes)
    _show_rules(changes)
    _show_items(changes)
    for caveat in {
        caveat_on_customers(side["input"]) for side in (changes.record["old"], changes.record["new"])
    } - {None}:
        print_text(f"\n{caveat}")


def _show_rules(changes: "Changes") -> None:
    rows = [
        (
            change["rank"],
            change["direction"],
            *(shorten(", ".join(change[side])) for side in ("antecedent", "consequent")),
            _moved(change, "confidence", percent),
            _moved(change, "adjusted_lift", number),
            len(headline.echoes),
        )
        for headline in changes.headlines
        for change in [headline.change]
    ]
    tallies = changes.tallies
    if rows:
        n_changed = tallies["appeared"] + tallies["vanished"] + tallies["changed"]
        columns = ["rank", "association", "if", "then", "confidence", "adjusted lift", "echoes"]
        print_table(f"The association changed in {counted(n_changed, 'rule')}", columns, rows)
    else:
        print_text(
            f"No change beyond chance in the associations of {counted(sum(tallies.values()), 'rule')}."
        )
    if slipped := tallies["slipped_in"] + tallies["slipped_out"]:
        print_text(f"{counted(slipped, 'rule')} crossed a threshold with no change in their association.")


def _show_items(changes: "Changes") -> None:
    for kind, items in changes.first_items.items():
        rows = [
            (shorten(item["name"]), _moved(item, "baskets", count), _moved(item, "support", percent))
            for item in items
        ]
        title = f"{ITEM_TITLES[kind]}: {changes.record['item_changes'][kind]:,}"
        print_table(title, ["item", "baskets", "share"], rows[:_ITEMS_SHOWN])


def _moved(change: Change, figure: str, shown: Callable[[float], str]) -> str:
    return " → ".join(shown(change[f"{side}_{figure}"]) for side in SIDES)
