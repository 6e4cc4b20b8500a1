"""What mining hands to the steps after it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from rulesift.engine.rows import Rows, SparkRows
from rulesift.log.baskets import Baskets
from rulesift.log.groups import GROUP_COLUMN
from rulesift.mining.items_table import items_table
from rulesift.mining.naming import free_name, with_codes


@dataclass(frozen=True)
class MiningSummary:
    """The thresholds as resolved, and the size of the search. Stored in run.json under `mining`."""

    n: int
    # Distinct items in the log, and those of them that reach min_count.
    n_items: int
    n_frequent_items: int
    min_count: int
    # Why this count, when it was chosen from the data; otherwise None.
    min_count_reason: str | None
    min_confidence: float
    # 0 for no limit.
    max_length: int
    length_limit_reached: bool
    max_consequent: int
    itemsets: str
    # By their codes.
    consequents: list[str]
    excluded: list[str]
    n_itemsets: int
    # The threshold for three items or more, where the budget made it higher than that for pairs.
    min_count_longer: int | None = None
    antecedents: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Mined:
    """Frequent itemsets and scored rules, with the baskets that they came from."""

    itemsets: DataFrame
    # None when mined with no_rules.
    rules: DataFrame | None
    baskets: Baskets
    summary: MiningSummary
    # What Spark holds on to for the frames above.
    kept: tuple[Rows, ...] = ()
    stored_items: DataFrame | None = None
    # With --by, each group's own summary. The one above then has the totals, and the lowest threshold.
    groups: dict[str, MiningSummary] = field(default_factory=dict)
    # `rules` as they were mined, and the same before they were named and scored.
    counted: tuple[DataFrame, Rows] | None = None

    def rules_by_codes(self, columns: Sequence[str]) -> Rows:
        """Those columns of the rules, with sorted codes on both sides, and any group as GROUP_COLUMN."""
        assert self.rules is not None
        if self.counted and self.counted[0] is self.rules and set(columns) <= set(self.counted[1].types):
            return self.counted[1].select(columns)
        return SparkRows.of(with_codes(self.with_inner_group(self.rules)).select(*columns))

    @property
    def by(self) -> str | None:
        """With --by, the column that names each row's group."""
        return free_name(str(self.baskets.facts["by"])) if self.groups else None

    @property
    def items(self) -> DataFrame:
        """Each item's `code`, `name`, categories, `baskets`, `customers` and `value`."""
        return items_table(self.baskets) if self.stored_items is None else self.stored_items

    def with_public_group(self, frame: DataFrame) -> DataFrame:
        return frame.withColumnRenamed(GROUP_COLUMN, self.by) if self.by else frame

    def with_inner_group(self, frame: DataFrame) -> DataFrame:
        return frame.withColumnRenamed(self.by, GROUP_COLUMN) if self.by else frame

    def release(self) -> None:
        """Free what Spark holds. The frames still work, by reading the input again."""
        self.baskets.release()
        for rows in self.kept:
            rows.release()


def too_few_baskets(summary: MiningSummary) -> str:
    return (
        f"The log is too small: it has {summary.n:,} baskets, and a rule needs {summary.min_count:,}. "
        "Give more baskets, or --min-count 1 to count what there is."
    )
