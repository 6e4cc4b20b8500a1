"""A shortlist for each group. Small groups share tasks, and a large one is sifted like a log of its own."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import partial, reduce
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import IntegerType, StructField, StructType

from rulesift.baskets.baskets import HeldBaskets
from rulesift.baskets.block import Block, blocks_in, joined
from rulesift.baskets.counter import band_starts
from rulesift.baskets.evidence.weighing import Scales
from rulesift.engine.folding import VALUE_SCHEMA, collect_values, in_chunks, value_batch, values_in
from rulesift.engine.materialise import materialise
from rulesift.engine.placement import place
from rulesift.engine.transfer import Batches, map_batches, split_by, stacked
from rulesift.mining.groups.dealing import Deal, one_group, small_groups
from rulesift.mining.mined import Mined, MiningSummary
from rulesift.mining.naming import GROUP_COLUMN
from rulesift.progress import stage, unannounced
from rulesift.sifting.atlas import make_atlas
from rulesift.sifting.brief import Brief
from rulesift.sifting.clustering.branches import clustered
from rulesift.sifting.clustering.survey import Survey, survey_rules
from rulesift.sifting.differences import find_differences
from rulesift.sifting.naming import named
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.soundness import Standard
from rulesift.sifting.shortlist.testing import assessed_schema
from rulesift.sifting.sift import sift
from rulesift.sifting.sifted import Branch, Funnel, GroupFunnel, Groups, Pick, Shortlist, Sifted
from rulesift.sifting.stored import sound_rules_table, with_places

# A task holds the rules of one group at a time, if they come from no more itemsets than this.
HELD_ITEMSETS = 1_000_000


@dataclass(frozen=True)
class _Outcome:
    """What the driver learns of one group."""

    funnel: Funnel
    picks: list[Pick]
    variants: list[Pick]


def sift_groups(mined: Mined, settings: SiftSettings) -> Sifted:
    """The measures' clusters that come with it are those of all the groups' rules together."""
    brief = Brief.of(mined, settings)
    assert mined.rules is not None
    rules = mined.rules_by_codes([GROUP_COLUMN, *brief.columns])
    with stage("Clustering the measures"):
        correlation, branches = clustered(survey_rules(rules, brief.scorer), brief.scorer, settings)
    with stage("Picking each group's shortlist"):
        small = {
            group: n
            for group, n in small_groups(mined.baskets).items()
            if mined.groups[group].n_itemsets <= HELD_ITEMSETS
        }
        parts = [_sift_small(mined, rules, small, brief)] if small else []
        parts += (_sift_large(mined, group, settings) for group in mined.groups if group not in small)
    sound = stacked(part.sound for part in parts)
    outcomes = dict(sorted(each for part in parts for each in part.outcomes.items()))
    with stage("Comparing the groups"):
        differences = find_differences(mined, sound, settings)
    funnels = {}
    for group, summary in mined.groups.items():
        funnel = outcomes[group].funnel if group in outcomes else Funnel(0, 0, 0, 0)
        n_customers = differences.customers[group]
        is_too_small = n_customers < differences.fewest_customers
        funnels[group] = GroupFunnel(summary.n, n_customers, funnel.n_rules, funnel.n_sound, is_too_small)
    labels = mined.baskets.labels
    sifted = Sifted(
        settings,
        brief.with_categories(_together(outcomes, mined), mined.baskets.categories),
        correlation,
        *branches,
        lambda: mined.with_public_group(sound_rules_table(sound, labels)),
        tuple(part.kept for part in parts),
        Groups(
            funnels,
            differences.fewest_customers,
            differences.table,
            len(differences.rows),
            differences.surest(),
        ),
    )
    find_atlas = partial(make_atlas, sound, sifted.shortlist, mined, settings.alpha, None)
    return named(replace(sifted, find_atlas=find_atlas), labels)


@dataclass(frozen=True)
class _Part:
    outcomes: dict[str, _Outcome]
    # The sound rules, with their group and their places on its shortlist.
    sound: DataFrame
    kept: DataFrame


def _sift_small(mined: Mined, rules: DataFrame, purchases: dict[str, int], brief: Brief) -> _Part:
    deal = Deal.of(mined.baskets, purchases)
    own_rules = map_batches(
        rules, partial(_addressed, deal), StructType([*rules.schema, StructField("task", IntegerType())])
    )
    # A task's baskets have no group in this frame, so they come first. Then come the rules, group by group.
    together = own_rules.unionByName(deal.pieces(mined.baskets), allowMissingColumns=True)
    in_order = place(together, "task", deal.n_tasks).sortWithinPartitions(GROUP_COLUMN)
    sifter = _Sifter(brief, mined.baskets.facts, mined.groups, rules.drop(GROUP_COLUMN).columns)
    cells = materialise(map_batches(in_order, sifter.run, f"{VALUE_SCHEMA}, is_outcome boolean"))
    # At most twice --top picks for each group.
    outcomes = dict(collect_values(cells.where("is_outcome")))
    schema = f"{assessed_schema(rules)}, rank int, chosen_by string"
    return _Part(
        outcomes, map_batches(cells.where("not is_outcome").select("value"), _unpacked, schema), cells
    )


def _sift_large(mined: Mined, group: str, settings: SiftSettings) -> _Part:
    assert mined.rules is not None
    baskets = one_group(mined.baskets, group)
    rules = mined.with_inner_group(mined.rules).where(F.col(GROUP_COLUMN) == group).drop(GROUP_COLUMN)
    with unannounced():
        sifted = sift(Mined(mined.itemsets, rules, baskets, mined.groups[group]), settings)
    baskets.release()
    shortlist, [tested] = sifted.shortlist, sifted.kept
    sound = with_places(tested, shortlist).select(F.lit(group).alias(GROUP_COLUMN), "*")
    return _Part(
        {group: _Outcome(shortlist.funnel, _bare(shortlist.picks), _bare(shortlist.variants))}, sound, tested
    )


@dataclass(frozen=True)
class _Sifter:
    """Sifts the groups of one task."""

    brief: Brief
    facts: dict[str, Any]
    summaries: dict[str, MiningSummary]
    rule_columns: list[str]

    def run(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        blocks: dict[str, Block] = {}
        for group, runs in groupby(chain.from_iterable(map(_runs, batches)), key=lambda run: run[0]):
            rows = [batch for _, batch in runs]
            if group is None:
                blocks = dict(joined(list(blocks_in(rows))).by_group())
                continue
            rules = pa.Table.from_batches(rows).select(self.rule_columns).combine_chunks()
            outcome, sound = self._sift(group, HeldBaskets.of(blocks.pop(group), self.facts), rules)
            yield value_batch((group, outcome)).append_column("is_outcome", pa.array([True]))
            if len(sound):
                yield value_batch(_with_places(group, sound, outcome.picks)).append_column(
                    "is_outcome", pa.array([False])
                )

    def _sift(self, group: str, baskets: HeldBaskets, rules: pa.Table) -> tuple[_Outcome, pa.Table]:
        brief, summary = self.brief, self.summaries[group]
        scales = Scales.of(baskets, summary.n_items)
        standard = Standard.of(baskets, summary, brief.settings, brief.categories)
        screened = rules.filter(standard.screen(rules)[0])
        if not len(screened):
            return _Outcome(Funnel(len(rules), 0, 0, 0), [], []), screened
        tested = pa.concat_tables(
            standard.assess(some, scales) for some in in_chunks(screened.to_batches(100_000))
        )
        sound = tested.filter(tested["sound"]).combine_chunks()
        variants = sound.filter(sound["is_variant"])
        funnel = Funnel(len(rules), len(screened), len(screened), len(sound), len(variants))
        if not len(sound):
            return _Outcome(funnel, [], []), sound
        picker = brief.picker(scales.counter, lambda: self._strong_clusters(rules))
        lists = (
            _bare(picker.among_held(each))
            for each in (sound.filter(pc.invert(sound["is_variant"])), variants)
        )
        return _Outcome(funnel, *lists), sound

    def _strong_clusters(self, rules: pa.Table) -> Branch:
        scorer = self.brief.scorer
        surveys = (Survey.of(some, scorer) for some in in_chunks(rules.to_batches(100_000)))
        _, (strong, _) = clustered(reduce(Survey.merged, surveys), scorer, self.brief.settings)
        return strong


def _addressed(deal: Deal, batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        tasks = deal.tasks_of(batch[GROUP_COLUMN].dictionary_encode())
        yield batch.append_column("task", pa.array(tasks)).filter(tasks >= 0)


def _runs(batch: pa.RecordBatch) -> Iterator[tuple[str | None, pa.RecordBatch]]:
    """The rows of each group, in a batch that is sorted by it."""
    groups = batch[GROUP_COLUMN].dictionary_encode(null_encoding="encode")
    for code, rows in split_by(np.asarray(groups.indices)):
        yield groups.dictionary[code].as_py(), batch.slice(rows[0], len(rows))


def _with_places(group: str, sound: pa.Table, picks: list[Pick]) -> pa.Table:
    places = pc.index_in(
        sound["rule_id"], value_set=pa.array([pick.rule.rule_id for pick in picks], pa.string())
    )
    return (
        sound.add_column(0, GROUP_COLUMN, pa.repeat(group, len(sound)))
        .append_column("rank", pa.array([pick.rank for pick in picks], pa.int32()).take(places))
        .append_column("chosen_by", pa.array([pick.chosen_by for pick in picks], pa.string()).take(places))
    )


def _unpacked(batches: Batches) -> Iterator[pa.RecordBatch]:
    return (batch for table in values_in(batches) for batch in table.to_batches())


def _bare(picks: list[Pick]) -> list[Pick]:
    """Thousands of groups would bring too many related rules to the driver."""
    return [replace(pick, related=[], related_ids=()) for pick in picks]


def _together(outcomes: dict[str, _Outcome], mined: Mined) -> Shortlist:
    picks, variants = (
        [replace(pick, group=group) for group, outcome in outcomes.items() for pick in getattr(outcome, name)]
        for name in ("picks", "variants")
    )
    funnels = [astuple(outcome.funnel) for outcome in outcomes.values()]
    funnel = Funnel(*map(sum, zip(astuple(Funnel(0, 0, 0, 0)), *funnels, strict=True)))
    why_short = None
    if not picks:
        why_short = "No group has a rule for its shortlist. Larger groups or broader items may show one."
    is_table = mined.baskets.facts.get("layout") == "table"
    n_bands = 1 if is_table else len(band_starts(mined.baskets.sizes))
    return Shortlist(picks, why_short, [], funnel, n_bands, variants=variants, by=mined.by)
