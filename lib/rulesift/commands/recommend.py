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
    from rulesift.api.recommendations import Written
    from rulesift.recommending.evaluation import Evaluation


@job_command("recommend", RecommendSettings, InputSettings)
@click.argument("mined", metavar="MINED")
@click.argument("source", metavar="[INPUT]", required=False)
def recommend(job: Job, mined: str, source: str | None) -> None:
    """Rank the items that each basket of INPUT lacks, by rules that are learned from MINED.

    With no INPUT it stores the recommender, which may then stand for MINED. With --history and no INPUT, it
    gives each customer's next basket.
    """
    job.require_result(mined, "mine", "run", "recommend")
    with job.writing([mined, *filter(None, [source])], imports=["api.recommending"]) as write:
        found = rulesift.recommend(mined, source, **job.options)
        write(found)
    settings = RecommendSettings.picked_from(job.options)
    if source is None and not settings.history:
        facts = found.record["recommending"]
        print_text(
            f"Stored {facts['rules']:,} weights for {facts['items']:,} items. top_items/ has their lists."
        )
    elif source is None:
        _show_first(found.written, f"They are for {found.written.baskets_served:,} customers.")
        if (figures := found.evaluation) is not None:
            baseline = "The best sellers" if settings.new_only else "Their commonest items"
            print_text(
                f"\nOf the last baskets of {figures.customers:,} customers, the top {figures.top} had "
                f"{figures.recall:.1%}. {baseline} had {figures.baseline_recall:.1%}."
            )
    else:
        _show_first(
            found.written,
            f"Rules served {found.written.baskets_served:,} of {found.record['input']['n']:,} baskets.",
        )
        if found.evaluation:
            _show_evaluation(found.evaluation, settings)


def _show_first(written: "Written", served: str) -> None:
    n_keys = written.columns.index("rank")
    if rows := [[*map(str, row[:n_keys]), *row[n_keys:]] for row in written.first_rows]:
        print_table(
            f"{written.recommendations:,} recommendations. {served} The first:", written.columns, rows
        )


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
        if figures[f"{key}hit_rate"] is not None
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
