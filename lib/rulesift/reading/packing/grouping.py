"""Order lines into baskets.

Each task groups its own lines, and cuts the result into pieces by a hash of the key. The shuffle then moves
a few large cells of integer codes, not a row for each line, and the next task joins its pieces into a block.
"""

import math
import pickle
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial, reduce
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine import sizing
from rulesift.engine.batches import Batches, from_cell, gathered, split_by, to_cell
from rulesift.engine.rows import SparkRows, Tallies
from rulesift.engine.transfer import values_in
from rulesift.log.block import hashed
from rulesift.log.block_kernels import Int32s, Int64s, group_lines, renumbered
from rulesift.reading.packing.packer import NO_BASKETS, PACKED_SCHEMA, Lists, Packer, packed_row
from rulesift.reading.packing.returns import ITEM, net_of
from rulesift.reading.roles.cells import AMOUNTS, KIND, QUANTITY, VALUE, without_returns
from rulesift.reading.roles.sample import LineSampler, merged_samples
from rulesift.reading.roles.visits import FIELDS, MOMENT, Visits
from rulesift.reading.values.cleaning import Coded, code_ids, code_tuples

_LINE_BYTES = 20
# A piece is baskets, or lines that are no purchase, or else what one task counted and sampled.
_PIECE_SCHEMA = "task int, piece binary, returns binary, value binary"


def group_into_blocks(
    lines: SparkRows, item: str, packer: Packer, n_lines: int, sampler: LineSampler | None
) -> SparkRows:
    """`lines` has the field `item` and the packer's keys. `n_lines` is an estimate, which sizes the work."""
    n_tasks = 1 if n_lines <= sizing.ONE_TASK_LINES else max(2, math.ceil(n_lines / sizing.BLOCK_PURCHASES))
    pieces = lines.map_counting(partial(_cut_into_pieces, item, packer, n_tasks, sampler), _PIECE_SCHEMA)
    pieces = pieces.in_at_most(1) if n_tasks == 1 else pieces.placed("task", n_tasks)
    return pieces.map_counting(partial(_join_pieces, packer), PACKED_SCHEMA)


def _cut_into_pieces(
    item: str, packer: Packer, n_tasks: int, sampler: LineSampler | None, batches: Batches, tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    wanted = {item, *AMOUNTS, KIND, *packer.key_names, *FIELDS.values(), MOMENT}
    sampler = copy(sampler)

    def narrowed(batch: pa.RecordBatch) -> pa.RecordBatch:
        if sampler is not None:
            sampler.add(batch)
        return batch.select([name for name in batch.schema.names if name in wanted])

    runs = gathered(map(narrowed, batches), _weight, sizing.BLOCK_PURCHASES)
    # Not a loop, whose variable would hold one run of lines while the next is gathered.
    yield from chain.from_iterable(map(partial(_cut, item, packer, n_tasks, tallies), runs))
    counted = pickle.dumps((tallies, sampler and sampler.lines))
    tallies.clear()
    yield _piece_rows("value", {0: counted})


def _piece_rows(name: str, by_task: dict[int, bytes]) -> pa.RecordBatch:
    cells = {each: pa.nulls(len(by_task), pa.binary()) for each in ("piece", "returns", "value")}
    return pa.record_batch(
        {"task": pa.array(by_task, pa.int32())} | cells | {name: pa.array(by_task.values(), pa.binary())}
    )


def _cut(item: str, packer: Packer, n_tasks: int, tallies: Tallies, lines: pa.Table) -> list[pa.RecordBatch]:
    purchases, others = without_returns(lines, tallies)
    pieces = [_pieces_of(item, packer, n_tasks, tallies, purchases)] if len(purchases) else []
    return pieces + ([_returns_by_task(item, packer, n_tasks, others)] if len(others) else [])


def _returns_by_task(item: str, packer: Packer, n_tasks: int, lines: pa.Table) -> pa.RecordBatch:
    keys = {name: code_ids(lines[name].combine_chunks()).values() for name in packer.key_names}
    others = {name: lines[name] for name in (KIND, QUANTITY, VALUE, MOMENT) if name in lines.column_names}
    returns = pa.table(keys | others | {ITEM: packer.code(lines[item].combine_chunks()).values()})
    returns = returns.filter(reduce(pc.and_, (key.is_valid() for key in keys.values())))
    tasks = task_of([returns[name].combine_chunks() for name in keys], n_tasks)
    return _piece_rows("returns", {task: to_cell(returns.take(rows)) for task, rows in split_by(tasks)})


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
        {name: lines[name].to_numpy() for name in AMOUNTS if name in lines.column_names},
        [key.take(order) for key in keys],
        Visits.of(lines).by_basket(baskets, len(order)),
        packer,
        tallies,
    )
    edges = np.searchsorted(task_of_basket[order], np.arange(n_tasks + 1))
    pieces = {task: _piece(lists, *span) for task, span in enumerate(pairwise(edges)) if span[0] < span[1]}
    return _piece_rows("piece", pieces)


def _join_pieces(packer: Packer, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    pieces: list[pa.Table] = []
    returns: list[pa.Table] = []
    sample = None
    for batch in batches:
        pieces += map(from_cell, batch["piece"].drop_null())
        returns += map(from_cell, batch["returns"].drop_null())
        for counted, lines in values_in([batch.select(["value"]).drop_null()]):
            tallies.update(counted)
            sample = merged_samples(sample, lines)
    all_lists = [_joined(pieces, packer, tallies)] if pieces else []
    if returns:
        all_lists = [net_of(lists, pa.concat_tables(returns), packer, tallies) for lists in all_lists]
    yield from packer.blocks(all_lists, tallies)
    if sample is not None:
        yield packed_row(NO_BASKETS, tallies, sample=sample)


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
        {name: pc.list_flatten(table[name]).to_numpy() for name in AMOUNTS if name in table.column_names},
        keys,
        Visits.of(table).by_basket(baskets, len(keys[0])),
        packer,
        tallies,
    )


def _grouped(
    baskets: Int32s,
    items: Coded,
    amounts: dict[str, Int64s],
    keys: list[pa.Array],
    visits: Visits,
    packer: Packer,
    tallies: Tallies,
) -> Lists:
    """The first three are by line, and the next two by basket."""
    offsets, codes = group_lines(baskets, items.codes, len(keys[0]))
    amounts = {name: group_lines(baskets, np.array(each), len(keys[0]))[1] for name, each in amounts.items()}
    by_field = dict(zip(packer.key_names, keys, strict=True))
    lists = Lists(offsets, Coded(codes, items.names, items.n_tidied), by_field, visits, amounts)
    return packer.tidy(lists, tallies, blank="no_item", repeated="repeat")


def _piece(lists: Lists, first: int, end: int) -> bytes:
    offsets = lists.offsets[first : end + 1]
    codes, used = renumbered(lists.items.codes[offsets[0] : offsets[-1]], len(lists.items.names))
    items = pa.DictionaryArray.from_arrays(codes, lists.items.names.take(used), safe=False)
    columns = {name: key[first:end] for name, key in lists.keys.items()}
    columns |= lists.visits.take(slice(first, end)).as_columns()
    columns["items"] = pa.ListArray.from_arrays(offsets - offsets[0], items)
    for name, each in lists.amounts.items():
        columns[name] = pa.ListArray.from_arrays(offsets - offsets[0], each[offsets[0] : offsets[-1]])
    return to_cell(pa.table(columns))


def task_of(keys: list[pa.Array], n_tasks: int) -> NDArray[np.unsignedinteger]:
    """By a hash that is the same in every process. NumPy sorts the small integer types by radix."""
    hashes = np.zeros(len(keys[0]), np.uint64)
    if n_tasks > 1:
        for key in keys:
            hashes = hashes * np.uint64(31) + hashed(key)
    return (hashes % np.uint64(n_tasks)).astype(np.min_scalar_type(n_tasks))
