"""A log with a table's columns beside its own."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from rulesift.engine.rows import SparkRows
from rulesift.errors import InputError
from rulesift.reading.columns import loosely
from rulesift.reading.joining.keys import Pair, possible_keys, stated_pairs
from rulesift.reading.joining.lookup import Lookup, RepeatedKeyError
from rulesift.reading.rows import UNMATCHED
from rulesift.reading.settings import InputSettings, TableSettings
from rulesift.reading.sources.failures import ReadHints, read_with_retries, reading_errors
from rulesift.reading.sources.opening import open_source
from rulesift.reading.sources.source import Source
from rulesift.records import InputFacts
from rulesift.settings import GivenFrame

_MOST_UNMATCHED = 0.95


def with_tables(spark: SparkSession, log: Source, settings: InputSettings, *, keeps_zeros: bool) -> Source:
    """A table may be joined on a column of an earlier one."""
    tables = [
        _Table(spark, given, number, settings.exact_items, keeps_zeros)
        for number, given in enumerate(settings.join, 1)
    ]
    stated = stated_pairs(settings.on, [table.source.single_valued for table in tables])
    for table, pairs in zip(tables, stated, strict=True):
        *fewer, all_shared = possible_keys(
            pairs, log.single_valued, table.source.single_valued, table.name, settings
        )
        log = JoinedSource(log, table, next(filter(table.has_key, fewer), all_shared))
    return log


def count_unmatched(facts: InputFacts, tallies: Mapping[str, int]) -> list[str]:
    """Note in the facts how many lines each table lacks, and give the notices. Nearly all is an error."""
    notices = []
    for number, join in enumerate(facts.get("joins", []), 1):
        join["unmatched"] = tallies.get(f"{UNMATCHED}{number}", 0)
        if join["unmatched"] > _MOST_UNMATCHED * tallies.get("joined_rows", 0):
            raise InputError(
                f"--join {join['table']} has no row for {join['unmatched']:,} of the lines, which is nearly "
                f"all, matched on {' and '.join(join['on'])}. Check how both spell that, or give "
                "--on LOG_COL=TABLE_COL."
            )
        if join["unmatched"]:
            notices.append(
                f"{_last_part(join['table'])} has no row for {join['unmatched']:,} of the lines, matched on "
                f"{' and '.join(join['on'])}. They stay, with its columns empty."
            )
    return notices


class _Table:
    """Its format, separator and encoding are its own, whatever options say of the log's."""

    def __init__(
        self, spark: SparkSession, given: str | GivenFrame, number: int, is_exact: bool, keeps_zeros: bool
    ) -> None:
        self._open = partial(
            open_source, spark, given if isinstance(given, str) else given.frame, TableSettings()
        )
        self.number, self._is_exact, self._keeps_zeros = number, is_exact, keeps_zeros
        self.name = given if isinstance(given, str) else f"table {number}"
        self.source = self._open(ReadHints())
        self.spelt: list[str] = []
        self.by_clock: list[str] = []

    @property
    def prefix(self) -> str:
        """`products`, for data/products.csv."""
        return re.sub(r"\W+", "_", _last_part(self.name).partition(".")[0]).strip("_")

    def has_key(self, on: list[Pair]) -> bool:
        try:
            read_with_retries(partial(self._lookup, [own for _, own in on], {}))
        except RepeatedKeyError:
            return False
        return True

    def lookup(self, keys: list[str], fields: dict[str, str]) -> Lookup:
        """`fields` has the wanted columns, each with its field among the log's."""
        try:
            return read_with_retries(partial(self._lookup, keys, fields))
        except RepeatedKeyError as key:
            raise InputError(
                f"--join {self.name} has several rows with {', '.join(keys)} = {key}, so a line would not "
                "know which is its own. Keep one row for each key, or name the whole key with --on."
            ) from None

    def _lookup(self, keys: list[str], fields: dict[str, str], hints: ReadHints) -> Lookup:
        source = self.source if hints == ReadHints() else self._open(hints)
        source.spell_out([*keys, *self.spelt])
        for name in self.by_clock:
            source.read_by_clock(name)
        with reading_errors(source.files):
            rows = source.select(list(dict.fromkeys([*keys, *fields])))
            new_fields = {source.field(name): field for name, field in fields.items()}
            return Lookup.of(
                rows, [source.field(name) for name in keys], new_fields, self._is_exact, self._keeps_zeros
            )


class JoinedSource(Source):
    """A column whose name the log has too is called TABLE_COLUMN."""

    def __init__(self, log: Source, table: _Table, on: list[Pair]) -> None:
        self._log, self._table = log, table
        self._log_keys, self._table_keys = map(list, zip(*on, strict=True))
        taken = set(map(loosely, log.columns))
        # The table's own name for each column that it adds.
        self._added = {
            f"{table.prefix}_{name}" if loosely(name) in taken else name: name
            for name in table.source.single_valued
            if not (name in self._table_keys and loosely(name) in taken)
        }
        types = log.types | {name: table.source.types[own] for name, own in self._added.items()}
        super().__init__(types, log.facts, typed=log.typed and table.source.typed)
        self.notices, self.left_out, self.tolerance, self.files = (
            log.notices,
            log.left_out,
            log.tolerance,
            log.files,
        )
        self.notices += table.source.notices
        self.joined_on = log.joined_on | dict.fromkeys(self._added, self._log_keys)
        self.facts.setdefault("joins", []).append({"table": table.name, "on": self._log_keys})
        log.spell_out(self._log_keys)

    @cached_property
    def sample(self) -> pa.Table:
        """The table's first rows stand beside the log's unmatched, since only columns are judged by it."""
        sample, own = self._log.sample, self._table.source.sample
        rows = pa.array(np.arange(len(sample)) % len(own)) if len(own) else pa.nulls(len(sample), pa.int64())
        for name, own_name in self._added.items():
            sample = sample.append_column(name, own[own_name].take(rows))
        return sample

    def owner_of(self, names: Sequence[str]) -> Source:
        return self if self._of_table(names) else self._log.owner_of(names)

    def spell_out(self, names: Sequence[str], *, arrays: bool = False) -> None:
        self._log.spell_out(self._of_log(names), arrays=arrays)
        self._table.spelt += self._of_table(names).values()

    def read_by_clock(self, name: str) -> None:
        if name in self._added:
            self._table.by_clock.append(self._added[name])
        else:
            self._log.read_by_clock(name)

    def expect_items_in(self, name: str) -> None:
        # The log is read as fast if its items are the table's.
        self._log.expect_items_in(self._log_keys[0] if name in self._added else name)

    def require_in_every_file(self, name: str, reason: str) -> None:
        for own in self._log_keys if name in self._added else [name]:
            self._log.require_in_every_file(own, reason)

    def decimal_marks(self, names: Sequence[str], stated: str | None) -> dict[str, str | None]:
        of_table = self._of_table(names)
        # The table has a mark of its own, whatever is said of the log's.
        marks = self._table.source.decimal_marks(list(of_table.values()), None)
        own = self._log.decimal_marks(self._of_log(names), stated)
        return own | {name: marks[own_name] or stated for name, own_name in of_table.items()}

    def select(self, names: Sequence[str], *, numbered: bool = False) -> SparkRows:
        self._log.tolerance = self.tolerance
        lines = self._log.select([*dict.fromkeys([*self._of_log(names), *self._log_keys])], numbered=numbered)
        fields = {own: self.field(name) for name, own in self._of_table(names).items()}
        lookup = self._table.lookup(self._table_keys, fields)
        key_fields = [self.field(name) for name in self._log_keys]
        return lookup.added_to(lines, key_fields, f"{UNMATCHED}{self._table.number}")

    def estimate_rows(self) -> int:
        return self._log.estimate_rows()

    def _of_log(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in self._added]

    def _of_table(self, names: Sequence[str]) -> dict[str, str]:
        return {name: self._added[name] for name in names if name in self._added}


def _last_part(path: str) -> str:
    return re.split(r"[/\\:]", path.partition("?")[0].rstrip("/\\"))[-1]
