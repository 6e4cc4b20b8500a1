"""An item fills one of its basket's places, which leaves fewer for the others.

Hájek (1964) approximates how often two units are both in a sample of a fixed size. In a band where item i has
the rate πᵢ, let d = Σ πᵢ(1 − πᵢ), and let v be the variance of the sizes. X then multiplies Y's chance by
1 − (1 − π_X)(1 − π_Y)(d − v) / d². Further items are taken one by one, the commonest first, and each leaves
the rates of the rest scaled to one place less.

Where the strata make Y likelier than its band does, it gives way less. So the factor is kept as a slope k,
and a basket's own chance p becomes p(1 − (1 − p)k).
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.compiled import kernel
from rulesift.log.block import Block
from rulesift.log.block_kernels import Int32s, Int64s, count_codes
from rulesift.log.counter import BasketCounter, bands_with_guests
from rulesift.log.roles import CUSTOMER
from rulesift.log.sides import NO_ITEM
from rulesift.measures.counts import Floats
from rulesift.stats.questions import Questions
from rulesift.stats.vote_kernels import NO_ROOM

# Any rarer item is taken to have a rate of 0, which is out by less than a part in so many.
COMMON_ITEMS = 2_000
_N_MOMENTS = 3


@dataclass(frozen=True)
class SizeCorrection:
    # The commonest first. None for a table, whose columns do not compete.
    items: pa.Array | None
    # By band: its baskets, their sizes and squared sizes added up, and then the baskets with each item.
    sums: Int64s

    def with_guests_merged(self, n_bands: int) -> "SizeCorrection":
        return replace(self, sums=self.sums.reshape(-1, n_bands, self.sums.shape[1]).sum(axis=0))

    def slopes(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        """For each question and band. NO_ROOM where the baskets are too small to hold all its items."""
        if self.items is None:
            return np.zeros((len(questions), len(self.sums)))
        # The last row is that of the rarer items.
        shares = np.vstack([self.sums.T / np.maximum(self.sums[:, 0], 1), np.zeros(len(self.sums))])
        (_, means, squares), rates = shares[:_N_MOMENTS], shares[_N_MOMENTS:]
        ranks = pc.index_in(vocabulary, value_set=self.items).fill_null(len(self.items))
        ranks = np.append(ranks, NO_ITEM).astype(np.int32)
        given, causes, effects = (np.sort(ranks[each], axis=1) for each in vars(questions).values())
        return hajek_slopes(
            np.ascontiguousarray(rates), means.copy(), squares - means**2, given, causes, effects
        )


def sums_by_band(items: pa.Array, starts: Int64s, block: Block) -> Int64s:
    """One block's part of a SizeCorrection's `sums`."""
    bands, n_bands = (
        bands_with_guests(block, starts),
        len(starts) * (1 if block.known(CUSTOMER) is None else 2),
    )
    moments = [np.bincount(bands, block.sizes.astype(float) ** power, n_bands) for power in range(_N_MOMENTS)]
    # An item that is not among them is counted in the first column.
    cells = (bands * (len(items) + 1) + 1).astype(np.int32).repeat(block.sizes) + block.positions_in(items)[
        block.codes
    ]
    counts = count_codes(cells, n_bands * (len(items) + 1)).reshape(n_bands, -1)
    return np.column_stack([*moments, counts[:, 1:]]).astype(np.int64)


def is_table_in_disguise(counter: BasketCounter, items: pa.Array, sums: Int64s) -> bool:
    """Whether the baskets are the rows of a table, as in one-hot columns or FIMI's files.

    They then have one size, and a row that lacks the commonest value has one that never meets it.
    """
    (n, total, squares), counts = sums.sum(axis=0)[:_N_MOMENTS].tolist(), sums.sum(axis=0)[_N_MOMENTS:]
    varying = np.flatnonzero(counts < n).astype(np.int32)
    # Among few baskets, most items never meet by chance.
    if n * squares != total**2 or not 0 < 10 * len(varying) <= n:
        return False
    met, places = counter.by_band(items, np.column_stack([np.full_like(varying, varying[0]), varying])[1:])
    never_met = varying[1:][met.sum(axis=0)[places] == 0]
    return bool(counts[never_met].sum() >= n - counts[varying[0]])


@kernel
def hajek_slopes(
    rates: Floats, means: Floats, variances: Floats, given: Int32s, causes: Int32s, effects: Int32s
) -> Floats:
    """`rates` is by item and band. Each row of items ascends, after any padding."""
    slopes, squares = np.full((len(given), len(means)), NO_ROOM), (rates * rates).sum(axis=0)
    for row in range(len(given)):
        for band in range(len(means)):
            # The places that are free, and the sums of the other items' rates and squared rates.
            free, total, square = means[band], means[band], squares[band]
            for item in given[row]:
                if item >= 0:
                    free, total, square = free - 1, total - rates[item, band], square - rates[item, band] ** 2
            factor, rate, n_effects = 1.0, 1.0, 0
            for effect in effects[row]:
                if effect >= 0:
                    rate *= rates[effect, band] * max(free, 0.0) / max(total, 1e-9)
            for cause in causes[row]:
                if cause < 0:
                    continue
                x, n_effects, earlier, earlier_square = rates[cause, band], 0, 0.0, 0.0
                for effect in effects[row]:
                    if effect < 0:
                        continue
                    y, places = rates[effect, band], max(free - n_effects, 0.0)
                    scale = places / max(total - earlier, 1e-9)
                    d = places - (square - earlier_square) * scale**2
                    if d > 1e-9:
                        factor *= max(
                            1 - (1 - scale * x) * (1 - scale * y) * (d - variances[band]) / d**2, 0.0
                        )
                    n_effects, earlier, earlier_square = n_effects + 1, earlier + y, earlier_square + y * y
                free, total, square = free - 1, total - x, square - x * x
            if free >= n_effects or variances[band] > 0:
                slopes[row, band] = (1 - factor) / (1 - rate) if rate < 1 - 1e-9 else 0.0
    return slopes
