"""The one full order of rules: by merit, then the larger n_both, the shorter rule and the lesser rule_id."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.measures.counts import COUNT_COLUMNS, Floats

Rows = NDArray[np.int64]
RULE_COLUMNS = ["rule_id", "antecedent", "consequent"]


def lengths(rules: pa.Table) -> NDArray[np.int32]:
    return pc.add(
        pc.list_value_length(rules["antecedent"]), pc.list_value_length(rules["consequent"])
    ).to_numpy()


def ordered(merit: Floats) -> Floats:
    """Comparable merits, in which an undefined one comes last."""
    return np.fmax(merit, -np.inf)


def in_tie_order(rules: pa.Table) -> pa.Table:
    keys = pa.table({"n_both": rules["n_both"], "length": lengths(rules), "rule_id": rules["rule_id"]})
    order = [("n_both", "descending"), ("length", "ascending"), ("rule_id", "ascending")]
    return rules.take(pc.sort_indices(keys, order))


def best(merit: Floats, k: int) -> Rows:
    """The k best rows, best first, of rules that stand in tie order."""
    merit = ordered(merit)
    rows = np.flatnonzero(merit >= _kth_largest(merit, k))
    return rows[np.argsort(-merit[rows], kind="stable")[:k]]


def contenders(merits: Floats, sizes: list[int], n_both: Floats) -> NDArray[np.bool_]:
    """The columns that may be among the sizes[i] best by some merits[i], before ties are settled."""
    contending = np.zeros(len(n_both), bool)
    for merit, k in zip(ordered(merits), sizes, strict=True):
        least = _kth_largest(merit, k)
        better, tied = np.flatnonzero(merit > least), np.flatnonzero(merit == least)
        contending[better] = True
        contending[tied[n_both[tied] >= _kth_largest(n_both[tied], k - len(better))]] = True
    return contending


def comes_after(rules: pa.Table, merit: Floats, mark: pa.Table, mark_merit: float) -> NDArray[np.bool_]:
    """Which rules rank below the one rule in `mark`."""
    after = pc.greater(rules["rule_id"], mark["rule_id"][0]).to_numpy()
    keys: list[tuple[Any, Any]] = [
        (lengths(rules), lengths(mark)[0]),
        (-rules["n_both"].to_numpy(), -mark["n_both"][0].as_py()),
        (-ordered(merit), -np.fmax(mark_merit, -np.inf)),
    ]
    for key, marked in keys:
        after = (key > marked) | ((key == marked) & after)
    return after


def rule_fields(rules: pa.Table, *more: str) -> list[tuple]:
    """For each row, the fields of a `Rule`, and then the columns named."""
    columns = [rules[name].to_pylist() for name in (*RULE_COLUMNS, *COUNT_COLUMNS, *more)]
    return [(rule_id, tuple(x), tuple(y), *rest) for rule_id, x, y, *rest in zip(*columns, strict=True)]


def _kth_largest(values: Floats, k: int) -> float:
    return np.partition(values, -k)[-k] if len(values) >= k else -np.inf
