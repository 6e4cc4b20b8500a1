"""Predicting on a DataFrame. Only the columns that rules test go to Python."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.model import RuleClassifier
from rulesift.classify.outputs import find_features, label_type_of, outputs_of, probability_columns
from rulesift.classify.rules import MISSING, UNSEEN
from rulesift.engine.batches import Batches
from rulesift.engine.rows import SparkRows, in_chunks
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.labelled.features import Kind, TableColumn, columns_of
from rulesift.progress import log
from rulesift.reading.columns import listed
from rulesift.reading.tables import TypedTable

_DECISION = "_rulesift_decision"
_REASONS = T.ArrayType(T.StructType().add("rule_id", T.StringType()).add("part", T.DoubleType()))
# Most columns show a known category within this many rows, which saves a pass over the table.
_FIRST_ROWS = 1000
# Fewer new values than this may be all that a small batch holds by chance.
_UNSEEN_CELLS_REFUSED = 5


class _Coverage(NamedTuple):
    """How many of a column's cells hold categories that the model has seen."""

    n_seen: int
    n_unseen: int
    # The first few in order.
    examples: list[str]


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


def refuse_unseen_columns(
    frame: DataFrame, columns: Mapping[str, TableColumn], model: RuleClassifier
) -> None:
    """Stop at a column that rules test, if the model has seen none of its categories.

    A stream cannot be looked through beforehand, so it is not checked.
    """
    found = _find_features(columns, model)
    doubtful = {f"c{at}": at for at in model.used_columns if not model.features[at].is_number}
    if not doubtful or frame.isStreaming:
        return
    features = {field: model.features[at] for field, at in doubtful.items()}
    texts = frame.select(
        [_argument(features[field], found[at]).alias(field) for field, at in doubtful.items()]
    )
    # At most _FIRST_ROWS rows.
    first_rows = collect_arrow(texts.limit(_FIRST_ROWS))
    coverage = _coverage_of(features, first_rows)
    features = {field: feature for field, feature in features.items() if coverage[field].n_seen == 0}
    if features and first_rows.num_rows == _FIRST_ROWS:
        cover = partial(_coverage_of, features)
        coverage = (
            SparkRows.of(texts.select(*features)).fold(lambda rows: map(cover, in_chunks(rows)), _joined)
            or coverage
        )
    for field, feature in features.items():
        _check_coverage(feature, coverage[field])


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


def _coverage_of(features: Mapping[str, BinnedFeature], rows: pa.Table) -> dict[str, _Coverage]:
    coverage = {}
    for field, feature in features.items():
        codes = feature.encode(rows[field])
        unseen = rows[field].filter(pa.array(codes == UNSEEN))
        n_seen = int(np.count_nonzero(codes != MISSING)) - len(unseen)
        coverage[field] = _Coverage(n_seen, len(unseen), sorted(unseen.unique().to_pylist())[:3])
    return coverage


def _joined(some: dict[str, _Coverage], more: dict[str, _Coverage]) -> dict[str, _Coverage]:
    return {
        field: _Coverage(
            one.n_seen + more[field].n_seen,
            one.n_unseen + more[field].n_unseen,
            sorted({*one.examples, *more[field].examples})[:3],
        )
        for field, one in some.items()
    }


def _check_coverage(feature: BinnedFeature, coverage: _Coverage) -> None:
    if coverage.n_seen or not coverage.n_unseen:
        return
    known = listed([repr(name) for name in feature.categories], 5)
    examples = ", ".join(repr(text[:60]) for text in coverage.examples)
    finding = (
        f"The column '{feature.name}' holds only categories that the model has not seen, such as {examples}, "
        f"so no rule on it can match. The model knows {known}."
    )
    if coverage.n_unseen >= _UNSEEN_CELLS_REFUSED:
        raise InputError(f"{finding} Spell them as in training, train again, or give --allow-unseen.")
    log.warning("%s", finding)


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
