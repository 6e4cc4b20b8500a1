"""The rules that are truly stronger or weaker in a group than in the rest.

The expected chances are fitted to the whole log, with a factor for each group. Fitted to a small group
alone, they would follow its few baskets so closely that every rule looked weak there.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine import sizing
from rulesift.engine.batches import with_columns
from rulesift.engine.rows import Rows
from rulesift.engine.transfer import collect_arrow
from rulesift.log.block import Block
from rulesift.log.block_kernels import Int64s
from rulesift.log.counter import BasketCounter
from rulesift.log.groups import GROUP_COLUMN
from rulesift.log.roles import GROUP, strata_of
from rulesift.log.sides import Sides
from rulesift.measures.tails import Floats
from rulesift.mining.mined import Mined
from rulesift.mining.naming import named
from rulesift.progress import log
from rulesift.results.columns import Columns, ResultColumn
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.sifting.columns import DETAIL_COLUMNS, GROUP_COLUMNS, table_columns
from rulesift.sifting.item_differences import ITEM_DIFFERENCE_COLUMNS, differing_items
from rulesift.sifting.ranking import RULE_KEYS
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import Funnel, Groups
from rulesift.stats import contrasts
from rulesift.stats import vote_kernels as vote_kernels
from rulesift.stats.contrasts import Association, without_echoes
from rulesift.stats.corrections import log_correction_factor
from rulesift.stats.questions import Evidence, Questions
from rulesift.stats.tester import RuleTester, common_items, rounded

# At most this many pairs of a rule and a group are tested.
MAX_TESTS = 5_000_000

_IN_GROUP = [
    DETAIL_COLUMNS["n_antecedent"],
    *RULE_COLUMNS.only("n_both", "confidence", "adjusted_lift", "customers"),
]
# After that of the group.
DIFFERENCE_COLUMNS = Columns(
    ResultColumn("rank", "int", "1 is the surest."),
    ResultColumn("direction", "string", "`stronger` or `weaker` in the group.", "Is"),
    *RULE_COLUMNS.only(*RULE_KEYS),
    ResultColumn(
        "p_value", "double", "Corrected for the groups, and for all rules that could have been formed."
    ),
    *_IN_GROUP,
    *(
        replace(
            each,
            name=f"rest_{each.name}",
            meaning=f"`{each.name}` in the other groups together.",
            heading=f"{each.heading} in the rest",
            derive=None,
        )
        for each in _IN_GROUP
    ),
)


def compare_groups(mined: Mined, funnels: dict[str, Funnel], sound: Rows, settings: SiftSettings) -> Groups:
    """Tests each rule that is sound in some group, in every group that is large enough."""
    counter = BasketCounter.of(mined.baskets, mined.summary.n_items)
    customers = counter.blocks.total(_customers_by_group)
    log_pair_factor = log_correction_factor(max(mined.summary.n_items, 2), np.ones(1), np.ones(1))[0]
    # With fewer, a rule that holds every other time elsewhere could fail for all of them by chance.
    fewest = math.ceil((log_pair_factor + math.log(len(customers) / settings.alpha)) / math.log(2))
    groups = sorted(group for group, n in customers.items() if n >= fewest)
    labels = mined.baskets.labels
    columns = table_columns(DIFFERENCE_COLUMNS, mined.by, labels is not None)
    differences = columns.empty()
    item_columns = table_columns(ITEM_DIFFERENCE_COLUMNS, mined.by)
    items = item_columns.empty()
    if groups and len(customers) > 1:
        items = item_columns.filled(differing_items(mined, counter, groups, settings))
    if groups and len(customers) > 1 and any(funnel.n_sound for funnel in funnels.values()):
        rules = _candidates(sound.frame(), MAX_TESTS // len(groups))
        found = _ranked(pa.concat_tables(_Comparison(mined, counter, groups, settings).differing(rules)))
        differences = columns.filled(named(with_columns(found, {str(mined.by): found[GROUP_COLUMN]}), labels))
    sizes = [
        asdict(funnel)
        | {
            mined.by: group,
            "n": mined.groups[group].n,
            "n_customers": customers[group],
            "is_too_small": customers[group] < fewest,
        }
        for group, funnel in funnels.items()
    ]
    return Groups(
        table_columns(GROUP_COLUMNS, mined.by).filled(pa.Table.from_pylist(sizes)), fewest, differences, items
    )


def _customers_by_group(block: Block) -> Counter[str]:
    groups = block.groups
    pairs = np.unique(np.array(groups.indices, np.int64) << 32 | block.voters())
    counts = np.bincount(pairs >> 32, minlength=len(groups.dictionary))
    return Counter(dict(zip(groups.dictionary.to_pylist(), counts.tolist(), strict=True)))


def _candidates(sound: DataFrame, limit: int) -> pa.Table:
    distinct = sound.groupBy(*RULE_KEYS).agg(F.sum("n_both").alias("n_both"))
    rules = collect_arrow(distinct.orderBy(F.desc("n_both"), "rule_id").limit(limit + 1))
    if len(rules) > limit:
        log.warning(f"Only the {limit:,} commonest sound rules were compared between the groups.")
    return rules.slice(0, limit).select(RULE_KEYS)


class _Comparison:
    def __init__(
        self, mined: Mined, counter: BasketCounter, groups: list[str], settings: SiftSettings
    ) -> None:
        self._mined, self._groups, self._settings = mined, pa.array(groups, pa.string()), settings
        tester = RuleTester.on(counter, common_items(mined.baskets), [GROUP, *strata_of(mined.baskets.facts)])
        assert tester.stratified is not None
        self._test = tester.stratified
        # The groups that are too small share the last number. They are only part of the rest.
        numbers = pc.index_in(self._test.strata.values[GROUP], value_set=self._groups).fill_null(len(groups))
        self._vote = self._test.vote_by_group(GROUP, np.asarray(numbers))

    def differing(self, rules: pa.Table) -> Iterator[pa.Table]:
        step = max(sizing.GROUP_TESTS_AT_A_TIME // len(self._groups), 1)
        for start in range(0, len(rules), step):
            yield self._among(rules.slice(start, step), len(rules))

    def _among(self, rules: pa.Table, n_rules: int) -> pa.Table:
        sides, n_groups = Sides.of(rules), len(self._groups)
        own, rest = self._associations(sides)
        sizes = (np.asarray(pc.list_value_length(rules[side])) for side in ("antecedent", "consequent"))
        log_factor = log_correction_factor(self._mined.summary.n_items, *sizes).repeat(n_groups)
        log_p, differs = self._test_of(rest, own, log_factor, n_rules)
        rows = np.flatnonzero(differs)
        if len(self._mined.groups) > 2:
            fields, remaining = (np.array(each)[:, :, rows] for each in (own, rest))

            def retest(others: Int64s, leaders: Int64s) -> NDArray[np.bool_]:
                # A customer of both groups leaves the rest altogether, which is cautious.
                remaining[:, :, others] = np.maximum(remaining[:, :, others] - fields[:, :, leaders], 0)
                remaining[:, 1] = np.minimum(remaining[:, 1], remaining[:, 0])
                less, same = (
                    Association(*(Evidence(*way) for way in each[:, :, others]))
                    for each in (remaining, fields)
                )
                is_stronger = (own.adjusted_lift > rest.adjusted_lift)[rows[others]]
                still_differs = self._test_of(less, same, log_factor[rows[others]], n_rules)[1]
                return still_differs & ((same.adjusted_lift > less.adjusted_lift) == is_stronger)

            rows = rows[without_echoes(rows // n_groups, log_p[rows], retest)]
        is_stronger = own.adjusted_lift[rows] > rest.adjusted_lift[rows]
        columns = {
            GROUP_COLUMN: self._groups.take(rows % n_groups),
            "direction": pa.array(["weaker", "stronger"]).take(is_stronger.astype(np.int64)),
            **{name: rules[name].take(rows // n_groups) for name in RULE_KEYS},
            "log_p": log_p[rows],
        }
        return pa.table(columns | self._cells(own, rows, "") | self._cells(rest, rows, "rest_"))

    def _test_of(
        self, rest: Association, own: Association, log_factor: Floats, n_rules: int
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """The logarithm of each corrected p-value, and whether the two differ."""
        # As in `compare`, the lift has only to rule out that both sides sell more.
        by_lift = contrasts.log_p_of_lifts(rest.forwards, own.forwards) + math.log(n_rules)
        log_groups = math.log(len(self._groups))
        log_p = np.maximum(contrasts.log_p_of_confidences(rest, own) + log_factor, by_lift) + log_groups
        log_p_of_stronger = contrasts.log_p_of_stronger(rest, own) + log_factor + log_groups
        is_sure = np.maximum(log_p, log_p_of_stronger) <= math.log(self._settings.alpha)
        return log_p, is_sure & contrasts.moved_together(rest, own, self._settings.min_adjusted_lift)

    def _associations(self, sides: Sides) -> tuple[Association, Association]:
        """In each group, and in the rest beside it, for one rule after another."""
        questions = Questions.about_rules(sides)
        forwards, backwards = (
            # Round off the floating-point residue of the subtraction that gives the rest.
            rounded(
                np.round(self._test.among_all(sides.vocabulary, each, self._vote)[:, : len(self._groups)], 9)
            )
            .reshape(-1, 2, vote_kernels.N_ANSWERS)
            .transpose(1, 2, 0)
            .copy()
            for each in (questions, questions.reversed())
        )
        own, rest = (
            Association(Evidence(*one_way), Evidence(*other_way))
            for one_way, other_way in zip(forwards, backwards, strict=True)
        )
        return own, rest

    def _cells(self, found: Association, rows: np.ndarray, prefix: str) -> dict[str, Any]:
        lacks_customers = np.full(len(rows), not self._mined.baskets.has_customers)
        own = found.forwards.take(rows)
        cells = {
            "n_antecedent": own.trials.astype(np.int64),
            "n_both": own.hits.astype(np.int64),
            "confidence": own.hits / own.trials,
            "adjusted_lift": own.adjusted_lift,
            "customers": pa.array(own.customers, mask=lacks_customers),
        }
        return {prefix + name: column for name, column in cells.items()}


def _ranked(found: pa.Table) -> pa.Table:
    rows = found.sort_by([("log_p", "ascending"), ("rule_id", "ascending"), (GROUP_COLUMN, "ascending")])
    return with_columns(rows, {"rank": np.arange(1, len(rows) + 1), "p_value": pc.exp(rows["log_p"])})
