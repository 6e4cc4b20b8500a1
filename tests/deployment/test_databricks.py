"""What Databricks is reported to refuse, refused here by a local Spark."""

import pandas as pd
import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.errors import InputError
from rulesift.results import locations
from rulesift.results import parquet as sharing

LINES = pd.DataFrame({"order": [1, 1, 2, 2], "item": ["tea", "milk"] * 2})


def test_a_volume_is_given_to_spark_without_a_scheme(spark, tmp_path, monkeypatch):
    def refusing_file_uris(method):
        def call(self, paths, *arguments, **options):
            assert "file:" not in str(paths)
            return method(self, paths, *arguments, **options)

        return call

    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "client.4")
    monkeypatch.setattr(locations, "_VOLUMES", str(tmp_path), raising=False)
    monkeypatch.setattr(sharing, "suits_arrow", lambda frame: False)
    reader, writer = type(spark.read), type(spark.range(0).write)
    for kind, name in ((reader, "load"), (reader, "parquet"), (writer, "parquet")):
        monkeypatch.setattr(kind, name, refusing_file_uris(getattr(kind, name)))
    (tmp_path / "orders/day=1").mkdir(parents=True)
    LINES.to_parquet(tmp_path / "orders/day=1/part.parquet")
    rulesift.mine(tmp_path / "orders", basket=["order", "day"], item="item", min_count=1).save(
        tmp_path / "out"
    )
    assert rulesift.open(tmp_path / "out").rules.count() == 2


def test_a_volumes_files_are_named_by_their_paths():
    assert locations.shown(locations.from_spark("dbfs:/Volumes/shop/a.csv")) == "/Volumes/shop/a.csv"


def test_a_file_that_lacks_a_column_is_named_without_input_file_name(spark, tmp_path, monkeypatch):
    monkeypatch.delattr(F, "input_file_name")
    LINES.rename(columns={"item": "product"}).to_parquet(tmp_path / "a.parquet")
    LINES.to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"a\.parquet has no column 'item'"):
        rulesift.inspect(tmp_path, basket="order", item="item")
