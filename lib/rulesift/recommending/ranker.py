"""What every way of recommending shares: from baskets to the rows of `recommendations/`, without Spark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine.batches import gathered
from rulesift.reading.values.spelling import Matcher
from rulesift.recommending.tree import ItemLists, offsets_of

# With --history, the column that has what a basket's customer bought before.
PAST = "_past"
_OUTPUT_ROWS = 200_000


class Offers(NamedTuple):
    """Basket i is offered items[bounds[i]:bounds[i + 1]], best first, as numbers of the ranker's `names`."""

    bounds: NDArray
    items: NDArray
    # Null for an item that is offered only as popular.
    scores: pa.Array
    # Whatever the ranker needs to say why.
    reasons: NDArray

    @property
    def baskets(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @property
    def ranks(self) -> NDArray[np.int64]:
        return np.arange(len(self.items)) - self.bounds[self.baskets] + 1


@dataclass(frozen=True)
class Ranker:
    top: int
    matcher: Matcher

    # Those that `explained` gives.
    reason_columns: ClassVar[tuple[str, ...]] = ("rule_id",)

    @property
    def names(self) -> pa.Array:
        raise NotImplementedError

    def offers(self, baskets: ItemLists, pasts: pa.Array | None = None) -> Offers:
        raise NotImplementedError

    def explained(self, offers: Offers) -> dict[str, pa.Array]:
        raise NotImplementedError

    def spelt(self, baskets: pa.ListArray) -> ItemLists:
        """With their items spelt as the rules spell them. Blank ones have null names."""
        coded = baskets.flatten().dictionary_encode(null_encoding="encode")
        offsets = offsets_of(np.asarray(baskets.value_lengths().fill_null(0)))
        return ItemLists(self.matcher(coded.dictionary), offsets, np.array(coded.indices, np.int32))

    def in_slices(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Batches large enough to share look-ups, whose recommendations fit in memory whatever `top` is."""
        step = _OUTPUT_ROWS // self.top
        for run in gathered(batches, len, step):
            yield from filter(len, run.combine_chunks().to_batches(2 * step))

    def recommendations(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """From batches of key columns and `items`, to the keys, `rank`, `item`, `score` and the reasons."""
        for batch in self.in_slices(batches):
            offers = self.offers(self.spelt(batch["items"]), pasts_in(batch))
            keys = batch.select([name for name in batch.schema.names if name not in ("items", PAST)]).take(
                offers.baskets
            )
            codes, labels = self.names.take(offers.items), self.matcher.labels
            columns = {
                "rank": pa.array(offers.ranks, pa.int32()),
                "item": labels.names.take(offers.items) if labels else codes,
                "score": offers.scores,
                **self.explained(offers),
                **({"item_code": codes} if labels else {}),
            }
            yield pa.RecordBatch.from_pydict(
                dict(zip(keys.schema.names, keys.columns, strict=True)) | columns
            )


def pasts_in(batch: pa.RecordBatch) -> pa.Array | None:
    return batch[PAST] if PAST in batch.schema.names else None
