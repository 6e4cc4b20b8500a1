"""Class weights move the thresholds: a row gets the class whose weight times probability is highest."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.blocks import BinnedBlock, add_up
from rulesift.classify.model import RuleClassifier
from rulesift.classify.settings import DecisionSettings
from rulesift.classify.voting import Vote
from rulesift.engine.parts import Parts
from rulesift.errors import InputError
from rulesift.reading.columns import listed

# A class is rare with under this share of an average class's rows, and overlooked with a recall under this.
_RARE, _OVERLOOKED = 1 / 3, 0.1
# Of thresholds whose F1 is within a standard error of the best, and within this share, the lowest is taken.
_F1_SLACK = 0.15
# A row's shortfall is the log of the weight that would make a class win it. It is counted in these steps.
_STEP, _N_STEPS = 0.01, 2_000


def asked_weights(
    settings: DecisionSettings, classes: tuple[str, ...], class_counts: NDArray
) -> tuple[float, ...] | None:
    """By --threshold or --class-weight. None leaves the choice to rulesift."""
    weights = np.ones(len(classes))
    if settings.threshold is not None:
        if len(classes) > 2:
            raise InputError(
                f"--threshold is for two classes, and there are {len(classes):,}. Use --class-weight CLASS=W."
            )
        # Of two equal classes it is the later, such as `yes`, `true` or 1.
        weights[int(class_counts[1] <= class_counts[0])] = (1 - settings.threshold) / settings.threshold
    elif not settings.class_weight:
        return None
    elif settings.weighing == "balanced":
        weights = class_counts.max() / np.maximum(class_counts, 1)
    for name, weight in settings.named_weights.items():
        weights[_find_class(name, classes)] = weight
    return tuple(weights.tolist())


def _find_class(name: str, classes: tuple[str, ...]) -> int:
    alike = [name] if name in classes else [each for each in classes if each.casefold() == name.casefold()]
    if len(alike) != 1:
        raise InputError(
            f"--class-weight names '{name}', but the classes are {listed(list(map(repr, classes)))}."
        )
    return classes.index(alike[0])


def weighted(vote: Vote, weights: tuple[float, ...] | None) -> Vote:
    """Equal weights are stored as none."""
    if vote.head_starts is None or weights is None:
        return vote
    default = int((np.log(weights) + vote.head_starts).round(9).argmax())
    return replace(vote, default=default, class_weights=weights if len(set(weights)) > 1 else None)


def deciding_as_asked(model: RuleClassifier, settings: DecisionSettings) -> RuleClassifier:
    settings.require_probabilities(model.settings.preset)
    weights = asked_weights(settings, model.classes, np.array(model.class_counts))
    return replace(model, vote=weighted(model.vote, weights))


def best_weights(vote: Vote, blocks: Parts[BinnedBlock], is_findable: NDArray) -> tuple[float, ...]:
    """For a rare or overlooked class that can be told from the rest, the weight of about the best F1."""
    (counts,) = blocks.total(partial(_count_shortfalls, vote), add_up)
    sizes, n_found = counts[:, 1].sum(axis=1), counts[:, 1, 0]
    is_helped = is_findable & ((sizes < _RARE * sizes.mean()) | (n_found < _OVERLOOKED * sizes))
    return tuple(
        _best_weight(*each) if helped else 1.0 for each, helped in zip(counts, is_helped, strict=True)
    )


def _count_shortfalls(vote: Vote, block: BinnedBlock) -> tuple[NDArray]:
    """[class, whether the row is of it, step]"""
    counts = np.zeros((vote.n_classes, 2 * _N_STEPS), np.int64)
    for codes, labels, copies in block.pieces(vote.cells_per_row):
        logs = np.log(vote.decide(codes).scores + 1e-300)
        steps = np.ceil(((logs.max(axis=0) - logs) / _STEP).round(6)).clip(max=_N_STEPS - 1).astype(int)
        for label, of_class in enumerate(counts):
            of_class += np.bincount(steps[label] + _N_STEPS * (labels == label), copies, 2 * _N_STEPS).astype(
                int
            )
    return (counts.reshape(-1, 2, _N_STEPS),)


def _best_weight(of_others: NDArray, of_own: NDArray) -> float:
    found, predicted = np.cumsum(of_own), np.cumsum(of_own + of_others)
    # A weight that gave the class every row would say nothing.
    f1 = np.where(predicted < predicted[-1], 2 * found / (found[-1] + predicted), 0)
    if not f1.any():
        return 1.0
    slack = min(np.sqrt((1 - f1.max()) / found[f1.argmax()]), _F1_SLACK)
    is_good = f1 >= (1 - slack) * f1.max()
    step = int(np.argmax(found * is_good))
    if step == 0:
        return 1.0
    # Halfway to the next rows, so that rounding the weight does not move it past any.
    following = step + int(np.argmax(predicted[step:] > predicted[step]))
    return float(f"{np.exp(_STEP * (step + following - 1) / 2):.3g}")
