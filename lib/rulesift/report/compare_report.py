"""The report of `rulesift compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from rulesift.comparing.headlines import ITEM_TITLES, Change, Headline
from rulesift.comparing.settings import SIDES
from rulesift.reading.accounting import caveat_on_customers, describe_input
from rulesift.report import formats
from rulesift.report.canvas import MUTED, add_tips, colour, embed, new_plot, percent_ticks
from rulesift.report.page import render_page

# Item names may be long and rules wide, so the table is bounded by its text as well as by its rows.
_TABLE_CHARACTERS = 250_000
_CHART_DOTS = 600
_SHARES = (-0.02, 1.02)
_COLOURS = {"stronger": colour(0), "weaker": colour(1)}


def render_compare_report(
    headlines: Sequence[Headline],
    changes: Sequence[Change],
    items: Mapping[str, Sequence[Change]],
    record: Mapping[str, Any],
) -> str:
    """`changes` and `items` are the first rows of changes/ and item_changes/. `record` is run.json."""
    return render_page(
        "compare.html",
        headlines=headlines,
        changes=_fitting(changes),
        n_read=len(changes),
        chart=_confidence_chart(changes[:_CHART_DOTS]),
        record=record,
        items=items,
        item_titles=ITEM_TITLES,
        caveats={caveat_on_customers(record[side]["input"]) for side in SIDES} - {None},
        logs={"Before": _facts(record["old"]), "Now": _facts(record["new"])},
    )


def _facts(mined: Mapping[str, Any]) -> dict[str, str]:
    return {
        "Mined at": mined["started"],
        **dict(describe_input(mined["input"])),
        "Least count": formats.count(mined["mining"]["min_count"]),
        "Least confidence": formats.percent(mined["mining"]["min_confidence"]),
    }


def _fitting(changes: Sequence[Change]) -> Sequence[Change]:
    room = _TABLE_CHARACTERS
    for at, change in enumerate(changes):
        room -= sum(len(formats.shorten(item)) + 5 for item in change["antecedent"] + change["consequent"])
        if room < 0:
            return changes[:at]
    return changes


def _confidence_chart(changes: Sequence[Change]) -> Markup | None:
    drawn = [change for change in changes if None not in (change["old_confidence"], change["new_confidence"])]
    if not drawn:
        return None
    plot = new_plot(420, "Confidence before", "Confidence now", x_range=_SHARES, y_range=_SHARES)
    plot.axis.formatter = percent_ticks()
    plot.line([0, 1], [0, 1], color=MUTED, line_dash="dashed")
    source = {
        "x": [change["old_confidence"] for change in drawn],
        "y": [change["new_confidence"] for change in drawn],
        "shade": [_COLOURS[change["direction"]] for change in drawn],
        "tip": list(map(_tip, drawn)),
    }
    add_tips(plot, plot.scatter("x", "y", size=8, color="shade", alpha=0.7, source=source))
    return embed(plot, _COLOURS)


def _tip(change: Change) -> str:
    rule = " → ".join(formats.shorten(", ".join(change[side])) for side in ("antecedent", "consequent"))
    before, now = (formats.percent(change[f"{side}_confidence"]) for side in SIDES)
    return f"{rule}\n{before} before, {now} now"
