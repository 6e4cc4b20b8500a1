"""Rebalancing from Python. Keyword options are those of the commands; docs/oversampling.md lists them."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.errors import task_errors
from rulesift.progress import log
from rulesift.sampling.lookups import minority_rows_with_kinds, neighbour_pairs
from rulesift.sampling.resampling import resample_table
from rulesift.sampling.settings import ComparisonSettings, DistanceSettings, SamplerSettings
from rulesift.settings import settings_of

_COMPARISON_SCHEMA = (
    "method string, g_mean_best_on_test double, neighbors int, percent double, g_mean_nested double, "
    "against map<string, struct<paper_p_value: double, corrected_p_value: double, verdict: string>>"
)


def oversample(frame: DataFrame, label: str, **options: Any) -> DataFrame:
    """The rebalanced table: the same columns and types, and `is_generated`.

    Options: method, neighbors, percent, minority, scale, ignore, categorical, seed. The search runs now, and
    the result reads `frame` again when it is used.
    """
    with task_errors():
        resampled = resample_table(frame, label, *settings_of(options, SamplerSettings))
    if resampled.neighbourhoods:
        log.info("Minority rows: %s", resampled.neighbourhoods)
    return resampled.frame


def find_border(frame: DataFrame, label: str, **options: Any) -> DataFrame:
    """The minority rows, with `neighbourhood`: safe, border or noise.

    Options: neighbors, minority, scale, ignore, categorical.
    """
    with task_errors():
        return minority_rows_with_kinds(
            frame, label, *settings_of({**options, "method": "rbos"}, SamplerSettings)
        )


def nearest_neighbours(
    frame: DataFrame,
    key: str,
    *,
    of: Column | str = "true",
    neighbors: int = SamplerSettings.neighbors,
    **options: Any,
) -> DataFrame:
    """`key`, `rank`, `neighbour`, `distance`: the nearest other rows of each row for which `of` holds.

    The column `key` tells rows apart, and is no part of the distance. Options: scale, ignore, categorical.
    """
    with task_errors():
        queries = F.expr(of) if isinstance(of, str) else of
        return neighbour_pairs(frame, key, queries, neighbors, *settings_of(options, DistanceSettings))


def compare_samplers(frame: DataFrame, label: str, **options: Any) -> DataFrame:
    """A row for each method, with its G-means and its tests `against` each earlier method.

    Options: method, neighbors and percent (each one value or several), classifier, folds, inner_folds,
    repeats, max_rows, minority, scale, ignore, categorical, seed.
    """
    # The other functions have no need of scikit-learn.
    from rulesift.sampling.comparison import run_comparison

    comparison = run_comparison(frame, label, *settings_of(options, ComparisonSettings))
    rows = []
    for method, scores in comparison.methods.items():
        best = scores.best_on_test
        against = {
            gap.baseline: (gap.paper_p_value, gap.corrected_p_value, gap.verdict)
            for gap in comparison.differences
            if gap.method == method
        }
        percent = None if best.percent is None else float(best.percent)
        rows.append((method, best.g_mean, best.neighbors, percent, scores.nested.g_mean, against))
    return frame.sparkSession.createDataFrame(rows, _COMPARISON_SCHEMA)
