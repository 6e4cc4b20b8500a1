import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from rulesift.log.block import Block, block_at

NAMES = pa.array(map(str, range(70_000)))
codes = st.sampled_from([0, 1, 7, 65_535, 65_536, 69_999])
money = st.sampled_from([0, -1, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1])
logs = st.lists(st.dictionaries(codes, money, min_size=1), min_size=1, max_size=5)


def block_of(log):
    return Block(
        NAMES,
        np.cumsum([0, *map(len, log)]).astype(np.int32),
        np.array([code for basket in log for code in basket], np.int32),
        values=np.array([value for basket in log for value in basket.values()], np.int64),
    )


def log_of(block):
    purchases = list(zip(map(int, block.items.take(block.codes).to_pylist()), block.values, strict=True))
    return [dict(purchases[start:end]) for start, end in zip(block.offsets, block.offsets[1:], strict=False)]


@given(logs, st.booleans())
def test_a_block_comes_back_whole_from_its_row(log, to_be_stored):
    row = pa.RecordBatch.from_pydict(block_of(log).as_columns(to_be_stored=to_be_stored))
    assert log_of(block_at(row, 0)) == log


@given(logs)
def test_a_stored_block_has_the_widths_of_the_format(log):
    block = block_of(log)
    row = block.as_columns(to_be_stored=True)
    assert np.frombuffer(row["codes"][0].as_py(), "<i4").tolist() == block.codes.tolist()
    assert np.frombuffer(row["values"][0].as_py(), "<i8").tolist() == block.values.tolist()


@given(logs, st.data())
def test_taken_baskets_keep_their_purchases_and_no_other_item(log, data):
    chosen = data.draw(st.lists(st.integers(0, len(log) - 1)))
    taken = block_of(log).take(np.array(chosen, np.int64))
    assert log_of(taken) == [log[at] for at in chosen]
    assert len(taken.items) == len({code for at in chosen for code in log[at]})
