"""`rulesift mine`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from rulesift.commands.input_options import basket_options
from rulesift.commands.mining_options import mining_options, mining_settings
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.progress import log, stage
from rulesift.reading.settings import InputSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from rulesift.mining.mined import Mined
    from rulesift.results.writing import ResultWriter


@job_command("mine")
@click.argument("source", metavar="INPUT")
@basket_options
@mining_options
@output_options
def command(source: str, **options: Any) -> None:
    """Find frequent itemsets and scored rules."""
    with mining_job("mine", source, options) as (spark, result, mined):
        if mined.rules is None:
            return
        n_rules = result.read_table(spark, "rules").count()
        if n_rules:
            log.info("Wrote %s rules. `rulesift sift` picks the best of them.", f"{n_rules:,}")
        elif mined.summary.n_itemsets > mined.summary.n_frequent_items:
            log.warning(
                "No rule reaches confidence %g. Try a lower --min-confidence.", mined.summary.min_confidence
            )


@contextmanager
def mining_job(
    name: str, source: str, options: dict[str, Any], imports: Iterable[str] = ()
) -> Iterator[tuple["SparkSession", "ResultWriter", "Mined"]]:
    """A job whose input is read and mined, and whose tables are written."""
    reading, mining = settings_from(InputSettings, options), mining_settings(options)
    from rulesift.commands.job import writing_job
    from rulesift.commands.warm_up import compiling_kernels

    job = writing_job(name, options, inputs=[source], imports=["reading.baskets", "mining.mine", *imports])
    with compiling_kernels() as await_kernels, job as (spark, result):
        from rulesift.mining.mine import mine_baskets
        from rulesift.mining.stored import write_mined
        from rulesift.reading.baskets import load_baskets

        with stage("Reading"):
            baskets = load_baskets(spark, source, reading)
            await_kernels()
        mined = mine_baskets(baskets, mining)
        try:
            write_mined(result, mined)
            yield spark, result, mined
        finally:
            mined.release()
