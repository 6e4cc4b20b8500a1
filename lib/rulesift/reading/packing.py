"""The one pass over a log's text: items are cleaned, coded and counted as baskets are packed into blocks."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.materialise import materialise, release
from rulesift.reading.accounting import account
from rulesift.reading.block_kernels import recode
from rulesift.reading.blocks import BLOCK_COLUMNS, BLOCK_SCHEMA, Block, blocks_in

# Large enough that a block's own item list is a small part of it.
_BLOCK_ITEMS = 2_000_000


@dataclass(frozen=True)
class Baskets:
    """Cleaned baskets in compact form, with what was counted on the way."""

    blocks: DataFrame
    # How many baskets hold each number of items.
    sizes: dict[int, int]
    # Where the input's rows and cells went, for run.json and the report.
    tallies: dict[str, int]
    # How the input was read.
    facts: dict[str, Any] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        """What run.json holds under `input`."""
        sizes = [list(pair) for pair in self.sizes.items()]
        return {"notices": [], **self.facts, **account(self.tallies), "n": self.n, "sizes": sizes}

    @classmethod
    def from_stored(cls, blocks: DataFrame, record: dict[str, Any]) -> "Baskets":
        """The baskets of an earlier run, from its `baskets/` and its record."""
        tallies = {"rows": record["rows"], **record["rows_left_out"], **record["counts"]}
        return cls(blocks, dict(record["sizes"]), tallies, record)

    def spelling(self, item: str) -> str:
        """An item that a user typed, as these baskets spell it."""
        return clean_items(pa.array([item]))[0].as_py() or ""

    @property
    def n(self) -> int:
        return sum(self.sizes.values())

    def item_counts(self) -> DataFrame:
        """`item`, and the `count` of baskets that hold it."""
        per_block = self.blocks.select(F.inline(F.arrays_zip("items", "counts")))
        return per_block.groupBy(F.col("items").alias("item")).agg(F.sum("counts").alias("count"))

    def to_frame(self) -> DataFrame:
        """One row per basket, with the array column `items`."""
        return self.blocks.drop("counts").mapInArrow(_unpack, "items array<string>")

    def release(self) -> None:
        release(self.blocks)


def pack_baskets(frame: DataFrame, *, clean: bool = True) -> Baskets:
    """Pack the array column `items`, of strings or integers. Without `clean`, only nulls are dropped."""
    packed = frame.select("items").mapInArrow(partial(_pack, clean=clean), f"{BLOCK_SCHEMA}, summary string")
    packed = materialise(packed)
    sizes: Counter[int] = Counter()
    tallies: Counter[str] = Counter()
    # One short row per block of two million items.
    for row in packed.select("summary").collect():
        summary = json.loads(row.summary)
        sizes.update(dict(summary["sizes"]))
        tallies.update(summary["tallies"])
    return Baskets(packed, dict(sorted(sizes.items())), dict(tallies))


def stored_blocks(baskets: Baskets) -> DataFrame:
    """The columns that `baskets/` keeps."""
    return baskets.blocks.select(BLOCK_COLUMNS)


def clean_items(items: pa.Array) -> pa.Array:
    """Trim and NFC-normalise distinct items. An item left empty becomes null."""
    items = pc.utf8_trim_whitespace(items)
    accented = pc.invert(pc.string_is_ascii(items)).fill_null(False)
    composed = [unicodedata.normalize("NFC", item) for item in items.filter(accented).to_pylist()]
    items = pc.replace_with_mask(items, accented, pa.array(composed, items.type))
    return pc.if_else(pc.equal(items, ""), None, items)


def _pack(batches: Iterable[pa.RecordBatch], clean: bool) -> Iterator[pa.RecordBatch]:
    pending: list[pa.Array] = []
    n_items = 0
    for batch in batches:
        pending.append(batch["items"])
        n_items += len(batch["items"].values) + batch.num_rows
        if n_items >= _BLOCK_ITEMS:
            yield _pack_block(pa.concat_arrays(pending), clean)
            pending, n_items = [], 0
    if n_items:
        yield _pack_block(pa.concat_arrays(pending), clean)


def _pack_block(baskets: pa.ListArray, clean: bool) -> pa.RecordBatch:
    raw = baskets.flatten().dictionary_encode(null_encoding="encode")
    names = raw.dictionary.cast(pa.string())
    cleaned = (clean_items(names) if clean else names).dictionary_encode()
    raw_offsets = np.zeros(len(baskets) + 1, np.int32)
    np.cumsum(baskets.value_lengths().fill_null(0), out=raw_offsets[1:])
    raw_codes = np.array(raw.indices, np.int32)
    new_code = np.array(cleaned.indices.fill_null(-1), np.int32)
    offsets, codes = recode(raw_offsets, raw_codes, new_code, len(cleaned.dictionary))
    block = Block(cleaned.dictionary, offsets[np.diff(offsets, prepend=-1) > 0], codes)

    n_blank = int(np.count_nonzero((new_code < 0)[raw_codes])) if cleaned.null_count else 0
    tallies = {
        "rows": len(baskets),
        "no_item": len(baskets) - len(block.sizes),
        "items_used": len(codes),
        "blank_items": n_blank,
        "repeated_items": len(raw_codes) - len(codes) - n_blank,
        "empty_baskets": len(baskets) - len(block.sizes),
    }
    sizes = np.column_stack(np.unique(block.sizes, return_counts=True)).tolist()
    summary = pa.array([json.dumps({"sizes": sizes, "tallies": tallies})])
    return pa.RecordBatch.from_pydict({**block.as_columns(), "summary": summary})


def _unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        items = pa.ListArray.from_arrays(block.offsets, block.items.take(block.codes))
        yield pa.RecordBatch.from_pydict({"items": items})
