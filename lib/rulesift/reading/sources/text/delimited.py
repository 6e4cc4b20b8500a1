"""The step that parses the columns of delimited text with a header."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rulesift.engine.batches import Batches, gathered, with_columns
from rulesift.engine.rows import Tallies
from rulesift.errors import InputError
from rulesift.reading.rows import DROP_CODES, DROP_REASON, FILE, LINE
from rulesift.reading.sources.failures import SplitFileError
from rulesift.reading.sources.header import Header, HeaderTolerance, match_header
from rulesift.reading.sources.text.parts import WHOLE, Part, parts_in
from rulesift.reading.sources.text.records import Dialect, ParsedRow, RecordReader, is_plain

_BATCH_CELLS = 200_000


@dataclass(frozen=True)
class ColumnParser:
    dialect: Dialect
    skip_rows: int
    # Each field's column name.
    wanted: dict[str, str]
    # The sampled file's header, which the later parts of a large file have to assume.
    assumed: Header
    output: list[str]
    tolerance: HeaderTolerance

    def __call__(self, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
        parts = parts_in(batches, self.dialect.folder, self.dialect.encoding)
        parsed = (
            with_origin(batch, part, self.output) for part in parts for batch in self.parse(part, tallies)
        )
        # Small files give small batches, and every later step has a fixed cost per batch.
        for run in gathered(parsed, lambda batch: batch.num_rows * batch.num_columns, _BATCH_CELLS):
            yield from run.combine_chunks().to_batches()

    def parse(self, part: Part, tallies: Tallies, *, is_sample: bool = False) -> Iterator[pa.RecordBatch]:
        reader = RecordReader(part, self.dialect)
        header = self.assumed
        if part.start <= 0:
            records = reader.head(self.skip_rows)
            if not any(any(record.cells) for record in records[self.skip_rows :]):
                yield header.batch(records, [DROP_CODES["empty"]] * len(records))
                return
            at, header = match_header(records[self.skip_rows :], self.wanted, part.file, self.tolerance)
            tallies.update(header.unsampled)
            at += self.skip_rows
            if part.start != WHOLE and (header.positions, header.width) != (
                self.assumed.positions,
                self.assumed.width,
            ):
                raise SplitFileError()
            yield header.batch(records[:at], [DROP_CODES["header"]] * at)
            yield self._carefully(records[at + 1 :], header, reader)
        for text in reader.chunks(is_sample=is_sample):
            batch = self._quickly(text, header, reader)
            yield self._carefully(reader.split(text), header, reader, text) if batch is None else batch

    def _quickly(self, text: str, header: Header, reader: RecordReader) -> pa.RecordBatch | None:
        """The rows by Arrow's parser, or None unless each line is an ordinary row."""
        if not is_plain(text, self.dialect.delimiter):
            return None
        names = [str(at) for at in range(header.width)]
        parsed = [names[at] for at in {*header.positions.values(), *header.padding}]
        data = text.encode()
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(
                    delimiter=self.dialect.delimiter, escape_char=self.dialect.backslashes and "\\"
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(parsed, pa.string()),
                    include_columns=parsed,
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {field: table[names[at]].combine_chunks() for field, at in header.positions.items()}
        n_rows = table.num_rows
        field, at = next(iter(header.positions.items()))
        if (
            n_rows != text.count("\n")
            or any(table[names[at]].null_count < n_rows for at in header.padding)
            or pc.any(pc.equal(columns[field], header.cells[at])).as_py()
            or _has_empty_row(list(columns.values()))
        ):
            return None
        columns |= dict.fromkeys(header.absent, pa.nulls(n_rows, pa.string()))
        lines = pa.array(np.arange(reader.line, reader.line + n_rows))
        reader.line += n_rows
        return pa.RecordBatch.from_pydict(
            {**columns, DROP_REASON: pa.array(np.zeros(n_rows, np.int8)), LINE: lines}
        )

    def _carefully(
        self, records: list[ParsedRow], header: Header, reader: RecordReader, text: str = ""
    ) -> pa.RecordBatch:
        reasons = []
        for record in records:
            drop_reason = header.drop_reason(record.cells)
            if drop_reason is None:
                raise self._misfit(record, header, reader, may_be_in_quotes='"' in text)
            reasons.append(drop_reason)
        return header.batch(records, reasons)

    def _misfit(
        self, record: ParsedRow, header: Header, reader: RecordReader, may_be_in_quotes: bool
    ) -> Exception:
        # A later part may have begun inside a quoted field, or belong to a file with other columns.
        if reader.part.start > 0 and (record.line == 1 or may_be_in_quotes):
            return SplitFileError()
        n_named = len(header.cells) - sum(at < len(header.cells) for at in header.padding)
        way_out = (
            "Put quotes around a field that holds the delimiter"
            if len(record.cells) >= len(header.cells)
            else "Complete or remove the line"
        )
        return InputError(
            f"{reader.place(record.line)} has {len(record.cells)} fields, but the header names {n_named}: "
            f"{self.dialect.delimiter.join(record.cells)[:200]!r}. "
            f"{way_out}, or check --delimiter and --skip-rows."
        )


def with_origin(batch: pa.RecordBatch, part: Part, output: list[str]) -> pa.RecordBatch:
    """The output's columns, among them those that come from the file's path."""
    if LINE in output and part.start != WHOLE:
        raise SplitFileError()
    constants = {**part.constants, FILE: part.file}
    added = {
        field: pa.repeat(pa.scalar(value, pa.string()), batch.num_rows)
        for field, value in constants.items()
        if field in output
    }
    return with_columns(batch, added).select(output)


def _has_empty_row(columns: list[pa.Array]) -> bool:
    if not all(values.null_count for values in columns):
        return False
    return pc.coalesce(*columns).null_count > 0
