"""The report of `rulesift compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from rulesift.comparing.headlines import Change, Headline
from rulesift.reading.accounting import describe_input
from rulesift.report import charts, formats
from rulesift.report.page import render_page

# Item names may be long and rules wide, so the table is bounded by its text as well as by its rows.
_TABLE_CHARACTERS = 250_000
_CHART_DOTS = 600


def render_compare_report(
    headlines: Sequence[Headline], changes: Sequence[Change], record: Mapping[str, Any]
) -> str:
    """`changes` are the first rows of changes/, and `record` is run.json."""
    return render_page(
        "compare.html",
        headlines=headlines,
        changes=_fitting(changes),
        n_read=len(changes),
        chart=_confidence_chart(changes[:_CHART_DOTS]),
        record=record,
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
    series: dict[str, tuple[list[float], list[float], list[str]]] = {}
    for change in changes:
        old, new = change["old_confidence"], change["new_confidence"]
        if old is None or new is None:
            continue
        rule = " → ".join(formats.shorten(", ".join(change[side])) for side in ("antecedent", "consequent"))
        xs, ys, tips = series.setdefault(change["change"], ([], [], []))
        xs.append(old)
        ys.append(new)
        tips.append(f"{rule}\n{formats.percent(old)} → {formats.percent(new)}")
    if not series:
        return None
    return charts.scatter(dict(sorted(series.items())), "Confidence before", "Confidence now", share=True)
