"""Finding equal rows, so that costly work is done once for each."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def distinct_rows(matrix: NDArray) -> tuple[NDArray, NDArray[np.int32]]:
    """The distinct rows of a matrix, and the place of each of its rows among them."""
    width = matrix.shape[1]
    row_type = pa.binary(width * matrix.itemsize)
    rows = pa.Array.from_buffers(row_type, len(matrix), [None, pa.py_buffer(matrix.ravel())])
    # Hashing whole rows is many times faster than numpy.unique, which sorts them.
    encoded = rows.dictionary_encode()
    values = np.frombuffer(encoded.dictionary.buffers()[1], matrix.dtype, len(encoded.dictionary) * width)
    return values.reshape(-1, width).copy(), encoded.indices.to_numpy()
