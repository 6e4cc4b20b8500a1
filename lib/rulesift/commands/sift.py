"""`rulesift sift`."""

from typing import TYPE_CHECKING

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.measures.settings import MeasureSettings
from rulesift.reading.accounting import caveat_on_customers
from rulesift.sifting.settings import SiftSettings

if TYPE_CHECKING:
    from rulesift.api.mining import SiftResult

SIFT_IMPORTS = ("api.mining", "report.sift_report")


@job_command("sift", SiftSettings, MeasureSettings, tables=("shortlist_table",))
@click.argument("source", metavar="MINED")
def command(job: Job, source: str) -> None:
    """Cluster the measures of mined rules, and pick the best rules."""
    job.require_result(source, "mine", "run")
    with job.writing([source], imports=SIFT_IMPORTS) as write:
        sifted = rulesift.sift(source, **job.options)
        write(sifted)
        sifted.release()
    show_shortlist(sifted)


def show_shortlist(sifted: "SiftResult") -> None:
    read = sifted.record["input"]
    has_customers = "customer" in read.get("roles", {})
    rows = [
        (
            pick.rank,
            " + ".join(pick.rule.antecedent),
            " + ".join(pick.rule.consequent),
            pick.rule.n_both,
            *([pick.rule.customers] if has_customers else []),
            f"{pick.rule.confidence:.0%}",
            *(f"{lift:,.1f}" for lift in (pick.rule.lift, pick.rule.adjusted_lift)),
        )
        for pick in sifted.shortlist.picks
    ]
    counts = ["Baskets", "Customers"] if has_customers else ["Baskets"]
    if rows:
        print_table("Shortlist", ["#", "If", "Then", *counts, "Confidence", "Lift", "Adjusted"], rows)
    for remark in (sifted.shortlist.why_short, caveat_on_customers(read)):
        if remark:
            print_text(f"\n{remark}")
