"""What sifting finds: tables on the driver, of a size that does not grow with the log."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from rulesift.engine.batches import list_column, with_columns
from rulesift.engine.rows import Rows
from rulesift.engine.sessions.starting import session_for
from rulesift.engine.transfer import from_arrow
from rulesift.errors import InputError
from rulesift.log.labels import Categories, Labels
from rulesift.mining.naming import RULE_CODES, named
from rulesift.results.columns import Columns
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.sifting.clustering.branches import Branch, Correlation
from rulesift.sifting.columns import (
    BUNDLE_COLUMNS,
    CHANGE_COLUMN,
    LEFT,
    LISTED_COLUMNS,
    NEW,
    NEWS_COLUMNS,
    OPPORTUNITIES,
    OPPORTUNITY_COLUMNS,
    PROMOTIONS,
    RELATED,
    SHORTLIST,
    TREND_COLUMNS,
    UNCONFIRMED,
    VARIANTS,
    table_columns,
)
from rulesift.sifting.settings import SiftSettings


class Rule(SimpleNamespace):
    """A row of listed_rules/, with an attribute for each column."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.rule_id)

    @property
    def sides(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.antecedent, self.consequent

    @property
    def item_codes(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those of each side. Without names, an item is shown by its code."""
        return (self.antecedent_codes, self.consequent_codes) if self.antecedent_codes else self.sides


@dataclass(frozen=True)
class Pick:
    rank: int
    rule: Rule
    chosen_by: str
    group: str | None
    # The best few of the sound rules that were passed over for it.
    related: list[Rule]


@dataclass(frozen=True)
class Funnel:
    """How many rules were left after each step, and so what was left out."""

    n_rules: int = 0
    # Those whose own four counts made them worth testing.
    n_screened: int = 0
    n_sound: int = 0
    # Those of them that stay inside a category.
    n_variants: int = 0

    def __add__(self, other: "Funnel") -> "Funnel":
        return Funnel(**{name: n + getattr(other, name) for name, n in vars(self).items()})


@dataclass(frozen=True)
class Shortlist:
    # With LISTED_COLUMNS. With --by, it holds the lists of every group in turn.
    rules: pa.Table
    funnel: Funnel
    # Why there are fewer picks than were asked for, in a sentence or two. None for a full list.
    why_short: str | None
    # 1 for a table, or when all baskets are of like size.
    n_bands: int
    # Whether the rules show names, and so have codes too.
    has_codes: bool = False
    # The category that the picks cross.
    across: str | None = None
    # With --by, the column of the groups.
    by: str | None = None
    # Whether it was made with --previous.
    has_news: bool = False

    def listed(self, name: str, under: str | None = None) -> pa.Table:
        """The rules of one list, in order."""
        rules = self.rules.filter(pc.equal(self.rules["list"], name))
        return rules if under is None else rules.filter(pc.equal(rules["under"], under))

    @cached_property
    def picks(self) -> list[Pick]:
        return self._picks(SHORTLIST)

    @cached_property
    def variants(self) -> list[Pick]:
        """The same kind of list, of the rules that stay inside a category."""
        return self._picks(VARIANTS)

    @property
    def unconfirmed(self) -> list[Rule]:
        """Under a short list, the rules that came nearest to passing."""
        return rules_in(self.listed(UNCONFIRMED))

    def to_pandas(self) -> pd.DataFrame:
        """The picks, with the columns of shortlist.csv."""
        return self.columns.to_pandas(self._by_public_name(SHORTLIST))

    def variants_to_pandas(self) -> pd.DataFrame:
        """The same for variants.csv."""
        return self.columns.to_pandas(self._by_public_name(VARIANTS))

    def promotions_to_pandas(self) -> pd.DataFrame:
        """The same for promotions.csv."""
        return self.columns.to_pandas(self._by_public_name(PROMOTIONS))

    def to_frame(self, spark: SparkSession | None = None) -> DataFrame:
        """The picks as a Spark DataFrame, by default in the active session."""
        picks = self.columns.filled(self._by_public_name(SHORTLIST))
        return from_arrow(spark or SparkSession.active(), picks, self.columns.schema)

    @property
    def columns(self) -> Columns:
        return table_columns(
            [*RULE_COLUMNS, *(NEWS_COLUMNS if self.has_news else ())], self.by, self.has_codes
        )

    def _by_public_name(self, name: str) -> pa.Table:
        rules = self.listed(name)
        return with_columns(rules, {self.by: rules["group"]}) if self.by else rules

    def _picks(self, name: str) -> list[Pick]:
        related = defaultdict(list)
        for rule in rules_in(self.listed(RELATED)):
            related[rule.under].append(rule)
        rules = rules_in(self.listed(name))
        return [Pick(rule.rank, rule, rule.chosen_by, rule.group, related[rule.rule_id]) for rule in rules]


@dataclass(frozen=True)
class Groups:
    """With --by, what is known of the groups beside their shortlists. Each table starts with the group."""

    sizes: pa.Table
    # Below this many customers, a group is too small to tell.
    fewest_customers: int
    # The rows of differences/, the surest first.
    differences: pa.Table
    # The same for item_differences/.
    item_differences: pa.Table

    @property
    def too_small(self) -> list[str]:
        return self.sizes.column(0).filter(self.sizes["is_too_small"]).to_pylist()

    def surest_differences(self, n_rows: int) -> pa.Table:
        """Of the first rows, those that do not repeat an earlier one's group and items."""
        surest = self.differences.slice(0, n_rows)
        firsts: dict[tuple, int] = {}
        keys = zip(*(surest[name].to_pylist() for name in (0, "antecedent", "consequent")), strict=True)
        for row, (group, antecedent, consequent) in enumerate(keys):
            firsts.setdefault((group, frozenset(antecedent + consequent)), row)
        return surest.take(pa.array(firsts.values(), pa.int64()))


@dataclass(frozen=True)
class ReportTables:
    """As much of the sound rules and the products as a page can hold."""

    # With LISTED_COLUMNS. However few of the first are taken, they are a fair share.
    rules: pa.Table
    # `code`, `name`, `categories`, `baskets`, `customers`, `value`, its sound rules `n_rules`, and whether it
    # `is_searched` for substitutes. Those with a sound rule come first.
    products: pa.Table
    # By their names. None if the log has no customers.
    substitutes: pa.Table | None


@dataclass(frozen=True)
class Sifted:
    settings: SiftSettings
    shortlist: Shortlist
    correlation: Correlation
    strong: Branch
    weak: Branch
    # The rows of cluster_rules.csv.
    cluster_rules: pa.Table
    groups: Groups | None = None
    # The rows of bundles.csv, trends/ and memory/, where the result has them.
    bundle_rows: pa.Table | None = None
    trend_rows: pa.Table | None = None
    memory: pa.Table | None = None
    find_sound_rules: Callable[[], DataFrame] | None = field(default=None, compare=False)
    # Only a report needs them, and an opened result has its report.
    find_report_tables: Callable[[], ReportTables] | None = field(default=None, compare=False)
    # What Spark holds on to for those two.
    kept: tuple[Rows, ...] = field(default=(), compare=False)

    @property
    def sound_rules(self) -> DataFrame:
        """Every rule that passed, with the columns of the shortlist."""
        assert self.find_sound_rules is not None
        return self.find_sound_rules()

    @property
    def differences(self) -> DataFrame:
        """With `by`, the rules that are truly stronger or weaker in a group than in the rest."""
        rows = self._groups.differences
        return from_arrow(session_for(), rows, from_arrow_schema(rows.schema))

    @property
    def item_differences(self) -> pd.DataFrame:
        """With `by`, the items that sell more or less in a group than in the rest."""
        return self._groups.item_differences.to_pandas()

    @property
    def opportunities(self) -> pd.DataFrame:
        """The rows of opportunities.csv. It is empty without customers and money."""
        columns = table_columns([*RULE_COLUMNS, *OPPORTUNITY_COLUMNS], None, self.shortlist.has_codes)
        return columns.to_pandas(self.shortlist.listed(OPPORTUNITIES))

    @property
    def bundles(self) -> pd.DataFrame:
        """The rows of bundles.csv."""
        return BUNDLE_COLUMNS.to_pandas(
            BUNDLE_COLUMNS.empty() if self.bundle_rows is None else self.bundle_rows
        )

    @property
    def trends(self) -> pd.DataFrame:
        """The rows of trends/. It is empty without dates."""
        return TREND_COLUMNS.to_pandas(TREND_COLUMNS.empty() if self.trend_rows is None else self.trend_rows)

    @property
    def news(self) -> pd.DataFrame:
        """With `previous`, the rows of news.csv."""
        rules = pa.concat_tables(map(self.shortlist.listed, (NEW, LEFT)))
        return Columns(CHANGE_COLUMN, *self.shortlist.columns).to_pandas(rules)

    @property
    def _groups(self) -> Groups:
        if self.groups is None:
            raise InputError("Only a log that was mined with --by COL has groups that may differ.")
        return self.groups

    def release(self) -> None:
        """Free what Spark holds. `sound_rules` still works, by testing the rules again."""
        for rows in self.kept:
            rows.release()


def rules_in(rules: pa.Table) -> list[Rule]:
    return [
        Rule(**{name: tuple(cell) if isinstance(cell, list) else cell for name, cell in row.items()})
        for row in rules.to_pylist()
    ]


def as_listed(rules: pa.Table, labels: Labels | None, categories: Categories | None = None) -> pa.Table:
    """Rules of codes with LISTED_COLUMNS, their items' names, and any categories."""
    if not len(rules):
        return LISTED_COLUMNS.empty()
    rules = named(rules, labels)
    for side, codes_name in RULE_CODES.items() if categories else ():
        assert categories is not None
        codes = rules[codes_name if labels else side].combine_chunks()
        offsets = np.append(0, np.cumsum(codes.value_lengths()))
        rules = with_columns(
            rules, {f"{side}_categories": list_column(offsets, categories.parents(codes.flatten()))}
        )
    return LISTED_COLUMNS.filled(rules)
