"""Predicting on a DataFrame. Only the columns that rules test go to Python."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.classify.cells import Cells
from rulesift.classify.features import Feature
from rulesift.classify.model import RuleClassifier
from rulesift.engine.transfer import list_column
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.columns import listed, loosely
from rulesift.reading.values.numbers import require_numbers

_VERDICT = "_rulesift_verdict"


def with_predictions(
    frame: DataFrame, cells: Mapping[str, Cells], model: RuleClassifier, *, with_shares: bool = False
) -> tuple[DataFrame, dict[str, Column]]:
    """The frame with a working column, and the outputs by name, which `add_outputs` puts in its place."""
    found = _find_features(cells, model)
    arguments = [_argument(model.features[at], found[at]).alias(f"c{at}") for at in model.used_columns]
    shares = [f"share{label}" for label in range(len(model.classes) * with_shares)]
    fields = ["label int", "score double", "rule_ids string", *(f"{name} double" for name in shares)]

    def decide(batch: pd.DataFrame) -> pd.DataFrame:
        return _decide_batch(model, with_shares, batch)

    # The constant gives a model without rules a batch to count.
    decided = F.pandas_udf(decide, ", ".join(fields))(F.struct(*arguments, F.lit(0)))  # type: ignore[call-overload]
    verdict = F.col(_VERDICT)
    by_default = verdict["rule_ids"] == ""
    no_rules = F.array().cast("array<string>")
    outputs = {
        "prediction": F.array(*map(F.lit, model.classes))[verdict["label"]].cast(model.label_type),
        "score": verdict["score"],
        "rule_ids": F.when(by_default, no_rules).otherwise(F.split(verdict["rule_ids"], " ")),
        "by_default": by_default,
    }
    if with_shares:
        outputs["shares"] = F.array(*(verdict[name] for name in shares))
    return frame.withColumn(_VERDICT, decided), outputs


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
    return working.select("*", *(output.alias(name) for name, output in outputs.items())).drop(_VERDICT)


def _find_features(cells: Mapping[str, Cells], model: RuleClassifier) -> list[Cells]:
    by_loose_name = {loosely(name): found for name, found in cells.items()}
    names = [feature.name for feature in model.features]
    # Two features that differ only in case or spaces cannot stand in for each other.
    loose_names = [loosely(name) for name in names]
    lacking = [
        name
        for name, loose in zip(names, loose_names, strict=True)
        if name not in cells and (loose not in by_loose_name or loose_names.count(loose) > 1)
    ]
    if lacking:
        raise InputError(
            f"The model was trained with the column{'s' * (len(lacking) > 1)} "
            f"{listed([repr(name) for name in lacking])}, which the table lacks. Add what is missing, empty "
            f"if need be, or train again with --ignore. The table has: {listed(list(cells))}."
        )
    return [cells[name] if name in cells else by_loose_name[loosely(name)] for name in names]


def _argument(feature: Feature, cells: Cells) -> Column:
    if feature.is_number and cells.is_number:
        return cells.as_number()
    if cells.is_category or (cells.is_single_value and not feature.is_number):
        return cells.as_text()
    raise InputError(
        f"The column '{feature.name}' is of type {cells.kind.simpleString()}, but the model was trained on "
        f"{'numbers' if feature.is_number else 'categories'} there. Convert it first."
    )


def _decide_batch(model: RuleClassifier, with_shares: bool, batch: pd.DataFrame) -> pd.DataFrame:
    cells = {at: _as_arrow(model.features[at], batch[f"c{at}"]) for at in model.used_columns}
    pieces = map(partial(_decide_piece, model, with_shares), model.encode(cells, len(batch)))
    return pd.concat(pieces, ignore_index=True)


def _as_arrow(feature: Feature, cells: pd.Series) -> pa.ChunkedArray:
    if cells.dtype.kind == "f":
        return pa.chunked_array([cells.to_numpy()])
    text = pa.array(cells.to_numpy(object), pa.string(), from_pandas=True)
    if not feature.is_number:
        return pa.chunked_array([text])
    way_out = "The model was trained on numbers there: correct the cell, or leave it empty."
    return pa.chunked_array([require_numbers(text, None, feature.name, way_out)])


def _decide_piece(model: RuleClassifier, with_shares: bool, codes: NDArray) -> pd.DataFrame:
    verdicts = model.vote.decide(codes)
    starts, rules = model.vote.reasons(verdicts)
    # Joined, as a list for each row would pass through Python objects one element at a time.
    rule_ids = pc.binary_join(list_column(starts, pa.array(model.rule_ids, pa.string()).take(rules)), " ")
    winners = verdicts.labels, np.arange(codes.shape[1])
    columns = {
        "label": verdicts.labels.astype(np.int32),
        "score": verdicts.scores[winners],
        "rule_ids": rule_ids.to_numpy(zero_copy_only=False),
    }
    if with_shares:
        shares = verdicts.scores.copy()
        shares[winners] += shares.sum(axis=0) == 0
        columns |= {f"share{label}": of_class for label, of_class in enumerate(shares / shares.sum(axis=0))}
    return pd.DataFrame(columns)
