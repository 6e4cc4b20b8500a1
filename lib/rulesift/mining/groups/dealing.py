"""Bringing each group's baskets together."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from rulesift.baskets.baskets import Baskets
from rulesift.baskets.block import ADDRESSED_SCHEMA, WHOLE_COLUMNS, addressed, blocks_in
from rulesift.engine.placement import parallelism
from rulesift.engine.transfer import Batches, map_batches
from rulesift.mining.shards import deal
from rulesift.reading.packing.collecting import collect_baskets
from rulesift.reading.packing.packer import packed_row
from rulesift.reading.rows import Rows, Tallies

# A group of up to this many purchases is held by one task, and a task aims at as many in all.
HELD_PURCHASES = 2_000_000
# Whatever its size, a group takes about as long as this many purchases.
_OVERHEAD = 500


@dataclass(frozen=True)
class Deal:
    """Which task holds each of the small groups."""

    task_of: dict[str, int]
    n_tasks: int

    @classmethod
    def of(cls, baskets: Baskets, purchases: Mapping[str, int]) -> "Deal":
        loads = np.array(list(purchases.values()), np.float64) + _OVERHEAD
        n_full_tasks = math.ceil(loads.sum() / HELD_PURCHASES)
        cores = parallelism(baskets.blocks.sparkSession, n_full_tasks)
        n_tasks = max(min(cores * math.ceil(n_full_tasks / cores), len(loads)), 1)
        return cls(dict(zip(purchases, deal(loads, n_tasks).tolist(), strict=True)), n_tasks)

    def tasks_of(self, groups: pa.DictionaryArray) -> np.ndarray:
        """-1 for a group that was not dealt."""
        tasks = [self.task_of.get(group, -1) for group in groups.dictionary.to_pylist()]
        return np.array(tasks, np.int32)[np.asarray(groups.indices)]

    def pieces(self, baskets: Baskets) -> DataFrame:
        """The blocks, cut by the `task` that their baskets go to."""
        return map_batches(baskets.blocks.select(WHOLE_COLUMNS), self._cut, ADDRESSED_SCHEMA).drop("counts")

    def _cut(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        for block in blocks_in(batches):
            yield from addressed(block, self.tasks_of(block.groups))


def small_groups(baskets: Baskets) -> dict[str, int]:
    """Those that one task can hold, with their purchases."""
    return {group: n for group, n in baskets.groups.items() if n <= HELD_PURCHASES}


def one_group(baskets: Baskets, group: str) -> Baskets:
    """As a log of its own, which Spark keeps."""
    own, _ = collect_baskets(Rows(baskets.blocks.select(WHOLE_COLUMNS), {}).then(partial(_of_group, group)))
    return replace(own, facts=baskets.facts, categories=baskets.categories, groups={})


def _of_group(group: str, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        groups = block.groups
        if len(own := np.flatnonzero(np.asarray(groups.indices) == groups.dictionary.index(group).as_py())):
            yield packed_row(block.take(own), tallies)
