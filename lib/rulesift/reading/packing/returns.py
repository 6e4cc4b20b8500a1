"""What was taken back during its own visit was not bought. A later return is a visit of its own."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.rows import Tallies
from rulesift.log.block_kernels import Int64s, places_of
from rulesift.reading.packing.packer import Lists, Packer
from rulesift.reading.roles.cells import KIND, QUANTITY, REFUND, RETURN, VALUE, VOID_BASKET
from rulesift.reading.roles.judging import LONGEST_VISIT
from rulesift.reading.roles.visits import MOMENT
from rulesift.reading.values.cleaning import Coded

ITEM = "_item"
_BASKET = "_basket"


def net_of(lists: Lists, returns: pa.Table, packer: Packer, tallies: Tallies) -> Lists:
    """`returns` has lines that are no purchase: their keys, ITEM and KIND, and any amounts and MOMENT."""
    own_keys = pa.table(lists.keys | {_BASKET: np.arange(len(lists.offsets) - 1)})
    returns = returns.join(own_keys, list(lists.keys), join_type="inner", use_threads=False)
    if not len(returns):
        return lists
    baskets, kinds = returns[_BASKET].to_numpy(), returns[KIND].to_numpy()
    is_during = np.ones(len(returns), bool)
    if lists.visits.span is not None:
        moments = returns[MOMENT].fill_null(np.iinfo(np.int64).min).to_numpy()
        is_during = ~lists.visits.is_dated[baskets] | (
            moments <= lists.visits.span[1][baskets] + LONGEST_VISIT
        )
    places = _places_of(lists, baskets, returns[ITEM].combine_chunks())
    rows = np.flatnonzero(is_during & (places >= 0) & np.isin(kinds, [RETURN, REFUND]))
    has_quantity = returns[QUANTITY].to_numpy()[rows] > 0 if QUANTITY in lists.amounts else True
    amounts, is_gone = dict(lists.amounts), np.zeros(len(lists.items.codes), bool)
    for name, kind in ((QUANTITY, RETURN), (VALUE, REFUND)):
        if name in amounts:
            # A line of no quantity takes nothing back, and a refund takes back only money.
            is_taken = has_quantity & ((kinds[rows] == RETURN) | (name == VALUE))
            amounts[name] = amounts[name].copy()
            np.subtract.at(amounts[name], places[rows[is_taken]], returns[name].to_numpy()[rows[is_taken]])
            own = places[rows[is_taken & (kinds[rows] == kind)]]
            is_gone[own] |= amounts[name][own] <= 0
    netted = _without(replace(lists, amounts=amounts), is_gone, packer, tallies, "returned")
    is_void = np.zeros(len(lists.offsets) - 1, bool)
    is_void[baskets[kinds == VOID_BASKET]] = True
    return _without(netted, is_void.repeat(np.diff(netted.offsets)), packer, tallies, "void")


def _places_of(lists: Lists, baskets: Int64s, items: pa.Array) -> Int64s:
    """Where each item stands among the codes of its basket, or -1."""
    concerned, width = np.unique(baskets), len(lists.items.names) + 1
    offsets, places = places_of(lists.offsets, concerned)
    held = concerned.repeat(np.diff(offsets)) * width + lists.items.codes[places]
    codes = np.asarray(pc.index_in(items, value_set=lists.items.names).fill_null(width - 1))
    return np.asarray(
        pa.array(places).take(pc.index_in(baskets * width + codes, value_set=pa.array(held))).fill_null(-1)
    )


def _without(lists: Lists, is_gone: np.ndarray, packer: Packer, tallies: Tallies, reason: str) -> Lists:
    if not is_gone.any():
        return lists
    items = Coded(np.where(is_gone, np.int32(-1), lists.items.codes), lists.items.names)
    return packer.tidy(replace(lists, items=items), tallies, blank=reason, repeated="repeat")
