"""`rulesift compare`."""

from collections.abc import Sequence
from typing import Any

import click

from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.comparing.headlines import Change, Headline, headlines
from rulesift.comparing.settings import CompareSettings
from rulesift.progress import stage

# The surest changes, from which the headlines and the report are made.
_CHANGES_READ = 2_000


@job_command("compare")
@click.argument("old", metavar="OLD")
@click.argument("new", metavar="NEW")
@click.option(
    "--alpha", metavar="P", default=CompareSettings.alpha, help="The chance of listing any false change."
)
@click.option(
    "--min-ratio",
    metavar="F",
    default=CompareSettings.min_ratio,
    help="The least factor by which the odds of a rule's confidence or support must move.",
)
@click.option("--top", metavar="N", default=CompareSettings.top, help="How many headlines to show.")
@output_options
def command(old: str, new: str, **options: Any) -> None:
    """List the rules that appeared, vanished or changed.

    OLD and NEW are --out folders of `run` or `mine`. Every rule of either is counted in the baskets of both,
    so one that merely slipped under a threshold is no news.
    """
    from rulesift.commands.job import writing_job
    from rulesift.results.opening import open_result

    settings = settings_from(CompareSettings, options)
    stored = {"old": open_result(old, ("mine", "run")), "new": open_result(new, ("mine", "run"))}
    with writing_job("compare", options, inputs=[old, new]) as (spark, result):
        from rulesift.comparing.changes import compare_mined
        from rulesift.engine.materialise import release
        from rulesift.mining.stored import open_mined
        from rulesift.report.compare_report import render_compare_report

        with stage("Counting every rule in both logs"):
            comparison = compare_mined(
                open_mined(spark, stored["old"]), open_mined(spark, stored["new"]), settings
            )
        result.record["changes"] = comparison.tallies
        for side, each in stored.items():
            result.record[side] = {key: each.record.get(key) for key in ("started", "input", "mining")}
        with stage("Writing the changes and the report"):
            result.write_table("changes", comparison.changes)
            surest = comparison.changes.orderBy("rank").limit(_CHANGES_READ)
            changes = [row.asDict() for row in surest.collect()]
            release(comparison.changes)
            picked = headlines(changes, settings.top)
            result.write_text("report.html", render_compare_report(picked, changes, result.record))
    _show(picked, comparison.tallies)


def _show(picked: Sequence[Headline], tallies: dict[str, int]) -> None:
    from rulesift.commands.terminal import print_table, print_text
    from rulesift.report.formats import counted, percent, shorten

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
