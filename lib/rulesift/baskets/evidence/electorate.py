"""Baskets in one process, indexed for voting."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.block import Block
from rulesift.baskets.block_kernels import Int32s, group_lines, places_of
from rulesift.baskets.counter import distinct_itemsets
from rulesift.baskets.evidence import voting_kernels as kernels
from rulesift.baskets.evidence.levels import LEVEL_COLUMNS
from rulesift.baskets.evidence.questions import Questions
from rulesift.baskets.evidence.voting_kernels import N_ANSWERS, Index
from rulesift.baskets.sides import NO_ITEM
from rulesift.measures.tails import Floats

# A kernel that is called as `voting_kernels.vote_among_all` is, and gives sums for each cause.
Ballot = Callable[..., Floats]
# An item has a bitset if one basket in so many holds it.
_COMMON = 64


@dataclass(frozen=True)
class Electorate:
    items: pa.Array
    index: Index

    @classmethod
    def of(cls, block: Block) -> "Electorate":
        """The block's levels have been looked up."""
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
        levels = np.column_stack([np.asarray(block.known(name))[order] for name in LEVEL_COLUMNS])
        return cls(block.items, Index(offsets, codes, bounds, holders, bit_rows, bits, levels, voters[order]))

    def coded(self, vocabulary: pa.Array, itemsets: Int32s) -> Int32s:
        codes = pc.index_in(vocabulary, value_set=self.items).fill_null(len(self.items))
        return np.append(codes, NO_ITEM).astype(np.int32)[itemsets]

    def count_by_level(self, vocabulary: pa.Array, effects: Int32s, n_levels: int) -> Floats:
        return kernels.count_by_level(self.index, self.coded(vocabulary, effects), n_levels)

    def expect_by_level(self, vocabulary: pa.Array, given: Int32s, factors: Floats, kind: int) -> Floats:
        return kernels.expect_by_level(self.index, self.coded(vocabulary, given), factors, kind)

    def vote_among_all(
        self,
        ballot: Ballot,
        vocabulary: pa.Array,
        causes: Int32s,
        effect_of: Int32s,
        effects: Int32s,
        factors: Floats,
    ) -> Floats:
        causes, effects = (self.coded(vocabulary, each) for each in (causes, effects))
        return ballot(self.index, causes, effect_of, effects, factors)

    def vote_among_some(self, vocabulary: pa.Array, questions: Questions, n_levels: int) -> Floats:
        parts = [distinct_itemsets(each) for each in (questions.given, questions.causes, questions.effects)]
        order = np.lexsort((parts[2][1], parts[0][1]))
        given, causes, effects = (
            self.coded(vocabulary, distinct[places[order]]) for distinct, places in parts
        )
        answers = np.empty((len(questions), N_ANSWERS))
        answers[order] = kernels.vote_among_some(self.index, given, causes, effects, n_levels)
        return answers
