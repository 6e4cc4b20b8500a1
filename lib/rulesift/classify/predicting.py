"""Predicting on a DataFrame. Only the columns that rules test go to Python."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.drift import Coverage, check_coverage, most_missing, most_unseen
from rulesift.classify.model import RuleClassifier
from rulesift.classify.outputs import (
    as_feature,
    find_features,
    label_type_of,
    outputs_of,
    probability_columns,
)
from rulesift.engine.batches import Batches
from rulesift.engine.parts import Parts, Total
from rulesift.engine.quoting import position_among
from rulesift.engine.rows import SparkRows, in_chunks
from rulesift.errors import InputError
from rulesift.labelled.features import NUMBER_TEXT, Kind, TableColumn, columns_of
from rulesift.progress import log
from rulesift.reading.tables import TypedTable

_DECISION = "_rulesift_decision"
_REASONS = T.ArrayType(T.StructType().add("rule_id", T.StringType()).add("part", T.DoubleType()))


def with_predictions(
    frame: DataFrame, columns: Mapping[str, TableColumn], model: RuleClassifier
) -> tuple[DataFrame, dict[str, Column]]:
    """The frame with a working column, and the outputs by name, which `add_outputs` puts in its place."""
    arguments = [
        _argument(model.features[at], found).alias(f"c{at}")
        for at, found in _find_features(columns, model).items()
    ]
    shares = probability_columns(model)
    fields = ["prediction string", "score double", "rule_ids array<string>", "by_default boolean"]
    fields += [
        *(f"share{at} double" for at in range(len(shares))),
        "ids array<string>",
        "parts array<double>",
    ]

    def decide(batch: pd.DataFrame) -> pd.DataFrame:
        return _decide_batch(replace(model, label_type="string"), batch)

    # The constant gives a model without rules a batch to count.
    decided = F.pandas_udf(decide, ", ".join(fields))(F.struct(*arguments, F.lit(0)))  # type: ignore[call-overload]
    decision = F.col(_DECISION)
    outputs = {name: decision[name] for name in ("prediction", "score", "rule_ids", "by_default")}
    outputs["prediction"] = outputs["prediction"].cast(model.label_type)
    outputs |= {name: decision[f"share{at}"] for at, name in enumerate(shares)}
    outputs["reasons"] = F.arrays_zip(decision["ids"].alias("rule_id"), decision["parts"].alias("part")).cast(
        _REASONS
    )
    return frame.withColumn(_DECISION, decided), outputs


def predicted_in_tasks(table: TypedTable, model: RuleClassifier) -> DataFrame | None:
    """The same where the tasks read the rows themselves, so that none goes through the JVM. Else None."""
    columns, shares = columns_of(table.frame), probability_columns(model)
    found = _find_features(columns, model)
    types = {
        "prediction": from_arrow_type(label_type_of(model)),
        "score": T.DoubleType(),
        "rule_ids": T.ArrayType(T.StringType()),
    }
    types |= {"by_default": T.BooleanType(), **dict.fromkeys(shares, T.DoubleType()), "reasons": _REASONS}
    needs_spark = any(
        not isinstance(
            each.data_type,
            T.IntegralType | T.DoubleType | T.FloatType if model.features[at].is_number else T.StringType,
        )
        for at, each in found.items()
    )
    clashes = set(map(str.lower, columns)) & set(map(str.lower, types))
    if (
        not table.rows.steps
        or needs_spark
        or clashes
        or types["prediction"].simpleString() != model.label_type
    ):
        return None
    places = {name: at for at, name in enumerate(columns)}
    kept = [name for name in columns if name not in table.ignored]

    def predict(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            outputs = outputs_of(
                model, {at: batch.column(places[each.name]) for at, each in found.items()}, len(batch)
            )
            yield from pa.table(
                [*(batch.column(places[name]) for name in kept), *outputs.columns], [*kept, *types]
            ).to_batches()

    return table.rows.map(predict, {name: columns[name].data_type for name in kept} | types).frame()


def refuse_drift(frame: DataFrame, columns: Mapping[str, TableColumn], model: RuleClassifier) -> None:
    """Check the columns that rules test. A stream cannot be looked through beforehand."""
    found = _find_features(columns, model)
    if not found or frame.isStreaming:
        return
    features = {f"c{at}": model.features[at] for at in found}
    cells = frame.select([_argument(model.features[at], each).alias(f"c{at}") for at, each in found.items()])
    # Spark counts the cells that plainly fit, and only a column with too few of them goes to Python. One row.
    ((n_rows, *n_fitting),) = cells.select(
        F.count("*"),
        *(F.count_if(_plainly_fits(each, cells.schema[name])) for name, each in features.items()),
    ).collect()
    doubtful = {
        name: each
        for (name, each), n in zip(features.items(), n_fitting, strict=True)
        if n_rows - n > n_rows * min(most_missing(each), 1 if each.is_number else most_unseen(each))
    }
    if doubtful:
        _check_columns(SparkRows.of(cells.select(*doubtful)), doubtful)


def refuse_drift_in_tasks(table: TypedTable, model: RuleClassifier) -> None:
    """The same for a table that `predicted_in_tasks` takes."""
    fields = dict(zip(table.frame.columns, table.rows.schema.names, strict=True))
    features = {fields[name]: model.features[at] for at, name in find_features(list(fields), model).items()}
    if features:
        _check_columns(table.rows.select(list(features)), features)


def add_outputs(working: DataFrame, outputs: Mapping[str, Column]) -> DataFrame:
    """An input column with the name of an output stays, as input_NAME."""
    taken = {name.lower() for name in [*working.columns, *outputs]}
    for name in working.columns:
        if name.lower() in map(str.lower, outputs):
            kept = f"input_{name}"
            while kept.lower() in taken:
                kept = f"input_{kept}"
            log.warning("The input's column '%s' is now '%s', as an output has its name.", name, kept)
            working = working.withColumnRenamed(name, kept)
    return working.select("*", *(output.alias(name) for name, output in outputs.items())).drop(_DECISION)


def _find_features(columns: Mapping[str, TableColumn], model: RuleClassifier) -> dict[int, TableColumn]:
    return {at: columns[name] for at, name in find_features(list(columns), model).items()}


def _plainly_fits(feature: BinnedFeature, field: T.StructField) -> Column:
    cells = F.col(field.name)
    if not feature.is_number:
        return position_among(feature.categories, cells) >= 0
    return cells.rlike(NUMBER_TEXT) if isinstance(field.dataType, T.StringType) else ~F.isnan(cells)


def _check_columns(rows: SparkRows, features: Mapping[str, BinnedFeature]) -> None:
    coverages = Parts(rows, in_chunks).totals(
        *(Total(partial(_coverage_of, *each)) for each in features.items())
    )
    for feature, coverage in zip(features.values(), coverages, strict=True):
        check_coverage(feature, coverage)


def _coverage_of(name: str, feature: BinnedFeature, rows: pa.Table) -> Coverage:
    return Coverage.of(feature, as_feature(feature, rows[name].combine_chunks()))


def _argument(feature: BinnedFeature, found: TableColumn) -> Column:
    if feature.is_number and found.kind is Kind.NUMBER:
        return found.as_numbers()
    if found.kind is Kind.CATEGORY or (found.is_single_value and not feature.is_number):
        return found.as_text()
    raise InputError(
        f"The column '{feature.name}' is of type {found.data_type.simpleString()}, but the model was "
        f"trained on {'numbers' if feature.is_number else 'categories'} there. Convert it first."
    )


def _decide_batch(model: RuleClassifier, batch: pd.DataFrame) -> pd.DataFrame:
    cells = {at: batch[f"c{at}"] for at in model.used_columns}
    typed = {
        at: pa.array(own.to_numpy())
        if own.dtype.kind == "f"
        else pa.array(own.to_numpy(object), pa.string(), from_pandas=True)
        for at, own in cells.items()
    }
    *outputs, reasons = (each.combine_chunks() for each in outputs_of(model, typed, len(batch)).columns)
    outputs += [pa.ListArray.from_arrays(reasons.offsets, each) for each in reasons.values.flatten()]
    # By position, as their names are no text.
    return pd.DataFrame(dict(enumerate(each.to_pandas() for each in outputs)))
