"""Every sampler in METHODS is put through the same checks."""

import datetime
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.labelled.rows import LabelledArrays
from rulesift.labelled.table import label_table
from rulesift.sampling import tables
from rulesift.sampling.arrays import resample_arrays
from rulesift.sampling.settings import METHODS, SamplerSettings
from rulesift.sampling.tables import rebalance, resample_table

SCHEMA = (
    "id long, `x.y` double, number int, price decimal(8,2), code int, day date, colour string, "
    "notes map<string,int>, class string"
)
SIZES = {"common": 150, "rare": 50, "rarer": 30, None: 3}
OPTIONS = {"ignore": ["id", "notes"], "categorical": "code", "seed": 7}


@pytest.fixture(scope="module")
def rows():
    rng, rows = np.random.default_rng(0), []
    for shift, (label, size) in enumerate(SIZES.items()):
        for _ in range(size):
            x = None if len(rows) % 11 == 0 else rng.normal(shift)
            number, cents, code, day = rng.integers([1000, 10_000, 3, 28]).tolist()
            colour = ["red", "blue", None][len(rows) % 3]
            date = datetime.date(2020, 1, 1 + day)
            rows.append(
                (
                    2**60 + len(rows),
                    x,
                    number,
                    Decimal(cents) / 100,
                    code * 100,
                    date,
                    colour,
                    {"a": 1},
                    label,
                )
            )
    # Whole rows that are the same must still be counted, drawn and dropped one by one.
    rows[1:20] = [rows[0]] * 19
    rows[151] = rows[150]
    return rows


@pytest.fixture(scope="module")
def frame(spark, rows, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("rows") / "table")
    spark.createDataFrame(rows, SCHEMA).coalesce(1).write.parquet(folder)
    return spark.read.parquet(folder)


def as_bag(rows):
    return Counter(repr((*row[:3], float(row[3]), *row[4:])) for row in rows)


@pytest.fixture(scope="module", params=METHODS)
def outcome(request, frame):
    settings = SamplerSettings(method=request.param, percent=40 if request.param == "rus" else 250, **OPTIONS)
    resampled = resample_table(frame, "class", settings)
    return settings, resampled, resampled.frame.collect()


def test_columns_and_types_are_kept(frame, outcome):
    assert outcome[1].frame.dtypes == [*frame.dtypes, ("is_generated", "boolean")]


def test_original_rows_come_through_unchanged(rows, outcome):
    settings, _, result = outcome
    kept = as_bag(row[:-1] for row in result if not row.is_generated)
    assert kept < as_bag(rows) if settings.sampler.removes else kept == as_bag(rows)


def test_the_amount_is_met_exactly(outcome):
    settings, resampled, result = outcome
    expected = {**SIZES, "common": 90, "rare": 30} if settings.sampler.removes else dict(SIZES)
    for change in [] if settings.sampler.removes else resampled.classes[1:]:
        n_sources = change.neighbourhoods.border if settings.sampler.from_border else change.before
        expected[change.label] += (5 * n_sources + 1) // 2
    assert Counter(row["class"] for row in result) == expected
    assert {change.label: change.after for change in resampled.classes} | {None: 3} == expected


def test_only_smote_changes_values_and_never_a_category(rows, outcome):
    settings, _, result = outcome
    by_id = {row[0]: row for row in rows}
    pairs = [(row, by_id[row.id]) for row in result if row.is_generated]
    assert all(new[4:-1] == old[4:] and (new[1] is None) == (old[1] is None) for new, old in pairs)
    n_moved = sum(new[1:4] != old[1:4] for new, old in pairs)
    assert n_moved > 0.8 * len(pairs) if settings.sampler.interpolates else n_moved == 0


@pytest.mark.slow
def test_one_seed_gives_one_result_whatever_the_partitioning(frame, outcome):
    settings, _, result = outcome
    shuffled = frame.repartition(3).sortWithinPartitions(F.rand(1))
    assert as_bag(resample_table(shuffled, "class", settings).frame.collect()) == as_bag(result)


def test_rbos_copies_border_rows_only(spark):
    xs = [0, 1, 2, 10, 11, 30, 11.8, 12.5, 29, 31, 50, 51, 52]
    line = spark.createDataFrame([(float(x), at < 6) for at, x in enumerate(xs)], "x double, rare boolean")
    copies = rulesift.oversample(line, "rare", neighbors=2, percent=1000, minority=True).where("is_generated")
    drawn = Counter(row.x for row in copies.collect())
    assert (set(drawn), drawn.total()) == ({10, 11}, 20)


def test_smote_in_a_class_smaller_than_k_stays_on_the_line_between_its_rows(spark):
    rows = [
        ([0.0, 0.0], 0, 1),
        ([1.0, 2.0], 2**63 - 1, 1),
        *(([50.0, at], 5, 0) for at in np.arange(40.0).tolist()),
    ]
    frame = spark.createDataFrame(rows, "point array<double>, big long, c int")
    made = rulesift.oversample(frame, "c", method="smote").where("is_generated").collect()
    assert len({row.point[0] for row in made}) == 38
    for (x, y), big, *_ in made:
        assert 0 < x < 1
        assert (y, big / 2**63) == pytest.approx((2 * x, x))


def test_draws_from_several_buckets_reach_every_row_and_follow_the_seed(frame, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_PER_BUCKET", 8)

    def copies(seed):
        result = rulesift.oversample(frame, "class", method="ros", percent=2000, minority="rarer", seed=seed)
        return Counter(row.id for row in result.where("is_generated").collect())

    first = copies(1)
    assert (len(first), first.total()) == (30, 600)
    assert copies(2) != first


def test_balanced_classes_come_back_with_a_warning(spark, caplog):
    even = spark.range(10).select("id", (F.col("id") % 2).alias("c"))
    assert rulesift.oversample(even, "c").where("not is_generated").count() == 10
    assert "the classes are the same size" in caplog.text


@pytest.mark.parametrize(
    ("n_rows", "columns", "options", "message"),
    [
        (30, ["id as x", "'a' as c"], {}, "only one class, 'a'"),
        (9, ["id as x", "int(null) as c"], {}, "No row has a value"),
        (300, ["id as x", "id as c"], {}, "measurement or an identifier"),
        (5, ["id as x", "id < 2 as c"], {}, "only 5 rows to search. Use --neighbors 4"),
        (30, ["1.5 as x", "'a' as y", "id < 9 as c"], {}, r"Every feature is constant \(x, y\)"),
        (30, ["id < 9 as c"], {}, "No column is left"),
        (30, ["if(id = 3, double('inf'), id) as x", "id < 9 as c"], {}, "infinite .* as in: x"),
        (30, ["struct(id) as s", "id < 9 as c"], {}, "--ignore 's'"),
        (30, ["sequence(0, id) as v", "id < 9 as c"], {}, "arrays in 'v' differ in length"),
        (30, ["id as x", "id < 9 as c", "false as is_generated"], {}, "already has the column"),
        (30, ["id as x", "id < 9 as c"], {"minority": "yes"}, "classes are: false, true"),
        (30, ["id as size", "id < 9 as c"], {"method": "ros", "ignore": "sizes"}, "Did you mean 'size'"),
        (30, ["id as x", "id < 1 as c"], {"method": "smote"}, "one row, and no other"),
    ],
)
def test_a_table_that_cannot_be_resampled_says_why(spark, n_rows, columns, options, message):
    with pytest.raises(rulesift.InputError, match=message):
        rulesift.oversample(spark.range(0, n_rows, 1, 1).selectExpr(*columns), "c", **options)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_a_table_and_arrays_get_the_same_rows(spark, method):
    points = np.random.default_rng(3).normal(size=(90, 2)).tolist()
    frame = spark.createDataFrame(
        [(*point, int(at < 25)) for at, point in enumerate(points)], "x double, y double, c int"
    )
    table, settings = label_table(frame.coalesce(1), "c"), SamplerSettings(method=method, seed=5)
    in_order = np.array(table.rows_with_ids.orderBy("id").select(table.fields).collect())
    arrays = LabelledArrays(in_order[:, :2], np.empty((90, 0), int), in_order[:, 2].astype(int))
    expected = resample_arrays(arrays, settings).rows
    found = rebalance(table, settings).frame.drop("is_generated").collect()
    assert len(found) != 90
    assert sorted(map(list, found)) == sorted(np.column_stack([expected.numbers, expected.classes]).tolist())


def test_more_draws_than_one_batch_are_all_made(spark):
    table = spark.range(0, 30, 1, 1).selectExpr("id", "id < 10 as c")
    copies = rulesift.oversample(table, "c", method="ros", percent=3_000_000).where("is_generated")
    counts = [row["count"] for row in copies.groupBy("id").count().collect()]
    assert (len(counts), sum(counts)) == (10, 300_000)
    assert counts == pytest.approx([30_000] * 10, rel=0.03)
