"""Bundles: three or four items of which every pair is sound."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.baskets import Baskets
from rulesift.log.block_kernels import Int32s
from rulesift.log.sides import NO_ITEM, Sides
from rulesift.measures.counts import Floats
from rulesift.mining.naming import ITEMSET_CODES, named
from rulesift.sifting.columns import BUNDLE_COLUMNS
from rulesift.sifting.ranking import best
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.candidates import WELL_BACKED
from rulesift.stats.questions import Evidence, Questions
from rulesift.stats.tester import RuleTester, reaches

# Sets are formed from the commonest pairs on, until there are so many. Those that sold most are tested.
_MOST_FORMED, _MOST_COUNTED, _MOST_TESTED = 200_000, 30_000, 2_000


def find_bundles(pairs: pa.Table, baskets: Baskets, tester: RuleTester, settings: SiftSettings) -> pa.Table:
    """No two share more than one item, and none has more than one pair of variants."""
    is_backed = pc.greater_equal(pc.coalesce(pairs["customers"], pairs["n_both"]), WELL_BACKED)
    pairs = pairs.filter(is_backed)
    sides = Sides.of(pairs)
    # The rarest item comes first, so each further item is tested among few baskets.
    sizes = np.zeros(len(sides.vocabulary), np.int64)
    sizes[sides.antecedents[:, 0]], sizes[sides.consequents[:, 0]] = (
        pairs["n_antecedent"],
        pairs["n_consequent"],
    )
    order = np.asarray(
        pc.sort_indices(
            pa.table([sizes, sides.vocabulary], ["n", "code"]), [("n", "ascending"), ("code", "ascending")]
        )
    )
    vocabulary, edges = sides.vocabulary.take(order), np.argsort(order)[sides.items]
    variants = set(map(frozenset, edges[pairs["is_variant"].to_numpy()].tolist()))
    cliques = (
        each
        for each in islice(_cliques(edges), _MOST_FORMED)
        if sum(frozenset(pair) in variants for pair in combinations(each, 2)) < 2
    )
    sets = np.array([[*sorted(each), NO_ITEM][:4] for each in islice(cliques, _MOST_COUNTED)], np.int32)
    if not len(sets):
        return BUNDLE_COLUMNS.empty()
    counts, places = tester.counter.by_band(vocabulary, sets)
    sold = counts.sum(axis=0)[places].astype(float)
    if not len(sets := sets[sold >= WELL_BACKED]):
        return BUNDLE_COLUMNS.empty()
    sold = (
        tester.counter.spent(Sides(vocabulary, sets[:, 1:], sets[:, :1]))[0]
        if baskets.has_money
        else sold[sold >= WELL_BACKED]
    )
    tested = best(sold, _MOST_TESTED)
    sets, sold = sets[tested], sold[tested]
    lifts, whole = _adjusted_lifts(tester, vocabulary, sets)
    beyond_chance, backers = sold * (1 - 1 / lifts), whole.customers if baskets.has_customers else whole.hits
    is_fit = (backers >= WELL_BACKED) & reaches(lifts, settings.min_adjusted_lift)
    rows = np.array(
        list(
            islice(_apart(sets, [row for row in best(beyond_chance, len(sets)) if is_fit[row]]), settings.top)
        ),
        int,
    )
    codes = pa.array(
        [sorted(vocabulary.take(own[own != NO_ITEM]).to_pylist()) for own in sets[rows]],
        pa.list_(pa.string()),
    )
    columns = {
        "rank": np.arange(1, len(rows) + 1),
        "items": codes,
        "item_codes": codes,
        "baskets": whole.hits[rows],
        "adjusted_lift": lifts[rows],
        **({"customers": backers[rows]} if baskets.has_customers else {}),
        **({"value": beyond_chance[rows]} if baskets.has_money else {}),
    }
    return BUNDLE_COLUMNS.filled(named(pa.table(columns), baskets.labels, ITEMSET_CODES))


def _cliques(edges: NDArray) -> Iterator[tuple[int, ...]]:
    """Those of three and four, each when its last edge is added."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in edges.tolist():
        if other not in neighbours[one]:
            common = sorted(neighbours[one] & neighbours[other])
            yield from ((one, other, third) for third in common)
            yield from ((one, other, a, b) for a, b in combinations(common, 2) if b in neighbours[a])
            neighbours[one].add(other)
            neighbours[other].add(one)


def _adjusted_lifts(tester: RuleTester, vocabulary: pa.Array, sets: Int32s) -> tuple[Floats, Evidence]:
    """The product of each item's adjusted lift by those before it, and the evidence for the last item."""
    owners, lasts = np.nonzero(sets[:, 1:] != NO_ITEM)
    earlier = np.where(np.arange(3) <= lasts[:, None], sets[owners, :3], np.int32(NO_ITEM))
    steps = Sides(vocabulary, earlier, sets[owners, lasts + 1][:, None])
    evidence = tester.evidence(vocabulary, Questions.about_rules(steps))
    ends = np.cumsum(np.bincount(owners))
    return np.multiply.reduceat(evidence.adjusted_lift, np.append(0, ends[:-1])), evidence.take(ends - 1)


def _apart(sets: Int32s, rows: list[int]) -> Iterator[int]:
    taken: set[tuple[int, int]] = set()
    for row in rows:
        if taken.isdisjoint(
            own := set(combinations([item for item in sets[row].tolist() if item != NO_ITEM], 2))
        ):
            taken |= own
            yield row
