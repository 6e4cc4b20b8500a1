"""`rulesift recommend`: ranked next items for each basket."""

from typing import TYPE_CHECKING, Any

import click

from rulesift.commands.input_options import basket_options
from rulesift.commands.options import job_command, output_options, settings_from
from rulesift.errors import InputError
from rulesift.progress import log, stage
from rulesift.reading.settings import InputSettings
from rulesift.recommending.settings import RecommendSettings

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame

    from rulesift.mining.mined import Mined
    from rulesift.recommending.evaluation import Evaluation
    from rulesift.results.opening import StoredResult

_ROWS_SHOWN = 10


@job_command("recommend")
@click.argument("mined", metavar="MINED")
@click.argument("source", metavar="INPUT")
@click.option("--top", metavar="N", default=RecommendSettings.top, help="Items for each basket.")
@click.option("--measure", metavar="NAME", default=RecommendSettings.measure, help="What to rank rules by.")
@click.option(
    "--min-confidence", metavar="F", default=RecommendSettings.min_confidence, help="Leave out weaker rules."
)
@click.option("--min-lift", metavar="F", default=RecommendSettings.min_lift, help="Leave out weaker rules.")
@click.option("--fill", is_flag=True, help="Fill short lists with popular items, which have no rule.")
@click.option(
    "--evaluate", is_flag=True, help="Also hide one item of each basket, and report how often it is found."
)
@click.option("--seed", metavar="N", default=RecommendSettings.seed, help="Decides which items are hidden.")
@basket_options
@output_options
def command(mined: str, source: str, **options: Any) -> None:
    """Rank the items that each basket of INPUT lacks, by the rules in MINED."""
    settings = settings_from(RecommendSettings, options)
    input_settings = settings_from(InputSettings, options)
    from rulesift.commands.job import writing_job

    stored = _open_rules(mined, settings.measure)
    with writing_job("recommend", options, inputs=[mined, source]) as (spark, result):
        from rulesift.mining.stored import open_mined
        from rulesift.reading.baskets import load_keyed_baskets
        from rulesift.recommending.evaluation import evaluate
        from rulesift.recommending.ranking import NO_ITEMS, index_rules, serve, with_items

        with stage("Reading"):
            loaded = load_keyed_baskets(spark, source, input_settings, like=stored.record["input"])
            result.record["input"] = loaded.baskets.record()
            keyed = with_items(loaded.to_frame(), "items")
        with stage("Indexing the rules"):
            needs_popular = settings.fill or options["evaluate"]
            popular = _popular(open_mined(spark, stored)) if needs_popular else NO_ITEMS
            rules = stored.read_table(spark, "rules")
            recommender = index_rules(rules, settings, popular if settings.fill else NO_ITEMS)
        with stage("Recommending"):
            result.write_table("recommendations", serve(recommender, keyed))
            table = result.read_table(spark, "recommendations")
            counts = result.record["recommending"] = {"rules": recommender.n_rules, **_counts(table)}
        if counts["recommendations"]:
            _show_first(table, counts, loaded.baskets.n)
        if not counts["baskets_served"]:
            _warn_of_no_match(recommender.n_rules, stored)
        if options["evaluate"]:
            if result.record["input"]["sizes"] == stored.record["input"]["sizes"]:
                log.warning("These seem to be the mined baskets, which flatter the rules. Hold some out.")
            with stage("Evaluating"):
                evaluation = evaluate(recommender, popular, keyed, settings.seed)
            result.write_json("metrics.json", evaluation)
            _show_evaluation(evaluation, settings)
        loaded.baskets.release()


def _open_rules(path: str, measure: str) -> "StoredResult":
    from rulesift.measures.catalogue import find_measure
    from rulesift.results.opening import open_result

    stored = open_result(path, commands=("mine", "run"))
    if not stored.has("rules"):
        raise InputError(f"{stored} was mined with --no-rules. Mine it again without that option.")
    # With --measures, the rules may have a column of the user's own, which only Spark can tell.
    if not stored.record["settings"].get("measures"):
        find_measure(measure)
    return stored


def _popular(mined: "Mined") -> "pa.Array":
    """The commonest of the items that the rules were allowed to offer."""
    from rulesift.recommending.ranking import most_popular

    counts = mined.baskets.item_counts()
    allowed = ~counts["item"].isin(mined.summary.excluded)
    if mined.summary.consequents:
        allowed &= counts["item"].isin(mined.summary.consequents)
    return most_popular(counts.where(allowed))


def _counts(table: "DataFrame") -> dict[str, int]:
    """The rows written, and the baskets that a rule gave one."""
    from pyspark.sql import functions as F

    served = F.count_if((F.col("rank") == 1) & F.col("score").isNotNull())
    # One row.
    return (
        table.select(F.count("*").alias("recommendations"), served.alias("baskets_served"))
        .collect()[0]
        .asDict()
    )


def _show_first(table: "DataFrame", counts: dict[str, int], n_baskets: int) -> None:
    from rulesift.commands.terminal import print_table

    n_keys = table.columns.index("rank")
    rows = [[*map(str, row[:n_keys]), *row[n_keys:]] for row in table.limit(_ROWS_SHOWN).collect()]
    title = (
        f"{counts['recommendations']:,} recommendations. Rules served {counts['baskets_served']:,} "
        f"of {n_baskets:,} baskets. The first:"
    )
    print_table(title, table.columns, rows)


def _warn_of_no_match(n_rules: int, stored: "StoredResult") -> None:
    if n_rules:
        log.warning(
            f"None of the {n_rules:,} rules offers a basket anything. Check that items are named as in "
            f"{stored}: read INPUT with the same --item, --item-name and --layout."
        )
    else:
        log.warning("There is no rule to recommend from. Lower --min-confidence, --min-lift or the support.")


def _show_evaluation(evaluation: "Evaluation", settings: RecommendSettings) -> None:
    from rulesift.commands.terminal import print_table, print_text

    ours = f"rules by {settings.measure}" + (", filled" if settings.fill else "")
    print_table(
        f"One item hidden in each of {evaluation.tested:,} baskets, and looked for in the top {settings.top}",
        ["list", "hits", "hit rate"],
        [
            (ours, evaluation.hits, f"{evaluation.hit_rate:.1%}"),
            ("most popular", evaluation.popular_hits, f"{evaluation.popular_hit_rate:.1%}"),
        ],
    )
    lead = evaluation.hit_rate - evaluation.popular_hit_rate
    print_text(
        f"Difference: {100 * lead:+.1f} ± {100 * evaluation.margin:.1f} points (95%). "
        f"Rules offered something to {evaluation.coverage:.1%} of these baskets."
    )
