"""report.html of `run` and `sift`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from rulesift.measures.catalogue import built_in
from rulesift.reading.accounting import REASONS, caveat_on_customers, describe_input
from rulesift.report import charts, formats
from rulesift.report.canvas import colour
from rulesift.report.measure_charts import MOST_MEASURES, branch_charts, correlation_chart
from rulesift.report.network import shortlist_network
from rulesift.report.page import render_page
from rulesift.report.reasons import REWARDED
from rulesift.report.rule_chart import rule_chart
from rulesift.results.encoding import plain
from rulesift.results.redaction import redact
from rulesift.settings import flag_of
from rulesift.sifting.settings import MAX_TOP
from rulesift.sifting.sifted import Sifted

MAX_BYTES = 4_900_000
_RESOLVED_SETTINGS = ("min_count", "min_confidence", "max_length", "max_consequent", "itemsets")
# Options that say where a job ran or wrote, and nothing about its result.
_UNSHOWN_SETTINGS = ("out", "overwrite", "config", "verbose", "master", "remote", "driver_memory", "conf")


@dataclass(frozen=True)
class Room:
    """How many rules each part of the page may show."""

    picks: int = MAX_TOP
    related: int = 16
    sound: int = 3000
    per_cluster: int = 16

    def halved(self) -> "Room":
        """The shortlist itself gives way last."""
        picks = self.picks if self.related else self.picks // 2
        return Room(picks, self.related // 2, self.sound // 2, self.per_cluster // 2)


def render_sift_report(
    sifted: Sifted,
    record: Mapping[str, Any],
    levels: Mapping[str, tuple[Sifted, Mapping[str, Any]]] | None = None,
) -> str:
    """`record` is run.json, of which `input` and `mining` are needed. The page has at most MAX_BYTES.

    `levels` has the same two for each category's column.
    """
    shortlist = sifted.shortlist
    context = _about_the_run(plain(record, redact), sifted) | _about_the_measures(sifted)
    context |= {"sifted": sifted, "shortlist": shortlist, "levels": levels or {}}
    context["network"] = None if sifted.groups else shortlist_network(shortlist.picks)
    room = Room()
    while True:
        sound = shortlist.sound[: room.sound]
        chart = rule_chart(sound, len(shortlist.picks)) if sound else None
        page = render_page("sift.html", **context, room=room, sound=sound, rule_chart=chart)
        size = len(page.encode())
        if size <= MAX_BYTES or not room.picks:
            return page
        for _ in range((size // MAX_BYTES).bit_length()):
            room = room.halved()


def _about_the_measures(sifted: Sifted) -> dict[str, Any]:
    branches = [branch for branch in (sifted.strong, sifted.weak) if branch.k > 1]
    return {
        "heat_map": correlation_chart(sifted.correlation, sifted.strong) if branches else None,
        "branches": [(branch, branch_charts(branch)) for branch in branches],
        "most_measures": MOST_MEASURES,
        "built_in": built_in,
        "reasons": REWARDED,
        "colour": colour,
    }


def _about_the_run(record: dict[str, Any], sifted: Sifted) -> dict[str, Any]:
    read = record["input"]
    is_table = read.get("layout") == "table"
    resolved = {name: record["mining"][name] for name in _RESOLVED_SETTINGS}
    options = record.get("settings", {}) | resolved | plain(sifted.settings)
    return {
        "source": _source_name(read.get("source", "")),
        "unit": "row" if is_table else "basket",
        "read": read,
        "has_customers": "customer" in read.get("roles", {}),
        "money": _money(read.get("roles", {})),
        "caveat": caveat_on_customers(read),
        "likeness": _likeness(read, sifted.shortlist.n_bands),
        "row_fates": _row_fates(read),
        "read_facts": {
            label: value for label, value in describe_input(read) if not label.startswith("Rows ")
        },
        "notices": list(dict.fromkeys([*read["notices"], *record.get("warnings", [])])),
        "size_chart": _size_chart(read["sizes"]) if len(read["sizes"]) > 1 and not is_table else None,
        "mining": record["mining"] | _items_asked_for(record),
        "options": {
            flag_of(name): value
            for name, value in sorted(options.items())
            if name not in _UNSHOWN_SETTINGS and value is not False and value not in (None, [])
        },
        "run_facts": _run_facts(record),
    }


def _money(roles: dict[str, str]) -> str | None:
    """Where a line's money comes from."""
    if "price" in roles and "quantity" in roles:
        return f"{roles['price']} times {roles['quantity']}"
    return roles.get("value") or roles.get("price")


def _likeness(read: dict[str, Any], n_bands: int) -> str:
    """What a basket is compared with others by, such as "size, store and month". It may be nothing."""
    roles = read.get("roles", {})
    ways = {"size": n_bands > 1, "store": "store" in roles, "month": "time" in roles}
    return " and ".join(", ".join(way for way, holds in ways.items() if holds).rsplit(", ", 1))


def _items_asked_for(record: dict[str, Any]) -> dict[str, list[str]]:
    """By their names, where they have any."""
    names = record["input"].get("names_asked_for", {})
    asked = {key: record["mining"].get(key, []) for key in ("antecedents", "consequents", "excluded")}
    return {key: [names.get(code, code) for code in codes] for key, codes in asked.items()}


def _source_name(source: str) -> str:
    """The last part of a path that is no pattern: sales, for data/sales/*.csv."""
    parts = [part for part in re.split(r"[/\\]", source) if part.strip(".") and not re.search(r"[*?{]", part)]
    return formats.shorten(parts[-1].removeprefix("table:"), 60) if parts else ""


def _row_fates(read: dict[str, Any]) -> list[tuple[str, int, float]]:
    fates = {f"Left out: {REASONS[why]}": rows for why, rows in read["rows_left_out"].items()}
    fates = {"Used": read["rows_used"], **fates, "All rows read": read["rows"]}
    return [(fate, rows, rows / max(read["rows"], 1)) for fate, rows in fates.items()]


def _size_chart(sizes: list[list[int]]) -> Markup:
    """Baskets of 1 item, 2, 3 to 4, 5 to 8, and so on."""
    baskets: Counter[int] = Counter()
    for size, count in sizes:
        baskets[(size - 1).bit_length()] += count
    powers = range(min(baskets), max(baskets) + 1)
    labels = [f"{2**power // 2 + 1:,} to {2**power:,}" if power > 1 else f"{2**power}" for power in powers]
    return charts.bars(labels, {"Baskets": [baskets[power] for power in powers]}, "Baskets")


def _run_facts(record: dict[str, Any]) -> dict[str, Any]:
    started = {"Started": record["started"].replace("T", " ")} if "started" in record else {}
    stages = {stage["name"]: f"{stage['seconds']:,.1f} s" for stage in record.get("stages", [])}
    return started | stages | record.get("versions", {})
