"""`rulesift inspect`, `mine`, `sift` and `run`."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.measures.settings import MeasureSettings
from rulesift.mining.settings import MiningSettings
from rulesift.reading.accounting import caveat_on_customers
from rulesift.reading.settings import InspectSettings, LogSettings
from rulesift.report.formats import count, money
from rulesift.results.redaction import redact
from rulesift.settings import flag_of
from rulesift.sifting.settings import SiftSettings

if TYPE_CHECKING:
    import pyarrow as pa

    from rulesift.api.rule_results import SiftResult
    from rulesift.results.columns import ResultColumn
    from rulesift.sifting.sifted import Groups

SIFT_IMPORTS = ("api.mining", "report.sift_report")
_FIRST_SHOWN = 5
_GROUPS_SHOWN = 20
# A terminal has less room than a page.
_SHORTER = {
    "Guests' baskets": "Guests",
    "Adjusted lift": "Adjusted",
    "Adjusted lift in the rest": "In the rest",
}
_SHOWS: dict[str, Callable[[Any], str]] = {
    "items": " + ".join,
    "then": " + ".join,
    "count": count,
    "percent": "{:.0%}".format,
    "number": "{:,.1f}".format,
    "money": money,
}


@job_command("inspect", InspectSettings, out="none")
@click.argument("source", metavar="INPUT")
def inspect(job: Job, source: str) -> None:
    """Show how INPUT is read, what is cleaned, basket sizes and top items."""
    with job.reading():
        inspection = rulesift.inspect(source, **job.options)
    for section in inspection.sections():
        print_table(*section)
    suggested = inspection.record["input"].get("suggested", [])
    # A suggested key includes the one that was given.
    options = {
        name: value for name, value in job.options.items() if name != "basket" or "--basket" not in suggested
    }
    given = [word for name, value in options.items() for word in _as_typed(name, value)]
    words = ["rulesift", "run", redact(source), *suggested, *given, "--out", "out"]
    print_text(f"\nTo find its rules:\n{shlex.join(words)}")


def _as_typed(name: str, value: Any) -> list[str]:
    """The words that give an option of `run` this value. None for its default."""
    if name == "top" or value == getattr(InspectSettings(), name):
        return []
    values = value if isinstance(value, tuple) else [value]
    return (
        [flag_of(name)]
        if value is True
        else [word for each in values for word in (flag_of(name), redact(str(each)))]
    )


@job_command("mine", LogSettings, MiningSettings, tables=("rules_table",))
@click.argument("source", metavar="INPUT")
def mine(job: Job, source: str) -> None:
    """Find frequent itemsets and scored rules."""
    from rulesift.commands.first_run import compiling_kernels

    with compiling_kernels(), job.writing([source], imports=["api.mining"]) as write:
        mined = rulesift.mine(source, **job.options)
        write(mined)
        mined.release()


@job_command("sift", SiftSettings, MeasureSettings, tables=("shortlist_table",))
@click.argument("source", metavar="MINED")
def sift(job: Job, source: str) -> None:
    """Cluster the measures of mined rules, and pick the best rules."""
    job.require_result(source, "mine", "run")
    with job.writing([source], imports=SIFT_IMPORTS) as write:
        sifted = rulesift.sift(source, **job.options)
        write(sifted)
        sifted.release()
    show_shortlist(sifted)


def show_shortlist(sifted: "SiftResult") -> None:
    from rulesift.sifting import columns

    if sifted.shortlist.has_news:
        _show_news(sifted)
    _show_level(sifted, "")
    sides = columns.LISTED_COLUMNS.only("rank", "antecedent", "consequent")
    opportunities = sifted.shortlist.listed(columns.OPPORTUNITIES)
    _show_first(
        "Opportunities, at most", opportunities, [*sides, *columns.OPPORTUNITY_COLUMNS], "opportunities.csv"
    )
    if sifted.bundle_rows is not None:
        of_bundles = [*columns.BUNDLE_COLUMNS.only("rank", "items"), *columns.BUNDLE_COLUMNS.figures]
        _show_first("Bundles", sifted.bundle_rows, of_bundles, "bundles.csv")
    for column, level in sifted.levels.items():
        _show_level(level, f" by {column}")
    if caveat := caveat_on_customers(sifted.record["input"]):
        print_text(f"\n{caveat}")


def _show_news(sifted: "SiftResult") -> None:
    from rulesift.sifting.columns import LEFT, LISTED_COLUMNS, NEW

    new, left = map(sifted.shortlist.listed, (NEW, LEFT))
    columns = [*LISTED_COLUMNS.only("antecedent", "consequent"), *LISTED_COLUMNS.figures]
    _show_first("Newly sound", new, columns, "news.csv")
    _show_first("Left the shortlist", left, columns, "news.csv")
    if not len(new) + len(left):
        print_text("No news: no rule is newly sound, and none has left the shortlist.")


def _show_first(title: str, rows: "pa.Table", columns: Iterable["ResultColumn"], file: str) -> None:
    _show_rules(title, rows.slice(0, _FIRST_SHOWN), columns)
    if len(rows) > _FIRST_SHOWN:
        print_text(f"All {len(rows):,} are in {file}.")


def _show_level(sifted: "SiftResult", by_level: str) -> None:
    from rulesift.sifting.columns import PROMOTIONS, SHORTLIST, VARIANTS

    shortlist = sifted.shortlist
    picks, variants = shortlist.listed(SHORTLIST), shortlist.listed(VARIANTS)
    if sifted.groups is None:
        _show_picks(f"Shortlist{by_level}", picks, None, bool(by_level))
        _show_picks(f"Inside one {shortlist.across}", variants.slice(0, _FIRST_SHOWN), None, bool(by_level))
    else:
        leading = picks.filter(picks["rank"].to_numpy() == 1).sort_by([("n", "descending")])
        title = f"The first rule{by_level} of the largest groups"
        _show_picks(title, leading.slice(0, _GROUPS_SHOWN), shortlist.by, bool(by_level))
        _show_groups(sifted.groups, shortlist.by, len(leading))
    if promoted := shortlist.listed(PROMOTIONS):
        print_text(
            f"\nRules{by_level} that hold only on promotion: {len(promoted):,}. They are in promotions.csv."
        )
    if shortlist.why_short:
        heading = f"Shortlist{by_level}: " if by_level else ""
        print_text(f"\n{heading}{shortlist.why_short}")


def _show_picks(title: str, picks: "pa.Table", by: str | None, are_categories: bool) -> None:
    from rulesift.engine.batches import with_columns
    from rulesift.sifting.columns import LISTED_COLUMNS

    # A category's name, such as PREMIUM, may say little without the one above it.
    for side in ("antecedent", "consequent") if are_categories else ():
        cells = zip(picks[side].to_pylist(), picks[f"{side}_categories"].to_pylist(), strict=True)
        shown = [
            [f"{name} ({above})" if above else name for name, above in zip_longest(names, categories or [])]
            for names, categories in cells
        ]
        picks = with_columns(picks, {side: shown})
    first = replace(LISTED_COLUMNS["group"], heading=by) if by else LISTED_COLUMNS["rank"]
    _show_rules(
        title, picks, [first, *LISTED_COLUMNS.only("antecedent", "consequent"), *LISTED_COLUMNS.figures]
    )


def _show_groups(groups: "Groups", by: str | None, n_with_picks: int) -> None:
    from rulesift.reading.columns import listed
    from rulesift.sifting.columns import table_columns
    from rulesift.sifting.differences import DIFFERENCE_COLUMNS
    from rulesift.sifting.item_differences import ITEM_DIFFERENCE_COLUMNS

    shown = DIFFERENCE_COLUMNS.only(
        "antecedent", "consequent", "direction", "adjusted_lift", "rest_adjusted_lift"
    )
    surest = groups.surest_differences(2 * _GROUPS_SHOWN).slice(0, _GROUPS_SHOWN)
    _show_rules("The surest differences", surest, table_columns(shown, by))
    items = ITEM_DIFFERENCE_COLUMNS.only("name", "direction", "support", "rest_support")
    _show_first(
        "Items that sell more or less", groups.item_differences, table_columns(items, by), "item_differences/"
    )
    print_text(
        f"\n{n_with_picks:,} of the {len(groups.sizes):,} groups have a shortlist. "
        f"Rules that differ from the rest: {len(groups.differences):,}."
    )
    if too_small := groups.too_small:
        names = listed(too_small, _GROUPS_SHOWN)
        print_text(f"Too small to tell, with fewer than {groups.fewest_customers} customers: {names}.")


def _show_rules(title: str, rules: "pa.Table", columns: Iterable["ResultColumn"]) -> None:
    from rulesift.results.columns import shown_table

    headings, rows = shown_table(rules, columns)
    shows = [_SHOWS.get(kind, str) for _, kind, _ in headings]
    cells = [
        [None if cell is None else show(cell) for show, cell in zip(shows, row, strict=True)] for row in rows
    ]
    if cells:
        print_table(title, [_SHORTER.get(heading, heading) for heading, *_ in headings], cells)


@job_command("run", LogSettings, MiningSettings, SiftSettings, tables=("rules_table", "shortlist_table"))
@click.argument("source", metavar="INPUT")
def run(job: Job, source: str) -> None:
    """Mine a log, then pick and report the few rules worth acting on."""
    from rulesift.commands.first_run import compiling_kernels

    with compiling_kernels(), job.writing([source], imports=SIFT_IMPORTS) as write:
        found = rulesift.run(source, **job.options)
        write(found)
        found.release()
    show_shortlist(found.sifted)
