"""What train and cross-validate share: their options, and reading the table."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from rulesift.classify.settings import PRESETS, TrainSettings
from rulesift.commands.options import Callback
from rulesift.progress import stage
from rulesift.reading.settings import InputSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from rulesift.classify.labelled import LabelledTable


def _by_preset(name: str, kind: type, text: str) -> Any:
    defaults = "; ".join(f"{values[name]:g} for {preset}" for preset, values in PRESETS.items())
    flag, metavar = f"--{name.replace('_', '-')}", "F" if kind is float else "K"
    return click.option(flag, metavar=metavar, type=kind, help=f"{text}  [default: {defaults}]")


_OPTIONS = (
    click.option("--label", required=True, metavar="COL", help="The column to predict."),
    click.option(
        "--categorical", metavar="COL", multiple=True, help="A column of integer codes. Repeatable."
    ),
    click.option(
        "--keep", metavar="COL", multiple=True, help="Use a column that looks like an identifier. Repeatable."
    ),
    click.option(
        "--preset",
        type=click.Choice(tuple(PRESETS)),
        default=TrainSettings.preset,
        help="rulesift's refinement of IACD, or the paper's algorithm.",
    ),
    _by_preset("min_support", float, "Share of all rows that a rule must classify correctly."),
    _by_preset("min_confidence", float, "Share of a rule's rows that must be of its class."),
    _by_preset("min_cosine", float, "Least cosine between a rule and its class."),
    _by_preset("top_rules", int, "Matching rules that vote: of each class, or for paper in all."),
    click.option(
        "--max-rules",
        metavar="N",
        type=int,
        help="The rule budget.  [default: 50, and 20 for each class; 1000 for paper]",
    ),
    click.option("--max-length", metavar="N", default=TrainSettings.max_length, help="Conditions in a rule."),
    click.option(
        "--seed", metavar="N", default=TrainSettings.seed, help="The same seed gives the same result."
    ),
)


def training_options(callback: Callback) -> Callback:
    for option in reversed(_OPTIONS):
        callback = option(callback)
    return callback


def read_labelled(
    spark: "SparkSession", source: str, label: str, reading: InputSettings, settings: TrainSettings
) -> tuple["LabelledTable", dict[str, Any]]:
    """The rows, and what run.json says of the input."""
    from rulesift.classify.cells import cells_of
    from rulesift.classify.labelled import label_table
    from rulesift.reading.tables import load_table

    with stage("Reading the table"):
        table = load_table(spark, source, reading, text_columns=settings.categorical)
        settings = replace(settings, categorical=(*settings.categorical, *table.as_text))
        labelled = label_table(table.frame, cells_of(table.frame), label, table.ignored, settings)
    return labelled, table.record() | {"unlabelled_rows": labelled.n_unlabelled}
