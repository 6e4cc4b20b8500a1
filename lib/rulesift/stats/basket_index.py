"""One block, indexed so that the baskets which hold some items are found at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.log.block import Block
from rulesift.log.block_kernels import Int32s, group_lines, places_of
from rulesift.log.counter import distinct_itemsets
from rulesift.log.sides import NO_ITEM
from rulesift.measures.tails import Floats
from rulesift.stats import vote_kernels as kernels
from rulesift.stats.questions import Questions
from rulesift.stats.vote_kernels import N_ANSWERS, Index

# A kernel that is called as `vote_kernels.vote_among_all` is, and gives sums for each cause.
VoteKernel = Callable[..., Floats]
# An item has a bitset if one basket in so many holds it.
_COMMON = 64


@dataclass(frozen=True)
class BasketIndex:
    items: pa.Array
    index: Index

    @classmethod
    def of(cls, block: Block) -> "BasketIndex":
        """The block's strata have been looked up."""
        assert block.context is not None
        voters = block.voters()
        order = np.argsort(voters, kind="stable")
        _, places = places_of(block.offsets, order)
        owners = np.arange(len(block), dtype=np.int32).repeat(block.sizes[order])
        # One more item, which no basket holds, stands for those that the block lacks.
        bounds, holders = group_lines(block.codes[places], owners, len(block.items) + 1)
        counts = np.diff(bounds)
        offsets, codes = group_lines(
            holders, np.arange(len(counts), dtype=np.int32).repeat(counts), len(block)
        )
        common = np.flatnonzero(counts > len(block) // _COMMON).astype(np.int32)
        bit_rows = np.full(len(counts), -1, np.int32)
        bit_rows[common] = np.arange(len(common))
        bits = kernels.bitsets_of(bounds, holders, common, len(block))
        strata = np.column_stack([each.to_numpy()[order] for each in block.context.columns[1:]])
        return cls(block.items, Index(offsets, codes, bounds, holders, bit_rows, bits, strata, voters[order]))

    def coded(self, vocabulary: pa.Array, itemsets: Int32s) -> Int32s:
        codes = pc.index_in(vocabulary, value_set=self.items).fill_null(len(self.items))
        return np.append(codes, NO_ITEM).astype(np.int32)[itemsets]

    def count_by_stratum(self, vocabulary: pa.Array, effects: Int32s, n_strata: int) -> Floats:
        return kernels.count_by_stratum(self.index, self.coded(vocabulary, effects), n_strata)

    def expect_by_stratum(self, vocabulary: pa.Array, given: Int32s, factors: Floats, kind: int) -> Floats:
        return kernels.expect_by_stratum(self.index, self.coded(vocabulary, given), factors, kind)

    def vote_among_all(
        self,
        vote: VoteKernel,
        vocabulary: pa.Array,
        causes: Int32s,
        effect_of: Int32s,
        effects: Int32s,
        factors: Floats,
    ) -> Floats:
        causes, effects = (self.coded(vocabulary, each) for each in (causes, effects))
        return vote(self.index, causes, effect_of, effects, factors)

    def vote_among_some(self, vocabulary: pa.Array, questions: Questions, n_strata: int) -> Floats:
        parts = [distinct_itemsets(each) for each in (questions.given, questions.causes, questions.effects)]
        order = np.lexsort((parts[2][1], parts[0][1]))
        given, causes, effects = (
            self.coded(vocabulary, distinct[places[order]]) for distinct, places in parts
        )
        answers = np.empty((len(questions), N_ANSWERS))
        answers[order] = kernels.vote_among_some(self.index, given, causes, effects, n_strata)
        return answers
