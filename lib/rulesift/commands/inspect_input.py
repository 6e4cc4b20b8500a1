"""`rulesift inspect`: how an input is read, what was cleaned, basket sizes and top items."""

from collections import Counter
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import click

from rulesift.commands.input_options import basket_options
from rulesift.commands.options import job_command, settings_from
from rulesift.progress import stage
from rulesift.reading.accounting import describe_input
from rulesift.reading.settings import InputSettings

if TYPE_CHECKING:
    from rulesift.reading.packing import Baskets

_SINGLE_SIZES = 5


@job_command("inspect")
@click.argument("source", metavar="INPUT")
@basket_options
@click.option("--top", metavar="N", type=click.IntRange(1, 100_000), default=20, help="Items to list.")
def command(source: str, **options: Any) -> None:
    """Show how INPUT is read, what is cleaned, basket sizes and top items."""
    settings = settings_from(InputSettings, options)
    from rulesift.commands.job import reading_job
    from rulesift.commands.terminal import print_table

    with reading_job(options) as spark:
        from rulesift.reading.baskets import load_baskets

        with stage("Reading"):
            baskets = load_baskets(spark, source, settings)
            n_items, commonest = _commonest(baskets, options["top"])
            baskets.release()
    n = baskets.n
    facts = [*describe_input(baskets.record()), ("Distinct items", f"{n_items:,}")]
    print_table("What was read", ["", ""], facts)
    mean = sum(size * count for size, count in baskets.sizes.items()) / n
    print_table(
        f"Basket sizes: mean {mean:.1f}, median {_median(baskets.sizes)}, largest {max(baskets.sizes):,}",
        ["items", "baskets", "share"],
        [(label, count, f"{count / n:.1%}") for label, count in _size_bands(baskets.sizes).items()],
    )
    rows = [(item, count, f"{count / n:.1%}") for item, count in commonest]
    print_table("Top items", ["item", "baskets", "share"], rows)


def _commonest(baskets: "Baskets", top: int) -> tuple[int, list[tuple[str, int]]]:
    """The number of distinct items, and the `top` commonest with their counts."""
    from pyspark.sql import functions as F

    counts = baskets.item_counts()
    rows = counts.orderBy(F.desc("count"), "item").limit(top).collect()
    return counts.count(), [(item, count) for item, count in rows]


def _median(sizes: dict[int, int]) -> int:
    n = sum(sizes.values())
    return next(
        size for size, so_far in zip(sizes, accumulate(sizes.values()), strict=True) if 2 * so_far >= n
    )


def _size_bands(sizes: dict[int, int]) -> Counter[str]:
    """The smallest sizes one by one, and then bands that double."""
    bands: Counter[str] = Counter()
    for size, count in sizes.items():
        top = _SINGLE_SIZES
        while top < size:
            top *= 2
        bands[str(size) if size <= _SINGLE_SIZES else f"{top // 2 + 1:,} to {top:,}"] += count
    return bands
