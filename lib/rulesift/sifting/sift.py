"""Sifting: cluster the measures, then let their medoids pick the rules worth acting on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from rulesift.baskets.evidence.weighing import Scales
from rulesift.engine.folding import fold, in_chunks
from rulesift.errors import InputError
from rulesift.measures.counts import Floats
from rulesift.mining.mined import Mined
from rulesift.mining.naming import with_codes
from rulesift.progress import log, stage
from rulesift.sifting.clustering.branches import cluster_measures
from rulesift.sifting.clustering.cluster_rules import Leaders, LeaderSearch, with_rule_lists
from rulesift.sifting.clustering.survey import survey_rules
from rulesift.sifting.ranking import RULE_COLUMNS
from rulesift.sifting.scorer import Scorer
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.candidates import Choosers
from rulesift.sifting.shortlist.critical import CriticalValues
from rulesift.sifting.shortlist.picking import NO_RULES, pick_shortlist
from rulesift.sifting.shortlist.soundness import Standard
from rulesift.sifting.shortlist.testing import (
    Screened,
    Screening,
    assess_all,
    assessed_schema,
)
from rulesift.sifting.sifted import Correlation, Sifted, named
from rulesift.sifting.stored import sound_rules_table

# Picks the shortlist when no measure varies, and so there is no medoid.
_LONE_CHOOSER = "lift"


def sift(mined: Mined, settings: SiftSettings | None = None) -> Sifted:
    """Cluster the measures that the rules carry, and pick the shortlist.

    It takes three passes over the rules and one over the baskets, and more only for a large input.
    """
    settings = settings or SiftSettings()
    if mined.rules is None:
        raise InputError("There are no rules to sift, as they were mined with --no-rules. Mine without it.")
    scorer = Scorer.of(mined.rules.schema)
    if not scorer.names:
        raise InputError("The rules carry no measure to sift them by. Score them with rulesift.add_measures.")
    rules = with_codes(mined.rules).select(*RULE_COLUMNS, *scorer.inputs)
    with stage("Clustering the measures"):
        survey = survey_rules(rules, scorer)
        directions = list(scorer.signs.values())
        signs = np.outer(directions, directions)
        matrix = survey.moments.correlation() * signs + 0.0 if survey else signs * np.nan
        branches = cluster_measures(scorer.names, matrix, settings)
        correlation = _correlation(scorer.names, matrix)
    if survey is None:
        none = rules.sparkSession.createDataFrame([], assessed_schema(rules))
        return _sifted(Sifted(settings, NO_RULES, correlation, *branches), none, mined)
    with stage("Picking the shortlist"):
        baskets, summary = mined.baskets, mined.summary
        scales = Scales.of(baskets, summary.n_items)
        critical = CriticalValues.of(summary, max(baskets.sizes), settings.alpha)
        standard = Standard(critical, settings.min_adjusted_lift, "customer" in baskets.roles)
        search = LeaderSearch(branches, survey, scorer)
        screening = Screening.of(standard, scales)
        found = fold(rules, partial(_summarise, search, screening), partial(_merge, search, screening))
        assert found is not None
        leaders, screened = found
        strong, weak = with_rule_lists(branches, leaders, search, rules, survey)
        tested = assess_all(rules, screened, standard, scales)
        choosers = Choosers.among(scorer, [cluster.medoid for cluster in strong.clusters] or [_LONE_CHOOSER])
        shortlist = pick_shortlist(
            tested, survey.n_rules, screened, choosers, standard, scales, summary.consequents, settings.top
        )
    if n_untested := screened.n_untested:
        log.warning(
            f"Every pair rule was tested, but only the {screening.limit:,} likeliest of the longer rules. "
            f"Another {n_untested:,} may be sound too, and are not in sound_rules/."
        )
    return _sifted(Sifted(settings, shortlist, correlation, strong, weak), tested, mined)


def _sifted(sifted: Sifted, tested: DataFrame, mined: Mined) -> Sifted:
    """With its table of sound rules, and with names for the items."""
    labels = mined.baskets.labels
    table = partial(sound_rules_table, tested, sifted.shortlist, labels)
    return named(replace(sifted, find_sound_rules=table, kept=tested), labels)


def _correlation(names: list[str], matrix: Floats) -> Correlation:
    rows = [[None if np.isnan(value) else value for value in row] for row in matrix.tolist()]
    return Correlation(names, rows, [name for at, name in enumerate(names) if rows[at][at] is None])


def _summarise(
    search: LeaderSearch, screening: Screening, batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[Leaders, Screened]]:
    return ((search.summarise(chunk), screening.summarise(chunk)) for chunk in in_chunks(batches))


def _merge(
    search: LeaderSearch, screening: Screening, one: tuple[Leaders, Screened], other: tuple[Leaders, Screened]
) -> tuple[Leaders, Screened]:
    return search.merge(one[0], other[0]), screening.merge(one[1], other[1])
