"""A block as a log that is held in one process."""

import numpy as np

from rulesift.log.baskets import Baskets
from rulesift.log.counter import BasketCounter, band_starts


def counter_for(block, *, one_band=False):
    starts = [0] if one_band else band_starts(block.sizes)
    return BasketCounter.of_rows(Baskets.held(block, {}).rows, np.array(starts))
