"""`rulesift related`."""

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.relating.settings import RelatedSettings


@job_command("related", RelatedSettings, out="optional")
@click.argument("mined", metavar="RESULT")
@click.argument("item", metavar="ITEM")
def related(job: Job, mined: str, item: str) -> None:
    """List what is bought with ITEM, at each level, and what is bought instead of it."""
    job.require_result(mined, "mine", "run")
    imports = ["api.relating"]
    with job.reading(imports) if job.out is None else job.writing([mined], imports) as write:
        relations = rulesift.related(mined, item, **job.options)
        if write is not None:
            write(relations)
    from rulesift.report.related_report import remark_on_loyalty

    subject = relations.record["related"]
    print_text(
        f"{subject['name']} is in {subject['baskets']:,} of the {relations.record['input']['n']:,} baskets."
    )
    if remark := remark_on_loyalty(subject):
        print_text(remark)
    for section in relations.sections():
        if section.rows:
            print_table(section.title, [heading for heading, *_ in section.columns], section.rows_as_text())
        else:
            print_text(f"\n{section.title}")
        if section.remark:
            print_text(section.remark)
