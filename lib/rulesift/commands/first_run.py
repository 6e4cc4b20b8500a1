"""On a first run, compiling the main job's kernels in another process while Spark starts."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from rulesift.engine.background_compiler import compiling
from rulesift.engine.compiled import awaits_compilation
from rulesift.mining.search_kernels import search_keys


def compiling_kernels() -> AbstractContextManager[None]:
    return compiling(__name__) if awaits_compilation(search_keys) else nullcontext()


def compile_kernels() -> None:
    """Run them on one small basket, in the order in which a job needs them."""
    import pyarrow as pa

    from rulesift.log.baskets import Baskets
    from rulesift.log.block import Block
    from rulesift.log.counter import BasketCounter
    from rulesift.log.sides import Sides
    from rulesift.measures.tails import binomial_log_tails, hypergeometric_log_tails
    from rulesift.mining.finding import find_itemsets
    from rulesift.mining.rule_ids import rule_ids
    from rulesift.mining.settings import MiningSettings
    from rulesift.stats.questions import Questions
    from rulesift.stats.tester import RuleTester

    items = pa.array(["a", "b"])
    baskets = Baskets.held(Block(items, np.array([0, 2], np.int32), np.array([0, 1], np.int32)), {})
    find_itemsets(baskets, MiningSettings(min_count=1))
    print("Mining can start.", flush=True)
    rule_ids(pa.array([["a"]]), pa.array([["b"]]))
    one = np.ones(1)
    binomial_log_tails(one, one, one / 2)
    hypergeometric_log_tails(one, one, one, 2 * one)
    counter = BasketCounter.of(baskets, len(items))
    sides = Sides(items, np.array([[0, 1]], np.int32), np.array([[1]], np.int32))
    questions = Questions.joined([Questions.about_rules(sides), Questions.about_item(sides, 0)])
    for columns in (None, ()):
        RuleTester.on(counter, items, columns).evidence(items, questions)


if __name__ == "__main__":
    compile_kernels()
