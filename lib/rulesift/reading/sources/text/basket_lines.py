"""Text with one basket on each line."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.transfer import Batches
from rulesift.errors import InputError
from rulesift.reading.rows import FATE, FATES, LINE, Tallies
from rulesift.reading.sources.text.delimited import with_origin
from rulesift.reading.sources.text.parts import Part, parts_in
from rulesift.reading.sources.text.records import Dialect, Record, RecordReader
from rulesift.reading.values.cleaning import clean_cell

_NUMBERED_NAME = re.compile(r"(item|product|col|column|v|x|unnamed:)[ _]?(\d+|\(s\))", re.IGNORECASE)
_REMARK = re.compile(r"#(?: |$)|sep=.?$")
_TITLE_LINES = 6


@dataclass(frozen=True)
class LineParser:
    dialect: Dialect
    # None to recognise a header such as item1,item2.
    skip_rows: int | None
    output: list[str]

    def __call__(self, batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
        for part in parts_in(batches, self.dialect.folder, self.dialect.encoding):
            for batch in self._parse(part):
                yield with_origin(batch, part, self.output)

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
            yield _batch(items, empty * FATES["empty"], np.arange(reader.line, reader.line + len(lines)))
            reader.line += len(lines)


def baskets_batch(records: Sequence[Record], skip_rows: int | None) -> pa.RecordBatch:
    fates = np.array([0 if "".join(record.cells).strip() else FATES["empty"] for record in records], np.int8)
    fates[: count_headings(records) if skip_rows is None else skip_rows] = FATES["header"]
    items = pa.array([record.cells for record in records], pa.list_(pa.string()))
    return _batch(items, fates, np.array([record.line for record in records], np.int64))


def count_headings(records: Sequence[Record]) -> int:
    """The first lines that are no baskets: comments, Excel's sep= line, and a header like item1,item2."""
    at = sum(1 for _ in takewhile(lambda record: _REMARK.match(" ".join(record.cells)), records))
    cells = [cell.strip() for record in records[at : at + 1] for cell in record.cells]
    others = {cell.strip() for record in records[at + 1 :] for cell in record.cells}
    is_header = len(cells) > 1 and all(
        _NUMBERED_NAME.fullmatch(cell) and cell not in others for cell in cells
    )
    # Items may themselves be called item1 and item2.
    return at + (is_header and not any(map(_NUMBERED_NAME.fullmatch, others)))


def check_for_title(records: Sequence[Record], file: str) -> None:
    """Lines above an empty one, whose words occur nowhere else, are more likely a title than baskets."""
    baskets = [set(filter(None, map(clean_cell, record.cells))) for record in records]
    first = next((at for at, basket in enumerate(baskets) if basket), 0)
    gap = next((at for at in range(first, min(_TITLE_LINES, len(baskets))) if not baskets[at]), None)
    if any(item.startswith("```") for item in baskets[first]):
        raise InputError(f"{file} starts with a Markdown code fence. Remove the lines of backticks.")
    if gap is None or count_headings(records):
        return
    counts = Counter(item for basket in baskets[gap:] for item in basket)
    title = set().union(*baskets[:gap])
    n_recurring = sum(count for count in counts.values() if count > 1)
    if title and title.isdisjoint(counts) and n_recurring * 2 > counts.total() >= 20:
        raise InputError(
            f"{file} seems to start with a title, {records[first].cells[0][:80]!r}, above its baskets. "
            f"Give --skip-rows {records[gap].line} to leave it out, or --skip-rows 0 to keep it."
        )


def title_notices(records: Sequence[Record], file: str) -> list[str]:
    """Early lines that share no item with any other, in a log whose later lines all do."""
    records = [record for record in records[count_headings(records) :] if "".join(record.cells).strip()]
    baskets = [set(filter(None, map(clean_cell, record.cells))) for record in records]
    counts = Counter(item for basket in baskets for item in basket)
    lone = [at for at, basket in enumerate(baskets) if all(counts[item] == 1 for item in basket)]
    early = [records[at] for at in lone if at < _TITLE_LINES]
    if not early or len(baskets) < 2 * _TITLE_LINES or 100 * (len(lone) - len(early)) > len(baskets):
        return []
    return [
        f"Line {early[0].line} of {file}, {early[0].cells[0][:80]!r}, shares no item with the lines below. "
        f"It counts as a basket: if it is a title or a header, give --skip-rows {early[-1].line}."
    ]


def _batch(items: pa.Array, fates: np.ndarray, lines: np.ndarray) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({"_c0": items, FATE: fates.astype(np.int8), LINE: lines})
