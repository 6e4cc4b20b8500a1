"""--item-name: the name that each code is shown by."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import functions as F

from rulesift.baskets.labels import Labels
from rulesift.engine.transfer import Batches, collect_arrow, gathered
from rulesift.errors import LimitError
from rulesift.reading.packing.packer import BLOCK_ITEMS, Packer
from rulesift.reading.rows import Rows, Tallies

MAX_NAMED_ITEMS = 2_000_000


def count_names(lines: Rows, code_field: str, name_field: str, packer: Packer) -> pa.Table:
    """How many lines, `n`, give each `code` each `name`."""
    pairs = lines.then(partial(_count_pairs, code_field, name_field, packer))
    counts = (
        pairs.frame("code string, name string, n long").groupBy("code", "name").agg(F.sum("n").alias("n"))
    )
    found = collect_arrow(counts.limit(MAX_NAMED_ITEMS + 1))
    if len(found) > MAX_NAMED_ITEMS:
        raise LimitError(
            f"--item-name finds more than {MAX_NAMED_ITEMS:,} pairs of code and name. "
            "Give the names' column as --item."
        )
    return found


def commonest_names(counts: pa.Table) -> dict[str, str]:
    """By code, for those that have a name."""
    totals = counts.drop_null().group_by(["code", "name"], use_threads=False).aggregate([("n", "sum")])
    commonest_last = totals.sort_by([("n_sum", "ascending"), ("name", "descending")])
    return dict(zip(commonest_last["code"].to_pylist(), commonest_last["name"].to_pylist(), strict=True))


def distinct_labels(names: dict[str, str]) -> Labels:
    """Each code's name, with the code added where several share one."""
    shown = dict(names)
    while True:
        users = Counter(shown.values())
        clashing = [code for code, name in shown.items() if users[name] > 1 and name != code]
        if not clashing:
            return Labels(pa.array(list(shown), pa.string()), pa.array(list(shown.values()), pa.string()))
        for code in clashing:
            shown[code] += f" ({code})"


def _count_pairs(
    code_field: str, name_field: str, packer: Packer, batches: Batches, _tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    for lines in gathered(batches, len, BLOCK_ITEMS):
        codes, names = (
            packer.code(lines[field].combine_chunks()).values() for field in (code_field, name_field)
        )
        pairs = pa.table({"code": codes, "name": names}).filter(codes.is_valid())
        counts = pairs.group_by(["code", "name"], use_threads=False).aggregate([([], "count_all")])
        yield from (
            counts.select(["code", "name", "count_all"]).rename_columns(["code", "name", "n"]).to_batches()
        )
