"""Excel workbooks. Spark reads each file's bytes, and one task parses it."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from inspect import signature
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from pyspark.sql.types import ArrayType, ByteType, DataType, LongType, StringType
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from rulesift.engine.batches import Batches, with_columns
from rulesift.engine.one_state import in_one_state
from rulesift.engine.rows import SparkRows, Tallies
from rulesift.errors import InputError, LimitError
from rulesift.reading.columns import listed
from rulesift.reading.rows import DROP_CODES, DROP_REASON, FILE, LINE, kept_rows
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.failures import file_name
from rulesift.reading.sources.header import HeaderTolerance, find_columns, match_header, row_with
from rulesift.reading.sources.listing import Listing
from rulesift.reading.sources.source import SAMPLE_ROWS, Source
from rulesift.reading.sources.text.basket_lines import baskets_batch, check_first_lines
from rulesift.reading.sources.text.records import ParsedRow
from rulesift.records import InputFacts

MAX_WORKBOOK_BYTES = 100_000_000
_BATCH_ROWS = 10_000
_IN_SHEET = ", sheet "
# Only for sizing the work.
_BYTES_PER_ROW = 40


@dataclass(frozen=True)
class _SheetParser:
    settings: TableSettings
    # Each field's column name, or None where each row is a basket.
    wanted: dict[str, str] | None
    output: list[str]
    tolerance: HeaderTolerance

    def __call__(self, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for path, content in zip(batch["path"], batch["content"], strict=True):
                for place, records in _sheets(
                    content.as_py(), file_name(path.as_py()), self.settings
                ).items():
                    for rows in self.parse(records, place, tallies):
                        yield with_columns(rows, {FILE: pa.repeat(place, rows.num_rows)}).select(self.output)

    def parse(self, records: Iterator[ParsedRow], place: str, tallies: Tallies) -> Iterator[pa.RecordBatch]:
        skip_rows = self.settings.skip_rows
        head = list(islice(records, _BATCH_ROWS + (skip_rows or 0)))
        rest = iter(lambda: list(islice(records, _BATCH_ROWS)), [])
        if self.wanted is None:
            yield baskets_batch(head, skip_rows)
            yield from (baskets_batch(run, 0) for run in rest)
            return
        at, header = match_header(head[skip_rows:], self.wanted, place, self.tolerance)
        tallies.update(header.unsampled)
        at += skip_rows or 0
        yield header.batch(head[:at], [DROP_CODES["header"]] * at)
        for run in chain([head[at + 1 :]], rest):
            # A note beside the table shifts no cell, as a stray delimiter would.
            yield header.batch(run, [header.drop_reason(record.cells) or 0 for record in run])


class WorkbookSource(Source):
    def __init__(self, listing: Listing, settings: TableSettings, facts: InputFacts) -> None:
        self._files, self._settings = listing.load("binaryFile"), settings
        # One short row per file, and then the bytes of the smallest.
        self._sizes = {row.path: row.length for row in self._files.select("path", "length").collect()}
        if too_large := [path for path, size in self._sizes.items() if size > MAX_WORKBOOK_BYTES]:
            raise LimitError(
                f"{file_name(too_large[0])} is over the limit of {MAX_WORKBOOK_BYTES // 10**6} MB "
                "for a workbook. Save it as CSV."
            )
        if not self._sizes:
            raise InputError(f"{listing.name} has no rows. Check that it is the input that you meant.")
        path = min(sorted(self._sizes), key=self._sizes.__getitem__)
        (content,) = self._files.where(self._files["path"] == path).select("content").collect()[0]
        sheets = _sheets(bytes(content), file_name(path), settings)
        self._numbers_files = len(self._sizes) * len(sheets) > 1
        place, records = next(iter(sheets.items()))
        head = list(islice(records, SAMPLE_ROWS + (settings.skip_rows or 0)))
        facts["sheets"] = [place.rpartition(_IN_SHEET)[2] for place in sheets]
        self._sample = pa.table({})
        if settings.layout == "lines":
            super().__init__({"items": ArrayType(StringType())}, facts | {"layout": "lines"}, typed=True)
            if settings.skip_rows is None:
                self.notices += check_first_lines(head, place)
            return
        trust_first = settings.skip_rows is not None
        names = find_columns(head[settings.skip_rows :], settings.named_columns, trust_first, place)
        super().__init__(dict.fromkeys(names, StringType()), facts, typed=False)
        batches = list(self._parser(names, []).parse(iter(head), place, Counter()))
        facts["title_rows"] = batches[0].num_rows
        schema = pa.schema([field for field in batches[0].schema if field.name != DROP_REASON])
        kept = pa.Table.from_batches(kept_rows(batches, Counter()), schema)
        self._sample = kept.drop_columns(LINE).rename_columns(names)

    @property
    def sample(self) -> pa.Table:
        return self._sample

    def select(self, names: Sequence[str], *, numbered: bool = False) -> SparkRows:
        types: dict[str, DataType] = {self.field(name): self.types[name] for name in names}
        types[DROP_REASON] = ByteType()
        if numbered:
            types |= {**({FILE: StringType()} if self._numbers_files else {}), LINE: LongType()}
        files = in_one_state(self._files.select("path", "content"))
        return SparkRows.of(files).map_counting(self._parser(names, list(types)), types)

    def estimate_rows(self) -> int:
        return sum(self._sizes.values()) // _BYTES_PER_ROW

    def _parser(self, names: Sequence[str], output: list[str]) -> _SheetParser:
        wanted = None if self._settings.layout == "lines" else {self.field(name): name for name in names}
        return _SheetParser(self._settings, wanted, output, self.tolerance)


def _sheets(content: bytes, file: str, settings: TableSettings) -> dict[str, Iterator[ParsedRow]]:
    """The records of the sheets to read, by their place."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if unknown := [name for name in settings.sheet if name not in book.sheet_names]:
            raise InputError(f"--sheet is '{unknown[0]}', but {file} has only {listed(book.sheet_names)}.")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        # The last release for Python 3.10 always loads merged cells, and has no keyword for that.
        must_ask = "load_merged_cells" in signature(book.get_sheet_by_name).parameters
        options = {"load_merged_cells": True} if must_ask else {}
        sheets = {name: book.get_sheet_by_name(name, **options) for name in settings.sheet or visible}
    except CalamineError as error:
        raise InputError(f"{file} is damaged, protected or no workbook ({error}). Save it again.") from None
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if not sheets:
        raise InputError(f"{file} has no rows. Check that it is the input that you meant.")
    chosen = list(sheets) if settings.sheet else _data_sheets(sheets, settings.named_columns)
    if len(chosen) > 1 and not settings.sheet:
        raise InputError(f"{file} has data in the sheets {listed(chosen)}. Name one or more with --sheet.")
    return {f"{file}{_IN_SHEET}{name}": _records(sheets[name]) for name in chosen}


def _data_sheets(sheets: dict[str, Any], named: list[str]) -> list[str]:
    """Those with the named columns, or else those that are more than a few notes."""
    heads = {
        name: [row.cells for row in islice(_records(sheet), SAMPLE_ROWS)] for name, sheet in sheets.items()
    }
    having = [name for name, rows in heads.items() if row_with(rows, named) is not None]
    tables = [name for name, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1]
    return having or tables or list(sheets)


def _records(sheet: Any) -> Iterator[ParsedRow]:
    # A cell merged down several rows, as an order's number often is, holds for each of them.
    merged_down = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for below in range(top + 1, min(bottom, sheet.end[0]) + 1):
            merged_down[below].append(left - sheet.start[1])
    above: list[str] = []
    for at, row in enumerate(sheet.iter_rows()):
        cells = [cell if isinstance(cell, str) else _as_text(cell) for cell in row]
        for position in merged_down.get(at, ()):
            if 0 <= position < len(cells):
                cells[position] = above[position]
        yield ParsedRow(at + 1, cells)
        above = cells


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, float):
        # As many digits as a spreadsheet shows.
        return f"{cell:.15g}"
    if isinstance(cell, datetime):
        return cell.isoformat(" ", "seconds")
    return str(cell).upper()
