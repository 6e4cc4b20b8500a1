"""Customers' baskets in the order of their visits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from rulesift.engine import sizing
from rulesift.engine.batches import Batches
from rulesift.engine.parts import Parts
from rulesift.engine.transfer import VALUE_SCHEMA, value_batch, values_in
from rulesift.log.block import ADDRESSED_SCHEMA, ITEM_COLUMNS, Block, addressed, blocks_in, hashed, joined
from rulesift.log.block_kernels import Int64s, recode
from rulesift.log.roles import CUSTOMER, DAY, MONTH, WHEN, WHO
from rulesift.measures.counts import Floats
from rulesift.reading.baskets import KeyedBaskets
from rulesift.recommending.learned.inputs import Matrix
from rulesift.recommending.learned.weighted import WeightedRules

# Settings are tried on this many customers' last so many baskets.
_TRIED_CUSTOMERS, _TRIED_TRIPS = 3_000, 150
# A basket of this size counts as one, whatever the power.
_USUAL_SIZE = 10


@dataclass(frozen=True)
class Trips:
    """Customer i has the rows bounds[i] to bounds[i + 1] of `baskets`, the oldest first."""

    ids: pa.Array
    bounds: Int64s
    baskets: Matrix
    # With the items that the recommender does not know.
    sizes: NDArray
    # Of each customer's items, so that a sample does not depend on ids or blocks.
    hashes: NDArray[np.uint64]

    @classmethod
    def of(cls, rules: WeightedRules, block: Block) -> "Trips":
        """The block holds all of its customers' baskets. Guests' are left out."""
        ids, moments = (
            next((each for each in map(block.known, names) if each is not None), None)
            for names in ((WHO, CUSTOMER), (WHEN, DAY, MONTH))
        )
        assert ids is not None
        coded, contents = (
            ids.dictionary_encode(),
            np.add.reduceat(hashed(block.items)[block.codes], block.offsets[:-1]),
        )
        owners, times = (
            np.asarray(coded.indices.fill_null(-1)),
            np.zeros(len(block)) if moments is None else moments.fill_null(0),
        )
        order = np.lexsort((contents, times, owners))[ids.null_count :]
        spelt = pc.index_in(rules.matcher(block.items), value_set=rules.names).fill_null(-1)
        lists = recode(block.offsets, block.codes, np.array(spelt, np.int32), len(rules.names))
        bounds = np.searchsorted(owners[order], np.arange(len(coded.dictionary) + 1))
        hashes = hashed(pa.array(np.diff(np.append(np.uint64(0), np.cumsum(contents[order]))[bounds])))
        return cls(coded.dictionary, bounds, rules.inputs.matrix(*lists)[order], block.sizes[order], hashes)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def n_trips(self) -> Int64s:
        return np.diff(self.bounds)

    def counts(self, decay: float = 1, size_power: float = 0) -> tuple[Matrix, Floats]:
        """Each customer's baskets with each item, and all.

        One counts `decay` times the one after it, and its size to the power of `size_power`.
        """
        weights = decay ** (self.bounds[1:].repeat(self.n_trips) - 1.0 - np.arange(self.bounds[-1]))
        weights *= (np.maximum(self.sizes, 1) / _USUAL_SIZE) ** size_power
        by_customer = Matrix((weights, np.arange(len(weights)), self.bounds), (len(self), len(weights)))
        return (by_customer @ self.baskets).sorted_indices(), by_customer @ np.ones(len(weights))

    def without_last(self) -> tuple["Trips", Matrix, NDArray]:
        """Of the customers who came twice: the earlier trips, and the last basket with its size."""
        customers = np.flatnonzero(self.n_trips > 1)
        lasts = self.bounds[1:][customers] - 1
        return self._part(customers, self.bounds[customers], lasts), self.baskets[lasts], self.sizes[lasts]

    def sampled(self, *others: "Trips") -> "Trips":
        """The customers with the lowest hashes, among these and the others."""
        parts = [self, *others]
        whole = Trips(
            pa.concat_arrays([each.ids for each in parts]),
            np.append(0, np.cumsum(np.concatenate([each.n_trips for each in parts]))),
            sparse.vstack([each.baskets for each in parts], "csr"),
            np.concatenate([each.sizes for each in parts]),
            np.concatenate([each.hashes for each in parts]),
        )
        order = np.argsort(whole.hashes)
        customers = order[whole.n_trips[order] > 1][:_TRIED_CUSTOMERS]
        ends = whole.bounds[1:][customers]
        return whole._part(customers, np.maximum(whole.bounds[customers], ends - _TRIED_TRIPS), ends)

    def _part(self, customers: Int64s, starts: Int64s, ends: Int64s) -> "Trips":
        bounds = np.append(0, np.cumsum(ends - starts))
        rows = np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(ends - starts)
        return Trips(
            self.ids.take(customers), bounds, self.baskets[rows], self.sizes[rows], self.hashes[customers]
        )


def trips_in(history: KeyedBaskets, rules: WeightedRules) -> Parts[Trips]:
    """Brings each customer's baskets to one task. Spark keeps them."""
    rows = history.baskets.rows.select([*ITEM_COLUMNS, "context"])
    n_tasks = rows.count_tasks(history.baskets.n_purchases / sizing.BLOCK_PURCHASES)
    guests = pa.array(history.guests or [], pa.string())
    pieces = rows.map(partial(_cut_by_customer, guests, n_tasks), ADDRESSED_SCHEMA).placed("task", n_tasks)
    return Parts(pieces.map(partial(_as_trips, rules), VALUE_SCHEMA).cached(), values_in)


def sample_of(trips: Parts[Trips]) -> Trips | None:
    decode = trips.decode
    return trips.rows.fold(lambda batches: map(Trips.sampled, decode(batches)), Trips.sampled)


def _cut_by_customer(guests: pa.Array, n_tasks: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        ids = block.known(WHO)
        assert ids is not None
        tasks = (hashed(ids.fill_null("")) % np.uint64(n_tasks)).astype(np.int64)
        yield from addressed(
            block, np.where(pc.or_(ids.is_null(), pc.is_in(ids, value_set=guests)), -1, tasks)
        )


def _as_trips(rules: WeightedRules, batches: Batches) -> Iterator[pa.RecordBatch]:
    if blocks := list(blocks_in(batches)):
        yield value_batch(Trips.of(rules, joined(blocks)))
