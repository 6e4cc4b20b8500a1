"""The draft: thousands of weak rules, accurate together but too many to read, and the rows they judge."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.features import Feature
from rulesift.classify.growth import Covering, Style, grow_rules, scratch_for
from rulesift.classify.matching import add_votes, find_matches, softmax
from rulesift.classify.rules import MISSING, Packed, blank_rules
from rulesift.classify.samples import MAX_SAMPLE_CELLS, Sample

INNER_FOLDS = 5
DRAFT_LENGTHS = (1, 8)
# The short list learns from sharpened shares, which spends its few rules on the borders between classes.
SHARPNESS = 1.5
_ROUNDS = 20
_SWAP_SHARE = 0.25
_NUDGE = 0.04


class Lesson(NamedTuple):
    """Rows, and the share of each class that a vote should give them."""

    codes: NDArray
    targets: NDArray  # [class, row]
    weights: NDArray


class _Draft(NamedTuple):
    rules: list[Packed]
    held_out: NDArray  # [class, row]: the log of each row's shares, by the fold that did not see it


def start_covering(lesson: Lesson, features: tuple[Feature, ...], random: np.random.Generator) -> Covering:
    odds = np.repeat(class_shares(lesson)[:, None], len(lesson.weights), axis=1)
    return Covering(
        lesson.codes,
        np.array([feature.n_levels + 1 for feature in features], np.int64),
        np.array([feature.is_number for feature in features]),
        lesson.targets.argmax(axis=0),
        lesson.targets,
        lesson.weights,
        odds,
        odds.sum(axis=0),
        random.integers(2**63, size=1, dtype=np.uint64),
    )


def class_shares(lesson: Lesson) -> NDArray:
    """Never quite zero, so that a class without rows has a logarithm."""
    return (lesson.targets * lesson.weights).sum(axis=1) / lesson.weights.sum() + 1e-9


def labelled_lesson(sample: Sample, n_classes: int) -> Lesson:
    targets = (np.arange(n_classes)[:, None] == sample.labels).astype(float)
    return Lesson(sample.codes, targets, sample.weights / sample.weights.mean())


def draft_lesson(
    sample: Sample, features: tuple[Feature, ...], n_classes: int, random: np.random.Generator
) -> Lesson:
    """The sample and variations of its rows, with the draft's verdict on each."""
    labelled = labelled_lesson(sample, n_classes)
    n_rows = len(sample.labels)
    folds = np.empty(n_rows, np.int64)
    folds[np.lexsort((random.random(n_rows), sample.labels))] = np.arange(n_rows) % INNER_FOLDS
    drafts = [_draft(labelled, folds, length, features, random) for length in DRAFT_LENGTHS]
    n_varied = min(max(3000, 400 * n_classes, n_rows // 2), MAX_SAMPLE_CELLS // max(n_classes, len(features)))
    origins = np.resize(random.permutation(n_rows), n_varied)
    codes = np.hstack([sample.codes, _vary(sample, origins, features, random)])
    scores = np.repeat(np.log(class_shares(labelled))[:, None], codes.shape[1], axis=1)
    for draft, share in zip(drafts, _blend(labelled, *drafts), strict=True):
        for rules in draft.rules:
            add_votes(find_matches(codes, rules), rules.labels, rules.strengths * share / INNER_FOLDS, scores)
    real_share = max(0.3, n_rows / (n_rows + n_varied))
    varied_weights = labelled.weights[origins] * (1 - real_share) * n_rows / n_varied
    weights = np.concatenate([labelled.weights * real_share, varied_weights])
    return Lesson(np.ascontiguousarray(codes), softmax(scores * SHARPNESS), weights)


def _draft(
    lesson: Lesson, folds: NDArray, length: int, features: tuple[Feature, ...], random: np.random.Generator
) -> _Draft:
    """Cover the rows once for each inner fold. The rows held out say when to stop."""
    n_classes, n_rows = lesson.targets.shape
    # The only row of a class cannot be spared.
    alone = lesson.targets[lesson.targets.sum(axis=1) == 1].any(axis=0)
    coverings = [
        start_covering(lesson._replace(weights=lesson.weights * ((folds != fold) | alone)), features, random)
        for fold in range(INNER_FOLDS)
    ]
    style = Style(0.3, 0.6, math.ceil(math.sqrt(len(features))), 0.5, 1.5, 0.0)
    scratch = scratch_for(coverings[0])
    round_size = (200 + 30 * min(n_classes, 150)) // _ROUNDS
    rules, best_round, best_error, best_scores = [], 0, math.inf, lesson.targets
    for done in range(1, round(_ROUNDS * np.clip(math.sqrt(n_rows / 500), 1, 4)) + 1):
        held_out = np.empty_like(lesson.targets)
        for fold, covering in enumerate(coverings):
            rules.append(blank_rules(round_size, length))
            grow_rules(covering, style, scratch, rules[-1])
            rows = np.flatnonzero(folds == fold)
            held_out[:, rows] = covering.odds[:, rows] / covering.total_odds[rows]
        if (error := _error(lesson, held_out)) < best_error:
            best_round, best_error, best_scores = done, error, np.log(held_out + 1e-300)
        # Averaging the folds' rules undoes some overfitting, so go twice as far as is best for one fold.
        if done >= 2 * best_round:
            break
    return _Draft(rules, best_scores)


def _error(lesson: Lesson, shares: NDArray) -> float:
    """The Brier score, summed over the rows."""
    return float(((lesson.targets - shares) ** 2 * lesson.weights).sum())


def _blend(lesson: Lesson, first: _Draft, second: _Draft) -> tuple[float, float]:
    """Each draft's share of the vote: trial shares, weighted by how well they do on held-out rows."""
    trials = np.linspace(0, 1, 6)
    errors = [_error(lesson, softmax(t * first.held_out + (1 - t) * second.held_out)) for t in trials]
    share = float((softmax(-np.array(errors)) * trials).sum())
    return share, 1 - share


def _vary(
    sample: Sample, origins: NDArray, features: tuple[Feature, ...], random: np.random.Generator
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
