"""`rulesift cross-validate`."""

from typing import Any

import click

import rulesift
from rulesift.classify.settings import TrainSettings
from rulesift.commands.class_figures import print_classes
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.evaluation.settings import ValidationSettings
from rulesift.labelled.settings import LabelSettings
from rulesift.reading.settings import TableSettings


@job_command("cross-validate", LabelSettings, ValidationSettings, TrainSettings, TableSettings)
@click.argument("source", metavar="TABLE")
def command(job: Job, source: str) -> None:
    """Estimate how well the classifier does on rows that it has not seen."""
    with job.writing([source], imports=["api.classifying"]) as write:
        validation = rulesift.cross_validate(source, **job.options)
        write(validation)
    _show(validation.metrics)


def _show(metrics: dict[str, Any]) -> None:
    shares = {"accuracy": "accuracy", "g_mean": "G-mean", "macro_f1": "macro F1"}
    rows = [[title, f"{metrics[key]:.1%}", f"{metrics['std'][key]:.1%}"] for key, title in shares.items()]
    rows.append(["rules", f"{metrics['rules']:.1f}", f"{metrics['std']['rules']:.1f}"])
    print_table(f"Over {len(metrics['folds'])} folds", ["figure", "mean", "standard deviation"], rows)
    print_classes("the test rows", metrics)
    print_text(f"\nAlways naming the largest class would score {metrics['majority_accuracy']:.1%}.")
