import pytest

from rulesift.log.block import blocks_in
from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings


@pytest.fixture
def write(tmp_path):
    """Write a file under the test's folder, and return its path."""

    def write_file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return str(path)

    return write_file


@pytest.fixture
def read(spark):
    """The sorted baskets of an input, and its record, whose accounts must add up."""

    def read_input(source, **options):
        baskets = load_baskets(spark, source, InputSettings(**options))
        found = [
            sorted(block.items.take(block.codes[first:end]).to_pylist())
            for block in blocks_in(baskets.rows.collect().to_batches())
            for first, end in zip(block.offsets, block.offsets[1:], strict=False)
        ]
        baskets.release()
        record = baskets.record()
        assert record["n"] == len(found)
        assert record["rows_used"] == (sum(map(len, found)) if "item" in options else len(found))
        return sorted(found), record

    return read_input


@pytest.fixture
def small_splits(spark):
    """Spark cuts text files into parts of about 2 KB, as it cuts large ones into parts of 128 MB."""
    spark.conf.set("spark.sql.files.maxPartitionBytes", 2048)
    yield
    spark.conf.unset("spark.sql.files.maxPartitionBytes")
