"""Scoring and correlating rules, and the floor for any scoring in Python."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from miners import session, stock_session
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.rows import SparkRows
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.measures.scoring import add_measures
from rulesift.sifting.clustering.survey import survey_rules
from rulesift.sifting.ranking import Scorer

_WARM_UP_RULES = 100_000


def rule_counts(folder: Path, n_rules: int) -> Path:
    """The four counts of rules among a million baskets. Next to no two rules share them: the hardest case."""
    path = folder / f"rules-{n_rules}"
    path.mkdir(parents=True, exist_ok=True)
    chance, size = np.random.default_rng(0), n_rules // 2
    for half in range(2):
        nx, ny = (10 ** chance.uniform(2, 5.3, (2, size))).astype(np.int64)
        both = np.ceil(np.minimum(nx, ny) * chance.uniform(0.05, 1, size)).astype(np.int64)
        counts = dict(zip(COUNT_COLUMNS, (10**6, nx, ny, both), strict=True))
        pd.DataFrame(counts).to_parquet(path / f"part-{half}.parquet")
    return path


def scored_and_correlated(rules: DataFrame, out: str) -> None:
    add_measures(rules).write.parquet(out, mode="overwrite")
    scored = rules.sparkSession.read.parquet(out)
    survey_rules(SparkRows.of(scored), Scorer.of(scored.schema)).moments.correlation()


def random_columns(rules: DataFrame, out: str) -> None:
    names = [f"c{at}" for at in range(40)]

    @F.pandas_udf(", ".join(f"{name} double" for name in names))
    def doubles(counts: pd.Series) -> pd.DataFrame:
        return pd.DataFrame(np.random.default_rng().random((40, len(counts))).T, columns=names)

    with_doubles = rules.withColumn("doubles", doubles("n_both"))
    with_doubles.select(*COUNT_COLUMNS, "doubles.*").write.parquet(out, mode="overwrite")


def contestant(job: Any, rules: Path) -> Iterator[Any]:
    started = stock_session() if job is random_columns else session()
    with started as spark, tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            job(spark.read.parquet(str(rules)).limit(_WARM_UP_RULES).repartition(2), f"{folder}/out")
        yield lambda: job(spark.read.parquet(str(rules)), f"{folder}/out")
