"""The rows of the sound rules, the products and the substitutes, as sift.js reads them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.mining.naming import GROUP_COLUMN
from rulesift.report.formats import sureness
from rulesift.sifting.sifted import AssessedRule, Atlas, Shortlist

Column = tuple[str, ...]
UNSHOWN: list[Column] = [("support", "percent"), ("reverse", "percent"), ("rank", "count"), ("pick", "count")]
PRODUCT_KINDS = ["items", "count", "count", "money", "count"]
SUBSTITUTE_KINDS = ["text", "then", "count", "count", "number"]


def rule_sureness(rule: AssessedRule, alpha: float) -> str:
    return _sureness(rule.p_value, rule.critical_value, alpha)


@dataclass(frozen=True)
class AtlasTables:
    atlas: Atlas
    shortlist: Shortlist
    alpha: float
    # "basket" or "row".
    unit: str
    # Whether adjusted lift differs from lift.
    is_adjusted: bool

    @cached_property
    def columns(self) -> list[Column]:
        """Those of the sound rules that the log has figures for."""
        return [column for column, _ in self._cells][: -len(UNSHOWN)]

    def rules(self, n: int) -> list[tuple]:
        """A fair share of that many. The shortlist comes first, and then the best of the others."""
        rules = self.atlas.rules.slice(0, n).append_column(
            "rank", pa.array(self._of_picks[0][:n], pa.int32())
        )
        order = [("rank", "ascending"), ("value", "descending"), ("p_value", "ascending")]
        return [self._rows[at] for at in pc.sort_indices(rules, order).to_pylist()]

    def products(self, n: int) -> list[tuple]:
        products = self.atlas.products.slice(0, n).sort_by([("baskets", "descending"), ("code", "ascending")])
        figures = products.select(["n_rules", "categories", "baskets", "customers", "value", "is_searched"])
        return list(zip(self._names(products["code"]), *figures.to_pydict().values(), strict=True))

    def substitutes(self, n: int) -> list[tuple]:
        if self.atlas.substitutes is None:
            return []
        found = self.atlas.substitutes.slice(0, n)
        others = ([name] for name in self._names(found["other"]))
        figures = found.select(["customers", "n_both", "expected"]).to_pydict().values()
        return list(zip(self._names(found["item"]), others, *figures, strict=True))

    @cached_property
    def _rows(self) -> list[tuple]:
        return list(zip(*(cells for _, cells in self._cells), strict=True))

    @cached_property
    def _of_picks(self) -> tuple[list[int | None], list[int | None]]:
        """For each rule, its rank on the shortlist, and that of the pick which it is folded under."""
        picks = [] if self.shortlist.by else self.shortlist.picks
        ranks = {pick.rule.rule_id: pick.rank for pick in picks}
        folded = {rule_id: pick.rank for pick in picks for rule_id in pick.related_ids}
        ids = self.atlas.rules["rule_id"].to_pylist()
        return list(map(ranks.get, ids)), list(map(folded.get, ids))

    @cached_property
    def _cells(self) -> list[tuple[Column, Any]]:
        rules = self.atlas.rules
        n, n_antecedent, n_consequent, n_both, p, critical = (
            rules[name].to_numpy().astype(float)
            for name in ("n", "n_antecedent", "n_consequent", "n_both", "p_value", "critical_value")
        )
        units = f"{self.unit}s"

        def known(column: Column, name: str) -> list[tuple[Column, Any]]:
            return [(column, rules[name].to_pylist())] if rules[name].null_count < len(rules) else []

        return [
            *(known((self.shortlist.by, "text"), GROUP_COLUMN) if self.shortlist.by else []),
            (("If", "items"), self._sides("antecedent")),
            (("Then", "then"), self._sides("consequent")),
            ((units.capitalize(), "count", f"The {units} that have both sides"), n_both.tolist()),
            *known(("Customers", "count"), "customers"),
            (("Confidence", "percent"), (n_both / n_antecedent).tolist()),
            (("Lift", "number"), (n * n_both / (n_antecedent * n_consequent)).tolist()),
            *(known(("Adjusted lift", "number"), "adjusted_lift") if self.is_adjusted else []),
            *known(("Value", "money"), "value"),
            (("Sureness", "text"), [_sureness(*each, self.alpha) for each in zip(p, critical, strict=True)]),
            (("p", "p_value"), p.tolist()),
            *zip(
                UNSHOWN,
                [(n_both / n).tolist(), (n_both / n_consequent).tolist(), *self._of_picks],
                strict=True,
            ),
        ]

    def _sides(self, side: str) -> list[list[str]]:
        lists, labels = self.atlas.rules[side].combine_chunks(), self.atlas.labels
        return (labels.shown_lists(lists)[0] if labels and len(lists) else lists).to_pylist()

    def _names(self, codes: pa.ChunkedArray) -> list[str]:
        labels = self.atlas.labels
        return (labels.shown(codes.combine_chunks()) if labels else codes).to_pylist()


def _sureness(p_value: float, critical_value: float, alpha: float) -> str:
    # A long rule's critical value can be too small for a double, and so can its p-value.
    return sureness(alpha * p_value / critical_value if critical_value else 0)
