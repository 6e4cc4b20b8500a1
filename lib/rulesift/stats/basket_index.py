"""One block, indexed so that the baskets which hold some items are found at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.log.block import Block
from rulesift.log.block_kernels import Int32s, group_lines, places_of
from rulesift.log.counter import distinct_itemsets, padded_last
from rulesift.log.sides import NO_ITEM
from rulesift.measures.tails import Floats
from rulesift.stats import vote_kernels as kernels
from rulesift.stats.questions import Questions
from rulesift.stats.size_correction import SizeCorrection
from rulesift.stats.vote_kernels import N_ANSWERS, Index

# A kernel that is called as `vote_kernels.vote_among_all` is, and gives sums for each cause.
VoteKernel = Callable[..., Floats]
# An item has a bitset if one basket in so many holds it.
_COMMON = 64
# Each question has a size correction for every band.
_QUESTIONS_AT_A_TIME = 20_000


@dataclass(frozen=True)
class BasketIndex:
    items: pa.Array
    index: Index

    @classmethod
    def of(cls, first_guest_band: int, block: Block) -> "BasketIndex":
        """The block's strata have been looked up."""
        assert block.context is not None
        voters = block.voters()
        _, order = group_lines(voters, np.arange(len(block)), int(voters.max(initial=-1)) + 1)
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
        return cls(
            block.items,
            Index(offsets, codes, bounds, holders, bit_rows, bits, strata, voters[order], first_guest_band),
        )

    def coded(self, vocabulary: pa.Array, itemsets: Int32s) -> Int32s:
        codes = pc.index_in(vocabulary, value_set=self.items).fill_null(len(self.items))
        return np.append(codes, NO_ITEM).astype(np.int32)[itemsets]

    def count_by_stratum(self, vocabulary: pa.Array, effects: Int32s, n_strata: int) -> Floats:
        return kernels.count_by_stratum(self.index, self.coded(vocabulary, effects), n_strata)

    def fitted_by_stratum(self, vocabulary: pa.Array, given: Int32s, factors: Floats, kind: int) -> Floats:
        return kernels.fitted_by_stratum(self.index, self.coded(vocabulary, given), factors, kind)

    def vote_among_all(
        self,
        vote: VoteKernel,
        vocabulary: pa.Array,
        questions: Questions,
        effect_of: Int32s,
        effects: Int32s,
        factors: Floats,
        correction: SizeCorrection | None,
    ) -> Floats:
        """Without a correction, the kernel is not given one."""
        # No two of a question's three sets have an item in the same column.
        causes = self.coded(vocabulary, padded_last(np.maximum(questions.given, questions.causes)))
        fitted = self.coded(vocabulary, effects), factors
        if correction is None:
            return vote(self.index, causes, effect_of, *fitted)
        return np.concatenate(
            [
                vote(
                    self.index,
                    causes[rows],
                    effect_of[rows],
                    *fitted,
                    correction.slopes(vocabulary, questions.take(rows)),
                )
                for rows in _runs(len(questions))
            ]
        )

    def vote_among_some(
        self, vocabulary: pa.Array, questions: Questions, correction: SizeCorrection, n_strata: int
    ) -> Floats:
        parts = [distinct_itemsets(each) for each in (questions.given, questions.causes, questions.effects)]
        order = np.lexsort((parts[2][1], parts[0][1]))
        coded = [self.coded(vocabulary, distinct[places[order]]) for distinct, places in parts]
        answers = np.empty((len(questions), N_ANSWERS))
        for rows in _runs(len(questions)):
            slopes = correction.slopes(vocabulary, questions.take(order[rows]))
            given, causes, effects = (each[rows] for each in coded)
            answers[order[rows]] = kernels.vote_among_some(
                self.index, given, causes, effects, slopes, n_strata
            )
        return answers


def _runs(n: int) -> list[slice]:
    return [slice(first, first + _QUESTIONS_AT_A_TIME) for first in range(0, n, _QUESTIONS_AT_A_TIME)]
