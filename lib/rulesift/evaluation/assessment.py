"""How a classifier does on some rows, as counts that add up over blocks and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse, special

from rulesift.classify.bins import RowLayout, encode_rows
from rulesift.classify.blocks import BinnedBlock, RawRows, merge_blocks
from rulesift.classify.model import RuleClassifier
from rulesift.classify.voting import Vote
from rulesift.evaluation.figures import class_figures, figures_of_totals, ranking_figures, totals_of

# Probabilities are counted by their log odds, in steps of 0.01 from -20 to 20.
_STEP, _N_STEPS = 0.01, 4_001


@dataclass(frozen=True)
class Assessment:
    confusion: NDArray
    # A row for each class, which counts rows by its probability: first those of other classes, then its own.
    by_probability: sparse.csr_matrix
    # For each length of the list of rules: the rows right, true and predicted of each class.
    by_length: dict[int, NDArray]

    def __add__(self, other: "Assessment") -> "Assessment":
        by_length = {
            n: totals + other.by_length[n] for n, totals in self.by_length.items() if n in other.by_length
        }
        return Assessment(
            self.confusion + other.confusion, self.by_probability + other.by_probability, by_length
        )

    def metrics(self, classes: Sequence[str], class_counts: Sequence[int]) -> dict[str, Any]:
        probabilities = special.expit(_STEP * (np.arange(_N_STEPS) - _N_STEPS // 2))
        rankings = (
            ranking_figures(row.toarray().reshape(2, -1), probabilities) for row in self.by_probability
        )
        return {
            "majority_accuracy": max(class_counts) / sum(class_counts),
            "classes": [
                figures | {"rows": n_rows} | ranking
                for figures, n_rows, ranking in zip(
                    class_figures(self.confusion, classes), class_counts, rankings, strict=True
                )
            ],
            "confusion": self.confusion.tolist(),
            "lengths": [
                {"max_rules": n, **figures_of_totals(*totals)} for n, totals in sorted(self.by_length.items())
            ],
        }


def assess(model: RuleClassifier, by_length: dict[int, Vote], layout: RowLayout, rows: RawRows) -> Assessment:
    return rows.summarise(partial(_assess_rows, model, by_length, layout), partial(reduce, add))


def _assess_rows(
    model: RuleClassifier, by_length: dict[int, Vote], layout: RowLayout, rows: pa.Table
) -> Assessment:
    block = merge_blocks([encode_rows(model.features, layout.positions(model.features), rows)])
    cells_per_row = max(vote.cells_per_row for vote in [model.vote, *by_length.values()])
    return reduce(add, (_assess_piece(model.vote, by_length, piece) for piece in block.pieces(cells_per_row)))


def _assess_piece(vote: Vote, by_length: dict[int, Vote], piece: BinnedBlock) -> Assessment:
    n, decisions = vote.n_classes, vote.decide(piece.codes)
    log_odds = special.logit(decisions.probabilities().clip(1e-12, 1 - 1e-12))
    steps = (np.rint(log_odds / _STEP).astype(int) + _N_STEPS // 2).clip(0, _N_STEPS - 1)
    classes = np.arange(n)[:, None]
    places = classes.repeat(len(piece.labels)), (steps + _N_STEPS * (classes == piece.labels)).ravel()
    return Assessment(
        piece.confusion(decisions.labels, n),
        sparse.csr_matrix((np.tile(piece.copies, n), places), (n, 2 * _N_STEPS)),
        {
            length: totals_of(piece.confusion(each.decide(piece.codes).labels, n))
            for length, each in by_length.items()
        },
    )
