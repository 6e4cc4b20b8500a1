"""Each listed rule in each week or month. A season moves its volume, and seldom its adjusted lift."""

import numpy as np
import pyarrow as pa

from rulesift.log.roles import DAY, MONTH
from rulesift.log.sides import Sides
from rulesift.log.time_groups import group_of
from rulesift.sifting.columns import TREND_COLUMNS
from rulesift.stats.questions import Evidence, Questions
from rulesift.stats.tester import RuleTester, rounded

# A log of up to so many days goes by weeks.
_SHORT_LOG = 183


def find_trends(rules: pa.Table, tester: RuleTester) -> pa.Table | None:
    """None unless the log has two periods. The chances are those that were fitted to the whole log."""
    test = tester.stratified
    if test is None or MONTH not in test.strata.values or not len(rules):
        return None
    kind = DAY if DAY in test.strata.values else MONTH
    numbers = test.strata.values[kind].to_pylist()
    known = [number for number in numbers if number is not None]
    if kind == DAY:
        name = "week" if max(known, default=0) - min(known, default=0) < _SHORT_LOG else "month"
        labels = {number: group_of(name, number) for number in known}
    else:
        labels = {number: str(np.datetime64(number, "M")) for number in known}
    if len(periods := sorted(set(labels.values()))) < 2:
        return None
    # Baskets with no date have a last group, which is not shown.
    groups = np.array(
        [len(periods) if number is None else periods.index(labels[number]) for number in numbers]
    )
    sides = Sides.of(rules)
    sums = test.among_all(sides.vocabulary, Questions.about_rules(sides), test.vote_by_group(kind, groups))
    found = Evidence(*rounded(sums[:, : len(periods), 0]).reshape(-1, sums.shape[-1]).T)
    sizes = np.bincount(groups, test.strata.margins.sizes[test.strata.numbers_of(kind)])[: len(periods)]
    columns = {
        "rule_id": rules["rule_id"].take(np.arange(len(rules)).repeat(len(periods))),
        "period": periods * len(rules),
        "n_antecedent": found.trials,
        "n_both": found.hits,
        "confidence": pa.array(found.hits / np.maximum(found.trials, 1), mask=found.trials == 0),
        "adjusted_lift": pa.array(found.adjusted_lift, from_pandas=True),
        "n": np.tile(sizes, len(rules)),
    }
    return TREND_COLUMNS.filled(pa.table(columns))
