"""Rebalancing: `oversample`, `compare_samplers`, and the neighbour search behind them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.api.labelled import FiguresResult, as_frame, read_features
from rulesift.api.recording import recording
from rulesift.api.result import TableResult
from rulesift.engine.one_state import failing_on_change, row_checksums, total_of
from rulesift.engine.sessions.starting import session_for
from rulesift.errors import task_errors
from rulesift.evaluation.settings import ComparisonSettings
from rulesift.labelled.inspection import table_for_distances
from rulesift.labelled.settings import LabelSettings
from rulesift.neighbours.lookups import minority_rows_with_kinds, neighbour_pairs
from rulesift.neighbours.settings import NeighbourSettings
from rulesift.progress import log, stage
from rulesift.reading.columns import find_column
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.opening import Input
from rulesift.results.encoding import plain
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.sampling.settings import SamplerSettings
from rulesift.sampling.tables import resample_table
from rulesift.settings import Names, settings_of

if TYPE_CHECKING:
    from rulesift.evaluation.samplers.comparison import ComparedSamplers

_COMPARISON_SCHEMA = (
    "method string, g_mean_best_on_test double, neighbors int, percent double, g_mean_nested double, "
    "against map<string, struct<paper_p_value: double, corrected_p_value: double, verdict: string>>"
)


class Rebalanced(TableResult):
    """A DataFrame: the input's columns and `is_generated`. `.record["classes"]` has the classes' sizes."""

    @classmethod
    def opened(cls, stored: StoredResult) -> "Rebalanced":
        return cls.of(stored.read_table(session_for(), "data"), stored.record, stored)

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Writing the rows"):
            writer.write_table("data", self)

    def shown_tables(self) -> dict[str, DataFrame]:
        sizes = [(change["label"], change["before"], change["after"]) for change in self.record["classes"]]
        classes = self.sparkSession.createDataFrame(sizes, "class string, before long, after long")
        return {"Rows in each class": classes, **super().shown_tables()}


class SamplerComparison(FiguresResult):
    """A DataFrame with a row for each method: its G-means, and its tests `against` each earlier method.

    `.metrics` is what metrics.json holds.
    """

    # With the rows, for the report. A stored result has its report already.
    _comparison: "ComparedSamplers"

    @staticmethod
    def tabulate(spark: SparkSession, metrics: dict[str, Any]) -> DataFrame:
        rows = []
        for method, scores in metrics["methods"].items():
            best, nested = scores["best_on_test"], scores["nested"]
            against = {
                test["baseline"]: (test["paper_p_value"], test["corrected_p_value"], test["verdict"])
                for test in metrics["tests"]
                if test["method"] == method
            }
            rows.append(
                (method, best["g_mean"], best["neighbors"], best["percent"], nested["g_mean"], against)
            )
        return spark.createDataFrame(rows, _COMPARISON_SCHEMA)

    def render(self) -> str:
        from rulesift.report.samplers_report import render_samplers_report

        return render_samplers_report(self._comparison, self.record)


def oversample(
    frame: Input,
    label: str,
    *,
    method: str = SamplerSettings.method,
    neighbors: int = SamplerSettings.neighbors,
    percent: float | None = None,
    minority: object = (),
    scale: str = SamplerSettings.scale,
    ignore: Names = (),
    categorical: Names = (),
    seed: int = SamplerSettings.seed,
    where: str | None = None,
    **reading: Any,
) -> Rebalanced:
    """Rebalance the classes of a table. The search runs now, and the result reads `frame` again when used.

    Args:
        frame: A Spark, pandas, Polars or Arrow frame, a path, or `table:NAME`.
        label: The column that holds the class.
        method: `rbos`, `ros`, `rus`, `smote` or `borderline-smote`.
        neighbors: How many nearest rows to look at.
        percent: Rows to add, in percent of those drawn from; for `rus`, to remove. By default, to balance.
        minority: The class, or classes, to set against the rest. By default, each smaller class.
        scale: `standard` to standardise numbers for the distance, or `none`.
        ignore: Columns that are kept, but are no part of the distance.
        categorical: Numeric columns that hold category codes.
        seed: One seed gives one result, whatever the order of the rows.
        where: A Spark SQL condition on the rows.
        **reading: Any other option of `rulesift.read_table`, such as `since` or `delimiter`.
    """
    kinds = LabelSettings, SamplerSettings, TableSettings
    labelling, settings, source = settings_of(locals(), reading, *kinds)
    with recording("oversample", session_for(frame), [frame], labelling, settings, source) as record:
        with stage("Reading the table"):
            rows, settings = read_features(frame, source, settings, record)
            # The draws are made for the classes' sizes of now, and a table or a caller's frame may grow.
            labels = row_checksums(rows, [find_column(rows.columns, labelling.label, "--label")])
            may_change = record["input"]["format"] in ("DataFrame", "catalog table")
            checksum = total_of(labels) if may_change else None
        with stage("Finding neighbours" if settings.sampler.needs_neighbours else "Counting the classes"):
            resampled = resample_table(rows, labelling.label, settings)
        if resampled.neighbourhoods:
            log.info("Minority rows: %s", resampled.neighbourhoods)
        record.update(
            {
                "neighbourhoods": plain(resampled.neighbourhoods),
                "classes": plain(resampled.classes),
                "unlabelled_rows": resampled.n_unlabelled,
            }
        )
    balanced = resampled.frame if checksum is None else failing_on_change(resampled.frame, labels, checksum)
    return Rebalanced.of(balanced, record)


def compare_samplers(
    frame: Input,
    label: str,
    *,
    method: Names = ComparisonSettings.method,
    neighbors: int | Sequence[int] = ComparisonSettings.neighbors,
    percent: float | Sequence[float] = ComparisonSettings.percent,
    classifier: str = ComparisonSettings.classifier,
    folds: int = ComparisonSettings.folds,
    repeats: int | None = None,
    inner_folds: int = ComparisonSettings.inner_folds,
    max_rows: int = ComparisonSettings.max_rows,
    minority: object = (),
    scale: str = ComparisonSettings.scale,
    ignore: Names = (),
    categorical: Names = (),
    seed: int = ComparisonSettings.seed,
    where: str | None = None,
    **reading: Any,
) -> SamplerComparison:
    """Find out by cross-validation which sampler suits a table, as the RBOS paper does.

    The arguments that are not listed here are those of `rulesift.oversample`.

    Args:
        method: The samplers to try.
        neighbors: The numbers of neighbours to try.
        percent: The amounts to try.
        classifier: What judges the samplers: `svm` or `iacd`.
        folds: The number of stratified folds in each repeat.
        repeats: How many times the folds are dealt. By default 20, and fewer above 1,000 rows.
        inner_folds: The number of folds of the training rows that choose each sampler's settings.
        max_rows: A larger table is sampled down to this.
    """
    kinds = LabelSettings, ComparisonSettings, TableSettings
    labelling, settings, source = settings_of(locals(), reading, *kinds)
    # The other functions have no need of scikit-learn.
    from rulesift.evaluation.samplers.comparison import run_comparison

    spark = session_for(frame)
    with recording("compare-samplers", spark, [frame], labelling, settings, source) as record:
        with stage("Reading the table"):
            rows, settings = read_features(frame, source, settings, record)
        comparison = run_comparison(rows, labelling.label, settings)
        resolved = comparison.experiment.settings
        record["settings"].update(folds=resolved.folds, repeats=resolved.repeats)
    result = SamplerComparison.of_metrics(spark, plain(comparison.metrics()), record)
    result._comparison = comparison
    return result


def find_border(
    frame: Input,
    label: str,
    *,
    neighbors: int = SamplerSettings.neighbors,
    minority: object = (),
    scale: str = SamplerSettings.scale,
    ignore: Names = (),
    categorical: Names = (),
) -> DataFrame:
    """The minority rows, with `neighbourhood`: safe, border or noise.

    The arguments are those of `rulesift.oversample`.
    """
    [settings] = settings_of(locals(), {}, SamplerSettings)
    with task_errors():
        table, settings = table_for_distances(as_frame(frame), label, settings)
        return minority_rows_with_kinds(table, settings.minority, settings)


def nearest_neighbours(
    frame: Input,
    key: str,
    *,
    of: Column | str = "true",
    neighbors: int = NeighbourSettings.neighbors,
    scale: str = NeighbourSettings.scale,
    ignore: Names = (),
    categorical: Names = (),
) -> DataFrame:
    """`key`, `rank`, `neighbour` and `distance`: the nearest other rows of each row for which `of` holds.

    The column `key` tells rows apart, and is no part of the distance. The other arguments are those of
    `rulesift.oversample`.
    """
    [settings] = settings_of(locals(), {}, NeighbourSettings)
    with task_errors():
        rows = as_frame(frame)
        return neighbour_pairs(rows, key, F.expr(of) if isinstance(of, str) else of, settings)
