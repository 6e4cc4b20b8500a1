"""Python steps that follow one another in one task.

Two `mapInArrow` calls in a row send every row to the JVM and back, which costs more than most steps do.
A frame that `chained` gave remembers its steps, so that the next one, a fold or a write can join them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from rulesift.engine.materialise import materialise
from rulesift.engine.transfer import Batches, from_cell, gathered, map_batches, to_cell

Step = Callable[[Batches], Iterator[pa.RecordBatch]]

_CELL_ROWS = 50_000


@dataclass(frozen=True)
class Chain:
    base: DataFrame
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, frame: DataFrame) -> "Chain":
        """With no steps, unless this very frame came from `chained`."""
        return _chains.get(frame) or cls(frame)

    def in_at_most(self, n_tasks: int) -> "Chain":
        return Chain(self.base.coalesce(n_tasks), self.steps)

    def then(self, step: Step, schema: StructType | str) -> DataFrame:
        steps = (*self.steps, step)
        frame = map_batches(self.base, partial(_run, steps), schema)
        _chains[frame] = Chain(self.base, steps)
        return frame


_chains: WeakKeyDictionary[DataFrame, Chain] = WeakKeyDictionary()


def chained(frame: DataFrame, step: Step, schema: StructType | str) -> DataFrame:
    """The same rows as `frame.mapInArrow(step, schema)`."""
    return Chain.of(frame).then(step, schema)


def is_chained(frame: DataFrame) -> bool:
    return frame in _chains


def selected(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """The same rows as `frame.select(names)`."""
    if not is_chained(frame):
        return frame.select(*names)
    return chained(frame, partial(_select, list(names)), StructType([frame.schema[name] for name in names]))


def with_metadata(frame: DataFrame, name: str, metadata: dict[str, Any]) -> DataFrame:
    """The same as `frame.withMetadata(name, metadata)`."""
    described = frame.withMetadata(name, metadata)
    if is_chained(frame):
        _chains[described] = _chains[frame]
    return described


def kept_in_cells(frame: DataFrame) -> tuple[DataFrame, DataFrame]:
    """The same rows, and the cells that Spark keeps them in without looking inside."""
    cells = materialise(chained(frame, _to_cells, "cell binary"))
    return Chain(cells).then(_from_cells, frame.schema), cells


def _run(steps: tuple[Step, ...], batches: Batches) -> Iterator[pa.RecordBatch]:
    for step in steps:
        batches = step(batches)
    yield from batches


def _select(names: list[str], batches: Batches) -> Iterator[pa.RecordBatch]:
    return (batch.select(names) for batch in batches)


def _to_cells(batches: Batches) -> Iterator[pa.RecordBatch]:
    for table in gathered(batches, len, _CELL_ROWS):
        yield pa.record_batch([pa.array([to_cell(table.combine_chunks())], pa.binary())], ["cell"])


def _from_cells(batches: Batches) -> Iterator[pa.RecordBatch]:
    return (rows for batch in batches for cell in batch["cell"] for rows in from_cell(cell).to_batches())
