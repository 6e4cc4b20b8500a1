"""The items that are in more or fewer of a group's baskets than of the rest's."""

import math
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.block import Block
from rulesift.log.block_kernels import Int64s, count_codes
from rulesift.log.counter import BasketCounter
from rulesift.measures.counts import Floats
from rulesift.mining.mined import Mined
from rulesift.results.columns import Columns, ResultColumn
from rulesift.sifting.settings import SiftSettings
from rulesift.stats.contrasts import log_odds_ratio, log_p_of_shares, without_echoes

# At most this many pairs of an item and a group are tested.
MAX_ITEM_TESTS = 2_000_000

# After that of the group.
ITEM_DIFFERENCE_COLUMNS = Columns(
    ResultColumn("rank", "int", "1 is the surest."),
    ResultColumn("direction", "string", "`more` or `less` in the group.", "Sells"),
    ResultColumn("code", "string", "The item."),
    ResultColumn("name", "string", "How it is shown.", "Item"),
    ResultColumn("p_value", "double", "Corrected for the groups and the items."),
    ResultColumn("baskets", "long", "The group's baskets that hold it.", "Baskets", "count"),
    ResultColumn("support", "double", "Their share of the group's baskets.", "Share", "percent"),
    ResultColumn("rest_baskets", "long", "`baskets` in the other groups together."),
    ResultColumn(
        "rest_support", "double", "`support` in the other groups together.", "Share in the rest", "percent"
    ),
)


def differing_items(
    mined: Mined, counter: BasketCounter, groups: list[str], settings: SiftSettings
) -> pa.Table:
    """Among the commonest items, in those groups."""
    items = mined.baskets.commonest(MAX_ITEM_TESTS // len(groups))["item"].combine_chunks().cast(pa.string())
    sums = counter.blocks.total(partial(_sums_by_group, items, pa.array(groups, pa.string())))
    totals, squares, own = sums[-2], sums[-1], sums[:-2].ravel().astype(float)
    group_at, item_at = np.divmod(np.arange(len(own)), len(items))
    n = np.array([mined.groups[group].n for group in groups], float)[group_at]
    counts = np.array([totals[item_at] - own, mined.summary.n - n, own, n])
    log_factor, is_more = math.log(len(own)), log_odds_ratio(*counts) > 0

    def log_p_of(rows: Int64s, counts: Floats) -> Floats:
        """0 for a move that is too small, or in the other direction than at first."""
        moves = log_odds_ratio(*counts) * np.where(is_more[rows], 1, -1)
        log_p = log_p_of_shares(
            list(counts),
            np.maximum(squares[item_at[rows]] / totals[item_at[rows]] * (counts[0] + counts[2]), 1),
        )
        return np.where(moves >= math.log(settings.min_adjusted_lift), log_p + log_factor, 0)

    # Most differ by too few standard deviations to be worth an exact test.
    expected = totals[item_at] * n / mined.summary.n
    rows = np.flatnonzero(
        (own - expected) ** 2 > 4 * expected * (1 - n / mined.summary.n) * (1 - expected / n)
    )
    log_p = log_p_of(rows, counts[:, rows])
    rows, log_p = rows[log_p <= math.log(settings.alpha)], log_p[log_p <= math.log(settings.alpha)]
    remaining = counts[:, rows]

    def retest(others: Int64s, leaders: Int64s) -> NDArray[np.bool_]:
        remaining[:2, others] -= remaining[2:, leaders]
        return (remaining[1, others] == 0) & (len(mined.groups) == 2) | (
            log_p_of(rows[others], remaining[:, others]) <= math.log(settings.alpha)
        )

    is_kept = without_echoes(item_at[rows], log_p, retest)
    rows = rows[is_kept][np.argsort(log_p[is_kept], kind="stable")]
    codes, labels, (rest, n_rest, own, n) = items.take(item_at[rows]), mined.baskets.labels, counts[:, rows]
    return pa.table(
        {
            str(mined.by): pa.array(groups, pa.string()).take(group_at[rows]),
            "rank": np.arange(1, len(rows) + 1),
            "direction": pa.array(["less", "more"]).take(is_more[rows].astype(int)),
            "code": codes,
            "name": labels.shown(codes) if labels else codes,
            "p_value": np.exp(np.sort(log_p[is_kept])),
            "baskets": own,
            "support": own / n,
            "rest_baskets": rest,
            "rest_support": rest / n_rest,
        }
    )


def _sums_by_group(items: pa.Array, groups: pa.Array, block: Block) -> Int64s:
    """A row of baskets for each group, then one for all, and then the squared purchases."""
    positions, coded = block.positions_in(items), block.groups
    rows = np.asarray(pc.index_in(coded.dictionary, value_set=groups).fill_null(len(groups)))[coded.indices]
    cells = np.where(
        positions[block.codes] < 0, -1, rows.repeat(block.sizes) * len(items) + positions[block.codes]
    )
    sums = count_codes(cells.astype(np.int32), (len(groups) + 2) * len(items)).reshape(-1, len(items))
    sums[-2] = sums.sum(axis=0)
    sums[-1, positions[positions >= 0]] = block.squared_purchases()[positions >= 0]
    return sums
