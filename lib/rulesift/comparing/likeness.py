"""Giving two logs the same items. If each spelt them its own way, rules would seem to come and go."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.engine.batches import Batches
from rulesift.engine.transfer import map_batches
from rulesift.errors import InputError
from rulesift.log.baskets import Baskets, summed_by_item
from rulesift.log.block import Block
from rulesift.log.labels import PATH_SEPARATOR, Labels, translated
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.mined import Mined
from rulesift.mining.naming import RULE_CODES, rule_id, with_codes
from rulesift.mining.stored import names_as_identity
from rulesift.progress import log
from rulesift.reading.columns import listed, loosely
from rulesift.reading.values.spelling import Matcher, Spelling, are_repeated

# Items are matched among this many of each log's commonest.
_MATCHED_ITEMS = 2_000_000
# The share of its purchases that one of the logs must have in items that both know: where the items come from
# columns of two names, and where they come from one.
_LEAST_SHARED, _LEAST_SHARED_OF_ONE_COLUMN = 0.5, 0.01


def made_alike(old: Mined, new: Mined) -> tuple[Mined, Mined, Labels | None]:
    """Both with rules of codes and counts alone, in one spelling, and the names to show.

    A rule's counts are null if one of its items was merged with another.
    """
    if bool(old.baskets.facts.get("ignore_case")) != bool(new.baskets.facts.get("ignore_case")):
        raise InputError("Only one of the two logs was mined with --ignore-case. Mine both the same way.")
    if unlike := _unlike_columns(old.baskets, new.baskets):
        log.warning(
            "Rules on %s are left out, as the two tables were cut into different ranges. "
            "To compare them, put those columns into ranges of your own before mining.",
            ", ".join(unlike),
        )
    old, new = (
        replace(each, rules=_comparable_rules(each, unlike), baskets=_with_totals(each.baskets))
        for each in (old, new)
    )
    old, new = _with_codes_of(new, old), _with_codes_of(old, new)
    for find_renaming in (_spellings_merged_in, _paths_merged_in):
        old, new = (
            _renamed(one, find_renaming(other.baskets, one.baskets))
            for one, other in ((old, new), (new, old))
        )
    for find_renaming in (_spellings_of, _paths_of):
        old = _renamed(old, find_renaming(new.baskets, old.baskets))
    _require_one_kind_of_item(old.baskets, new.baskets)
    labelled = [each.baskets.labels for each in (new, old) if each.baskets.labels is not None]
    if not labelled:
        return old, new, None
    # Of a code that both name, the first name is found.
    codes, names = zip(*((each.codes, each.names) for each in labelled), strict=True)
    return old, new, Labels(pa.concat_arrays(codes), pa.concat_arrays(names))


def comparable_items(items: DataFrame, old: Baskets, new: Baskets) -> DataFrame:
    """Without each `item` that is a range which only one of the tables was cut into."""
    return items.where(~_is_of(_unlike_columns(old, new), F.col("item"), new))


def _unlike_columns(old: Baskets, new: Baskets) -> list[str]:
    """The numeric columns that each table cut into ranges of its own."""
    old_cuts, new_cuts = (
        {(name, tuple(edges)) for name, edges in each.facts.get("ranges", {}).items() if edges}
        for each in (old, new)
    )
    return sorted({name for name, _ in old_cuts ^ new_cuts})


def _comparable_rules(mined: Mined, unlike: list[str]) -> DataFrame:
    assert mined.rules is not None
    rules = with_codes(mined.rules).select("rule_id", *RULE_CODES, *COUNT_COLUMNS)
    items = F.concat("antecedent", "consequent")
    return rules.where(~F.exists(items, lambda item: _is_of(unlike, item, mined.baskets)))


def _is_of(columns: list[str], item: Column, baskets: Baskets) -> Column:
    starts = [start for name in columns for start in (f"{name}=", f'"{name}"=')]
    if baskets.facts.get("ignore_case"):
        starts = [start.lower() for start in starts]
    return reduce(or_, map(item.startswith, starts), F.lit(False))


def _with_codes_of(other: Mined, mined: Mined) -> Mined:
    """A result of the first release has names for items. The other log knows their codes."""
    noted, labels = names_as_identity(mined.baskets), other.baskets.labels
    if noted is None or labels is None:
        return mined
    name_of = dict(zip(labels.codes.to_pylist(), labels.names.to_pylist(), strict=True)) | noted
    return _renamed(mined, {name: code for code, name in name_of.items()})


def _with_totals(baskets: Baskets) -> Baskets:
    return replace(baskets, totals=baskets.commonest(_MATCHED_ITEMS))


def _items_of(baskets: Baskets) -> pa.Array:
    assert baskets.totals is not None
    return baskets.totals["item"].combine_chunks()


def _lacking_in(other: Baskets, baskets: Baskets) -> pa.Array:
    items = _items_of(baskets)
    return items.filter(pc.invert(pc.is_in(items, value_set=_items_of(other))))


def _as_renaming(items: pa.Array, new_names: pa.Array) -> dict[str, str]:
    differs = pc.not_equal(items, new_names)
    return dict(zip(items.filter(differs).to_pylist(), new_names.filter(differs).to_pylist(), strict=True))


def _spellings_merged_in(other: Baskets, baskets: Baskets) -> dict[str, str]:
    """Where the other log may have made one item of several that this one keeps apart."""
    if not other.facts.get("counts", {}).get("merged_spellings"):
        return {}
    spelling, items = Spelling.recorded_in(other.facts), _items_of(baskets)
    several = items.filter(are_repeated(spelling.key(items)))
    return _as_renaming(several, Matcher.of(spelling, _items_of(other))(several))


def _spellings_of(other: Baskets, baskets: Baskets) -> dict[str, str]:
    """The items that the other log spells in another way."""
    overlooked = [set(Spelling.recorded_in(each.facts).overlooked) for each in (other, baskets)]
    spelling = Spelling.of(list(set.intersection(*overlooked)))
    # Items that this log keeps apart on purpose must not become one.
    items = Matcher.of(spelling, _lacking_in(other, baskets)).owners
    return _as_renaming(items, Matcher.of(spelling, _lacking_in(baskets, other))(items))


def _paths_merged_in(other: Baskets, baskets: Baskets) -> dict[str, str]:
    """Where this log has BACON > PREMIUM and SAUCE > PREMIUM, and the other goes by the name alone."""
    if other.facts.get("items_are_paths") or not baskets.facts.get("items_are_paths"):
        return {}
    known = set(_items_of(other).to_pylist())
    paths = _lacking_in(other, baskets).to_pylist()
    return {path: _last_name(path) for path in paths if _last_name(path) in known}


def _paths_of(other: Baskets, baskets: Baskets) -> dict[str, str]:
    """A category is written with its parent only in a log where it has a namesake."""

    def by_path(log: Baskets, items: pa.Array) -> dict[tuple[str, ...], str]:
        if log.categories is None or not log.facts.get("items_are_paths"):
            return {}
        columns = [items, *(log.categories.of(level, items) for level in log.categories.columns)]
        rows = zip(*(each.fill_null("").to_pylist() for each in columns), strict=True)
        return {tuple(map(_last_name, row)): row[0] for row in rows}

    own, others = by_path(baskets, _lacking_in(other, baskets)), by_path(other, _lacking_in(baskets, other))
    return {item: others[path] for path, item in own.items() if path in others}


def _last_name(path: str) -> str:
    return path.rpartition(PATH_SEPARATOR)[2]


def _require_one_kind_of_item(old: Baskets, new: Baskets) -> None:
    """Products against categories would be a list of everything that is gone and everything that is new."""

    def shared(baskets: Baskets, other: Baskets) -> float:
        assert baskets.totals is not None
        counts = baskets.totals["count"].to_numpy()
        return (
            counts[np.asarray(pc.is_in(_items_of(baskets), value_set=_items_of(other)))].sum() / counts.sum()
        )

    columns = [each.facts.get("item") or "items" for each in (old, new)]
    categories = {loosely(name) for each in (old, new) for name in each.facts.get("categories", [])}
    is_one_column = loosely(columns[0]) == loosely(columns[1])
    least = _LEAST_SHARED_OF_ONE_COLUMN if is_one_column else _LEAST_SHARED
    if categories & set(map(loosely, columns)) or max(shared(old, new), shared(new, old)) < least:
        examples = [listed([*map(repr, each.commonest(3)["item"].to_pylist())]) for each in (old, new)]
        raise InputError(
            f"The two results have different kinds of items. The old one has {columns[0]}, such as "
            f"{examples[0]}, and the new one has {columns[1]}, such as {examples[1]}. Mine both with the "
            "same --item, or give the same folder under levels/ of each."
        )


def _renamed(mined: Mined, renaming: dict[str, str]) -> Mined:
    if not renaming:
        return mined
    assert mined.rules is not None and mined.baskets.totals is not None
    old, new = (pa.array(list(each), pa.string()) for each in (renaming, renaming.values()))
    items = translated(_items_of(mined.baskets), old, new)
    merged = items.filter(are_repeated(items)).unique().to_pylist()
    totals = summed_by_item(pa.table({"item": items, "count": mined.baskets.totals["count"]}))
    baskets = replace(mined.baskets.changed(partial(_with_items_renamed, old, new)), totals=totals)
    rules = map_batches(mined.rules, partial(_renamed_sides, old, new), mined.rules.schema)
    rules = rules.withColumns({side: F.array_sort(F.array_distinct(side)) for side in RULE_CODES})
    rules = rules.withColumn("rule_id", rule_id(F.col("antecedent"), F.col("consequent")))
    if merged:
        is_stale = F.exists(F.concat(*RULE_CODES), lambda item: item.isin(merged))
        rules = rules.withColumns({name: F.when(~is_stale, F.col(name)) for name in COUNT_COLUMNS})
        rules = rules.where(~F.arrays_overlap(*RULE_CODES)).distinct()
        baskets = replace(baskets, sizes=replace(baskets, totals=None).recounted().sizes)
    return replace(mined, rules=rules, baskets=baskets)


def _with_items_renamed(old: pa.Array, new: pa.Array, block: Block) -> Block:
    return block.renamed(translated(block.items, old, new))


def _renamed_sides(old: pa.Array, new: pa.Array, batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        for side in RULE_CODES:
            items = translated(batch[side].values, old, new)
            columns[side] = pa.ListArray.from_arrays(batch[side].offsets, items)
        yield pa.RecordBatch.from_pydict(columns)
