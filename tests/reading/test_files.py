"""Files, folders and formats, read through Spark."""

import gzip
import random
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from rulesift.errors import InputError

LINES = {"basket": "order", "item": "item"}
BASKETS = [["007", "café"], ["7"]]
TABLE = pa.table({"order": [1, 1, 2], "item": ["café", "007", "7"]})


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a [copy] 100%/log.CSV", "\ufeffOrder,ITEM\r1,café\r1, 007\r2,7", "utf-8"),
        ("log.csv", "Sales\n\norder;item;price\r\n1;café;2,5\r\n1;007;1,5\r\n;;\r\n2;7;3\r\n", "cp1252"),
        ("log.txt", "order\titem\r\n1\tcafé\r\n1\t007\r\n2\t7\r\n", "utf-16"),
        ("log.tsv.gz", gzip.compress("order\titem\n1\tcafé\n1\t007\n2\t7\n".encode()), None),
        ("log.jsonl", '{"order":1,"item":"café"}\n{"item":"007","order":1}\n\n{"order":2,"item":7}', "utf-8"),
    ],
)
def test_the_same_log_saved_in_other_ways_gives_the_same_baskets(read, write, name, content, encoding):
    assert read(write(name, content, encoding), **LINES)[0] == BASKETS


def test_parquet_orc_and_catalog_tables(spark, read, tmp_path):
    pq.write_table(TABLE, tmp_path / "log.parquet")
    orc.write_table(TABLE, tmp_path / "log.orc")
    spark.read.parquet(str(tmp_path / "log.parquet")).createOrReplaceTempView("order_log")
    for source in (tmp_path / "log.parquet", tmp_path / "log.orc", "table:order_log"):
        assert read(source, **LINES)[0] == BASKETS
    with pytest.raises(InputError, match="no table 'absent'"):
        read("table:absent", **LINES)


def test_files_of_a_folder_are_joined_by_name_and_notes_are_passed_over(read, write, tmp_path):
    write("2024/a.csv", "order,item\n1,café\n")
    write("2025/a.csv", "Title\nItem,note,Order\n007,,1\n7,,2\n")
    write("empty.csv", "")
    write("README.md", "About, these, files\n")
    found, record = read(tmp_path, **LINES)
    assert found == BASKETS
    assert "README.md" in record["notices"][0]
    assert read(tmp_path / "2024" / "*.csv", **LINES)[0] == [["café"]]
    write("2026/b.csv", "3,tea\n")
    with pytest.raises(InputError, match=r"2026/b\.csv lacks 'Order', 'Item'"):
        read(tmp_path, **LINES)


def test_a_file_read_again_after_it_changed_is_not_answered_from_the_cache(spark, write):
    from rulesift import read_baskets

    for item in ("tea", "jam"):
        assert read_baskets(spark, write("log.dat", item)).collect()[0].items == [item]


def test_an_encoding_that_shows_only_after_the_sample_stops_the_job_with_the_way_out(read, write):
    log = write("log.csv", "order,item\n" + "1,tea\n" * 1500 + "2,café\n", "cp1252")
    with pytest.raises(InputError, match=r"log\.csv is not all utf-8.*--encoding"):
        read(log, **LINES)
    assert read(log, encoding="cp1252", **LINES)[0] == [["café"], ["tea"]]


def test_a_large_file_is_read_in_parts_and_line_breaks_in_quotes_survive_the_cuts(
    spark, read, write, small_splits
):
    rng = random.Random(0)
    orders = [rng.randrange(40) for _ in range(300)]
    for template in ("item {} of the range", '"item {}\n1,of\n2,the\n3,range"'):
        text = "order,item\n" + "".join(f"{order},{template.format(at)}\n" for at, order in enumerate(orders))
        expected = [
            sorted(template.format(at).strip('"') for at, order in enumerate(orders) if order == basket)
            for basket in set(orders)
        ]
        assert read(write("log.csv", text), **LINES)[0] == sorted(expected)


def test_each_part_of_a_large_file_is_a_task_of_its_own(spark, write, small_splits):
    from pyspark.sql import functions as F

    from rulesift import read_table

    table = read_table(spark, write("log.csv", "order,item\n" + "1,green tea\n" * 400))
    assert len(table.groupBy(F.spark_partition_id().alias("task")).count().collect()) == 3


def test_what_spark_wrote_as_csv_is_read_back(spark, read, tmp_path):
    items = ['7" PLATE, RED', 'PLATE 7"']
    spark.createDataFrame([(1, item) for item in items], "order int, item string").write.csv(
        str(tmp_path / "log"), header=True
    )
    assert read(tmp_path / "log", **LINES)[0] == [items]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "on the export"])
    for title, rows in [("May", [[1, "café"], [1, "007"], [], [2, 7]]), ("June", [[3, 12345678901234]])]:
        sheet = book.create_sheet(title)
        for row in [
            ["Sales"],
            ["order", "item", "day"],
            *([*row, datetime(2024, 5, 1)] * bool(row) for row in rows),
        ]:
            sheet.append(row)
        if title == "May":
            sheet.merge_cells("A3:A4")
        book.save(tmp_path / f"{title}.xlsx")
    found, record = read(tmp_path / "May.xlsx", time="day", since="2024-05-01", **LINES)
    assert (found, record["sheets"], record["rows_left_out"]) == (BASKETS, ["May"], {"empty": 1, "header": 1})
    with pytest.raises(InputError, match=r"sheets May, June.*--sheet"):
        read(tmp_path / "June.xlsx", **LINES)
    assert read(tmp_path / "June.xlsx", sheet=("May", "June"), **LINES)[0] == sorted(
        [*BASKETS, ["12345678901234"]]
    )


LONG = "order,item\n" + "".join(f"{order},item {order * 7919 % 10007}\n" for order in range(20_000))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "wide.csv",
            "order,item,n\n" + "1,a,1\n" * 1500 + "2,PLATE, RED,3\n",
            r"Line 1,502 of .*wide\.csv has 4",
        ),
        ("cut.csv.gz", gzip.compress(LONG.encode())[:-2000], r"cut\.csv\.gz cannot be read"),
        ("bad.parquet", b"PAR1 and then nothing of the kind", r"bad\.parquet cannot be read"),
        ("bad.orc", b"ORC and then nothing of the kind", r"bad\.orc"),
        ("bad.xlsx", b"no workbook", r"bad\.xlsx is damaged"),
        ("bad.jsonl", '{"order":1,"item":"a"}\n{"order":2,', r"'\{\"order\":2,' of .*bad\.jsonl"),
        ("log.zip", b"PK\3\4\0\0", "Unpack an archive"),
        ("book.csv", b"PK\3\4\0\0", "zip archive or workbook"),
        ("empty.xlsx", "", r"empty\.xlsx has no rows"),
        ("empty.parquet", "", r"empty\.parquet"),
        ("empty.csv", "", r"empty\.csv has no rows"),
        ("header.csv", "order,item\n", r"header\.csv has no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 14 else "",
)
def test_a_bad_file_stops_the_job_and_is_named(read, write, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content), **LINES)


def test_a_damaged_file_among_good_ones_and_a_missing_one_are_named(read, write, tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    whole = (tmp_path / "a.parquet").read_bytes()
    write("b.parquet", whole[:4] + bytes(40) + whole[44:])
    with pytest.raises(InputError, match=r"b\.parquet cannot be read"):
        read(tmp_path, **LINES)
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read(tmp_path / "absent.csv", **LINES)
