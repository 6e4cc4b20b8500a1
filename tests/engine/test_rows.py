"""The same steps give the same rows in one process and over Spark."""

import operator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from rulesift.engine.parts import Parts, Total
from rulesift.engine.rows import HeldRows, SparkRows, with_metadata

SQUARES = "id long, square long"


# Tasks cannot import this module, and are sent a lambda's code.
with_squares = partial(map, lambda batch: batch.append_column("square", pc.power(batch["id"], 2)))
sums = partial(map, lambda batch: pc.sum(batch["square"]).as_py())


@pytest.fixture(params=["held", "over Spark"])
def squares(request):
    if request.param == "held":
        ids = HeldRows.of(pa.table({"id": range(6)}).to_batches(2), "id long")
    else:
        ids = SparkRows.of(request.getfixturevalue("spark").range(6))
    return ids.map(with_squares, SQUARES)


def test_rows_are_chosen_and_joined_by_name(squares):
    odd = squares.where("id", 1, 3).with_constant("kind", "odd")
    both = odd.union(squares.where("id", 4).select(["square"])).cached()
    assert both.collect().sort_by("square").to_pydict() == {
        "kind": ["odd", "odd", None],
        "id": [1, 3, None],
        "square": [1, 9, 16],
    }
    both.release()


def test_a_step_can_give_rows_and_summaries_at_once(squares):
    def step(batches):
        for batch in batches:
            yield from (batch.filter(pc.greater(batch["id"], 3)), len(batch))

    large, lengths = squares.map_and_summarise(step, SQUARES)
    assert (sorted(large.collect()["square"].to_pylist()), sum(lengths)) == ([16, 25], 6)
    large.release()


def test_several_totals_share_a_pass(squares):
    largest = Total(lambda batch: pc.max(batch["square"]).as_py(), max)
    assert Parts(squares, iter).totals(Total(len), largest) == [6, 25]
    assert squares.where("id", 9).fold(lambda batches: filter(None, map(len, batches)), operator.add) is None


def test_steps_take_one_trip_to_python_even_through_a_frame(spark, capsys):
    frame = SparkRows.of(spark.range(4)).map(with_squares, SQUARES).frame()
    squares = SparkRows.of(with_metadata(frame, "square", {"unit": "m2"})).select(["square"]).frame()
    assert [row.square for row in squares.collect()] == [0, 1, 4, 9]
    assert squares.schema["square"].metadata == {"unit": "m2"}
    squares.explain()
    assert capsys.readouterr().out.count("MapInArrow") == 1


def test_what_spark_does_between_two_steps_is_not_skipped(spark):
    odd = SparkRows.of(spark.range(6)).map(with_squares, SQUARES).frame().where("id % 2 = 1").drop("square")
    assert SparkRows.of(odd).map(with_squares, SQUARES).collect()["square"].to_pylist() == [1, 9, 25]


def test_rows_that_are_cached_in_cells_are_the_same_rows(spark):
    rows = SparkRows.of(spark.range(120_000)).map(with_squares, SQUARES).cached_in_cells()
    assert rows.fold(sums, operator.add) == sum(number**2 for number in range(120_000))
    rows.release()
