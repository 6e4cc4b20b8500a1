"""The report of `rulesift compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from bokeh.models import Range1d
from markupsafe import Markup

from rulesift.comparing.headlines import Change, Headline
from rulesift.comparing.settings import SIDES
from rulesift.reading.accounting import caveat_on_customers, describe_input
from rulesift.records import Record
from rulesift.report import formats
from rulesift.report.canvas import MUTED, add_tips, add_zoom, colour, embed, new_plot, percent_ticks
from rulesift.report.page import MAX_BYTES, render_page
from rulesift.results.encoding import plain
from rulesift.results.redaction import redact

_CHART_DOTS = 2_000
_SALES = {"new": "new", "gone": "gone", "more": "in a larger share", "less": "in a smaller share"}
_COLOURS = {"stronger": colour(0), "weaker": colour(1)}


def render_compare_report(
    headlines: Sequence[Headline],
    changes: Sequence[Change],
    n_changes_of: Mapping[str, int],
    items: Sequence[Change],
    record: Record,
) -> str:
    """`changes` is a fair share of changes/, and `items` start with the biggest changes in sales."""
    record = plain(record, redact)
    charted = sorted(changes, key=lambda change: change["rank"])[:_CHART_DOTS]
    context = {
        "headlines": headlines,
        "chart": _confidence_chart(charted),
        "n_charted": len(charted),
        "record": record,
        "sales": _SALES,
        "caveats": {caveat_on_customers(record[side]["input"]) for side in SIDES} - {None},
        "periods": [_period(record[side]) for side in SIDES],
        "logs": {"Before": _facts(record["old"]), "Now": _facts(record["new"])},
    }
    room = max(len(changes), len(n_changes_of), len(items), 1)
    while True:
        listed = [item for item in items[:room] if item["change"]]
        shown = sorted(changes[:room], key=lambda change: change["rank"])
        products = [_product(item, n_changes_of.get(item["name"], 0)) for item in items[:room]]
        page = render_page(
            "compare.html",
            **context,
            changes=shown,
            items=listed,
            products=products,
            n_unlisted=len(items) - len(products),
        )
        if len(page.encode()) <= MAX_BYTES or not room:
            return page
        room //= 4


def _period(mined: Mapping[str, Any]) -> str:
    """What tells one log from the other: its days, its file and its filter."""
    read = mined["input"]
    parts = [read.get("period") or read.get("window"), formats.source_name(read), read.get("where")]
    return (
        formats.shorten(", ".join(filter(None, parts)), 200)
        or f"the log that was mined at {mined['started']}"
    )


def _product(item: Change, n_changes: int) -> tuple:
    """For the look-up."""
    figures = (item[f"{side}_{name}"] for side in SIDES for name in ("baskets", "support"))
    return item["name"], n_changes, item["code"], [], _SALES.get(item["change"]), *figures


def _facts(mined: Mapping[str, Any]) -> dict[str, str]:
    return {
        "Mined at": mined["started"],
        **dict(describe_input(mined["input"])),
        "Least count": formats.count(mined["mining"]["min_count"]),
        "Least confidence": formats.percent(mined["mining"]["min_confidence"]),
    }


def _confidence_chart(changes: Sequence[Change]) -> Markup | None:
    drawn = [change for change in changes if None not in (change["old_confidence"], change["new_confidence"])]
    if not drawn:
        return None
    plot = new_plot(420, "Confidence before", "Confidence now", x_range=_shares(), y_range=_shares())
    plot.axis.formatter = percent_ticks()
    plot.line([0, 1], [0, 1], color=MUTED, line_dash="dashed")
    source = {
        "x": [change["old_confidence"] for change in drawn],
        "y": [change["new_confidence"] for change in drawn],
        "shade": [_COLOURS[change["direction"]] for change in drawn],
        "tip": list(map(_tip, drawn)),
    }
    add_tips(plot, plot.scatter("x", "y", size=8, color="shade", alpha=0.7, source=source))
    add_zoom(plot)
    return embed(plot, _COLOURS)


def _shares() -> Range1d:
    return Range1d(start=-0.02, end=1.02, bounds="auto")


def _tip(change: Change) -> str:
    rule = " → ".join(formats.shorten(" + ".join(change[side])) for side in ("antecedent", "consequent"))
    before, now = (formats.percent(change[f"{side}_confidence"]) for side in SIDES)
    return f"{rule}\n{before} before, {now} now"
