"""The search: shards in, tables of itemsets out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine import sizing
from rulesift.engine.batches import Batches
from rulesift.engine.rows import Rows
from rulesift.log.baskets import Baskets
from rulesift.log.block import ITEM_COLUMNS
from rulesift.mining.budget import Search, lowest_threshold, search_within, tally_rungs
from rulesift.mining.extension_kernel import Extensions
from rulesift.mining.heavy_keys import HeavySearch, count_in_block
from rulesift.mining.search import ShardSearch
from rulesift.mining.search_kernels import ALL, Goal, Int64s
from rulesift.mining.shards import ShardPlan, plan_shards, shard_cells
from rulesift.mining.tables import CHUNK_SLOTS, TABLE_SCHEMA, ItemsetTable, gathered, table_at
from rulesift.mining.vocabulary import Vocabulary

# A search under a budget empties its records often, so that its threshold rises early.
_BUDGET_RECORDS = 1 << 17
ITEMSETS_SCHEMA = "items array<string>, count long"

# The least count, and the lengths, of the itemsets that some cells stand for.
_Bounds = tuple[int, range]


@dataclass(frozen=True)
class Itemsets:
    """Itemsets as ranks of a vocabulary, many to a row."""

    # Of TABLE_SCHEMA.
    cells: Rows
    vocabulary: Vocabulary
    # The cells may also stand for rarer and longer itemsets, which reading them leaves out.
    min_count: int
    max_length: int
    # If one task found most of them, the number of tasks to deal them to before they are named.
    n_naming_tasks: int | None = None
    min_length: int = 1
    # The itemsets past max_length, if those were found at a threshold of their own.
    longer: "Itemsets | None" = None

    def map_tables(self, function: Callable[[Iterator[ItemsetTable]], Batches], schema: str) -> Rows:
        """Run a function in each task over its tables, which have one itemset to a row."""
        cells, bounds = self.cells.with_constant("tier", "own"), {"own": self._bounds}
        if self.longer is not None:
            cells = cells.union(self.longer.cells.with_constant("tier", "longer"))
            bounds["longer"] = self.longer._bounds
        return cells.map(partial(_on_expanded, function=function, bounds=bounds), schema)

    @property
    def _bounds(self) -> _Bounds:
        return self.min_count, range(self.min_length, self.max_length + 1)

    def named(self) -> Rows:
        """`items` and `count`."""
        dealt = replace(self, cells=self.cells.spread(self.n_naming_tasks)) if self.n_naming_tasks else self
        return dealt.map_tables(partial(_name_tables, vocabulary=self.vocabulary), ITEMSETS_SCHEMA)

    @property
    def kept(self) -> list[Rows]:
        """What Spark holds on to."""
        return [self.cells, *(self.longer.kept if self.longer else [])]

    def release(self) -> None:
        for cells in self.kept:
            cells.release()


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

    def add(self, task: "SearchReport") -> None:
        self.min_count = max(self.min_count, task.min_count)
        self.top_count_at_limit = max(self.top_count_at_limit, task.top_count_at_limit)
        self.most_in_one_task = max(
            self.most_in_one_task, sum(rungs.total() for rungs in task.found.values())
        )
        self.stopped_early |= task.stopped_early
        for length, rungs in task.found.items():
            self.found[length].update(rungs)


def search_up_to(
    baskets: Baskets, vocabulary: Vocabulary, goal: Goal, limit: int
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
    baskets: Baskets, vocabulary: Vocabulary, goal: Goal, budget: int
) -> tuple[Itemsets, SearchReport]:
    """The itemsets at the lowest threshold, from the goal's up, that keeps them within the budget."""
    plan = _plan(baskets, vocabulary, goal)
    itemsets, report = _search(baskets, plan, goal, partial(_commonest, budget=budget))
    report.min_count = lowest_threshold(sum(report.found.values(), Counter()), budget, report.min_count)
    return replace(itemsets, min_count=report.min_count, n_naming_tasks=None), report


def _plan(baskets: Baskets, vocabulary: Vocabulary, goal: Goal) -> ShardPlan:
    return plan_shards(baskets, vocabulary, whole_baskets=goal.kind != ALL, targeted=goal.n_targets > 0)


Strategy = Callable[[Callable[..., Search], SearchReport], Iterator[ItemsetTable]]


def _search(
    baskets: Baskets, plan: ShardPlan, goal: Goal, strategy: Strategy
) -> tuple[Itemsets, SearchReport]:
    report = SearchReport(goal.min_count)
    if not len(plan.vocabulary):
        none = baskets.rows.beside(pa.table({}), TABLE_SCHEMA)
        return Itemsets(none, plan.vocabulary, goal.min_count, goal.max_length), report
    shards = shard_cells(baskets, plan).placed("shard", plan.n_shards)
    search = partial(_search_shards, plan=plan, goal=goal, strategy=strategy)
    # One report per shard.
    cells, reports = shards.map_and_summarise(search, TABLE_SCHEMA)
    for each in reports:
        report.add(each)
    cores = cells.count_tasks()
    is_uneven = report.most_in_one_task - report.n_itemsets / cores > sizing.ITEMSETS_WORTH_DEALING
    if len(plan.heavy_keys) and not report.stopped_early:
        cells = cells.union(
            cells.beside(_search_heavy_keys(baskets, plan, goal, strategy, report), TABLE_SCHEMA)
        )
    return Itemsets(
        cells, plan.vocabulary, goal.min_count, goal.max_length, cores if is_uneven else None
    ), report


def _search_heavy_keys(
    baskets: Baskets, plan: ShardPlan, goal: Goal, strategy: Strategy, report: SearchReport
) -> pa.Table:
    """It starts from the threshold that the shards rose to, and adds to their report."""
    blocks, vocabulary = baskets.blocks(ITEM_COLUMNS), plan.vocabulary

    def count(asked: Extensions) -> Int64s:
        return blocks.total(partial(count_in_block, vocabulary.names, asked))

    own = SearchReport(report.min_count)
    start = partial(
        HeavySearch, count, vocabulary.counts, plan.heavy_keys, goal._replace(min_count=own.min_count)
    )
    # The strategy's limit or budget bounds what the driver holds.
    chunks = [chunk for table in strategy(start, own) for chunk in table.chunks(CHUNK_SLOTS // table.width)]
    report.add(own)
    return pa.Table.from_batches([table.as_batch() for table in chunks]) if chunks else pa.table({})


def _search_shards(
    batches: Batches, plan: ShardPlan, goal: Goal, strategy: Strategy
) -> Iterator[pa.RecordBatch | SearchReport]:
    plan.make_room()
    cells_of: dict[int, bytearray] = defaultdict(bytearray)
    for batch in batches:
        for shard, rows in zip(batch["shard"].to_pylist(), batch["rows"], strict=True):
            cells_of[shard].extend(rows.as_buffer())
    for shard, cells in cells_of.items():
        report = SearchReport(goal.min_count)
        for table in strategy(_start(plan, plan.rows_in(cells), shard, goal), report):
            yield table.as_batch()
        yield report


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
    function: Callable[[Iterator[ItemsetTable]], Batches],
    bounds: dict[str, _Bounds],
) -> Batches:
    parts = (
        part
        for batch in batches
        for row, tier in enumerate(batch["tier"].to_pylist())
        for part in _expanded(table_at(batch, row), *bounds[tier])
    )
    return function(gathered(parts))


def _expanded(table: ItemsetTable, min_count: int, lengths: range) -> Iterator[ItemsetTable]:
    return (part for part in table.at_least(min_count).expanded(lengths[-1]) if part.width in lengths)


def _name_tables(tables: Iterator[ItemsetTable], vocabulary: Vocabulary) -> Iterator[pa.RecordBatch]:
    for table in tables:
        yield pa.RecordBatch.from_pydict({"items": vocabulary.named(table.ranks), "count": table.counts})
