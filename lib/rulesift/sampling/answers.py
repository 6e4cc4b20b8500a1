"""Handing what a search found back to Spark, to be joined with the rows that it is about."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession

from rulesift.engine.transfer import list_column


def answers_frame(spark: SparkSession, blocks: Iterable[Sequence[NDArray]], **types: str) -> DataFrame:
    """Each block has an array for each column; a matrix makes an array column. It travels as one cell."""
    cells = [(_encode(block, list(types)),) for block in blocks if len(block[0])]
    schema = ", ".join(f"{name} {kind}" for name, kind in types.items())
    return spark.createDataFrame(cells, "block binary").mapInArrow(_decode, schema)


def _encode(block: Sequence[NDArray], names: list[str]) -> bytes:
    columns = [
        pa.array(array)
        if array.ndim == 1
        else list_column(np.arange(len(array) + 1) * array.shape[1], pa.array(array.ravel()))
        for array in block
    ]
    batch = pa.record_batch(columns, names)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue().to_pybytes()


def _decode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for cell in batch["block"]:
            yield from pa.ipc.open_stream(cell.as_py())
