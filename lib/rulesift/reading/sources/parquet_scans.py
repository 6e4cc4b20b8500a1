"""Whether a frame is rows of Parquet files just as they are stored, and which rows."""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.transfer import collect_arrow
from rulesift.reading.sources.failures import file_path

# A step that can only drop rows or columns. One that makes a column has AS, which a long list could hide.
_DROPPING = (
    r"(?:\*\(1\) )?(?:ColumnarToRow|Filter [^\n]*|Project \[(?![^\n]*(?: AS |more fields))[^\n]*)\s+\+- "
)
# Delta and its like have file indexes of their own, and rows that their files hold but the table does not.
_SCAN = r"(?:\*\(1\) )?FileScan parquet [^\n]*Format: Parquet, Location: InMemoryFileIndex[^\n]*"
_PLAN = re.compile(rf"== Physical Plan ==\s+(?:{_DROPPING})*{_SCAN}\s*")
_FILTER = re.compile(r"Filter |PartitionFilters: \[(?!\])")
# The driver holds a bit for each row, in at most this many stretches of a file: 500 million rows.
_MOST_STRETCHES, _STRETCH_WORDS = 2_000, 4_096

# Bit i, counted from the lowest of the first byte, is set if the file's row i is kept. Zeros may be left off.
KeptRows = NDArray[np.uint8]


def scan_plan(frame: DataFrame) -> str | None:
    """None unless Spark would only read the files, and perhaps filter their rows."""
    # The view that `sql` makes and drops would take a cache with it.
    if frame.storageLevel.useMemory or frame.storageLevel.useDisk:
        return None
    # One row.
    [(plan,)] = frame.sparkSession.sql("EXPLAIN SELECT * FROM {frame}", frame=frame).collect()
    return plan if _PLAN.fullmatch(plan) else None


def has_filter(plan: str) -> bool:
    return _FILTER.search(plan) is not None


def kept_rows_by_file(frame: DataFrame) -> dict[str, KeptRows] | None:
    """For each file that has any. Spark reads only the columns of the filter. None if they are too many."""
    try:
        places = frame.selectExpr("_metadata.file_path as file", "_metadata.row_index as row")
        by_word = places.groupBy("file", F.expr("row div 64").alias("word"))
        words = by_word.agg(F.expr("bit_or(shiftleft(1L, int(row % 64)))").alias("bits"))
        by_stretch = words.groupBy("file", F.expr(f"word div {_STRETCH_WORDS}"))
        stretches = by_stretch.agg(F.collect_list(F.struct("word", "bits")).alias("words"))
        table = collect_arrow(stretches.select("file", "words.word", "words.bits").limit(_MOST_STRETCHES + 1))
    except AnalysisException:
        # A view hides where its rows come from.
        return None
    if len(table) > _MOST_STRETCHES:
        return None
    found = defaultdict(list)
    for file, word, bits in zip(table["file"].to_pylist(), table["word"], table["bits"], strict=True):
        found[file_path(file)].append(np.array([word.values, bits.values]))
    return {path: _laid_out(*np.hstack(stretches)) for path, stretches in found.items()}


def is_kept(kept: KeptRows, first: int, n_rows: int) -> NDArray[np.bool_]:
    bits = np.zeros(first % 8 + n_rows, np.uint8)
    stated = np.unpackbits(kept[first // 8 : (first + n_rows + 7) // 8], bitorder="little")[: len(bits)]
    bits[: len(stated)] = stated
    return bits[first % 8 :].view(bool)


def _laid_out(places: NDArray[np.int64], bits: NDArray[np.int64]) -> KeptRows:
    words = np.zeros(places.max() + 1, "<i8")
    words[places] = bits
    return words.view(np.uint8)
