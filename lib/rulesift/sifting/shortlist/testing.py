"""Testing all the rules. A small log is sent to the rules' tasks, and the rules are sent to a large log."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from rulesift.engine import sizing
from rulesift.engine.batches import Batches
from rulesift.engine.rows import Rows, in_chunks
from rulesift.engine.transfer import collect_arrow
from rulesift.sifting.ranking import best, in_tie_order
from rulesift.sifting.shortlist.soundness import ASSESSMENT_COLUMNS, Assessed, SoundnessTest
from rulesift.sifting.sifted import Funnel
from rulesift.stats.promotions import PromotionTester
from rulesift.stats.tester import RuleTester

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
    screened, funnels = rules.map_and_summarise(partial(_screen_batches, test), rules.schema)
    found, tested = (
        [rules.beside(pa.table({name: [] for name in schema.names}), schema)],
        Tested(sum(funnels, Funnel())),
    )
    n_parts = math.ceil(tested.funnel.n_screened / sizing.RULES_AT_A_TIME)
    try:
        for part in range(n_parts):
            # About RULES_AT_A_TIME. Those with one consequent share their fitting.
            some = collect_arrow(
                screened.frame().where(F.pmod(F.xxhash64("consequent"), F.lit(n_parts)) == part)
            )
            passed, own = _summarised(some, assess)
            found.append(rules.beside(passed, schema))
            tested += own
    finally:
        screened.release()
    return reduce(lambda one, other: one.union(other), found[1:] or found).cached(), tested


def _screen_batches(test: SoundnessTest, batches: Batches) -> Iterator[Any]:
    funnel = Funnel()
    for rules in in_chunks(batches):
        screened = rules.filter(test.screen(rules))
        funnel += Funnel(len(rules), len(screened))
        yield from screened.to_batches()
    yield funnel


def _test_batches(
    test: SoundnessTest, assess: Callable[[pa.Table], Assessed], batches: Batches
) -> Iterator[Any]:
    tested = Tested()
    for rules in in_chunks(batches):
        screened = rules.filter(test.screen(rules))
        tested += Tested(Funnel(len(rules), len(screened)))
        if len(screened):
            sound, own = _summarised(screened, assess)
            tested += own
            yield from sound.to_batches()
    yield tested


def _summarised(rules: pa.Table, assess: Callable[[pa.Table], Assessed]) -> tuple[pa.Table, Tested]:
    sound, misses, promotional = assess(rules)
    funnel = Funnel(n_sound=len(sound), n_variants=pc.sum(sound["is_variant"], min_count=0).as_py())
    return sound, Tested(
        funnel, _nearest(misses.filter(pc.invert(misses["is_variant"]))), _commonest(promotional)
    )


def _commonest(rules: pa.Table) -> pa.Table:
    return in_tie_order(rules).slice(0, MAX_PROMOTIONAL)


def _nearest(misses: pa.Table) -> pa.Table:
    misses = in_tie_order(misses)
    return misses.take(best(misses["margin"].to_numpy(), _NEAR_MISSES))
