"""Giving two logs the same items. If each spelt them its own way, rules would seem to come and go."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import or_

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets
from rulesift.baskets.labels import Labels, translated
from rulesift.engine.transfer import Batches, collect_arrow
from rulesift.errors import InputError
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.mined import Mined
from rulesift.mining.naming import RULE_CODES, with_codes
from rulesift.mining.rule_ids import rule_id
from rulesift.mining.stored import names_as_identity
from rulesift.progress import log
from rulesift.reading.values.spelling import Matcher, Spelling

# Spellings are matched among this many of the commonest items that only one log has.
_UNSHARED_ITEMS = 2_000_000


def made_alike(old: Mined, new: Mined) -> tuple[Mined, Mined, Labels | None]:
    """Both with rules of codes and counts alone, in the new log's spelling, and the names to show."""
    if bool(old.baskets.facts.get("ignore_case")) != bool(new.baskets.facts.get("ignore_case")):
        raise InputError("Only one of the two logs was mined with --ignore-case. Mine both the same way.")
    if unlike := _unlike_columns(old.baskets, new.baskets):
        log.warning(
            "Rules on %s are left out, as the two tables were cut into different ranges. "
            "To compare them, put those columns into ranges of your own before mining.",
            ", ".join(unlike),
        )
    old, new = (replace(each, rules=_comparable_rules(each, unlike)) for each in (old, new))
    old, new = _with_codes_of(new, old), _with_codes_of(old, new)
    old = _renamed(old, *_other_spellings(old.baskets, new.baskets))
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
    return _renamed(
        mined, pa.array(list(name_of.values()), pa.string()), pa.array(list(name_of), pa.string())
    )


def _other_spellings(old: Baskets, new: Baskets) -> tuple[pa.Array, pa.Array]:
    """The old log's items that the new one spells in another way, and those ways."""
    overlooked = [set(Spelling.recorded_in(each.facts).overlooked) for each in (old, new)]
    both = old.item_counts().join(new.item_counts().toDF("item", "new_count"), "item", "full")
    unshared = both.where(F.col("count").isNull() | F.col("new_count").isNull())
    commonest = unshared.orderBy(F.coalesce("count", "new_count").desc(), "item").limit(_UNSHARED_ITEMS)
    found = collect_arrow(commonest)
    only_old, only_new = (
        found["item"].filter(found[name].is_valid()).combine_chunks().cast(pa.string())
        for name in ("count", "new_count")
    )
    spelling = Spelling.of(list(set.intersection(*overlooked)))
    # Two old items must not become one, or the old rules' counts would be wrong.
    only_old = Matcher.of(spelling, only_old).owners
    respelt = Matcher.of(spelling, only_new)(only_old)
    differs = pc.not_equal(only_old, respelt)
    return only_old.filter(differs), respelt.filter(differs)


def _renamed(mined: Mined, old: pa.Array, new: pa.Array) -> Mined:
    if not len(old):
        return mined
    assert mined.rules is not None
    rules = mined.rules.mapInArrow(partial(_renamed_sides, old, new), mined.rules.schema)
    rules = rules.withColumns({side: F.array_sort(side) for side in RULE_CODES})
    rules = rules.withColumn("rule_id", rule_id(F.col("antecedent"), F.col("consequent")))
    return replace(mined, rules=rules, baskets=mined.baskets.renamed(old, new))


def _renamed_sides(old: pa.Array, new: pa.Array, batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        for side in RULE_CODES:
            items = translated(batch[side].values, old, new)
            columns[side] = pa.ListArray.from_arrays(batch[side].offsets, items)
        yield pa.RecordBatch.from_pydict(columns)
