"""The columns that travel with an input's rows: where each came from, and why it is left out."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.batches import Batches, with_columns
from rulesift.engine.rows import Tallies
from rulesift.reading.accounting import REASONS

# A row that is left out travels on with the reason in this column, so counting needs no second pass.
DROP_REASON = "_drop_reason"
DROP_CODES = {reason: code for code, reason in enumerate(REASONS, 1)}
# Where a row came from, for an input that has no key.
FILE, LINE = "_file", "_line"
# With a joined table's number after it, the column that marks the rows which have no match there.
UNMATCHED = "_unmatched"


def kept_rows(batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    """The step that counts every row and drops those that are left out."""
    for batch in batches:
        tallies["rows"] += batch.num_rows
        kept = batch.select([name for name in batch.schema.names if name != DROP_REASON])
        if DROP_REASON in batch.schema.names and (reasons := np.asarray(batch[DROP_REASON])).any():
            counts = np.bincount(reasons, minlength=len(DROP_CODES) + 1)
            tallies.update({reason: int(counts[code]) for reason, code in DROP_CODES.items()})
            kept = kept.filter(pa.array(reasons == 0))
        if marks := [name for name in kept.schema.names if name.startswith(UNMATCHED)]:
            tallies.update({name: kept[name].true_count for name in marks}, joined_rows=kept.num_rows)
        if kept.num_rows:
            yield kept


def leave_out(batch: pa.RecordBatch, unwanted: np.ndarray, reason: str) -> pa.RecordBatch:
    reasons = (
        np.asarray(batch[DROP_REASON])
        if DROP_REASON in batch.schema.names
        else np.zeros(batch.num_rows, np.int8)
    )
    reasons = np.where(unwanted & (reasons == 0), np.int8(DROP_CODES[reason]), reasons)
    return with_columns(batch, {DROP_REASON: pa.array(reasons)})


def live_values(batch: pa.RecordBatch, name: str) -> pa.Array:
    """A column with null in the rows that are left out, whose values must not stop the job."""
    if DROP_REASON not in batch.schema.names or not np.asarray(batch[DROP_REASON]).any():
        return batch[name]
    return pc.if_else(pc.equal(batch[DROP_REASON], 0), batch[name], None)
