"""`rulesift compare`."""

from collections.abc import Sequence

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.comparing.headlines import Change, Headline
from rulesift.comparing.settings import CompareSettings
from rulesift.report.formats import counted, percent, shorten


@job_command("compare", CompareSettings)
@click.argument("old", metavar="OLD")
@click.argument("new", metavar="NEW")
def command(job: Job, old: str, new: str) -> None:
    """List the rules that appeared, vanished or changed.

    OLD and NEW are --out folders of `run` or `mine`. Every rule of either is counted in the baskets of both,
    so one that merely slipped under a threshold is no news.
    """
    job.require_result(old, "mine", "run")
    job.require_result(new, "mine", "run")
    with job.writing([old, new], imports=["api.comparing"]) as write:
        changes = rulesift.compare(old, new, **job.options)
        write(changes)
        headlines = changes.headlines
    _show(headlines, changes.tallies)


def _show(picked: Sequence[Headline], tallies: dict[str, int]) -> None:
    def moved(change: Change, measure: str) -> str:
        return " → ".join(percent(change[f"{side}_{measure}"]) for side in ("old", "new"))

    rows = [
        (
            headline.change["rank"],
            headline.change["change"],
            *(shorten(", ".join(headline.change[side])) for side in ("antecedent", "consequent")),
            moved(headline.change, "confidence"),
            moved(headline.change, "support"),
            len(headline.echoes),
        )
        for headline in picked
    ]
    if rows:
        title = "Rules: {appeared:,} appeared, {vanished:,} vanished, {changed:,} changed".format(**tallies)
        print_table(title, ["rank", "change", "if", "then", "confidence", "support", "echoes"], rows)
    else:
        print_text(f"No change beyond chance among {counted(sum(tallies.values()), 'rule')}.")
    if slipped := tallies["slipped_in"] + tallies["slipped_out"]:
        print_text(f"{counted(slipped, 'rule')} merely crossed a threshold, which is no news.")
