"""Who, where and when, for each line or basket. The lines of one basket may disagree."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel
from rulesift.log.block_kernels import Int32s, Int64s
from rulesift.log.roles import DAY, HOUR, MONTH, ROLES
from rulesift.reading.values.cleaning import Coded, code_ids
from rulesift.reading.values.spelling import Spelling

DAY_SECONDS = 86_400
# The fields in which rows carry their roles. A moment is in seconds since 1970, by the clock on the wall.
FIELDS = {name: f"_{name}" for name, role in ROLES.items() if role.kind in ("id", "label")}
MOMENT = "_moment"
_LAST = "_last"
# In place of a label's code.
UNKNOWN, MIXED = -1, -2
_NEVER = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Visits:
    labels: dict[str, Coded]
    # The earliest and the latest moment, if the log has times.
    span: tuple[Int64s, Int64s] | None = None

    @classmethod
    def of(cls, rows: pa.Table) -> "Visits":
        """From the columns of lines, or from those that `as_columns` gave."""
        names = rows.column_names
        labels = {}
        for role, field in FIELDS.items():
            if field in names:
                labels[role] = _coded(role, rows[field].combine_chunks())
            if f"{field}_mixed" in names:
                labels[role].codes[rows[f"{field}_mixed"].to_numpy()] = MIXED
        if MOMENT not in names:
            return cls(labels)
        first = rows[MOMENT].fill_null(_NEVER).to_numpy()
        return cls(labels, (first, rows[_LAST].to_numpy() if _LAST in names else first))

    def as_columns(self) -> dict[str, pa.Array]:
        columns: dict[str, pa.Array] = {}
        for role, coded in self.labels.items():
            columns |= {FIELDS[role]: coded.values(), f"{FIELDS[role]}_mixed": pa.array(coded.codes == MIXED)}
        if self.span is not None:
            columns |= {MOMENT: pa.array(self.span[0]), _LAST: pa.array(self.span[1])}
        return columns

    def take(self, rows: NDArray | slice) -> "Visits":
        labels = {role: Coded(coded.codes[rows], coded.names) for role, coded in self.labels.items()}
        return Visits(labels, self.span and (self.span[0][rows], self.span[1][rows]))

    def by_basket(self, baskets: Int32s, n_baskets: int) -> "Visits":
        """Row i belongs to baskets[i], or to none where that is -1."""
        labels = {
            role: Coded(_agreed(baskets, coded.codes, n_baskets), coded.names)
            for role, coded in self.labels.items()
        }
        if self.span is None:
            return Visits(labels)
        return Visits(labels, _spans(baskets, np.array(self.span[0]), np.array(self.span[1]), n_baskets))

    @property
    def is_dated(self) -> NDArray[np.bool_]:
        assert self.span is not None
        return self.span[0] != _NEVER

    @property
    def has_clock(self) -> NDArray[np.bool_]:
        """A date alone is read as midnight."""
        assert self.span is not None
        return self.is_dated & ((self.span[0] % DAY_SECONDS != 0) | (self.span[1] % DAY_SECONDS != 0))

    def calendar(self) -> dict[str, pa.Array]:
        """The context's columns for each first moment."""
        assert self.span is not None
        days, seconds = np.divmod(self.span[0], DAY_SECONDS)
        months = days.astype("datetime64[D]").astype("datetime64[M]")
        return {
            MONTH: pa.array(months.astype(np.int32), mask=~self.is_dated),
            DAY: pa.array(days.astype(np.int32), mask=~self.is_dated),
            HOUR: pa.array((seconds // 3600).astype(np.int8), mask=~self.has_clock),
        }


def _coded(role: str, cells: pa.Array) -> Coded:
    """North and NORTH are one store. A customer's id may be a case-sensitive hash."""
    coded = code_ids(cells)
    if ROLES[role].kind == "id" or not pa.types.is_string(coded.names.type):
        return coded
    return coded.respelt(Spelling(padding=False).key(coded.names))


@kernel
def _agreed(baskets: Int32s, codes: Int32s, n_baskets: int) -> Int32s:
    agreed = np.full(n_baskets, UNKNOWN, np.int32)
    for row in range(len(baskets)):
        basket, code = baskets[row], codes[row]
        if basket >= 0 and code != UNKNOWN and agreed[basket] != code:
            agreed[basket] = code if agreed[basket] == UNKNOWN else MIXED
    return agreed


@kernel
def _spans(baskets: Int32s, firsts: Int64s, lasts: Int64s, n_baskets: int) -> tuple[Int64s, Int64s]:
    first, last = np.full(n_baskets, _NEVER), np.full(n_baskets, _NEVER)
    for row in range(len(baskets)):
        basket = baskets[row]
        if basket >= 0 and firsts[row] != _NEVER:
            first[basket] = firsts[row] if first[basket] == _NEVER else min(first[basket], firsts[row])
            last[basket] = max(last[basket], lasts[row])
    return first, last
