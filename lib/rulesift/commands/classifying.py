"""`rulesift train`, `predict` and `cross-validate`."""

from typing import TYPE_CHECKING, Any

import click

import rulesift
from rulesift.classify.settings import PredictSettings, TrainSettings
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.evaluation.settings import ResamplingSettings, ValidationSettings
from rulesift.labelled.settings import LabelSettings
from rulesift.reading.settings import TableSettings

if TYPE_CHECKING:
    from rulesift.api.classifying import TrainedClassifier

_CLASSES_SHOWN = 20
_RULES_SHOWN = 10


def print_classes(rows_of: str, metrics: dict[str, Any]) -> None:
    """Of many classes, those that are found least."""
    classes, title = metrics["classes"], f"On {rows_of}"
    if len(classes) > _CLASSES_SHOWN:
        title += f": the {_CLASSES_SHOWN} of {len(classes):,} classes with the lowest recall"
        classes = sorted(classes, key=lambda each: each["recall"] or 0)[:_CLASSES_SHOWN]
    shapes = {"recall": ".1%", "precision": ".1%", "roc_auc": ".3f", "average_precision": ".3f"}
    rows = [
        [
            each["class"],
            each["rows"],
            *(None if each[key] is None else format(each[key], shape) for key, shape in shapes.items()),
        ]
        for each in classes
    ]
    print_table(title, ["class", "rows", "recall", "precision", "ROC AUC", "average precision"], rows)


@job_command("train", LabelSettings, TrainSettings, ResamplingSettings, TableSettings)
@click.argument("source", metavar="TABLE")
def train(job: Job, source: str) -> None:
    """Fit a classifier made of rules that people can read (IACD)."""
    with job.writing([source], imports=["api.classifying"]) as write:
        model = rulesift.train(source, **job.options)
        write(model)
    _show_model(model)


def _show_model(model: "TrainedClassifier") -> None:
    rules, rates = (
        model.rules,
        {"confidence": "confidence", "held_out_confidence": "held out", "base_rate": "base rate"},
    )
    if all(rule["n_held_out"] is None for rule in rules):
        del rates["held_out_confidence"]
    rows = [
        [
            rule["rule_id"],
            rule["n_antecedent"],
            *(None if rule[key] is None else f"{rule[key]:.1%}" for key in rates),
            rule["strength"],
            rule["rule"],
        ]
        for rule in rules[:_RULES_SHOWN]
    ]
    if rows:
        title = f"Rules that count most ({len(rows)} of {len(rules):,})"
        print_table(title, ["id", "rows", *rates.values(), "strength", "rule"], rows)
    print_classes("the training rows", model.metrics)
    if decision := model.decision_text:
        print_text(f"\n{decision} `train` and `predict` take --threshold or --class-weight.")
    print_text(
        f"\nThe default class is {model.default_class}. Accuracy on the training rows is "
        f"{model.training_accuracy:.1%}, and always naming the largest class would score "
        f"{model.metrics['majority_accuracy']:.1%}. `rulesift cross-validate` gives figures for new rows."
    )


@job_command("predict", PredictSettings, TableSettings)
@click.argument("model", metavar="MODEL")
@click.argument("source", metavar="TABLE")
def predict(job: Job, model: str, source: str) -> None:
    """Predict each row's class, and name the rules behind it.

    MODEL is the --out folder of `rulesift train`, or its model.json. Columns named by --ignore are left out
    of the output.
    """
    job.check_before_spark(rulesift.load_classifier, model)
    with job.writing([model, source], imports=["api.classifying"]) as write:
        predictions = rulesift.predict(model, source, **job.options)
        write(predictions)
    rows = [[tally["class"], tally["rows"], tally["by_default"]] for tally in predictions.tallies]
    print_table("Predictions", ["class", "rows", "by default"], rows)


@job_command("cross-validate", LabelSettings, ValidationSettings, TrainSettings, TableSettings)
@click.argument("source", metavar="TABLE")
def cross_validate(job: Job, source: str) -> None:
    """Estimate how well the classifier does on rows that it has not seen."""
    with job.writing([source], imports=["api.classifying"]) as write:
        validation = rulesift.cross_validate(source, **job.options)
        write(validation)
    _show_folds(validation.metrics)


def _show_folds(metrics: dict[str, Any]) -> None:
    shares = {"accuracy": "accuracy", "g_mean": "G-mean", "macro_f1": "macro F1"}
    rows = [[title, f"{metrics[key]:.1%}", f"{metrics['std'][key]:.1%}"] for key, title in shares.items()]
    rows.append(["rules", f"{metrics['rules']:.1f}", f"{metrics['std']['rules']:.1f}"])
    print_table(f"Over {len(metrics['folds'])} folds", ["figure", "mean", "standard deviation"], rows)
    print_classes("the test rows", metrics)
    smallest = min((each for each in metrics["classes"] if each["rows"]), key=lambda each: each["rows"])
    bins = [
        [f"{each['predicted']:.1%}", f"{each['observed']:.1%}", each["rows"]]
        for each in smallest["calibration"]
    ]
    print_table(f"Calibration of the class {smallest['class']}", ["predicted", "observed", "rows"], bins)
    if metrics["grouping"]:
        print_text(f"\n{metrics['grouping']}")
    print_text(f"\nAlways naming the largest class would score {metrics['majority_accuracy']:.1%}.")


@click.command("sql")
@click.argument("model", metavar="MODEL")
@click.option("--table", default="input", metavar="NAME", help="The table that the query reads.")
@click.option(
    "--dialect", default="spark", metavar="NAME", help="Such as duckdb, sqlite, postgres or bigquery."
)
def sql(model: str, table: str, dialect: str) -> None:
    """Print MODEL as one SELECT, which gives each row's prediction and probabilities."""
    click.echo(rulesift.sql(model, table=table, dialect=dialect))
