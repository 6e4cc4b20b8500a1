"""The teacher of the distillation: ensembles of thousands of weak rules, accurate but too many to read.

What it hands on is the transfer set: the training rows and variations of them, with its soft targets.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.refined.growth import Boldness, Boosting, grow_rules, scratch_for
from rulesift.classify.rules import MISSING, PackedRules, add_votes, blank_rules, find_matches, softmax
from rulesift.classify.samples import MAX_SAMPLE_CELLS, BinnedSample
from rulesift.labelled.folds import deal_folds

INNER_FOLDS = 5
# One ensemble has rules of a single condition, and the other longer ones.
RULE_LENGTHS = (1, 8)
# The short list learns from sharpened shares, which spends its few rules on the borders between classes.
SHARPNESS = 1.5
_ROUNDS = 20
_LEAST_VARIED = 8_000
_SWAP_SHARE = 0.25
_NUDGE = 0.04
# In standard errors.
_SURE = 3.0


class TargetRows(NamedTuple):
    """Rows, and the share of each class that a vote should give them."""

    codes: NDArray
    targets: NDArray  # [class, row]
    weights: NDArray


class TeacherLabels(NamedTuple):
    transfer: TargetRows
    # By class: whether the teacher ranks its rows above the others, on rows that it has not seen.
    is_findable: NDArray


class _Ensemble(NamedTuple):
    rules: list[PackedRules]
    held_out: NDArray  # [class, row]: the log of each row's shares, by the fold that did not see it


def start_boosting(
    rows: TargetRows, features: tuple[BinnedFeature, ...], random: np.random.Generator
) -> Boosting:
    odds = np.repeat(class_shares(rows)[:, None], len(rows.weights), axis=1)
    return Boosting(
        rows.codes,
        np.array([feature.n_levels + 1 for feature in features], np.int64),
        np.array([feature.is_number for feature in features]),
        rows.targets.argmax(axis=0),
        rows.targets,
        rows.weights,
        odds,
        odds.sum(axis=0),
        random.integers(2**63, size=1, dtype=np.uint64),
    )


def class_shares(rows: TargetRows) -> NDArray:
    """Never quite zero, so that a class without rows has a logarithm."""
    return (rows.targets * rows.weights).sum(axis=1) / rows.weights.sum() + 1e-9


def with_own_labels(sample: BinnedSample, n_classes: int) -> TargetRows:
    """With hard targets: all for the row's own class."""
    targets = (np.arange(n_classes)[:, None] == sample.labels).astype(float)
    return TargetRows(sample.codes, targets, sample.weights / sample.weights.mean())


def teach(
    sample: BinnedSample, features: tuple[BinnedFeature, ...], n_classes: int, random: np.random.Generator
) -> TeacherLabels:
    """The sample and variations of its rows, with the teacher's shares as their targets."""
    labelled = with_own_labels(sample, n_classes)
    n_rows = len(sample.labels)
    folds = deal_folds(sample.labels, random.random(n_rows), INNER_FOLDS)
    ensembles = [_boost(labelled, folds, length, features, random) for length in RULE_LENGTHS]
    n_varied = min(
        max(_LEAST_VARIED, 400 * n_classes, n_rows // 2), MAX_SAMPLE_CELLS // max(n_classes, len(features))
    )
    origins = np.resize(random.permutation(n_rows), n_varied)
    codes = np.hstack([sample.codes, _vary(sample, origins, features, random)])
    scores = np.repeat(np.log(class_shares(labelled))[:, None], codes.shape[1], axis=1)
    held_out = np.zeros_like(labelled.targets)
    for ensemble, share in zip(ensembles, _blend(labelled, *ensembles), strict=True):
        held_out += share * ensemble.held_out
        for rules in ensemble.rules:
            add_votes(find_matches(codes, rules), rules.labels, rules.strengths * share / INNER_FOLDS, scores)
    real_share = max(0.3, n_rows / (n_rows + n_varied))
    varied_weights = labelled.weights[origins] * (1 - real_share) * n_rows / n_varied
    weights = np.concatenate([labelled.weights * real_share, varied_weights])
    transfer = TargetRows(np.ascontiguousarray(codes), softmax(scores * SHARPNESS), weights)
    return TeacherLabels(transfer, _ranks_above_chance(labelled.targets, held_out))


def _ranks_above_chance(targets: NDArray, scores: NDArray) -> NDArray:
    """For each class, by Mann and Whitney's test."""
    n_own, n_rows = targets.sum(axis=1), targets.shape[1]
    ranks = pd.DataFrame(scores).rank(axis=1).to_numpy()
    excess = ((ranks - (n_rows + 1) / 2) * targets).sum(axis=1)
    return excess > _SURE * np.sqrt(n_own * (n_rows - n_own) * (n_rows + 1) / 12)


def _boost(
    rows: TargetRows,
    folds: NDArray,
    length: int,
    features: tuple[BinnedFeature, ...],
    random: np.random.Generator,
) -> _Ensemble:
    """Boost once for each inner fold. The rows held out say when to stop."""
    n_classes, n_rows = rows.targets.shape
    # The only row of a class cannot be spared.
    alone = rows.targets[rows.targets.sum(axis=1) == 1].any(axis=0)
    boostings = []
    for fold in range(INNER_FOLDS):
        weights = np.where((folds != fold) | alone, rows.weights, 0.0)
        boostings.append(start_boosting(rows._replace(weights=weights), features, random))
    n_columns = math.ceil(math.sqrt(len(features)))
    boldness = Boldness(shrinkage=0.3, row_share=0.6, n_columns=n_columns, cut_share=0.5, ridge=1.5, toll=0.0)
    scratch = scratch_for(boostings[0])
    round_size = (200 + 30 * min(n_classes, 150)) // _ROUNDS
    rules, best_round, best_error, best_scores = [], 0, math.inf, rows.targets
    for done in range(1, round(_ROUNDS * np.clip(math.sqrt(n_rows / 500), 1, 4)) + 1):
        held_out = np.empty_like(rows.targets)
        for fold, boosting in enumerate(boostings):
            rules.append(blank_rules(round_size, length))
            grow_rules(boosting, boldness, scratch, rules[-1])
            unseen = np.flatnonzero(folds == fold)
            held_out[:, unseen] = boosting.odds[:, unseen] / boosting.total_odds[unseen]
        if (error := _error(rows, held_out)) < best_error:
            best_round, best_error, best_scores = done, error, np.log(held_out + 1e-300)
        # Averaging the folds' rules undoes some overfitting, so go twice as far as is best for one fold.
        if done >= 2 * best_round:
            break
    return _Ensemble(rules, best_scores)


def _error(rows: TargetRows, shares: NDArray) -> float:
    """The Brier score, summed over the rows."""
    return float(((rows.targets - shares) ** 2 * rows.weights).sum())


def _blend(rows: TargetRows, first: _Ensemble, second: _Ensemble) -> tuple[float, float]:
    """Each ensemble's share of the vote: trial shares, weighted by how well they do on held-out rows."""
    trials = np.linspace(0, 1, 6)
    errors = [_error(rows, softmax(t * first.held_out + (1 - t) * second.held_out)) for t in trials]
    share = float((softmax(-np.array(errors)) * trials).sum())
    return share, 1 - share


def _vary(
    sample: BinnedSample, origins: NDArray, features: tuple[BinnedFeature, ...], random: np.random.Generator
) -> NDArray:
    """Copies of rows, with some cells taken from a partner row and numbers nudged by a bin or so."""
    by_class = np.argsort(sample.labels, kind="stable")
    sizes = np.bincount(sample.labels)
    labels = sample.labels[origins]
    classmates = by_class[(np.cumsum(sizes) - sizes)[labels] + random.integers(sizes[labels])]
    strangers = random.integers(len(sample.labels), size=len(origins))
    partners = np.where(random.random(len(origins)) < 0.5, classmates, strangers)
    varied = np.empty((len(features), len(origins)), np.uint8)
    for column, feature in enumerate(features):
        cells = sample.codes[column, np.where(random.random(len(origins)) < _SWAP_SHARE, partners, origins)]
        if feature.is_number:
            nudged = np.rint(cells + random.normal(0, _NUDGE * (feature.n_levels + 1), len(cells)))
            cells = np.where(cells == MISSING, MISSING, np.clip(nudged, 1, feature.n_levels))
        varied[column] = cells
    return varied
