"""The rules that appeared, vanished or changed between two mined logs."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from rulesift.comparing.evidence import log_odds_ratio, log_p_of_move, log_tests_paid_for
from rulesift.comparing.likeness import made_alike
from rulesift.comparing.recount import COUNTS, SIDES, pair_items, pair_rules, recount
from rulesift.comparing.settings import CompareSettings
from rulesift.engine.materialise import materialise, materialised
from rulesift.engine.transfer import collect_arrow
from rulesift.mining.mined import Mined
from rulesift.mining.naming import with_names

KINDS = ("appeared", "vanished", "changed")
# What the other rules did: crossed a threshold by no more than chance, or stayed.
NO_NEWS = ("slipped_in", "slipped_out", "steady")


@dataclass(frozen=True)
class Comparison:
    changes: DataFrame
    # How many rules there are of each of KINDS and NO_NEWS.
    tallies: dict[str, int]


def compare_mined(old: Mined, new: Mined, settings: CompareSettings) -> Comparison:
    old, new, labels = made_alike(old, new)
    assert old.rules is not None and new.rules is not None
    with ExitStack() as kept:
        paired = kept.enter_context(materialised(pair_rules(old.rules, new.rules)))
        is_frequent = (F.col("old") >= old.summary.min_count) | (F.col("new") >= new.summary.min_count)
        items = kept.enter_context(materialised(pair_items(old.baskets, new.baskets).where(is_frequent)))
        # The frequent items of both logs, which mining held on the driver too.
        known = collect_arrow(items)
        counted = recount(paired, items, known, {"old": old.baskets, "new": new.baskets})
        n = {"old": old.summary.n, "new": new.summary.n}
        judge = partial(_judge, n=n, n_items=len(known), settings=settings)
        added = "change string, reason string, log_p double"
        schema = f"{_schema_of(counted)}, {added}"
        judged = kept.enter_context(materialised(counted.mapInArrow(judge, schema)))
        # One row for each kind.
        found = dict(map(tuple, judged.groupBy("change").count().collect()))
        ranked = _ranked(judged.where(F.col("change").isin(*KINDS)), n)
        changes = materialise(with_names(ranked, labels and labels.only(known["item"].combine_chunks())))
        changes.count()
    return Comparison(changes, {kind: found.get(kind, 0) for kind in (*KINDS, *NO_NEWS)})


def _schema_of(frame: DataFrame) -> str:
    return ", ".join(f"{name} {kind}" for name, kind in frame.dtypes)


def _judge(
    batches: Iterable[pa.RecordBatch], n: dict[str, int], n_items: int, settings: CompareSettings
) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        old, new = ({name: np.array(batch[side].field(name), float) for name in COUNTS} for side in SIDES)
        everything = {side: np.full(len(batch), float(n[side])) for side in SIDES}
        confidence = old["n_both"], old["n_antecedent"], new["n_both"], new["n_antecedent"]
        support = old["n_both"], everything["old"], new["n_both"], everything["new"]
        sizes = (batch[side].value_lengths().to_numpy() for side in ("antecedent", "consequent"))
        log_p = np.array([log_p_of_move(*confidence), log_p_of_move(*support)])
        log_p += log_tests_paid_for(n_items, *sizes)
        moves = np.array([log_odds_ratio(*confidence), log_odds_ratio(*support)])
        is_news = (log_p <= math.log(settings.alpha)) & (np.abs(moves) >= math.log(settings.min_ratio))
        log_p[~is_news] = 0
        rose, fell = (is_news & (moves > 0)).any(axis=0), (is_news & (moves < 0)).any(axis=0)
        in_old, in_new = (np.array(batch[f"in_{side}"]) for side in SIDES)
        change = np.select([rose & ~in_old, fell & ~in_new, rose | fell, ~in_old, ~in_new], range(5), 5)
        added = {
            "change": pa.array([*KINDS, *NO_NEWS]).take(change),
            "reason": pa.array(["confidence", "support"]).take(log_p.argmin(axis=0)),
            "log_p": pa.array(log_p.min(axis=0)),
        }
        yield pa.RecordBatch.from_arrays([*batch.columns, *added.values()], [*batch.schema.names, *added])


def _ranked(changes: DataFrame, n: dict[str, int]) -> DataFrame:
    confidences = [_ratio(F.col(f"{side}.n_both"), F.col(f"{side}.n_antecedent")) for side in SIDES]
    length = F.size("antecedent") + F.size("consequent")
    # One task sorts the changes, which are a part of the rules and spill to disk if need be.
    surest_first = Window.orderBy("log_p", length, F.greatest(*confidences).desc(), "rule_id")
    return changes.select(
        F.row_number().over(surest_first).alias("rank"),
        "change",
        "rule_id",
        "antecedent",
        "consequent",
        "reason",
        F.exp("log_p").alias("p_value"),
        *(column for side in SIDES for column in _figures(side, n[side])),
    )


def _figures(side: str, n: int) -> list[Column]:
    antecedent, consequent, both = (F.col(f"{side}.{name}") for name in COUNTS)
    figures = {
        "n": F.lit(n).cast("long"),
        **dict(zip(COUNTS, (antecedent, consequent, both), strict=True)),
        "support": both / n,
        "confidence": _ratio(both, antecedent),
        "lift": _ratio(both.cast("double") * n, antecedent.cast("double") * consequent),
    }
    return [column.alias(f"{side}_{name}") for name, column in figures.items()]


def _ratio(above: Column, below: Column) -> Column:
    return F.when(below > 0, above / below)
