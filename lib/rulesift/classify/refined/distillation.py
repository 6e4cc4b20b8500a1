"""Distillation: a short list of rules is fitted to the transfer set, to vote nearly as the teacher does."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.refined.growth import Boldness, grow_rules, scratch_for
from rulesift.classify.refined.teacher import SHARPNESS, TargetRows, class_shares, start_boosting
from rulesift.classify.refined.weighing import Weighing
from rulesift.classify.rules import Rule, blank_rules, find_matches, pack, unpack
from rulesift.classify.settings import TrainSettings

# A shorter list is taken while it gives up no more than this share of what the full budget explains.
_TOLERANCE = 0.002
# A condition goes if the rule matches no more than this many times the rows without it.
_IDLE_CONDITION = 1.01


def distil(
    transfer: TargetRows,
    features: tuple[BinnedFeature, ...],
    settings: TrainSettings,
    admit: Callable[[list[Rule]], list[Rule]],
    random: np.random.Generator,
) -> tuple[list[Rule], NDArray]:
    """Rules that `admit` lets through, within the budget, and each class's head start."""
    assert settings.max_rules and settings.top_rules
    boosting = start_boosting(transfer, features, random)
    grown = blank_rules(max(2 * settings.max_rules, 100), settings.max_length)
    n_columns = math.ceil(2 * math.sqrt(len(features)))
    boldness = Boldness(shrinkage=0.6, row_share=1.0, n_columns=n_columns, cut_share=1.0, ridge=2.0, toll=1.0)
    grow_rules(boosting, boldness, scratch_for(boosting), grown)
    candidates = admit(_without_idle_conditions(unpack(grown), transfer.codes))

    weighing = Weighing(transfer, candidates, np.log(class_shares(transfer)))
    weighing.fit(sweeps=3)
    while (n_rules := np.count_nonzero(weighing.strengths)) > settings.max_rules:
        weighing.keep_most_useful(max(settings.max_rules, int(0.75 * n_rules)))
        weighing.fit(sweeps=3)
    rules, head_starts = _shorten(Weighing(transfer, *weighing.result()), transfer, settings.top_rules)
    return [replace(rule, strength=rule.strength / SHARPNESS) for rule in rules], head_starts / SHARPNESS


def _shorten(weighing: Weighing, transfer: TargetRows, top_rules: int) -> tuple[list[Rule], NDArray]:
    """Fit the strengths to the vote of the best matches, then drop rules while that costs little."""

    def refit(times: int) -> float:
        for _ in range(times):
            weighing.limit_votes(top_rules)
            weighing.fit(sweeps=2)
        weighing.limit_votes(top_rules)
        return weighing.loss()

    shares = class_shares(transfer)
    without_rules = -float((shares * np.log(shares)).sum() * transfer.weights.sum())
    full = refit(4)
    best = weighing.result()
    while len(best[0]) > 1:
        weighing.keep_most_useful(int(0.85 * len(best[0])))
        if refit(2) > full + _TOLERANCE * (without_rules - full):
            break
        best = weighing.result()
    return best


def _without_idle_conditions(rules: list[Rule], codes: NDArray) -> list[Rule]:
    """A later condition can make an earlier one needless."""
    shortened = []
    for rule in rules:
        while len(rule.conditions) > 1:
            parts = [rule.conditions[:i] + rule.conditions[i + 1 :] for i in range(len(rule.conditions))]
            shorter = [replace(rule, conditions=conditions) for conditions in parts]
            size, *sizes = np.diff(find_matches(codes, pack([rule, *shorter])).starts)
            if min(sizes) > _IDLE_CONDITION * size:
                break
            rule = shorter[int(np.argmin(sizes))]
        shortened.append(rule)
    return unpack(pack(shortened))
