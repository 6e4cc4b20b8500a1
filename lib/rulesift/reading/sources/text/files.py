"""The raw lines of text files. One sample gives their encoding and delimiter."""

import re
from itertools import takewhile
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ByteType, DataType, LongType, StringType, StructField, StructType

from rulesift.engine.one_state import in_one_state
from rulesift.engine.placement import parallelism
from rulesift.engine.quoting import column
from rulesift.engine.rows import CountingStep, SparkRows
from rulesift.errors import InputError
from rulesift.reading.filters.time_filter import Pruning
from rulesift.reading.rows import DROP_REASON, FILE, LINE
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.failures import ReadHints, file_name
from rulesift.reading.sources.listing import Listing
from rulesift.reading.sources.source import SAMPLE_ROWS
from rulesift.reading.sources.text.parts import (
    WHOLE,
    Part,
    check_is_text,
    guess_encoding,
    is_wide,
    joined,
    parts_in,
)
from rulesift.reading.sources.text.records import Dialect, ParsedRow, RecordReader
from rulesift.records import InputFacts

_DELIMITERS = ",;\t|"
_SNIFFED_LINES = 60
_SNIFFED_CHARACTERS = 20_000
# Text shrinks by about this much. It only sizes the work.
_COMPRESSION = 6
_MOST_WHOLE_FILE_TASKS = 1000
_LINES = StructType([StructField("value", StringType())])


def detect_delimiter(text: str, file: str, *, is_fimi: bool) -> str:
    """A space stands for any run of white space."""
    if stated := re.match(r'"?sep=(.)', text):
        return stated[1]
    if re.search(r"\.(tsv|tab)(\.gz|\.bz2)?$", file.lower()):
        return "\t"
    candidates = [mark for mark in _DELIMITERS if mark in text]
    only_numbers = " " in text and re.fullmatch(r"[\d\s]*", text)
    if set(candidates) <= {"\t"} and (is_fimi or (only_numbers and not candidates)):
        return " "
    if len(candidates) < 2:
        return (*candidates, ",")[0]
    from clevercsv import Detector

    telling = [line for line in text.split("\n") if any(mark in line for mark in candidates)]
    sample = "\n".join(telling[:_SNIFFED_LINES])[:_SNIFFED_CHARACTERS]
    dialect = Detector().detect(sample, delimiters=candidates)
    if dialect is None or not dialect.delimiter:
        shown = " or ".join(map(repr, candidates))
        raise InputError(f"The fields of {file} could be separated by {shown}. Say which with --delimiter.")
    return dialect.delimiter


class TextFiles:
    def __init__(
        self,
        listing: Listing,
        pruning: Pruning,
        settings: TableSettings,
        hints: ReadHints,
        facts: InputFacts,
    ) -> None:
        self.listing, self.settings, self.facts = listing, settings, facts
        self._whole_files = hints.whole_files
        self._pruning = pruning
        self._lines = listing.load("text", _LINES)
        self.partition_columns = self._lines.columns[1:]
        first_lines, path = self._first_lines()
        check_is_text(joined(first_lines), file_name(path))
        encoding = settings.encoding or guess_encoding(joined(first_lines))
        if is_wide(encoding):
            # Wide text is split at one byte only, so that it can be put together again exactly.
            self._lines = listing.load("text", _LINES, lineSep="\n")
            first_lines, path = self._first_lines()
        self._decode_sample(first_lines, path, encoding)
        self.dialect = Dialect(self._folder, encoding, self._delimiter(self._sampled_text), hints.backslashes)
        facts |= {"encoding": encoding, "delimiter": self.dialect.delimiter}

    def sample_part(self) -> Part:
        return Part(self._sampled_file, self._sampled_start, {}, iter([self._sampled_text]))

    def sample_records(self) -> list[ParsedRow]:
        """The sample's records below the rows that the user asked to skip."""
        reader, skip_rows = RecordReader(self.sample_part(), self.dialect), self.settings.skip_rows or 0
        records = reader.head(skip_rows)[skip_rows:]
        return records + [record for text in reader.chunks(is_sample=True) for record in reader.split(text)]

    def notices(self) -> list[str]:
        encoding = self.dialect.encoding
        if self.settings.encoding is not None or encoding.startswith("utf"):
            return []
        word = re.search(r"\w*[^\0-\x7f]+\w*", self._sampled_text)
        example = f", which gives {word[0]!r}" if word else ""
        return [f"The text is not UTF-8, and was read as {encoding}{example}. If wrong, give --encoding."]

    def rows(self, parser: CountingStep, types: dict[str, DataType], constants: dict[str, str]) -> SparkRows:
        """`constants` gives the partition column behind each field that comes from one."""
        path, start = F.col("_metadata.file_path"), F.col("_metadata.file_block_start")
        columns = [F.col("value").cast("binary").alias("line"), _start().alias("start")]
        columns += [column(name).cast("string").alias(field) for field, name in constants.items()]
        place = []
        if len(self.listing.files) > 1:
            columns.append(F.substring(path, len(self._folder) + 1, 1 << 20).alias("file"))
            place = ["file"]
        if not self._whole_files:
            lines = in_one_state(self._selected(columns), ignoring=["start"])
            return SparkRows.of(lines).map_counting(parser, types)
        lines = self._selected(
            [*columns, start.alias("byte"), F.monotonically_increasing_id().alias("order")]
        )
        lines = in_one_state(lines, ignoring=["start", "byte", "order"])
        n_tasks = min(len(self.listing.files), _MOST_WHOLE_FILE_TASKS)
        in_order = lines.repartition(n_tasks, *place).sortWithinPartitions(*place, "byte", "order")
        lines = in_order.drop("byte", "order").withColumn("start", F.lit(WHOLE))
        return SparkRows.of(lines).map_counting(parser, types)

    def output_types(self, types: dict[str, DataType], numbered: bool) -> dict[str, DataType]:
        origin: dict[str, DataType] = {FILE: StringType()} if len(self.listing.files) > 1 else {}
        return {**types, DROP_REASON: ByteType(), **({**origin, LINE: LongType()} if numbered else {})}

    def estimate_rows(self) -> int:
        sizes = [(self.listing.files[0], self._sampled_size)]
        if len(self.listing.files) > 1:
            files = self._pruning.apply(self.listing.load("binaryFile"))
            n_tasks = parallelism(files.sparkSession)
            # One short row per file.
            sizes = [
                (row.path, row.length) for row in files.select("path", "length").coalesce(n_tasks).collect()
            ]
        n_bytes = sum(size * (_COMPRESSION if path.endswith((".gz", ".bz2")) else 1) for path, size in sizes)
        return n_bytes * self._sampled_text.count("\n") // len(self._sampled_text)

    def _selected(self, columns: list[Any]) -> DataFrame:
        return self._pruning.apply(self._lines).select(columns)

    def _first_lines(self) -> tuple[pa.Array, str]:
        """Spark reads them, since Python may have no way to reach the files. The largest file comes first."""
        columns = [
            F.col("value").cast("binary"),
            _start().alias("start"),
            "_metadata.file_path",
            "_metadata.file_size",
        ]
        most = SAMPLE_ROWS + (self.settings.skip_rows or 0)
        rows = self._selected(columns).where("start <= 0").limit(most).collect()
        if not rows:
            raise InputError(f"{self.listing.name} has no rows. Check that it is the input that you meant.")
        _, self._sampled_start, path, self._sampled_size = rows[0]
        return pa.array([bytes(row[0]) for row in rows if row[2] == path], pa.binary()), path

    def _decode_sample(self, lines: pa.Array, path: str, encoding: str) -> None:
        self._folder = _shared_prefix(path, self.listing.files)
        start = WHOLE if self._whole_files else self._sampled_start
        batch = pa.RecordBatch.from_pydict({"line": lines, "start": [start] * len(lines)})
        part = next(parts_in([batch], path, encoding))
        self._sampled_file, self._sampled_start = part.file, start
        self._sampled_text = "".join(part.chunks) or "\n"

    def _delimiter(self, text: str) -> str:
        if self.settings.stated_delimiter is not None:
            return self.settings.stated_delimiter
        below_title = text.split("\n", self.settings.skip_rows or 0)[-1]
        is_fimi = self.listing.format == "dat" and not self.settings.named_columns
        return detect_delimiter(below_title, self._sampled_file, is_fimi=is_fimi)


def _start() -> Column:
    is_whole = F.col("_metadata.file_block_length") >= F.col("_metadata.file_size")
    return F.when(is_whole, WHOLE).otherwise(F.col("_metadata.file_block_start"))


def _shared_prefix(path: str, files: list[str]) -> str:
    """What all files' paths have in common, spelt as in `path`. It need not travel with every line."""
    if len(files) == 1:
        return path
    names = [file_name(file).split("/") for file in [path, *files]]
    n_shared = sum(1 for _ in takewhile(lambda same: len(set(same)) == 1, zip(*names, strict=False)))
    return path.rsplit("/", len(names[0]) - n_shared)[0] + "/"
