"""Parquet on a local or mounted disk, read by Arrow inside the tasks.

The JVM would spell out every item and copy it twice on its way to Python. Arrow hands over the file's own
dictionary codes, many times faster. Behind a filter, Spark says which rows are kept. Whatever is not plainly
a scan of ordinary files is left to Spark.
"""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType

from rulesift.engine.placement import one_row_per_task, parallelism
from rulesift.engine.transfer import Batches
from rulesift.reading.rows import Rows, Tallies
from rulesift.reading.sources.failures import file_path, unreadable
from rulesift.reading.sources.listing import partition_values
from rulesift.reading.sources.parquet_scans import KeptRows, has_filter, is_kept, kept_rows_by_file, scan_plan

# The driver reads each file's footer.
_MOST_FILES = 5_000
_BATCH_VALUES = 1_000_000
_TASK_VALUES = 30_000_000


class _RowGroup(NamedTuple):
    path: str
    number: int
    # Those that are kept.
    n_rows: int
    # In its longest column.
    n_values: int
    n_bytes: int
    # None without a filter.
    kept: KeptRows | None


@dataclass(frozen=True)
class LocalParquet:
    frame: DataFrame
    groups: list[_RowGroup]
    # The columns that every file has in one plain type, which is also the frame's.
    types: dict[str, pa.DataType]
    # For those of them that are partition columns, each file's value.
    from_folders: dict[str, dict[str, pa.Scalar]]

    @classmethod
    def behind(cls, frame: DataFrame) -> "LocalParquet | None":
        """The files, if the frame is their rows, or some of them, and nothing else."""
        # Spark lists Parquet's summaries, which hold no rows.
        files = sorted(file for file in frame.inputFiles() if not file.rpartition("/")[2].startswith("_"))
        are_local = files and all(re.match(r"file:/", file) for file in files)
        if not are_local or (plan := scan_plan(frame)) is None:
            return None
        kept: dict[str, KeptRows] = {}
        if has_filter(plan):
            kept = kept_rows_by_file(frame) or {}
            files = [file for file in files if file_path(file) in kept]
        if not 0 < len(files) <= _MOST_FILES or len(files) < len(kept):
            return None
        groups: list[_RowGroup] = []
        schemas = set()
        for path in map(file_path, files):
            try:
                footer = pq.read_metadata(path)
                schemas.add(tuple((f.name, _plain(f.type)) for f in footer.schema.to_arrow_schema()))
            except (OSError, pa.ArrowException):
                return None
            groups.extend(_row_groups(path, footer, kept.get(path)))
        # The list of files is no promise: Spark passes over one that lies beside partitions' folders.
        may_differ = not kept and len({file.rpartition("/")[0] for file in files}) > 1
        if not groups or (may_differ and frame.count() != sum(group.n_rows for group in groups)):
            return None
        wanted = {field.name: _plain_type_of(field.dataType) for field in frame.schema}
        shared = set.intersection(*map(set, schemas))
        types = {
            name: kind for name, stored in shared if (kind := wanted.get(name)) and _reads_as(stored, kind)
        }
        in_files = {name.lower() for schema in schemas for name, _ in schema}
        from_folders = {}
        for name, kind in wanted.items():
            if kind and name.lower() not in in_files and (values := _from_folders(files, name, kind)):
                types[name], from_folders[name] = kind, dict(zip(map(file_path, files), values, strict=True))
        return cls(frame, groups, types, from_folders)

    @property
    def is_filtered(self) -> bool:
        return self.groups[0].kept is not None

    @property
    def n_rows(self) -> int:
        return sum(group.n_rows for group in self.groups)

    def rows(self, fields: Mapping[str, str], item: str) -> Rows:
        """Each field from the column that it names. Text in the column `item` arrives dictionary-encoded."""
        spark = self.frame.sparkSession
        ends = np.cumsum([group.n_values for group in self.groups])
        cores = parallelism(spark)
        n_tasks = min(cores * math.ceil(ends[-1] / _TASK_VALUES / cores), len(self.groups))
        tasks: list[list[_RowGroup]] = [[] for _ in range(n_tasks)]
        for group, end in zip(self.groups, ends.tolist(), strict=True):
            tasks[(2 * end - group.n_values) * n_tasks // (2 * int(ends[-1]))].append(group)
        columns = {name: _coded(kind) if name == item else kind for name, kind in self.types.items()}
        constants = {name: self.from_folders[name] for name in fields.values() if name in self.from_folders}
        wanted = {name: columns[name] for name in fields.values()}
        step = partial(_read, tasks, dict(fields), wanted, constants, item)
        types = {field: self.frame.schema[name].dataType for field, name in fields.items()}
        return Rows(one_row_per_task(spark, n_tasks), types, (step,))


def _row_groups(path: str, footer: pq.FileMetaData, kept: KeptRows | None) -> Iterator[_RowGroup]:
    """Those that have a row to read."""
    first = 0
    for number, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
        n_values = max(group.column(at).num_values for at in range(group.num_columns))
        own, n_rows = None, group.num_rows
        if kept is not None:
            flags = is_kept(kept, first, group.num_rows)
            own, n_rows = np.packbits(flags, bitorder="little"), int(np.count_nonzero(flags))
        if n_rows:
            yield _RowGroup(path, number, n_rows, n_values, group.total_byte_size, own)
        first += group.num_rows


def _plain(kind: pa.DataType) -> pa.DataType | None:
    """The type as Spark would send it. None unless it is text, a number, a time, a flag, or an array."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        element = _plain(kind.value_type)
        return element and pa.list_(element)
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if kind in (pa.string(), pa.large_string()):
        return pa.string()
    is_number = (
        pa.types.is_signed_integer(kind) or pa.types.is_decimal(kind) or kind in (pa.float32(), pa.float64())
    )
    return kind if is_number or pa.types.is_timestamp(kind) or kind in (pa.bool_(), pa.date32()) else None


def _plain_type_of(kind: DataType) -> pa.DataType | None:
    with suppress(TypeError):
        return _plain(to_arrow_type(kind))
    return None


def _reads_as(stored: pa.DataType | None, wanted: pa.DataType) -> bool:
    """Spark's old way of storing an instant looks to Arrow like a time with no zone."""
    return stored == wanted or (
        pa.types.is_timestamp(wanted) and stored is not None and pa.types.is_timestamp(stored)
    )


def _from_folders(files: list[str], name: str, kind: pa.DataType) -> list[pa.Scalar] | None:
    values = partition_values(files, name)
    if values is not None and (kind in (pa.string(), pa.date32()) or pa.types.is_integer(kind)):
        with suppress(pa.ArrowInvalid):
            return list(pa.array(values, pa.string()).cast(kind))
    return None


def _coded(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_coded(kind.value_type))
    return pa.dictionary(pa.int32(), kind) if kind == pa.string() else kind


def _read(
    tasks: list[list[_RowGroup]],
    fields: dict[str, str],
    types: dict[str, pa.DataType],
    constants: dict[str, dict[str, pa.Scalar]],
    item: str,
    batches: Batches,
    _tallies: Tallies,
) -> Iterator[pa.RecordBatch]:
    for group in (group for batch in batches for task in batch["id"].to_pylist() for group in tasks[task]):
        try:
            stored = [name for name in types if name not in constants]
            for rows in _kept_rows(group, stored, item):
                columns = [
                    pa.repeat(constants[name][group.path], rows.num_rows)
                    if name in constants
                    else rows[name].cast(types[name], safe=False)
                    for name in fields.values()
                ]
                yield pa.record_batch(columns, list(fields))
        except (OSError, pa.ArrowException) as error:
            raise unreadable(group.path, " ".join(str(error).split())) from None


def _kept_rows(group: _RowGroup, columns: list[str], item: str) -> Iterator[pa.RecordBatch]:
    footer = pq.read_metadata(group.path)
    if (
        group.number >= footer.num_row_groups
        or footer.row_group(group.number).total_byte_size != group.n_bytes
    ):
        raise OSError("It was replaced after the job began.")
    leaves = [leaf.path for leaf in footer.schema if f"{leaf.path}.".startswith(f"{item}.")]
    size = math.ceil(footer.row_group(group.number).num_rows / math.ceil(group.n_values / _BATCH_VALUES))
    first = 0
    with pq.ParquetFile(group.path, metadata=footer, read_dictionary=leaves) as file:
        for rows in file.iter_batches(size, [group.number], columns, use_threads=False):
            flags = None if group.kept is None else is_kept(group.kept, first, len(rows))
            first += len(rows)
            yield rows if flags is None or flags.all() else rows.filter(pa.array(flags))
