"""Itemsets to rules with their four counts.

An antecedent's key is one of its itemset's last few items. So each itemset travels to those items' shards,
where the counts of the antecedents are at hand: one shuffle of packed tables takes the place of a join.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import functions as F

from rulesift.engine import sizing
from rulesift.engine.rows import Rows, SparkRows
from rulesift.errors import LimitError
from rulesift.mining.itemsets import Itemsets
from rulesift.mining.rule_ids import rule_ids
from rulesift.mining.splits import Splits, Splitter
from rulesift.mining.tables import CHUNK_SLOTS, TABLE_SCHEMA, ItemsetTable, by_length, positions, table_at
from rulesift.mining.vocabulary import Vocabulary

# An itemset of 30 items has a billion rules with any consequent.
MAX_CANDIDATE_RULES = 500_000_000
# A cluster that can grow is asked for a core for each so many item ranks.
_SLOTS_WORTH_A_CORE = 250_000
_ADDRESSED_SCHEMA = f"{TABLE_SCHEMA}, shard int, is_side boolean"
RULES_SCHEMA = (
    "rule_id string, antecedent array<string>, consequent array<string>, "
    "n long, n_antecedent long, n_consequent long, n_both long"
)
_BATCH_RULES = 65_000


@dataclass(frozen=True)
class _RuleMaker:
    vocabulary: Vocabulary
    splitter: Splitter
    min_confidence: float
    n: int
    n_shards: int
    longest: int

    def address(
        self, tables: Iterator[ItemsetTable], as_itemsets: bool, as_sides: bool
    ) -> Iterator[pa.RecordBatch]:
        for table in tables:
            if table.width == 1:
                continue
            table = table.ascending()
            if as_itemsets:
                possible_keys = table.ranks[:, -1 - self.splitter.longest_consequent(table.width) :]
                yield from table.addressed(possible_keys % self.n_shards, is_side=pa.array([False]))
            if as_sides and table.width < self.longest:
                yield from table.addressed(table.ranks[:, -1:] % self.n_shards, is_side=pa.array([True]))

    def make(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        itemsets: dict[int, list[ItemsetTable]] = defaultdict(list)
        sides: dict[int, list[ItemsetTable]] = defaultdict(list)
        for batch in batches:
            for row, shard in enumerate(batch["shard"].to_pylist()):
                (sides if batch["is_side"][row].as_py() else itemsets)[shard].append(table_at(batch, row))
        for shard in list(itemsets):
            yield from self._of_shard(shard, by_length(itemsets.pop(shard)), by_length(sides.pop(shard, [])))

    def _of_shard(
        self, shard: int, itemsets: Mapping[int, ItemsetTable], known: Mapping[int, ItemsetTable]
    ) -> Iterator[pa.RecordBatch]:
        """Both tables are by length, with ascending ranks. `known` counts the sides."""
        # Each look-up hashes a whole table of sides, so it should serve at least as many splits.
        chunk_slots = max([CHUNK_SLOTS, *(2 * table.ranks.size for table in known.values())])
        for table in itemsets.values():
            for splits in self.splitter.split(table, chunk_slots):
                yield from self._rules(splits.take(splits.antecedents[:, -1] % self.n_shards == shard), known)

    def _counts(self, sides: NDArray[np.int32], known: Mapping[int, ItemsetTable]) -> NDArray[np.int64]:
        if sides.shape[1] == 1:
            return self.vocabulary.counts[sides[:, 0]]
        table = known[sides.shape[1]]
        return table.counts[positions(sides, table.ranks)]

    def _rules(self, splits: Splits, known: Mapping[int, ItemsetTable]) -> Iterator[pa.RecordBatch]:
        if not len(splits.n_both):
            return
        n_antecedent = self._counts(splits.antecedents, known)
        # Division rounds once, so a share that equals the typed decimal compares equal to it.
        confident = np.flatnonzero(splits.n_both / n_antecedent >= self.min_confidence)
        step = max(min(CHUNK_SLOTS // 4 // splits.antecedents.shape[1], _BATCH_RULES), 1)
        for start in range(0, len(confident), step):
            rows = confident[start : start + step]
            rules = splits.take(rows)
            # A longer consequent may be counted in another shard.
            is_at_hand = rules.consequents.shape[1] == 1 or self.n_shards == 1
            n_consequent = (
                self._counts(rules.consequents, known) if is_at_hand else pa.nulls(len(rows), pa.int64())
            )
            antecedents, consequents = map(self.vocabulary.named, (rules.antecedents, rules.consequents))
            yield pa.RecordBatch.from_pydict(
                {
                    "rule_id": rule_ids(antecedents, consequents),
                    "antecedent": antecedents,
                    "consequent": consequents,
                    "n": np.full(len(rows), self.n, np.int64),
                    "n_antecedent": n_antecedent[rows],
                    "n_consequent": n_consequent,
                    "n_both": rules.n_both,
                }
            )


def check_rule_count(splitter: Splitter, lengths: Mapping[int, int]) -> None:
    n_candidates = splitter.most_splits(lengths)
    if splitter.max_consequent != 1 and n_candidates > MAX_CANDIDATE_RULES:
        raise LimitError(
            f"These itemsets, of up to {max(lengths)} items, give over {MAX_CANDIDATE_RULES:,} rules. "
            "Lower --max-consequent or --max-length, or raise --min-support."
        )


def make_rules(
    itemsets: Itemsets,
    sides: Itemsets,
    lengths: Mapping[int, int],
    splitter: Splitter,
    min_confidence: float,
    n: int,
) -> Rows:
    """The rules of `itemsets`. `sides` counts every antecedent and consequent of two or more items."""
    n_slots = sum(length * count * (1 if sides is itemsets else length) for length, count in lengths.items())
    n_shards = itemsets.cells.count_tasks(n_slots / sizing.RULE_SHARD_RANKS, n_slots // _SLOTS_WORTH_A_CORE)
    maker = _RuleMaker(itemsets.vocabulary, splitter, min_confidence, n, n_shards, max(lengths, default=0))
    tables = itemsets.map_tables(
        partial(maker.address, as_itemsets=True, as_sides=sides is itemsets), _ADDRESSED_SCHEMA
    )
    if sides is not itemsets:
        tables = tables.union(
            sides.map_tables(partial(maker.address, as_itemsets=False, as_sides=True), _ADDRESSED_SCHEMA)
        )
    rules = tables.placed("shard", n_shards).map(maker.make, RULES_SCHEMA)
    if n_shards == 1 or splitter.longest_consequent(maker.longest) <= 1:
        return rules
    counted = sides.named().frame().select(F.col("items").alias("consequent"), "count")
    joined = rules.frame().join(counted, "consequent", "left")
    return SparkRows.of(
        joined.withColumn("n_consequent", F.coalesce("n_consequent", "count")).select(*rules.types)
    )
