"""Rules' merits by their measures, and the one full order of rules.

Equal merits are settled by the larger n_both, the shorter rule and the lesser rule_id."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql.types import DoubleType, StructType

from rulesift.log.block_kernels import Int64s
from rulesift.measures.catalogue import built_in
from rulesift.measures.counts import COUNT_COLUMNS, Counts, Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.scoring import LOWER_IS_BETTER

# The formulas run fastest on arrays that stay in the processor's cache.
_CACHED_TABLES = 8_000
RULE_KEYS = ["rule_id", "antecedent", "consequent"]


@dataclass(frozen=True)
class Scorer:
    """Gives each measure's merit: its value, negated where lower is better.

    A measure of the four counts alone is computed again, once for each distinct table, which is several
    times faster than reading its column. The others are read, and then count as part of the table.
    """

    # For each column, -1 where lower is better and otherwise 1.
    signs: dict[str, int]
    stored: list[str]

    @classmethod
    def of(cls, schema: StructType) -> "Scorer":
        signs, stored, seen = {}, [], set()
        for field in schema:
            measure = built_in(field.name)
            if LOWER_IS_BETTER in field.metadata:
                signs[field.name] = -1 if field.metadata[LOWER_IS_BETTER] else 1
                stored.append(field.name)
            elif measure and measure.name not in seen and isinstance(field.dataType, DoubleType):
                seen.add(measure.name)
                signs[field.name] = -1 if measure.lower_is_better else 1
                if measure.needs != "counts":
                    stored.append(field.name)
        return cls(signs, stored)

    @property
    def names(self) -> list[str]:
        return list(self.signs)

    @property
    def inputs(self) -> list[str]:
        return [*COUNT_COLUMNS, *self.stored]

    def tables(self, rules: pa.Table) -> tuple[Floats, NDArray[np.int32]]:
        """The distinct rows of `inputs`, and each rule's place among them."""
        columns = [rules[name].to_numpy() for name in self.inputs]
        return distinct_rows(np.stack(columns, axis=1, dtype=np.float64))

    def merits(self, tables: Floats) -> Floats:
        """One row per measure and one column per table. NaN where a measure is undefined."""
        measures = [None if name in self.stored else built_in(name) for name in self.signs]
        merits = np.empty((len(measures), len(tables)))
        for start in range(0, len(tables), _CACHED_TABLES):
            some = tables[start : start + _CACHED_TABLES].T
            counts = Counts(some[0], some[1], some[2], some[3])
            for row, measure, (name, sign) in zip(merits, measures, self.signs.items(), strict=True):
                values = measure(counts) if measure else some[self.inputs.index(name)]
                np.multiply(values, sign, out=row[start : start + _CACHED_TABLES])
        return merits

    def rule_merits(self, rules: pa.Table) -> Floats:
        tables, places = self.tables(rules)
        return self.merits(tables).take(places, axis=1)

    def value(self, name: str, merit: float) -> float | None:
        return None if np.isnan(merit) else float(merit) * self.signs[name]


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


def best(merit: Floats, k: int) -> Int64s:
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


def _kth_largest(values: Floats, k: int) -> float:
    return np.partition(values, -k)[-k] if len(values) >= k else -np.inf
