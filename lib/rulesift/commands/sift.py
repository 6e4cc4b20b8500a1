"""`rulesift sift`."""

from typing import TYPE_CHECKING

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.measures.settings import MeasureSettings
from rulesift.sifting.settings import SiftSettings

if TYPE_CHECKING:
    from rulesift.sifting.sifted import Sifted

SIFT_IMPORTS = ("api.mining", "report.sift_report")


@job_command("sift", SiftSettings, MeasureSettings, tables=("shortlist_table",))
@click.argument("source", metavar="MINED")
def command(job: Job, source: str) -> None:
    """Cluster the measures of mined rules, and pick the best rules."""
    job.require_result(source, "mine", "run")
    with job.writing([source], imports=SIFT_IMPORTS) as write:
        sifted = rulesift.sift(source, **job.options)
        write(sifted)
    show_shortlist(sifted)


def show_shortlist(sifted: "Sifted") -> None:
    rows = [
        (
            pick.rank,
            " + ".join(pick.rule.antecedent),
            " + ".join(pick.rule.consequent),
            pick.rule.n_both,
            f"{pick.rule.confidence:.0%}",
            *(f"{lift:,.1f}" for lift in (pick.rule.lift, pick.rule.adjusted_lift)),
        )
        for pick in sifted.shortlist.picks
    ]
    if rows:
        print_table("Shortlist", ["#", "If", "Then", "Baskets", "Confidence", "Lift", "Adjusted"], rows)
    if sifted.shortlist.why_short:
        print_text(f"\n{sifted.shortlist.why_short}")
