"""`rulesift train`."""

from typing import TYPE_CHECKING

import click

import rulesift
from rulesift.classify.settings import TrainSettings
from rulesift.commands.class_figures import print_classes
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.evaluation.settings import ResamplingSettings
from rulesift.labelled.settings import LabelSettings
from rulesift.reading.settings import TableSettings

if TYPE_CHECKING:
    from rulesift.api.classifying import TrainedClassifier

_RULES_SHOWN = 10


@job_command("train", LabelSettings, TrainSettings, ResamplingSettings, TableSettings)
@click.argument("source", metavar="TABLE")
def command(job: Job, source: str) -> None:
    """Fit a classifier made of rules that people can read (IACD)."""
    with job.writing([source], imports=["api.classifying"]) as write:
        model = rulesift.train(source, **job.options)
        write(model)
    _show(model)


def _show(model: "TrainedClassifier") -> None:
    rules = model.rules
    rows = [
        [rule["rule_id"], rule["n_antecedent"], f"{rule['confidence']:.1%}", rule["strength"], rule["rule"]]
        for rule in rules[:_RULES_SHOWN]
    ]
    if rows:
        title = f"Rules that count most ({len(rows)} of {len(rules):,})"
        print_table(title, ["id", "rows", "confidence", "strength", "rule"], rows)
    print_classes("the training rows", model.metrics)
    if decision := model.decision_text:
        print_text(f"\n{decision} `train` and `predict` take --threshold or --class-weight.")
    print_text(
        f"\nThe default class is {model.default_class}. Accuracy on the training rows is "
        f"{model.training_accuracy:.1%}, and always naming the largest class would score "
        f"{model.metrics['majority_accuracy']:.1%}. `rulesift cross-validate` gives figures for new rows."
    )
