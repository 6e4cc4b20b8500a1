import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.chains import chained, kept_in_cells, selected, with_metadata
from rulesift.engine.folding import fold
from rulesift.engine.materialise import release


def with_squares(frame):
    def step(batches):
        for batch in batches:
            yield batch.append_column("square", pc.multiply(batch["id"], batch["id"]))

    return chained(frame, step, "id long, square long")


def n_trips_to_python(frame, capsys):
    frame.explain()
    return capsys.readouterr().out.count("MapInArrow")


def test_chained_steps_take_one_trip_to_python(spark, capsys):
    described = with_metadata(with_squares(spark.range(4)), "square", {"unit": "m2"})
    squares = selected(described, ["square"])
    assert [row.square for row in squares.collect()] == [0, 1, 4, 9]
    assert squares.schema["square"].metadata == {"unit": "m2"}
    assert n_trips_to_python(squares, capsys) == 1


def test_what_spark_does_between_two_steps_is_not_skipped(spark):
    odd = with_squares(spark.range(6)).where("id % 2 = 1").drop("square")
    assert [tuple(row) for row in with_squares(odd).collect()] == [(1, 1), (3, 9), (5, 25)]


def test_rows_that_are_kept_in_cells_are_the_same_rows(spark):
    rows, cells = kept_in_cells(with_squares(spark.range(120_000)))
    total = fold(
        rows, lambda batches: [pc.sum(pa.Table.from_batches(batches)["square"]).as_py()], int.__add__
    )
    assert (rows.count(), total) == (120_000, sum(number**2 for number in range(120_000)))
    release(cells)
