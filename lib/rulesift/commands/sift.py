"""`rulesift sift`."""

from typing import TYPE_CHECKING

import click

import rulesift
from rulesift.commands.job import Job
from rulesift.commands.options import job_command
from rulesift.commands.terminal import print_table, print_text
from rulesift.measures.settings import MeasureSettings
from rulesift.reading.accounting import caveat_on_customers
from rulesift.report.formats import money
from rulesift.sifting.settings import SiftSettings

if TYPE_CHECKING:
    from rulesift.api.rule_results import SiftResult
    from rulesift.sifting.sifted import Groups, Pick, Shortlist

SIFT_IMPORTS = ("api.mining", "report.sift_report")
_VARIANTS_SHOWN = 5
_GROUPS_SHOWN = 20


@job_command("sift", SiftSettings, MeasureSettings, tables=("shortlist_table",))
@click.argument("source", metavar="MINED")
def command(job: Job, source: str) -> None:
    """Cluster the measures of mined rules, and pick the best rules."""
    job.require_result(source, "mine", "run")
    with job.writing([source], imports=SIFT_IMPORTS) as write:
        sifted = rulesift.sift(source, **job.options)
        write(sifted)
        sifted.release()
    show_shortlist(sifted)


def show_shortlist(sifted: "SiftResult") -> None:
    _show_level(sifted, "")
    for column, level in sifted.levels.items():
        _show_level(level, f" by {column}")
    if caveat := caveat_on_customers(sifted.record["input"]):
        print_text(f"\n{caveat}")


def _show_level(sifted: "SiftResult", by_level: str) -> None:
    shortlist = sifted.shortlist
    # A category's name, such as PREMIUM, may say little without the one above it.
    above = shortlist.categories if by_level else {}
    if sifted.groups is None:
        _show_picks(f"Shortlist{by_level}", shortlist.picks, above)
        _show_picks(f"Inside one {shortlist.across}", shortlist.variants[:_VARIANTS_SHOWN], above)
    else:
        leading = sorted((pick for pick in shortlist.picks if pick.rank == 1), key=lambda pick: -pick.rule.n)
        title = f"The first rule{by_level} of the largest groups"
        _show_picks(title, leading[:_GROUPS_SHOWN], above, shortlist.by)
        _show_groups(sifted.groups, shortlist)
    if shortlist.why_short:
        heading = f"Shortlist{by_level}: " if by_level else ""
        print_text(f"\n{heading}{shortlist.why_short}")


def _show_picks(title: str, picks: list["Pick"], above: dict[str, list[str]], by: str | None = None) -> None:
    def shown(items: tuple[str, ...]) -> str:
        return " + ".join(f"{item} ({above[item][-1]})" if above.get(item) else item for item in items)

    rules = [pick.rule for pick in picks]
    columns: dict[str, list] = {
        # The space keeps a user's column apart from the other headings.
        f"{by} " if by else "#": [pick.group if by else pick.rank for pick in picks],
        "If": [shown(rule.antecedent) for rule in rules],
        "Then": [shown(rule.consequent) for rule in rules],
        "Baskets": [rule.n_both for rule in rules],
        "Customers": [rule.customers for rule in rules],
        "Confidence": [f"{rule.confidence:.0%}" for rule in rules],
        "Lift": [f"{rule.lift:,.1f}" for rule in rules],
        "Adjusted": [f"{rule.adjusted_lift:,.1f}" for rule in rules],
        "Value": [None if rule.value is None else money(rule.value) for rule in rules],
    }
    known = {heading: cells for heading, cells in columns.items() if picks and cells[0] is not None}
    if known:
        print_table(title, list(known), zip(*known.values(), strict=True))


def _show_groups(groups: "Groups", shortlist: "Shortlist") -> None:
    rows = [
        (
            row["group"],
            *(" + ".join(row[side]) for side in ("antecedent", "consequent")),
            row["direction"],
            *(f"{row[lift]:,.1f}" for lift in ("adjusted_lift", "rest_adjusted_lift")),
        )
        for row in groups.each_pair_once()[:_GROUPS_SHOWN]
    ]
    if rows:
        print_table(
            "The surest differences", [str(shortlist.by), "If", "Then", "Is", "Adjusted", "In the rest"], rows
        )
    with_picks = len({pick.group for pick in shortlist.picks})
    print_text(
        f"\n{with_picks:,} of the {len(groups.funnels):,} groups have a shortlist. "
        f"Rules that differ from the rest: {groups.n_differences:,}."
    )
    if too_small := groups.too_small:
        from rulesift.reading.columns import listed

        names = listed(too_small, _GROUPS_SHOWN)
        print_text(f"Too small to tell, with fewer than {groups.fewest_customers} customers: {names}.")
