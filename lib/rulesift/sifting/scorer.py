"""The values of the measures that a set of rules carries."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql.types import DoubleType, StructType

from rulesift.measures.catalogue import built_in
from rulesift.measures.counts import COUNT_COLUMNS, Counts, Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.scoring import LOWER_IS_BETTER

# The formulas run fastest on arrays that stay in the processor's cache.
_CACHED_TABLES = 8_000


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
