"""`rulesift train`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from rulesift.classify.settings import TrainSettings
from rulesift.commands.input_options import table_options
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.commands.training_options import read_labelled, training_options
from rulesift.progress import stage
from rulesift.reading.settings import InputSettings

if TYPE_CHECKING:
    from rulesift.classify.model import RuleClassifier

_RULES_SHOWN = 10


@job_command("train")
@click.argument("source", metavar="TABLE")
@training_options
@table_options
@output_options
def command(source: str, **options: Any) -> None:
    """Fit a classifier made of rules that people can read (IACD)."""
    settings, reading = settings_from(TrainSettings, options), settings_from(InputSettings, options)
    from rulesift.commands.job import writing_job

    with writing_job("train", options, inputs=[source]) as (spark, result):
        from rulesift.classify.model_file import MODEL_FILE, model_to_json
        from rulesift.report.classifier_report import render_training_report

        table, result.record["input"] = read_labelled(spark, source, options["label"], reading, settings)
        with stage("Training"):
            model = table.train()
        result.record["settings"].update(asdict(model.settings))
        result.record.update(rules=len(model.vote.rules), left_out=model.left_out)
        with stage("Writing the model and the report"):
            result.write_text(MODEL_FILE, model_to_json(model))
            result.write_text("report.html", render_training_report(model, result.record))
    _show(model)


def _show(model: "RuleClassifier") -> None:
    from rulesift.classify.metrics import overall_figures
    from rulesift.classify.model_file import influence, rule_records
    from rulesift.commands.terminal import print_table, print_text

    rules = sorted(rule_records(model), key=influence, reverse=True)
    rows = [
        [rule["rule_id"], rule["n_antecedent"], f"{rule['confidence']:.1%}", rule["strength"], rule["rule"]]
        for rule in rules[:_RULES_SHOWN]
    ]
    if rows:
        title = f"Rules that count most ({len(rows)} of {len(rules):,})"
        print_table(title, ["id", "rows", "confidence", "strength", "rule"], rows)
    accuracy = overall_figures(model.confusion)["accuracy"]
    print_text(
        f"\nThe default class is {model.default_class}. Accuracy on the training rows is {accuracy:.1%}; "
        "`rulesift cross-validate` estimates it on new ones."
    )
