"""Ranked offers: from a rule set to the rows of `recommendations/`, without Spark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.baskets.labels import Labels
from rulesift.reading.values.spelling import EXACT, Matcher, Spelling
from rulesift.recommending.tree import ItemLists, OfferTree, RuleSet, build_tree, offsets_of

_OUTPUT_ROWS = 200_000
_DETAILS = pa.schema({"rule_id": pa.string(), "n_both": pa.int64(), "score": pa.float64()})


@dataclass(frozen=True)
class Recommender:
    """The score and rule behind each rank of the tree. Both are null for an item offered as popular."""

    tree: OfferTree
    scores: pa.Array
    rule_ids: pa.Array
    n_rules: int
    top: int
    matcher: Matcher

    @property
    def n_rule_offers(self) -> int:
        """Ranks from here on are popular items."""
        return len(self.rule_ids) - self.rule_ids.null_count

    def spelt(self, baskets: pa.ListArray) -> ItemLists:
        """With their items spelt as the rules spell them. Blank ones have null names."""
        coded = baskets.flatten().dictionary_encode(null_encoding="encode")
        offsets = offsets_of(np.asarray(baskets.value_lengths().fill_null(0)))
        return ItemLists(self.matcher(coded.dictionary), offsets, np.array(coded.indices, np.int32))

    def in_slices(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Batches small enough that their recommendations fit in memory, whatever `top` is."""
        step = _OUTPUT_ROWS // self.top
        for batch in batches:
            for start in range(0, batch.num_rows, step):
                yield batch.slice(start, step)

    def recommendations(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """From batches of key columns and `items`, to the keys, `rank`, `item`, `score` and `rule_id`."""
        for batch in self.in_slices(batches):
            bounds, ranks = self.tree.match(self.spelt(batch["items"]), self.top)
            rows = np.repeat(np.arange(batch.num_rows), np.diff(bounds))
            keys = {name: batch[name].take(rows) for name in batch.schema.names if name != "items"}
            offers = {
                "rank": pa.array(np.arange(len(ranks)) - bounds[rows] + 1, pa.int32()),
                "item": self.tree.names.take(self.tree.item_of_rank[ranks]),
                "score": self.scores.take(ranks),
                "rule_id": self.rule_ids.take(ranks),
            }
            if labels := self.matcher.labels:
                offers |= {"item": labels.shown(offers["item"]), "item_code": offers["item"]}
            yield pa.RecordBatch.from_pydict(keys | offers)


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
    return Recommender(
        tree,
        scores,
        rule_ids,
        len(rules.details),
        top,
        Matcher.of(spelling, names, labels and labels.only(names)),
    )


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
