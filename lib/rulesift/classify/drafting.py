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
DRAFT_LENGTH = 8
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
    draft = _draft(labelled, sample.labels, features, random)
    n_rows = len(sample.labels)
    n_varied = min(max(3000, 400 * n_classes, n_rows // 2), MAX_SAMPLE_CELLS // max(n_classes, len(features)))
    origins = np.resize(random.permutation(n_rows), n_varied)
    codes = np.hstack([sample.codes, _vary(sample, origins, features, random)])
    scores = np.repeat(np.log(class_shares(labelled))[:, None], codes.shape[1], axis=1)
    for rules in draft:
        add_votes(find_matches(codes, rules), rules.labels, rules.strengths / INNER_FOLDS, scores)
    real_share = max(0.3, n_rows / (n_rows + n_varied))
    varied_weights = labelled.weights[origins] * (1 - real_share) * n_rows / n_varied
    weights = np.concatenate([labelled.weights * real_share, varied_weights])
    return Lesson(np.ascontiguousarray(codes), softmax(scores * SHARPNESS), weights)


def _draft(
    lesson: Lesson, labels: NDArray, features: tuple[Feature, ...], random: np.random.Generator
) -> list[Packed]:
    """Cover the rows once for each inner fold. The rows held out say when to stop."""
    n_classes, n_rows = lesson.targets.shape
    folds = np.empty(n_rows, np.int64)
    folds[np.lexsort((random.random(n_rows), labels))] = np.arange(n_rows) % INNER_FOLDS
    held_out = [np.flatnonzero(folds == fold) for fold in range(INNER_FOLDS)]
    # The only row of a class cannot be learnt without itself, and the only row of a table cannot be spared.
    alone = np.bincount(labels)[labels] == 1
    coverings = [
        start_covering(lesson._replace(weights=lesson.weights * ((folds != fold) | alone)), features, random)
        for fold in range(INNER_FOLDS)
    ]
    style = Style(0.3, 0.6, math.ceil(math.sqrt(len(features))), 0.5, 1.5, 0.0)
    scratch = scratch_for(coverings[0])
    round_size = (200 + 30 * min(n_classes, 150)) // _ROUNDS
    most_rounds = round(_ROUNDS * np.clip(math.sqrt(n_rows / 500), 1, 4))
    draft, errors = [], [math.inf]
    # Averaging the folds' rules undoes some overfitting, so go twice as far as is best for one fold.
    while len(errors) <= min(most_rounds, max(2 * int(np.argmin(errors)), 2)):
        errors.append(0.0)
        for covering, rows in zip(coverings, held_out, strict=True):
            draft.append(blank_rules(round_size, DRAFT_LENGTH))
            grow_rules(covering, style, scratch, draft[-1])
            misses = 1 - covering.odds[labels[rows], rows] / covering.total_odds[rows]
            errors[-1] += (lesson.weights[rows] * misses**2).sum()
    return draft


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
