"""Tables of itemsets and rules, by their items' codes and by their names."""

from collections.abc import Mapping
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StringType, StructField, StructType

from rulesift.engine.batches import ArrowRows, with_columns
from rulesift.engine.rows import Rows, with_metadata
from rulesift.log.labels import Labels
from rulesift.measures.catalogue import built_in
from rulesift.reading.values.spelling import Spelling
from rulesift.results.rule_columns import RULE_COLUMNS

# Each column of items, and the one that has their codes where it shows their names.
RULE_CODES = {"antecedent": "antecedent_codes", "consequent": "consequent_codes"}
ITEMSET_CODES = {"items": "item_codes"}
# In the metadata of `antecedent`, so that a bare frame of rules still says how its items were spelt.
_OVERLOOKED = "rulesift.overlooked"
# The columns of a result's tables, but for the measures and those that start with `n_`.
_TAKEN = {
    *[
        "items",
        "item_codes",
        "count",
        "code",
        "name",
        "baskets",
        "n",
        "direction",
        "min_count",
        "min_count_longer",
        "max_length",
        "is_too_small",
    ],
    *RULE_CODES.values(),
    *RULE_COLUMNS.names,
}


def free_name(column: str) -> str:
    """The name that a user's column of groups or categories has in a result's tables."""
    name = column.lower()
    is_taken = name in _TAKEN or name.startswith(("_", "n_", "rest_")) or built_in(name)
    return f"by_{column}" if is_taken else column


def with_names(rows: Rows, labels: Labels | None, codes: Mapping[str, str] = RULE_CODES) -> Rows:
    """With names in the columns of items. The codes move to columns at the end, in the names' order."""
    if labels is None:
        return rows
    added = [StructField(name, ArrayType(StringType())) for name in codes.values()]
    return rows.map(
        partial(map, partial(named, labels=labels, codes=codes)), StructType([*rows.schema, *added])
    )


def named(rows: ArrowRows, labels: Labels | None, codes: Mapping[str, str] = RULE_CODES) -> ArrowRows:
    """The same, for rows that are at hand."""
    for name, codes_name in codes.items() if labels else ():
        assert labels is not None
        lists = rows[name].combine_chunks() if isinstance(rows, pa.Table) else rows[name]
        rows = with_columns(rows, dict(zip((name, codes_name), labels.shown_lists(lists), strict=True)))
    return rows


def with_codes(rules: DataFrame) -> DataFrame:
    """The reverse, for rules: sorted codes on both sides."""
    if not has_codes(rules):
        return rules
    return rules.withColumns({side: F.array_sort(codes) for side, codes in RULE_CODES.items()}).drop(
        *RULE_CODES.values()
    )


def has_codes(rules: DataFrame) -> bool:
    return set(RULE_CODES.values()) <= set(rules.columns)


def with_spelling(rules: DataFrame, spelling: Spelling) -> DataFrame:
    return with_metadata(rules, "antecedent", {_OVERLOOKED: spelling.overlooked})


def spelling_of(rules: DataFrame) -> Spelling:
    metadata = rules.schema["antecedent"].metadata or {}
    return Spelling.of(metadata[_OVERLOOKED]) if _OVERLOOKED in metadata else Spelling()


def rule_id(antecedent: Column, consequent: Column) -> Column:
    """What `rule_ids` gives, in Spark."""
    hashed = F.xxhash64(F.size(antecedent), antecedent, consequent)
    # Not `lower` of `hex`: Spark 4 takes seconds to load its tables of letter case.
    return F.format_string("r%016x", hashed)
