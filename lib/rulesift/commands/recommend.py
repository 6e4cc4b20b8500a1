"""`rulesift recommend`."""

from typing import TYPE_CHECKING

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.reading.settings import InputSettings
from rulesift.recommending.settings import DEFAULT_MEASURE, RecommendSettings

if TYPE_CHECKING:
    from rulesift.api.recommending import Written
    from rulesift.recommending.evaluation import Evaluation


@job_command("recommend", RecommendSettings, InputSettings)
@click.argument("mined", metavar="MINED")
@click.argument("source", metavar="INPUT")
def recommend(job: Job, mined: str, source: str) -> None:
    """Rank the items that each basket of INPUT lacks, by rules that are learned from MINED."""
    job.require_result(mined, "mine", "run")
    with job.writing([mined, source], imports=["api.recommending"]) as write:
        recommendations = rulesift.recommend(mined, source, **job.options)
        write(recommendations)
    if recommendations.written.first_rows:
        _show_first(recommendations.written, recommendations.record["input"]["n"])
    if recommendations.evaluation:
        _show_evaluation(recommendations.evaluation, RecommendSettings.picked_from(job.options))


def _show_first(written: "Written", n_baskets: int) -> None:
    n_keys = written.columns.index("rank")
    rows = [[*map(str, row[:n_keys]), *row[n_keys:]] for row in written.first_rows]
    title = (
        f"{written.recommendations:,} recommendations. Rules served {written.baskets_served:,} "
        f"of {n_baskets:,} baskets. The first:"
    )
    print_table(title, written.columns, rows)


def _show_evaluation(evaluation: "Evaluation", settings: RecommendSettings) -> None:
    ours = (
        f"rules by {settings.measure or DEFAULT_MEASURE}"
        if settings.asks_for_mined_rules
        else "learned weights"
    )
    ours += (", with history" if settings.history else "") + (", filled" if settings.fill else "")
    figures = vars(evaluation)
    rows = [
        (
            title,
            f"{figures[f'{key}hit_rate']:.1%}",
            f"{figures[f'{key}mrr']:.3f}",
            f"{figures[f'{key}catalogue_coverage']:.1%}",
        )
        for title, key in ((ours, ""), ("item cosine", "cosine_"), ("most popular", "popular_"))
    ]
    print_table(
        f"One item hidden in each of {evaluation.tested:,} baskets, and looked for in the top {settings.top}",
        ["list", "hit rate", "mean reciprocal rank", "share of the items offered"],
        rows,
    )
    lead = evaluation.hit_rate - evaluation.popular_hit_rate
    print_text(
        f"Lead over the most popular: {100 * lead:+.1f} ± {100 * evaluation.margin:.1f} points (95%). "
        f"Rules offered something to {evaluation.coverage:.1%} of these baskets."
    )
