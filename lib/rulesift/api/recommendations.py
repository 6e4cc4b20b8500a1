"""What `recommend` gives."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pyspark.sql import Row
from pyspark.sql import functions as F

from rulesift.api.result import METRICS, Result, TableResult
from rulesift.engine.sessions.starting import session_for
from rulesift.progress import log, stage
from rulesift.recommending.evaluation import Evaluation
from rulesift.recommending.learned.next_basket import (
    NextBasketEvaluation,
)
from rulesift.recommending.stored import TOP_ITEMS, WEIGHTS, Learned
from rulesift.records import Record
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter

_FIRST_ROWS = 10


@dataclass(frozen=True)
class Written:
    """What went into `recommendations/`."""

    recommendations: int
    baskets_served: int
    columns: list[str]
    first_rows: list[Row]


class Recommendations(TableResult):
    """Each basket's key, `rank`, `item`, `score` and the rule behind it, with its `.evaluation`."""

    evaluation: Evaluation | NextBasketEvaluation | None = None
    # Known once it has been saved.
    written: Written

    @classmethod
    def opened(cls, stored: StoredResult) -> Any:
        if stored.has(WEIGHTS):
            return StoredRecommender(Learned.opened(stored), stored.record, stored)
        found = cls.of(stored.read_table(session_for(), "recommendations"), stored.record, stored)
        if stored.has(METRICS):
            figures = json.loads(stored.read_text(METRICS))
            found.evaluation = (NextBasketEvaluation if "recall" in figures else Evaluation)(**figures)
        return found

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Recommending"):
            writer.write_table("recommendations", self)
            table = writer.read_table(self.sparkSession, "recommendations")
            is_served = (F.col("rank") == 1) & F.col("score").isNotNull()
            [(n_rows, n_served)] = table.select(F.count("*"), F.count_if(is_served)).collect()
            self.written = Written(n_rows, n_served, table.columns, table.limit(_FIRST_ROWS).collect())
        writer.record["recommending"].update(recommendations=n_rows, baskets_served=n_served)
        if not n_served:
            _warn_of_no_match(self.record["recommending"]["rules"])
        if self.evaluation is not None:
            writer.write_json(METRICS, self.evaluation)


@dataclass(frozen=True, repr=False)
class StoredRecommender(Result):
    """Learned `.weights`, and each item's `.top_items`, as pandas frames. Later jobs use it as it is."""

    learned: Learned
    record: Record
    stored: StoredResult | None = None

    @property
    def weights(self) -> pd.DataFrame:
        return self.learned.tables()[WEIGHTS].to_pandas()

    @property
    def top_items(self) -> pd.DataFrame:
        return self.learned.tables()[TOP_ITEMS].to_pandas()

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Writing the recommender"):
            for name, table in self.learned.tables().items():
                writer.write_arrow(name, table)

    def __repr__(self) -> str:
        return f"<rulesift.recommend: {self.learned.rules.n_rules:,} weights>"


def _warn_of_no_match(n_rules: int) -> None:
    if n_rules:
        log.warning(
            f"None of the {n_rules:,} rules offers a basket anything. Check that the baskets are read with "
            "the same --item and --layout as the mined log."
        )
    else:
        log.warning("There is no rule to recommend from. Lower --min-confidence, --min-lift or the support.")
