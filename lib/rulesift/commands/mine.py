"""`rulesift mine`."""

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.mining.settings import MiningSettings
from rulesift.reading.settings import LogSettings


@job_command("mine", LogSettings, MiningSettings, tables=("rules_table",))
@click.argument("source", metavar="INPUT")
def command(job: Job, source: str) -> None:
    """Find frequent itemsets and scored rules."""
    from rulesift.commands.first_run import compiling_kernels

    with compiling_kernels(), job.writing([source], imports=["api.mining"]) as write:
        mined = rulesift.mine(source, **job.options)
        write(mined)
        mined.release()
