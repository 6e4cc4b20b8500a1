import pyarrow as pa
import pyarrow.parquet as pq

from rulesift.engine.materialise import materialised


def test_files_that_changed_are_read_anew_while_their_old_rows_are_kept(spark, tmp_path):
    pq.write_table(pa.table({"day": [1]}), tmp_path / "monday.parquet")
    with materialised(spark.read.parquet(str(tmp_path))) as old:
        assert old.count() == 1
        pq.write_table(pa.table({"day": [2]}), tmp_path / "tuesday.parquet")
        with materialised(spark.read.parquet(str(tmp_path))) as new:
            assert new.count() == 2
