"""Ranking by one measure: an item's score is that of the best mined rule that leads to it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.labels import Labels
from rulesift.reading.values.spelling import EXACT, Matcher, Spelling
from rulesift.recommending.ranker import Offers, Ranker
from rulesift.recommending.tree import ItemLists, OfferTree, RuleSet, build_tree

_DETAILS = pa.schema({"rule_id": pa.string(), "n_both": pa.int64(), "score": pa.float64()})


@dataclass(frozen=True)
class Recommender(Ranker):
    """The score and rule behind each rank of the tree. Both are null for an item offered as popular."""

    tree: OfferTree
    scores: pa.Array
    rule_ids: pa.Array
    n_rules: int

    @property
    def names(self) -> pa.Array:
        return self.tree.names

    def offers(self, baskets: ItemLists, pasts: pa.Array | None = None) -> Offers:
        bounds, ranks = self.tree.match(baskets, self.top)
        return Offers(bounds, self.tree.item_of_rank[ranks], self.scores.take(ranks), ranks)

    def explained(self, offers: Offers) -> dict[str, pa.Array]:
        return {"rule_id": self.rule_ids.take(offers.reasons)}


def build_recommender(
    rules: RuleSet,
    *,
    lower_is_better: bool,
    popular: pa.Array,
    top: int,
    spelling: Spelling = EXACT,
    labels: Labels | None = None,
) -> Recommender:
    """The rules' details are `rule_id`, `n_both` and `score`. The `popular` items rank after all rules."""
    antecedents = rules.antecedents
    popular = Matcher.of(spelling, antecedents.names, labels)(popular).drop_null().unique()
    offer_rule, offer_item = _ranked_offers(rules, lower_is_better)
    behind = pa.concat_arrays([pa.array(offer_rule), pa.nulls(len(popular), pa.int64())])
    scores, rule_ids = (rules.details[name].combine_chunks().take(behind) for name in ("score", "rule_id"))

    # A popular item is the consequent of one more rule, which has no antecedent.
    names = pa.concat_arrays([antecedents.names, popular]).unique()
    with_empty = ItemLists(names, np.append(antecedents.offsets, antecedents.offsets[-1]), antecedents.codes)
    offer_rule = np.append(offer_rule, np.full(len(popular), len(rules.details)))
    offer_item = np.append(offer_item, pc.index_in(popular, value_set=names))
    tree = build_tree(with_empty, offer_rule, np.arange(len(offer_rule)), offer_item)
    matcher = Matcher.of(spelling, tree.names, labels and labels.only(tree.names))
    return Recommender(top, matcher, tree, scores, rule_ids, len(rules.details))


def popular_only(popular: pa.Array, top: int) -> Recommender:
    """The baseline: the most popular items that a basket lacks."""
    nothing = ItemLists.of(pa.array([], pa.list_(pa.string())))
    no_rules = RuleSet(nothing, nothing, _DETAILS.empty_table())
    return build_recommender(no_rules, lower_is_better=False, popular=popular, top=top)


def _ranked_offers(rules: RuleSet, lower_is_better: bool) -> tuple[NDArray, NDArray]:
    """The rule and the item of every offer, best first."""
    order = [
        ("score", "ascending" if lower_is_better else "descending"),
        ("n_both", "descending"),
        ("length", "ascending"),
        ("rule_id", "ascending"),
    ]
    consequents = rules.consequents
    lengths = pa.array(rules.antecedents.sizes + consequents.sizes)
    places = np.argsort(np.asarray(pc.sort_indices(rules.details.append_column("length", lengths), order)))
    owners = consequents.owners
    best_first = np.argsort(places[owners] << 32 | consequents.codes)
    return owners[best_first], consequents.codes[best_first]
