"""Sifting: cluster the measures, then let their medoids pick the rules worth acting on."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from rulesift.engine.folding import fold, in_chunks
from rulesift.errors import InputError
from rulesift.measures.counts import Floats
from rulesift.mining.mined import Mined
from rulesift.mining.naming import with_codes
from rulesift.progress import stage
from rulesift.sifting.clustering.branches import cluster_measures
from rulesift.sifting.clustering.cluster_rules import Leaders, LeaderSearch, with_rule_lists
from rulesift.sifting.clustering.survey import survey_rules
from rulesift.sifting.counting import BasketCounter
from rulesift.sifting.ranking import RULE_COLUMNS
from rulesift.sifting.scorer import Scorer
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.candidates import Batch, Draw
from rulesift.sifting.shortlist.picking import NO_RULES, complete_shortlist, first_draw
from rulesift.sifting.sifted import Correlation, Sifted, named

# Picks the shortlist when no measure varies, and so there is no medoid.
_LONE_CHOOSER = "lift"


def sift(mined: Mined, settings: SiftSettings | None = None) -> Sifted:
    """Cluster the measures that the rules carry, and pick the shortlist.

    It takes two passes over the rules and one over the baskets, and more only for a large input.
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
        return named(Sifted(settings, NO_RULES, correlation, *branches), mined.baskets.labels)
    with stage("Picking the shortlist"):
        counter = BasketCounter.of(mined)
        choosers = scorer.only([cluster.medoid for cluster in branches[0].clusters] or [_LONE_CHOOSER])
        search, draw = LeaderSearch(branches, survey, scorer), first_draw(mined, choosers, counter, settings)
        found = fold(
            rules, partial(_summarise, search=search, draw=draw), partial(_merge, search=search, draw=draw)
        )
        assert found is not None
        strong, weak = with_rule_lists(branches, found[0], search, rules, survey)
        shortlist = complete_shortlist(rules, survey.n_rules, draw, found[1], counter, settings.top)
    return named(Sifted(settings, shortlist, correlation, strong, weak), mined.baskets.labels)


def _correlation(names: list[str], matrix: Floats) -> Correlation:
    rows = [[None if np.isnan(value) else value for value in row] for row in matrix.tolist()]
    return Correlation(names, rows, [name for at, name in enumerate(names) if rows[at][at] is None])


def _summarise(
    batches: Iterable[pa.RecordBatch], search: LeaderSearch, draw: Draw
) -> Iterator[tuple[Leaders, Batch]]:
    return ((search.summarise(chunk), draw.summarise(chunk)) for chunk in in_chunks(batches))


def _merge(
    one: tuple[Leaders, Batch], other: tuple[Leaders, Batch], search: LeaderSearch, draw: Draw
) -> tuple[Leaders, Batch]:
    return search.merge(one[0], other[0]), draw.merge(one[1], other[1])
