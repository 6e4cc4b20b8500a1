"""An opened input: its columns, a sample, and its rows."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial, reduce
from operator import and_
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    AtomicType,
    BinaryType,
    BooleanType,
    DataType,
    DoubleType,
    FloatType,
    IntegralType,
    NullType,
    StringType,
)

from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.reading.columns import column, find_column
from rulesift.reading.rows import LINE, Rows, Tallies
from rulesift.reading.sources.local_parquet import LocalParquet
from rulesift.reading.values.numbers import decimal_marks

SAMPLE_ROWS = 1000


class Source(ABC):
    def __init__(self, types: dict[str, DataType], facts: dict[str, Any], *, typed: bool) -> None:
        self.types = types
        # How the input is read, and what a user should be told about it, for the record.
        self.facts = facts
        self.notices: list[str] = []
        # Whether the input states its types. If not, every column arrives as text.
        self.typed = typed
        # Rows that Spark dropped before any step could count them.
        self.left_out: Tallies = Counter()

    @property
    def columns(self) -> list[str]:
        return list(self.types)

    @property
    def single_valued(self) -> list[str]:
        return [name for name, kind in self.types.items() if isinstance(kind, AtomicType | NullType)]

    def spell_out(self, names: Sequence[str], *, arrays: bool = False) -> None:  # noqa: B027
        """Make these columns, or with `arrays` their elements, arrive as text, numbers or flags."""

    def expect_items_in(self, name: str) -> None:  # noqa: B027
        """Let this column arrive dictionary-encoded, which suits steps that go straight to `Coded.of`."""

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
    def select(self, names: Sequence[str], *, numbered: bool = False) -> Rows:
        """Those columns and, if `numbered`, where each row came from."""

    @abstractmethod
    def estimate_rows(self) -> int: ...

    @cached_property
    def _fields(self) -> dict[str, str]:
        return {name: f"_c{at}" for at, name in enumerate(self.types)}


class FrameSource(Source):
    """What Spark reads by itself: Parquet, ORC, JSON Lines, a catalog table or a caller's DataFrame."""

    def __init__(self, frame: DataFrame, facts: dict[str, Any], *, typed: bool = True) -> None:
        super().__init__({field.name: field.dataType for field in frame.schema}, facts, typed=typed)
        if repeated := [name for name, count in Counter(map(str.lower, frame.columns)).items() if count > 1]:
            raise InputError(
                f"The input has more than one column called '{repeated[0]}'. Rename one of them."
            )
        self._frame = frame
        self._n_rows: int | None = None
        self._spelt: dict[str, Column] = {}
        self._files: LocalParquet | None = None
        self._item = ""

    @cached_property
    def sample(self) -> pa.Table:
        single = self.single_valued
        as_text = [column(name).cast("string").alias(self.field(name)) for name in single]
        return collect_arrow(self._frame.select(as_text).limit(SAMPLE_ROWS)).rename_columns(single)

    def spell_out(self, names: Sequence[str], *, arrays: bool = False) -> None:
        for name in names:
            kind = self.types[name]
            if arrays and isinstance(kind, ArrayType):
                if not _is_plain(kind.elementType):
                    self._spelt[name] = F.transform(column(name), partial(_as_text, name, kind.elementType))
            elif not _is_plain(kind):
                self._spelt[name] = _as_text(name, kind, column(name))

    def expect_items_in(self, name: str) -> None:
        self._files, self._item = LocalParquet.behind(self._frame), name

    def select(self, names: Sequence[str], *, numbered: bool = False) -> Rows:
        if self._files and not numbered and self._files.types.keys() >= set(names):
            return self._files.rows({self.field(name): name for name in names}, self._item)
        columns = [self._spelt.get(name, column(name)).alias(self.field(name)) for name in names]
        frame = self._frame.select(columns)
        if numbered:
            frame = frame.coalesce(1).withColumn(LINE, F.monotonically_increasing_id() + 1)
        return Rows.of(frame)

    def estimate_rows(self) -> int:
        if self._n_rows is None:
            self._n_rows = self._files.n_rows if self._files else self._frame.count()
        return self._n_rows

    @property
    def frame(self) -> DataFrame:
        return self._frame

    def keep_only(self, conditions: dict[str, Column]) -> None:
        """Filter in Spark, which pushes that into the scan. Counting reads only the conditions' columns."""
        reason = F.coalesce(*(F.when(met, None).otherwise(F.lit(why)) for why, met in conditions.items()))
        # One row per reason.
        counts = {row[0]: row[1] for row in self._frame.groupBy(reason.alias("reason")).count().collect()}
        self._n_rows = counts.pop(None, 0)
        self.left_out.update({"rows": sum(counts.values()), **counts})
        self._frame = self._frame.where(reduce(and_, conditions.values()))


def _is_plain(kind: DataType) -> bool:
    return isinstance(kind, StringType | IntegralType | FloatType | DoubleType | BooleanType)


def _as_text(name: str, kind: DataType, values: Column) -> Column:
    if not isinstance(kind, AtomicType | NullType):
        raise InputError(
            f"Column '{name}' holds {kind.simpleString()[:80]}, not single values. "
            "Name another column, or leave this one out with --ignore."
        )
    return F.hex(values) if kind == BinaryType() else values.cast("string")
