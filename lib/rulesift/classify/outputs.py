"""From a table's cells to the columns of a prediction. Spark's tasks and `rulesift.serving` share this."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.model import RuleClassifier
from rulesift.classify.rules import softmax
from rulesift.classify.voting import Decisions
from rulesift.engine.batches import list_column
from rulesift.errors import InputError
from rulesift.reading.columns import listed, loosely
from rulesift.reading.values.numbers import require_numbers

# In `reasons`, in place of a rule's id: the score of a row that no rule matches.
BASE = "base"
_LABEL_TYPES = {
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
}


def probability_columns(model: RuleClassifier) -> list[str]:
    """Spark does not tell names apart by letter case, and table formats refuse some characters."""
    names: dict[str, str] = {}
    for each in model.classes:
        name = stem = "probability_" + re.sub(r"[\s,;{}()=.`]", "_", each)
        for number in count(2):
            if name.lower() not in names:
                break
            name = f"{stem}_{number}"
        names[name.lower()] = name
    return list(names.values())


def find_features(columns: Sequence[str], model: RuleClassifier, *, may_lack: bool = False) -> dict[int, str]:
    """The table's name for each feature that a rule tests. It is empty for one that the table lacks."""
    by_loose_name = {loosely(name): name for name in columns}
    # Two features that differ only in case or spaces cannot stand in for each other.
    loose_names = [loosely(feature.name) for feature in model.features]
    found = {}
    for at in model.used_columns:
        name, loose = model.features[at].name, loose_names[at]
        found[at] = (
            name if name in columns else by_loose_name.get(loose, "") if loose_names.count(loose) == 1 else ""
        )
    if (
        lacking := [repr(model.features[at].name) for at, name in found.items() if not name]
    ) and not may_lack:
        raise InputError(
            f"The model's rules test the {'columns' if len(lacking) > 1 else 'column'} {listed(lacking)}, "
            "which the table lacks. Add what is missing, or train again with --ignore. "
            f"The table has: {listed(columns)}."
        )
    return found


def as_feature(feature: BinnedFeature, cells: pa.Array) -> pa.ChunkedArray:
    """Numbers or text, as the feature has them."""
    if feature.is_number:
        way_out = "The model was trained on numbers there: correct the cell, or leave it empty."
        is_text = pa.types.is_string(cells.type)
        cells = (
            pa.array(require_numbers(cells, None, feature.name, way_out))
            if is_text
            else cells.cast(pa.float64(), safe=False)
        )
    return pa.chunked_array([cells])


def outputs_of(model: RuleClassifier, cells: Mapping[int, pa.Array], n_rows: int) -> pa.Table:
    """`cells` has those of each feature that a rule tests. A decimal or a time is predicted as text."""
    typed = {at: as_feature(model.features[at], own) for at, own in cells.items()}
    return pa.concat_tables(
        _outputs_of_piece(model, codes) for codes in model.encode(typed, n_rows)
    ).combine_chunks()


def label_type_of(model: RuleClassifier) -> pa.DataType:
    return _LABEL_TYPES.get(model.label_type, pa.string())


def _outputs_of_piece(model: RuleClassifier, codes: NDArray) -> pa.Table:
    decisions, ids = model.vote.decide(codes), pa.array([*model.rule_ids, BASE], pa.string())
    (starts, rules), n_rows = model.vote.voters(decisions), codes.shape[1]
    rows = np.arange(n_rows).repeat(np.diff(starts))
    is_for = model.vote.packed.labels[rules] == decisions.labels[rows]
    n_for = np.bincount(rows, is_for, n_rows).astype(np.int64)
    base, parts = _parts(model, decisions, rows, rules, is_for)
    reasons = [
        ids.take(np.insert(rules, starts[:-1], len(ids) - 1)),
        pa.array(np.insert(parts, starts[:-1], base)),
    ]
    columns = {
        "prediction": pa.array(model.classes, pa.string()).cast(label_type_of(model)).take(decisions.labels),
        "score": decisions.scores[decisions.labels, np.arange(n_rows)],
        "rule_ids": list_column(np.append(0, np.cumsum(n_for)), ids.take(rules[is_for])),
        "by_default": n_for == 0,
        **dict(zip(probability_columns(model), decisions.probabilities(), strict=True)),
        "reasons": list_column(
            starts + np.arange(n_rows + 1), pa.StructArray.from_arrays(reasons, ["rule_id", "part"])
        ),
    }
    return pa.table(columns)


def _parts(
    model: RuleClassifier, decisions: Decisions, rows: NDArray, rules: NDArray, is_for: NDArray
) -> tuple[NDArray, NDArray]:
    """Each row's score without rules, and what each of its votes adds.

    The change in the winner's log odds is shared out among the votes, and then scaled to the change in its
    probability. In the paper's vote, the score is the mean strength of the winner's rules alone.
    """
    vote, winners, n_rows = model.vote, decisions.labels, len(decisions.labels)
    labels, strengths = vote.packed.labels[rules], vote.packed.strengths[rules]
    if vote.head_starts is None:
        return np.zeros(n_rows), is_for * strengths / np.maximum(np.bincount(rows, is_for, n_rows), 1)[rows]
    sums = np.bincount(labels * n_rows + rows, strengths, vote.n_classes * n_rows).reshape(
        vote.n_classes, n_rows
    )
    odds = softmax(np.array(vote.head_starts)[:, None])
    is_rival = np.arange(vote.n_classes)[:, None] != winners
    before, added = (odds * is_rival).sum(axis=0), odds * np.expm1(sums.clip(max=300)) * is_rival
    # What the rivals' votes take from the log odds, shared by what each adds to the rivals' odds.
    lost = np.log1p(added.sum(axis=0) / np.maximum(before, 1e-300))
    against = (
        (lost * added / np.maximum(added.sum(axis=0), 1e-300))[labels, rows] * strengths / sums[labels, rows]
    )
    base, score = odds[winners, 0], decisions.scores[winners, np.arange(n_rows)]
    moved = sums[winners, np.arange(n_rows)] - lost
    slopes = np.divide(score - base, moved, out=base * (1 - base), where=np.abs(moved) > 1e-9)
    return base, np.where(is_for, strengths, -against) * slopes[rows]
