"""On a first run, compiling the main job's kernels in another process while Spark starts."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from rulesift.engine.background_compiler import compiling
from rulesift.engine.compiled import awaits_compilation
from rulesift.mining.search_kernels import ALL, Goal, search_keys


def compiling_kernels() -> AbstractContextManager[None]:
    return compiling(__name__) if awaits_compilation(search_keys) else nullcontext()


def compile_kernels() -> None:
    """Run them on one small basket, in the order in which a job needs them."""
    import pyarrow as pa

    from rulesift.baskets.block import Block
    from rulesift.baskets.counter import BasketCounter
    from rulesift.baskets.evidence.questions import Questions
    from rulesift.baskets.evidence.voting import Poll
    from rulesift.baskets.evidence.weighing import Scales
    from rulesift.baskets.sides import Sides
    from rulesift.measures.tails import binomial_log_tails, hypergeometric_log_tails
    from rulesift.mining.rule_ids import rule_ids
    from rulesift.mining.search import ShardSearch
    from rulesift.mining.shards import ShardPlan
    from rulesift.mining.vocabulary import Vocabulary

    vocabulary = Vocabulary(pa.array(["a", "b"]), np.ones(2, np.int64))
    block = Block(vocabulary.names, np.array([0, 2], np.int32), np.array([0, 1], np.int32))
    plan = ShardPlan(vocabulary, np.zeros(2, np.int32), n_shards=1)
    shard = plan.lone_shard(block)
    list(ShardSearch(shard, vocabulary.counts, plan.shard_of == 0, Goal(ALL, 1, 2, 0)).batches())
    print("Mining can start.", flush=True)
    rule_ids(pa.array([["a"]]), pa.array([["b"]]))
    one = np.ones(1)
    binomial_log_tails(one, one, one / 2)
    hypergeometric_log_tails(one, one, one, 2 * one)
    counter = BasketCounter(block, np.zeros(1, np.int64))
    sides = Sides(vocabulary.names, np.array([[0, 1]], np.int32), np.array([[1]], np.int32))
    questions = Questions.joined([Questions.about_rules(sides), Questions.about_item(sides, 0)])
    for poll in (None, Poll.of(counter)):
        Scales(counter, poll).weigh(vocabulary.names, questions)


if __name__ == "__main__":
    compile_kernels()
