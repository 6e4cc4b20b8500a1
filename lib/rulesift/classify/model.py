"""A trained classifier."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.blocks import row_slices
from rulesift.classify.rules import MISSING, UNSEEN, ClassRule, Condition
from rulesift.classify.settings import TrainSettings
from rulesift.classify.voting import Vote
from rulesift.reading.columns import listed

_SHORT_LIST = 4


@dataclass(frozen=True)
class RuleClassifier:
    """Rules over binned columns, and how they vote. Classes are named by the label's values as text."""

    label: str
    label_type: str
    classes: tuple[str, ...]
    features: tuple[BinnedFeature, ...]
    vote: Vote
    rule_ids: tuple[str, ...]
    settings: TrainSettings
    confusion: tuple[tuple[int, ...], ...]  # on the training rows: [true class][predicted class]
    left_out: dict[str, str]
    n_unlabelled: int = 0
    notices: tuple[str, ...] = ()

    @property
    def class_counts(self) -> list[int]:
        return [sum(row) for row in self.confusion]

    @property
    def training_accuracy(self) -> float:
        return sum(row[label] for label, row in enumerate(self.confusion)) / sum(self.class_counts)

    @property
    def default_class(self) -> str:
        return self.classes[self.vote.default]

    @property
    def decision_text(self) -> str | None:
        """How the class weights act, in a sentence, unless the likeliest class simply wins."""
        weights = self.vote.class_weights
        if weights is None:
            return None
        if len(weights) == 2:
            favoured, threshold = self.classes[int(np.argmax(weights))], min(weights) / sum(weights)
            return f"A row gets the class {favoured} where its probability is above {100 * threshold:.3g}%."
        named = [
            f"{name} by {weight:.3g}"
            for name, weight in zip(self.classes, weights, strict=True)
            if weight != 1
        ]
        return (
            f"Before the likeliest class is taken, these probabilities are multiplied: {listed(named, 10)}."
        )

    @property
    def used_columns(self) -> list[int]:
        return sorted({condition.column for rule in self.vote.rules for condition in rule.conditions})

    def encode(self, cells: dict[int, pa.ChunkedArray], n_rows: int) -> list[NDArray]:
        """The cells of the used columns as codes, in pieces small enough to vote on."""
        codes = np.zeros((len(self.features), n_rows), np.uint8)
        for column in self.used_columns:
            codes[column] = self.features[column].encode(cells[column])
        return [codes[:, rows] for rows in row_slices(n_rows, self.vote.cells_per_row)]

    def rule_text(self, rule: ClassRule) -> str:
        return f"{' AND '.join(map(self.condition_text, rule.conditions))} -> {self.classes[rule.label]}"

    def condition_text(self, condition: Condition) -> str:
        feature = self.features[condition.column]
        levels, accepts_unseen = condition.levels, UNSEEN in condition.codes
        if not levels and not accepts_unseen:
            return f"{feature.name} is missing"
        if len(levels) == feature.n_levels and (feature.is_number or accepts_unseen):
            text = f"{feature.name} is present"
        elif feature.is_number:
            text = _range_text(feature, levels)
        else:
            text = _category_text(feature, levels, accepts_unseen)
        return f"({text} or missing)" if MISSING in condition.codes else text

    def __str__(self) -> str:
        ranked = zip(self.rule_ids, self.vote.rules, strict=True)
        lines = [f"{name}: {self.rule_text(r)} ({r.n_both} of {r.n_antecedent})" for name, r in ranked]
        return "\n".join([*lines, f"default: {self.default_class}", *filter(None, [self.decision_text])])


def range_of_levels(feature: BinnedFeature, levels: list[int]) -> tuple[float | None, float | None]:
    """A run of levels holds the numbers above the first bound and up to the second."""
    edges = (None, *(feature.cuts or ()), None)
    return edges[levels[0] - 1], edges[levels[-1]]


def _range_text(feature: BinnedFeature, levels: list[int]) -> str:
    above, up_to = (
        cut if cut is None else repr(cut).removesuffix(".0") for cut in range_of_levels(feature, levels)
    )
    if up_to is None:
        return f"{feature.name} > {above}"
    return f"{feature.name} <= {up_to}" if above is None else f"{above} < {feature.name} <= {up_to}"


def _category_text(feature: BinnedFeature, levels: list[int], accepts_unseen: bool) -> str:
    """It names the categories inside, or the fewer outside. A bare `!=` holds for a new category."""
    name, inside = feature.name, [feature.categories[level - 1] for level in levels]
    outside = [each for each in feature.categories if each not in inside]
    is_in = f"= {inside[0]}" if len(inside) == 1 else f"in {{{', '.join(inside)}}}"
    is_not = f"!= {outside[0]}" if len(outside) == 1 else f"not in {{{', '.join(outside)}}}"
    if accepts_unseen:
        if len(outside) <= max(len(inside), _SHORT_LIST):
            return f"{name} {is_not}"
        return f"({name} {is_in} or rare)" if inside else f"{name} is rare"
    if len(inside) <= max(len(outside), _SHORT_LIST):
        return f"{name} {is_in}"
    return f"({name} is known and {is_not})" if outside else f"{name} is known"
