"""`rulesift sift`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from rulesift.commands.options import Callback, job_command, output_options, settings_from
from rulesift.progress import stage
from rulesift.sifting.settings import SiftSettings

if TYPE_CHECKING:
    from rulesift.mining.mined import Mined
    from rulesift.results.writing import ResultWriter
    from rulesift.sifting.sifted import Sifted

measures_option = click.option(
    "--measures",
    metavar="NAMES",
    multiple=True,
    help="Measures by our names or those of arules and mlxtend, with commas between. Also `default`, `all`, "
    "or a .py file that registers your own.  [default: the 40, or for `sift` those that were mined]",
)

SIFT_IMPORTS = ("sifting.sift", "report.sift_report")

_HELP = {
    "top": "Most rules on the shortlist.",
    "alpha": "Accepted chance that any rule is called sound by luck.",
    "min_adjusted_lift": "Least lift of a sound rule, among baskets of like size.",
    "strong_distance": "The strong clustering keeps distances (1 - correlation) up to this.",
    "weak_distance": "The weak clustering keeps distances above this.",
}


def sift_options(callback: Callback) -> Callback:
    for name, text in reversed(_HELP.items()):
        default = getattr(SiftSettings, name)
        metavar = "N" if isinstance(default, int) else "F"
        callback = click.option(f"--{name.replace('_', '-')}", default=default, metavar=metavar, help=text)(
            callback
        )
    return callback


@job_command("sift")
@click.argument("source", metavar="MINED")
@sift_options
@measures_option
@output_options
def command(source: str, **options: Any) -> None:
    """Cluster the measures of mined rules, and pick the best rules."""
    settings = settings_from(SiftSettings, options)
    from rulesift.commands.job import writing_job
    from rulesift.measures.catalogue import resolve_measures
    from rulesift.mining.stored import open_mined
    from rulesift.results.opening import open_result

    stored = open_result(source, commands=("mine", "run"))
    # A misspelt measure should not cost a start of Spark.
    resolve_measures(options["measures"])
    with writing_job("sift", options, inputs=[source], imports=SIFT_IMPORTS) as (spark, result):
        mined = open_mined(spark, stored)
        result.record.update(input=stored.record["input"], mining=stored.record["mining"])
        if options["measures"]:
            mined = _rescored(mined, options["measures"], stored.record["settings"].get("min_support"))
        sifted = sift_into(result, mined, settings)
    show_shortlist(sifted)


def _rescored(mined: "Mined", measures: tuple[str, ...], min_support: float | None) -> "Mined":
    from rulesift.measures.counts import COUNT_COLUMNS
    from rulesift.measures.scoring import add_measures
    from rulesift.sifting.ranking import RULE_COLUMNS

    assert mined.rules is not None
    rules = add_measures(
        mined.rules.select(*RULE_COLUMNS, *COUNT_COLUMNS),
        measures,
        min_support=min_support or min(mined.summary.min_count / mined.summary.n, 1),
        min_confidence=mined.summary.min_confidence,
    )
    return replace(mined, rules=rules)


def sift_into(result: "ResultWriter", mined: "Mined", settings: SiftSettings) -> "Sifted":
    """Sift, and write the five files."""
    from rulesift.sifting import tables
    from rulesift.sifting.sift import sift

    sifted = sift(mined, settings)
    shortlist = sifted.shortlist
    result.record["sifting"] = {
        **asdict(shortlist.funnel),
        "n_picks": len(shortlist.picks),
        "why_short": shortlist.why_short,
        "n_bands": shortlist.n_bands,
    }
    with stage("Writing the report"):
        from rulesift.report.sift_report import render_sift_report

        result.write_csv("shortlist.csv", shortlist.to_pandas())
        result.write_csv("correlation.csv", tables.correlation_table(sifted))
        result.write_csv("cluster_rules.csv", tables.cluster_rules_table(sifted))
        result.write_json("clusters.json", tables.clusters_record(sifted))
        result.write_text("report.html", render_sift_report(sifted, result.record))
    return sifted


def show_shortlist(sifted: "Sifted") -> None:
    from rulesift.commands.terminal import print_table, print_text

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
