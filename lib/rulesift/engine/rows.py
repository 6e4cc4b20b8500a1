"""Rows in Arrow batches on their way through Python steps, in this process or over Spark.

Code that is written against `Rows` runs on a whole log through Spark, and on a small group inside one task.
Steps that follow one another share a task. Two `mapInArrow` calls in a row would send every row to the JVM
and back, which costs more than most steps do.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, ClassVar, TypeVar
from uuid import uuid4
from weakref import WeakKeyDictionary

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import BinaryType, DataType, StringType, StructField, StructType

from rulesift.engine import sizing
from rulesift.engine.batches import Batches, from_cell, gathered, to_cell
from rulesift.engine.materialise import materialise, release
from rulesift.engine.placement import USUAL_TASKS, parallelism, place
from rulesift.engine.quoting import column
from rulesift.engine.transfer import (
    VALUE_SCHEMA,
    Schema,
    as_struct,
    collect_arrow,
    collect_values,
    from_arrow,
    map_batches,
    value_batch,
    values_in,
)

Step = Callable[[Batches], Iterable[pa.RecordBatch]]
# What the steps of one task count together.
Tallies = Counter[str]
CountingStep = Callable[[Batches, Tallies], Iterable[pa.RecordBatch]]
Summary = TypeVar("Summary")
SomeRows = TypeVar("SomeRows", bound="Rows")
SomeFrame = TypeVar("SomeFrame", bound=DataFrame)

_SUMMARY = "_summary"
_CELL_ROWS = 50_000


@dataclass(frozen=True, kw_only=True)
class Rows(ABC):
    # The columns after the last step.
    schema: StructType
    steps: tuple[CountingStep, ...] = ()
    is_held: ClassVar[bool]

    @property
    def types(self) -> dict[str, DataType]:
        return {field.name: field.dataType for field in self.schema}

    def map(self: SomeRows, step: Step, schema: Schema | None = None) -> SomeRows:
        return self.map_counting(partial(_without_tallies, step), schema)

    def map_counting(self: SomeRows, step: CountingStep, schema: Schema | None = None) -> SomeRows:
        """The tallies end with the task, unless a later step puts them into its output."""
        return replace(
            self, steps=(*self.steps, step), schema=self.schema if schema is None else as_struct(schema)
        )

    def select(self: SomeRows, names: Sequence[str]) -> SomeRows:
        return self.map(partial(_select, list(names)), StructType([self.schema[name] for name in names]))

    def where(self: SomeRows, name: str, *values: Any) -> SomeRows:
        """The rows that have one of these values in a column."""
        return self.map(partial(_where, name, values))

    def with_constant(self: SomeRows, name: str, text: str) -> SomeRows:
        """With that as the first column."""
        return self.map(partial(_with_constant, name, text), {name: StringType()} | self.types)

    def in_at_most(self: SomeRows, n_tasks: int) -> SomeRows:
        return self

    def spread(self: SomeRows, n_tasks: int) -> SomeRows:
        """Dealt evenly to that many tasks."""
        return self

    def placed(self: SomeRows, task_column: str, n_tasks: int) -> SomeRows:
        """Each row on the task that its column names, from 0 to n_tasks - 1."""
        return self

    def count_tasks(self, n_needed: float = 1, n_useful: int = USUAL_TASKS) -> int:
        """Into how many tasks to divide work that needs that many: the same number for each core."""
        return 1

    def release(self) -> None:  # noqa: B027
        """Free the nearest caches that these rows come from."""

    def frame(self) -> DataFrame:
        raise NotImplementedError("Rows that are held in one process have no DataFrame.")

    @abstractmethod
    def beside(self: SomeRows, table: pa.Table, schema: Schema) -> SomeRows:
        """A table's rows, in the same place as these."""

    @abstractmethod
    def union(self: SomeRows, other: SomeRows) -> SomeRows:
        """By name. A column that only one side has is null in the other."""

    @abstractmethod
    def cached(self: SomeRows) -> SomeRows: ...

    @abstractmethod
    def map_and_summarise(
        self: SomeRows, step: Callable[[Batches], Iterable[Any]], schema: Schema
    ) -> tuple[SomeRows, list[Any]]:
        """Run a step now. The batches that it yields are cached, and all else that it yields is returned."""

    @abstractmethod
    def collect(self) -> pa.Table:
        """The caller states what bounds it."""

    @abstractmethod
    def fold(
        self, summarise: Callable[[Batches], Iterable[Summary]], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary | None:
        """One pass that merges bounded summaries, in any order. None if there were none."""


@dataclass(frozen=True, kw_only=True)
class HeldRows(Rows):
    """Few enough for one process. They can be pickled, and so sent to a task."""

    sources: tuple["pa.RecordBatch | HeldRows", ...] = ()
    is_held = True

    @classmethod
    def of(cls, batches: Batches, schema: Schema) -> "HeldRows":
        return cls(sources=tuple(batch for batch in batches if len(batch)), schema=as_struct(schema))

    @property
    def is_surely_empty(self) -> bool:
        return all(isinstance(each, HeldRows) and each.is_surely_empty for each in self.sources)

    def batches(self) -> Iterator[pa.RecordBatch]:
        own = (
            batch
            for each in self.sources
            for batch in (each.batches() if isinstance(each, HeldRows) else [each])
        )
        return _run(self.steps, None, own)

    def beside(self, table: pa.Table, schema: Schema) -> "HeldRows":
        return HeldRows.of(table.to_batches(), schema)

    def union(self, other: "HeldRows") -> "HeldRows":
        schema = as_struct(self.types | other.types)
        sides = [
            each if each.schema == schema else each.map(partial(_conformed, schema)) for each in (self, other)
        ]
        return HeldRows(sources=tuple(sides), schema=schema)

    def cached(self) -> "HeldRows":
        return HeldRows.of(self.batches(), self.schema)

    def map_and_summarise(
        self, step: Callable[[Batches], Iterable[Any]], schema: Schema
    ) -> tuple["HeldRows", list[Any]]:
        found = list(step(self.batches()))
        batches = (each for each in found if isinstance(each, pa.RecordBatch))
        return HeldRows.of(batches, schema), [each for each in found if not isinstance(each, pa.RecordBatch)]

    def collect(self) -> pa.Table:
        return pa.Table.from_batches(_conformed(self.schema, self.batches()), to_arrow_schema(self.schema))

    def fold(
        self, summarise: Callable[[Batches], Iterable[Summary]], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary | None:
        return _merged(summarise(self.batches()), merge)


@dataclass(frozen=True, kw_only=True)
class SparkRows(Rows):
    # The rows before the first step.
    base: DataFrame
    caches: tuple[DataFrame, ...] = ()
    # Whether Spark could find other rows, if it had to compute them again.
    may_change: bool = True
    is_held = False

    @classmethod
    def of(cls, frame: DataFrame, *, may_change: bool = True) -> "SparkRows":
        """With no steps, unless this very frame came from `frame()`."""
        if frame in _rows_of_frames:
            return _rows_of_frames[frame]
        return cls(base=frame, schema=frame.schema, may_change=may_change)

    def frame(self) -> DataFrame:
        if not self.steps:
            return self.base
        # The token stops Spark from answering out of the cache of an earlier read of the same path.
        frame = map_batches(self.base, partial(_run, self.steps, uuid4()), self.schema)
        _rows_of_frames[frame] = self
        return frame

    def continued_in(self, frame: DataFrame, schema: StructType | None = None) -> "SparkRows":
        """The rows of a frame that was made from these. Given its schema, Spark need not be asked for it."""
        return replace(self, base=frame, steps=(), schema=schema or frame.schema)

    def select(self, names: Sequence[str]) -> "SparkRows":
        selected = super().select(names)
        return (
            selected
            if self.steps
            else self.continued_in(self.base.select(*map(column, names)), selected.schema)
        )

    def where(self, name: str, *values: Any) -> "SparkRows":
        if self.steps:
            return super().where(name, *values)
        return replace(self, base=self.base.where(column(name).isin(*values)))

    def with_constant(self, name: str, text: str) -> "SparkRows":
        if self.steps:
            return super().with_constant(name, text)
        return self.continued_in(self.base.select(F.lit(text).alias(name), "*"))

    def in_at_most(self, n_tasks: int) -> "SparkRows":
        return replace(self, base=self.base.coalesce(n_tasks))

    def spread(self, n_tasks: int) -> "SparkRows":
        return self.continued_in(self.frame().repartition(n_tasks), self.schema)

    def placed(self, task_column: str, n_tasks: int) -> "SparkRows":
        return self.continued_in(place(self.frame(), task_column, n_tasks), self.schema)

    def count_tasks(self, n_needed: float = 1, n_useful: int = USUAL_TASKS) -> int:
        cores = parallelism(self.base.sparkSession, n_useful)
        return cores * max(math.ceil(n_needed / cores), 1)

    def release(self) -> None:
        for frame in self.caches:
            release(frame)

    def beside(self, table: pa.Table, schema: Schema) -> "SparkRows":
        struct = as_struct(schema)
        return SparkRows(
            base=from_arrow(self.base.sparkSession, table, struct), schema=struct, may_change=False
        )

    def union(self, other: "SparkRows") -> "SparkRows":
        both = self.continued_in(self.frame().unionByName(other.frame(), allowMissingColumns=True))
        return replace(
            both, caches=(*self.caches, *other.caches), may_change=self.may_change or other.may_change
        )

    def cached(self) -> "SparkRows":
        kept = materialise(self.frame())
        return replace(self, base=kept, steps=(), caches=(kept,))

    def cached_in_cells(self) -> "SparkRows":
        """For rows that only Python will read. Spark keeps them without looking inside."""
        return self.map(_to_cells, "cell binary").cached().map(_from_cells, self.schema)

    def map_and_summarise(
        self, step: Callable[[Batches], Iterable[Any]], schema: Schema
    ) -> tuple["SparkRows", list[Any]]:
        own = as_struct(schema)
        both = StructType([*own, StructField(_SUMMARY, BinaryType())])
        kept = self.map(partial(_with_summaries, step, both), both).cached()
        try:
            summaries = collect_values(kept.base.select(F.col(_SUMMARY).alias("value")).dropna())
        except BaseException:
            kept.release()
            raise
        return kept.continued_in(kept.base.where(f"{_SUMMARY} is null").drop(_SUMMARY), own), summaries

    def collect(self) -> pa.Table:
        return collect_arrow(self.frame())

    def tallies(self) -> Tallies:
        """Run the steps for what they count."""
        return sum(collect_values(self.map_counting(_only_tallies, VALUE_SCHEMA).frame()), Counter())

    def fold(
        self, summarise: Callable[[Batches], Iterable[Summary]], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary | None:
        n_tasks = self.count_tasks()
        merged = self.in_at_most(n_tasks).map(partial(_merged_batch, summarise, merge), VALUE_SCHEMA).frame()
        while n_tasks > sizing.FAN_IN:
            n_tasks = math.ceil(n_tasks / sizing.FAN_IN)
            grouped = place(merged.withColumn("task", F.spark_partition_id() % n_tasks), "task", n_tasks)
            merged = map_batches(grouped, partial(_merged_batch, values_in, merge), VALUE_SCHEMA)
        # At most FAN_IN summaries.
        return _merged(collect_values(merged), merge)


# A frame remembers its steps, so that a public function which is given it can add its own to them.
_rows_of_frames: WeakKeyDictionary[DataFrame, SparkRows] = WeakKeyDictionary()


def with_steps_of(original: DataFrame, copy: SomeFrame) -> SomeFrame:
    """A frame that has the rows and columns of another is given its steps."""
    if original in _rows_of_frames:
        _rows_of_frames[copy] = replace(_rows_of_frames[original], schema=copy.schema)
    return copy


def with_metadata(frame: DataFrame, name: str, metadata: Mapping[str, Any]) -> DataFrame:
    return with_steps_of(frame, frame.withMetadata(name, dict(metadata)))


def in_chunks(batches: Batches) -> Iterator[pa.Table]:
    """Non-empty tables, large enough that many of their rows share values."""
    slices = (
        batch[at : at + sizing.CHUNK_ROWS]
        for batch in batches
        for at in range(0, len(batch), sizing.CHUNK_ROWS)
    )
    return (table.combine_chunks() for table in gathered(slices, len, sizing.CHUNK_ROWS))


def _run(steps: tuple[CountingStep, ...], _token: object, batches: Batches) -> Iterator[pa.RecordBatch]:
    tallies: Tallies = Counter()
    for step in steps:
        batches = step(batches, tallies)
    yield from batches


def _without_tallies(step: Step, batches: Batches, _tallies: Tallies) -> Batches:
    return step(batches)


def _only_tallies(batches: Batches, tallies: Tallies) -> Batches:
    deque(batches, maxlen=0)
    yield value_batch(tallies)


def _select(names: list[str], batches: Batches) -> Batches:
    return (batch.select(names) for batch in batches)


def _where(name: str, values: tuple, batches: Batches) -> Batches:
    return (batch.filter(pc.is_in(batch[name], value_set=pa.array(values))) for batch in batches)


def _with_constant(name: str, text: str, batches: Batches) -> Batches:
    return (batch.add_column(0, name, pa.repeat(text, len(batch))) for batch in batches)


def _conformed(schema: StructType, batches: Batches) -> Batches:
    """With exactly those columns. One that a batch lacks is null."""
    wanted = to_arrow_schema(schema)
    for batch in batches:
        names = batch.schema.names
        columns = [
            batch[each.name] if each.name in names else pa.nulls(len(batch), each.type) for each in wanted
        ]
        yield pa.record_batch(columns, schema=wanted)


def _with_summaries(
    step: Callable[[Batches], Iterable[Any]], schema: StructType, batches: Batches
) -> Batches:
    def as_batch(found: Any) -> pa.RecordBatch:
        return found if isinstance(found, pa.RecordBatch) else value_batch(found).rename_columns([_SUMMARY])

    return _conformed(schema, map(as_batch, step(batches)))


def _to_cells(batches: Batches) -> Batches:
    for table in gathered(batches, len, _CELL_ROWS):
        yield pa.record_batch([pa.array([to_cell(table.combine_chunks())], pa.binary())], ["cell"])


def _from_cells(batches: Batches) -> Batches:
    return (rows for batch in batches for cell in batch["cell"] for rows in from_cell(cell).to_batches())


def _merged(summaries: Iterable[Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary | None:
    remaining = iter(summaries)
    first = next(remaining, None)
    return None if first is None else reduce(merge, remaining, first)


def _merged_batch(
    summarise: Callable[[Batches], Iterable[Summary]],
    merge: Callable[[Summary, Summary], Summary],
    batches: Batches,
) -> Batches:
    merged = _merged(summarise(batches), merge)
    return [] if merged is None else [value_batch(merged)]
