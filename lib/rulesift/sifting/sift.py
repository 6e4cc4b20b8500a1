"""Sifting: cluster the measures, test the rules, and pick those worth acting on."""

from functools import cache, partial

import pyarrow as pa
from pyspark.sql import DataFrame

from rulesift.engine import sizing
from rulesift.engine.batches import with_columns
from rulesift.engine.rows import Rows
from rulesift.log.counter import band_starts_of
from rulesift.log.groups import GROUP_COLUMN, run_by_group
from rulesift.mining.mined import Mined
from rulesift.mining.naming import named, with_names
from rulesift.progress import stage
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.sifting.actions.news import Previous
from rulesift.sifting.clustering.branches import clustered
from rulesift.sifting.clustering.cluster_rules import CLUSTER_RULE_COLUMNS, with_rule_lists
from rulesift.sifting.clustering.survey import survey_rules
from rulesift.sifting.columns import table_columns
from rulesift.sifting.differences import compare_groups
from rulesift.sifting.pipeline import Outcome, SiftPlan
from rulesift.sifting.ranking import RULE_KEYS
from rulesift.sifting.report_tables import report_tables
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import Funnel, Shortlist, Sifted, as_listed


def sift(mined: Mined, settings: SiftSettings | None = None, previous: Previous | None = None) -> Sifted:
    """With --by, each group has its own lists, and the clusters are those of all their rules together."""
    plan = SiftPlan.of(mined, settings or SiftSettings(), previous)
    baskets, scorer = mined.baskets, plan.scorer
    rules = mined.rules_by_codes([*([GROUP_COLUMN] if mined.groups else []), *RULE_KEYS, *scorer.inputs])
    with stage("Clustering the measures"):
        survey = survey_rules(rules, scorer)
        correlation, (strong, weak) = clustered(survey, scorer, plan.settings)
        cluster_rules = CLUSTER_RULE_COLUMNS.empty()
        if survey is not None and not mined.groups:
            (strong, weak), listed = with_rule_lists((strong, weak), rules, survey, scorer)
            cluster_rules = CLUSTER_RULE_COLUMNS.filled(named(listed, baskets.labels))
    with stage("Picking each group's shortlist" if mined.groups else "Picking the shortlist"):
        if mined.groups:
            too_large = [
                group for group, own in mined.groups.items() if own.n_itemsets > sizing.HELD_GROUP_ITEMSETS
            ]
            found = run_by_group(baskets, plan, mined.groups, rules, too_large)
        else:
            found = run_by_group(baskets, plan.with_medoids(strong), {None: mined.summary}, rules)
    shortlist, sound = _shortlist(found.summary, plan, mined), found.tables["sound"]
    groups, first = None, next(iter(found.summary.values()))
    if mined.groups:
        with stage("Comparing the groups"):
            funnels = {group: outcome.funnel for group, outcome in found.summary.items()}
            groups = compare_groups(mined, funnels, sound, plan.settings)
    return Sifted(
        plan.settings,
        shortlist,
        correlation,
        strong,
        weak,
        cluster_rules,
        groups,
        first.actions.bundles,
        first.actions.trends,
        first.actions.memory,
        partial(_sound_rules, found.tables["placed"], mined),
        cache(partial(report_tables, sound, shortlist, mined, plan.settings.alpha, first.tester)),
        tuple(found.kept),
    )


def _shortlist(outcomes: dict[str | None, Outcome], plan: SiftPlan, mined: Mined) -> Shortlist:
    baskets = mined.baskets
    lists = [
        with_columns(rules, {"group": pa.repeat(pa.scalar(group, pa.string()), len(rules))})
        for group, outcome in outcomes.items()
        for rules in outcome.lists
        if len(rules)
    ]
    found = pa.concat_tables(lists, promote_options="default") if lists else pa.table({})
    rules = as_listed(found, baskets.labels, baskets.categories)
    funnel = sum((outcome.funnel for outcome in outcomes.values()), Funnel())
    why_short = None if mined.groups else outcomes[None].why_short
    if mined.groups and funnel.n_sound == funnel.n_variants:
        why_short = "No group has a rule for its shortlist. Larger groups or broader items may show one."
    across = plan.categories.finest if plan.categories else None
    n_bands = len(band_starts_of(baskets))
    return Shortlist(
        rules,
        funnel,
        why_short,
        n_bands,
        baskets.labels is not None,
        across,
        mined.by,
        plan.previous is not None,
    )


def _sound_rules(placed: Rows, mined: Mined) -> DataFrame:
    labels = mined.baskets.labels
    columns = table_columns(RULE_COLUMNS, GROUP_COLUMN if mined.groups else None, labels is not None)
    rules = with_names(placed, labels).map(partial(map, columns.filled), columns.schema)
    return mined.with_public_group(rules.frame())
