"""Testing all the rules. A small log travels to the rules, and the rules travel to a large one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.evidence.weighing import Scales
from rulesift.engine.chains import chained
from rulesift.engine.folding import in_chunks
from rulesift.engine.materialise import materialise
from rulesift.engine.quoting import quoted
from rulesift.engine.transfer import Batches, collect_arrow, from_arrow, stacked
from rulesift.sifting.ranking import best, in_tie_order, lengths
from rulesift.sifting.shortlist.soundness import ASSESSMENT_SCHEMA, Standard

# In a large log, only this many rules of three or more items are tested: the best in a plain test.
MAX_LONGER_RULES = 100_000
# The driver holds about this many pair rules at a time.
_PAIRS_AT_A_TIME = 1_000_000
NEAR_MISSES = 2_000


@dataclass(frozen=True)
class Screened:
    """The rules that are worth testing. It adds up across any grouping of the rules."""

    n_pairs: int
    n_longer: int
    # For a large log, the longer ones that will be tested.
    longer: pa.Table | None

    @property
    def n_untested(self) -> int:
        return 0 if self.longer is None else self.n_longer - len(self.longer)


@dataclass(frozen=True)
class Screening:
    standard: Standard
    # How many longer rules to keep for testing. None where every rule is tested where it lies.
    limit: int | None

    @classmethod
    def of(cls, standard: Standard, scales: Scales) -> "Screening":
        return cls(standard, None if scales.counter.portable else MAX_LONGER_RULES)

    def summarise(self, rules: pa.Table) -> Screened:
        is_pair = lengths(rules) == 2
        longer = rules.filter(~is_pair)
        longer = longer.filter(self.standard.screen(longer)[0])
        return Screened(
            int(is_pair.sum()), len(longer), None if self.limit is None else self._best(longer, self.limit)
        )

    def merge(self, one: Screened, other: Screened) -> Screened:
        longer = (
            None
            if self.limit is None
            else self._best(pa.concat_tables([one.longer, other.longer]), self.limit)
        )
        return Screened(one.n_pairs + other.n_pairs, one.n_longer + other.n_longer, longer)

    def _best(self, rules: pa.Table, limit: int) -> pa.Table:
        if len(rules) <= limit:
            return rules
        rules = in_tie_order(rules)
        return rules.take(best(self.standard.screen(rules)[1], limit))


def assess_all(rules: DataFrame, screened: Screened, standard: Standard, scales: Scales) -> DataFrame:
    """The sound rules and the nearest misses, with ASSESSMENT_SCHEMA. Spark keeps them."""
    spark = rules.sparkSession
    schema = assessed_schema(rules)
    if screened.longer is None:
        return materialise(chained(rules, partial(_assess_batches, standard, scales), schema))
    pairs = rules.where(F.size("antecedent") + F.size("consequent") == 2)
    n_parts = math.ceil(screened.n_pairs / _PAIRS_AT_A_TIME)
    # Rules with one consequent share their fitting.
    parts = (pairs.where(F.pmod(F.xxhash64("consequent"), F.lit(n_parts)) == part) for part in range(n_parts))
    tested = [from_arrow(spark, _assessed(standard, scales, collect_arrow(part)), schema) for part in parts]
    longer = from_arrow(spark, _assessed(standard, scales, screened.longer), schema)
    return materialise(stacked([longer, *tested]))


def assessed_schema(rules: DataFrame) -> str:
    return ", ".join([*(f"{quoted(name)} {kind}" for name, kind in rules.dtypes), ASSESSMENT_SCHEMA])


def _assess_batches(standard: Standard, scales: Scales, batches: Batches) -> Iterator[pa.RecordBatch]:
    for rules in in_chunks(batches):
        yield from _assessed(standard, scales, rules.filter(standard.screen(rules)[0])).to_batches()


def _assessed(standard: Standard, scales: Scales, rules: pa.Table) -> pa.Table:
    assessed = standard.assess(rules, scales)
    misses = in_tie_order(assessed.filter(~assessed["sound"].to_numpy()))
    nearest = misses.take(best(misses["margin"].to_numpy(), NEAR_MISSES))
    return pa.concat_tables([assessed.filter(assessed["sound"]), nearest])
