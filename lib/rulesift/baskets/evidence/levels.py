"""Where a basket stands: in a band of sizes, a store and a month. Each of those is a *level*."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.block import CUSTOMER, PERIOD, STORE, Block
from rulesift.baskets.block_kernels import Int32s, Int64s
from rulesift.baskets.counter import BasketCounter, bands_of
from rulesift.measures.tails import Floats

_BAND = "band"
_KINDS = {_BAND: pa.int64(), STORE: pa.string(), PERIOD: pa.int32()}
# The columns of a context in which the levels have been looked up.
LEVEL_COLUMNS = [f"{name} level" for name in _KINDS]


@dataclass(frozen=True)
class Levels:
    """The levels of a whole log, numbered in one run: the bands, then the stores, then the months.

    An unknown store or month is a level too. Guests have bands of their own, since they are often
    another channel.
    """

    band_starts: Int64s
    values: dict[str, pa.Array]
    # Each combination of three levels that occurs, and its number of baskets. Never more than the baskets.
    cells: Int32s
    cell_sizes: Floats

    @classmethod
    def of(cls, counter: BasketCounter) -> "Levels":
        cells = counter.total(partial(_cells_in, counter.band_starts), _added)
        cells = cells.sort_by([(name, "ascending") for name in _KINDS])
        values = {name: pc.unique(cells[name]).sort() for name in _KINDS}
        return cls(counter.band_starts, values, _numbered(cells, values), np.array(cells["n"], np.float64))

    def __len__(self) -> int:
        return sum(map(len, self.values.values()))

    def numbers_of(self, kind: str) -> Int64s:
        """Those of the levels in values[kind]."""
        earlier = list(self.values)[: list(self.values).index(kind)]
        return sum(len(self.values[each]) for each in earlier) + np.arange(len(self.values[kind]))

    def look_up(self, block: Block) -> Block:
        """With a context of LEVEL_COLUMNS and the customers."""
        levels = _numbered(_standing(self.band_starts, block), self.values)
        context = pa.table({**dict(zip(LEVEL_COLUMNS, levels.T, strict=True)), CUSTOMER: block.voters()})
        return Block(block.items, block.offsets, block.codes, context)


def _standing(band_starts: Int64s, block: Block) -> pa.Table:
    known = {name: block.known(name) for name in (CUSTOMER, STORE, PERIOD)}
    bands = bands_of(block, band_starts)
    if (customers := known.pop(CUSTOMER)) is not None:
        bands += len(band_starts) * np.asarray(customers.is_null())
    columns = {
        name: pa.nulls(len(block), _KINDS[name]) if each is None else each for name, each in known.items()
    }
    return pa.table({_BAND: bands, **columns})


def _cells_in(band_starts: Int64s, block: Block) -> pa.Table:
    return _added(_standing(band_starts, block).append_column("n", pa.array(np.ones(len(block), np.int64))))


def _added(*tables: pa.Table) -> pa.Table:
    sums = pa.concat_tables(tables).group_by(list(_KINDS), use_threads=False).aggregate([("n", "sum")])
    return sums.select([*_KINDS, "n_sum"]).rename_columns([*_KINDS, "n"])


def _numbered(standing: pa.Table, values: dict[str, pa.Array]) -> Int32s:
    firsts = np.cumsum([0, *map(len, values.values())])
    places = [pc.index_in(standing[name], value_set=each).to_numpy() for name, each in values.items()]
    return (np.column_stack(places) + firsts[:-1]).astype(np.int32)
