"""A recommender as tables. Opening one needs no Spark."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift import __version__
from rulesift.engine.batches import list_column
from rulesift.errors import InputError
from rulesift.log.block_kernels import Int64s
from rulesift.log.labels import Labels
from rulesift.reading.values.spelling import Matcher, Spelling
from rulesift.recommending.learned.inputs import Inputs, Matrix, for_kernels
from rulesift.recommending.learned.kernels import Sparse
from rulesift.recommending.learned.weighted import UNIT, WeightedRules
from rulesift.recommending.settings import POPULAR_ITEMS
from rulesift.records import InputFacts
from rulesift.results.opening import StoredResult

RECOMMENDER_FORMAT = 1
WEIGHTS, ITEMS, TOP_ITEMS = "weights", "items", "top_items"


@dataclass(frozen=True)
class Learned:
    """All that a job needs of a mined result. The items are the commonest first."""

    rules: WeightedRules
    # Each item's baskets.
    counts: Int64s
    # How the mined log was read.
    read: InputFacts
    facts: dict[str, Any]

    @classmethod
    def opened(cls, stored: StoredResult) -> "Learned":
        facts = stored.record.get("recommending", {})
        if not stored.has(WEIGHTS):
            raise InputError(
                f"{stored} holds no recommender. `rulesift recommend MINED`, with no INPUT, stores one."
            )
        if facts["format_version"] > RECOMMENDER_FORMAT:
            raise InputError(
                f"{stored} has recommender format {facts['format_version']}, which is newer than rulesift "
                f"{__version__} reads (up to {RECOMMENDER_FORMAT}). Upgrade rulesift."
            )
        items, read = stored.read_arrow(ITEMS).sort_by("rank"), stored.record["input"]
        codes, labels = (
            items["code"].combine_chunks(),
            Labels.in_table(items) if read.get("item_name") else None,
        )
        inputs, weights = _weights_in(stored.read_arrow(WEIGHTS), codes)
        matcher = Matcher.of(Spelling.recorded_in(read), codes, labels)
        is_offered, no_items = np.array(items["is_offered"]), np.zeros(0, np.int32)
        rules = WeightedRules(
            facts["top"], matcher, inputs, weights, is_offered, no_items, tuple(facts["history_weights"])
        )
        return cls(rules, items["baskets"].to_numpy(), read, facts)

    def offering(self, top: int, *, fill: bool) -> WeightedRules:
        popular = np.flatnonzero(self.rules.is_offered)[: POPULAR_ITEMS if fill else 0].astype(np.int32)
        return replace(self.rules, top=top, popular=popular)

    def tables(self) -> dict[str, pa.Table]:
        rules, n = self.rules, len(self.counts)
        indptr, indices, data = rules.weights
        labels, sources = rules.matcher.labels, np.arange(len(indptr) - 1).repeat(np.diff(indptr))
        names = labels.names if labels else rules.names
        each_alone = pa.record_batch(
            {"code": rules.names, "items": list_column(np.arange(n + 1), rules.names)}
        )
        top_items = [batch.drop_columns("because") for batch in rules.recommendations([each_alone])]
        return {
            WEIGHTS: pa.table(
                {
                    "antecedent": rules.input_codes.take(sources),
                    "item": rules.names.take(indices),
                    "weight": data / UNIT,
                }
            ),
            ITEMS: pa.table(
                {
                    "rank": np.arange(1, n + 1),
                    "code": rules.names,
                    "name": names,
                    "baskets": self.counts,
                    "is_offered": rules.is_offered,
                }
            ),
            TOP_ITEMS: pa.Table.from_batches(top_items),
        }


def _weights_in(table: pa.Table, codes: pa.Array) -> tuple[Inputs, Sparse]:
    """Antecedents of two items keep the order in which the table first has them."""
    lists = table["antecedent"].combine_chunks()
    members, starts = (
        np.asarray(pc.index_in(lists.flatten(), value_set=codes), np.int64),
        np.asarray(lists.offsets)[:-1],
    )
    sources, is_pair = members[starts], np.asarray(lists.value_lengths()) == 2
    pairs = pa.array(sources[is_pair] << 32 | members[starts[is_pair] + 1]).dictionary_encode()
    sources[is_pair] = len(codes) + np.asarray(pairs.indices)
    inputs = Inputs(codes, np.column_stack(np.divmod(np.asarray(pairs.dictionary), 1 << 32)))
    places = sources, np.asarray(pc.index_in(table["item"], value_set=codes))
    weights = Matrix((np.rint(table["weight"].to_numpy() * UNIT), places), (len(inputs), len(codes)))
    return inputs, for_kernels(weights.sorted_indices(), np.int32)
