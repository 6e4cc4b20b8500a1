"""Which features make up a point, and how they travel from Spark to NumPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from rulesift.engine.batches import Batches, gathered
from rulesift.errors import InputError
from rulesift.labelled.features import Kind, TableColumn
from rulesift.labelled.rows import CLASS
from rulesift.neighbours.metric import Floats, Integers

# The most values that a task, or the driver, takes as one block of rows: 32 MB.
BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Coordinates:
    """A point is the numbers, with a coordinate for each element of a vector, and then the categories."""

    numbers: list[TableColumn]
    categories: list[TableColumn]
    # Of the vectors, by field.
    lengths: dict[str, int]

    @property
    def number_names(self) -> list[str]:
        names = []
        for feature in self.numbers:
            if feature.kind is Kind.VECTOR:
                names += [f"{feature.name}[{at}]" for at in range(self.lengths[feature.field])]
            else:
                names.append(feature.name)
        return names

    @property
    def width(self) -> int:
        return len(self.number_names) + len(self.categories)

    def points(self, rows: DataFrame, *further: str) -> DataFrame:
        """Numbers as doubles, and categories as 52-bit hashes, so that no text leaves the JVM."""
        # Each Column costs several calls to the JVM, which thousands of plain numbers are spared.
        converted = {
            each.field: each.as_numbers()
            for each in self.numbers
            if not isinstance(each.data_type, NumericType)
        }
        converted |= {
            each.field: F.shiftrightunsigned(F.xxhash64(each.as_category()), 12) for each in self.categories
        }
        fields = [each.field for each in self.numbers + self.categories]
        return rows.withColumns(converted).selectExpr(
            *(name if name in converted else f"double({name}) as {name}" for name in fields), *further
        )

    def single_numbers(self) -> list[Column]:
        """One column for each of `number_names`, over the result of `points`. NaN is null."""
        values = []
        for feature in self.numbers:
            if feature.kind is Kind.VECTOR:
                values += [F.get(feature.values, at) for at in range(self.lengths[feature.field])]
            else:
                values.append(feature.values)
        return [F.when(~F.isnan(value), value) for value in values]

    def blocks(self, batches: Batches) -> Iterator[tuple[Floats, Integers, Integers]]:
        """Points, classes and ids, from batches of `points` with CLASS and `id`."""
        return map(self.block, filter(len, gathered(batches, len, BLOCK_VALUES // (self.width + 2))))

    def block(self, table: pa.Table) -> tuple[Floats, Integers, Integers]:
        values = [self._values(table[feature.field], feature) for feature in self.numbers + self.categories]
        points = np.concatenate(values, dtype=np.float64).T
        return points, np.array(table[CLASS], np.int64), np.array(table["id"], np.int64)

    def _values(self, cells: pa.ChunkedArray, feature: TableColumn) -> Floats:
        """A row for each of the feature's coordinates, with NaN where one is missing."""
        if feature.kind is not Kind.VECTOR:
            return cells.to_numpy()[None, :]
        present, length = cells.drop_null().combine_chunks(), self.lengths[feature.field]
        if (present.value_lengths().to_numpy() != length).any():
            raise InputError(
                f"The arrays in {feature.name!r} differ in length. Make them equal, or --ignore the column."
            )
        values = np.full((len(cells), length), np.nan)
        flat = present.flatten().to_numpy(zero_copy_only=False)
        values[cells.is_valid().to_numpy()] = flat.reshape(len(present), length)
        return values.T


def find_coordinates(rows: DataFrame, features: Sequence[TableColumn]) -> Coordinates:
    coordinates = Coordinates([], [], {})
    for feature in features:
        if feature.kind is Kind.OTHER:
            raise InputError(
                f"The column '{feature.name}' is of type {feature.data_type.simpleString()}, which has no "
                f"distance. Keep it out of the distance with --ignore '{feature.name}'."
            )
        if feature.kind in (Kind.CATEGORY, Kind.BYTES):
            coordinates.categories.append(feature)
        else:
            coordinates.numbers.append(feature)
        if feature.kind is Kind.VECTOR:
            first = rows.where(feature.values.isNotNull()).select(F.size(feature.as_numbers())).first()
            coordinates.lengths[feature.field] = 0 if first is None else first[0]
    if coordinates.width == 0:
        raise InputError(
            "No column is left to measure distance by. Give a table with features, or ignore fewer."
        )
    return coordinates
