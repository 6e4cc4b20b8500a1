"""Bringing the baskets that a question is fitted to together, on one task."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
import pyarrow as pa

from rulesift.engine.batches import Batches
from rulesift.engine.parts import Parts
from rulesift.engine.transfer import VALUE_SCHEMA, value_batch, values_in
from rulesift.log.block import ADDRESSED_SCHEMA, Block, blocks_in, joined
from rulesift.log.block_kernels import Int32s, Int64s, group_lines
from rulesift.log.sides import NO_ITEM
from rulesift.measures.tails import Floats
from rulesift.stats.basket_index import BasketIndex
from rulesift.stats.questions import Questions
from rulesift.stats.size_correction import SizeCorrection
from rulesift.stats.strata import Strata
from rulesift.stats.vote_kernels import N_ANSWERS

# How many purchases a task aims at. It may get those of one more key.
_TASK_PURCHASES = 5_000_000


@dataclass(frozen=True)
class Gathering:
    """A question goes to the task of its *key*, the rarest item given. So does every basket with that key."""

    strata: Strata
    correction: SizeCorrection
    vocabulary: pa.Array
    questions: Questions
    keys: Int32s
    tasks: Int64s
    n_tasks: int

    @classmethod
    def of(
        cls,
        strata: Strata,
        correction: SizeCorrection,
        vocabulary: pa.Array,
        questions: Questions,
        loads: Int64s,
        cores: int,
    ) -> "Gathering":
        """`loads` has the purchases in each item's baskets."""
        keys = keys_of(questions, loads)
        distinct, key_of = np.unique(keys, return_inverse=True)
        ends = np.cumsum(loads[distinct] + 1)
        n_tasks = max(math.ceil(ends[-1] / _TASK_PURCHASES), cores)
        return cls(
            strata,
            correction,
            vocabulary,
            questions,
            keys,
            ((ends - 1) * n_tasks // ends[-1])[key_of],
            n_tasks,
        )

    def answers(self, blocks: Parts[Block]) -> Floats:
        pieces = blocks.rows.map(partial(self._cut, blocks.decode), ADDRESSED_SCHEMA).placed(
            "task", self.n_tasks
        )
        answered = pieces.map(self._answer, VALUE_SCHEMA)
        answers = np.zeros((len(self.questions), N_ANSWERS))
        # A few numbers for each question.
        for rows, found in values_in(answered.collect().to_batches()):
            answers[rows] = found
        return answers

    def _cut(
        self, decode: Callable[[Batches], Iterable[Block]], batches: Batches
    ) -> Iterator[pa.RecordBatch]:
        for block in map(self.strata.look_up, decode(batches)):
            offsets, codes = block.restricted_to(self.vocabulary)
            known = Block(self.vocabulary, offsets, codes, block.context)
            bounds, holders = group_lines(codes, known.owners.astype(np.int32), len(self.vocabulary))
            for task, (keys, items) in self._needs.items():
                is_wanted = np.zeros(len(block), bool)
                for key in keys:
                    is_wanted[holders[bounds[key] : bounds[key + 1]]] = True
                if is_wanted.any():
                    piece = known.take(np.flatnonzero(is_wanted))
                    piece = Block(items, *piece.restricted_to(items), piece.context)
                    yield piece.as_batch(task=pa.array([task], pa.int32()))

    def _answer(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        received = filter(len, batches)
        if (first := next(received, None)) is not None:
            rows = np.flatnonzero(self.tasks == first["task"][0].as_py())
            index = BasketIndex.of(
                len(self.strata.band_starts), joined(list(blocks_in(chain([first], received))))
            )
            found = index.vote_among_some(
                self.vocabulary, self.questions.take(rows), self.correction, len(self.strata)
            )
            yield value_batch((rows, found))

    @cached_property
    def _needs(self) -> dict[int, tuple[Int32s, pa.Array]]:
        """For each task, its keys and all the items that it is asked about."""
        needs = {}
        for task in np.unique(self.tasks).tolist():
            own = self.tasks == task
            items = np.unique([each[own] for each in vars(self.questions).values()])
            needs[task] = np.unique(self.keys[own]), self.vocabulary.take(items[items != NO_ITEM])
        return needs


def keys_of(questions: Questions, loads: Int64s) -> Int32s:
    # Padding reads the last load, and is never the least.
    lightest = np.append(loads, np.iinfo(np.int64).max)[questions.given].argmin(axis=1)
    return questions.given[np.arange(len(questions)), lightest]


def purchases_beside(vocabulary: pa.Array, block: Block) -> Int64s:
    """For each item, the sizes of its baskets, added up."""
    offsets, codes = block.restricted_to(vocabulary)
    sizes = np.diff(offsets)
    return np.bincount(codes, sizes.repeat(sizes), len(vocabulary)).astype(np.int64)
