"""Rows on their way through Python steps, which run as one `mapInArrow` and count as they go."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType, StructField, StructType

from rulesift.engine.transfer import Batches, map_batches
from rulesift.reading.accounting import REASONS

Tallies = Counter[str]
Step = Callable[[Batches, Tallies], Iterator[pa.RecordBatch]]

# A row that is left out travels on with the reason in this column, so counting needs no second pass.
FATE = "_fate"
FATES = {reason: code for code, reason in enumerate(REASONS, 1)}
# Where a row came from, for an input that has no key.
FILE, LINE = "_file", "_line"
# With a joined table's number after it, the column that marks the rows which have no match there.
UNMATCHED = "_unmatched"


@dataclass(frozen=True)
class Rows:
    base: DataFrame
    # The columns after the last step.
    types: dict[str, DataType]
    steps: tuple[Step, ...] = ()
    # Whether Spark could find other rows, if it had to compute them again.
    may_change: bool = True

    @classmethod
    def of(cls, frame: DataFrame, *, may_change: bool = True) -> "Rows":
        return cls(frame, {field.name: field.dataType for field in frame.schema}, may_change=may_change)

    def then(self, step: Step, types: dict[str, DataType] | None = None) -> "Rows":
        return replace(self, types=self.types if types is None else types, steps=(*self.steps, step))

    def continued_in(self, frame: DataFrame) -> "Rows":
        """The rows of a frame that was made from these."""
        return Rows.of(frame, may_change=self.may_change)

    def in_at_most(self, n_tasks: int) -> "Rows":
        return replace(self, base=self.base.coalesce(n_tasks))

    def frame(self, schema: str | None = None) -> DataFrame:
        """The rows in Spark. Tallies end here, unless the last step has put them into its output."""
        if not self.steps:
            return self.base
        fields = StructType([StructField(name, kind) for name, kind in self.types.items()])
        # The token stops Spark from answering out of the cache of an earlier read of the same path.
        return map_batches(self.base, partial(_run, self.steps, uuid4()), schema or fields)


def kept_rows(batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    """The step that counts every row and drops those that are left out."""
    for batch in batches:
        tallies["rows"] += batch.num_rows
        kept = batch.select([name for name in batch.schema.names if name != FATE])
        if FATE in batch.schema.names and (fates := np.asarray(batch[FATE])).any():
            counts = np.bincount(fates, minlength=len(FATES) + 1)
            tallies.update({reason: int(counts[code]) for reason, code in FATES.items()})
            kept = kept.filter(pa.array(fates == 0))
        tallies.update(
            {name: kept[name].true_count for name in kept.schema.names if name.startswith(UNMATCHED)}
        )
        if kept.num_rows:
            yield kept


def leave_out(batch: pa.RecordBatch, unwanted: np.ndarray, reason: str) -> pa.RecordBatch:
    fates = np.asarray(batch[FATE]) if FATE in batch.schema.names else np.zeros(batch.num_rows, np.int8)
    fates = np.where(unwanted & (fates == 0), np.int8(FATES[reason]), fates)
    return with_columns(batch, {FATE: pa.array(fates)})


def live_values(batch: pa.RecordBatch, name: str) -> pa.Array:
    """A column with null in the rows that are left out, whose values must not stop the job."""
    if FATE not in batch.schema.names or not np.asarray(batch[FATE]).any():
        return batch[name]
    return pc.if_else(pc.equal(batch[FATE], 0), batch[name], None)


def with_columns(batch: pa.RecordBatch, columns: dict[str, pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict(dict(zip(batch.schema.names, batch.columns, strict=True)) | columns)


def _run(steps: tuple[Step, ...], _token: object, batches: Batches) -> Iterator[pa.RecordBatch]:
    tallies: Tallies = Counter()
    for step in steps:
        batches = step(batches, tallies)
    yield from batches
