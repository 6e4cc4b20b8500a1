"""The names that items are shown by. An item is its code, whatever it is called."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Labels:
    """codes[i] is shown as names[i]. No two codes share a name."""

    codes: pa.Array
    names: pa.Array

    @classmethod
    def in_table(cls, table: pa.Table) -> "Labels":
        """From the columns `code` and `name`."""
        return cls(*(table[name].combine_chunks().cast(pa.string()) for name in ("code", "name")))

    def shown(self, codes: pa.Array) -> pa.Array:
        """A code without a name is shown as it is."""
        return translated(codes, self.codes, self.names)

    def of(self, codes: Sequence[str]) -> list[str]:
        return self.shown(pa.array(codes, pa.string())).to_pylist()

    def only(self, codes: pa.Array) -> "Labels":
        """The few that a task needs."""
        return Labels(codes, self.shown(codes))

    def shown_lists(self, lists: pa.ListArray) -> tuple[pa.ListArray, pa.ListArray]:
        """Lists of codes as sorted lists of names, and the codes in that same order."""
        sizes = np.asarray(lists.value_lengths())
        coded = lists.flatten().cast(pa.string()).dictionary_encode()
        names, codes = self.shown(coded.dictionary), np.asarray(coded.indices)
        places = np.argsort(np.asarray(pc.sort_indices(names)))
        in_order = codes[np.argsort(np.repeat(np.arange(len(sizes)), sizes) << 32 | places[codes])]
        offsets = pa.array(np.append(0, np.cumsum(sizes)), pa.int32())
        return (
            pa.ListArray.from_arrays(offsets, names.take(in_order)),
            pa.ListArray.from_arrays(offsets, coded.dictionary.take(in_order)),
        )


def translated(texts: pa.Array, old: pa.Array, new: pa.Array) -> pa.Array:
    """With new[i] in place of each old[i]."""
    return pc.coalesce(new.take(pc.index_in(texts, value_set=old)), texts.cast(pa.string()))
