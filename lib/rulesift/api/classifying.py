"""The classifier from Python. Keyword options are those of the commands; docs/classifier.md lists them."""

import os
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from rulesift.classify.cells import cells_of
from rulesift.classify.labelled import LabelledTable, label_table
from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import rule_records
from rulesift.classify.predicting import add_outputs, with_predictions
from rulesift.classify.settings import FoldSettings, TrainSettings, sampler_settings
from rulesift.classify.storage import load_classifier
from rulesift.classify.validation import run_folds
from rulesift.errors import task_errors
from rulesift.settings import settings_of

_RULES_SCHEMA = (
    "rule_id string, rule string, class string, strength double, n_antecedent long, n_both long, "
    "confidence double, cosine double"
)
_FOLDS_SCHEMA = (
    "repeat int, fold int, rows long, accuracy double, g_mean double, macro_f1 double, rules int, "
    "resampled_rows long"
)


def train(
    frame: DataFrame, label: str, *, ignore: str | Sequence[str] = (), **options: Any
) -> RuleClassifier:
    """Fit IACD. Printing the model shows its rules.

    Options: categorical, keep, preset, min_support, min_confidence, min_cosine, top_rules, max_rules,
    max_length, seed.
    """
    with task_errors():
        return _labelled(frame, label, ignore, options).train()


def predict(model: RuleClassifier | str | os.PathLike[str], frame: DataFrame) -> DataFrame:
    """The frame's columns, then `prediction`, `score`, `rule_ids` and `by_default`. It runs no job."""
    model = model if isinstance(model, RuleClassifier) else load_classifier(model)
    return add_outputs(*with_predictions(frame, cells_of(frame), model))


def cross_validate(
    frame: DataFrame,
    label: str,
    *,
    ignore: str | Sequence[str] = (),
    folds: int = FoldSettings.folds,
    repeats: int = FoldSettings.repeats,
    oversample: str | None = None,
    neighbors: int | None = None,
    percent: float | None = None,
    **options: Any,
) -> DataFrame:
    """A row of figures for each fold. The other options are those of `train`."""
    fold_settings = FoldSettings(folds, repeats)
    sampler = sampler_settings(oversample, neighbors, percent, options.get("seed", TrainSettings.seed))
    with task_errors():
        validation = run_folds(_labelled(frame, label, ignore, options), fold_settings, sampler)
    rows = [tuple(fold.values()) for fold in validation.metrics()["folds"]]
    return frame.sparkSession.createDataFrame(rows, _FOLDS_SCHEMA)


def class_rules(spark: SparkSession, model: RuleClassifier) -> DataFrame:
    """The model's rules with their counts, to join to the `rule_ids` of predictions."""
    rows = [tuple(v for key, v in rule.items() if key != "conditions") for rule in rule_records(model)]
    return spark.createDataFrame(rows, _RULES_SCHEMA)


def _labelled(
    frame: DataFrame, label: str, ignore: str | Sequence[str], options: dict[str, Any]
) -> LabelledTable:
    ignored = [ignore] if isinstance(ignore, str) else ignore
    return label_table(frame, cells_of(frame), label, ignored, *settings_of(options, TrainSettings))
