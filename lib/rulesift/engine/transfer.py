"""Moving data between Spark, Arrow and NumPy."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

BatchFunction = Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def collect_arrow(frame: DataFrame) -> pa.Table:
    """All rows on the driver. The caller states what bounds them."""
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    # Spark 3.5
    rows = [row.asDict(recursive=True) for row in frame.collect()]
    return pa.Table.from_pylist(rows, schema=to_arrow_schema(frame.schema))


def binary_cells(arrays: Sequence[NDArray]) -> pa.Array:
    """A binary column with one array in each cell, which Spark moves without looking at its elements."""
    return pa.array([array.tobytes() for array in arrays], pa.binary())


def cell_array(cell: pa.Scalar, dtype: DTypeLike) -> NDArray:
    """The array in one of those cells, as an aligned, writable copy: numba compiles once per array kind."""
    return np.frombuffer(cell.as_buffer(), dtype).copy()


def list_column(offsets: NDArray, values: pa.Array) -> pa.ListArray:
    """An array column whose row i is values[offsets[i]:offsets[i + 1]]."""
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)
