"""The items of rules as matrices of small integers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.log.block_kernels import Int32s

NO_ITEM = -1


@dataclass(frozen=True)
class Sides:
    """A row per rule, of positions in `vocabulary`, padded on the right with NO_ITEM."""

    vocabulary: pa.Array
    antecedents: Int32s
    consequents: Int32s

    @classmethod
    def of(cls, rules: pa.Table) -> "Sides":
        sides = [rules[name].combine_chunks() for name in ("antecedent", "consequent")]
        names = [side.flatten() for side in sides]
        coded = pa.concat_arrays(names).cast(pa.string()).dictionary_encode()
        matrices = []
        for side, codes in zip(sides, np.split(coded.indices.to_numpy(), [len(names[0])]), strict=True):
            lengths = side.value_lengths().to_numpy()
            matrix = np.full((len(rules), lengths.max(initial=1)), NO_ITEM, np.int32)
            matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = codes
            matrices.append(matrix)
        return cls(coded.dictionary, *matrices)

    def __len__(self) -> int:
        return len(self.antecedents)

    @property
    def items(self) -> Int32s:
        return np.hstack([self.antecedents, self.consequents])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return (self.items != NO_ITEM).sum(axis=1)

    def take(self, rows: NDArray) -> "Sides":
        return Sides(self.vocabulary, self.antecedents[rows], self.consequents[rows])

    def names(self, row: int) -> list[str]:
        codes = np.append(self.antecedents[row], self.consequents[row])
        return self.vocabulary.take(codes[codes != NO_ITEM]).to_pylist()
