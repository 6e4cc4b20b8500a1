"""The rules that are truly stronger or weaker in a group than in the rest.

The expected chances are fitted to the whole log, with a factor for each store of each group. Fitted to a
small group alone, they would follow its few baskets so closely that every rule looked weak there.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.block import STORE, Block
from rulesift.baskets.block_kernels import Int32s
from rulesift.baskets.counter import BasketCounter
from rulesift.baskets.evidence import contrasts, voting_kernels
from rulesift.baskets.evidence.contrasts import Tie
from rulesift.baskets.evidence.questions import Evidence, Questions
from rulesift.baskets.evidence.voting import Poll
from rulesift.baskets.evidence.weighing import rounded
from rulesift.baskets.sides import Sides
from rulesift.engine.transfer import collect_arrow, from_arrow
from rulesift.measures.tails import Floats
from rulesift.mining.mined import Mined
from rulesift.mining.naming import GROUP_COLUMN, with_names
from rulesift.progress import log
from rulesift.reading.values.cleaning import SEPARATOR, part_of
from rulesift.sifting.ranking import RULE_COLUMNS
from rulesift.sifting.settings import SiftSettings

# At most this many pairs of a rule and a group are tested, and so many at a time.
MAX_TESTS = 5_000_000
_TESTS_AT_A_TIME = 250_000
_SUREST = 1_000
_SIDE_CELLS = {
    "n_antecedent": "long",
    "n_both": "long",
    "confidence": "double",
    "adjusted_lift": "double",
    "customers": "long",
}
_CELLS = {
    GROUP_COLUMN: "string",
    "rank": "int",
    "direction": "string",
    "rule_id": "string",
    "antecedent": "array<string>",
    "consequent": "array<string>",
    "p_value": "double",
    **_SIDE_CELLS,
    **{f"rest_{name}": kind for name, kind in _SIDE_CELLS.items()},
}


@dataclass(frozen=True)
class Differences:
    mined: Mined
    # With _CELLS, the surest first.
    rows: pa.Table
    # Each group's customers, and how many a group needs to be tested.
    customers: dict[str, int]
    fewest_customers: int

    def table(self) -> DataFrame:
        schema = ", ".join(f"{name} {kind}" for name, kind in _CELLS.items())
        frame = from_arrow(self.mined.itemsets.sparkSession, self.rows, schema).coalesce(1)
        return self.mined.with_public_group(with_names(frame, self.mined.baskets.labels))

    def surest(self) -> list[dict[str, Any]]:
        """With the items' names, and the group as `group`."""
        rows, labels = self.rows.slice(0, _SUREST).to_pylist(), self.mined.baskets.labels
        codes = sorted({code for row in rows for code in row["antecedent"] + row["consequent"]})
        name_of = dict(zip(codes, labels.of(codes) if labels else codes, strict=True))
        for row in rows:
            row["group"] = row.pop(GROUP_COLUMN)
            row |= {
                side: sorted(map(name_of.__getitem__, row[side])) for side in ("antecedent", "consequent")
            }
        return rows


def find_differences(mined: Mined, sound: DataFrame, settings: SiftSettings) -> Differences:
    """Tests each rule that is sound in some group, in every group that is large enough."""
    counter = BasketCounter.of(mined.baskets, mined.summary.n_items)
    customers = counter.total(_customers_by_group)
    log_pair_cost = contrasts.log_tests_paid_for(max(mined.summary.n_items, 2), np.ones(1), np.ones(1))[0]
    # With fewer, a rule that holds every other time elsewhere could fail for all of them by chance.
    fewest = math.ceil((log_pair_cost + math.log(len(customers) / settings.alpha)) / math.log(2))
    groups = sorted(group for group, n in customers.items() if n >= fewest)
    found = []
    if groups and len(customers) > 1:
        rules = _candidates(sound, MAX_TESTS // len(groups))
        if len(rules):
            found = list(_Comparison(mined, counter, groups, settings).differing(rules))
    return Differences(mined, _ranked(found), dict(customers), fewest)


def _customers_by_group(block: Block) -> Counter[str]:
    groups = block.groups
    pairs = np.unique(np.array(groups.indices, np.int64) << 32 | block.voters())
    counts = np.bincount(pairs >> 32, minlength=len(groups.dictionary))
    return Counter(dict(zip(groups.dictionary.to_pylist(), counts.tolist(), strict=True)))


def _candidates(sound: DataFrame, limit: int) -> pa.Table:
    distinct = sound.groupBy(*RULE_COLUMNS).agg(F.sum("n_both").alias("n_both"))
    rules = collect_arrow(distinct.orderBy(F.desc("n_both"), "rule_id").limit(limit + 1))
    if len(rules) > limit:
        log.warning(f"Only the {limit:,} commonest sound rules were compared between the groups.")
    return rules.slice(0, limit).select(RULE_COLUMNS)


class _Comparison:
    def __init__(
        self, mined: Mined, counter: BasketCounter, groups: list[str], settings: SiftSettings
    ) -> None:
        self._mined, self._groups, self._settings = mined, pa.array(groups, pa.string()), settings
        self._poll = Poll.of(counter.changed(_with_groups_as_stores))
        levels = self._poll.levels
        # The groups that are too small share the last number. They are only part of the rest.
        of_stores = pc.index_in(part_of(levels.values[STORE], 0), value_set=self._groups).fill_null(
            len(groups)
        )
        group_of = np.zeros(len(levels), np.int32)
        group_of[levels.numbers_of(STORE)] = of_stores
        self._ballot = partial(_vote_by_group, group_of)

    def differing(self, rules: pa.Table) -> Iterator[pa.Table]:
        step = max(_TESTS_AT_A_TIME // len(self._groups), 1)
        for start in range(0, len(rules), step):
            yield self._among(rules.slice(start, step), len(rules))

    def _among(self, rules: pa.Table, n_rules: int) -> pa.Table:
        sides, n_groups = Sides.of(rules), len(self._groups)
        own, rest = self._ties(sides)
        sizes = (np.asarray(pc.list_value_length(rules[side])) for side in ("antecedent", "consequent"))
        log_cost = contrasts.log_tests_paid_for(self._mined.summary.n_items, *sizes).repeat(n_groups)
        # As in `compare`, the lift has only to rule out that both sides sell more.
        by_lift = contrasts.log_p_of_lifts(rest.forwards, own.forwards) + math.log(n_rules)
        log_p = np.maximum(contrasts.log_p_of_confidences(rest, own) + log_cost, by_lift) + math.log(n_groups)
        log_p_of_tie = contrasts.log_p_of_stronger(rest, own) + log_cost + math.log(n_groups)
        is_sure = np.maximum(log_p, log_p_of_tie) <= math.log(self._settings.alpha)
        rows = np.flatnonzero(is_sure & contrasts.moved_together(rest, own, self._settings.min_adjusted_lift))
        is_stronger = own.adjusted_lift[rows] > rest.adjusted_lift[rows]
        columns = {
            GROUP_COLUMN: self._groups.take(rows % n_groups),
            "direction": pa.array(["weaker", "stronger"]).take(is_stronger.astype(np.int64)),
            **{name: rules[name].take(rows // n_groups) for name in RULE_COLUMNS},
            "log_p": log_p[rows],
        }
        return pa.table(columns | self._cells(own, rows, "") | self._cells(rest, rows, "rest_"))

    def _ties(self, sides: Sides) -> tuple[Tie, Tie]:
        """In each group, and in the rest beside it, for one rule after another."""
        questions = Questions.about_rules(sides)
        forwards, backwards = (
            # What a customer's vote leaves behind when it is taken away is no vote.
            rounded(
                np.round(
                    self._poll.among_all(sides.vocabulary, each, self._ballot)[:, : len(self._groups)], 9
                )
            )
            .reshape(-1, 2, voting_kernels.N_GROUP_ANSWERS)
            .transpose(1, 2, 0)
            .copy()
            for each in (questions, questions.reversed())
        )
        own, rest = (
            Tie(Evidence(*one_way[:-2]), Evidence(*other_way[:-2]), *one_way[-2:])
            for one_way, other_way in zip(forwards, backwards, strict=True)
        )
        return own, rest

    def _cells(self, tie: Tie, rows: np.ndarray, prefix: str) -> dict[str, Any]:
        lacks_customers = np.full(len(rows), "customer" not in self._mined.baskets.roles)
        cells = {
            "n_antecedent": tie.n_antecedent[rows].astype(np.int64),
            "n_both": tie.n_both[rows].astype(np.int64),
            "confidence": tie.n_both[rows] / tie.n_antecedent[rows],
            "adjusted_lift": tie.adjusted_lift[rows],
            "customers": pa.array(tie.forwards.supporters[rows].astype(np.int64), mask=lacks_customers),
        }
        return {prefix + name: column for name, column in cells.items()}


def _with_groups_as_stores(block: Block) -> Block:
    groups, stores = block.groups.dictionary_decode(), block.known(STORE)
    stores = "" if stores is None else stores.fill_null("")
    return block.with_known(STORE, pc.binary_join_element_wise(groups, stores, SEPARATOR))


def _vote_by_group(group_of: Int32s, *arguments: Any) -> Floats:
    return voting_kernels.vote_by_group(group_of, *arguments)


def _ranked(found: list[pa.Table]) -> pa.Table:
    if not found:
        return pa.table({name: [] for name in _CELLS})
    order = [("log_p", "ascending"), ("rule_id", "ascending"), (GROUP_COLUMN, "ascending")]
    rows = pa.concat_tables(found).sort_by(order)
    rows = rows.append_column("rank", pa.array(np.arange(1, len(rows) + 1), pa.int32()))
    return rows.append_column("p_value", pc.exp(rows["log_p"])).select(list(_CELLS))
