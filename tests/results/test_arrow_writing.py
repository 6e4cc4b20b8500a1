"""Tables that Arrow wrote, against the same rows from Spark's own writer."""

import pandas as pd
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality

import rulesift
from rulesift.results import parquet as sharing

LINES = {
    "order": [1, 1, 2, 2, 3, 3, 3],
    "sku": list("abababc"),
    "name": list("茶B茶B茶BC"),
    "price": [1.5] * 7,
}


@pytest.mark.slow
@pytest.mark.parametrize("min_count", [1, 9])
def test_both_writers_give_the_same_tables(spark, tmp_path, monkeypatch, min_count):
    mined = rulesift.mine(
        pd.DataFrame(LINES), basket="order", item="sku", item_name="name", min_count=min_count
    )
    mined.save(tmp_path / "arrow")
    monkeypatch.setattr(sharing, "suits_arrow", lambda frame: False)
    mined.save(tmp_path / "spark")
    for table in ("itemsets", "items", "rules", "baskets"):
        folders = [tmp_path / writer / table for writer in ("arrow", "spark")]
        ours, sparks = (spark.read.parquet(str(folder)) for folder in folders)
        assert ours.schema == sparks.schema
        assert_df_equality(ours, sparks, ignore_row_order=True)
        assert pq.read_table(folders[0]).schema.types == pq.read_table(folders[1]).schema.types
        assert (folders[0] / "_SUCCESS").exists()
