"""The paper's preset: mine class rules level by level, rank them by strength, prune them by coverage."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.blocks import BinnedBlock, add_up
from rulesift.classify.paper.bitsets import bitsets_of, count_rules, find_needed
from rulesift.classify.rules import ClassRule, Condition, Thresholds
from rulesift.classify.settings import TrainSettings
from rulesift.classify.voting import Vote
from rulesift.engine.parts import Parts

MAX_CANDIDATES = 100_000  # counted at one level

_Item = tuple[int, int]  # column, code
_Candidate = tuple[int, tuple[int, ...]]  # class, rising indices of items


class CountedRule(NamedTuple):
    label: int
    itemset: tuple[int, ...]
    n_antecedent: int
    n_both: int


def paper_vote(
    blocks: Parts[BinnedBlock],
    features: tuple[BinnedFeature, ...],
    class_counts: NDArray,
    settings: TrainSettings,
) -> tuple[Vote, list[str]]:
    """The vote, and a notice for each budget that was reached."""
    assert settings.max_rules and settings.top_rules
    # A number that MDL leaves whole says nothing about the class.
    telling = [(column, f) for column, f in enumerate(features) if f.cuts or not f.is_number]
    items = [(column, code) for column, feature in telling for code in range(1, feature.n_levels + 1)]
    rank = partial(_rank, class_counts.tolist())
    mined, notices = _mine(blocks, items, Thresholds(settings, class_counts), settings.max_length, rank)
    needed, best_for_a_row = _over_blocks(blocks, find_needed, items, [rule[:2] for rule in mined]) > 0
    kept = np.flatnonzero(needed)
    if len(kept) > settings.max_rules:
        notices.append(
            f"{len(kept):,} rules survive pruning, and --max-rules is {settings.max_rules:,}. Kept are those "
            "that are the best correct rule of some row, then the strongest."
        )
        kept = np.sort(kept[np.argsort(~best_for_a_row[kept], kind="stable")[: settings.max_rules]])
    rules = []
    for rule in (mined[index] for index in kept):
        conditions = tuple(Condition(items[item][0], (items[item][1],)) for item in rule.itemset)
        rules.append(ClassRule(conditions, rule.label, math.sqrt(-rank(rule)[0])))
    vote = Vote(tuple(rules), len(class_counts), settings.top_rules, default=0)
    unmatched = vote.tally(blocks).n_unmatched
    default = max(range(len(class_counts)), key=lambda label: (unmatched[label], class_counts[label]))
    return replace(vote, default=default), notices


def _rank(class_counts: list[int], rule: CountedRule) -> tuple:
    """Strongest first. The square of confidence * cosine is one division of integers, so ties are exact."""
    squared = rule.n_both**4 / (rule.n_antecedent**3 * class_counts[rule.label])
    return -squared, -rule.n_both, len(rule.itemset), rule.itemset, rule.label


def _mine(
    blocks: Parts[BinnedBlock],
    items: list[_Item],
    thresholds: Thresholds,
    max_length: int,
    rank: Callable[[CountedRule], tuple],
) -> tuple[list[CountedRule], list[str]]:
    """The rules that meet the thresholds, strongest first. Each level is one pass."""
    rules: list[CountedRule] = []
    notices: list[str] = []
    labels = range(len(thresholds.least_both))
    candidates: list[_Candidate] = [(label, (item,)) for label in labels for item in range(len(items))]
    for length in range(1, max_length + 1):
        counts = _over_blocks(blocks, count_rules, items, candidates).T.tolist()
        frequent = [
            CountedRule(label, itemset, n_antecedent, n_both)
            for (label, itemset), (n_antecedent, n_both) in zip(candidates, counts, strict=True)
            if n_both >= thresholds.least_both[label]
        ]
        rules += [rule for rule in frequent if thresholds.met(rule.label, rule.n_antecedent, rule.n_both)]
        if length == max_length:
            break
        candidates, complete = _join(sorted(frequent, key=rank), items)
        if not complete and not notices:
            notices.append(
                f"There are over {MAX_CANDIDATES:,} candidates of {length + 1} conditions, so from there on "
                "only the strongest rules were extended. Raise --min-support or --min-cosine to search all."
            )
        if not candidates:
            break
    return sorted(rules, key=rank), notices


def _join(frequent: list[CountedRule], items: list[_Item]) -> tuple[list[_Candidate], bool]:
    """Apriori's join of itemsets that differ in their last item, and whether all fitted the budget."""
    endings: dict[_Candidate, list[int]] = defaultdict(list)
    n_pairs = 0
    for rule in frequent:
        siblings = endings[rule.label, rule.itemset[:-1]]
        n_pairs += len(siblings)
        if n_pairs > MAX_CANDIDATES:
            break
        siblings.append(rule.itemset[-1])
    candidates = [
        (label, (*prefix, first, second))
        for (label, prefix), last_items in endings.items()
        for first, second in combinations(sorted(last_items), 2)
        if items[first][0] != items[second][0]
    ]
    return candidates, n_pairs <= MAX_CANDIDATES


def _over_blocks(
    blocks: Parts[BinnedBlock], count: Callable[..., None], items: list[_Item], rules: Sequence[_Candidate]
) -> NDArray:
    """The sum over all rows of a kernel's two figures for each rule."""
    length = max((len(itemset) for _, itemset in rules), default=1)
    padded = [itemset + (-1,) * (length - len(itemset)) for _, itemset in rules]
    itemsets = np.array(padded, np.int32).reshape(len(rules), length)
    labels = np.array([label for label, _ in rules], np.int32)
    return blocks.total(partial(_over_block, count, items, itemsets, labels), add_up)[0]


def _over_block(
    count: Callable[..., None], items: list[_Item], itemsets: NDArray, labels: NDArray, block: BinnedBlock
) -> tuple[NDArray, ...]:
    total = np.zeros((2, len(labels)), np.int64)
    for piece in block.pieces(len(items) // 8):
        figures = np.zeros_like(total)
        count(bitsets_of(piece, items), itemsets, labels, figures)
        total += figures
    return (total,)
