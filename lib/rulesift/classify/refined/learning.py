"""The refined preset: boost, distil, weigh on all rows, prune by coverage."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.blocks import BinnedBlock, add_up
from rulesift.classify.refined.distillation import RuleLists, distil
from rulesift.classify.refined.rare_categories import RareCategories
from rulesift.classify.refined.teacher import TargetRows, teach, with_own_labels
from rulesift.classify.refined.weighing import Weighing
from rulesift.classify.rules import ClassRule, Thresholds, find_matches, pack, sum_matched
from rulesift.classify.samples import BinnedSample, class_quotas, sample_binned
from rulesift.classify.settings import TrainSettings
from rulesift.classify.voting import Vote, copies_by_class, summed_vote
from rulesift.engine.parts import Parts

WEIGHING_PASSES = 4
# A rule is right on more rows than this, or on half of its class.
_HANDFUL = 5
# Shares are summed as whole multiples of 1 / _UNIT, since sums of floats depend on their order.
_UNIT = 2.0**24


class Binned(NamedTuple):
    blocks: Parts[BinnedBlock]
    class_counts: NDArray


def refined_vote(
    rows: Binned,
    real: Binned,
    choosing: BinnedBlock | None,
    features: tuple[BinnedFeature, ...],
    settings: TrainSettings,
) -> tuple[RuleLists, NDArray]:
    """The lists, and which classes can be told from the rest.

    `real` are the rows before any resampling. If some are held out, `choosing` has the others.
    """
    assert settings.top_rules
    blocks, class_counts = rows
    n_classes = len(class_counts)
    if not features or np.count_nonzero(class_counts) < 2:
        return RuleLists(summed_vote([], np.log(class_counts + 1e-9), settings.top_rules), {}), np.zeros(
            n_classes, bool
        )
    drawn = _sample(rows, choosing, len(features), settings.seed)
    rare = RareCategories.of(features, drawn)
    real_sample = sample = rare.learners_sample(drawn)
    if real is not rows:
        real_sample = rare.learners_sample(_sample(real, None, len(features), settings.seed))
    random = np.random.default_rng(settings.seed)
    thresholds = Thresholds(settings, class_counts)
    least_right = np.minimum(_HANDFUL + 1, (real.class_counts + 1) // 2)

    def admit(rules: list[ClassRule]) -> list[ClassRule]:
        rules = _admitted(sample, class_counts, thresholds, rules)
        _, hits = _estimated_counts(real_sample, n_classes, rules)
        return [rule for rule, hit in zip(rules, hits, strict=True) if hit >= least_right[rule.label]]

    transfer, is_findable = teach(sample, rare.learners_features(), n_classes, random)
    lists = distil(transfer, rare.learners_features(), settings, admit, random)
    vote = rare.models_vote(lists.chosen)
    by_length = {length: rare.models_vote(each) for length, each in lists.by_length.items()}
    if (sample.weights > 1).any():
        vote = _weigh_on_all_rows(vote, blocks, with_own_labels(drawn, n_classes), int(class_counts.sum()))
    tally = vote.tally(blocks)
    real_tally = tally if real is rows else vote.tally(real.blocks)
    kept = [
        rule
        for at, rule in enumerate(vote.rules)
        if tally.n_right_votes[at]
        and real_tally.n_both[at] >= least_right[rule.label]
        and thresholds.met(rule.label, int(tally.n_antecedent[at]), int(tally.n_both[at]))
    ]
    return RuleLists(replace(vote, rules=tuple(kept)), by_length), is_findable


def _sample(rows: Binned, choosing: BinnedBlock | None, n_features: int, seed: int) -> BinnedSample:
    if choosing is None:
        return sample_binned(*rows, class_quotas(rows.class_counts, n_features), seed)
    counts = np.bincount(choosing.labels, choosing.copies, len(rows.class_counts)).astype(np.int64)
    sample = sample_binned(Parts.held([choosing]), counts, class_quotas(counts, n_features), seed)
    return sample._replace(weights=sample.weights * rows.class_counts[sample.labels] / counts[sample.labels])


def _admitted(
    sample: BinnedSample, class_counts: NDArray, thresholds: Thresholds, rules: list[ClassRule]
) -> list[ClassRule]:
    """Those that meet the thresholds, and make their class likelier: the others would mislead a reader."""
    shares = class_counts / class_counts.sum()
    return [
        rule
        for rule, size, hit in zip(rules, *_estimated_counts(sample, len(class_counts), rules), strict=True)
        if hit > size * shares[rule.label] and thresholds.met(rule.label, round(size), round(hit))
    ]


def _estimated_counts(
    sample: BinnedSample, n_classes: int, rules: list[ClassRule]
) -> tuple[list[float], list[float]]:
    """Of the table's rows that each rule matches, and of those in its class."""
    packed = pack(rules)
    matches = find_matches(sample.codes, packed)
    sizes = sum_matched(matches, np.zeros_like(packed.labels), sample.weights[None])
    hits = sum_matched(matches, packed.labels, copies_by_class(BinnedBlock(*sample), n_classes))
    return sizes.tolist(), hits.tolist()


def _weigh_on_all_rows(vote: Vote, blocks: Parts[BinnedBlock], rows: TargetRows, n_rows: int) -> Vote:
    """Newton steps with the slope from every row and the curvature from the sample. Only gains are kept."""
    loss, slopes = blocks.total(partial(_loss_and_slopes, vote), add_up)
    damping = 0.1
    for _ in range(WEIGHING_PASSES - 1):
        weighing = Weighing(rows, vote.rules, np.array(vote.head_starts))
        weighing.limit_votes(vote.top_rules)
        weighing.follow(slopes / _UNIT * len(rows.weights) / n_rows, damping, sweeps=20)
        tried = summed_vote(*weighing.result(), vote.top_rules)
        tried_loss, tried_slopes = blocks.total(partial(_loss_and_slopes, tried), add_up)
        if tried_loss < loss:
            vote, loss, slopes = tried, tried_loss, tried_slopes
        else:
            damping *= 30
    return vote


def _loss_and_slopes(vote: Vote, block: BinnedBlock) -> tuple[NDArray, ...]:
    """The log loss, and by head start and rule the rows observed less the rows expected."""
    sums = []
    for codes, labels, copies in block.pieces(vote.cells_per_row):
        decisions = vote.decide(codes)
        own_shares = decisions.scores[labels, np.arange(len(labels))]
        loss = (np.rint(-np.log(own_shares + 1e-9) * _UNIT).astype(np.int64) * copies).sum()
        is_own = np.arange(vote.n_classes)[:, None] == labels
        residuals = np.rint((is_own - decisions.scores) * _UNIT) * copies
        slopes = [residuals.sum(axis=1), sum_matched(decisions.votes, vote.packed.labels, residuals)]
        sums.append((loss, np.concatenate(slopes).astype(np.int64)))
    return add_up(*sums)
