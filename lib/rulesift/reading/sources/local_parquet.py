"""Parquet on a local or mounted disk, read by Arrow inside the tasks.

The JVM would spell out every item and copy it twice on its way to Python. Arrow hands over the file's own
dictionary codes, many times faster. Behind a filter, Spark says which rows are kept. Whatever is not plainly
a scan of ordinary files is left to Spark, and so is any file on which Arrow fails.
"""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import ArrayType, DataType, StringType, TimestampNTZType, TimestampType

from rulesift.engine import sizing
from rulesift.engine.batches import Batches
from rulesift.engine.placement import one_row_per_task, parallelism
from rulesift.engine.quoting import column
from rulesift.engine.rows import SparkRows
from rulesift.engine.sessions.facts import setting
from rulesift.reading.sources.failures import ArrowReadError, file_path
from rulesift.reading.sources.listing import Listing
from rulesift.reading.sources.parquet_footers import Footer
from rulesift.reading.sources.parquet_scans import KeptRows, has_filter, is_kept, kept_rows_by_file, scan_plan

_BATCH_VALUES = 1_000_000
_TASK_VALUES = 30_000_000
_CLOCK_TIME = pa.timestamp("us")


class _File(NamedTuple):
    path: str
    # Its time of change and its footer's checksum.
    version: tuple[int, int]
    # For each column of instants, the zone in which they are read as clock times.
    zones: dict[str, str]
    # The values of its partition columns.
    constants: dict[str, pa.Scalar]


class _RowGroup(NamedTuple):
    file: _File
    number: int
    # Those that are kept.
    n_rows: int
    # In its longest column.
    n_values: int
    # None without a filter.
    kept: KeptRows | None


@dataclass(frozen=True)
class LocalParquet:
    frame: DataFrame
    groups: list[_RowGroup]
    # The columns that Arrow reads as Spark does, from every file or its folders. Instants become clock times.
    types: dict[str, pa.DataType]

    @classmethod
    def of_listing(
        cls, frame: DataFrame, listing: Listing, files: list[str], is_filtered: bool
    ) -> "LocalParquet | None":
        """For the frame of some files that were listed here, so that their folders' values are known."""
        found = cls._of_files(frame, files, is_filtered, uses_stated_zones=True)
        if found is None:
            return None
        paths = list(map(file_path, listing.files))
        return found._with_constants(
            {name: dict(zip(paths, values, strict=True)) for name, values in listing.partitions.items()}
        )

    @classmethod
    def behind(cls, frame: DataFrame) -> "LocalParquet | None":
        """For any frame, if it is the rows of some files, or some of their rows, and nothing else."""
        # Spark lists Parquet's summaries, which hold no rows.
        files = sorted(file for file in frame.inputFiles() if not file.rpartition("/")[2].startswith("_"))
        if not _are_local(files) or (plan := scan_plan(frame)) is None:
            return None
        found = cls._of_files(frame, files, has_filter(plan), uses_stated_zones=False)
        folders = {file.rpartition("/")[0] for file in files}
        if found is None or (len(folders) == 1 and "=" not in min(folders)):
            return found
        return found._with_sparks_partitions()

    @classmethod
    def _of_files(
        cls, frame: DataFrame, files: list[str], is_filtered: bool, *, uses_stated_zones: bool
    ) -> "LocalParquet | None":
        if not _are_local(files):
            return None
        paths, kept = list(map(file_path, files)), None
        if is_filtered:
            kept = kept_rows_by_file(frame) or {}
            paths = sorted(kept) if set(kept) <= set(paths) else []
        if len(paths) > sizing.ARROW_FILES:
            return None
        types = {field.name: kind for field in frame.schema if (kind := _arrow_type(field.dataType))}
        instants = [field.name for field in frame.schema if field.dataType == TimestampType()]
        session_zone = str(setting(frame.sparkSession, "spark.sql.session.timeZone"))
        groups: list[_RowGroup] = []
        for path in paths:
            try:
                footer = Footer.of_local_file(path)
                stated = footer.zones if uses_stated_zones else {}
                zones = {name: stated.get(name, session_zone) for name in instants}
                types = {name: kind for name, kind in types.items() if _can_read(footer, name, kind, zones)}
                file = _File(path, _version(path, footer), zones, {})
            except (OSError, pa.ArrowException):
                return None
            groups.extend(_row_groups(file, footer.metadata, None if kept is None else kept[path]))
        return cls(frame, groups, types) if groups else None

    @property
    def is_filtered(self) -> bool:
        return self.groups[0].kept is not None

    @property
    def n_rows(self) -> int:
        return sum(group.n_rows for group in self.groups)

    def rows(self, fields: Mapping[str, str], item: str, as_text: Collection[str] = ()) -> SparkRows:
        """Each field from the column that it names. Text in the column `item` arrives dictionary-encoded."""
        spark = self.frame.sparkSession
        ends = np.cumsum([group.n_values for group in self.groups])
        cores = parallelism(spark)
        n_tasks = min(cores * math.ceil(ends[-1] / _TASK_VALUES / cores), len(self.groups))
        tasks: list[list[_RowGroup]] = [[] for _ in range(n_tasks)]
        for group, end in zip(self.groups, ends.tolist(), strict=True):
            tasks[(2 * end - group.n_values) * n_tasks // (2 * int(ends[-1]))].append(group)

        wanted, types = {}, {}
        for field, name in fields.items():
            kind = _coded(self.types[name]) if name == item else self.types[name]
            wanted[name] = pa.string() if name in as_text else kind
            own = TimestampNTZType() if kind == _CLOCK_TIME else self.frame.schema[name].dataType
            types[field] = StringType() if name in as_text else own
        step = partial(_read, tasks, dict(fields), wanted, item)
        return SparkRows.of(one_row_per_task(spark, n_tasks), may_change=False).map(step, types)

    def _with_sparks_partitions(self) -> "LocalParquet | None":
        """Only Spark knows which folders a caller's frame takes for columns, and which files it skips."""
        folders = [part for group in self.groups[:1] for part in group.file.path.split("/") if "=" in part]
        in_path = {folder.partition("=")[0].lower() for folder in folders}
        names = [name for name in self.frame.columns if name.lower() in in_path]
        if self.is_filtered and not names:
            return self
        values = [column(name).cast("string") for name in names]
        try:
            by_file = self.frame.groupBy(F.col("_metadata.file_path"), *values).count()
            rows = by_file.limit(sizing.ARROW_FILES + 1).collect()
        except AnalysisException:
            # A view hides where its rows come from.
            return None
        if len({row[0] for row in rows}) < len(rows) or sum(row[-1] for row in rows) != self.n_rows:
            return None
        return self._with_constants(
            {name: {file_path(row[0]): row[at] for row in rows} for at, name in enumerate(names, 1)}
        )

    def _with_constants(self, texts: Mapping[str, Mapping[str, str | None]]) -> "LocalParquet":
        """`texts` has each partition column's value by path. It overrules a file's column of that name."""
        by_name = {name.lower(): name for name in self.frame.columns}
        types = dict(self.types)
        paths = list({group.file.path: None for group in self.groups})
        constants: dict[str, dict[str, pa.Scalar]] = {path: {} for path in paths}
        for folder_name, by_path in texts.items():
            name = by_name[folder_name.lower()]
            types.pop(name, None)
            kind = _arrow_type(self.frame.schema[name].dataType)
            if kind is not None and (kind in (pa.string(), pa.date32()) or pa.types.is_integer(kind)):
                with suppress(pa.ArrowInvalid):
                    values = pa.array(map(by_path.__getitem__, paths), pa.string()).cast(kind)
                    types[name] = kind
                    for path, value in zip(paths, values, strict=True):
                        constants[path][name] = value
        files = {group.file.path: group.file for group in self.groups}
        files = {path: file._replace(constants=constants[path]) for path, file in files.items()}
        return replace(
            self, types=types, groups=[group._replace(file=files[group.file.path]) for group in self.groups]
        )


def _are_local(files: list[str]) -> bool:
    return bool(files) and all(file.startswith("file:/") for file in files)


def _version(path: str, footer: Footer) -> tuple[int, int]:
    return os.stat(path).st_mtime_ns, footer.checksum


def _row_groups(file: _File, footer: pq.FileMetaData, kept: KeptRows | None) -> Iterator[_RowGroup]:
    """Those that have a row to read."""
    first = 0
    for number, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
        n_values = max(group.column(at).num_values for at in range(group.num_columns))
        own, n_rows = None, group.num_rows
        if kept is not None:
            flags = is_kept(kept, first, group.num_rows)
            own, n_rows = np.packbits(flags, bitorder="little"), int(np.count_nonzero(flags))
        if n_rows:
            yield _RowGroup(file, number, n_rows, n_values, own)
        first += group.num_rows


def _arrow_type(kind: DataType) -> pa.DataType | None:
    """As the steps get it. None unless it is text, a number, a time, a flag, or an array of such."""
    if isinstance(kind, ArrayType):
        element = _arrow_type(kind.elementType)
        return pa.list_(element) if element not in (None, _CLOCK_TIME) else None
    if isinstance(kind, TimestampType | TimestampNTZType):
        return _CLOCK_TIME
    plain = ("string", "boolean", "date", "byte", "short", "integer", "long", "float", "double", "decimal")
    return to_arrow_type(kind) if kind.typeName() in plain else None


def _can_read(footer: Footer, name: str, wanted: pa.DataType, zones: Mapping[str, str]) -> bool:
    if footer.schema.get_field_index(name) < 0:
        return False
    stored = footer.schema.field(name).type
    if pa.types.is_temporal(wanted) and footer.has_julian_dates:
        return False
    if wanted == _CLOCK_TIME:
        return pa.types.is_timestamp(stored) and _is_known_zone(zones.get(name, "UTC"))
    return _without_field_names(stored) == wanted


def _without_field_names(kind: pa.DataType) -> pa.DataType:
    return pa.list_(_without_field_names(kind.value_type)) if pa.types.is_list(kind) else kind


def _is_known_zone(zone: str) -> bool:
    """Java has names that Arrow lacks, such as GMT+8 and PST."""
    with suppress(pa.ArrowInvalid):
        pc.local_timestamp(pa.array([0], pa.timestamp("s", zone)))
        return True
    return False


def _coded(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_coded(kind.value_type))
    return pa.dictionary(pa.int32(), kind) if kind == pa.string() else kind


def _read(
    tasks: list[list[_RowGroup]],
    fields: dict[str, str],
    types: dict[str, pa.DataType],
    item: str,
    batches: Batches,
) -> Iterator[pa.RecordBatch]:
    for group in (group for batch in batches for task in batch["id"].to_pylist() for group in tasks[task]):
        file = group.file
        try:
            for rows in _kept_rows(group, [name for name in types if name not in file.constants], item):
                columns = [_converted(rows, name, types[name], file) for name in fields.values()]
                yield pa.record_batch(columns, list(fields))
        except (OSError, pa.ArrowException) as error:
            raise ArrowReadError(f"{file.path} cannot be read ({' '.join(str(error).split())}).") from None


def _converted(rows: pa.RecordBatch, name: str, kind: pa.DataType, file: _File) -> pa.Array:
    if name in file.constants:
        return pa.repeat(file.constants[name], rows.num_rows).cast(kind)
    if name in file.zones:
        return pc.local_timestamp(rows[name].cast(pa.timestamp("us", file.zones[name]), safe=False))
    return rows[name].cast(kind, safe=False)


def _kept_rows(group: _RowGroup, columns: list[str], item: str) -> Iterator[pa.RecordBatch]:
    path = group.file.path
    footer = Footer.of_local_file(path)
    if _version(path, footer) != group.file.version:
        raise OSError("It was replaced after the job began")
    stored = footer.metadata.row_group(group.number)
    # Arrow cannot make a dictionary of delta-encoded text as it reads.
    coded = [
        chunk.path_in_schema
        for chunk in map(stored.column, range(stored.num_columns))
        if f"{chunk.path_in_schema}.".startswith(f"{item}.")
        and not any(encoding.startswith("DELTA") for encoding in chunk.encodings)
    ]
    size = math.ceil(stored.num_rows / math.ceil(group.n_values / _BATCH_VALUES))
    first = 0
    # In nanoseconds, a year such as 9999 would overflow.
    with pq.ParquetFile(
        path, metadata=footer.metadata, read_dictionary=coded, coerce_int96_timestamp_unit="us"
    ) as file:
        for rows in file.iter_batches(size, [group.number], columns, use_threads=False):
            flags = None if group.kept is None else is_kept(group.kept, first, len(rows))
            first += len(rows)
            yield rows if flags is None or flags.all() else rows.filter(pa.array(flags))
