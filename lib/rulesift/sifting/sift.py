"""Sifting: cluster the measures, then let their medoids pick the rules worth acting on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from rulesift.baskets.evidence.weighing import Scales
from rulesift.engine.folding import fold, in_chunks
from rulesift.mining.mined import Mined
from rulesift.progress import log, stage
from rulesift.sifting.atlas import make_atlas
from rulesift.sifting.brief import Brief
from rulesift.sifting.clustering.branches import clustered
from rulesift.sifting.clustering.cluster_rules import Leaders, LeaderSearch, with_rule_lists
from rulesift.sifting.clustering.survey import survey_rules
from rulesift.sifting.naming import named
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.picking import NO_RULES, pick_shortlist
from rulesift.sifting.shortlist.soundness import Standard
from rulesift.sifting.shortlist.testing import (
    Screened,
    Screening,
    assess_all,
    assessed_schema,
)
from rulesift.sifting.sifted import Sifted
from rulesift.sifting.stored import sound_rules_table, with_places


def sift(mined: Mined, settings: SiftSettings | None = None) -> Sifted:
    """Cluster the measures that the rules carry, and pick the shortlist.

    It takes three passes over the rules and one over the baskets, and more only for a large input.
    """
    brief = Brief.of(mined, settings or SiftSettings())
    rules = mined.rules_by_codes(brief.columns)
    with stage("Clustering the measures"):
        survey = survey_rules(rules, brief.scorer)
        correlation, branches = clustered(survey, brief.scorer, brief.settings)
    if survey is None:
        none = rules.sparkSession.createDataFrame([], assessed_schema(rules))
        return _sifted(Sifted(brief.settings, NO_RULES, correlation, *branches), none, brief, mined, None)
    with stage("Picking the shortlist"):
        baskets, summary = mined.baskets, mined.summary
        scales = Scales.of(baskets, summary.n_items, with_money=baskets.has_money)
        standard = Standard.of(baskets, summary, brief.settings, brief.categories)
        search = LeaderSearch(branches, survey, brief.scorer)
        screening = Screening.of(standard, scales)
        found = fold(rules, partial(_summarise, search, screening), partial(_merge, search, screening))
        assert found is not None
        leaders, screened = found
        strong, weak = with_rule_lists(branches, leaders, search, rules, survey)
        tested = assess_all(rules, screened, standard, scales)
        picker = brief.picker(scales.counter, lambda: strong)
        shortlist = pick_shortlist(tested, survey.n_rules, screened, picker, standard, scales)
    if n_untested := screened.n_untested:
        log.warning(
            f"Every pair rule was tested, but only the {screening.limit:,} likeliest of the longer rules. "
            f"Another {n_untested:,} may be sound too, and are not in sound_rules/."
        )
    return _sifted(Sifted(brief.settings, shortlist, correlation, strong, weak), tested, brief, mined, scales)


def _sifted(sifted: Sifted, tested: DataFrame, brief: Brief, mined: Mined, scales: Scales | None) -> Sifted:
    """With its table of sound rules, and with names and categories for the items."""
    labels = mined.baskets.labels
    table = partial(sound_rules_table, with_places(tested, sifted.shortlist), labels)
    shortlist = brief.with_categories(sifted.shortlist, mined.baskets.categories)
    atlas = partial(make_atlas, tested.where("sound"), shortlist, mined, brief.settings.alpha, scales)
    sifted = replace(sifted, shortlist=shortlist, find_sound_rules=table, kept=(tested,), find_atlas=atlas)
    return named(sifted, labels)


def _summarise(
    search: LeaderSearch, screening: Screening, batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[Leaders, Screened]]:
    return ((search.summarise(chunk), screening.summarise(chunk)) for chunk in in_chunks(batches))


def _merge(
    search: LeaderSearch, screening: Screening, one: tuple[Leaders, Screened], other: tuple[Leaders, Screened]
) -> tuple[Leaders, Screened]:
    return search.merge(one[0], other[0]), screening.merge(one[1], other[1])
