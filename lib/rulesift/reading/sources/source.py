"""An opened input: its columns, a sample, and its rows."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from pyspark.sql.types import (
    AtomicType,
    DataType,
    NullType,
    StringType,
)

from rulesift.engine.rows import SparkRows, Tallies
from rulesift.reading.columns import find_column
from rulesift.reading.sources.header import HeaderTolerance
from rulesift.reading.values.numbers import decimal_marks
from rulesift.records import InputFacts

SAMPLE_ROWS = 1000


class Source(ABC):
    def __init__(self, types: dict[str, DataType], facts: InputFacts, *, typed: bool) -> None:
        self.types = types
        self._fields = {name: f"_c{at}" for at, name in enumerate(types)}
        # How the input is read, and what a user should be told about it, for the record.
        self.facts = facts
        self.notices: list[str] = []
        # Whether the input states its types. If not, every column arrives as text.
        self.typed = typed
        # Rows that Spark dropped before any step could count them.
        self.left_out: Tallies = Counter()
        # How the headers of several files may differ.
        self.tolerance = HeaderTolerance()
        # Whether reading it again later could give other rows.
        self.may_change = True
        # Spark's addresses of the files, where they are known.
        self.files: list[str] = []
        # For each column of a joined table, the columns that it was matched by.
        self.joined_on: dict[str, list[str]] = {}

    @property
    def columns(self) -> list[str]:
        return list(self.types)

    @property
    def single_valued(self) -> list[str]:
        return [name for name, kind in self.types.items() if isinstance(kind, AtomicType | NullType)]

    def spell_out(self, names: Sequence[str], *, arrays: bool = False) -> None:  # noqa: B027
        """Make these columns, or with `arrays` their elements, arrive as text, numbers or flags."""

    def read_by_clock(self, name: str) -> None:  # noqa: B027
        """Make a column of instants arrive as clock times: in its own zone, or else in the session's."""

    def expect_items_in(self, name: str) -> None:  # noqa: B027
        """Let this column arrive dictionary-encoded, which suits steps that go straight to `Coded.of`."""

    def require_in_every_file(self, name: str, reason: str) -> None:  # noqa: B027
        """Raise if rows were left out for this reason because their file has no such column."""

    def owner_of(self, names: Sequence[str]) -> "Source":
        """The innermost source that has all these columns, where tables were joined."""
        return self

    def watch_for(self, pattern: str) -> None:
        """Make a pass stop at a file that has a column of such a name which is not known yet."""
        self.tolerance = replace(self.tolerance, watched=pattern, known=frozenset(self.columns))

    def add_unsampled_columns(self, pattern: str, beside: list[str]) -> None:
        """Take in the columns of such a name from all files, in a pass. Every header has those `beside`."""
        self.watch_for(pattern)
        self.tolerance = replace(self.tolerance, is_listing=True)
        # The names of a few columns.
        for name in sorted(self.select(beside).tallies()):
            self._fields[name] = f"_c{len(self.types)}"
            self.types[name] = StringType()

    def find(self, name: str, option: str) -> str:
        return find_column(self.columns, name, option)

    def field(self, name: str) -> str:
        """A column's name in `select`. Users' names may hold characters that `mapInArrow` trips over."""
        return self._fields[name]

    def decimal_marks(self, names: Sequence[str], stated: str | None) -> dict[str, str | None]:
        if stated is not None or self.typed or not names:
            return dict.fromkeys(names, stated)
        return decimal_marks(self.sample, names)

    @property
    @abstractmethod
    def sample(self) -> pa.Table:
        """The first rows of the columns that hold single values."""

    @abstractmethod
    def select(self, names: Sequence[str], *, numbered: bool = False) -> SparkRows:
        """Those columns and, if `numbered`, where each row came from."""

    @abstractmethod
    def estimate_rows(self) -> int: ...
