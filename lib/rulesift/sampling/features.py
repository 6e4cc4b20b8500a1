"""Which columns of a table make up a point, and how they travel from Spark to NumPy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.engine.transfer import gathered
from rulesift.errors import InputError
from rulesift.neighbours.settings import DistanceSettings
from rulesift.reading.columns import find_column
from rulesift.sampling.metric import Floats, Integers

# The most values that a task, or the driver, takes as one block of rows: 32 MB.
BLOCK_VALUES = 1 << 22

_TIMES = (T.DateType, T.TimestampType, T.TimestampNTZType)
_CATEGORIES = (T.StringType, T.CharType, T.VarcharType, T.BooleanType, T.BinaryType, T.NullType)


@dataclass(frozen=True)
class Feature:
    name: str
    # Its name in the table's positional form.
    alias: str
    data_type: T.DataType
    # The length of an array or vector; None for a single value.
    length: int | None = None

    @property
    def value_names(self) -> list[str]:
        return [self.name] if self.length is None else [f"{self.name}[{at}]" for at in range(self.length)]


@dataclass(frozen=True)
class Features:
    numbers: list[Feature]
    categories: list[Feature]

    @property
    def number_names(self) -> list[str]:
        return [name for feature in self.numbers for name in feature.value_names]

    @property
    def width(self) -> int:
        return len(self.number_names) + len(self.categories)

    def columns(self) -> list[Column]:
        """Numbers as doubles, and categories as 52-bit hashes, so that no text leaves the JVM."""
        numbers = [
            F.col(each.alias)
            if each.data_type == T.DoubleType()
            else as_doubles(F.col(each.alias), each.data_type).alias(each.alias)
            for each in self.numbers
        ]
        hashed = "shiftrightunsigned(xxhash64(string({0})), 12) AS {0}"
        return numbers + [F.expr(hashed.format(each.alias)) for each in self.categories]

    def single_numbers(self) -> list[Column]:
        """One column for each of `number_names`, over the result of `columns`. NaN is null."""
        values = [
            F.col(feature.alias) if feature.length is None else F.get(feature.alias, at)
            for feature in self.numbers
            for at in range(len(feature.value_names))
        ]
        return [F.when(~F.isnan(value), value) for value in values]

    def blocks(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Floats, Integers, Integers]]:
        """Points, classes and ids, from batches of `columns` with `class` and `id`."""
        return map(self.block, filter(len, gathered(batches, len, BLOCK_VALUES // (self.width + 2))))

    def block(self, table: pa.Table) -> tuple[Floats, Integers, Integers]:
        values = [_values(table[feature.alias], feature) for feature in self.numbers + self.categories]
        points = np.concatenate(values, dtype=np.float64).T
        return points, np.array(table["class"], np.int64), np.array(table["id"], np.int64)


def positional(frame: DataFrame) -> DataFrame:
    """The columns as _0, _1 and so on, which no working column's name can clash with."""
    return frame.toDF(*(f"_{at}" for at in range(len(frame.columns))))


def find_features(frame: DataFrame, settings: DistanceSettings, excluded: Sequence[str]) -> Features:
    names = frame.columns
    skipped = {*excluded, *(find_column(names, name, "--ignore") for name in settings.ignore)}
    coded = {find_column(names, name, "--categorical") for name in settings.categorical}
    table, features = positional(frame), Features([], [])
    for name, field in zip(names, table.schema, strict=True):
        if name in skipped:
            continue
        kind = field.dataType
        if name in coded or isinstance(kind, _CATEGORIES):
            features.categories.append(Feature(name, field.name, kind))
        elif isinstance(kind, (T.NumericType, *_TIMES)):
            features.numbers.append(Feature(name, field.name, kind))
        elif is_vector(kind) or (
            isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType)
        ):
            features.numbers.append(Feature(name, field.name, kind, _first_length(table, field)))
        else:
            raise InputError(
                f"The column '{name}' is of type {kind.simpleString()}, which has no distance. "
                f"Keep it out of the distance with --ignore '{name}'."
            )
    if features.width == 0:
        raise InputError(
            "No column is left to measure distance by. Give a table with features, or ignore fewer."
        )
    return features


def fingerprint(schema: T.StructType) -> Column:
    """A hash of a whole row in positional form. Only rows that are equal in every column share one."""
    parts = []
    for field in schema:
        plain = isinstance(field.dataType, (T.NumericType, T.StringType, T.BinaryType, *_TIMES))
        # Spark's hash passes over a null, so (null, 1) and (1, null) would be the same.
        parts += [f"isnull({field.name})", field.name if plain else f"string({field.name})"]
    return F.expr(f"xxhash64({', '.join(parts)})")


def is_vector(kind: T.DataType) -> bool:
    return isinstance(kind, T.UserDefinedType) and kind.simpleString() == "vector"


def as_doubles(value: Column, kind: T.DataType) -> Column:
    if is_vector(kind):
        # pyspark.ml is slow to import, and tasks import this module.
        from pyspark.ml.functions import vector_to_array

        return F.when(value.isNotNull(), vector_to_array(value))
    if isinstance(kind, T.ArrayType):
        return value.cast("array<double>")
    if isinstance(kind, T.DateType):
        return F.unix_date(value).cast("double")
    if isinstance(kind, _TIMES):
        return F.unix_micros(value.cast("timestamp")) / 1e6
    return value.cast("double")


def _first_length(table: DataFrame, field: T.StructField) -> int:
    present = table.where(F.col(field.name).isNotNull())
    first = present.select(F.size(as_doubles(F.col(field.name), field.dataType))).first()
    return 0 if first is None else first[0]


def _values(cells: pa.ChunkedArray, feature: Feature) -> Floats:
    """A row for each of the feature's values, with NaN where one is missing."""
    if feature.length is None:
        return cells.to_numpy()[None, :]
    present = cells.drop_null().combine_chunks()
    if (present.value_lengths().to_numpy() != feature.length).any():
        raise InputError(
            f"The arrays in {feature.name!r} differ in length. Make them equal, or --ignore the column."
        )
    values = np.full((len(cells), feature.length), np.nan)
    flat = present.flatten().to_numpy(zero_copy_only=False)
    values[cells.is_valid().to_numpy()] = flat.reshape(len(present), feature.length)
    return values.T
