"""The task side of reading text, fed as Spark feeds it but without a JVM."""

import csv
import io
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.errors import InputError
from rulesift.reading.rows import DROP_REASON, LINE, kept_rows
from rulesift.reading.sources.failures import BackslashError, SplitFileError
from rulesift.reading.sources.header import HeaderTolerance, find_columns, match_header
from rulesift.reading.sources.text.basket_lines import LineParser, check_first_lines
from rulesift.reading.sources.text.delimited import ColumnParser
from rulesift.reading.sources.text.files import detect_delimiter
from rulesift.reading.sources.text.parts import WHOLE, guess_encoding, is_wide
from rulesift.reading.sources.text.records import Dialect, ParsedRow

WANTED = {"_c0": "order", "_c1": "item"}
# Enough rows to get past the head, which is always parsed with care, to the fast parser.
FILLER = "0,x\n" * 60


def batches(data, size, start=WHOLE, wide=False):
    lines = data.removesuffix(b"\n").split(b"\n") if wide else data.splitlines()
    for at in range(0, len(lines), size):
        some = pa.array(lines[at : at + size], pa.binary())
        yield pa.RecordBatch.from_pydict({"line": some, "start": [start] * len(some)})


def records(text):
    return [ParsedRow(line, cells) for line, cells in enumerate(csv.reader(io.StringIO(text)), 1)]


def parse(data, size=1000, start=WHOLE, encoding="utf-8", delimiter=",", backslashes=False, skip_rows=0):
    assumed = match_header(records("order,item"), WANTED, "", HeaderTolerance())[1]
    dialect = Dialect("log.csv", encoding, delimiter, backslashes)
    parser = ColumnParser(dialect, skip_rows, WANTED, assumed, [*WANTED, DROP_REASON], HeaderTolerance())
    tallies = Counter()
    fed = batches(data if isinstance(data, bytes) else data.encode(), size, start, is_wide(encoding))
    rows = [
        tuple(row.values()) for batch in kept_rows(parser(fed, tallies), tallies) for row in batch.to_pylist()
    ]
    return [row for row in rows if row != ("0", "x")], +tallies


def parse_lines(text, size=1000, delimiter=",", skip_rows=None):
    dialect = Dialect("log.csv", "utf-8", delimiter, False)
    parser = LineParser(dialect, skip_rows, ["_c0", DROP_REASON, LINE])
    kept = kept_rows(parser(batches(text.encode(), size), Counter()), Counter())
    return {row[LINE]: row["_c0"] for batch in kept for row in batch.to_pylist()}


cells = st.text('ab,;"\n é', min_size=1, max_size=6).map(lambda text: f"<{text}>")


@given(
    st.lists(st.tuples(cells, cells), max_size=12), st.integers(1, 70), st.sampled_from(["\n", "\r\n", "\r"])
)
def test_what_a_csv_writer_wrote_is_read_back_in_batches_of_any_size(rows, size, line_end):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    text = f"order,item\n{FILLER}{out.getvalue()}".replace("\n", line_end)
    found, tallies = parse(text, size)
    assert found == rows
    assert tallies == {"rows": len(rows) + 60}


@given(st.lists(st.lists(cells, min_size=1, max_size=4), max_size=12), st.integers(1, 70))
def test_ragged_baskets_are_read_back(baskets, size):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(baskets)
    assert list(parse_lines(FILLER + out.getvalue(), size).values())[60:] == baskets


@pytest.mark.parametrize("filler", ["", FILLER])
@pytest.mark.parametrize(
    ("row", "item"),
    [
        ('1,"7"" PLATE, RED"', '7" PLATE, RED'),
        ('1,7" PLATE', '7" PLATE'),
        ('1, "PLATE, RED"', "PLATE, RED"),
        ('1,"C:\\"', "C:\\"),
        ("1,NA", "NA"),
        ("1,null", "null"),
        ("1,007", "007"),
        ("1,tea\0", "tea"),
        ("1,", None),
    ],
)
def test_a_cell_is_taken_as_written(filler, row, item):
    assert parse(f"order,item\n{filler}{row}\n2,z\n")[0] == [("1", item), ("2", "z")]


@pytest.mark.parametrize("filler", ["", FILLER])
def test_titles_empty_rows_and_repeated_headers_are_counted(filler):
    found, tallies = parse(f"Sales, May\n\nItem,ORDER\n{filler}a,1\n\n   \n,\nItem,ORDER\nb,2")
    assert [row for row in found if row != ("x", "0")] == [("1", "a"), ("2", "b")]
    assert tallies == {"rows": 8 + filler.count("\n"), "header": 3, "empty": 3}


@pytest.mark.parametrize("filler", ["", FILLER])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,PLATE, RED", "has 3 fields, but the header names 2: '2,PLATE, RED'"),
        ("2", "has 1 fields"),
        ('2,"open\n3,b', "opens a quote"),
        ('2,"7 PLATE\n3,12" RULER', "opens a quote"),
    ],
)
def test_a_broken_row_is_named_with_its_file_and_line(filler, row, message):
    line = 3 + filler.count("\n")
    with pytest.raises(InputError, match=f"Line {line} of log.csv {message}"):
        parse(f"order,item\n{filler}1,a\n{row}\n4,c\n")


def test_a_delimiter_at_the_end_of_each_row_hides_no_extra_field():
    padded = FILLER.replace("\n", ",\n")
    for header in ("order,item", "order,item,"):
        assert parse(f"{header}\n{padded}1,a,\n")[0] == [("1", "a")]
        with pytest.raises(InputError, match="PLATE, RED"):
            parse(f"{header}\n{padded}2,PLATE, RED\n")


@pytest.mark.parametrize("row", ['1,"7\\" PLATE"', '1,"PLATE 7\\""'])
def test_quotes_escaped_as_spark_writes_them_are_recognised(row):
    text = f"order,item\n{FILLER}{row}\n2,b\n"
    with pytest.raises(BackslashError):
        parse(text)
    assert parse(text, backslashes=True)[0] == [("1", row[3:-1].replace("\\", "")), ("2", "b")]


@pytest.mark.parametrize(
    ("text", "start"),
    [('order,item\n1,"cut off\n', 0), ('here"\n2,b\n', 4096), ("item,order\na,1\n", 0)],
)
def test_a_part_that_cannot_be_read_alone_asks_for_whole_files(text, start):
    with pytest.raises(SplitFileError):
        parse(text, start=start)


@pytest.mark.parametrize(
    ("encoding", "items"),
    [
        ("cp1252", ["café"]),
        ("cp1252", ["crème fraîche", "pâté"]),
        ("cp1252", ["piña en almíbar", "jamón ibérico", "champiñón"]),
        ("cp1252", ["Baker’s choice – €5"]),
        ("cp1250", ["mąka", "żółty ser", "śledź"]),
        ("cp1251", ["молоко", "хлеб"]),
        ("gbk", ["牛奶", "面包", "鸡蛋"]),
        ("shift_jis", ["牛乳", "パン", "たまご"]),
        ("utf-16", ["上海", "不 tea"]),
        ("utf-16-be", ["tea", "milk"]),
    ],
)
@pytest.mark.parametrize("size", [1, 1000])
def test_an_encoding_is_guessed_and_decoded(encoding, items, size):
    data = ("order,item\r\n" + "".join(f"1,{item}\r\n" for item in items)).encode(encoding)
    guess = guess_encoding(data)
    assert parse(data, size, encoding=guess)[0] == [("1", item) for item in items]


def test_a_utf8_file_among_those_of_a_code_page_is_refused():
    with pytest.raises(InputError, match=r"log\.csv is UTF-8.*--encoding"):
        parse("order,item\n1,café\n", encoding="windows-1252")


def test_a_wrong_stated_encoding_is_refused():
    with pytest.raises(InputError, match=r"log\.csv is not all utf-8"):
        parse("order,item\n1,café\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "extension", "delimiter"),
    [
        ("order;item;price\n1;tea;2,5\n2;jam;3,5\n", "csv", ";"),
        ("order,item\n1,a;b;c\n2,c;d\n", "csv", ","),
        ("order|item\n1|tea, green\n2|jam\n", "txt", "|"),
        ("Sales, May\n\norder\titem\n1\ttea\n2\tjam\n", "csv", "\t"),
        ("tea, green\njam\n", "tsv", "\t"),
        ("tea\n" * 100 + "tea;jam\n", "csv", ";"),
        ("sep=;\na,b;c,d\n", "csv", ";"),
        ("1 2 3\n4 5\n", "txt", " "),
        ("whole milk\ngreen tea\n", "csv", ","),
        ("milk tea\njam\n", "dat", " "),
    ],
)
def test_the_delimiter_is_found(text, extension, delimiter):
    assert detect_delimiter(text, f"log.{extension}", is_fimi=extension == "dat") == delimiter


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,b,c\n1,2,3\n", ["a", "b", "c"]),
        ("Report\nExported,today\n\na,b,c,d,e\n1,2,3,4,5\n6,7,8,9,0\n1,2,3,4,5\n", list("abcde")),
        ("Report,,\n,,\na,b,c\n1,2,3\n4,5,6\n", ["a", "b", "c"]),
        (" a ,b\xa0c,\n1,2,\n", ["a", "b c"]),
        (",a,A\n0,1,2\n", ["column 1", "a", "A (2)"]),
    ],
)
def test_the_header_is_found_by_its_shape(text, names):
    assert find_columns(records(text), [], False, "t.csv") == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "looks like data"),
        ("red,round\nred,long\ngreen,round\n", "looks like data"),
        ("a,,c,d\n1,2,3,4\n", "no name for column 2"),
        ("tea,jam\ntea\ntea,jam,milk\nmilk,egg,tea,jam\n", "--layout lines"),
    ],
)
def test_a_first_row_that_is_no_header_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        find_columns(records(text), [], False, "t.csv")


def test_baskets_keep_their_line_numbers_past_headings_and_empty_lines():
    assert parse_lines("sep=,\nItem 1,Item 2\ntea,\n,\n\njam,tea,egg\n") == {
        3: ["tea", ""],
        6: ["jam", "tea", "egg"],
    }
    assert parse_lines("# made in May\n#1 tea\n") == {2: ["#1 tea"]}
    assert parse_lines("item1,item2\nitem3\n") == {1: ["item1", "item2"], 2: ["item3"]}
    assert parse_lines('A "title\ntea\n', skip_rows=1) == {2: ["tea"]}


@pytest.mark.parametrize("size", [1, 1000])
def test_any_white_space_separates_fimi_items(size):
    assert list(parse_lines(" 1  2\t3 \n" * 70, size, " ").values()) == [["1", "2", "3"]] * 70


def test_a_title_with_no_empty_line_below_it_is_named_unless_lone_baskets_are_common():
    baskets = "tea,jam\ntea,egg\n" * 10
    [notice] = check_first_lines(records(f"Sales of May,,\nFirst,Second\n{baskets}"), "t.csv")
    assert "'Sales of May'" in notice and "--skip-rows 2" in notice
    assert check_first_lines(records(f"saffron\n{baskets}truffle\n"), "t.csv") == []
    assert check_first_lines(records(f"# Exported in May\n{baskets}"), "t.csv") == []


def test_a_title_above_baskets_is_refused_but_an_empty_line_is_not():
    baskets = "tea,jam\ntea,egg\n" * 10
    with pytest.raises(InputError, match="--skip-rows 2"):
        check_first_lines(records(f"Sales of May\n\n{baskets}"), "t.csv")
    assert check_first_lines(records(f"tea,rice\n\n{baskets}"), "t.csv") == []
