"""Predicting on a DataFrame. Only the columns that rules test go to Python."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.model import RuleClassifier
from rulesift.classify.rules import MISSING, UNSEEN
from rulesift.engine.rows import SparkRows, in_chunks
from rulesift.engine.transfer import collect_arrow, list_column
from rulesift.errors import InputError
from rulesift.labelled.features import Kind, TableColumn
from rulesift.progress import log
from rulesift.reading.columns import listed, loosely
from rulesift.reading.values.numbers import require_numbers

_DECISION = "_rulesift_decision"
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
    found = _find_features(columns, model)
    arguments = [_argument(model.features[at], found[at]).alias(f"c{at}") for at in model.used_columns]
    shares = [f"share{label}" for label in range(len(model.classes))]
    fields = ["label int", "score double", "rule_ids string", *(f"{name} double" for name in shares)]

    def decide(batch: pd.DataFrame) -> pd.DataFrame:
        return _decide_batch(model, batch)

    # The constant gives a model without rules a batch to count.
    decided = F.pandas_udf(decide, ", ".join(fields))(F.struct(*arguments, F.lit(0)))  # type: ignore[call-overload]
    decision = F.col(_DECISION)
    by_default = decision["rule_ids"] == ""
    no_rules = F.array().cast("array<string>")
    outputs = {
        "prediction": F.array(*map(F.lit, model.classes))[decision["label"]].cast(model.label_type),
        "score": decision["score"],
        "rule_ids": F.when(by_default, no_rules).otherwise(F.split(decision["rule_ids"], " ")),
        "by_default": by_default,
    }
    outputs |= {name: decision[share] for name, share in zip(probability_columns(model), shares, strict=True)}
    return frame.withColumn(_DECISION, decided), outputs


def probability_columns(model: RuleClassifier) -> list[str]:
    """Spark does not tell names apart by letter case, and table formats refuse some characters."""
    names: dict[str, str] = {}
    for each in model.classes:
        name = stem = "probability_" + re.sub(r"[\s,;{}()=.`]", "_", each)
        for number in count(2):
            if name.lower() not in names:
                break
            name = f"{stem}_{number}"
        names[name.lower()] = name
    return list(names.values())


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


def _find_features(columns: Mapping[str, TableColumn], model: RuleClassifier) -> list[TableColumn]:
    by_loose_name = {loosely(name): found for name, found in columns.items()}
    names = [feature.name for feature in model.features]
    # Two features that differ only in case or spaces cannot stand in for each other.
    loose_names = [loosely(name) for name in names]
    lacking = [
        name
        for name, loose in zip(names, loose_names, strict=True)
        if name not in columns and (loose not in by_loose_name or loose_names.count(loose) > 1)
    ]
    if lacking:
        raise InputError(
            f"The model was trained with the {'columns' if len(lacking) > 1 else 'column'} "
            f"{listed([repr(name) for name in lacking])}, which the table lacks. Add what is missing, empty "
            f"if need be, or train again with --ignore. The table has: {listed(list(columns))}."
        )
    return [columns[name] if name in columns else by_loose_name[loosely(name)] for name in names]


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
    cells = {at: _as_arrow(model.features[at], batch[f"c{at}"]) for at in model.used_columns}
    pieces = map(partial(_decide_piece, model), model.encode(cells, len(batch)))
    return pd.concat(pieces, ignore_index=True)


def _as_arrow(feature: BinnedFeature, cells: pd.Series) -> pa.ChunkedArray:
    if cells.dtype.kind == "f":
        return pa.chunked_array([cells.to_numpy()])
    text = pa.array(cells.to_numpy(object), pa.string(), from_pandas=True)
    if not feature.is_number:
        return pa.chunked_array([text])
    way_out = "The model was trained on numbers there: correct the cell, or leave it empty."
    return pa.chunked_array([require_numbers(text, None, feature.name, way_out)])


def _decide_piece(model: RuleClassifier, codes: NDArray) -> pd.DataFrame:
    decisions = model.vote.decide(codes)
    starts, rules = model.vote.reasons(decisions)
    # Joined, as a list for each row would pass through Python objects one element at a time.
    rule_ids = pc.binary_join(list_column(starts, pa.array(model.rule_ids, pa.string()).take(rules)), " ")
    winners = decisions.labels, np.arange(codes.shape[1])
    columns = {
        "label": decisions.labels.astype(np.int32),
        "score": decisions.scores[winners],
        "rule_ids": rule_ids.to_numpy(zero_copy_only=False),
    }
    columns |= {f"share{label}": of_class for label, of_class in enumerate(decisions.probabilities())}
    return pd.DataFrame(columns)
