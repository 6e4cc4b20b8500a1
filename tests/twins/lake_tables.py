"""Folders that look like tables of a lake, for a Spark that has no connector to open them."""

import pyarrow as pa
import pyarrow.parquet as pq

MARKERS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/v1.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


def table_in(folder, kind):
    for name in (MARKERS[kind], "day=1/part-0.parquet"):
        (folder / name).parent.mkdir(parents=True)
    (folder / MARKERS[kind]).write_text("{}")
    pq.write_table(pa.table({"order": [1], "product": ["deleted"]}), folder / "day=1/part-0.parquet")
    return folder
