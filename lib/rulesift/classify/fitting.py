"""The one trainer. Whether the rows are one block in memory or many on a cluster, the model is the same."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.binning import fit_bins
from rulesift.classify.blocks import RawRows
from rulesift.classify.features import Layout, encode_rows
from rulesift.classify.model import RuleClassifier
from rulesift.classify.paper import paper_vote
from rulesift.classify.refined import refined_vote
from rulesift.classify.settings import TrainSettings


def fit(
    rows: RawRows, layout: Layout, settings: TrainSettings, set_aside: dict[str, str] | None = None
) -> RuleClassifier:
    """`set_aside` names columns that are already left out, with the reasons."""
    settings = settings.resolved(len(layout.classes))
    class_counts = rows.class_counts
    features, left_out, notices = fit_bins(rows, layout, settings)
    with rows.binned(partial(encode_rows, features, layout.positions(features))) as blocks:
        if settings.preset == "paper":
            vote, budget_notices = paper_vote(blocks, features, class_counts, settings)
            notices += tuple(budget_notices)
        else:
            vote = refined_vote(blocks, features, class_counts, settings)
        tally = vote.tally(blocks)
    counts = zip(vote.rules, tally.n_antecedent.tolist(), tally.n_both.tolist(), strict=True)
    counted = tuple(replace(rule, n_antecedent=n, n_both=both) for rule, n, both in counts)
    return RuleClassifier(
        layout.label,
        layout.label_type,
        layout.classes,
        features,
        replace(vote, rules=counted),
        tuple(f"R{rank}" for rank in range(1, len(counted) + 1)),
        settings,
        tuple(map(tuple, tally.confusion.tolist())),
        (set_aside or {}) | left_out,
        notices=notices,
    )


def classify_rows(model: RuleClassifier, layout: Layout, rows: pa.Table) -> NDArray:
    """The predicted class index of each raw row."""
    cells = dict(enumerate(rows.column(position) for position in layout.positions(model.features)))
    return np.concatenate([model.vote.decide(codes).labels for codes in model.encode(cells, rows.num_rows)])
