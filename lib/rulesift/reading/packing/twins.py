"""Twins: spellings that differ only in letter case, spacing or padding. Most are slips, and are merged."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from rulesift.engine.batches import Batches
from rulesift.engine.transfer import collect_arrow, map_batches
from rulesift.errors import LimitError
from rulesift.log.baskets import Baskets
from rulesift.log.labels import translated
from rulesift.reading.columns import listed
from rulesift.reading.values.numbers import matches
from rulesift.reading.values.spelling import EXACT, PADDED, Spelling, are_repeated

MAX_TWINS = 2_000_000
# What kind of names a log has is judged from this many of its commonest items.
_TYPICAL_ITEMS = 100_000
# Codes that have twins are slips while they are fewer than this, or than this share of the items.
_FEW_SPELLINGS = 8
_SHARE_OF_SLIPS = 0.2
_FRACTION = r"^-?\d+[.,]\d*[1-9]\d*$"
# A capital after a small letter, with no space: aB3x. GreenTea has the same, but is two words.
_SCRAMBLED, _JOINED_WORDS = r"^\S*\p{Ll}\d*\p{Lu}\S*$", r"^\p{Lu}?\p{Ll}+(?:\p{Lu}\p{Ll}+)+$"
_WORDS = r"^[\pL\pP\s]{3,}$|\pL{3}.* | .*\pL{3}"
_EXAMPLES = 3


@dataclass(frozen=True)
class Merging:
    """The one spelling that each item gets."""

    spelling: Spelling = EXACT
    # new[i] takes the place of old[i].
    old: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    new: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    has_padding: bool = False
    notices: list[str] = field(default_factory=list)

    @property
    def changes_anything(self) -> bool:
        return len(self.old) > 0 or self.has_padding

    def apply(self, items: pa.Array) -> pa.Array:
        return self.spelling.unpadded(translated(items, self.old, self.new))


def find_merging(baskets: Baskets, names: Mapping[str, str], *, is_table: bool) -> Merging:
    """Each item takes the spelling that most baskets have. Codes with different `names` are no twins."""
    typical = baskets.commonest(_TYPICAL_ITEMS)["item"].combine_chunks()
    # Where 250.1 is a code, so is 250.0.
    n_padded, n_fractions = (int(matches(typical, each).sum()) for each in (PADDED, _FRACTION))
    spelling = Spelling(padding=n_padded >= 2 * n_fractions)
    counts = _with_twins(baskets, Spelling())
    twins = _grouped(counts, spelling)
    notices = []
    if not spelling.padding and (padded := _grouped(counts, replace(EXACT, padding=True))):
        notices.append(f"Many items are numbers with decimals, so these are kept apart {examples(padded)}.")
    are_scrambled = _are_scrambled(typical)
    apart = list(filter(_differ_in_case, twins))
    if apart and not are_scrambled:
        apart = _case_sensitive(apart, typical, baskets, is_table)
    if apart or are_scrambled:
        spelling = replace(spelling, case=False)
    if apart:
        notices.append(
            "Items that differ only in letter case are too many to be slips, so they are taken for codes "
            f"and kept apart {examples(apart)}. --ignore-case merges them."
        )
        kept_apart = {item for spellings in apart for item in spellings}
        of_codes = counts.filter(pc.is_in(counts["item"], value_set=pa.array(kept_apart)))
        twins = [each for each in twins if each[0] not in kept_apart] + _grouped(of_codes, spelling)
    new_of = {
        other: commonest
        for commonest, *others in twins
        for other in others
        if _may_be_one(names.get(commonest), names.get(other))
    }
    old, new = (pa.array(list(side), pa.string()) for side in (new_of, new_of.values()))
    return Merging(spelling, old, new, spelling.padding and n_padded > 0, notices)


def examples(groups: list[list[str]]) -> str:
    shown = [" and ".join(map(repr, spellings)) for spellings in groups]
    return f"({len(groups):,} in all): {listed(shown, _EXAMPLES)}"


def _with_twins(baskets: Baskets, spelling: Spelling) -> pa.Table:
    """The `item` and `count` of every item that has a twin."""
    if baskets.totals is not None:
        return baskets.totals.filter(are_repeated(spelling.key(baskets.totals["item"].combine_chunks())))
    keyed = map_batches(
        baskets.item_counts(),
        lambda batches: _keyed(batches, spelling),
        "item string, count long, key string",
    )
    groups = keyed.groupBy("key").agg(F.collect_list(F.struct("item", "count")).alias("spellings"))
    found = collect_arrow(
        groups.where(F.size("spellings") > 1).select(F.inline("spellings")).limit(MAX_TWINS + 1)
    )
    if len(found) > MAX_TWINS:
        raise LimitError(
            f"More than {MAX_TWINS:,} items differ from another only in letter case or spacing. "
            "Give --exact-items to keep them apart, or --ignore-case to merge them."
        )
    return found


def _keyed(batches: Batches, spelling: Spelling) -> Iterator[pa.RecordBatch]:
    return (batch.append_column("key", spelling.key(batch["item"])) for batch in batches)


def _grouped(counts: pa.Table, spelling: Spelling) -> list[list[str]]:
    """Each set of twins, the commonest spelling first. Of equally common ones, the plainest leads."""
    items = counts["item"].combine_chunks()
    order = [("count", "descending"), ("length", "ascending"), ("item", "descending")]
    ranked = counts.append_column("length", pc.utf8_length(items)).append_column("key", spelling.key(items))
    spellings = defaultdict(list)
    for row in ranked.sort_by(order).select(["key", "item"]).to_pylist():
        spellings[row["key"]].append(row["item"])
    return [spellings[key] for key in sorted(spellings) if len(spellings[key]) > 1]


def _case_sensitive(
    twins: list[list[str]], typical: pa.Array, baskets: Baskets, is_table: bool
) -> list[list[str]]:
    """The twins that are codes of their own. Each column of a table is judged by itself."""

    def column_of(item: str) -> str:
        return item.partition("=")[0] if is_table else ""

    # Words that are twins are slips however many they are: one till may write them all in capitals.
    items = [item for spellings in twins for item in spellings]
    values = pa.array([item.partition("=")[2] for item in items] if is_table else items)
    codes = list(compress(items, ~matches(values, _WORDS) | matches(values, _SCRAMBLED)))
    n_items = (
        Counter(map(column_of, typical.to_pylist())) if is_table else {"": baskets.count_distinct_items()}
    )
    too_many = {
        column
        for column, n_codes in Counter(map(column_of, codes)).items()
        if n_codes >= _FEW_SPELLINGS and n_codes > _SHARE_OF_SLIPS * n_items[column]
    }
    return [spellings for spellings in twins if column_of(spellings[0]) in too_many]


def _differ_in_case(spellings: list[str]) -> bool:
    return len({"".join(filter(str.isalpha, item)) for item in spellings}) > 1


def _are_scrambled(items: pa.Array) -> bool:
    """Whether they are ids drawn from both cases, among which even a few twins are chance and no slips."""
    is_scrambled = matches(items, _SCRAMBLED) & ~matches(items, f"{_JOINED_WORDS}|=")
    return len(items) >= _FEW_SPELLINGS and 3 * int(is_scrambled.sum()) > len(items)


def _may_be_one(name: str | None, other: str | None) -> bool:
    return name is None or other is None or name.casefold().split() == other.casefold().split()
