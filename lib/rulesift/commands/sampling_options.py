"""The options that oversample and compare-samplers share."""

import click

from rulesift.commands.options import Callback
from rulesift.sampling.settings import SCALES, SamplerSettings

_OPTIONS = (
    click.option("--label", required=True, metavar="COL", help="The column that holds the class."),
    click.option(
        "--minority",
        metavar="CLASS",
        multiple=True,
        help="A class to set against the rest. Repeatable.  [default: each smaller class]",
    ),
    click.option(
        "--scale",
        type=click.Choice(SCALES),
        default=SamplerSettings.scale,
        help="Whether numbers are standardised for the distance.",
    ),
    click.option(
        "--categorical", metavar="COL", multiple=True, help="A numeric column of category codes. Repeatable."
    ),
    click.option("--seed", metavar="N", default=SamplerSettings.seed, help="One seed gives one result."),
)


def sampling_options(callback: Callback) -> Callback:
    for option in reversed(_OPTIONS):
        callback = option(callback)
    return callback
