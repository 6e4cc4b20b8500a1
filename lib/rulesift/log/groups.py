"""--by: one pipeline, run for each group as for a log of its own.

Small groups share tasks, in which each is a log that is held in one process. A large one goes through Spark.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain, groupby
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql.types import IntegerType, StringType, StructType

from rulesift.engine import sizing
from rulesift.engine.batches import Batches, gathered, split_by
from rulesift.engine.placement import deal
from rulesift.engine.rows import HeldRows, Rows, SparkRows
from rulesift.engine.transfer import VALUE_SCHEMA, value_batch, values_in
from rulesift.errors import LimitError
from rulesift.log.baskets import Baskets
from rulesift.log.block import ADDRESSED_SCHEMA, WHOLE_COLUMNS, Block, addressed, blocks_in, joined
from rulesift.progress import unannounced
from rulesift.records import InputFacts

# A group's column inside a job. Users' names may hold characters that `mapInArrow` trips over.
GROUP_COLUMN = "_group"
# Whatever its size, a group takes about as long as this many purchases.
_OVERHEAD = 500
# Each batch that goes to Spark costs a fixed amount, so those of small groups are joined.
_BATCH_ROWS = 20_000

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Output(Generic[Summary]):
    # What the driver learns. It must be small, since there may be thousands of groups.
    summary: Summary
    tables: dict[str, Rows]
    # What Spark holds on to for the tables.
    kept: list[Rows] = field(default_factory=list)


# Is given a log, its own argument, and its own rules if there are any.
Pipeline = Callable[[Baskets, Any, Rows], Output[Summary]]


def run_by_group(
    baskets: Baskets,
    pipeline: Pipeline[Summary],
    arguments: Mapping[Any, Any],
    rules: Rows | None = None,
    too_large: Collection[str] = (),
) -> Output[dict[Any, Summary]]:
    """`arguments` and the summaries are by group, which is None for a log that has none.

    With groups, GROUP_COLUMN leads `rules` and each table. Those that are `too_large` get no shared task.
    """
    if not baskets.groups:
        whole = pipeline(baskets, arguments[None], rules or HeldRows.of([], {}))
        return Output({None: whole.summary}, whole.tables, whole.kept)
    small = {
        group: n
        for group, n in baskets.groups.items()
        if n <= sizing.HELD_GROUP_PURCHASES and group not in too_large
    }
    outputs: list[Output[dict[str, Summary]]] = []

    def release_all() -> None:
        for rows in chain.from_iterable(each.kept for each in outputs):
            rows.release()

    with ExitStack() as on_failure, unannounced():
        on_failure.callback(release_all)
        if small:
            outputs.append(_run_small(baskets, small, _SharedTask(pipeline, arguments, baskets.facts), rules))
        for group in sorted(baskets.groups.keys() - small.keys()):
            outputs.append(_run_large(baskets, group, pipeline, arguments[group], rules))
        on_failure.pop_all()
    return Output(
        dict(sorted(chain.from_iterable(each.summary.items() for each in outputs), key=lambda pair: pair[0])),
        {name: reduce(_union, (each.tables[name] for each in outputs)) for name in outputs[0].tables},
        [rows for each in outputs for rows in each.kept],
    )


def _union(one: Rows, other: Rows) -> Rows:
    return one.union(other)


def _run_large(
    baskets: Baskets, group: str, pipeline: Pipeline[Summary], argument: Any, rules: Rows | None
) -> Output[dict[str, Summary]]:
    own = replace(baskets.changed(partial(_baskets_of, group)), groups={}, levels={})
    own = replace(own, rows=own.rows.cached()).recounted()
    own_rules = (
        rules.where(GROUP_COLUMN, group).select(rules.schema.names[1:]) if rules else HeldRows.of([], {})
    )
    with ExitStack() as on_failure, _naming(group, own.n):
        on_failure.callback(own.release)
        output = pipeline(own, argument, own_rules)
        on_failure.pop_all()
    tables = {name: rows.with_constant(GROUP_COLUMN, group) for name, rows in output.tables.items()}
    return Output({group: output.summary}, tables, [own.rows, *output.kept])


def _baskets_of(group: str, block: Block) -> Block:
    groups = block.groups
    return block.take(np.flatnonzero(np.asarray(groups.indices) == groups.dictionary.index(group).as_py()))


@dataclass(frozen=True)
class _SharedTask:
    pipeline: Pipeline
    arguments: Mapping[str, Any]
    facts: InputFacts

    def run(self, rule_schema: StructType, batches: Batches) -> Iterator[Any]:
        """Yields each group's tables as one cell, and then all the summaries with the tables' schemas."""
        summaries, schemas = {}, {}
        for group, block, rules in _groups_in(batches):
            baskets = Baskets.held(block, self.facts)
            own_rules = HeldRows.of((batch.select(rule_schema.names) for batch in rules), rule_schema)
            with _naming(group, baskets.n):
                output = self.pipeline(baskets, self.arguments[group], own_rules)
            summaries[group] = output.summary
            schemas = {name: rows.schema for name, rows in output.tables.items()}
            if not all(
                isinstance(rows, HeldRows) and rows.is_surely_empty for rows in output.tables.values()
            ):
                yield value_batch((group, output.tables))
        if summaries:
            yield summaries, schemas


def _run_small(
    baskets: Baskets, purchases: dict[str, int], task: _SharedTask, rules: Rows | None
) -> Output[dict[str, Any]]:
    loads = np.array(list(purchases.values()), np.float64) + _OVERHEAD
    n_full_tasks = math.ceil(loads.sum() / sizing.HELD_GROUP_PURCHASES)
    n_tasks = min(baskets.rows.count_tasks(n_full_tasks, n_full_tasks), len(loads))
    task_of = dict(zip(purchases, deal(loads, n_tasks).tolist(), strict=True))

    pieces = baskets.rows.select(WHOLE_COLUMNS).map(partial(_cut_blocks, task_of), ADDRESSED_SCHEMA)
    if rules is not None:
        pieces = pieces.union(
            rules.map(partial(_address_rules, task_of), rules.types | {"task": IntegerType()})
        )
    placed = pieces.placed("task", n_tasks)
    if rules is not None:
        # A task's blocks have no group in this frame, so they come first. Then come the rules, by group.
        placed = SparkRows.of(placed.frame().sortWithinPartitions(GROUP_COLUMN))
    rule_schema = StructType(rules.schema.fields[1:] if rules else [])
    # A short summary for each group.
    cells, of_tasks = placed.map_and_summarise(partial(task.run, rule_schema), VALUE_SCHEMA)
    tables = {
        name: cells.map(partial(_unpack, name), {GROUP_COLUMN: StringType()} | HeldRows(schema=schema).types)
        for name, schema in of_tasks[0][1].items()
    }
    return Output(
        {group: each for summaries, _ in of_tasks for group, each in summaries.items()}, tables, [cells]
    )


def _tasks_of(groups: pa.DictionaryArray, task_of: dict[str, int]) -> np.ndarray:
    """-1 for a group that shares no task."""
    tasks = [task_of.get(group, -1) for group in groups.dictionary.to_pylist()]
    return np.array(tasks, np.int32)[np.asarray(groups.indices)]


def _cut_blocks(task_of: dict[str, int], batches: Batches) -> Batches:
    for block in blocks_in(batches):
        yield from addressed(block, _tasks_of(block.groups, task_of))


def _address_rules(task_of: dict[str, int], batches: Batches) -> Batches:
    for batch in batches:
        tasks = _tasks_of(batch[GROUP_COLUMN].dictionary_encode(), task_of)
        yield batch.append_column("task", pa.array(tasks)).filter(tasks >= 0)


def _groups_in(batches: Batches) -> Iterator[tuple[str, Block, list[pa.RecordBatch]]]:
    """Each group's baskets and rules, from a task's blocks and then its rules in order of their group."""
    blocks: dict[str, Block] = {}
    for group, runs in groupby(chain.from_iterable(map(_runs, batches)), key=lambda run: run[0]):
        rows = [batch for _, batch in runs]
        if group is None:
            blocks = dict(joined(list(blocks_in(rows))).by_group())
        else:
            yield group, blocks.pop(group), rows
    yield from ((group, block, []) for group, block in blocks.items())


def _runs(batch: pa.RecordBatch) -> Iterator[tuple[str | None, pa.RecordBatch]]:
    if GROUP_COLUMN not in batch.schema.names:
        yield None, batch
        return
    groups = batch[GROUP_COLUMN].dictionary_encode(null_encoding="encode")
    for code, rows in split_by(np.asarray(groups.indices)):
        yield groups.dictionary[code].as_py(), batch.slice(rows[0], len(rows))


def _unpack(name: str, batches: Batches) -> Batches:
    rows = (
        batch
        for group, tables in values_in(batches)
        for batch in tables[name].with_constant(GROUP_COLUMN, group).batches()
    )
    for run in gathered(filter(len, rows), len, _BATCH_ROWS):
        yield from run.combine_chunks().to_batches()


@contextmanager
def _naming(group: str, n: int) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        # Only one line of a task's error reaches the driver.
        cause, *ways_out = str(error).split("\n  - ")
        raise LimitError(
            f"In the group {group!r}, of {n:,} baskets: {cause} {'; '.join(ways_out)}".strip()
        ) from None
