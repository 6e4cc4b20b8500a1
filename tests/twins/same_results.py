"""Whether two result folders say the same, whatever their rows' order."""

import json
from pathlib import Path

import pandas as pd

from rulesift.results.opening import open_result

_MAY_BE_EMPTY = ("variants.csv", "bundles.csv", "opportunities.csv", "news.csv")


def assert_same_results(found, expected):
    names = {path.name for path in Path(expected).iterdir()}
    assert {path.name for path in Path(found).iterdir()} == names
    assert open_result(found).record.get("mining") == open_result(expected).record.get("mining")
    # baskets/ is cut into blocks by partition, and the others tell when and where they were made.
    for name in sorted(names - {"baskets", "run.json", "report.html", "results.xlsx"}):
        one, other = Path(found, name), Path(expected, name)
        if name == "levels":
            for level in other.iterdir():
                assert_same_results(one / level.name, level)
        elif name.endswith(".json"):
            assert _rounded_json(one) == _rounded_json(other), name
        else:
            table = _table(other)
            assert len(table) or name in _MAY_BE_EMPTY, name
            pd.testing.assert_frame_equal(_table(one), table, rtol=1e-9, atol=1e-9, obj=name)


def _rounded_json(path):
    return json.loads(path.read_text(encoding="utf-8"), parse_float=lambda text: round(float(text), 6))


def _table(path):
    if path.suffix == ".csv":
        return pd.read_csv(path)
    table = pd.read_parquet(path).map(_sortable)
    return table.sort_values(list(table.columns), ignore_index=True)


def _sortable(cell):
    if isinstance(cell, dict):
        return tuple(round(each, 9) if isinstance(each, float) else each for each in cell.values())
    return tuple(map(_sortable, cell)) if getattr(cell, "ndim", 0) else cell
