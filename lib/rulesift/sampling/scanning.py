"""Searches over a whole table: a block of queries goes to every task, and what the tasks find is merged."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.transfer import binary_cells, cell_array, collect_arrow
from rulesift.progress import log
from rulesift.sampling.features import BLOCK_VALUES
from rulesift.sampling.metric import Integers
from rulesift.sampling.rows import Rows
from rulesift.sampling.search import Search
from rulesift.sampling.space import Space

# The most values that all tasks together send back for one block of queries: 128 MB.
_FINDINGS_VALUES = 1 << 24

# Which rows a search looks at, from their classes and its own: np.equal or np.not_equal.
Among = Callable[[Integers, int], NDArray[np.bool_]]


def query_blocks(
    space: Space, points: DataFrame, n_queries: int, depth: int
) -> Iterator[tuple[Rows, Integers]]:
    """The rows with distinct ids, a block at a time, and how many rows share each id."""
    by_size = BLOCK_VALUES // (space.features.width + 3 * depth)
    by_findings = _FINDINGS_VALUES // (3 * depth * space.n_tasks)
    n_blocks = math.ceil(n_queries / max(1, min(by_size, by_findings)))
    schema = "points binary, classes binary, keys binary, ids binary, repeats binary"
    for number in range(n_blocks):
        if n_blocks > 1:
            log.info("Searching for block %d of %d", number + 1, n_blocks)
        share = points.where(F.pmod("id", F.lit(n_blocks)) == number).coalesce(space.n_tasks)
        # Ids are hashes, so each share is about BLOCK_VALUES at most.
        packed = collect_arrow(share.mapInArrow(partial(_pack, space=space), schema))
        if packed.num_rows:
            values, classes, keys, ids, repeats = (
                np.concatenate([cell_array(cell, np.int64) for cell in cells]) for cells in packed.columns
            )
            yield _distinct(Rows(values.view(float).reshape(len(ids), -1), classes, keys, ids), repeats)


def scan(space: Space, points: DataFrame, searches: Mapping[int, Search], among: Among) -> None:
    """Run each class's search over all of `points`."""
    task = partial(_visit, space=space, searches=searches, among=among)
    # One row per task and class, which query_blocks keeps to _FINDINGS_VALUES in all.
    found = collect_arrow(points.mapInArrow(task, "class long, findings binary"))
    for code, findings in zip(found["class"].to_pylist(), found["findings"], strict=True):
        searches[code].merge(cell_array(findings, np.int64))


def _distinct(rows: Rows, repeats: Integers) -> tuple[Rows, Integers]:
    _, first, groups = np.unique(rows.ids, return_index=True, return_inverse=True)
    return rows[first], np.bincount(groups, repeats).astype(np.int64)


def _pack(batches: Iterable[pa.RecordBatch], space: Space) -> Iterator[pa.RecordBatch]:
    for block in space.blocks(batches):
        rows, repeats = _distinct(block, np.ones(len(block), np.int64))
        arrays = {**vars(rows), "repeats": repeats}
        yield pa.RecordBatch.from_pydict({name: binary_cells([array]) for name, array in arrays.items()})


def _visit(
    batches: Iterable[pa.RecordBatch], space: Space, searches: Mapping[int, Search], among: Among
) -> Iterator[pa.RecordBatch]:
    searches = deepcopy(searches)
    for rows in space.blocks(batches):
        for code, search in searches.items():
            search.visit(rows, np.flatnonzero(among(rows.classes, code)))
    findings = binary_cells([search.findings() for search in searches.values()])
    yield pa.RecordBatch.from_pydict({"class": list(searches), "findings": findings})
