"""The columns of shortlist.csv, variants.csv and sound_rules/, in their order.

A column is `derived` from others of its row, or `assessed` while the rule is tested against the log. Its
function's name is its name, and the docstring its meaning.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.measures.counts import COUNT_COLUMNS, Floats
from rulesift.results.columns import Columns, Format, ResultColumn
from rulesift.stats.promotions import PromotionEvidence
from rulesift.stats.questions import Evidence

# Stands between the items of one side, where they are written out for a reader.
AND = " + "


@dataclass(frozen=True)
class TestedRules:
    """What the test has found of some rules."""

    evidence: Evidence
    log_p: Floats
    has_customers: bool
    # Each rule's value, and its consequent's part of that. None without money.
    values: tuple[Floats, Floats] | None = None
    promotions: PromotionEvidence | None = None


_declared: list[ResultColumn] = []
# Each gives an array, in which NaN is null, or None if the log lacks what it needs.
ASSESSED: dict[str, Callable[[TestedRules], Any]] = {}


def given(
    name: str, type: str, meaning: str, heading: str = "", format: Format = "text", **flags: Any
) -> None:
    _declared.append(ResultColumn(name, type, meaning, heading, format, **flags))


def derived(type: str, heading: str = "", format: Format = "text", **flags: bool) -> Callable:
    def declare(derive: Callable[[pa.Table], Any]) -> Callable:
        given(derive.__name__, type, str(derive.__doc__), heading, format, derive=derive, **flags)
        return derive

    return declare


def assessed(type: str, heading: str = "", format: Format = "text", **flags: bool) -> Callable:
    def declare(assess: Callable[[TestedRules], Any]) -> Callable:
        given(assess.__name__, type, str(assess.__doc__), heading, format, **flags)
        ASSESSED[assess.__name__] = assess
        return assess

    return declare


def counts(rules: pa.Table, name: str) -> Floats:
    return np.asarray(rules[name], np.float64)


given("rank", "int", "The place on its list, from 1. Null off the shortlist.", "#", "count")
given("rule_id", "string", "From the items' codes alone, so it is the same in every result.")
given("antecedent", "array<string>", "The items on the left, sorted.", "If", "items")
given("consequent", "array<string>", "The items on the right, sorted.", "Then", "then")
given("n_both", "long", "The baskets that have both sides.", "Baskets", "count", is_figure=True)


@derived("double", "Support", "percent")
def support(rules: pa.Table) -> Floats:
    """The share of all baskets that have both sides."""
    return counts(rules, "n_both") / counts(rules, "n")


@derived("double", "Confidence", "percent", is_figure=True)
def confidence(rules: pa.Table) -> Floats:
    """Of the baskets that have the left side, the share that also have the right."""
    return counts(rules, "n_both") / counts(rules, "n_antecedent")


@derived("double", "Lift", "number", is_figure=True)
def lift(rules: pa.Table) -> Floats:
    """Confidence, over the right side's share of all baskets."""
    n, n_antecedent, n_consequent, n_both = (counts(rules, name) for name in COUNT_COLUMNS)
    return n * n_both / (n_antecedent * n_consequent)


@assessed("double", "Adjusted lift", "number", is_figure=True)
def adjusted_lift(found: TestedRules) -> Floats:
    """The baskets that have both sides, over the number that like baskets lead one to expect."""
    return found.evidence.adjusted_lift


@assessed("double", "p", "p_value")
def p_value(found: TestedRules) -> Floats:
    """The largest among the tests of the rule's items. It is 0 below about 1e-308."""
    return np.exp(found.log_p)


given("chosen_by", "string", "What ranks the list, or the measure whose turn it was. Null off the shortlist.")


@assessed("long", "Customers", "count", is_figure=True, is_optional=True)
def customers(found: TestedRules) -> NDArray[np.int64] | None:
    """The known customers who bought all the items together. Null without a customer column."""
    return found.evidence.customers if found.has_customers else None


@assessed("double", "Value", "money", is_figure=True, is_optional=True)
def value(found: TestedRules) -> Floats | None:
    """What was spent on the items in the baskets with both sides, beyond chance. Null without money."""
    return None if found.values is None else found.values[0]


@derived("string")
def if_items(rules: pa.Table) -> pa.Array:
    """The left side as plain text."""
    return pc.binary_join(rules["antecedent"], AND)


@derived("string")
def then_items(rules: pa.Table) -> pa.Array:
    """The right side as plain text."""
    return pc.binary_join(rules["consequent"], AND)


@assessed("long", "Guests' baskets", "count", is_figure=True, is_optional=True)
def guest_baskets(found: TestedRules) -> NDArray[np.int64] | None:
    """The baskets with both sides that have no known customer. Null without a customer column."""
    return found.evidence.guest_hits.astype(np.int64) if found.has_customers else None


@assessed("double", "Added value", "money", is_optional=True)
def added_value(found: TestedRules) -> Floats | None:
    """The right side's part of `value`."""
    return None if found.values is None else found.values[1]


@assessed("double", "On promotion", "percent", is_figure=True, is_optional=True)
def promoted_share(found: TestedRules) -> Floats | None:
    """Of the baskets with both sides, the share with all the items on promotion. Null without promotions."""
    return None if found.promotions is None else found.promotions.n_promoted / found.evidence.hits


@assessed("double", "Lift off promotion", "number", is_optional=True)
def lift_off_promotion(found: TestedRules) -> Floats | None:
    """The adjusted lift where only the lines off promotion count."""
    return None if found.promotions is None else found.promotions.off_promotion.adjusted_lift


RULE_COLUMNS = Columns(*_declared)
CODE_COLUMNS = [
    ResultColumn(
        f"{side}_codes", "array<string>", f"With `--item-name`, the codes of `{side}`, in its order."
    )
    for side in ("antecedent", "consequent")
]
