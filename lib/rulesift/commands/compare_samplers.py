"""`rulesift compare-samplers`"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from rulesift.commands.input_options import table_options
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.commands.sampling_options import sampling_options
from rulesift.progress import stage
from rulesift.reading.settings import InputSettings
from rulesift.sampling.settings import CLASSIFIERS, METHODS, ComparisonSettings, method_title

if TYPE_CHECKING:
    from rulesift.sampling.comparison import Comparison


@job_command("compare-samplers")
@click.argument("source", metavar="TABLE")
@sampling_options
@click.option(
    "--method",
    type=click.Choice(tuple(METHODS)),
    multiple=True,
    default=ComparisonSettings.method,
    help="A sampler to try. Repeatable.",
)
@click.option(
    "--neighbors",
    metavar="K",
    type=int,
    multiple=True,
    default=ComparisonSettings.neighbors,
    help="A k to try. Repeatable.",
)
@click.option(
    "--percent",
    metavar="N",
    type=float,
    multiple=True,
    default=ComparisonSettings.percent,
    help="An amount to try. Repeatable.",
)
@click.option(
    "--classifier",
    type=click.Choice(CLASSIFIERS),
    default=ComparisonSettings.classifier,
    help="What judges the samplers.",
)
@click.option(
    "--folds", metavar="N", default=ComparisonSettings.folds, help="Stratified folds in each repeat."
)
@click.option("--repeats", metavar="N", type=int, help="[default: 20, and fewer above 1,000 rows]")
@click.option(
    "--inner-folds",
    metavar="N",
    default=ComparisonSettings.inner_folds,
    help="Folds of the training rows that choose the settings.",
)
@click.option(
    "--max-rows",
    metavar="N",
    default=ComparisonSettings.max_rows,
    help="A larger table is sampled down to this.",
)
@table_options
@output_options
def command(source: str, **options: Any) -> None:
    """Find out by cross-validation which sampler suits a table, as the RBOS paper does."""
    settings, reading = settings_from(ComparisonSettings, options), settings_from(InputSettings, options)
    from rulesift.commands.job import writing_job

    with writing_job("compare-samplers", options, inputs=[source]) as (spark, result):
        from rulesift.reading.tables import load_table
        from rulesift.report.samplers_report import render_samplers_report
        from rulesift.sampling.comparison import run_comparison

        with stage("Reading the table"):
            table = load_table(spark, source, reading)
            result.record["input"] = table.record()
        comparison = run_comparison(
            table.frame, options["label"], replace(settings, ignore=tuple(table.ignored))
        )
        resolved = comparison.experiment.settings
        result.record["settings"].update(folds=resolved.folds, repeats=resolved.repeats)
        with stage("Writing the report"):
            result.write_json("metrics.json", comparison.metrics())
            result.write_text("report.html", render_samplers_report(comparison, result.record["warnings"]))
    _show(comparison)


def _show(comparison: "Comparison") -> None:
    from rulesift.commands.terminal import print_table

    rows = []
    for name, scores in comparison.methods.items():
        best = scores.best_on_test
        percent = None if best.percent is None else f"{best.percent:g}%"
        rows.append(
            [method_title(name), f"{scores.nested.g_mean:.2%}", f"{best.g_mean:.2%}", percent, best.neighbors]
        )
    print_table("G-mean", ["sampler", "chosen in training", "best on test", "at n", "at k"], rows)
    print_table(
        "Differences in G-mean, in points",
        ["samplers", "in training", "p", "on test", "paper's p", "verdict"],
        [
            [
                f"{method_title(gap.method)} - {method_title(gap.baseline)}",
                f"{100 * gap.nested:+.2f}",
                _p_value(gap.corrected_p_value),
                f"{100 * gap.best_on_test:+.2f}",
                _p_value(gap.paper_p_value),
                gap.verdict,
            ]
            for gap in comparison.differences
        ],
    )


def _p_value(value: float | None) -> str | None:
    return None if value is None else f"{value:.2g}"
