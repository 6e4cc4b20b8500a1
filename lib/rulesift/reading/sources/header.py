"""Finding the header among a file's first rows, and taking columns by it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

import pyarrow as pa

from rulesift.errors import InputError
from rulesift.log.roles import bare_name
from rulesift.reading.columns import listed, loosely
from rulesift.reading.rows import DROP_CODES, DROP_REASON, LINE
from rulesift.reading.sources.failures import UnsampledColumnError
from rulesift.reading.sources.text.records import HEAD_LINES, ParsedRow
from rulesift.reading.values.cleaning import clean_cell

_FRACTION = re.compile(r"[+-]?\d*[.,]\d+")
_NUMBERED_ITEM = re.compile(r"((?:item|product|article|sku)[ _.#-]?)\d+", re.IGNORECASE)
_OR_BASKETS = "If each line is a basket, use --layout lines."


@dataclass(frozen=True)
class HeaderTolerance:
    """How a file may depart from the columns that are wanted."""

    # Columns that it may lack. Their cells are then empty.
    optional: frozenset[str] = frozenset()
    # A pattern for the names of columns that are wanted too, in whichever file they turn up.
    watched: str | None = None
    # The columns that have been seen already.
    known: frozenset[str] = frozenset()
    # Whether the pass is there to find such columns. Any other pass stops at one.
    is_listing: bool = False
    # Whether a row may end early, as a short basket does.
    is_ragged: bool = False


@dataclass(frozen=True)
class Header:
    """One file's header, and the position there of each field that is wanted."""

    cells: list[str]
    positions: dict[str, int]
    # Positions without a name or any data, which an extra delimiter leaves.
    padding: list[int]
    width: int
    # The wanted fields that this file lacks.
    absent: tuple[str, ...] = ()
    is_ragged: bool = False
    # The watched columns that the sampled file lacks.
    unsampled: tuple[str, ...] = ()

    def drop_reason(self, cells: list[str]) -> int | None:
        """0 for a row of data, a reason to leave it out, or None if it does not fit."""
        if not "".join(cells).strip():
            return DROP_CODES["empty"]
        if cells == self.cells:
            return DROP_CODES["header"]
        fits = (self.is_ragged or len(self.cells) <= len(cells)) and len(cells) <= self.width
        return None if not fits or any(cells[at].strip() for at in self.padding if at < len(cells)) else 0

    def batch(self, records: Sequence[ParsedRow], reasons: Sequence[int]) -> pa.RecordBatch:
        rows = [
            [] if drop_reason else record.cells for record, drop_reason in zip(records, reasons, strict=True)
        ]
        columns = {
            field: pa.array([(row[at] or None) if at < len(row) else None for row in rows], pa.string())
            for field, at in self.positions.items()
        }
        columns |= dict.fromkeys(self.absent, pa.nulls(len(rows), pa.string()))
        lines = pa.array([record.line for record in records], pa.int64())
        return pa.RecordBatch.from_pydict({**columns, DROP_REASON: pa.array(reasons, pa.int8()), LINE: lines})


def column_names(cells: Sequence[str]) -> list[str]:
    """Names for a header's cells. Spark cannot tell apart names that differ only in letter case."""
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(cells, 1):
        name = " ".join(clean_cell(cell).split()) or f"column {position}"
        seen[name.lower()] += 1
        names.append(name if seen[name.lower()] == 1 else f"{name} ({seen[name.lower()]})")
    return names


def match_header(
    records: Sequence[ParsedRow], wanted: dict[str, str], file: str, tolerance: HeaderTolerance
) -> tuple[int, Header]:
    """The first record that has every wanted name (a field's column), in any order, and its place."""
    records = _with_header_unquoted(records)
    for at, record in enumerate(records[:HEAD_LINES]):
        names = column_names(record.cells)
        exact = {name: position for position, name in enumerate(names)}
        loose = {loosely(name): position for name, position in exact.items()}
        positions = {field: exact.get(name, loose.get(loosely(name), -1)) for field, name in wanted.items()}
        absent = tuple(field for field, position in positions.items() if position < 0)
        if {wanted[field] for field in absent} <= tolerance.optional and any(record.cells):
            positions = {field: position for field, position in positions.items() if position >= 0}
            unsampled = _unsampled(
                [name for name in names if exact[name] not in positions.values()], tolerance
            )
            below = [row.cells for row in records[at + 1 :] if any(row.cells)]
            # Some exports end every row but the header with a delimiter.
            one_more = bool(below) and all(row[len(names) :] == [""] for row in below)
            unused = [at for at in _padding(record.cells, below) if at not in positions.values()]
            width = len(names) + one_more
            padding = [*unused, *range(len(names), width)]
            return at, Header(record.cells, positions, padding, width, absent, tolerance.is_ragged, unsampled)
    first = next((record.cells for record in records if any(record.cells)), [])
    found = set(map(loosely, column_names(first)))
    lacking = [
        name for name in wanted.values() if loosely(name) not in found and name not in tolerance.optional
    ]
    raise InputError(
        f"{file} lacks {listed([*map(repr, lacking)], 5)}, which the other files have. Its first row is "
        f"{listed([*map(repr, first)], 10)}. Give every file a header, or move this one out of the input."
    )


def find_columns(
    records: Sequence[ParsedRow], named: Sequence[str], trust_first: bool, file: str
) -> list[str]:
    """The column names: from the row that has the names that the user gave, or else by the rows' shapes."""
    filled = [record for record in _with_header_unquoted(records) if any(map(str.strip, record.cells))]
    if not filled:
        raise InputError(f"{file} has no rows. Check that it is the input that you meant.")
    rows = [record.cells for record in filled]
    at = 0 if trust_first else row_with(rows, named)
    if at is None:
        at = next((at for at, row in enumerate(rows[:HEAD_LINES]) if numbered_item_options(row)), None)
    if at is None:
        typical = median_high(sum(map(bool, row)) for row in rows)
        at = next(at for at, row in enumerate(rows) if sum(map(bool, row)) * 2 > typical)
        _check_is_header(filled[at], rows[at + 1 :], file)
    padding = _padding(rows[at], rows[at + 1 :])
    return [name for position, name in enumerate(column_names(rows[at])) if position not in padding]


def numbered_item_options(names: Sequence[str]) -> list[str]:
    """The options that read columns such as Item 1 to Item N, if there are such."""
    stems = [found[1] for name in names if (found := _NUMBERED_ITEM.fullmatch(name.strip()))]
    if len(stems) < 2 or len(set(stems)) > 1:
        return []
    return ["--items", f"{stems[0]}*"]


def is_numbered(name: str, pattern: str) -> bool:
    """Whether a name fits a pattern in which a star stands for a number."""
    as_regex = r" ?\d+".join(re.escape(part.casefold()) for part in pattern.split("*"))
    return re.fullmatch(as_regex, name.casefold()) is not None


def row_with(rows: Sequence[list[str]], names: Sequence[str]) -> int | None:
    wanted = set(map(loosely, names))
    having = (
        at for at, row in enumerate(rows[:HEAD_LINES]) if wanted <= set(map(loosely, column_names(row)))
    )
    return next(having, None) if wanted else None


def _with_header_unquoted(records: Sequence[ParsedRow]) -> Sequence[ParsedRow]:
    """A spreadsheet may have put the whole header into one cell, with its own quotes doubled."""
    for at, (record, below) in enumerate(pairwise(records[:HEAD_LINES])):
        for delimiter in (
            ",;\t|" if len(record.cells) == 1 < len(below.cells) and '"' in record.cells[0] else ""
        ):
            if len(cells := next(csv.reader(record.cells, delimiter=delimiter))) == len(below.cells):
                return [*records[:at], record._replace(cells=cells), *records[at + 1 :]]
    return records


def _unsampled(unwanted: list[str], tolerance: HeaderTolerance) -> tuple[str, ...]:
    if tolerance.watched is None:
        return ()
    known = set(map(loosely, tolerance.known))
    names = [
        name
        for name in unwanted
        if re.fullmatch(tolerance.watched, bare_name(name)) and loosely(name) not in known
    ]
    if names and not tolerance.is_listing:
        raise UnsampledColumnError()
    return tuple(names)


def _padding(header: list[str], below: Sequence[list[str]]) -> list[int]:
    unnamed = [at for at, cell in enumerate(header) if not cell.strip()]
    return [at for at in unnamed if not any(at < len(row) and row[at].strip() for row in below)]


def _check_is_header(header: ParsedRow, below: list[list[str]], file: str) -> None:
    """A row of data that passed for the header would be lost, and would name the columns wrongly."""
    widths = Counter(map(len, [header.cells, *below]))
    if len(widths) > 2 and max(widths.values()) < 0.8 * widths.total():
        raise InputError(
            f"The lines of {file} have from {min(widths)} to {max(widths)} fields, so it is no table. "
            f"{_OR_BASKETS} Otherwise check --delimiter."
        )
    place = f"Line {header.line} of {file} ({listed([*map(repr, header.cells)], 6)})"
    way_out = (
        f"If another line is the header, give --skip-rows; to accept this one, --skip-rows {header.line - 1}."
    )
    padding = _padding(header.cells, below)
    used = [at for at in range(len(header.cells)) if at not in padding]
    # pandas and R leave the first column, their index, unnamed.
    if unnamed := [at + 1 for at in used[1:] if not header.cells[at].strip()]:
        raise InputError(f"{place} has no name for column {unnamed[0]}. {way_out} {_OR_BASKETS}")
    data = [row for row in below if row != header.cells and len(row) == len(header.cells)]
    like_data = sum(
        bool(_FRACTION.fullmatch(header.cells[at].strip()))
        or any(row[at] == header.cells[at] for row in data)
        for at in used
    )
    if like_data * 2 > len(used):
        raise InputError(f"{place} looks like data, not a header. Add a header. {way_out} {_OR_BASKETS}")
