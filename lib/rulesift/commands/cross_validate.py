"""`rulesift cross-validate`"""

from dataclasses import asdict
from typing import Any

import click

from rulesift.classify.settings import FoldSettings, TrainSettings, sampler_settings
from rulesift.commands.input_options import table_options
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.commands.training_options import read_labelled, training_options
from rulesift.progress import stage
from rulesift.reading.settings import InputSettings
from rulesift.sampling.settings import METHODS, SamplerSettings


@job_command("cross-validate")
@click.argument("source", metavar="TABLE")
@training_options
@click.option("--folds", metavar="N", default=FoldSettings.folds, help="Stratified folds.")
@click.option("--repeats", metavar="N", default=FoldSettings.repeats, help="Times to deal the folds afresh.")
@click.option("--oversample", type=click.Choice(tuple(METHODS)), help="Rebalance each training fold.")
@click.option(
    "--neighbors",
    metavar="K",
    type=int,
    help=f"For --oversample: nearest rows to look at.  [default: {SamplerSettings.neighbors}]",
)
@click.option("--percent", metavar="N", type=float, help="For --oversample: as in `rulesift oversample`.")
@table_options
@output_options
def command(source: str, **options: Any) -> None:
    """Estimate how well the classifier does on rows that it has not seen."""
    settings, folds = settings_from(TrainSettings, options), settings_from(FoldSettings, options)
    sampler = sampler_settings(options["oversample"], options["neighbors"], options["percent"], settings.seed)
    reading = settings_from(InputSettings, options)
    from rulesift.commands.job import writing_job

    with writing_job("cross-validate", options, inputs=[source]) as (spark, result):
        from rulesift.classify.validation import run_folds
        from rulesift.report.classifier_report import render_validation_report

        table, result.record["input"] = read_labelled(spark, source, options["label"], reading, settings)
        with stage(f"Running {folds.folds * folds.repeats} folds"):
            validation = run_folds(table, folds, sampler)
        metrics = validation.metrics()
        result.record["settings"].update(asdict(validation.model.settings))
        result.record["left_out"] = validation.model.left_out
        with stage("Writing the figures and the report"):
            result.write_json("metrics.json", metrics)
            result.write_text(
                "report.html", render_validation_report(validation.model, metrics, result.record)
            )
    _show(metrics)


def _show(metrics: dict[str, Any]) -> None:
    from rulesift.commands.terminal import print_table, print_text

    shares = {"accuracy": "accuracy", "g_mean": "G-mean", "macro_f1": "macro F1"}
    rows = [[title, f"{metrics[key]:.1%}", f"{metrics['std'][key]:.1%}"] for key, title in shares.items()]
    rows.append(["rules", f"{metrics['rules']:.1f}", f"{metrics['std']['rules']:.1f}"])
    print_table(f"Over {len(metrics['folds'])} folds", ["figure", "mean", "standard deviation"], rows)
    print_text(f"\nAlways naming the largest class would score {metrics['majority_accuracy']:.1%}.")
