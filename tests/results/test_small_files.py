import csv
import io
import json
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.results.encoding import csv_text, json_text
from rulesift.results.locations import holds, resolve
from rulesift.results.redaction import redact


def read_csv(table):
    return list(csv.reader(io.StringIO(csv_text(table), newline="")))


def test_text_that_looks_like_a_formula_stays_text_and_numbers_stay_numbers():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-", " =2", "tea", None], "lift": [-1.5, 2, 3, 4, 5, 6]})
    names, lifts = zip(*read_csv(table), strict=True)
    assert names == ("'=name", "'=1+1", "'@x", "'-", "' =2", "tea", "")
    assert lifts[1] == "-1.5"


@given(st.lists(st.text(st.characters(codec="utf-8")), max_size=4))
def test_any_list_of_items_reads_back_from_a_csv(items):
    [_, row] = read_csv(pd.DataFrame({"list": [items], "array": [np.array(items, object)]}))
    assert list(map(json.loads, row)) == [items, items]


def test_json_is_strict_whatever_it_is_given():
    @dataclass
    class Fold:
        scores: object

    data = {
        1: Fold(np.array([0.5, np.nan, -np.inf])),
        "n": np.int64(3),
        "day": date(2024, 1, 2),
        "set": {2, 1},
    }
    assert json.loads(json_text(data), parse_constant=pytest.fail) == {
        "1": {"scores": [0.5, None, "-Infinity"]},
        "n": 3,
        "day": "2024-01-02",
        "set": [1, 2],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3a://KEY:se/cr+et@bucket/log", "s3a://***@bucket/log"),
        ("read ftp://ann:p@ss@host/a twice", "read ftp://***@host/a twice"),
        ("https://token@host/a", "https://***@host/a"),
        ("sc://host:443/;token=abc;use_ssl=true", "sc://host:443/;token=***;use_ssl=true"),
        ("wasbs://box@account/a?sv=1&sig=abc", "wasbs://box@account/a?sv=1&sig=***"),
        (
            "https://host/a?X-Amz-Credential=a&X-Amz-Signature=b",
            "https://host/a?X-Amz-Credential=***&X-Amz-Signature=***",
        ),
        ("hdfs://host:8020/user/ann@example/log", None),
        ("file:///home/ann@example/a:b@c", None),
        ("https://shop/item?id=7", None),
        ("key=value", None),
    ],
)
def test_credentials_are_masked_and_nothing_else(text, expected):
    assert redact(text) == (expected or text)


@pytest.mark.parametrize("spelling", ["out", "./a/../out/", "~/out", "file:{}/out", "file://{}/out"])
def test_every_spelling_of_a_local_folder_gives_one_uri(tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert resolve(spelling.format(tmp_path)) == f"file://{tmp_path}/out"


@pytest.mark.parametrize(
    ("spelling", "uri"),
    [
        ("hdfs:/x", "hdfs:///x"),
        ("dbfs:/x/", "dbfs:///x"),
        ("hdfs:///", "hdfs:///"),
        ("s3a://bucket/", "s3a://bucket"),
        ("hdfs://host:8020/x", "hdfs://host:8020/x"),
    ],
)
def test_no_spelling_of_a_store_is_taken_for_a_local_folder(spelling, uri):
    assert resolve(spelling) == uri


@pytest.mark.parametrize(
    ("folder", "uri", "expected"),
    [
        ("hdfs:///orders", "hdfs://host:8020/orders/out", True),
        ("hdfs://host/orders", "hdfs://host:8020/orders", True),
        ("s3://bucket", "s3a://KEY:se/cret@bucket/log", True),
        ("s3a://bucket/log", "s3a://other/log", False),
        ("abfss://one@account/log", "abfss://other@account/log", False),
        ("hdfs:///orders", "file:///orders/out", False),
    ],
)
def test_a_folder_is_known_in_each_of_its_spellings(folder, uri, expected):
    assert holds(folder, uri) is expected
