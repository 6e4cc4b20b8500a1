"""The strata in which like baskets are compared: a band of sizes, and each role that stratifies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.parts import Total
from rulesift.log.baskets import summed_by
from rulesift.log.block import Block
from rulesift.log.block_kernels import Int32s, Int64s
from rulesift.log.counter import bands_with_guests
from rulesift.log.roles import CUSTOMER, GROUP
from rulesift.stats.vote_kernels import Margins

_BAND = "band"
# For each kind of stratum and each two kinds, the baskets `n` of their values. At most stores times days.
Crosstabs = dict[tuple[str, ...], pa.Table]


@dataclass(frozen=True)
class Strata:
    """Those of a whole log, numbered in one run: the bands, and then each further kind in turn.

    An unknown value is a stratum too.
    """

    band_starts: Int64s
    # For each kind, the value of each of its strata.
    values: dict[str, pa.Array]
    margins: Margins

    @staticmethod
    def crosstabs(band_starts: Int64s, columns: Sequence[str]) -> Total[Block, Crosstabs]:
        """`columns` are those of the blocks' context that stratify."""
        return Total(partial(_crosstabs_of, band_starts, [_BAND, *columns]), _added)

    @classmethod
    def of(cls, band_starts: Int64s, n_bands: int, crosstabs: Crosstabs) -> "Strata":
        values = {
            kinds[0]: table[kinds[0]].combine_chunks().sort()
            for kinds, table in crosstabs.items()
            if len(kinds) == 1
        }
        values[_BAND] = pa.array(range(n_bands), pa.int64())
        starts = np.cumsum([0, *map(len, values.values())], dtype=np.int32)
        sizes, entries = np.zeros(starts[-1]), [np.zeros((3, 0), np.int64)]
        for table in crosstabs.values():
            *strata, counts = *_numbered(table, values).T, table["n"].to_numpy()
            if len(strata) == 1:
                sizes[strata[0]] = counts
            else:
                entries += [np.array([*strata, counts]), np.array([*strata[::-1], counts])]
        own, others, counts = np.hstack(entries)
        order = np.lexsort((others, own))
        keys = own * len(values) + np.searchsorted(starts, others, side="right") - 1
        bounds = np.searchsorted(keys[order], np.arange(starts[-1] * len(values) + 1)).astype(np.int32)
        shares = (counts / sizes[own])[order]
        # A group's factor is not shrunk, or an item that sells more there would seem more tied.
        n_unshrunk = 2 if GROUP in values else 1
        return cls(
            band_starts,
            values,
            Margins(starts, n_unshrunk, sizes, bounds, others[order].astype(np.int32), shares),
        )

    def __len__(self) -> int:
        return sum(map(len, self.values.values()))

    def numbers_of(self, kind: str) -> Int32s:
        """Those of the strata in values[kind]."""
        at = list(self.values).index(kind)
        return np.arange(*self.margins.starts[at : at + 2], dtype=np.int32)

    def look_up(self, block: Block) -> Block:
        """With a context of each basket's customer, and then the number of its stratum of each kind."""
        strata = _numbered(_values_in(self.band_starts, list(self.values), block), self.values)
        context = pa.table({CUSTOMER: block.voters(), **dict(zip(self.values, strata.T, strict=True))})
        return Block(block.items, block.offsets, block.codes, context)


def _values_in(band_starts: Int64s, kinds: list[str], block: Block) -> pa.Table:
    bands = bands_with_guests(block, band_starts)
    return pa.table({kind: bands if kind == _BAND else block.known(kind) for kind in kinds})


def _crosstabs_of(band_starts: Int64s, kinds: list[str], block: Block) -> Crosstabs:
    table = _values_in(band_starts, kinds, block).append_column("n", pa.array(np.ones(len(block), np.int64)))
    return {
        some: summed_by(list(some), table.select([*some, "n"]))
        for some in (*combinations(kinds, 1), *combinations(kinds, 2))
    }


def _added(one: Crosstabs, other: Crosstabs) -> Crosstabs:
    return {kinds: summed_by(list(kinds), table, other[kinds]) for kinds, table in one.items()}


def _numbered(table: pa.Table, values: dict[str, pa.Array]) -> Int32s:
    """A column for each kind that the table has."""
    firsts = np.cumsum([0, *map(len, values.values())])
    places = [
        first + pc.index_in(table[kind], value_set=each).to_numpy()
        for first, (kind, each) in zip(firsts, values.items(), strict=False)
        if kind in table.column_names
    ]
    return np.column_stack(places).astype(np.int32)
