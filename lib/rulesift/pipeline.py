"""The main job as Python functions over DataFrames."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from rulesift.keywords import settings_of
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
    return _mine(frame, *settings_of(options, InputSettings, MiningSettings))


def sift(mined: Mined, **options: Any) -> Sifted:
    """The shortlist and the clusters of measures. The options are those of `rulesift sift`."""
    return sifting.sift(mined, *settings_of(options, SiftSettings))


def run(frame: DataFrame, **options: Any) -> Run:
    """`mine`, then `sift`, with the options of both."""
    reading, mining, picking = settings_of(options, InputSettings, MiningSettings, SiftSettings)
    mined = _mine(frame, reading, mining)
    return Run(mined, sifting.sift(mined, picking))


def _mine(frame: DataFrame, reading: InputSettings, mining: MiningSettings) -> Mined:
    with stage("Reading"):
        baskets = baskets_from_frame(frame, reading)
    return mine_baskets(baskets, mining)
