"""Text files as a table with a header, or as one basket on each line."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from pyspark.sql.types import ArrayType, StringType

from rulesift.engine.rows import SparkRows
from rulesift.reading.columns import loosely
from rulesift.reading.rows import LINE, kept_rows
from rulesift.reading.sources.header import HeaderTolerance, find_columns, match_header, numbered_item_options
from rulesift.reading.sources.source import Source
from rulesift.reading.sources.text.basket_lines import check_first_lines, line_parser
from rulesift.reading.sources.text.delimited import ColumnParser
from rulesift.reading.sources.text.files import TextFiles


class TableSource(Source):
    """Delimited text with a header."""

    def __init__(self, files: TextFiles) -> None:
        self._files, settings = files, files.settings
        self._records, file = files.sample_records(), files.sample_part().file
        from_folders = set(map(loosely, files.partition_columns))
        named = [name for name in settings.named_columns if loosely(name) not in from_folders]
        self._names = find_columns(self._records, named, settings.skip_rows is not None, file)
        in_files = set(map(str.lower, self._names))
        self._constants = [name for name in files.partition_columns if name.lower() not in in_files]
        columns = [*self._names, *self._constants]
        super().__init__(dict.fromkeys(columns, StringType()), files.facts, typed=False)
        self.tolerance = HeaderTolerance(is_ragged=bool(numbered_item_options(self._names)))
        self.notices += files.notices()
        parser = self._parser(self._names, [])
        at, _ = match_header(self._records, parser.wanted, file, self.tolerance)
        self.facts["title_rows"] = self._records[at].line - 1
        batches = kept_rows(parser.parse(files.sample_part(), Counter(), is_sample=True), Counter())
        empty = pa.schema({**dict.fromkeys(parser.wanted, pa.string()), LINE: pa.int64()})
        self._sample = pa.Table.from_batches(batches, empty).select(list(parser.wanted))

    @property
    def sample(self) -> pa.Table:
        return self._sample.rename_columns(self._names)

    def select(self, names: Sequence[str], *, numbered: bool = False) -> SparkRows:
        types = self._files.output_types({self.field(name): StringType() for name in names}, numbered)
        constants = {self.field(name): name for name in names if name in self._constants}
        in_files = [name for name in names if name not in self._constants] or self._names[:1]
        return self._files.rows(self._parser(in_files, list(types)), types, constants)

    def estimate_rows(self) -> int:
        return self._files.estimate_rows()

    def _parser(self, names: Sequence[str], output: list[str]) -> ColumnParser:
        files, wanted = self._files, {self.field(name): name for name in names}
        _, header = match_header(self._records, wanted, files.sample_part().file, self.tolerance)
        return ColumnParser(
            files.dialect, files.settings.skip_rows or 0, wanted, header, output, self.tolerance
        )


class LinesSource(Source):
    """Text with one basket on each line, as the array column `items`."""

    def __init__(self, files: TextFiles) -> None:
        super().__init__({"items": ArrayType(StringType())}, files.facts | {"layout": "lines"}, typed=True)
        self._files = files
        self.notices += files.notices()
        records = files.sample_records()
        if files.settings.skip_rows is None:
            self.notices += check_first_lines(records, files.sample_part().file)
        self._parser = line_parser(records, files.dialect, files.settings)

    @property
    def sample(self) -> pa.Table:
        return pa.table({})

    def select(self, names: Sequence[str], *, numbered: bool = False) -> SparkRows:
        files = self._files
        types = files.output_types({self.field(name): self.types[name] for name in names}, numbered)
        return files.rows(replace(self._parser, output=list(types)), types, {})

    def estimate_rows(self) -> int:
        return self._files.estimate_rows()
