"""Splitting text into records by RFC 4180, with care over quotes that span lines."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from rulesift.errors import InputError
from rulesift.reading.sources.failures import BackslashError, SplitFileError
from rulesift.reading.sources.text.parts import WHOLE, Part

# A header is looked for this far down.
HEAD_LINES = 50
_SPACES_AT_ENDS = re.compile(r"^ +| +$", re.MULTILINE)


@dataclass(frozen=True)
class Dialect:
    # What the names in the batches' `file` column are relative to.
    folder: str
    encoding: str
    delimiter: str
    backslashes: bool


class ParsedRow(NamedTuple):
    # Its first line, counted from 1 within the part.
    line: int
    cells: list[str]


class RecordReader:
    """Works through one part. A record that a chunk leaves unfinished is kept for the next."""

    def __init__(self, part: Part, dialect: Dialect) -> None:
        self.part = part
        self._dialect = dialect
        self._unfinished = ""
        # The line that the next record starts on.
        self.line = 1

    def head(self, skip_rows: int) -> list[ParsedRow]:
        """The first records after `skip_rows` lines, which come back unparsed as records of one cell."""
        text = ""
        for chunk in self.part.chunks:
            text += chunk
            if text.count("\n") >= skip_rows + HEAD_LINES:
                break
        *lines, rest = text.split("\n", skip_rows + HEAD_LINES)
        skipped = [ParsedRow(number, [line]) for number, line in enumerate(lines[:skip_rows], 1)]
        self.line += len(skipped)
        records = self.split("".join(line + "\n" for line in lines[skip_rows:]))
        self._unfinished += rest
        return skipped + records

    def chunks(self, *, is_sample: bool = False) -> Iterator[str]:
        """The rest of the text. Each chunk goes to `split`, or its lines are added to `line`."""
        for chunk in self.part.chunks:
            text, self._unfinished = self._unfinished + chunk, ""
            yield text
        if self._unfinished:
            text, self._unfinished = self._unfinished, ""
            yield text
        if self._unfinished and not is_sample:
            raise self._quote_error(self.line, self._unfinished)

    def split(self, text: str) -> list[ParsedRow]:
        if self._dialect.delimiter == " ":
            text = _SPACES_AT_ENDS.sub("", text.replace("\t", " "))
        lines = [line + "\n" for line in text.split("\n")]
        options = self._options(text)
        # The last of `lines` is an extra, empty one: a record that reaches it has an open quote.
        reader = csv.reader(lines, **options)
        records, first = [], 0
        try:
            for cells in islice(reader, len(lines) - 1):
                end = reader.line_num
                if end == len(lines):
                    self._unfinished = "".join(lines[first:-1])
                    break
                if end > first + 1 or '\\"' in lines[first]:
                    self._check_quotes(lines[first:end], options, self.line + first)
                records.append(ParsedRow(self.line + first, cells))
                first = end
        except csv.Error:
            raise self._quote_error(self.line + first, "".join(lines[first : reader.line_num])) from None
        self.line += first
        return records

    def place(self, line: int) -> str:
        if self.part.start > 0:
            return f"A line of {self.part.file}, after byte {self.part.start:,},"
        return f"Line {line:,} of {self.part.file}"

    def _options(self, text: str) -> dict[str, Any]:
        delimiter = self._dialect.delimiter
        return {
            "delimiter": delimiter,
            "escapechar": "\\" if self._dialect.backslashes else None,
            "skipinitialspace": delimiter == " " or f'{delimiter} "' in text,
        }

    def _check_quotes(self, lines: list[str], options: dict[str, Any], line: int) -> None:
        """Two stray quotes would otherwise swallow the rows between them."""
        try:
            next(csv.reader(lines, strict=True, **options))
        except csv.Error:
            raise self._quote_error(line, "".join(lines)) from None

    def _quote_error(self, line: int, text: str) -> Exception:
        if '\\"' in text and not self._dialect.backslashes:
            return BackslashError()
        if self.part.start != WHOLE:
            return SplitFileError()
        return InputError(
            f"{self.place(line)} opens a quote that is not closed properly within "
            f"{csv.field_size_limit():,} characters: {text.partition(chr(10))[0][:120]!r}. "
            'Close it, and write a quote inside a field as "".'
        )


def is_plain(text: str, delimiter: str) -> bool:
    """Whether a fast parser that finds one record on each line can be trusted with this text."""
    if '"' not in text:
        return True
    last_line = text[text.rfind("\n", 0, -1) + 1 :]
    return last_line.count('"') % 2 == 0 and '\\"' not in text and f'{delimiter} "' not in text
