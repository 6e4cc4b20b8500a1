"""Spark columns of any type, as the doubles and strings that the classifier reads."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.errors import InputError
from rulesift.reading.columns import column

_FLOATS = (T.FloatType, T.DoubleType)


class Cells(NamedTuple):
    """A column of the table, or an element of a vector."""

    column: Column
    kind: T.DataType

    @property
    def is_number(self) -> bool:
        return isinstance(self.kind, T.NumericType)

    @property
    def is_category(self) -> bool:
        return isinstance(self.kind, (T.StringType, T.BooleanType, T.NullType))

    @property
    def is_single_value(self) -> bool:
        others = (T.DateType, T.TimestampType, T.TimestampNTZType)
        return self.is_number or self.is_category or isinstance(self.kind, others)

    def present(self) -> Column:
        """Null where the value is NaN or blank."""
        if isinstance(self.kind, _FLOATS):
            # Adding zero turns -0.0 into 0.0.
            return F.when(~F.isnan(self.column), self.column + F.lit(0).cast(self.kind))
        if isinstance(self.kind, T.StringType):
            return F.when(F.trim(self.column) != "", self.column)
        return self.column

    def as_number(self) -> Column:
        return self.column.cast("double")

    def as_text(self) -> Column:
        if not isinstance(self.kind, _FLOATS):
            return self.column.cast("string")
        # Spark would write the code 12345678 as 1.2345678E7.
        is_whole = (F.abs(self.column) < 1e18) & (self.column % 1 == 0)
        return F.when(is_whole, self.column.cast("long").cast("string")).otherwise(
            self.present().cast("string")
        )


def cells_of(frame: DataFrame) -> dict[str, Cells]:
    names = frame.columns
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The table has two columns named '{repeated}'. Rename or drop one.")
    return {field.name: Cells(column(field.name), field.dataType) for field in frame.schema.fields}
