"""IACD on NumPy arrays, for use inside a task."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.blocks import LABEL, LocalRows
from rulesift.classify.features import Layout
from rulesift.classify.fitting import classify_rows, fit
from rulesift.classify.settings import TrainSettings


def fit_predict(
    train_x: NDArray,
    train_y: NDArray,
    test_x: NDArray,
    *,
    copies: NDArray | None = None,
    categorical: Collection[int] = (),
    seed: int = 0,
) -> NDArray:
    """Train with the default settings and label the test rows.

    NaN is a missing cell, `categorical` lists the columns that hold codes, and a training row counts
    `copies` times.
    """
    classes, labels = np.unique(train_y, return_inverse=True)
    names = tuple(f"x{column}" for column in range(train_x.shape[1]))
    layout = Layout(names, LABEL, "string", tuple(map(str, classes)))
    rows = _as_rows(train_x, names, categorical).append_column(LABEL, pa.array(labels))
    if copies is not None:
        rows = rows.take(np.repeat(np.arange(len(labels)), np.asarray(copies, np.int64)))
    model = fit(LocalRows(rows, len(classes)), layout, TrainSettings(seed=seed))
    return classes[classify_rows(model, layout, _as_rows(test_x, names, categorical))]


def _as_rows(x: NDArray, names: tuple[str, ...], categorical: Collection[int]) -> pa.Table:
    columns = [pa.array(values, from_pandas=True) for values in x.astype(float).T]
    return pa.table([c.cast(pa.string()) if i in categorical else c for i, c in enumerate(columns)], names)
