"""A table's cells keep their text or their exact value."""

import csv
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulesift
from rulesift.reading import tables
from rulesift.reading.notation import Notation
from rulesift.reading.profiling import Profile


def notation_of(cells, decimal=None):
    profile = Profile()
    profile.add(pa.array(cells, pa.string()), decimal, for_ranges=False)
    return profile.notation


def read_back(cells, decimal=None):
    kind = notation_of(cells, decimal).data_type()
    return kind.simpleString(), tables._converted(pa.array(cells, pa.string()), kind, decimal).to_pylist()


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "-20", "?"], "bigint", [1, -20, None]),
        (["+3", "-2"], "bigint", [3, -2]),
        (["1,234,567", "(8)"], "bigint", [1234567, -8]),
        (["2.5", "3", "1.0"], "double", [2.5, 3, 1]),
        (["0.30000000000000004", "0.00000012345678901234566"], "double", [0.1 + 0.2, 1.2345678901234566e-07]),
        (["1e-05", "2E2", "0.10"], "double", [0.00001, 200, 0.1]),
        (["2.50", "inf"], "double", [2.5, float("inf")]),
        (["2.50", "NA", "13", "-.5"], "decimal(4,2)", [Decimal("2.50"), None, 13, Decimal("-0.50")]),
        (["1.234,50", "2,10-"], "decimal(6,2)", [Decimal("1234.50"), Decimal("-2.10")]),
        (["9,007,199,254,740,993"], "decimal(16,0)", [2**53 + 1]),
        (["0.1234567890123456789"], "decimal(20,19)", [Decimal("0.1234567890123456789")]),
    ],
)
def test_a_number_gets_the_plainest_type_that_holds_it(cells, kind, values):
    assert read_back(cells) == (kind, values)


@pytest.mark.parametrize(
    "cells", [["2E2", "315"], ["+4420794600", "+15550100"], ["1.1", "1.2", "1.10"], ["0." + "123" * 13]]
)
def test_what_no_number_can_stand_for_stays_text(cells):
    assert read_back(cells) == ("string", cells)


WRITTEN = st.lists(st.from_regex(r"-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?", fullmatch=True), min_size=1)


@given(WRITTEN, st.sampled_from(".,"))
def test_no_digit_is_lost(numbers, mark):
    cells = [text.replace(".", mark) for text in numbers]
    kind, values = read_back(cells, mark)
    if kind == "string":
        assert values == cells
    else:
        assert [Decimal(str(value)) for value in values] == [Decimal(text) for text in numbers]


@given(WRITTEN)
def test_the_type_does_not_depend_on_how_the_cells_are_split(cells):
    one_by_one = reduce(Notation.merged, (notation_of([cell]) for cell in reversed(cells)))
    assert one_by_one.data_type() == notation_of(cells).data_type()


def test_oversample_keeps_every_cell(rulesift_cli, shared, tmp_path):
    source, options = shared / "cases/as_written.csv", ["--label", "state", "--method", "ros"]
    assert rulesift_cli("oversample", source, *options, "--out", tmp_path / "out")[0] == 0
    written = {tuple(row) for row in list(csv.reader(source.read_text().splitlines()))[1:]}
    rows = pq.read_table(tmp_path / "out/data").drop_columns("is_generated").to_pylist()
    assert len(rows) == 48
    assert {tuple(map(str, row.values())) for row in rows} == written


def test_read_table_and_predict_keep_text_and_learn_from_a_price(spark, tmp_path):
    lines = [
        (f"{10**19 + at}", f" note {at % 2} ", f"{at / 2:.2f}", "dear" if at > 14 else "cheap")
        for at in range(30)
    ]
    path = tmp_path / "goods.csv"
    path.write_text("id,note,price,kind\n" + "".join(",".join(line) + "\n" for line in lines))
    assert sorted(tuple(map(str, row)) for row in rulesift.read_table(spark, path).collect()) == lines
    model = rulesift.train(rulesift.read_table(spark, path), "kind", preset="paper")
    assert "price > 7.2 -> dear" in str(model)
    predicted = rulesift.predict(model, path).collect()
    assert sorted(tuple(map(str, row[:5])) for row in predicted) == [(*line, line[-1]) for line in lines]
