"""Sifting one log's rules: testing them, and picking its lists. It knows nothing of groups or levels."""

from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.types import StructType

from rulesift.engine.batches import with_columns
from rulesift.engine.rows import Rows
from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.log.groups import Output
from rulesift.log.labels import Categories
from rulesift.mining.mined import Mined, MiningSummary, too_few_baskets
from rulesift.reading.columns import listed, loosely
from rulesift.results.columns import Columns
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.sifting.actions.lists import Actions, commonest_pairs, with_actions, with_news
from rulesift.sifting.actions.news import NEAR_THE_TOP, Night, Previous
from rulesift.sifting.clustering.branches import Branch, clustered
from rulesift.sifting.clustering.survey import survey_rules
from rulesift.sifting.columns import PROMOTIONS, SHORTLIST, VARIANTS
from rulesift.sifting.ranking import Scorer
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.candidates import RankingMeasures
from rulesift.sifting.shortlist.picking import Picker, on_list, unconfirmed, why_short
from rulesift.sifting.shortlist.soundness import SoundnessTest
from rulesift.sifting.shortlist.testing import find_sound_rules
from rulesift.sifting.sifted import Funnel
from rulesift.stats.promotions import PromotionTester
from rulesift.stats.tester import RuleTester, common_items, strata_columns


@dataclass(frozen=True)
class Outcome:
    """What the driver learns of one log."""

    funnel: Funnel
    # The rules of each list, by their codes.
    lists: list[pa.Table]
    why_short: str | None
    # Only under a plan that is detailed.
    tester: RuleTester | None
    actions: Actions = field(default_factory=Actions)


@dataclass(frozen=True)
class SiftPlan:
    """The settings, resolved against the rules and the log. It is the pipeline that `run_by_group` takes."""

    settings: SiftSettings
    scorer: Scorer
    # None where the medoids of the log's own strong clusters take turns.
    ranking: RankingMeasures | None
    # From the level that a shortlisted rule must cross.
    categories: Categories | None
    # The items that were asked for.
    exempt: list[str]
    # Whether to list related and unconfirmed rules. Those of thousands of groups would crowd the driver.
    is_detailed: bool
    previous: Previous | None = None

    @classmethod
    def of(cls, mined: Mined, settings: SiftSettings, previous: Previous | None = None) -> "SiftPlan":
        if previous is not None and mined.groups:
            raise InputError(
                "--previous is for a whole log, and this one was mined with --by. Leave one out."
            )
        if mined.rules is None:
            raise InputError(
                "There are no rules to sift, as they were mined with --no-rules. Mine without it."
            )
        scorer = Scorer.of(mined.rules.schema)
        if not scorer.names:
            raise InputError(
                "The rules carry no measure to sift them by. Score them with rulesift.add_measures."
            )
        ranking = RankingMeasures.asked_for(settings.rank_by, scorer, mined.baskets.has_money)
        categories = mined.baskets.categories
        level = level_to_cross(settings.across, list(categories.columns) if categories else [])
        crossed = categories.from_level(level) if categories and level else None
        exempt = [*mined.summary.antecedents, *mined.summary.consequents]
        return cls(settings, scorer, ranking, crossed, exempt, not mined.groups, previous)

    def with_medoids(self, strong: Branch) -> "SiftPlan":
        medoids = [cluster.medoid for cluster in strong.clusters]
        return replace(self, ranking=self.ranking or RankingMeasures.among(self.scorer, medoids))

    def __call__(self, baskets: Baskets, summary: MiningSummary, rules: Rows) -> Output[Outcome]:
        """Its tables are the `sound` rules, and the same as `placed` on the shortlist."""
        tester = RuleTester.of(baskets, summary.n_items, with_money=baskets.has_money)
        test = SoundnessTest.of(baskets, summary, self.settings, self.categories)
        promotions = None
        if baskets.has_promotions:
            promotions = PromotionTester.of(tester.counter, common_items(baskets), strata_columns(baskets))
        sound, tested = find_sound_rules(rules, test, tester, promotions)
        funnel, lists, picks = tested.funnel, [], None
        if funnel.n_sound:
            picker = Picker(
                self._ranking(rules), tester.counter, self.exempt, self.settings.top, self.is_detailed
            )
            if funnel.n_sound > funnel.n_variants:
                lists = self._shortlist(picker, sound.where("is_variant", False))
                picks = lists[0]
            if funnel.n_variants:
                lists += picker.among(sound.where("is_variant", True), VARIANTS)
        n_picks = len(picks or ())
        reason = why_short(funnel, n_picks, test, tester) if n_picks < self.settings.top else None
        if tested.promotional and not funnel.n_sound:
            reason = "No rule is sound. Some items go together, but only while they are on promotion."
        if summary.min_count > summary.n:
            reason = too_few_baskets(summary)
        if reason and tested.misses and self.is_detailed:
            lists.append(unconfirmed(tested.misses, picks, self.exempt))
        if tested.promotional:
            lists.append(
                on_list(
                    tested.promotional.slice(0, None if self.is_detailed else self.settings.top), PROMOTIONS
                )
            )
        placed = sound.map(
            partial(map, partial(_placed, picks)), StructType([*sound.schema, *_PLACES.schema])
        )
        outcome = Outcome(funnel, lists, reason, None)
        if self.is_detailed:
            pairs = commonest_pairs(sound) if funnel.n_sound else None
            lists, actions = with_actions(lists, pairs, baskets, tester, self.settings)
            if self.previous is not None:
                lists, memory = with_news(lists, pairs, tested.misses, Night(self.previous, baskets.facts))
                actions = replace(actions, memory=memory)
            outcome = Outcome(funnel, lists, reason, tester, actions)
        return Output(outcome, {"sound": sound, "placed": placed}, [sound])

    def _shortlist(self, picker: Picker, sound: Rows) -> list[pa.Table]:
        if self.previous is None or not len(self.previous.picks):
            return picker.among(sound, SHORTLIST)
        near_the_top, *related = replace(picker, top=NEAR_THE_TOP * picker.top).among(sound, SHORTLIST)
        picks = on_list(near_the_top.take(self.previous.steady(near_the_top, picker.top)), SHORTLIST)
        ids = picks["rule_id"].combine_chunks()
        return [picks, *(rules.filter(pc.is_in(rules["under"], value_set=ids)) for rules in related)]

    def _ranking(self, rules: Rows) -> RankingMeasures:
        if self.ranking is not None:
            return self.ranking
        _, (strong, _) = clustered(survey_rules(rules, self.scorer), self.scorer, self.settings)
        return self.with_medoids(strong)._ranking(rules)


_PLACES = Columns(*RULE_COLUMNS.only("rank", "chosen_by"))


def _placed(picks: pa.Table | None, rules: pa.RecordBatch) -> pa.RecordBatch:
    places = dict.fromkeys(_PLACES.names)
    if picks is not None:
        rows = pc.index_in(rules["rule_id"], value_set=picks["rule_id"].combine_chunks())
        places = {name: picks[name].combine_chunks().take(rows) for name in places}
    return with_columns(rules, _PLACES.typed(places, len(rules)))


def level_to_cross(across: str | None, levels: list[str]) -> str | None:
    """The one that was named, or else the finest."""
    if across is None:
        return next(iter(levels), None)
    for level in levels:
        if loosely(level) == loosely(across):
            return level
    known = f"Those are {listed(levels)}." if levels else "The log was read with none."
    raise InputError(f"--across is '{across}', which is no --category. {known}")
