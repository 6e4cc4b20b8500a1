"""A block as a log that is held in one process."""

import numpy as np

from rulesift.log.baskets import Baskets
from rulesift.log.counter import BasketCounter, band_starts
from rulesift.stats.tester import RuleTester, common_items


def counter_for(block, *, one_band=False):
    starts = [0] if one_band else band_starts(block.sizes)
    return BasketCounter.of_rows(Baskets.held(block, {}).rows, np.array(starts))


def held_tester(block, columns=None, *, one_band=False):
    common = common_items(Baskets.held(block, {}))
    return RuleTester.on(counter_for(block, one_band=one_band), common, columns)
