"""Tables whose connector Spark lacks. tests/deployment/table_formats.py reads real ones."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulesift
from rulesift.errors import InputError
from twins.lake_tables import MARKERS, table_in


@pytest.mark.parametrize("kind", MARKERS)
@pytest.mark.parametrize("part", ["", "/day=1", "/*/*.parquet", "/day=1/part-0.parquet"])
def test_a_table_is_refused_with_the_line_that_adds_its_connector(spark, tmp_path, kind, part):
    table = table_in(tmp_path / "orders", kind)
    with pytest.raises(InputError, match=rf"(?s)the {kind} table {table}.*packages=\S+{kind.lower()}"):
        rulesift.read_baskets(spark, f"{table}{part}", basket="order", item="product", format="parquet")


@pytest.mark.parametrize("kind", MARKERS)
@pytest.mark.parametrize("part", ["", "/*/orders", "/*/*/day=*"])
def test_a_folder_or_glob_that_takes_in_a_table_is_refused(spark, tmp_path, kind, part):
    table = table_in(tmp_path / "shop/orders", kind)
    with pytest.raises(InputError, match=f"takes in the {kind} table {table},"):
        rulesift.read_baskets(spark, f"{tmp_path}{part}", basket="order", item="product", format="parquet")


@pytest.mark.parametrize(
    ("version", "advice"),
    [
        ("4.1.4", r"Add it with:\s+\S+ \S+runtime-4\.1_2\.13"),
        ("4.3.0", r"'pyspark==4\.1\.\*'.*runtime-4\.1_2\.13"),
    ],
)
def test_the_advice_names_only_a_connector_that_exists(spark, tmp_path, monkeypatch, version, advice):
    monkeypatch.setattr(type(spark), "version", property(lambda _: version))
    with pytest.raises(InputError, match=f"(?s){advice}"):
        rulesift.read_table(spark, table_in(tmp_path / "orders", "Iceberg"))


def test_an_export_beside_a_table_is_read(spark, tmp_path):
    table_in(tmp_path / "orders", "Delta")
    (tmp_path / "orders_export").mkdir()
    pq.write_table(pa.table({"order": [1], "product": ["tea"]}), tmp_path / "orders_export/part-0.parquet")
    baskets = rulesift.read_baskets(spark, tmp_path / "orders_export", basket="order", item="product")
    assert [row["items"] for row in baskets.collect()] == [["tea"]]
