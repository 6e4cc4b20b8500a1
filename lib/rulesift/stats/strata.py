"""The strata in which like baskets are compared: a band of sizes, and each role that stratifies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.log.baskets import summed_by
from rulesift.log.block import Block
from rulesift.log.block_kernels import Int32s, Int64s
from rulesift.log.counter import BasketCounter, bands_of
from rulesift.log.roles import CUSTOMER
from rulesift.measures.counts import Floats

_BAND = "band"


@dataclass(frozen=True)
class Strata:
    """Those of a whole log, numbered in one run: the bands, and then each further kind in turn.

    An unknown value is a stratum too. Guests have bands of their own, since they are often another channel.
    """

    band_starts: Int64s
    # For each kind, the value of each of its strata.
    values: dict[str, pa.Array]
    # Each combination of strata that occurs, and its number of baskets. Never more than the baskets.
    cells: Int32s
    cell_sizes: Floats

    @classmethod
    def of(cls, counter: BasketCounter, columns: Sequence[str]) -> "Strata":
        """`columns` are those of the blocks' context that stratify."""
        kinds = [_BAND, *columns]
        cells = counter.blocks.total(
            partial(_cells_in, counter.band_starts, kinds), partial(summed_by, kinds)
        )
        cells = cells.sort_by([(kind, "ascending") for kind in kinds])
        values = {kind: pc.unique(cells[kind]).sort() for kind in kinds}
        return cls(counter.band_starts, values, _numbered(cells, values), np.array(cells["n"], np.float64))

    def __len__(self) -> int:
        return sum(map(len, self.values.values()))

    def numbers_of(self, kind: str) -> Int32s:
        """Those of the strata in values[kind]."""
        earlier = list(self.values)[: list(self.values).index(kind)]
        first = sum(len(self.values[each]) for each in earlier)
        return np.arange(first, first + len(self.values[kind]), dtype=np.int32)

    def look_up(self, block: Block) -> Block:
        """With a context of each basket's customer, and then the number of its stratum of each kind."""
        strata = _numbered(_values_in(self.band_starts, list(self.values), block), self.values)
        context = pa.table({CUSTOMER: block.voters(), **dict(zip(self.values, strata.T, strict=True))})
        return Block(block.items, block.offsets, block.codes, context)


def _values_in(band_starts: Int64s, kinds: list[str], block: Block) -> pa.Table:
    bands = bands_of(block, band_starts)
    if (customers := block.known(CUSTOMER)) is not None:
        bands += len(band_starts) * np.asarray(customers.is_null())
    return pa.table({kind: bands if kind == _BAND else block.known(kind) for kind in kinds})


def _cells_in(band_starts: Int64s, kinds: list[str], block: Block) -> pa.Table:
    ones = pa.array(np.ones(len(block), np.int64))
    return summed_by(kinds, _values_in(band_starts, kinds, block).append_column("n", ones))


def _numbered(table: pa.Table, values: dict[str, pa.Array]) -> Int32s:
    firsts = np.cumsum([0, *map(len, values.values())])
    places = [pc.index_in(table[kind], value_set=each).to_numpy() for kind, each in values.items()]
    return (np.column_stack(places) + firsts[:-1]).astype(np.int32)
