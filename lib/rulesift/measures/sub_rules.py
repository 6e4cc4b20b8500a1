"""The best confidence among the rules with the same consequent and a proper subset of the antecedent."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from rulesift.engine.transfer import map_batches
from rulesift.errors import InputError

SUB_RULE_CONFIDENCE = "_rulesift_sub_rule_confidence"
_RULE = "_rulesift_rule"
_NONE = -1.0
# A node of a trie maps each next item to its node, and None to the confidence of the rule that ends there.
_Node = dict[str | None, Any]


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
