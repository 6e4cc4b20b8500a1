"""The refined preset: boost, distil, weigh on all rows, prune by coverage."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.blocks import BinnedBlock, Parts, add_up
from rulesift.classify.refined.distillation import distil
from rulesift.classify.refined.teacher import TargetRows, transfer_set, with_own_labels
from rulesift.classify.refined.weighing import Weighing
from rulesift.classify.rules import Rule, Thresholds, find_matches, pack, sum_matched
from rulesift.classify.samples import BinnedSample, class_quotas, sample_binned
from rulesift.classify.settings import TrainSettings
from rulesift.classify.voting import Vote, copies_by_class, summed_vote

WEIGHING_PASSES = 4
# Shares are summed as whole multiples of 1 / _UNIT, since sums of floats depend on their order.
_UNIT = 2.0**24


def refined_vote(
    blocks: Parts[BinnedBlock],
    features: tuple[BinnedFeature, ...],
    class_counts: NDArray,
    settings: TrainSettings,
) -> Vote:
    assert settings.top_rules
    n_classes = len(class_counts)
    if not features or np.count_nonzero(class_counts) < 2:
        return summed_vote([], np.log(class_counts + 1e-9), settings.top_rules)
    quotas = class_quotas(class_counts, len(features))
    sample = sample_binned(blocks, class_counts, quotas, settings.seed)
    random = np.random.default_rng(settings.seed)
    thresholds = Thresholds(settings, class_counts)
    transfer = transfer_set(sample, features, n_classes, random)
    admit = partial(_admitted, sample, class_counts, thresholds)
    vote = summed_vote(*distil(transfer, features, settings, admit, random), settings.top_rules)
    if (quotas < class_counts).any():
        vote = _weigh_on_all_rows(vote, blocks, with_own_labels(sample, n_classes), int(class_counts.sum()))
    tally = vote.tally(blocks)
    counts = zip(
        vote.rules, tally.n_antecedent.tolist(), tally.n_both.tolist(), tally.n_right_votes, strict=True
    )
    kept = [
        rule for rule, n, both, right_votes in counts if right_votes and thresholds.met(rule.label, n, both)
    ]
    return replace(vote, rules=tuple(kept))


def _admitted(
    sample: BinnedSample, class_counts: NDArray, thresholds: Thresholds, rules: list[Rule]
) -> list[Rule]:
    """Those that meet the thresholds, and make their class likelier: the others would mislead a reader."""
    packed = pack(rules)
    matches = find_matches(sample.codes, packed)
    sizes = sum_matched(matches, np.zeros_like(packed.labels), sample.weights[None])
    hits = sum_matched(matches, packed.labels, copies_by_class(BinnedBlock(*sample), len(class_counts)))
    shares = class_counts / class_counts.sum()
    return [
        rule
        for rule, size, hit in zip(rules, sizes.tolist(), hits.tolist(), strict=True)
        if hit >= size * shares[rule.label] and thresholds.met(rule.label, round(size), round(hit))
    ]


def _weigh_on_all_rows(vote: Vote, blocks: Parts[BinnedBlock], rows: TargetRows, n_rows: int) -> Vote:
    """Newton steps with the slope from every row and the curvature from the sample. Only gains are kept."""
    loss, slopes = blocks.summarise(partial(_loss_and_slopes, vote), add_up)
    damping = 0.1
    for _ in range(WEIGHING_PASSES - 1):
        weighing = Weighing(rows, vote.rules, np.array(vote.head_starts))
        weighing.limit_votes(vote.top_rules)
        weighing.follow(slopes / _UNIT * len(rows.weights) / n_rows, damping, sweeps=20)
        tried = summed_vote(*weighing.result(), vote.top_rules)
        tried_loss, tried_slopes = blocks.summarise(partial(_loss_and_slopes, tried), add_up)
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
    return add_up(sums)
