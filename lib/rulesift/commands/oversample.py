"""`rulesift oversample`."""

from typing import Any

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table
from rulesift.labelled.settings import LabelSettings
from rulesift.reading.settings import TableSettings
from rulesift.sampling.settings import METHODS, SamplerSettings


@job_command("oversample", LabelSettings, SamplerSettings, TableSettings)
@click.argument("source", metavar="TABLE")
def command(job: Job, source: str) -> None:
    """Rebalance the classes of a table, by default by copying border rows (RBOS).

    Columns named by --ignore are kept out of the distance, but stay in the output.
    """
    with job.writing([source], imports=["api.sampling"]) as write:
        balanced = rulesift.oversample(source, **job.options)
        write(balanced)
    _show(balanced.record)


def _show(record: dict[str, Any]) -> None:
    kinds = list(record["neighbourhoods"] or ())
    rows = []
    for change in record["classes"]:
        counts = change["neighbourhoods"] or {}
        rows.append([change["label"], change["before"], *map(counts.get, kinds), change["after"]])
    title = f"Rows before and after {METHODS[record['settings']['method']].title}"
    print_table(title, ["class", "before", *kinds, "after"], rows)
