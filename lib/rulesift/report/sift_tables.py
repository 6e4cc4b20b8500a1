"""The tables of the page of `run` and `sift`. Each shows every figure that its rules have."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.batches import with_columns
from rulesift.report.formats import sureness
from rulesift.results.columns import Format, ResultColumn, ShownTable, shown_table
from rulesift.results.rule_columns import RULE_COLUMNS, counts
from rulesift.sifting.clustering.cluster_rules import CLUSTER_RULE_COLUMNS
from rulesift.sifting.columns import (
    BENEATH,
    BUNDLE_COLUMNS,
    GROUP_COLUMNS,
    LISTED_COLUMNS,
    OPPORTUNITIES,
    OPPORTUNITY_COLUMNS,
    PROMOTIONS,
    RELATED,
    UNCONFIRMED,
    table_columns,
)
from rulesift.sifting.differences import DIFFERENCE_COLUMNS
from rulesift.sifting.item_differences import ITEM_DIFFERENCE_COLUMNS
from rulesift.sifting.sifted import Groups, Pick, ReportTables, Shortlist

CATEGORY_PAIR_KINDS = ["text", "then", "count", "number"]
PRODUCT_KINDS = ["count", "count", "money", "count"]
SUBSTITUTE_KINDS = ["text", "then", "count", "count", "number"]
# What sift.js reads of a sound rule beside the columns that are shown.
UNSHOWN = [("support", "percent"), ("reverse", "percent"), ("rank", "count"), ("pick", "count")]
# The page is made from this many of the surest differences.
SUREST_DIFFERENCES = 1_000

_PAIRS_OF_A_CATEGORY = 8
_RESEMBLANCES = {
    "longer": "the longer form that was chosen",
    "same_items": "mostly the same items",
    "same_baskets": "often in the same baskets",
    "item_used_twice": "shares an item that is on the list twice",
}


def _in_words(heading: str, words: Callable[[pa.Table], Any], format: Format = "text") -> ResultColumn:
    return ResultColumn("", "string", "", heading, format, derive=words)


_RULE = _in_words(
    "Rule",
    lambda rules: list(zip(*rules.select(["antecedent", "consequent"]).to_pydict().values(), strict=True)),
    "rule",
)


@dataclass(frozen=True)
class SiftTables:
    found: ReportTables
    shortlist: Shortlist
    alpha: float
    # "basket" or "row".
    unit: str
    # Whether adjusted lift differs from lift.
    is_adjusted: bool

    def picks(self, shortlist: Shortlist, name: str, n: int) -> ShownTable:
        """With groups, the first of every group come first."""
        rules = shortlist.listed(name).sort_by("rank").slice(0, n)
        return self._shown(rules, *self._group, RULE_COLUMNS["rank"], _RULE, *self._figures)

    def related(self, shortlist: Shortlist, pick: Pick, n: int) -> ShownTable:
        def reasons(rules: pa.Table) -> list[str]:
            return [
                _RESEMBLANCES[each].replace("basket", self.unit) for each in rules["resemblance"].to_pylist()
            ]

        rules = shortlist.listed(RELATED, pick.rule.rule_id).slice(0, n)
        return self._shown(rules, _RULE, _in_words("Why it is here", reasons), *self._figures)

    def beneath(self, shortlist: Shortlist, pick: Pick, n: int) -> ShownTable:
        test = _in_words(
            "Test", lambda rules: pc.if_else(rules["p_value"].is_valid(), "sound", "not confirmed by itself")
        )
        return self._shown(
            shortlist.listed(BENEATH, pick.rule.rule_id).slice(0, n), _RULE, test, *self._figures
        )

    def unconfirmed(self, n: int) -> ShownTable:
        rules = self.shortlist.listed(UNCONFIRMED).slice(0, n)
        tests = LISTED_COLUMNS.only("p_value", "critical_value")
        return self._shown(rules, replace(_RULE, heading="Unconfirmed rule"), *self._figures, *tests)

    def promotions(self, shortlist: Shortlist, n: int) -> ShownTable:
        rules, off = shortlist.listed(PROMOTIONS).slice(0, n), RULE_COLUMNS["lift_off_promotion"]
        return self._shown(rules, *self._group, _RULE, *self._figures, replace(off, is_optional=False))

    def news(self, shortlist: Shortlist, name: str, n: int) -> ShownTable:
        return self._shown(shortlist.listed(name).slice(0, n), _RULE, *self._figures)

    def opportunities(self, shortlist: Shortlist, n: int) -> ShownTable:
        return self._shown(
            shortlist.listed(OPPORTUNITIES).slice(0, n), RULE_COLUMNS["rank"], _RULE, *OPPORTUNITY_COLUMNS
        )

    def bundles(self, rows: pa.Table, n: int) -> ShownTable:
        return self._shown(rows.slice(0, n), *BUNDLE_COLUMNS.only("rank", "items"), *BUNDLE_COLUMNS.figures)

    def trend(self, rows: pa.Table | None, pick: Pick) -> list[dict[str, Any]]:
        return [] if rows is None else rows.filter(pc.equal(rows["rule_id"], pick.rule.rule_id)).to_pylist()

    def item_differences(self, groups: Groups, n: int) -> ShownTable:
        columns = ITEM_DIFFERENCE_COLUMNS.only("name", "direction", "baskets", "support", "rest_support")
        return self._shown(
            groups.item_differences.slice(0, min(n, SUREST_DIFFERENCES)),
            *table_columns(columns, self.shortlist.by),
        )

    def cluster_list(self, rules: pa.Table, heading: str) -> ShownTable:
        value = replace(CLUSTER_RULE_COLUMNS["value"], heading=heading)
        figures = [replace(each, meaning="") for each in CLUSTER_RULE_COLUMNS.figures]
        return self._shown(rules, _RULE, value, *figures)

    def differences(self, groups: Groups, n: int) -> ShownTable:
        names = "direction", "confidence", "rest_confidence", "adjusted_lift", "rest_adjusted_lift"
        rows = groups.surest_differences(SUREST_DIFFERENCES).slice(0, n)
        return self._shown(
            rows, *table_columns([], self.shortlist.by), _RULE, *DIFFERENCE_COLUMNS.only(*names)
        )

    def group_sizes(self, groups: Groups, has_customers: bool, n: int) -> ShownTable:
        sizes = GROUP_COLUMNS.only("n", *(["n_customers"] if has_customers else []), "n_rules", "n_sound")
        compared = _in_words(
            "Differences", lambda rows: pc.if_else(rows["is_too_small"], "too small to tell", "compared")
        )
        rows = groups.sizes.sort_by([("n", "descending")]).slice(0, n)
        return self._shown(rows, *table_columns(sizes, self.shortlist.by), compared)

    def sound_rules(self, n: int) -> ShownTable:
        """A fair share of that many, each followed by its UNSHOWN. The picks lead, and then the best."""
        rules, (columns, rows) = self._sound
        order = [("rank", "ascending"), ("value", "descending"), ("p_value", "ascending")]
        return ShownTable(columns, [rows[at] for at in pc.sort_indices(rules.slice(0, n), order).to_pylist()])

    def products(self, n: int) -> list[tuple]:
        products = self.found.products.slice(0, n).sort_by([("baskets", "descending"), ("code", "ascending")])
        return _rows(
            products.select(
                ["name", "n_rules", "code", "categories", "baskets", "customers", "value", "is_searched"]
            )
        )

    def substitutes(self, n: int) -> list[tuple]:
        if self.found.substitutes is None:
            return []
        found = self.found.substitutes.slice(0, n).select(
            ["item", "other", "customers", "n_both", "expected"]
        )
        return [(item, [other], *figures) for item, other, *figures in _rows(found)]

    def sureness(self, p_value: float, critical_value: float) -> str:
        # A long rule's critical value can be too small for a double, and so can its p-value.
        return sureness(self.alpha * p_value / critical_value if critical_value else 0)

    @cached_property
    def _sound(self) -> tuple[pa.Table, ShownTable]:
        rules, picks = self.found.rules, [] if self.shortlist.by else self.shortlist.picks
        ids = rules["rule_id"].to_pylist()
        ranks = list(map({pick.rule.rule_id: pick.rank for pick in picks}.get, ids))
        under = map({rule_id: pick.rank for pick in picks for rule_id in pick.rule.related_ids}.get, ids)
        sure = _in_words(
            "Sureness",
            lambda rules: list(starmap(self.sureness, _rows(rules.select(["p_value", "critical_value"])))),
        )
        sides = RULE_COLUMNS.only("antecedent", "consequent")
        columns, rows = self._shown(
            rules, *self._group, *sides, *self._figures, sure, RULE_COLUMNS["p_value"]
        )
        reverse = counts(rules, "n_both") / counts(rules, "n_consequent")
        unshown = zip(rules["support"].to_pylist(), reverse.tolist(), ranks, under, strict=True)
        ranked = with_columns(rules, {"rank": pa.array(ranks, pa.int32())})
        return ranked, ShownTable(columns, [row + more for row, more in zip(rows, unshown, strict=True)])

    @property
    def _group(self) -> list[ResultColumn]:
        return [replace(LISTED_COLUMNS["group"], heading=self.shortlist.by or "", meaning="")]

    @property
    def _figures(self) -> list[ResultColumn]:
        return [each for each in RULE_COLUMNS.figures if self.is_adjusted or each.name != "adjusted_lift"]

    def _shown(self, rows: pa.Table, *columns: ResultColumn) -> ShownTable:
        return shown_table(rows, columns, self.unit)


def category_pairs(level: ReportTables) -> list[tuple]:
    """Each category of a level with its best companions, as CATEGORY_PAIR_KINDS."""
    companions: dict[str, dict[str, tuple]] = defaultdict(dict)
    best_first = level.rules.sort_by([("value", "descending"), ("p_value", "ascending")])
    for left, right, *figures in _rows(
        best_first.select(["antecedent", "consequent", "n_both", "adjusted_lift"])
    ):
        for own, other in (left + right, right + left) if len(left + right) == 2 else ():
            if len(companions[own]) < _PAIRS_OF_A_CATEGORY:
                companions[own].setdefault(other, (own, [other], *figures))
    return [row for own in companions.values() for row in own.values()]


def _rows(table: pa.Table) -> list[tuple]:
    return list(zip(*table.to_pydict().values(), strict=True))
