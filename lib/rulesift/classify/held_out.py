"""Rows that take no part in choosing the rules, so that each rule can be checked on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.blocks import BinnedBlock
from rulesift.classify.rules import ClassRule, find_matches, pack, sum_matched
from rulesift.classify.samples import RawSample
from rulesift.classify.voting import copies_by_class
from rulesift.labelled.rows import CLASS

_ONE_IN = 5
# With fewer rows in a class, the rules would be the worse for what is held out.
LEAST_CLASS_ROWS = 500


def split_sample(sample: RawSample) -> tuple[RawSample, RawSample | None]:
    """The rows that choose the rules, and those held out if any can be spared. Equal rows stay together."""
    labels, copies = sample.rows[CLASS].to_numpy(), sample.copies.astype(float)
    # Kish's effective size, which is small where most rows repeat a few.
    sizes = np.bincount(labels, copies) ** 2 / np.maximum(np.bincount(labels, copies**2), 1)
    if sizes.min() < LEAST_CLASS_ROWS:
        return sample, None
    is_held_out = sample.hashes % np.uint64(_ONE_IN) == 0
    return sample.filter(~is_held_out), sample.filter(is_held_out)


def with_held_out_figures(
    rules: Sequence[ClassRule], held_out: BinnedBlock, class_counts: NDArray
) -> tuple[ClassRule, ...]:
    """A confidence is weighted to the table's class sizes, which a sample does not keep."""
    packed, by_class = pack(rules), copies_by_class(held_out, len(class_counts))
    matches, everyone = find_matches(held_out.codes, packed), np.zeros_like(packed.labels)
    weighted = by_class * (class_counts / np.maximum(by_class.sum(axis=1), 1))[:, None]
    counts = sum_matched(matches, everyone, by_class.sum(axis=0, keepdims=True))
    sizes = sum_matched(matches, everyone, weighted.sum(axis=0, keepdims=True))
    hits = sum_matched(matches, packed.labels, weighted)
    return tuple(
        replace(rule, n_held_out=round(count), held_out_confidence=round(hit / size, 6) if count else None)
        for rule, count, size, hit in zip(rules, counts.tolist(), sizes.tolist(), hits.tolist(), strict=True)
    )
