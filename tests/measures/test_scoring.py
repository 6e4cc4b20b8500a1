import math
import random
from itertools import combinations

import pytest

from rulesift import add_measures, register_measure, unregister_measure
from rulesift.errors import InputError
from rulesift.measures.catalogue import DEFAULT
from rulesift.measures.scoring import LOWER_IS_BETTER

COUNTS = "n long, n_antecedent long, n_consequent int, n_both long"


def test_measures_are_appended_with_null_for_undefined_and_infinity_for_x_over_0(spark):
    rows = [("plain", 0.0, 100, 40, 50, 30), ("exact", 0.0, 100, 20, 50, 20)]
    rows += [("everywhere", 0.0, 100, 40, 100, 40), ("uncounted", 0.0, 100, None, 50, 30)]
    scored = add_measures(spark.createDataFrame(rows, f"`a.b` string, Lift double, {COUNTS}"))
    assert scored.dtypes[0] == ("a.b", "string")
    assert scored.dtypes[5:] == [(measure.name, "double") for measure in DEFAULT]
    assert {row[0]: (row.lift, row.conviction) for row in scored.collect()} == {
        "plain": (1.5, 2.0),
        "exact": (2.0, math.inf),
        "everywhere": (1.0, None),
        "uncounted": (None, None),
    }


def test_a_measure_from_a_module_that_executors_cannot_import_reaches_them(spark, tmp_path, monkeypatch):
    (tmp_path / "shop_measures.py").write_text("PRICE = 3\ndef lost_sales(t):\n    return PRICE * t.b\n")
    monkeypatch.syspath_prepend(tmp_path)
    register_measure(lower_is_better=True)(__import__("shop_measures").lost_sales)
    try:
        rules = spark.createDataFrame([(100, 40, 50, 30)], COUNTS)
        scored = add_measures(rules, ["lost_sales", "antecedent support", "stdLift"], min_confidence=0.5)
    finally:
        unregister_measure("lost_sales")
    assert scored.first()[4:] == (30.0, 0.4, 0.5)
    assert scored.schema["lost_sales"].metadata == {LOWER_IS_BETTER: True}


def test_improvement_compares_with_the_sub_rules_that_the_set_holds(spark):
    chance = random.Random(5)
    antecedents = [x for length in range(1, 6) for x in combinations("abcdef", length)]
    sides = [(x, y) for x in antecedents for y in ("y", "z", "yz") if chance.random() < 0.4]
    # Far too long to look up by its subsets.
    sides.append((("a", *(f"k{i}" for i in range(40))), "y"))
    both = {side: chance.randint(1, 50) for side in sides}
    rows = [(list(x)[::-1], list(y), 200, 50, 60, count) for (x, y), count in both.items()]
    rules = spark.createDataFrame(rows, f"antecedent array<string>, consequent array<string>, {COUNTS}")
    found = add_measures(rules, "improvement,boost,LIC").collect()
    assert len(found) == len(rows)
    for row in found:
        simpler = [
            n for (x, y), n in both.items() if list(y) == row.consequent and set(x) < set(row.antecedent)
        ]
        if simpler:
            gain, factor = (row.n_both - max(simpler)) / 50, row.n_both / max(simpler)
            assert row[6:] == pytest.approx((gain, factor, factor))
        else:
            assert row[6:] == (None, None, None)


def test_wrong_columns_and_parameters_are_refused_before_any_work(spark):
    rules = spark.createDataFrame([], COUNTS)
    with pytest.raises(InputError, match="'n_both' is missing"):
        add_measures(rules.drop("n_both"))
    with pytest.raises(InputError, match="'n' is of type string"):
        add_measures(rules.withColumn("n", rules.n.cast("string")))
    with pytest.raises(InputError, match="need the array columns"):
        add_measures(rules, ["boost"])
    with pytest.raises(InputError, match="level is 99"):
        add_measures(rules, ["hyperLift"], level=99)
