"""`rulesift predict`."""

import click

import rulesift
from rulesift.classify.settings import PredictSettings
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table
from rulesift.reading.settings import TableSettings


@job_command("predict", PredictSettings, TableSettings)
@click.argument("model", metavar="MODEL")
@click.argument("source", metavar="TABLE")
def command(job: Job, model: str, source: str) -> None:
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
