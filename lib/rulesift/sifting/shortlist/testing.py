"""Testing all the rules. A small log is sent to the rules' tasks, and the rules are sent to a large log."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from rulesift.engine import sizing
from rulesift.engine.rows import Rows, in_chunks
from rulesift.engine.transfer import Batches, collect_arrow
from rulesift.sifting.ranking import best, in_tie_order, lengths
from rulesift.sifting.shortlist.soundness import ASSESSMENT_COLUMNS, Assessed, SoundnessTest
from rulesift.sifting.sifted import Funnel
from rulesift.stats.promotions import PromotionTester
from rulesift.stats.tester import RuleTester

# In a large log, only this many rules of three or more items are tested: the best in a plain test.
MAX_LONGER_RULES = 100_000
_NEAR_MISSES = 2_000
MAX_PROMOTIONAL = 10_000


@dataclass(frozen=True)
class Tested:
    """What the driver learns of some rules. It adds up across any grouping of them."""

    funnel: Funnel = field(default_factory=Funnel)
    # The rules across categories that came nearest to passing, the nearest first. None if none was tested.
    misses: pa.Table | None = None
    # The commonest of the rules that hold only on promotion.
    promotional: pa.Table | None = None

    def __add__(self, other: "Tested") -> "Tested":
        funnel = self.funnel + other.funnel
        if self.misses is None or other.misses is None:
            return replace(other if self.misses is None else self, funnel=funnel)
        misses, promotional = (
            pa.concat_tables([self.misses, other.misses]),
            [self.promotional, other.promotional],
        )
        return Tested(funnel, _nearest(misses), _commonest(pa.concat_tables(promotional)))


def find_sound_rules(
    rules: Rows, test: SoundnessTest, tester: RuleTester, promotions: PromotionTester | None
) -> tuple[Rows, Tested]:
    """The sound rules, which are cached, have ASSESSMENT_COLUMNS too."""
    schema = StructType([*rules.schema, *ASSESSMENT_COLUMNS.schema])
    assess = partial(test.assess, tester=tester, promotions=promotions)
    if tester.counter.is_held:
        # One summary for each task, with at most _NEAR_MISSES and MAX_PROMOTIONAL rules.
        sound, of_tasks = rules.map_and_summarise(partial(_test_batches, test, assess), schema)
        return sound, sum(of_tasks, Tested())
    screened = rules.fold(
        partial(_screen_batches, test, MAX_LONGER_RULES), partial(_merged, test, MAX_LONGER_RULES)
    )
    if screened is None:
        return rules.beside(pa.table({name: [] for name in schema.names}), schema), Tested()
    pairs = rules.frame().where(F.size("antecedent") + F.size("consequent") == 2)
    n_parts = math.ceil(screened.n_pairs / sizing.PAIRS_AT_A_TIME)
    # Rules with one consequent share their fitting.
    parts = (pairs.where(F.pmod(F.xxhash64("consequent"), F.lit(n_parts)) == part) for part in range(n_parts))
    found, tested = [], Tested(screened.funnel)
    for some in chain([screened.longer], map(collect_arrow, parts)):
        passed, own = _summarised(some, assess)
        found.append(rules.beside(passed, schema))
        tested += own
    return reduce(lambda one, other: one.union(other), found).cached(), tested


def _test_batches(
    test: SoundnessTest, assess: Callable[[pa.Table], Assessed], batches: Batches
) -> Iterator[Any]:
    tested = Tested()
    for rules in in_chunks(batches):
        screened = rules.filter(test.screen(rules)[0])
        tested += Tested(Funnel(len(rules), len(screened)))
        if len(screened):
            sound, own = _summarised(screened, assess)
            tested += own
            yield from sound.to_batches()
    yield tested


def _summarised(rules: pa.Table, assess: Callable[[pa.Table], Assessed]) -> tuple[pa.Table, Tested]:
    sound, misses, promotional = assess(rules)
    funnel = Funnel(
        n_tested=len(rules), n_sound=len(sound), n_variants=pc.sum(sound["is_variant"], min_count=0).as_py()
    )
    return sound, Tested(
        funnel, _nearest(misses.filter(pc.invert(misses["is_variant"]))), _commonest(promotional)
    )


def _commonest(rules: pa.Table) -> pa.Table:
    return in_tie_order(rules).slice(0, MAX_PROMOTIONAL)


def _nearest(misses: pa.Table) -> pa.Table:
    misses = in_tie_order(misses)
    return misses.take(best(misses["margin"].to_numpy(), _NEAR_MISSES))


@dataclass(frozen=True)
class _Screened:
    """The rules that are worth testing against a large log."""

    funnel: Funnel
    n_pairs: int
    # At most MAX_LONGER_RULES.
    longer: pa.Table


def _screen_batches(test: SoundnessTest, limit: int, batches: Batches) -> Iterator[_Screened]:
    for rules in in_chunks(batches):
        longer = rules.filter(lengths(rules) > 2)
        n_pairs, longer = len(rules) - len(longer), longer.filter(test.screen(longer)[0])
        yield _Screened(Funnel(len(rules), n_pairs + len(longer)), n_pairs, _likeliest(test, limit, longer))


def _merged(test: SoundnessTest, limit: int, one: _Screened, other: _Screened) -> _Screened:
    longer = _likeliest(test, limit, pa.concat_tables([one.longer, other.longer]))
    return _Screened(one.funnel + other.funnel, one.n_pairs + other.n_pairs, longer)


def _likeliest(test: SoundnessTest, limit: int, rules: pa.Table) -> pa.Table:
    if len(rules) <= limit:
        return rules
    rules = in_tie_order(rules)
    return rules.take(best(test.screen(rules)[1], limit))
