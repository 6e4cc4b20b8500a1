"""What changed between two mined logs: the associations between items, and the items themselves."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from rulesift.comparing.associations import CHANGE_SCHEMA, COUNTS, ChangeTest, pair_rules, recount
from rulesift.comparing.items import ITEM_KINDS, judged_items, pair_items
from rulesift.comparing.likeness import comparable_items, made_alike
from rulesift.comparing.settings import SIDES, CompareSettings
from rulesift.engine.batches import Batches
from rulesift.engine.materialise import materialise, materialised
from rulesift.engine.rows import SparkRows
from rulesift.engine.transfer import collect_arrow, from_arrow, map_batches
from rulesift.mining.mined import Mined
from rulesift.mining.naming import with_names
from rulesift.progress import log
from rulesift.stats.tester import RuleTester

KINDS = ("appeared", "vanished", "changed")
# What the other rules did: crossed a threshold with no change in their association, or stayed.
NO_NEWS = ("slipped_in", "slipped_out", "steady")
# Only this many rules are tested by customer: those whose counts moved most surely.
MAX_TESTED = 500_000


@dataclass(frozen=True)
class Comparison:
    changes: DataFrame
    # How many rules there are of each of KINDS and NO_NEWS.
    tallies: dict[str, int]
    # As in item_changes/, and then the steady items.
    items: DataFrame
    # How many items there are of each of ITEM_KINDS.
    item_tallies: dict[str, int]


def compare_mined(old: Mined, new: Mined, settings: CompareSettings) -> Comparison:
    old, new, labels = made_alike(old, new)
    assert old.rules is not None and new.rules is not None
    logs, n = {"old": old, "new": new}, {"old": old.summary.n, "new": new.summary.n}
    with ExitStack() as kept:
        items = kept.enter_context(materialised(pair_items(old.baskets, new.baskets)))
        judged = materialise(
            judged_items(comparable_items(items, old.baskets, new.baskets), n, labels, settings)
        )
        # One row for each kind.
        item_tallies = dict.fromkeys(ITEM_KINDS, 0) | dict(
            map(tuple, judged.dropna(subset="change").groupBy("change").count().collect())
        )
        frequent = items.where(
            (F.col("old") >= old.summary.min_count) | (F.col("new") >= new.summary.min_count)
        )
        # The frequent items of both logs, which mining held on the driver too.
        known = collect_arrow(frequent)
        paired = kept.enter_context(materialised(pair_rules(old.rules, new.rules)))
        counted = recount(paired, frequent, known, {side: each.baskets for side, each in logs.items()})
        changed = _changed_rules(counted, ChangeTest(len(known), settings), logs)
        changes = materialise(
            with_names(
                SparkRows.of(_ranked(changed, n)), labels and labels.only(known["item"].combine_chunks())
            ).frame()
        )
        tallies = _tallies(paired, changes)
    return Comparison(changes.drop("in_old", "in_new"), tallies, judged, item_tallies)


def _changed_rules(counted: DataFrame, test: ChangeTest, logs: dict[str, Mined]) -> DataFrame:
    schema = ", ".join(f"{name} {kind}" for name, kind in counted.dtypes)
    screened = map_batches(counted, partial(_screen, test), f"{schema}, plain_log_p double")
    candidates = collect_arrow(
        screened.orderBy("plain_log_p", "rule_id").limit(MAX_TESTED).drop("plain_log_p")
    )
    if not len(candidates):
        return counted.sparkSession.createDataFrame([], f"{schema}, {CHANGE_SCHEMA}")
    if len(candidates) == MAX_TESTED:
        log.warning("Only the %s rules whose counts moved most surely were tested.", f"{MAX_TESTED:,}")
    testers = {side: RuleTester.of(each.baskets, each.summary.n_items) for side, each in logs.items()}
    has_customers = {side: each.baskets.has_customers for side, each in logs.items()}
    return from_arrow(
        counted.sparkSession, test.changed(candidates, testers, has_customers), f"{schema}, {CHANGE_SCHEMA}"
    )


def _screen(test: ChangeTest, batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        log_p = pa.array(test.screen(batch), from_pandas=True)
        yield batch.append_column("plain_log_p", log_p).filter(log_p.is_valid())


def _tallies(paired: DataFrame, changes: DataFrame) -> dict[str, int]:
    def where_mined(in_old: Column, in_new: Column) -> Column:
        return F.when(~in_old, "slipped_in").when(~in_new, "slipped_out").otherwise("steady").alias("where")

    tallies = dict.fromkeys((*KINDS, *NO_NEWS), 0)
    # A few rows each.
    tallies |= dict(
        map(
            tuple, paired.groupBy(where_mined(*(F.col(side).isNotNull() for side in SIDES))).count().collect()
        )
    )
    for change, where, count in (
        changes.groupBy("change", where_mined(F.col("in_old"), F.col("in_new"))).count().collect()
    ):
        tallies[change] += count
        tallies[where] -= count
    return tallies


def _ranked(changed: DataFrame, n: dict[str, int]) -> DataFrame:
    confidences = [_ratio(F.col(f"{side}.n_both"), F.col(f"{side}.n_antecedent")) for side in SIDES]
    length = F.size("antecedent") + F.size("consequent")
    # One task sorts them. They are no more than MAX_TESTED.
    surest_first = Window.orderBy("log_p", length, F.greatest(*confidences).desc(), "rule_id")
    is_stronger = F.col("direction") == "stronger"
    appeared, vanished = is_stronger & ~F.col("in_old"), ~is_stronger & ~F.col("in_new")
    return changed.select(
        F.row_number().over(surest_first).alias("rank"),
        F.when(appeared, "appeared").when(vanished, "vanished").otherwise("changed").alias("change"),
        "rule_id",
        "antecedent",
        "consequent",
        F.exp("log_p").alias("p_value"),
        *(column for side in SIDES for column in _figures(side, n[side])),
        "direction",
        *(f"{side}_{name}" for side in SIDES for name in ("adjusted_lift", "customers")),
        "in_old",
        "in_new",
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
