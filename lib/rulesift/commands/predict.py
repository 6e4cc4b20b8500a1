"""`rulesift predict`"""

from typing import TYPE_CHECKING, Any

import click

from rulesift.commands.input_options import table_options
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.progress import stage
from rulesift.reading.settings import InputSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@job_command("predict")
@click.argument("model_path", metavar="MODEL")
@click.argument("source", metavar="TABLE")
@table_options
@output_options
def command(model_path: str, source: str, **options: Any) -> None:
    """Predict each row's class, and name the rules behind it.

    MODEL is the --out folder of `rulesift train`, or its model.json. Columns named by --ignore are left out
    of the output.
    """
    reading = settings_from(InputSettings, options)
    from rulesift.classify.storage import load_classifier
    from rulesift.commands.job import writing_job
    from rulesift.commands.terminal import print_table

    model = load_classifier(model_path)
    with writing_job("predict", options, inputs=[model_path, source]) as (spark, result):
        from rulesift.classify.cells import cells_of
        from rulesift.classify.predicting import add_outputs, with_predictions
        from rulesift.reading.tables import load_table

        with stage("Reading the table"):
            categories = [feature.name for feature in model.features if not feature.is_number]
            table = load_table(spark, source, reading, text_columns=categories)
            result.record["input"] = table.record()
        with stage("Predicting"):
            working, outputs = with_predictions(table.frame, cells_of(table.frame), model)
            result.write_table("predictions", add_outputs(working.drop(*table.ignored), outputs))
            result.record["predictions"] = counts = _counts(result.read_table(spark, "predictions"))
    print_table("Predictions", ["class", "rows", "by default"], [list(row.values()) for row in counts])


def _counts(predictions: "DataFrame") -> list[dict[str, Any]]:
    from pyspark.sql import functions as F

    by_class = predictions.groupBy(F.col("prediction").cast("string").alias("class")).agg(
        F.count("*").alias("rows"), F.sum(F.col("by_default").cast("int")).alias("by_default")
    )
    # A row for each class.
    return sorted((row.asDict() for row in by_class.collect()), key=lambda row: (-row["rows"], row["class"]))
