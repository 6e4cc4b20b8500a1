"""Adding measure columns to rules that carry the four counts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DoubleType, NumericType, StructField, StructType

from rulesift.engine.batches import Batches
from rulesift.engine.rows import SparkRows
from rulesift.engine.transfer import map_batches
from rulesift.errors import InputError
from rulesift.measures.catalogue import built_in, resolve_measures
from rulesift.measures.counts import COUNT_COLUMNS, Counts, Floats, Parameters
from rulesift.measures.definition import Measure
from rulesift.measures.distinct import distinct_rows

SUB_RULE_CONFIDENCE = "_rulesift_sub_rule_confidence"
_RULE = "_rulesift_rule"
_NONE = -1.0
# A node of a trie maps each next item to its node, and None to the confidence of the rule that ends there.
_Node = dict[str | None, Any]
# Column metadata that lets a later process rank by a user's measure without its code.
LOWER_IS_BETTER = "rulesift.lower_is_better"
_SCORES, _SUPPORT = "_rulesift_scores", "_rulesift_support"


def with_sub_rule_confidence(rules: DataFrame, by: str | None = None) -> DataFrame:
    """Add that confidence as a column, null where the set, or its group in the column `by`, has no such rule.

    A rule meets, under each of its items, the rules whose antecedent starts with that item. They are held
    in a trie, so a long antecedent costs the sub-rules that exist and not all its subsets.
    """
    types = {field.name.lower(): field.dataType for field in rules.schema}
    if not all(isinstance(types.get(side), ArrayType) for side in ("antecedent", "consequent")):
        raise InputError(
            "improvement, boost and LIC compare rules with one another, so they need the array columns "
            "antecedent and consequent. Add those, or leave these measures out."
        )
    right = "array_sort(cast(consequent as array<string>))"
    if by is not None:
        right = f"concat(array({by}), {right})"
    sides = f"array_sort(cast(antecedent as array<string>)) x, {right} y"
    keyed = rules.withColumn(_RULE, F.expr(f"struct({sides})"))
    confidence = "try_divide(double(n_both), double(n_antecedent)) confidence"
    visits = (
        keyed.selectExpr(_RULE, confidence, f"posexplode({_RULE}.x) as (start, item)")
        .repartition(f"{_RULE}.y", "item")
        .sortWithinPartitions(f"{_RULE}.y", "item", F.size(f"{_RULE}.x"))
    )
    found = map_batches(
        visits, _search, f"{_RULE} {visits.schema[_RULE].dataType.simpleString()}, best double"
    )
    best = found.groupBy(_RULE).agg(F.max("best").alias(SUB_RULE_CONFIDENCE))
    return keyed.join(best, _RULE, "left").drop(_RULE)


def _search(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    group = None
    trie: _Node = {}
    for batch in batches:
        columns = (*batch[_RULE].flatten(), batch["start"], batch["confidence"])
        found = []
        for x, y, start, confidence in zip(*(column.to_pylist() for column in columns), strict=True):
            if group != (y, x[start]):
                group, trie = (y, x[start]), {}
            best = _best_within(trie, x, start + 1, len(x) - 2)
            found.append(None if best == _NONE else best)
            if start == 0 and confidence is not None:
                node = trie
                for item in x[1:]:
                    node = node.setdefault(item, {})
                node[None] = max(confidence, node.get(None, _NONE))
        yield pa.RecordBatch.from_pydict({_RULE: batch[_RULE], "best": pa.array(found, pa.float64())})


def _best_within(node: _Node, items: list[str], start: int, room: int) -> float:
    """The best rule at or below a node that adds at most `room` of items[start:]."""
    if room < 0:
        return _NONE
    best = node.get(None, _NONE)
    for at in range(start, len(items)):
        if items[at] in node:
            best = max(best, _best_within(node[items[at]], items, at + 1, room - 1))
    return best


def add_measures(
    rules: DataFrame,
    measures: str | Iterable[str] | None = None,
    *,
    min_support: float = Parameters.min_support,
    min_confidence: float = Parameters.min_confidence,
    level: float = Parameters.level,
) -> DataFrame:
    """Append one double per measure to rules with `n`, `n_antecedent`, `n_consequent` and `n_both`.

    `measures` are names or aliases from docs/measures.md, by default the 40 and any that are registered.
    A column that has a measure's name is replaced. 0/0 is null, and x/0 is infinite.
    `min_support` and `min_confidence` are the mining thresholds, for std_lift; `level` is for hyper_lift.
    """
    return _with_scores(rules, resolve_measures(measures), Parameters(min_support, min_confidence, level))


def add_measures_by_group(
    rules: DataFrame, measures: Iterable[str], by: str, supports: Mapping[str, float], min_confidence: float
) -> DataFrame:
    """A rule is compared with those of its group, in the column `by`. Each group has its own support."""
    chosen = resolve_measures(measures)
    if any(measure.needs == "parameters" for measure in chosen.values()):
        own = rules.sparkSession.createDataFrame(list(supports.items()), f"{by} string, {_SUPPORT} double")
        rules = rules.join(F.broadcast(own), by)
    return _with_scores(rules, chosen, Parameters(min_confidence=min_confidence), by)


def _with_scores(
    rules: DataFrame, chosen: dict[str, Measure], parameters: Parameters, by: str | None = None
) -> DataFrame:
    _check_counts(rules)
    inputs = list(COUNT_COLUMNS)
    needs_sub_rules = any(measure.needs == "sub-rules" for measure in chosen.values())
    replaced = [name for name in rules.columns if name.lower() in map(str.lower, chosen)]
    fields = [
        StructField(
            name, DoubleType(), metadata={} if built_in(name) else {LOWER_IS_BETTER: each.lower_is_better}
        )
        for name, each in chosen.items()
    ]
    rows = SparkRows.of(rules)
    if rows.steps and not needs_sub_rules and not replaced:
        return rows.map(
            partial(_scored_batches, chosen, parameters), StructType([*rules.schema, *fields])
        ).frame()
    if needs_sub_rules:
        rules = with_sub_rule_confidence(rules, by)
        inputs.append(SUB_RULE_CONFIDENCE)
    has_own_supports = _SUPPORT in rules.columns
    if has_own_supports:
        inputs.append(_SUPPORT)

    def score(*columns: pd.Series) -> pd.DataFrame:
        scoring = _score_by_support if has_own_supports else score_rows
        values = scoring(np.column_stack(columns), list(chosen.values()), parameters)
        return pd.DataFrame(values.T, columns=list(chosen), copy=False)

    schema = StructType([StructField(name, DoubleType()) for name in chosen])
    scores = F.pandas_udf(score, schema)(*(F.expr(f"double({name})") for name in inputs))  # type: ignore[call-overload]
    scored = (
        rules.withColumn(_SCORES, scores)
        .drop(*replaced)
        .select("*", f"{_SCORES}.*")
        .drop(_SCORES, _SUPPORT, SUB_RULE_CONFIDENCE)
    )
    for field in fields:
        if field.metadata:
            scored = scored.withMetadata(field.name, field.metadata)
    return scored


def _scored_batches(
    chosen: dict[str, Measure], parameters: Parameters, batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        counts = np.stack([batch[name] for name in COUNT_COLUMNS], axis=1, dtype=np.float64)
        values = score_rows(counts, list(chosen.values()), parameters)
        columns = [pa.array(row, from_pandas=True) for row in values]
        yield pa.record_batch([*batch.columns, *columns], [*batch.schema.names, *chosen])


def score_rows(rows: Floats, measures: Sequence[Measure], parameters: Parameters) -> Floats:
    """One row of values per measure, from rows that start with the four counts. A missing count gives NaN."""
    tables, places = distinct_rows(rows)
    missing = np.isnan(tables[:, :4]).any(axis=1)
    tables[missing] = 1
    counts = Counts(*tables.T, parameters=parameters)  # type: ignore[misc]
    cells = np.array([counts.a, counts.b, counts.c, counts.d])
    impossible = ~((cells >= 0) & (cells == np.rint(cells))).all(axis=0) | (counts.n > 2**53)
    if impossible.any():
        found = ", ".join(map("{}={:.15g}".format, COUNT_COLUMNS, tables[impossible][0]))
        raise InputError(
            f"No set of baskets gives {found}. The four columns are whole counts of baskets, not shares."
        )
    values = np.array([measure(counts) for measure in measures], np.float64)
    values[:, missing] = np.nan
    return values.take(places, axis=1)


def _score_by_support(rows: Floats, measures: Sequence[Measure], parameters: Parameters) -> Floats:
    """The last column is each row's minimum support."""
    values = np.empty((len(measures), len(rows)))
    for support in np.unique(rows[:, -1]):
        own = rows[:, -1] == support
        values[:, own] = score_rows(rows[own, :-1], measures, replace(parameters, min_support=support))
    return values


def _check_counts(rules: DataFrame) -> None:
    types = {field.name.lower(): field.dataType for field in rules.schema}
    for name in COUNT_COLUMNS:
        if not isinstance(types.get(name), NumericType):
            found = f"is of type {types[name].simpleString()}" if name in types else "is missing"
            raise InputError(
                f"Measures need the numeric columns {', '.join(COUNT_COLUMNS)}, but '{name}' {found}. "
                "Rename or cast your counts."
            )
