"""Whole baskets of a log, with the columns that may have a role, and what they show of each column.

The baskets are those whose keys hash lowest, so the sample does not depend on the order of the rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.block import hashed
from rulesift.log.block_kernels import Int64s
from rulesift.log.roles import STRAYS, RoleCounts
from rulesift.measures.counts import Floats
from rulesift.reading.values.cleaning import Coded, clean_text, code_ids, code_tuples
from rulesift.reading.values.dates import DAY_FIRST, MONTH_FIRST, Datetimes, parse_moments
from rulesift.reading.values.numbers import matches, parse_numbers, split_currency

SAMPLE_LINES = 5_000
_HASH = "_hash"
# What holds on this share of the evidence is taken to hold.
NEARLY_ALL = 0.95
# What people write as a date has a year, and does not pass for a number or a code.
_LIKE_A_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d[- ]\pL{3,}\.?,?[- ]\d\d|\pL{3} \d\d?,? \d{4}"
)
_DATES_TRIED = 100


@dataclass
class LineSampler:
    """Keeps SAMPLE_LINES lines as text. Two samplers' lines merge in any order."""

    keys: list[str]
    fields: list[str]
    lines: pa.Table | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        hashes = np.zeros(len(batch), np.uint64)
        for key in (batch[name] for name in self.keys):
            coded = None if pa.types.is_integer(key.type) and not key.null_count else Coded.of(key)
            own = hashed(key) if coded is None else np.append(hashed(coded.names), ~np.uint64(0))[coded.codes]
            hashes = hashes * np.uint64(31) + own
        most = (
            np.partition(hashes, SAMPLE_LINES)[SAMPLE_LINES] if len(batch) > SAMPLE_LINES else ~np.uint64(0)
        )
        if self.lines is not None and len(self.lines) == SAMPLE_LINES:
            most = min(most, np.uint64(self.lines[_HASH][-1].as_py()))
        if len(rows := np.flatnonzero(hashes <= most)):
            cells = {name: clean_text(batch[name].take(rows)) for name in self.fields}
            self.lines = merged_samples(self.lines, pa.table({_HASH: hashes[rows], **cells}))


def merged_samples(*samples: pa.Table | None) -> pa.Table | None:
    if not (present := [each for each in samples if each is not None]):
        return None
    lines = pa.concat_tables(present)
    return lines.take(
        pc.sort_indices(lines, [(name, "ascending") for name in lines.column_names])[:SAMPLE_LINES]
    )


class Spread(NamedTuple):
    """For each group of lines: how many they are, how many have a value, and how many values they have."""

    n_lines: Int64s
    n_known: Int64s
    n_values: Int64s

    @classmethod
    def of(cls, codes: NDArray, groups: NDArray) -> "Spread":
        n_lines, known = np.bincount(groups), groups[codes >= 0].astype(np.int64)
        pairs = np.unique(known << 32 | codes[codes >= 0])
        return cls(n_lines, *(np.bincount(each, minlength=len(n_lines)) for each in (known, pairs >> 32)))


@dataclass(frozen=True)
class Sample:
    # As text, by the columns' names.
    cells: pa.Table
    # Each line's basket and item, as numbers. Where each row is a basket, it has an item of its own.
    baskets: NDArray
    items: NDArray
    # Each column's decimal mark.
    marks: dict[str, str | None]
    time_format: str | None

    @classmethod
    def of(
        cls,
        cells: pa.Table,
        keys: list[str],
        item: str | None,
        marks: dict[str, str | None],
        time_format: str | None,
    ) -> "Sample":
        """Without an `item`, each row is a basket."""
        if item is None:
            return cls(cells, np.arange(len(cells)), np.arange(len(cells)), marks, time_format)
        baskets, _ = code_tuples([code_ids(cells[name].combine_chunks()) for name in keys])
        items = code_ids(cells[item].combine_chunks()).codes
        is_whole = (baskets >= 0) & (items >= 0)
        return cls(cells.filter(is_whole), baskets[is_whole], items[is_whole], marks, time_format)

    def split_by(self, *columns: NDArray) -> "Sample":
        """With a basket for each key and value of these."""
        return replace(
            self, baskets=np.unique([self.baskets, *columns], axis=1, return_inverse=True)[1].ravel()
        )

    def text(self, name: str) -> pa.Array:
        return clean_text(self.cells[name].combine_chunks())

    def codes(self, name: str) -> NDArray:
        """-1 for an empty cell."""
        return code_ids(self.cells[name].combine_chunks()).codes

    def amounts(self, name: str, *, may_have_words: bool) -> Floats | None:
        """NaN where it is unknown. None unless most cells are numbers, perhaps beside a sign such as $."""
        numbers, currencies = split_currency(self.text(name))
        # Numbers with the wrong decimal mark are amounts too, so that they stop the job.
        marked, unmarked = (parse_numbers(numbers, mark).values for mark in (self.marks[name], None))
        values = np.where(np.isnan(marked), unmarked, marked)
        values[np.isinf(values)] = np.nan
        if not may_have_words:
            values[matches(currencies, r"\pL$")] = np.nan
        return values if 2 * np.count_nonzero(~np.isnan(values)) >= max(len(numbers.drop_null()), 1) else None

    def holds_dates(self, name: str, *, least_number: float) -> bool:
        """Numbers count as dates only from `least_number` up."""
        cells = self.text(name).drop_null()
        cells = cells.take(np.arange(0, len(cells), len(cells) // _DATES_TRIED + 1))
        if not self.time_format or self.time_format in (DAY_FIRST, MONTH_FIRST):
            is_likely = matches(cells, _LIKE_A_DATE) | (parse_numbers(cells, ".").values >= least_number)
            if least_number and 2 * is_likely.sum() < len(cells):
                return False
        return 2 * int(np.count_nonzero(~np.isnat(self._moments_in(cells)))) >= len(cells)

    def moments(self, name: str) -> Datetimes:
        return self._moments_in(self.text(name))

    def varies_within_baskets(self, codes: NDArray) -> bool:
        return bool(len(codes)) and (Spread.of(codes, self.baskets).n_values > 1).mean() > STRAYS

    def is_fixed_by(self, groups: NDArray, codes: NDArray, least_groups: int) -> bool:
        """Whether each group has one value. Groups that have only the commonest value show nothing."""
        if not (codes >= 0).any():
            return False
        spread = Spread.of(codes, groups)
        if (spread.n_known[spread.n_lines > 0] > 0).mean() < 0.9:
            # Here an empty cell is a value too. Elsewhere, only an order's first line may be filled in.
            codes = codes + 1
            spread = Spread.of(codes, groups)
        is_unusual = (codes >= 0) & (codes != np.bincount(codes[codes >= 0]).argmax())
        telling = (spread.n_lines > 1) & (np.bincount(groups, is_unusual) > 0)
        return bool(telling.sum() >= least_groups and (spread.n_values[telling] == 1).mean() >= NEARLY_ALL)

    def role_counts(self, name: str) -> RoleCounts:
        codes = self.codes(name)
        spread = Spread.of(codes, self.baskets)
        n_known, n_mixed = (int(np.count_nonzero(spread.n_values > least)) for least in (0, 1))
        return RoleCounts(
            name, int(np.count_nonzero(spread.n_lines)), n_known, n_mixed, len(np.unique(codes[codes >= 0]))
        )

    def _moments_in(self, cells: pa.Array) -> Datetimes:
        """In the order of day and month that reads more of them."""
        formats = [self.time_format] if self.time_format else [DAY_FIRST, MONTH_FIRST]
        return min(
            (parse_moments(cells, each, None) for each in formats), key=lambda each: np.isnat(each).sum()
        )
