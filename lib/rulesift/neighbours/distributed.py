"""Searches over a whole table.

A block of queries goes to every task, what the tasks find is merged on the driver, and the answers go back to
Spark to be joined with the rows that they are about.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.engine.batches import binary_cell, cell_array, from_cell, list_column, to_cell
from rulesift.engine.transfer import collect_arrow, map_batches
from rulesift.neighbours.coordinates import BLOCK_VALUES
from rulesift.neighbours.metric import Integers, Points
from rulesift.neighbours.search import Search
from rulesift.neighbours.space import Space
from rulesift.progress import log

# The most values that all tasks together send back for one block of queries: 128 MB.
_FINDINGS_VALUES = 1 << 24


# Which rows a search looks at, from their classes and its own: np.equal or np.not_equal.
Among = Callable[[Integers, int], NDArray[np.bool_]]


def query_blocks(
    space: Space, points: DataFrame, n_queries: int, depth: int
) -> Iterator[tuple[Points, Integers]]:
    """The rows with distinct ids, a block at a time, and how many rows share each id."""
    by_size = BLOCK_VALUES // (space.coordinates.width + 3 * depth)
    by_findings = _FINDINGS_VALUES // (3 * depth * space.n_tasks)
    n_blocks = math.ceil(n_queries / max(1, min(by_size, by_findings)))
    schema = "points binary, classes binary, keys binary, ids binary, repeats binary"
    for number in range(n_blocks):
        if n_blocks > 1:
            log.info("Searching for block %d of %d", number + 1, n_blocks)
        share = points.where(F.pmod("id", F.lit(n_blocks)) == number).coalesce(space.n_tasks)
        # Ids are hashes, so each share is about BLOCK_VALUES at most.
        packed = collect_arrow(map_batches(share, partial(_pack, space=space), schema))
        if packed.num_rows:
            values, classes, keys, ids, repeats = (
                np.concatenate([cell_array(cell, np.int64) for cell in cells]) for cells in packed.columns
            )
            yield _distinct(Points(values.view(float).reshape(len(ids), -1), classes, keys, ids), repeats)


def search_table(space: Space, points: DataFrame, searches: Mapping[int, Search], among: Among) -> None:
    """Run each class's search over all of `points`."""
    task = partial(_visit, space=space, searches=searches, among=among)
    # One row per task and class, which query_blocks keeps to _FINDINGS_VALUES in all.
    found = collect_arrow(map_batches(points, task, "class long, findings binary"))
    for code, findings in zip(found["class"].to_pylist(), found["findings"], strict=True):
        searches[code].merge(cell_array(findings, np.int64))


def _distinct(rows: Points, repeats: Integers) -> tuple[Points, Integers]:
    _, first, groups = np.unique(rows.ids, return_index=True, return_inverse=True)
    return rows[first], np.bincount(groups, repeats).astype(np.int64)


def _pack(batches: Iterable[pa.RecordBatch], space: Space) -> Iterator[pa.RecordBatch]:
    for block in space.blocks(batches):
        rows, repeats = _distinct(block, np.ones(len(block), np.int64))
        arrays = {**vars(rows), "repeats": repeats}
        yield pa.RecordBatch.from_pydict({name: binary_cell(array) for name, array in arrays.items()})


def _visit(
    batches: Iterable[pa.RecordBatch], space: Space, searches: Mapping[int, Search], among: Among
) -> Iterator[pa.RecordBatch]:
    searches = deepcopy(searches)
    for rows in space.blocks(batches):
        for code, search in searches.items():
            search.visit(rows, np.flatnonzero(among(rows.classes, code)))
    findings = pa.concat_arrays([binary_cell(search.findings()) for search in searches.values()])
    yield pa.RecordBatch.from_pydict({"class": list(searches), "findings": findings})


def answers_frame(spark: SparkSession, blocks: Iterable[Sequence[NDArray]], **types: str) -> DataFrame:
    """Each block has an array for each column; a matrix makes an array column. It travels as one cell."""
    cells = [(_encode(block, list(types)),) for block in blocks if len(block[0])]
    schema = ", ".join(f"{name} {kind}" for name, kind in types.items())
    return map_batches(spark.createDataFrame(cells, "block binary"), _decode, schema)


def _encode(block: Sequence[NDArray], names: list[str]) -> bytes:
    columns = []
    for array in block:
        values = pa.array(array.ravel())
        is_matrix = array.ndim == 2
        columns.append(
            list_column(np.arange(len(array) + 1) * array.shape[1], values) if is_matrix else values
        )
    return to_cell(pa.table(columns, names))


def _decode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for cell in batch["block"]:
            yield from from_cell(cell).to_batches()
