import csv
import math

import numpy as np
import pyarrow as pa
import pytest

from rulesift.engine import sizing
from rulesift.log.block import Block
from rulesift.sifting.shortlist.repeats import Anchor, Repeats
from rulesift.sifting.shortlist.soundness import SoundnessTest
from rulesift.stats.corrections import CriticalValues, RuleSpace
from twins import sifting as twin
from twins.held import held_tester


def log_tester(baskets, one_band=False):
    coded = pa.array([item for basket in baskets for item in basket]).dictionary_encode()
    offsets = np.cumsum([0, *map(len, baskets)]).astype(np.int32)
    return held_tester(Block(coded.dictionary, offsets, np.array(coded.indices)), one_band=one_band)


def table_of(rules):
    return pa.Table.from_pylist([vars(rule) for rule in rules])


@pytest.mark.parametrize("one_band", [False, True])
def test_lifts_and_p_values_equal_the_slow_twin(shop, one_band, monkeypatch):
    monkeypatch.setattr(sizing, "COUNTS_AT_A_TIME", 10_000)
    rules = twin.rules_of(shop, min_count=25, max_length=4, max_consequent=3)[::3]
    log, test = twin.Log(shop, 4, 3, one_band), SoundnessTest(CriticalValues(0.05, RuleSpace(22), 4, 3), 1.1)
    sound, misses, _ = test.assess(table_of(rules), log_tester(shop, one_band))
    found = pa.concat_tables([sound, misses]).sort_by("rule_id").to_pydict()
    rules.sort(key=lambda rule: rule.rule_id)
    likely = [rule for rule in rules if log.adjusted_lift(rule) >= 1.1 and log.p_value(rule) <= 0.05]
    assert found["rule_id"] == [rule.rule_id for rule in likely]
    for name in ("adjusted_lift", "p_value", "critical_value"):
        assert found[name] == pytest.approx(list(map(getattr(log, name), likely)), rel=1e-8, abs=1e-300)
    assert 0 < len(sound) < len(likely) < len(rules)


def test_a_needless_item_on_either_side_makes_a_rule_unsound():
    baskets = [{"tea", "lemon"}, {"bread", "jam"}] * 200
    baskets = [basket | {"bag" if number % 4 < 2 else "box"} for number, basket in enumerate(baskets)]
    rules = [rule for rule in twin.rules_of(baskets, 1, 3, 2) if "tea" in twin.items_of(rule)]
    sound, *_ = SoundnessTest(CriticalValues(0.05, RuleSpace(6), 3, 2), 1.1).assess(
        table_of(rules), log_tester(baskets)
    )
    assert set(sound["rule_id"].to_pylist()) == {"tea>lemon", "lemon>tea"}


def test_groceries_has_the_23_sound_pairs_of_an_independent_prototype(shared):
    with open(shared / "data" / "logs" / "groceries.csv", newline="") as file:
        baskets = [{item.strip() for item in row if item} for row in csv.reader(file)]
    rules = twin.rules_of(baskets, min_count=10, max_length=2)
    test = SoundnessTest(CriticalValues(0.05, RuleSpace(169), 5, 1), 1.1)
    sound = (
        test.assess(table_of(rules), log_tester(baskets))
        .sound.to_pandas()
        .query("n_both >= 0.1 * n_antecedent")
    )
    assert len({frozenset(rule_id.split(">")) for rule_id in sound.rule_id}) == 23


@pytest.mark.parametrize(("max_consequent", "n_targets"), [(1, 6), (2, 6), (4, 6), (1, 1), (3, 2)])
def test_every_rule_that_could_be_formed_is_paid_for(max_consequent, n_targets):
    formed = twin.rules_of([set("abcdef")], 1, 4, max_consequent)
    lengths = [
        len(twin.items_of(rule)) for rule in formed if set(rule.consequent) <= set("abcdef"[:n_targets])
    ]
    critical = CriticalValues(0.05, RuleSpace(6, n_targets), 4, max_consequent)
    assert np.exp(critical.logs(np.array(lengths))).sum() == pytest.approx(0.05)


def test_a_very_long_rule_still_has_a_critical_value():
    assert -math.inf < CriticalValues(0.05, RuleSpace(10**6), 300, 1).logs(np.array([300]))[0] < -1000


def test_a_requested_consequent_may_be_in_any_number_of_picks():
    rules = [rule for rule in twin.rules_of([set("cy")], 1, 2) if rule.consequent == ("y",)]
    picks = [Anchor(["a", "y"], 1), Anchor(["b", "y"], 1)]
    assert Repeats(table_of(rules), exempt=[]).item_used_twice(picks).tolist() == [True]
    assert Repeats(table_of(rules), exempt=["y"]).item_used_twice(picks).tolist() == [False]
