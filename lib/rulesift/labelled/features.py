"""A table's columns by kind, and which of them are features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.engine.quoting import column
from rulesift.errors import InputError
from rulesift.labelled.rows import MISSING_TEXT
from rulesift.labelled.settings import FeatureSettings
from rulesift.reading.columns import find_column

_FLOATS = (T.FloatType, T.DoubleType)
NUMBER_TEXT = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_PADDING = " \t\r\n\xa0"


class Kind(Enum):
    NUMBER = auto()
    CATEGORY = auto()
    TIME = auto()
    BYTES = auto()
    # An array of numbers, or an MLlib vector.
    VECTOR = auto()
    OTHER = auto()


@dataclass(frozen=True)
class TableColumn:
    """A column, and the forms in which it is read. It holds no Spark object, so tasks may have it."""

    # As the user knows it, and as the frame at hand spells it.
    name: str
    field: str
    data_type: T.DataType
    kind: Kind

    @property
    def values(self) -> Column:
        return column(self.field)

    @property
    def is_single_value(self) -> bool:
        return _kind_of(self.data_type) in (Kind.NUMBER, Kind.CATEGORY, Kind.TIME)

    def without_nan(self) -> Column:
        if not isinstance(self.data_type, _FLOATS):
            return self.values
        # Adding zero turns -0.0 into 0.0.
        return F.when(~F.isnan(self.values), self.values + F.lit(0).cast(self.data_type))

    def as_numbers(self) -> Column:
        if isinstance(self.data_type, T.StringType):
            return F.when(self.as_category().rlike(NUMBER_TEXT), self.as_category().cast("double"))
        return as_doubles(self.values, self.data_type)

    def as_text(self) -> Column:
        text = self.without_nan().cast("string")
        if not isinstance(self.data_type, _FLOATS):
            return text
        # Spark would write the code 12345678 as 1.2345678E7.
        is_whole = (F.abs(self.values) < 1e18) & (self.values % 1 == 0)
        return F.when(is_whole, self.values.cast("long").cast("string")).otherwise(text)

    def as_category(self) -> Column:
        """Trimmed text, which is null where the value is missing."""
        if not isinstance(self.data_type, T.StringType):
            return self.as_text()
        trimmed = F.btrim(self.values, F.lit(_PADDING))
        return F.when(~trimmed.isin("", *MISSING_TEXT), trimmed)


def columns_of(frame: DataFrame, names: Sequence[str] | None = None) -> dict[str, TableColumn]:
    """By name. `names` are the user's, for a frame whose columns have been renamed."""
    names = frame.columns if names is None else names
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The table has two columns named '{repeated[0]}'. Rename or drop one.")
    return {
        name: TableColumn(name, field.name, field.dataType, _kind_of(field.dataType))
        for name, field in zip(names, frame.schema.fields, strict=True)
    }


def choose_features(
    columns: Mapping[str, TableColumn], role: str, settings: FeatureSettings
) -> list[TableColumn]:
    """Every column but the ignored ones and `role`, which is the label or the key."""
    names = list(columns)
    left_out = {role, *(find_column(names, name, "--ignore") for name in settings.ignore)}
    coded = {find_column(names, name, "--categorical") for name in settings.categorical}
    return [
        replace(found, kind=Kind.CATEGORY) if name in coded else found
        for name, found in columns.items()
        if name not in left_out
    ]


def positional(frame: DataFrame) -> DataFrame:
    """The columns as _0, _1 and so on, which no working column's name can clash with."""
    return frame.toDF(*(f"_{at}" for at in range(len(frame.columns))))


def is_vector(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.UserDefinedType) and data_type.simpleString() == "vector"


def as_doubles(values: Column, data_type: T.DataType) -> Column:
    """A double, or for a vector an array of them. A date counts in days, and a time in seconds."""
    if is_vector(data_type):
        # pyspark.ml is slow to import, and tasks import this module.
        from pyspark.ml.functions import vector_to_array

        return F.when(values.isNotNull(), vector_to_array(values))
    if isinstance(data_type, T.ArrayType):
        return values.cast("array<double>")
    if isinstance(data_type, T.DateType):
        return F.unix_date(values).cast("double")
    if _kind_of(data_type) is Kind.TIME:
        return F.unix_micros(values.cast("timestamp")) / 1e6
    return values.cast("double")


def _kind_of(data_type: T.DataType) -> Kind:
    if isinstance(data_type, T.NumericType):
        return Kind.NUMBER
    if isinstance(data_type, T.StringType | T.CharType | T.VarcharType | T.BooleanType | T.NullType):
        return Kind.CATEGORY
    if isinstance(data_type, T.DateType | T.TimestampType | T.TimestampNTZType):
        return Kind.TIME
    if isinstance(data_type, T.BinaryType):
        return Kind.BYTES
    is_array = isinstance(data_type, T.ArrayType) and isinstance(data_type.elementType, T.NumericType)
    return Kind.VECTOR if is_array or is_vector(data_type) else Kind.OTHER
