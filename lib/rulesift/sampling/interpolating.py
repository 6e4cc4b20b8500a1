"""SMOTE's step: a drawn row moves a random part of the way to one of its nearest own rows."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.sampling.drawing import uniform
from rulesift.sampling.features import Features, as_doubles, is_vector


def interpolate(drawn: DataFrame, minority: DataFrame, features: Features) -> DataFrame:
    """`drawn` has a `draw` and the ids of its `partners`. Categories, dates and ignored columns stay."""
    moved = {
        feature.alias: feature.data_type
        for feature in features.numbers
        if feature.length is not None or isinstance(feature.data_type, T.NumericType)
    }
    ends = [F.col(alias).alias(f"end{alias}") for alias in moved]
    partners = minority.select(F.col("id").alias("partner"), *ends).dropDuplicates(["partner"])
    choice = F.floor(uniform("draw", F.lit("partner")) * F.size("partners")).cast("int")
    paired = drawn.withColumns({"partner": F.col("partners")[choice], "gap": uniform("draw", F.lit("gap"))})
    return paired.join(partners, "partner", "inner").withColumns(
        {alias: _between(F.col(alias), F.col(f"end{alias}"), kind) for alias, kind in moved.items()}
    )


def _between(start: Column, end: Column, kind: T.DataType) -> Column:
    """A value of the column's own type. Where either end is missing, the drawn row's value stands."""
    if is_vector(kind):
        from pyspark.ml.functions import array_to_vector

        values = _between(as_doubles(start, kind), as_doubles(end, kind), T.ArrayType(T.DoubleType()))
        return F.when(start.isNotNull(), array_to_vector(values))
    if isinstance(kind, T.ArrayType):
        return F.coalesce(
            F.zip_with(start, end, lambda one, other: _between(one, other, kind.elementType)), start
        )
    value = start.cast("double") + F.col("gap") * (end.cast("double") - start.cast("double"))
    rounded = F.rint(value) if isinstance(kind, T.IntegralType) else value
    low, high = F.least(start, end), F.greatest(start, end)
    # The ends stay as they are: a double cannot hold every long or decimal, and casting back may overflow.
    return (
        F.when(value.isNull() | F.isnan(value), start)
        .when(rounded <= low.cast("double"), low)
        .when(rounded >= high.cast("double"), high)
        .otherwise(rounded.cast(kind))
    )
