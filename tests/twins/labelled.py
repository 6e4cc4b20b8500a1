"""Labelled rows in memory, and the classifier run on them with no JVM."""

import numpy as np
import pyarrow as pa

from rulesift.classify.bins import RowLayout
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.settings import TrainSettings
from rulesift.classify.training import decide_rows, fit
from rulesift.labelled.rows import CLASS


def labelled(columns, labels):
    classes, codes = np.unique(labels, return_inverse=True)
    layout = RowLayout(tuple(columns), "class", "string", tuple(map(str, classes)))
    return RawRows.held(pa.table({**columns, CLASS: codes}), len(classes)), layout


def plants(n_rows, seed=0):
    """Three classes that depend on a number and a category, with gaps, and 5% of labels redrawn."""
    chance = np.random.default_rng(seed)
    height, soil = chance.random(n_rows).round(3), chance.choice(["clay", "loam", "sand"], n_rows)
    labels = np.where(soil == "sand", "cactus", np.where(height > 0.6, "oak", "moss"))
    labels = np.where(chance.random(n_rows) < 0.05, chance.choice(["cactus", "oak", "moss"], n_rows), labels)
    noise = pa.array(chance.normal(size=n_rows), mask=chance.random(n_rows) < 0.3)
    return labelled({"height": height, "soil": soil, "noise": noise}, labels)


def trained(rows, layout, **options):
    return fit(rows, layout, TrainSettings(**options))[0]


def predicted(model, layout, table):
    return [layout.classes[code] for code in decide_rows(model, layout, table)[0]]


def payments(seed, n_rows=100_000):
    """One payment in a thousand is fraud, nearly all of it in a region where one in five is."""
    chance = np.random.default_rng(seed)
    columns = {
        "amount": chance.lognormal(4, 1, n_rows).round(2),
        "hour": chance.integers(24, size=n_rows) + 0.0,
        "channel": chance.choice(["shop", "web", "phone"], n_rows, p=[0.5, 0.4, 0.1]),
        **{f"noise{at}": chance.normal(size=n_rows) for at in range(3)},
    }
    is_risky = (columns["amount"] > 180) & (columns["hour"] < 2) & (columns["channel"] == "web")
    return labelled(
        columns, np.where(chance.random(n_rows) < np.where(is_risky, 0.2, 0.0002), "fraud", "fine")
    )


def patients(seed, n_rows=6000, n_planted=0):
    """Readmission rises with age, and with the first `n_planted` of 500 diagnoses. No other code matters."""
    chance = np.random.default_rng(seed)
    age, diagnosis = chance.integers(20, 90, n_rows), chance.integers(500, size=n_rows)
    skewed = 1 / np.arange(1, 501)
    columns = {
        "age": age + 0.0,
        "weight": chance.normal(80, 15, n_rows).round(1),
        "diagnosis": [f"D{code}" for code in diagnosis],
        "ward": [f"W{code}" for code in chance.choice(500, n_rows, p=skewed / skewed.sum())],
        "doctor": [f"M{code}" for code in chance.integers(500, size=n_rows)],
    }
    risk = np.where(diagnosis < n_planted, 0.75, np.where(age > 70, 0.3, 0.08))
    return labelled(columns, np.where(chance.random(n_rows) < risk, "again", "home"))
