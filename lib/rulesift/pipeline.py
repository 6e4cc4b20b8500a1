"""The main job as Python functions over DataFrames."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any

from pyspark.sql import DataFrame

from rulesift.errors import InputError
from rulesift.mining.mine import mine_baskets
from rulesift.mining.mined import Mined
from rulesift.mining.settings import MiningSettings
from rulesift.progress import stage
from rulesift.reading.baskets import baskets_from_frame
from rulesift.reading.settings import InputSettings
from rulesift.sifting import sift as sifting
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import Sifted


@dataclass(frozen=True)
class Run:
    mined: Mined
    sifted: Sifted


def mine(frame: DataFrame, **options: Any) -> Mined:
    """Frequent itemsets and scored rules, as the DataFrames `.itemsets` and `.rules`.

    The options are those of `rulesift mine`, with underscores: `mine(lines, basket="order", item="product")`.
    """
    return _mine(frame, *_settings(options, InputSettings, MiningSettings))


def sift(mined: Mined, **options: Any) -> Sifted:
    """The shortlist and the clusters of measures. The options are those of `rulesift sift`."""
    return sifting.sift(mined, *_settings(options, SiftSettings))


def run(frame: DataFrame, **options: Any) -> Run:
    """`mine`, then `sift`, with the options of both."""
    reading, mining, picking = _settings(options, InputSettings, MiningSettings, SiftSettings)
    mined = _mine(frame, reading, mining)
    return Run(mined, sifting.sift(mined, picking))


def _mine(frame: DataFrame, reading: InputSettings, mining: MiningSettings) -> Mined:
    with stage("Reading"):
        baskets = baskets_from_frame(frame, reading)
    return mine_baskets(baskets, mining)


def _settings(options: Mapping[str, Any], *kinds: type) -> list[Any]:
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = [name for some in names for name in some]
    for name in sorted(set(options) - set(known)):
        nearest = get_close_matches(name, known, n=1)
        way_out = f"Did you mean {nearest[0]}?" if nearest else f"The options are {', '.join(known)}."
        raise InputError(f"There is no option {name}. {way_out}")
    return [
        kind(**{name: options[name] for name in some if name in options})
        for kind, some in zip(kinds, names, strict=True)
    ]
