"""`rulesift oversample`"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from rulesift.commands.input_options import table_options
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.commands.sampling_options import sampling_options
from rulesift.progress import stage
from rulesift.reading.settings import InputSettings
from rulesift.sampling.settings import METHODS, SamplerSettings

if TYPE_CHECKING:
    from rulesift.sampling.resampling import ResampledTable


@job_command("oversample")
@click.argument("source", metavar="TABLE")
@sampling_options
@click.option(
    "--method", type=click.Choice(tuple(METHODS)), default=SamplerSettings.method, help="The sampler."
)
@click.option("--neighbors", metavar="K", default=SamplerSettings.neighbors, help="Nearest rows to look at.")
@click.option(
    "--percent",
    metavar="N",
    type=float,
    help="Rows to add, in percent of the rows drawn from; for rus, rows to remove.  "
    f"[default: to balance, but at most {METHODS['rbos'].default_percent_limit} for rbos]",
)
@table_options
@output_options
def command(source: str, **options: Any) -> None:
    """Rebalance the classes of a table, by default by copying border rows (RBOS).

    Columns named by --ignore are kept out of the distance, but stay in the output.
    """
    settings, reading = settings_from(SamplerSettings, options), settings_from(InputSettings, options)
    from rulesift.commands.job import writing_job

    with writing_job("oversample", options, inputs=[source]) as (spark, result):
        from rulesift.reading.tables import load_table
        from rulesift.sampling.resampling import resample_table

        with stage("Reading the table"):
            table = load_table(spark, source, reading)
            result.record["input"] = table.record()
        with stage("Finding neighbours" if settings.sampler.needs_neighbours else "Counting the classes"):
            resampled = resample_table(
                table.frame, options["label"], replace(settings, ignore=tuple(table.ignored))
            )
        with stage("Writing the rows"):
            result.write_table("data", resampled.frame)
        result.record.update(
            neighbourhoods=resampled.neighbourhoods,
            classes=resampled.classes,
            unlabelled_rows=resampled.n_unlabelled,
        )
    _show(resampled, settings)


def _show(resampled: "ResampledTable", settings: SamplerSettings) -> None:
    from rulesift.commands.terminal import print_table

    kinds = ["safe", "border", "noise"] if resampled.neighbourhoods else []
    rows = [
        [
            change.label,
            change.before,
            *(getattr(change.neighbourhoods, kind, None) for kind in kinds),
            change.after,
        ]
        for change in resampled.classes
    ]
    print_table(f"Rows before and after {settings.sampler.title}", ["class", "before", *kinds, "after"], rows)
