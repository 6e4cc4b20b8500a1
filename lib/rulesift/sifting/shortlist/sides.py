"""The items of rules as matrices of small integers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Int32s = NDArray[np.int32]


@dataclass(frozen=True)
class Sides:
    """A row per rule, of positions in `vocabulary`, padded on the right with the vocabulary's length."""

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
            matrix = np.full((len(rules), lengths.max(initial=1)), len(coded.dictionary), np.int32)
            matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = codes
            matrices.append(matrix)
        return cls(coded.dictionary, *matrices)

    def __len__(self) -> int:
        return len(self.antecedents)

    @property
    def padding(self) -> int:
        return len(self.vocabulary)

    @property
    def items(self) -> Int32s:
        return np.hstack([self.antecedents, self.consequents])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return (self.items != self.padding).sum(axis=1)

    def take(self, rows: NDArray) -> "Sides":
        return Sides(self.vocabulary, self.antecedents[rows], self.consequents[rows])

    def names(self, row: int) -> list[str]:
        codes = np.append(self.antecedents[row], self.consequents[row])
        return self.vocabulary.take(codes[codes != self.padding]).to_pylist()
