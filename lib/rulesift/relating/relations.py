"""A product's companions and substitutes. Each list is corrected for the items that could be on it."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.baskets.categories import Categories
from rulesift.baskets.evidence.questions import Questions
from rulesift.baskets.evidence.rivalry import substitutes_among
from rulesift.relating.settings import RelatedSettings
from rulesift.relating.view import View

_ITEM_CELLS = {"level": "string", "code": "string", "name": "string", "category": "string"}
COMPANION_CELLS = _ITEM_CELLS | {
    "is_same_category": "bool",
    "n_both": "int64",
    "customers": "Int64",
    "confidence": "float64",
    "adjusted_lift": "float64",
    "extra_baskets": "float64",
    "p_value": "float64",
    "value": "float64",
}
SUBSTITUTE_CELLS = _ITEM_CELLS | {
    "customers": "int64",
    "n_both": "int64",
    "expected": "float64",
    "p_value": "float64",
}


def find_companions(view: View, settings: RelatedSettings) -> pd.DataFrame:
    """What the subject's baskets hold more often than like baskets do, by the most baskets beyond chance."""
    met = view.others.filter(pc.greater(view.others["n_both"], 1))
    if not len(met):
        return as_table({}, COMPANION_CELLS)
    sides, n_both = view.rules_to(met), met["n_both"].to_numpy()
    evidence = view.scales.weigh(sides.vocabulary, Questions.about_rules(sides))
    lifts, log_p = n_both / evidence.expected_count, evidence.log_p()
    is_strong = lifts >= settings.min_adjusted_lift * (1 - 1e-9)
    rows = np.flatnonzero(is_strong & (log_p <= math.log(settings.alpha / len(view.others))))
    columns = _described(view, met["item"].take(rows).combine_chunks()) | {
        "n_both": n_both[rows],
        "confidence": n_both[rows] / view.n_subject,
        "adjusted_lift": lifts[rows],
        "extra_baskets": (n_both - evidence.expected_count)[rows],
        "p_value": np.exp(log_p[rows]),
    }
    if "customer" in view.baskets.roles:
        columns["customers"] = evidence.supporters[rows].astype(np.int64)
    if view.baskets.has_money and len(rows):
        columns["value"] = view.scales.counter.spent(sides.vocabulary, sides.items[rows]) * (
            1 - 1 / lifts[rows]
        )
    table = as_table(columns, COMPANION_CELLS)
    return table.sort_values(["extra_baskets", "code"], ascending=[False, True], ignore_index=True)


def find_substitutes(view: View, settings: RelatedSettings) -> pd.DataFrame:
    """What the subject's own customers buy too, but seldom in the same basket. The surest come first."""
    rivals, poll = view.others, view.scales.poll
    is_same_category = _are_same_category(view, rivals["item"].combine_chunks())
    if is_same_category is not None:
        rivals = rivals.filter(is_same_category)
    if poll is None or "customer" not in view.baskets.roles or not len(rivals):
        return as_table({}, SUBSTITUTE_CELLS)
    critical_p = settings.alpha / len(rivals)
    # No customer expects more than one meeting, so with fewer customers than this even none proves nothing.
    rivals = rivals.filter(pc.greater_equal(rivals["n"], -math.log(critical_p)))
    found = substitutes_among(poll, view.rules_to(rivals), critical_p)
    return as_table(found.to_pydict() | _described(view, found["other"].combine_chunks()), SUBSTITUTE_CELLS)


def as_table(columns: Any, cells: dict[str, str]) -> pd.DataFrame:
    """With those cells, of which the columns may lack some."""
    return pd.DataFrame(columns).reindex(columns=list(cells)).astype(cells)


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
