"""A product's companions and substitutes. Each list is corrected for the items that could be on it."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine.batches import with_columns
from rulesift.log.labels import Categories
from rulesift.relating.settings import RelatedSettings
from rulesift.relating.view import View
from rulesift.results.columns import Columns, ResultColumn
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.stats.promotions import PART_OF_ALPHA, PromotionEvidence
from rulesift.stats.questions import Questions
from rulesift.stats.substitutes import substitutes_among
from rulesift.stats.tester import reaches

_ITEM_COLUMNS = [
    ResultColumn("level", "string", "The item's column, or a category's."),
    ResultColumn("code", "string", "The other item, or category."),
    ResultColumn("name", "string", "How it is shown."),
    ResultColumn("category", "string", "Its coarsest category.", "Category", is_optional=True),
]
COMPANION_COLUMNS = Columns(
    *_ITEM_COLUMNS,
    ResultColumn("is_same_category", "boolean", "Whether the two share their category."),
    *RULE_COLUMNS.only("n_both", "customers"),
    ResultColumn(
        "confidence", "double", "Of the item's baskets, the share that have the other.", "Share", "percent"
    ),
    RULE_COLUMNS["adjusted_lift"],
    ResultColumn(
        "extra_baskets", "double", "The baskets with both, less those expected.", "Extra baskets", "count"
    ),
    ResultColumn("p_value", "double", "Before the correction for the number of items."),
    *RULE_COLUMNS.only("value", "guest_baskets"),
)
SUBSTITUTE_COLUMNS = Columns(
    *_ITEM_COLUMNS,
    ResultColumn("customers", "long", "Those who bought both, at any time.", "Customers of both", "count"),
    ResultColumn("n_both", "long", "Their baskets with both.", "Baskets with both", "count"),
    ResultColumn("expected", "double", "How many of those chance would give.", "Expected", "number"),
    COMPANION_COLUMNS["p_value"],
)


def find_companions(view: View, settings: RelatedSettings) -> pa.Table:
    """What the subject's baskets hold more often than like baskets do, by the most baskets beyond chance."""
    met = view.others.filter(pc.greater(view.others["n_both"], 1))
    if view.tester.stratified is not None and len(met):
        # Counting by size alone is far cheaper, and a companion passes that test with room to spare.
        sides = view.rules_to(met)
        by_size = view.tester.by_size.evidence(
            sides.vocabulary, Questions.about_rules(sides), met["n_both"].to_numpy()
        )
        met = met.filter(by_size.log_p() <= math.log(settings.alpha))
    if not len(met):
        return COMPANION_COLUMNS.empty()
    sides, n_both = view.rules_to(met), met["n_both"].to_numpy()
    evidence = view.tester.evidence(sides.vocabulary, Questions.about_rules(sides))
    lifts, log_p = evidence.adjusted_lift, evidence.log_p()
    is_strong = reaches(lifts, settings.min_adjusted_lift)
    rows = np.flatnonzero(is_strong & (log_p <= math.log(settings.alpha / len(view.others))))
    if view.promotions is not None and len(rows):
        passed, whole = sides.take(rows), evidence.take(rows)
        off = view.promotions.off_promotion.evidence(sides.vocabulary, Questions.about_rules(passed))
        is_sure = off.log_p() <= math.log(PART_OF_ALPHA * settings.alpha)
        shows_tie = reaches(off.adjusted_lift, settings.min_adjusted_lift) & is_sure
        shown = PromotionEvidence(view.promotions.n_promoted(passed), off, shows_tie)
        rows = rows[~shown.is_promotional(whole) & ~shown.is_refuted(whole)]
    columns = _described(view, met["item"].take(rows).combine_chunks()) | {
        "n_both": n_both[rows],
        "confidence": n_both[rows] / view.n_subject,
        "adjusted_lift": lifts[rows],
        "extra_baskets": (n_both - evidence.expected_count)[rows],
        "p_value": np.exp(log_p[rows]),
    }
    if view.baskets.has_customers:
        columns["customers"] = evidence.customers[rows]
        columns["guest_baskets"] = evidence.guest_hits[rows].astype(np.int64)
    if view.baskets.has_money and len(rows):
        _, leading = view.tester.leading(sides.take(rows), evidence.take(rows), met["n"].to_numpy()[rows])
        columns["value"], _ = view.tester.value(sides.take(rows), leading)
    return COMPANION_COLUMNS.filled(pa.table(columns)).sort_by(
        [("extra_baskets", "descending"), ("code", "ascending")]
    )


def find_substitutes(view: View, settings: RelatedSettings) -> pa.Table:
    """What the subject's own customers buy too, but seldom in the same basket. The surest come first."""
    rivals, stratified = view.others, view.tester.stratified
    is_same_category = _are_same_category(view, rivals["item"].combine_chunks())
    if is_same_category is not None:
        rivals = rivals.filter(is_same_category)
    if stratified is None or not view.baskets.has_customers or not len(rivals):
        return SUBSTITUTE_COLUMNS.empty()
    critical_p = settings.alpha / len(rivals)
    # No customer expects more than one meeting, so with fewer customers than this even none proves nothing.
    rivals = rivals.filter(pc.greater_equal(rivals["n"], -math.log(critical_p)))
    found = substitutes_among(stratified, view.rules_to(rivals), critical_p)
    return SUBSTITUTE_COLUMNS.filled(with_columns(found, _described(view, found["other"].combine_chunks())))


def _described(view: View, items: pa.Array) -> dict[str, Any]:
    baskets, is_same_category = view.baskets, _are_same_category(view, items)
    names = baskets.labels.shown(items) if baskets.labels and view.level is None else items
    above = _categories_above(view, view.level)
    categories = above.of(list(above.columns)[-1], items) if above else pa.nulls(len(items))
    return {
        "level": [view.level or baskets.facts["item"] or "item"] * len(items),
        "code": items.to_pylist(),
        "name": names.to_pylist(),
        "category": categories.to_pylist(),
        "is_same_category": np.zeros(len(items), bool) if is_same_category is None else is_same_category,
    }


def _are_same_category(view: View, items: pa.Array) -> NDArray[np.bool_] | None:
    """Whether each is in the subject's category, or is that category. None where that is not known."""
    subject, above_subject = pa.array([view.subject.code]), _categories_above(view, view.subject.level)
    if above_subject is None or above_subject.of(above_subject.finest, subject).null_count:
        return None
    if view.level == view.subject.level:
        families = above_subject.families(pa.concat_arrays([subject, items]))
        return np.asarray(families[1:] == families[0])
    if view.level in above_subject.columns:
        return np.asarray(pc.is_in(items, value_set=above_subject.of(view.level, subject)))
    above_items, level = _categories_above(view, view.level), above_subject.finest
    assert above_items is not None
    return np.asarray(pc.is_in(above_items.of(level, items), value_set=above_subject.of(level, subject)))


def _categories_above(view: View, level: str | None) -> Categories | None:
    """Those of a level's own items."""
    return (view.baskets if level is None else view.baskets.levels[level]).categories
