"""`rulesift run`."""

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.sift import SIFT_IMPORTS, show_shortlist
from rulesift.mining.settings import MiningSettings
from rulesift.reading.settings import LogSettings
from rulesift.sifting.settings import SiftSettings


@job_command("run", LogSettings, MiningSettings, SiftSettings, tables=("rules_table", "shortlist_table"))
@click.argument("source", metavar="INPUT")
def command(job: Job, source: str) -> None:
    """Mine a log, then pick and report the few rules worth acting on."""
    from rulesift.commands.first_run import compiling_kernels

    with compiling_kernels(), job.writing([source], imports=SIFT_IMPORTS) as write:
        found = rulesift.run(source, **job.options)
        write(found)
        found.release()
    show_shortlist(found.sifted)
