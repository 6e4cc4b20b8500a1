"""What sifting finds: plain data on the driver, of a size that does not grow with the log."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from rulesift.baskets.labels import Labels
from rulesift.engine.materialise import release
from rulesift.engine.quoting import quoted
from rulesift.errors import InputError
from rulesift.mining.naming import RULE_CODES
from rulesift.sifting.settings import SiftSettings

Way = Literal["medoid", "common", "scaled"]
Resemblance = Literal["longer", "same_items", "same_baskets", "item_used_twice"]

# Stands between the items of one side, where they are written out for a reader.
AND = " + "
# What the files say of every rule, with Spark's types.
RULE_CELLS = {
    "rule_id": "string",
    "antecedent": "array<string>",
    "consequent": "array<string>",
    "n_both": "long",
    "support": "double",
    "confidence": "double",
    "lift": "double",
}
PICK_CELLS = {
    "rank": "int",
    **RULE_CELLS,
    "adjusted_lift": "double",
    "p_value": "double",
    "chosen_by": "string",
    "customers": "long",
    "value": "double",
    "if_items": "string",
    "then_items": "string",
}


@dataclass(frozen=True)
class Rule:
    rule_id: str
    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    n: int
    n_antecedent: int
    n_consequent: int
    n_both: int
    # Where the sides show names, the codes of the antecedent and of the consequent, in the same order.
    codes: tuple[tuple[str, ...], tuple[str, ...]] | None = field(default=None, kw_only=True)

    @property
    def sides(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.antecedent, self.consequent

    @property
    def item_codes(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those of each side. Without names, an item is shown by its code."""
        return self.codes or self.sides

    @property
    def support(self) -> float:
        return self.n_both / self.n

    @property
    def confidence(self) -> float:
        return self.n_both / self.n_antecedent

    @property
    def lift(self) -> float:
        return self.n * self.n_both / (self.n_antecedent * self.n_consequent)

    def cells(self) -> tuple:
        sides = list(self.antecedent), list(self.consequent)
        return self.rule_id, *sides, self.n_both, self.support, self.confidence, self.lift


@dataclass(frozen=True)
class AssessedRule(Rule):
    """A rule that was counted among like baskets."""

    # n_both over the count that the sizes, stores and months of the antecedent's baskets lead one to expect.
    adjusted_lift: float
    # The largest among the tests of its items. It is 0 below about 1e-308.
    p_value: float
    # What p_value may not exceed, for a rule of this length.
    critical_value: float
    # How many bought all its items together. None if the log has no customers.
    customers: int | None = None
    # The money spent on its items beyond chance. None if the log has no money, or the rule is not sound.
    value: float | None = None


@dataclass(frozen=True)
class Related:
    """A sound rule that was passed over, and what it has in common with a pick."""

    rule: AssessedRule
    resemblance: Resemblance


@dataclass(frozen=True)
class Beneath:
    """The pair rules of items that lie under a rule of categories, each pair once."""

    # The first few of each: the sound ones, and then the commonest others.
    sound: list[AssessedRule]
    others: list[Rule]
    n_sound: int


@dataclass(frozen=True)
class Pick:
    rank: int
    rule: AssessedRule
    # What the list is ranked by, or the medoid whose turn it was, and its figure for the rule. A medoid's is
    # for the rule that it chose, which may be the longer form that leads `related`. The figure may be
    # infinite, and is None if it is undefined or few back the rule.
    chosen_by: str
    value: float | None
    # The best few of the n_related rules that are folded under this one, among those that were drawn.
    related: list[Related]
    n_related: int
    # The ids of them all.
    related_ids: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # At the level of a category.
    beneath: Beneath | None = None
    # With --by.
    group: str | None = None

    def cells(self) -> tuple:
        return (
            *([] if self.group is None else [self.group]),
            self.rank,
            *self.rule.cells(),
            self.rule.adjusted_lift,
            self.rule.p_value,
            self.chosen_by,
            self.rule.customers,
            self.rule.value,
            *map(AND.join, self.rule.sides),
            *map(list, self.rule.codes or ()),
        )


@dataclass(frozen=True)
class Funnel:
    """How many rules were left after each step, and so what was left out."""

    n_rules: int
    # Those whose own four counts made them worth testing.
    n_screened: int
    # Below n_screened when a large log has more longer rules than are tested.
    n_tested: int
    n_sound: int
    # Those of them that stay inside a category.
    n_variants: int = 0


@dataclass(frozen=True)
class Shortlist:
    picks: list[Pick]
    # Why there are fewer picks than were asked for, in a sentence or two. None for a full list.
    why_short: str | None
    # Under a short list, the rules that came nearest to passing. Otherwise empty.
    unconfirmed: list[AssessedRule]
    funnel: Funnel
    # 1 for a table, or when all baskets are of like size.
    n_bands: int
    # Whether the rules show names, and so have codes too.
    has_codes: bool = False
    # The same kind of list, of the rules that stay inside a category.
    variants: list[Pick] = field(default_factory=list)
    # The category that the picks cross, and each listed item's categories by its code, finest first.
    across: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    # With --by, the column of the groups. The lists then hold those of every group in turn.
    by: str | None = None

    @property
    def _cells(self) -> dict[str, str]:
        codes = dict.fromkeys(RULE_CODES.values(), "array<string>") if self.has_codes else {}
        return ({self.by: "string"} if self.by else {}) | PICK_CELLS | codes

    def to_pandas(self) -> pd.DataFrame:
        """The picks, with the columns of shortlist.csv."""
        table = pd.DataFrame([pick.cells() for pick in self.picks], columns=list(self._cells))
        return table.astype({"customers": "Int64", "value": float})

    def variants_to_pandas(self) -> pd.DataFrame:
        """The same for variants.csv."""
        return replace(self, picks=self.variants).to_pandas()

    def to_frame(self, spark: SparkSession | None = None) -> DataFrame:
        """The picks as a Spark DataFrame, by default in the active session."""
        schema = ", ".join(f"{quoted(name)} {kind}" for name, kind in self._cells.items())
        return (spark or SparkSession.active()).createDataFrame([pick.cells() for pick in self.picks], schema)


@dataclass(frozen=True)
class RuleList:
    """A cluster's best rules, taken in one of the paper's three ways."""

    way: Way
    # What `values` are values of: the medoid, or for "scaled" the member with the fewest rules in [0.9, 1].
    measure: str
    # At most 15, best first.
    rules: list[Rule]
    values: list[float | None]
    # For "common", how deep the members' top lists were read. For "scaled", how many rules lie in [0.9, 1].
    extent: int | None


@dataclass(frozen=True)
class Cluster:
    medoid: str
    # By falling silhouette.
    members: list[str]
    # One for each way, in the order medoid, common, scaled.
    rule_lists: list[RuleList]


@dataclass(frozen=True)
class Trial:
    """The best clustering found for one k."""

    k: int
    silhouette: float
    cost: float


@dataclass(frozen=True)
class Branch:
    """The strong or the weak clustering. If no measure varies, k is 0 and the collections are empty."""

    name: Literal["strong", "weak"]
    k: int
    silhouette: float
    cost: float
    # Largest first.
    clusters: list[Cluster]
    trials: list[Trial]
    # By measure: its silhouette, and its place in a classical scaling of this branch's distances.
    silhouettes: dict[str, float]
    projection: dict[str, tuple[float, float]]
    # The share of the distances' variation that the two axes show, from 0 to 1.
    projection_share: float


@dataclass(frozen=True)
class Correlation:
    # Every measure of the rules, the constant ones too.
    measures: list[str]
    # Pearson's r over the rules where both measures are finite. None where there is none to compute.
    matrix: list[list[float | None]]
    # Set aside before clustering.
    constant: list[str]


@dataclass(frozen=True)
class GroupFunnel:
    """One group's share of a result."""

    n: int
    # A basket with no customer counts as one.
    n_customers: int
    n_rules: int
    n_sound: int
    # Whether it has too few customers for any difference to show.
    is_too_small: bool


@dataclass(frozen=True)
class Groups:
    """With --by, what is known of the groups beside their shortlists."""

    funnels: dict[str, GroupFunnel]
    # Below this many customers, a group is too small to tell.
    fewest_customers: int
    find_differences: Callable[[], DataFrame] = field(compare=False)
    n_differences: int = 0
    # The surest rows of differences/.
    surest: list[dict[str, Any]] = field(default_factory=list, compare=False)

    def each_pair_once(self) -> list[dict[str, Any]]:
        """The surest differences, without a rule that has an earlier one's group and items."""
        firsts: dict[tuple, dict[str, Any]] = {}
        for row in self.surest:
            firsts.setdefault((row["group"], frozenset(row["antecedent"] + row["consequent"])), row)
        return list(firsts.values())

    @property
    def too_small(self) -> list[str]:
        return [group for group, funnel in self.funnels.items() if funnel.is_too_small]


@dataclass(frozen=True)
class Atlas:
    """As much of the sound rules and the products as a page can hold. Items are given by their codes."""

    # With the fields of an AssessedRule. However few of the first are taken, they are a fair share.
    rules: pa.Table
    # `code`, `categories`, `baskets`, `customers`, `value`, its sound rules `n_rules`, and whether it
    # `is_searched` for substitutes. Those with a sound rule come first.
    products: pa.Table
    # None if the log has no customers.
    substitutes: pa.Table | None
    labels: Labels | None


@dataclass(frozen=True)
class Sifted:
    settings: SiftSettings
    shortlist: Shortlist
    correlation: Correlation
    strong: Branch
    weak: Branch
    find_sound_rules: Callable[[], DataFrame] | None = field(default=None, compare=False)
    # What Spark holds on to for them.
    kept: tuple[DataFrame, ...] = field(default=(), compare=False)
    groups: Groups | None = None
    # Only a report needs it.
    find_atlas: Callable[[], Atlas] | None = field(default=None, compare=False)

    @property
    def sound_rules(self) -> DataFrame:
        """Every rule that passed, with the columns of the shortlist."""
        assert self.find_sound_rules is not None
        return self.find_sound_rules()

    @property
    def differences(self) -> DataFrame:
        """With `by`, the rules that are truly stronger or weaker in a group than in the rest."""
        if self.groups is None:
            raise InputError("Only a log that was mined with --by COL has groups that may differ.")
        return self.groups.find_differences()

    def release(self) -> None:
        """Free what Spark holds. `sound_rules` still works, by testing the rules again."""
        for frame in self.kept:
            release(frame)
