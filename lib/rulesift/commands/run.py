"""`rulesift run`."""

from dataclasses import replace
from typing import Any

import click

from rulesift.commands.input_options import basket_options
from rulesift.commands.mine import mining_job
from rulesift.commands.mining_options import mining_options
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.commands.sift import SIFT_IMPORTS, show_shortlist, sift_into, sift_options
from rulesift.errors import InputError
from rulesift.sifting.settings import SiftSettings


@job_command("run")
@click.argument("source", metavar="INPUT")
@basket_options
@mining_options
@sift_options
@output_options
def command(source: str, **options: Any) -> None:
    """Mine a log, then pick and report the few rules worth acting on."""
    if options["no_rules"]:
        raise InputError(
            "`run` picks among rules, which --no-rules leaves out. Use `rulesift mine --no-rules`."
        )
    settings = settings_from(SiftSettings, options)
    with mining_job("run", source, options, SIFT_IMPORTS) as (spark, result, mined):
        sifted = sift_into(result, replace(mined, rules=result.read_table(spark, "rules")), settings)
    show_shortlist(sifted)
