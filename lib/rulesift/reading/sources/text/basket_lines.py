"""Text with one basket on each line."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.batches import Batches, with_columns
from rulesift.engine.rows import Tallies
from rulesift.errors import InputError
from rulesift.reading.rows import DROP_CODES, DROP_REASON, LINE
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.header import is_numbered, numbered_item_options
from rulesift.reading.sources.text.delimited import with_origin
from rulesift.reading.sources.text.parts import Part, parts_in
from rulesift.reading.sources.text.records import Dialect, ParsedRow, RecordReader
from rulesift.reading.values.cleaning import clean_cell
from rulesift.reading.values.lists import BRACKETED, parse_list
from rulesift.reading.values.numbers import matches

_NUMBERED_NAME = re.compile(r"(item|product|col|column|v|x|unnamed:)[ _]?(\d+|\(s\))", re.IGNORECASE)
_REMARK = re.compile(r"#(?: |$)|sep=.?$")
_TITLE_LINES = 6
_FEWEST_ITEMS = 20
_NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class LineParser:
    dialect: Dialect
    # None to recognise a header such as item1,item2.
    skip_rows: int | None
    output: list[str]
    # What stands between the items inside one cell, and whether that cell is a list in brackets.
    separator: str | None = None
    in_brackets: bool = False

    def __call__(self, batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
        for part in parts_in(batches, self.dialect.folder, self.dialect.encoding):
            for batch in self._parse(part):
                yield with_origin(self._split(batch), part, self.output)

    def _split(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.separator is None:
            return batch
        lines = pc.binary_join(batch["_c0"], self.separator)
        if not self.in_brackets:
            return with_columns(batch, {"_c0": pc.split_pattern(lines, self.separator)})
        lists = [parse_list(line.strip(), self.separator) for line in lines.to_pylist()]
        items = [
            line.split(self.separator) if each is None else each
            for line, each in zip(lines.to_pylist(), lists, strict=True)
        ]
        return with_columns(batch, {"_c0": pa.array(items, pa.list_(pa.string()))})

    def _parse(self, part: Part) -> Iterator[pa.RecordBatch]:
        reader = RecordReader(part, self.dialect)
        if part.start <= 0:
            yield baskets_batch(reader.head(self.skip_rows or 0), self.skip_rows)
        for text in reader.chunks():
            if '"' in text:
                yield baskets_batch(reader.split(text), 0)
                continue
            lines = pc.split_pattern(pa.array([text[:-1]]), "\n").flatten()
            if self.dialect.delimiter == " ":
                items = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
            else:
                items = pc.split_pattern(lines, self.dialect.delimiter)
            empty = np.asarray(pc.equal(pc.ascii_trim(lines, f" \t{self.dialect.delimiter}"), ""))
            yield _batch(items, empty * DROP_CODES["empty"], np.arange(reader.line, reader.line + len(lines)))
            reader.line += len(lines)


def line_parser(sample: Sequence[ParsedRow], dialect: Dialect, settings: TableSettings) -> LineParser:
    """A whole basket may be in one pair of quotes, or be written as a list in brackets."""
    stated = getattr(settings, "item_separator", None)
    rows = [[cell for cell in record.cells if cell.strip()] for record in sample[count_headings(sample) :]]
    lines = pa.array([dialect.delimiter.join(cells).strip() for cells in rows if cells], pa.string())
    if np.count_nonzero(matches(lines, BRACKETED)) > 0.9 * len(lines):
        # The brackets' own commas and quotes are no part of the file's format.
        whole_lines = replace(dialect, delimiter=_NO_DELIMITER)
        return LineParser(whole_lines, settings.skip_rows, [], stated or ",", in_brackets=True)
    # Baskets of one item each could give no rule, so there is no other way to read such a file.
    is_quoted_whole = (
        all(len(cells) <= 1 for cells in rows)
        and pc.any(pc.match_substring(lines, dialect.delimiter)).as_py()
    )
    return LineParser(
        dialect, settings.skip_rows, [], stated or (dialect.delimiter if is_quoted_whole else None)
    )


def baskets_batch(records: Sequence[ParsedRow], skip_rows: int | None) -> pa.RecordBatch:
    reasons = np.array(
        [0 if "".join(record.cells).strip() else DROP_CODES["empty"] for record in records], np.int8
    )
    reasons[: count_headings(records) if skip_rows is None else skip_rows] = DROP_CODES["header"]
    items = pa.array([record.cells for record in records], pa.list_(pa.string()))
    return _batch(items, reasons, np.array([record.line for record in records], np.int64))


def count_headings(records: Sequence[ParsedRow]) -> int:
    """The first lines that are no baskets: comments, Excel's sep= line, and a header like item1,item2."""
    at = sum(1 for _ in takewhile(lambda record: _REMARK.match(" ".join(record.cells)), records))
    cells = [cell.strip() for record in records[at : at + 1] for cell in record.cells]
    others = {cell.strip() for record in records[at + 1 :] for cell in record.cells}
    is_header = len(cells) > 1 and all(
        _NUMBERED_NAME.fullmatch(cell) and cell not in others for cell in cells
    )
    # Items may themselves be called item1 and item2.
    return at + (is_header and not any(map(_NUMBERED_NAME.fullmatch, others)))


def check_first_lines(records: Sequence[ParsedRow], file: str) -> list[str]:
    """Raise if the first lines are surely no baskets. Gives a notice if they may be none.

    They are doubtful if they share no item with any other line, in a log where few lines are like that.
    An empty line below them settles it.
    """
    _check_for_item_columns(records, file)
    records = records[count_headings(records) :]
    baskets = [set(filter(None, map(clean_cell, record.cells))) for record in records]
    if any(item.startswith("```") for item in next(filter(None, baskets), ())):
        raise InputError(f"{file} starts with a Markdown code fence. Remove the lines of backticks.")
    counts = Counter(item for basket in baskets for item in basket)
    filled = [at for at, basket in enumerate(baskets) if basket]
    lone = [at for at in filled if all(counts[item] == 1 for item in baskets[at])]
    leading = [at for at, other in zip(filled[:_TITLE_LINES], lone, strict=False) if at == other]
    if not leading or counts.total() < _FEWEST_ITEMS:
        return []
    first, last = records[leading[0]], records[leading[-1]]
    share_of_lone = (len(lone) - len(leading)) / len(filled)
    if leading[-1] + 1 not in filled and share_of_lone < 1 / 2 and len(leading) < len(filled):
        raise InputError(
            f"{file} seems to start with a title, {first.cells[0][:80]!r}, above its baskets. "
            f"Give --skip-rows {last.line + 1} to leave it out, or --skip-rows 0 to keep it."
        )
    if share_of_lone > 1 / 100:
        return []
    return [
        f"Line {first.line} of {file}, {first.cells[0][:80]!r}, shares no item with the lines below. "
        f"It counts as a basket: if it is a title or a header, give --skip-rows {last.line}."
    ]


def _check_for_item_columns(records: Sequence[ParsedRow], file: str) -> None:
    """Under a header such as Date, Item 1, Item 2, the other columns would pass for items."""
    for at, record in enumerate(records[:_TITLE_LINES]):
        options = numbered_item_options(record.cells)
        if not options:
            continue
        others = [cell for cell in record.cells if cell.strip() and not is_numbered(cell.strip(), options[1])]
        # Items may themselves be called item1 and item2.
        cells_below = (cell.strip() for below in records[at + 1 :] for cell in below.cells)
        if others and not any(is_numbered(cell, options[1]) for cell in cells_below):
            raise InputError(
                f"{file} has a header, in which {others[0]!r} is no item's column. "
                f"In place of --layout lines, give: {shlex.join(options)}"
            )


def _batch(items: pa.Array, reasons: np.ndarray, lines: np.ndarray) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({"_c0": items, DROP_REASON: reasons.astype(np.int8), LINE: lines})
