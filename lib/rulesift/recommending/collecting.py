"""Bringing a rule set to the driver, with its items as codes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from rulesift.engine.batches import from_cell, list_column, to_cell
from rulesift.engine.transfer import collect_arrow, map_batches
from rulesift.errors import LimitError
from rulesift.recommending.settings import MAX_RULES
from rulesift.recommending.tree import ItemLists, RuleSet, offsets_of

_SIDES = ["antecedent", "consequent"]


def collect_rules(rules: DataFrame, way_out: str) -> RuleSet:
    """`way_out` tells a user with too many rules what to do."""
    sides = [F.col(side).cast("array<string>").alias(side) for side in _SIDES]
    rules = rules.select(*sides, *(name for name in rules.columns if name not in _SIDES))
    if (n_rules := rules.count()) > MAX_RULES:
        raise LimitError(
            f"There are {n_rules:,} rules, and a worker's index holds at most {MAX_RULES:,}. {way_out}"
        )
    # At most MAX_RULES rules. As codes, they take a fraction of the room that their names would.
    cells = collect_arrow(map_batches(rules, _as_cells, "rules binary"))["rules"]
    batches = [batch for cell in cells for batch in from_cell(cell).to_batches()]
    nothing = pa.RecordBatch.from_pylist([], to_arrow_schema(rules.schema))
    return rule_set(batches or [dictionary_encoded(nothing)])


def dictionary_encoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The same rules, with both sides dictionary-encoded."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    for side in _SIDES:
        lists = ItemLists.of(batch[side])
        columns[side] = list_column(lists.offsets, pa.DictionaryArray.from_arrays(lists.codes, lists.names))
    return pa.RecordBatch.from_pydict(columns)


def rule_set(batches: Sequence[pa.RecordBatch]) -> RuleSet:
    """Join batches from `dictionary_encoded` under one list of names."""
    names = pa.concat_arrays([batch[side].values.dictionary for batch in batches for side in _SIDES])
    names = names.unique().drop_null().sort()
    antecedents, consequents = (_joined([batch[side] for batch in batches], names) for side in _SIDES)
    details = pa.concat_tables(pa.Table.from_batches([batch]).drop_columns(_SIDES) for batch in batches)
    return RuleSet(antecedents, consequents, details)


def _joined(parts: Sequence[pa.ListArray], names: pa.Array) -> ItemLists:
    offsets = offsets_of(np.concatenate([part.value_lengths() for part in parts]))
    items = pa.chunked_array([part.values for part in parts]).unify_dictionaries().combine_chunks()
    return ItemLists(items.dictionary, offsets, np.array(items.indices, np.int32)).within(names)


def _as_cells(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in map(dictionary_encoded, batches):
        yield pa.RecordBatch.from_pydict({"rules": [to_cell(pa.Table.from_batches([batch]))]})
