"""Stratified folds. They are numbered from 0."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.engine import sizing
from rulesift.engine.batches import Batches
from rulesift.engine.placement import place
from rulesift.engine.transfer import map_batches
from rulesift.labelled.rows import CLASS, hash_rows


def deal_folds(classes: NDArray, draws: NDArray, n_folds: int) -> NDArray:
    """Each row's fold. Class after class, the rows are dealt out in the order of their random `draws`."""
    folds = np.empty(len(classes), np.int64)
    folds[np.lexsort((draws, classes))] = np.arange(len(classes)) % n_folds
    return folds


def folds_by_content(rows: pa.Table, n_folds: int, seed: int, repeat: int) -> NDArray:
    """The folds of raw rows, whatever order they came in."""
    by_content = np.argsort(hash_rows(rows, 0))
    shuffled = by_content[np.random.default_rng([seed, repeat]).permutation(rows.num_rows)]
    return deal_folds(rows[CLASS].to_numpy(), np.argsort(shuffled), n_folds)


def with_folds(rows: DataFrame, n_rows: int, n_folds: int, seed: int, repeat: int) -> DataFrame:
    """Raw rows of any number, with their `fold`. They are cut into decks that one task can hold and deal."""
    n_decks = math.ceil(n_rows * len(rows.columns) / sizing.ONE_PROCESS_CELLS)
    decks = place(rows.withColumn("deck", F.pmod(F.xxhash64(*rows.columns), F.lit(n_decks))), "deck", n_decks)
    schema = T.StructType([*rows.schema.fields, T.StructField("fold", T.LongType())])
    return map_batches(decks, partial(_deal_deck, n_folds, seed, repeat), schema)


def _deal_deck(n_folds: int, seed: int, repeat: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    if not (batches := [batch for batch in batches if batch.num_rows]):
        return
    deck = pa.Table.from_batches(batches)
    rows = deck.drop_columns("deck")
    # Each deck starts at another fold, or the first folds would get every deck's odd rows.
    folds = (folds_by_content(rows, n_folds, seed, repeat) + deck["deck"][0].as_py()) % n_folds
    yield from rows.append_column("fold", pa.array(folds)).to_batches()
