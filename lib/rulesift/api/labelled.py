"""What the functions that classify and rebalance share: reading their table, and results made of figures."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pyspark.sql import DataFrame, SparkSession

from rulesift.api.result import METRICS, REPORT, TableResult
from rulesift.engine.sessions.facts import is_spark_frame
from rulesift.engine.sessions.starting import session_for
from rulesift.labelled.settings import SomeFeatureSettings
from rulesift.progress import stage
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.opening import Input
from rulesift.reading.tables import load_table
from rulesift.records import Record
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter

SomeFigures = TypeVar("SomeFigures", bound="FiguresResult")


class FiguresResult(TableResult):
    """A result that is stored as metrics.json and a report. A subclass says which rows those figures make."""

    metrics: dict[str, Any]

    @staticmethod
    def tabulate(spark: SparkSession, metrics: dict[str, Any]) -> DataFrame:
        raise NotImplementedError

    @classmethod
    def of_metrics(
        cls: type[SomeFigures],
        spark: SparkSession,
        metrics: dict[str, Any],
        record: Record,
        stored: StoredResult | None = None,
    ) -> SomeFigures:
        result = cls.of(cls.tabulate(spark, metrics), record, stored)
        result.metrics = metrics
        return result

    @classmethod
    def opened(cls: type[SomeFigures], stored: StoredResult) -> SomeFigures:
        return cls.of_metrics(session_for(), json.loads(stored.read_text(METRICS)), stored.record, stored)

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Writing the figures and the report"):
            writer.write_json(METRICS, self.metrics)
            writer.write_text(REPORT, self.render())


def read_features(
    source: Input,
    reading: TableSettings,
    settings: SomeFeatureSettings,
    record: Record,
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
