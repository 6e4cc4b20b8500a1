"""The classifier: `train`, `predict` and `cross_validate`."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.api.labelled import FiguresResult, read_features
from rulesift.api.recording import recording
from rulesift.api.result import METRICS, REPORT, Result, TableResult
from rulesift.classify.class_weights import deciding_as_asked
from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import (
    MODEL_FILE,
    influence,
    load_classifier,
    model_from_json,
    model_to_json,
    rule_records,
)
from rulesift.classify.predicting import (
    add_outputs,
    predicted_in_tasks,
    refuse_drift,
    refuse_drift_in_tasks,
    with_predictions,
)
from rulesift.classify.settings import PredictSettings, TrainSettings
from rulesift.classify.training import TrainingTable, training_table
from rulesift.engine.sessions.facts import is_spark_frame
from rulesift.engine.sessions.starting import session_for
from rulesift.evaluation.cross_validation import run_folds
from rulesift.evaluation.settings import ResamplingSettings, ValidationSettings
from rulesift.evaluation.trainer import train_and_assess
from rulesift.labelled.features import columns_of
from rulesift.labelled.settings import LabelSettings
from rulesift.progress import stage
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.opening import Input
from rulesift.reading.tables import load_table
from rulesift.records import Record
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.settings import Names, settings_of

ClassWeights = Names | Mapping[Any, float]

_RULES_SCHEMA = (
    "rule_id string, rule string, class string, strength double, n_antecedent long, n_both long, "
    "confidence double, cosine double, base_rate double, n_held_out long, held_out_confidence double"
)
_FOLDS_SCHEMA = (
    "repeat int, fold int, rows long, accuracy double, g_mean double, macro_f1 double, rules int, "
    "resampled_rows long"
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TrainedClassifier(RuleClassifier, Result):
    """A classifier with the record of its training. Printing it shows its rules."""

    record: Record = field(compare=False)
    # Its figures on the training rows. A model of the first release has none.
    metrics: dict[str, Any] = field(compare=False)
    stored: StoredResult | None = field(default=None, compare=False)

    @classmethod
    def opened(cls, stored: StoredResult) -> "TrainedClassifier":
        model = model_from_json(stored.read_text(MODEL_FILE), f"{stored}/{MODEL_FILE}")
        metrics = json.loads(stored.read_text(METRICS)) if stored.has(METRICS) else {}
        return cls(**vars(model), record=stored.record, metrics=metrics, stored=stored)

    @property
    def rules(self) -> list[dict[str, Any]]:
        """As in model.json, but with those that count most first."""
        return sorted(rule_records(self), key=influence, reverse=True)

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Writing the model and the report"):
            writer.write_text(MODEL_FILE, model_to_json(self))
            writer.write_json(METRICS, self.metrics)
            writer.write_text(REPORT, self.render())

    def render(self) -> str:
        # Bokeh takes a second to load, which `predict` need not wait for.
        from rulesift.report.classifier_report import render_training_report

        return render_training_report(self, self.metrics, self.record)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleClassifier) and _without_record(self) == _without_record(other)

    def __repr__(self) -> str:
        return str(self)


class Predictions(TableResult):
    """The input's columns, `prediction`, `score`, `rule_ids`, `by_default`, probabilities and `reasons`."""

    @classmethod
    def opened(cls, stored: StoredResult) -> "Predictions":
        return cls.of(stored.read_table(session_for(), "predictions"), stored.record, stored)

    @property
    def tallies(self) -> list[dict[str, Any]]:
        """For each predicted `class`: its `rows`, and how many got it `by_default`."""
        if "predictions" not in self.record:
            self.record["predictions"] = _tally(self)
        return self.record["predictions"]

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Predicting"):
            writer.write_table("predictions", self)
            # Counting what was written saves predicting again.
            tallies = _tally(writer.read_table(self.sparkSession, "predictions"))
        self.record["predictions"] = writer.record["predictions"] = tallies


class CrossValidation(FiguresResult):
    """A DataFrame with a row of figures for each fold. `.metrics` is what metrics.json holds."""

    # Trained on all rows, for the report. A stored result has its report already.
    _model: RuleClassifier

    @staticmethod
    def tabulate(spark: SparkSession, metrics: dict[str, Any]) -> DataFrame:
        rows = [tuple(fold.values()) for fold in metrics["folds"]]
        return spark.createDataFrame(rows, _FOLDS_SCHEMA)

    def render(self) -> str:
        from rulesift.report.classifier_report import render_validation_report

        return render_validation_report(self._model, self.metrics, self.record)


def train(
    frame: Input,
    label: str,
    *,
    ignore: Names = (),
    categorical: Names = (),
    keep: Names = (),
    preset: str = TrainSettings.preset,
    min_support: float | None = None,
    min_confidence: float | None = None,
    min_cosine: float | None = None,
    top_rules: int | None = None,
    max_rules: int | None = None,
    max_length: int = TrainSettings.max_length,
    threshold: float | None = None,
    class_weight: ClassWeights = (),
    oversample: str | None = None,
    neighbors: int | None = None,
    percent: float | None = None,
    seed: int = TrainSettings.seed,
    where: str | None = None,
    **reading: Any,
) -> TrainedClassifier:
    """Fit a classifier made of rules that people can read (IACD). A setting left at None is the preset's.

    Args:
        frame: A Spark, pandas, Polars or Arrow frame, a path, or `table:NAME`.
        label: The column to predict.
        ignore: Columns not to learn from.
        categorical: Numeric columns that hold category codes.
        keep: Columns to learn from though they look like identifiers, dates or noise.
        preset: `refined`, or `paper` for the paper's algorithm.
        min_support: The least share of all rows that a rule classifies correctly.
        min_confidence: The least share of a rule's rows that are of its class.
        min_cosine: The least cosine between a rule and its class.
        top_rules: How many matching rules vote: of each class, or for `paper` in all.
        max_rules: The most rules in the model. By default, the fewest that are nearly as good.
        max_length: The most conditions in a rule.
        threshold: Predict the rarer of two classes above this probability. By default, training chooses.
        class_weight: `none`, `balanced`, or a mapping from classes to factors for their probabilities.
        oversample: A method of `rulesift.oversample`, which rebalances the rows that are learnt from.
        neighbors: For that sampler, how many nearest rows to look at.
        percent: For that sampler, the amount.
        seed: One seed gives one model, whatever the order of the rows.
        where: A Spark SQL condition on the rows.
        **reading: Any other option of `rulesift.read_table`, such as `since` or `delimiter`.
    """
    kinds = LabelSettings, TrainSettings, ResamplingSettings, TableSettings
    labelling, settings, resampling, source = settings_of(locals(), reading, *kinds)
    with recording("train", session_for(frame), [frame], labelling, settings, resampling, source) as record:
        table = _read_labelled(frame, labelling.label, source, settings, record)
        with stage("Training"):
            model, metrics = train_and_assess(table, resampling.sampler_settings(settings.seed))
        record["settings"].update(model.settings.values())
        record.update({"rules": len(model.vote.rules), "left_out": model.left_out})
    return TrainedClassifier(**vars(model), record=record, metrics=metrics)


def predict(
    model: RuleClassifier | str | os.PathLike[str],
    frame: Input,
    *,
    threshold: float | None = None,
    class_weight: ClassWeights = (),
    allow_unseen: bool = False,
    ignore: Names = (),
    where: str | None = None,
    **reading: Any,
) -> Predictions:
    """Predict each row's class, and name the rules behind it. The rows are predicted when they are used.

    Args:
        model: The result of `train`, its folder, or a model.json.
        frame: A Spark, pandas, Polars or Arrow frame, a path, or `table:NAME`.
        threshold: As for `rulesift.train`, in place of the model's own.
        class_weight: Likewise.
        allow_unseen: Do not stop at a column with far more unseen or missing cells than in training.
        ignore: Columns to leave out of the result.
        where: A Spark SQL condition on the rows.
        **reading: Any other option of `rulesift.read_table`, such as `since` or `delimiter`.
    """
    settings, source = settings_of(locals(), reading, PredictSettings, TableSettings)
    classifier = _without_record(model) if isinstance(model, RuleClassifier) else load_classifier(model)
    classifier = deciding_as_asked(classifier, settings)
    spark = session_for(frame)
    with recording("predict", spark, [model, frame], settings, source) as record, stage("Reading the table"):
        # A Spark frame is not counted first: it may be a stream, or empty.
        rows, table = frame, None
        if not is_spark_frame(frame) or source != TableSettings():
            categories = [feature.name for feature in classifier.features if not feature.is_number]
            numbers = [feature.name for feature in classifier.features if feature.is_number]
            table = load_table(spark, frame, source, categories, numbers, in_tasks=True)
            rows, record["input"] = table.frame, table.record()
        if table is not None and (predicted := predicted_in_tasks(table, classifier)) is not None:
            if not settings.allow_unseen:
                refuse_drift_in_tasks(table, classifier)
        else:
            columns = columns_of(rows)
            if not settings.allow_unseen:
                refuse_drift(rows, columns, classifier)
            working, outputs = with_predictions(rows, columns, classifier)
            predicted = add_outputs(working.drop(*(table.ignored if table else [])), outputs)
    return Predictions.of(predicted, record)


def cross_validate(
    frame: Input,
    label: str,
    *,
    folds: int = ValidationSettings.folds,
    repeats: int = ValidationSettings.repeats,
    fold_by: str | None = None,
    fold_by_time: str | None = None,
    oversample: str | None = None,
    neighbors: int | None = None,
    percent: float | None = None,
    ignore: Names = (),
    categorical: Names = (),
    keep: Names = (),
    preset: str = TrainSettings.preset,
    min_support: float | None = None,
    min_confidence: float | None = None,
    min_cosine: float | None = None,
    top_rules: int | None = None,
    max_rules: int | None = None,
    max_length: int = TrainSettings.max_length,
    threshold: float | None = None,
    class_weight: ClassWeights = (),
    seed: int = TrainSettings.seed,
    where: str | None = None,
    **reading: Any,
) -> CrossValidation:
    """Estimate how well the classifier does on rows that it has not seen.

    The arguments that are not listed here are those of `rulesift.train`.

    Args:
        folds: The number of stratified folds.
        repeats: How many times the folds are dealt afresh.
        fold_by: A column such as a patient's id. Rows that share a value stay in one fold.
        fold_by_time: A column of dates or numbers. Each period is predicted from the rows before it.
    """
    kinds = LabelSettings, ValidationSettings, TrainSettings, TableSettings
    labelling, dealing, settings, source = settings_of(locals(), reading, *kinds)
    spark = session_for(frame)
    with recording("cross-validate", spark, [frame], labelling, dealing, settings, source) as record:
        table = _read_labelled(frame, labelling.label, source, settings, record)
        with stage("Running the folds"):
            validation = run_folds(table, dealing, source.time_format)
        record["settings"].update(validation.model.settings.values(), folds=validation.folds[-1].fold)
        record["left_out"] = validation.model.left_out
    result = CrossValidation.of_metrics(spark, validation.metrics(), record)
    result._model = validation.model
    return result


def class_rules(spark: SparkSession, model: RuleClassifier) -> DataFrame:
    """The model's rules with their counts, to join to the `rule_ids` of predictions."""
    rules = rule_records(model)
    rows = [tuple(value for key, value in rule.items() if key != "conditions") for rule in rules]
    return spark.createDataFrame(rows, _RULES_SCHEMA)


def _read_labelled(
    source: Input, label: str, reading: TableSettings, settings: TrainSettings, record: Record
) -> TrainingTable:
    with stage("Reading the table"):
        frame, settings = read_features(source, reading, settings, record, text_columns=settings.categorical)
        table = training_table(frame, label, settings)
    record["input"]["unlabelled_rows"] = table.labelled.n_unlabelled
    return table


def _without_record(model: RuleClassifier) -> RuleClassifier:
    """The model alone, which is all that a task needs."""
    return RuleClassifier(**{each.name: getattr(model, each.name) for each in fields(RuleClassifier)})


def _tally(predictions: DataFrame) -> list[dict[str, Any]]:
    by_class = predictions.groupBy(F.col("prediction").cast("string").alias("class")).agg(
        F.count("*").alias("rows"), F.sum(F.col("by_default").cast("int")).alias("by_default")
    )
    # A row for each class.
    return sorted((row.asDict() for row in by_class.collect()), key=lambda row: (-row["rows"], row["class"]))
