"""`rulesift inspect`."""

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table
from rulesift.reading.settings import InspectSettings


@job_command("inspect", InspectSettings, out="none")
@click.argument("source", metavar="INPUT")
def command(job: Job, source: str) -> None:
    """Show how INPUT is read, what is cleaned, basket sizes and top items."""
    with job.reading():
        inspection = rulesift.inspect(source, **job.options)
    for section in inspection.sections():
        print_table(*section)
