"""Arrow batches, cells and columns. Nothing here needs Spark."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Batches = Iterable[pa.RecordBatch]


ArrowRows = TypeVar("ArrowRows", pa.Table, pa.RecordBatch)


def binary_cell(array: NDArray) -> pa.Array:
    """A binary column of one row, which Spark moves without looking at its elements. It is not a copy."""
    ends, data = np.array([0, array.nbytes], np.int32), np.ascontiguousarray(array)
    return pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(ends), pa.py_buffer(data)])


def cell_array(cell: pa.Scalar, dtype: DTypeLike) -> NDArray:
    """The array in such a cell, as an aligned, writable copy: numba compiles once per array kind."""
    return np.frombuffer(cell.as_buffer(), dtype).copy()


def list_column(offsets: NDArray, values: pa.Array) -> pa.ListArray:
    """An array column whose row i is values[offsets[i]:offsets[i + 1]]."""
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


def gathered(batches: Batches, weight: Callable[[pa.RecordBatch], int], enough: int) -> Iterator[pa.Table]:
    """Runs of batches that weigh at least `enough`, and then the rest."""
    pending: list[pa.RecordBatch] = []
    total = 0
    for batch in batches:
        pending.append(batch)
        total += weight(batch)
        if total >= enough:
            yield pa.Table.from_batches(pending)
            pending, total = [], 0
    if pending:
        yield pa.Table.from_batches(pending)


def split_by(labels: NDArray) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Each distinct label with its positions."""
    order = np.argsort(labels, kind="stable")
    for same in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []:
        yield int(labels[same[0]]), same


def to_cell(table: pa.Table) -> bytes:
    """A table as one binary cell, which Spark moves without looking inside."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def from_cell(cell: pa.Scalar) -> pa.Table:
    # The copy is aligned, which a cell in the middle of a column is not.
    return pa.ipc.open_stream(cell.as_py()).read_all()


def with_columns(batch: ArrowRows, columns: Mapping[str, Any]) -> ArrowRows:
    """Each in the place of the column of its name, or else at the end."""
    return batch.from_pydict(dict(zip(batch.schema.names, batch.columns, strict=True)) | dict(columns))
