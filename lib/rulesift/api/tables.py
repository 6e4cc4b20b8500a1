"""Reading the table of a function that classifies or rebalances."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from rulesift.engine.sessions.starting import session_for
from rulesift.labelled.settings import FeatureSettings
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.opening import Input
from rulesift.reading.tables import load_table

Names = str | Sequence[str]
SomeFeatureSettings = TypeVar("SomeFeatureSettings", bound=FeatureSettings)


def read_features(
    source: Input,
    reading: TableSettings,
    settings: SomeFeatureSettings,
    record: dict[str, Any],
    text_columns: Sequence[str] = (),
) -> tuple[DataFrame, SomeFeatureSettings]:
    """The table, and the settings with what reading adds: `time` is no feature, and `as_text` no number."""
    table = load_table(session_for(source), source, reading, text_columns)
    record["input"] = table.record()
    categorical = (*settings.categorical, *table.as_text)
    return table.frame, replace(settings, ignore=tuple(table.ignored), categorical=categorical)


def as_frame(source: Input) -> DataFrame:
    """A Spark frame stays as it is, so the caller's own column expressions still apply to it."""
    if is_spark_frame(source):
        return source
    return load_table(session_for(), source, TableSettings()).frame


def is_spark_frame(source: object) -> bool:
    # Looked up on the class, since a pandas frame answers with a column of that name.
    return hasattr(type(source), "sparkSession")
