"""Order lines into baskets.

Each task groups its own lines, and cuts the result into pieces by a hash of the key. The shuffle then moves
a few large cells of integer codes, not a row for each line, and the next task joins its pieces into a block.
"""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine import sizing
from rulesift.engine.rows import SparkRows, Tallies
from rulesift.engine.transfer import Batches, from_cell, gathered, to_cell
from rulesift.log.block import hashed
from rulesift.log.block_kernels import Int32s, Int64s, group_lines, renumbered
from rulesift.reading.packing.packer import PACKED_SCHEMA, Lists, Packer
from rulesift.reading.roles.cells import VALUE
from rulesift.reading.roles.visits import FIELDS, MOMENT, Visits
from rulesift.reading.values.cleaning import Coded, code_ids, code_tuples

_LINE_BYTES = 20
_PIECE_SCHEMA = pa.schema({"task": pa.int32(), "piece": pa.binary(), "tallies": pa.string()})


def group_into_blocks(lines: SparkRows, item: str, packer: Packer, n_lines: int) -> SparkRows:
    """`lines` has the field `item` and the packer's keys. `n_lines` is an estimate, which sizes the work."""
    n_tasks = 1 if n_lines <= sizing.ONE_TASK_LINES else max(2, math.ceil(n_lines / sizing.BLOCK_PURCHASES))
    cut = partial(_cut_into_pieces, item, packer, n_tasks)
    pieces = lines.map_counting(cut, "task int, piece binary, tallies string")
    pieces = pieces.in_at_most(1) if n_tasks == 1 else pieces.placed("task", n_tasks)
    return pieces.map_counting(partial(_join_pieces, packer), PACKED_SCHEMA)


def _cut_into_pieces(
    item: str, packer: Packer, n_tasks: int, batches: Batches, tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    wanted = {item, VALUE, *packer.key_names, *FIELDS.values(), MOMENT}
    narrowed = (batch.select([name for name in batch.schema.names if name in wanted]) for batch in batches)
    # Not a loop, whose variable would hold one run of lines while the next is gathered.
    yield from map(
        partial(_pieces_of, item, packer, n_tasks, tallies),
        gathered(narrowed, _weight, sizing.BLOCK_PURCHASES),
    )
    counted = json.dumps(tallies)
    tallies.clear()
    yield pa.record_batch([[0], [None], [counted]], _PIECE_SCHEMA)


def _weight(lines: pa.RecordBatch) -> int:
    """Wide lines count as several, since grouping copies them a few times."""
    return max(len(lines), lines.nbytes // _LINE_BYTES)


def _pieces_of(item: str, packer: Packer, n_tasks: int, tallies: Tallies, lines: pa.Table) -> pa.RecordBatch:
    basket_of_line, keys = code_tuples([code_ids(lines[name].combine_chunks()) for name in packer.key_names])
    tallies["no_key"] += int(np.count_nonzero(basket_of_line < 0))
    task_of_basket = task_of(keys, n_tasks)
    order = np.argsort(task_of_basket, kind="stable")
    new_place = np.full(len(order) + 1, -1, np.int32)
    new_place[order] = np.arange(len(order))
    baskets = new_place[basket_of_line]
    lists = _grouped(
        baskets,
        packer.code(lines[item].combine_chunks()),
        lines[VALUE].to_numpy() if VALUE in lines.column_names else None,
        [key.take(order) for key in keys],
        Visits.of(lines).by_basket(baskets, len(order)),
        packer,
        tallies,
    )
    edges = np.searchsorted(task_of_basket[order], np.arange(n_tasks + 1))
    pieces = {task: _piece(lists, *span) for task, span in enumerate(pairwise(edges)) if span[0] < span[1]}
    return pa.record_batch([list(pieces), list(pieces.values()), [None] * len(pieces)], _PIECE_SCHEMA)


def _join_pieces(packer: Packer, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    pieces = []
    for batch in batches:
        pieces += [from_cell(cell) for cell in batch["piece"].drop_null()]
        for counted in batch["tallies"].drop_null().to_pylist():
            tallies.update(json.loads(counted))
    return packer.blocks([_joined(pieces, packer, tallies)] if pieces else [], tallies)


def _joined(pieces: Sequence[pa.Table], packer: Packer, tallies: Tallies) -> Lists:
    table = pa.concat_tables(pieces)
    baskets, keys = code_tuples([Coded.of(table[name].combine_chunks()) for name in packer.key_names])
    arrays = table["items"].chunks
    sizes = np.concatenate([array.value_lengths() for array in arrays])
    names = Coded.of(pa.concat_arrays([array.values.dictionary for array in arrays]))
    starts = np.cumsum([0, *(len(array.values.dictionary) for array in arrays)])
    codes = [names.codes[start:][array.values.indices] for start, array in zip(starts, arrays, strict=False)]
    return _grouped(
        baskets.repeat(sizes),
        Coded(np.concatenate(codes), names.names),
        pc.list_flatten(table[VALUE]).to_numpy() if VALUE in table.column_names else None,
        keys,
        Visits.of(table).by_basket(baskets, len(keys[0])),
        packer,
        tallies,
    )


def _grouped(
    baskets: Int32s,
    items: Coded,
    values: Int64s | None,
    keys: list[pa.Array],
    visits: Visits,
    packer: Packer,
    tallies: Tallies,
) -> Lists:
    """The first three are by line, and the next two by basket."""
    offsets, codes = group_lines(baskets, items.codes, len(keys[0]))
    if values is not None:
        _, values = group_lines(baskets, np.array(values), len(keys[0]))
    by_field = dict(zip(packer.key_names, keys, strict=True))
    lists = Lists(offsets, Coded(codes, items.names, items.n_tidied), by_field, visits, values)
    return packer.tidy(lists, tallies, blank="no_item", repeated="repeat")


def _piece(lists: Lists, first: int, end: int) -> bytes:
    offsets = lists.offsets[first : end + 1]
    codes, used = renumbered(lists.items.codes[offsets[0] : offsets[-1]], len(lists.items.names))
    items = pa.DictionaryArray.from_arrays(codes, lists.items.names.take(used), safe=False)
    columns = {name: key[first:end] for name, key in lists.keys.items()}
    columns |= lists.visits.take(slice(first, end)).as_columns()
    columns["items"] = pa.ListArray.from_arrays(offsets - offsets[0], items)
    if lists.values is not None:
        columns[VALUE] = pa.ListArray.from_arrays(
            offsets - offsets[0], lists.values[offsets[0] : offsets[-1]]
        )
    return to_cell(pa.table(columns))


def task_of(keys: list[pa.Array], n_tasks: int) -> NDArray[np.unsignedinteger]:
    """By a hash that is the same in every process. NumPy sorts the small integer types by radix."""
    hashes = np.zeros(len(keys[0]), np.uint64)
    if n_tasks > 1:
        for key in keys:
            hashes = hashes * np.uint64(31) + hashed(key)
    return (hashes % np.uint64(n_tasks)).astype(np.min_scalar_type(n_tasks))
