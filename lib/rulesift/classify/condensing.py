"""From the draft's lesson to a short list of rules that votes nearly as the draft does."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.drafting import SHARPNESS, Lesson, class_shares, start_covering
from rulesift.classify.features import Feature
from rulesift.classify.growth import Style, grow_rules, scratch_for
from rulesift.classify.matching import find_matches
from rulesift.classify.rules import Rule, blank_rules, pack, unpack
from rulesift.classify.settings import TrainSettings
from rulesift.classify.weighing import Weighing

# A shorter list is taken while it gives up no more than this share of what the full budget explains.
TOLERANCE = 0.002
# A condition goes if the rule matches no more than this many times the rows without it.
_IDLE_CONDITION = 1.01


def condense(
    lesson: Lesson,
    features: tuple[Feature, ...],
    settings: TrainSettings,
    admit: Callable[[list[Rule]], list[Rule]],
    random: np.random.Generator,
) -> tuple[list[Rule], NDArray]:
    """Rules that `admit` lets through, within the budget, and each class's head start."""
    assert settings.max_rules and settings.top_rules
    covering = start_covering(lesson, features, random)
    grown = blank_rules(max(2 * settings.max_rules, 100), settings.max_length)
    style = Style(0.6, 1.0, math.ceil(2 * math.sqrt(len(features))), 1.0, 2.0, 1.0)
    grow_rules(covering, style, scratch_for(covering), grown)
    candidates = admit(_without_idle_conditions(unpack(grown), lesson.codes))

    weighing = Weighing(lesson, candidates, np.log(class_shares(lesson)))
    weighing.fit(sweeps=3)
    while (n_rules := np.count_nonzero(weighing.strengths)) > settings.max_rules:
        weighing.keep_most_useful(max(settings.max_rules, int(0.75 * n_rules)))
        weighing.fit(sweeps=3)
    rules, head_starts = _shorten(Weighing(lesson, *weighing.result()), lesson, settings.top_rules)
    return [replace(rule, strength=rule.strength / SHARPNESS) for rule in rules], head_starts / SHARPNESS


def _shorten(weighing: Weighing, lesson: Lesson, top_rules: int) -> tuple[list[Rule], NDArray]:
    """Fit the strengths to the vote of the best matches, then drop rules while that costs little."""

    def refit(times: int) -> float:
        for _ in range(times):
            weighing.limit_votes(top_rules)
            weighing.fit(sweeps=2)
        weighing.limit_votes(top_rules)
        return weighing.loss()

    shares = class_shares(lesson)
    without_rules = -float((shares * np.log(shares)).sum() * lesson.weights.sum())
    full = refit(4)
    best = weighing.result()
    while len(best[0]) > 1:
        weighing.keep_most_useful(int(0.85 * len(best[0])))
        if refit(2) > full + TOLERANCE * (without_rules - full):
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
