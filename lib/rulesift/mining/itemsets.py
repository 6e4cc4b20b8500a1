"""The distributed search: shards in, tables of itemsets out."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets, HeldBaskets
from rulesift.baskets.block import ITEM_COLUMNS
from rulesift.baskets.counter import total_over
from rulesift.engine.chains import chained
from rulesift.engine.materialise import materialise, release
from rulesift.engine.placement import parallelism, place
from rulesift.engine.transfer import free_idle_memory, from_arrow, map_batches, stacked
from rulesift.mining.budget import Search, lowest_threshold, search_within, tally_rungs
from rulesift.mining.extension_kernel import Extensions
from rulesift.mining.heavy_keys import HeavySearch, count_in_block
from rulesift.mining.search import ShardSearch
from rulesift.mining.search_kernels import ALL, Goal, Int64s
from rulesift.mining.shards import ShardPlan, plan_shards, shard_cells
from rulesift.mining.tables import (
    CHUNK_SLOTS,
    NO_TABLE,
    TABLE_COLUMNS,
    TABLE_SCHEMA,
    ItemsetTable,
    gathered,
    table_at,
)
from rulesift.mining.vocabulary import Vocabulary

# A search under a budget empties its records often, so that its threshold rises early.
_BUDGET_RECORDS = 1 << 17
# Writing this many itemsets takes longer than a shuffle of their packed tables.
_WORTH_DEALING = 100_000
ITEMSETS_SCHEMA = "items array<string>, count long"

# The least count, and the lengths, of the itemsets that some cells stand for.
_Bounds = tuple[int, range]
Cells = TypeVar("Cells", DataFrame, list[ItemsetTable])


@dataclass(frozen=True)
class Itemsets(Generic[Cells]):
    """Itemsets as ranks of a vocabulary: in Spark, many to a row, or as tables for baskets that are held."""

    cells: Cells
    vocabulary: Vocabulary
    # The cells may also stand for rarer and longer itemsets, which reading them leaves out.
    min_count: int
    max_length: int
    # If one task found most of them, the number of tasks to deal them to before they are named.
    n_naming_tasks: int | None = None
    min_length: int = 1
    # The itemsets past max_length, if those were found at a threshold of their own.
    longer: "Itemsets[Cells] | None" = None
    # More cells, which the driver found and Spark need not keep.
    of_heavy_keys: DataFrame | None = None

    def tables(self: "Itemsets[list[ItemsetTable]]") -> Iterator[ItemsetTable]:
        """With one itemset to a row."""
        yield from gathered(part for table in self.cells for part in _expanded(table, *self._bounds))
        yield from self.longer.tables() if self.longer else []

    def map_tables(
        self: "Itemsets[DataFrame]",
        function: Callable[[Iterator[ItemsetTable]], Iterator[pa.RecordBatch]],
        schema: str,
    ) -> DataFrame:
        """Run a function in each task over its tables, which have one itemset to a row."""
        tiers = [self, *([self.longer] if self.longer else [])]
        cells = stacked(
            frame.where(f"width >= {tier.min_length}").selectExpr(*TABLE_COLUMNS, f"{number} as tier")
            for number, tier in enumerate(tiers)
            for frame in (tier.cells, tier.of_heavy_keys)
            if frame is not None
        )
        bounds = [tier._bounds for tier in tiers]
        return chained(cells, partial(_on_expanded, function=function, bounds=bounds), schema)

    @property
    def _bounds(self) -> _Bounds:
        return self.min_count, range(self.min_length, self.max_length + 1)

    def named(self: "Itemsets[DataFrame]") -> DataFrame:
        """`items` and `count`."""
        dealt = (
            replace(self, cells=self.cells.repartition(self.n_naming_tasks)) if self.n_naming_tasks else self
        )
        return dealt.map_tables(partial(name_tables, vocabulary=self.vocabulary), ITEMSETS_SCHEMA)

    @property
    def kept(self) -> list[DataFrame]:
        """What Spark holds on to."""
        own: list[DataFrame] = [] if isinstance(self.cells, list) else [self.cells]
        return [*own, *(self.longer.kept if self.longer else [])]

    def release(self) -> None:
        for cells in self.kept:
            release(cells)


@dataclass
class SearchReport:
    """What tasks found, in few enough numbers to collect."""

    # The highest threshold that a task under a budget rose to.
    min_count: int
    # Itemsets by length, and then by rung of their count; under no budget, all are on the threshold.
    found: dict[int, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    top_count_at_limit: int = 0
    stopped_early: bool = False
    most_in_one_task: int = 0

    @property
    def lengths(self) -> dict[int, int]:
        """How many itemsets of each length meet the threshold."""
        totals = {
            length: sum(n for count, n in rungs.items() if count >= self.min_count)
            for length, rungs in sorted(self.found.items())
        }
        return {length: n for length, n in totals.items() if n}

    @property
    def n_itemsets(self) -> int:
        return sum(self.lengths.values())

    @property
    def reached_length_limit(self) -> bool:
        return self.top_count_at_limit >= self.min_count

    def as_text(self) -> str:
        return json.dumps(vars(self))

    def add(self, task_report: str) -> None:
        task = json.loads(task_report)
        self.min_count = max(self.min_count, task["min_count"])
        self.top_count_at_limit = max(self.top_count_at_limit, task["top_count_at_limit"])
        n_found = sum(sum(rungs.values()) for rungs in task["found"].values())
        self.most_in_one_task = max(self.most_in_one_task, n_found)
        self.stopped_early |= task["stopped_early"]
        for length, rungs in task["found"].items():
            self.found[int(length)].update({int(count): n for count, n in rungs.items()})


def search_up_to(
    baskets: Baskets | HeldBaskets, vocabulary: Vocabulary, goal: Goal, limit: int
) -> tuple[Itemsets, SearchReport]:
    """All itemsets that meet the goal. If there are more than `limit`, only enough of them to show that."""
    plan = _plan(baskets, vocabulary, goal)
    # Most explosions show within a few times a task's even share of the limit.
    itemsets, report = _search(
        baskets, plan, goal, partial(_up_to, limit=min(limit, 8 * limit // plan.n_shards))
    )
    if report.stopped_early and report.n_itemsets <= limit:
        itemsets.release()
        itemsets, report = _search(baskets, plan, goal, partial(_up_to, limit=limit))
    return itemsets, report


def search_commonest(
    baskets: Baskets | HeldBaskets, vocabulary: Vocabulary, goal: Goal, budget: int
) -> tuple[Itemsets, SearchReport]:
    """The itemsets at the lowest threshold, from the goal's up, that keeps them within the budget."""
    plan = _plan(baskets, vocabulary, goal)
    itemsets, report = _search(baskets, plan, goal, partial(_commonest, budget=budget))
    report.min_count = lowest_threshold(sum(report.found.values(), Counter()), budget, report.min_count)
    return replace(itemsets, min_count=report.min_count, n_naming_tasks=None), report


def _plan(baskets: Baskets | HeldBaskets, vocabulary: Vocabulary, goal: Goal) -> ShardPlan:
    return plan_shards(baskets, vocabulary, whole_baskets=goal.kind != ALL, targeted=goal.n_targets > 0)


Strategy = Callable[[Callable[..., Search], SearchReport], Iterator[ItemsetTable]]


def _search(
    baskets: Baskets | HeldBaskets, plan: ShardPlan, goal: Goal, strategy: Strategy
) -> tuple[Itemsets, SearchReport]:
    report = SearchReport(goal.min_count)
    if isinstance(baskets, HeldBaskets):
        tables = []
        if len(plan.vocabulary):
            tables = list(strategy(_start(plan, plan.lone_shard(baskets.block), 0, goal), report))
        return Itemsets(tables, plan.vocabulary, goal.min_count, goal.max_length), report
    if not len(plan.vocabulary):
        cells = baskets.blocks.sparkSession.createDataFrame([], TABLE_SCHEMA)
        return Itemsets(cells, plan.vocabulary, goal.min_count, goal.max_length), report
    shards = place(shard_cells(baskets, plan), "shard", plan.n_shards)
    search = partial(_search_shards, plan=plan, goal=goal, strategy=strategy)
    cells = materialise(map_batches(shards, search, f"{TABLE_SCHEMA}, report string"))
    # One report per shard.
    for row in cells.where(F.col("width") == 0).select("report").collect():
        report.add(row.report)
    cores = parallelism(cells.sparkSession)
    is_uneven = report.most_in_one_task - report.n_itemsets / cores > _WORTH_DEALING
    itemsets = Itemsets(cells, plan.vocabulary, goal.min_count, goal.max_length, cores if is_uneven else None)
    if len(plan.heavy_keys) and not report.stopped_early:
        itemsets = replace(itemsets, of_heavy_keys=_search_heavy_keys(baskets, plan, goal, strategy, report))
    return itemsets, report


def _search_heavy_keys(
    baskets: Baskets, plan: ShardPlan, goal: Goal, strategy: Strategy, report: SearchReport
) -> DataFrame:
    """It starts from the threshold that the shards rose to, and adds to their report."""
    blocks, vocabulary = baskets.blocks.select(ITEM_COLUMNS), plan.vocabulary

    def count(asked: Extensions) -> Int64s:
        return total_over(blocks, partial(count_in_block, vocabulary.names, asked))

    own = SearchReport(report.min_count)
    start = partial(
        HeavySearch, count, vocabulary.counts, plan.heavy_keys, goal._replace(min_count=own.min_count)
    )
    # The strategy's limit or budget bounds what the driver holds.
    chunks = [chunk for table in strategy(start, own) for chunk in table.chunks(CHUNK_SLOTS // table.width)]
    report.add(own.as_text())
    rows = pa.Table.from_batches([table.as_batch() for table in [NO_TABLE, *chunks]])
    return from_arrow(blocks.sparkSession, rows, TABLE_SCHEMA)


def _search_shards(
    batches: Iterable[pa.RecordBatch], plan: ShardPlan, goal: Goal, strategy: Strategy
) -> Iterator[pa.RecordBatch]:
    free_idle_memory()
    cells_of: dict[int, bytearray] = defaultdict(bytearray)
    for batch in batches:
        for shard, rows in zip(batch["shard"].to_pylist(), batch["rows"], strict=True):
            cells_of[shard].extend(rows.as_buffer())
    for shard, cells in cells_of.items():
        report = SearchReport(goal.min_count)
        for table in strategy(_start(plan, plan.rows_in(cells), shard, goal), report):
            yield table.as_batch(report=pa.nulls(1, pa.string()))
        yield NO_TABLE.as_batch(report=pa.array([report.as_text()]))


def _start(plan: ShardPlan, rows: NDArray, shard: int, goal: Goal) -> Callable[..., Search]:
    return partial(ShardSearch, rows, plan.vocabulary.counts, plan.shard_of == shard, goal)


def _up_to(start: Callable[..., Search], report: SearchReport, limit: int) -> Iterator[ItemsetTable]:
    search = start()
    for tables in search.batches():
        for table in tables:
            for length, per_row in table.lengths_per_row(search.goal.max_length).items():
                report.found[length][report.min_count] += per_row * len(table)
        if report.n_itemsets > limit:
            report.stopped_early = True
            return
        yield from tables
    report.top_count_at_limit = search.top_count_at_limit


def _commonest(start: Callable[..., Search], report: SearchReport, budget: int) -> Iterator[ItemsetTable]:
    search = start(_BUDGET_RECORDS)
    for table in search_within(search, budget):
        for length, per_row in table.lengths_per_row(search.goal.max_length).items():
            report.found[length].update(tally_rungs(table, per_row))
        yield table
    report.min_count, report.top_count_at_limit = search.goal.min_count, search.top_count_at_limit


def _on_expanded(
    batches: Iterable[pa.RecordBatch],
    function: Callable[[Iterator[ItemsetTable]], Iterator[pa.RecordBatch]],
    bounds: list[_Bounds],
) -> Iterator[pa.RecordBatch]:
    parts = (
        part
        for batch in batches
        for row, tier in enumerate(batch["tier"].to_pylist())
        for part in _expanded(table_at(batch, row), *bounds[tier])
    )
    return function(gathered(parts))


def _expanded(table: ItemsetTable, min_count: int, lengths: range) -> Iterator[ItemsetTable]:
    return (part for part in table.at_least(min_count).expanded(lengths[-1]) if part.width in lengths)


def name_tables(tables: Iterator[ItemsetTable], vocabulary: Vocabulary) -> Iterator[pa.RecordBatch]:
    for table in tables:
        yield pa.RecordBatch.from_pydict({"items": vocabulary.named(table.ranks), "count": table.counts})
