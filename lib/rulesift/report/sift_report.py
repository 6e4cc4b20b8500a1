"""report.html of `run` and `sift`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from rulesift.log.roles import CUSTOMER, strata_of
from rulesift.measures.catalogue import built_in
from rulesift.mining.fair_share import MOST_ITEMS, MOST_RULES
from rulesift.reading.accounting import REASONS, caveat_on_customers, describe_input, money_source
from rulesift.records import InputFacts, Record
from rulesift.report import charts, formats
from rulesift.report.canvas import colour
from rulesift.report.cells import csv_address
from rulesift.report.charts import rule_chart
from rulesift.report.measure_charts import MOST_MEASURES, REWARDED, branch_charts, correlation_chart
from rulesift.report.network import shortlist_network
from rulesift.report.page import MAX_BYTES, render_page
from rulesift.report.sift_tables import (
    CATEGORY_PAIR_KINDS,
    PRODUCT_KINDS,
    SUBSTITUTE_KINDS,
    SUREST_DIFFERENCES,
    UNSHOWN,
    SiftTables,
    category_pairs,
)
from rulesift.results.encoding import csv_text, plain
from rulesift.results.folder import level_folders
from rulesift.results.redaction import redact
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.settings import flag_of
from rulesift.sifting.settings import MAX_TOP
from rulesift.sifting.sifted import Shortlist, Sifted

_RESOLVED_SETTINGS = ("min_count", "min_confidence", "max_length", "max_consequent", "itemsets")
# Options that say where a job ran or wrote, and nothing about its result.
_UNSHOWN_SETTINGS = ("out", "overwrite", "config", "verbose", "master", "remote", "driver_memory", "conf")


@dataclass(frozen=True)
class Room:
    """How many rules each part of the page may show."""

    picks: int = MAX_TOP
    related: int = 16
    per_cluster: int = 16
    sound: int = MOST_RULES
    products: int = MOST_ITEMS
    # Of the tables about groups.
    listed: int = 20_000

    def halved(self) -> "Room":
        """The shortlist itself gives way last."""
        halves = {name: size // 2 for name, size in vars(self).items()}
        return Room(**halves | ({"picks": self.picks} if self.related else {}))


def render_sift_report(sifted: Sifted, record: Record, levels: Mapping[str, Sifted] | None = None) -> str:
    """The page has at most MAX_BYTES. Of the record, it needs `input` and `mining`."""
    shortlist = sifted.shortlist
    context = _about_the_run(plain(record, redact), sifted) | _about_the_measures(sifted)
    context |= {"sifted": sifted, "shortlist": shortlist, "levels": levels or {}}
    context["network"] = None if sifted.groups else shortlist_network(shortlist.picks)
    context |= _about_the_sound_rules(sifted, context["unit"], bool(context["likeness"]))
    context |= {
        "level_folders": level_folders(levels or {}),
        "category_pairs": [
            row
            for level in (levels or {}).values()
            if level.find_report_tables and not level.groups
            for row in category_pairs(level.find_report_tables())
        ],
        "download": _download,
        "cluster_list": partial(_cluster_list, sifted),
    }
    room = Room()
    while True:
        page = render_page("sift.html", **context, room=room)
        size = len(page.encode())
        if size <= MAX_BYTES or not room.picks:
            return page
        for _ in range((size // MAX_BYTES).bit_length()):
            room = room.halved()


def _about_the_sound_rules(sifted: Sifted, unit: str, is_adjusted: bool) -> dict[str, Any]:
    assert sifted.find_report_tables is not None
    found, chart = sifted.find_report_tables(), None
    if len(found.rules):
        supports, lifts = (found.rules[name].to_numpy() for name in ("support", "adjusted_lift"))
        chart = rule_chart(supports, lifts, "Adjusted lift" if is_adjusted else "Lift")
    return {
        "tables": SiftTables(found, sifted.shortlist, sifted.settings.alpha, unit, is_adjusted),
        "kinds": {
            "unshown": UNSHOWN,
            "products": PRODUCT_KINDS,
            "substitutes": SUBSTITUTE_KINDS,
            "category_pairs": CATEGORY_PAIR_KINDS,
        },
        "n_surest": SUREST_DIFFERENCES,
        "n_searched": found.products["is_searched"].combine_chunks().true_count,
        "rule_chart": chart,
    }


def _download(shortlist: Shortlist) -> str:
    """The columns of shortlist.csv that a reader needs."""
    names = ["rank", "if_items", "then_items", *(each.name for each in RULE_COLUMNS.figures)]
    return csv_address(csv_text(shortlist.to_pandas()[names].dropna(axis="columns", how="all")))


def _cluster_list(sifted: Sifted, branch: str, medoid: str, way: str) -> pa.Table:
    rules = sifted.cluster_rules
    for name, value in {"branch": branch, "medoid": medoid, "way": way}.items():
        rules = rules.filter(pc.equal(rules[name], value))
    return rules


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


def _about_the_run(record: Record, sifted: Sifted) -> dict[str, Any]:
    read = record["input"]
    is_table = read.get("layout") == "table"
    resolved = {name: record["mining"][name] for name in _RESOLVED_SETTINGS}
    options = record.get("settings", {}) | resolved | plain(sifted.settings)
    return {
        "source": formats.source_name(read),
        "unit": "row" if is_table else "basket",
        "read": read,
        "has_customers": CUSTOMER in read.get("roles", {}),
        "money": money_source(read.get("roles", {})),
        "caveat": caveat_on_customers(read),
        "likeness": _likeness(read),
        "row_counts": _row_counts(read),
        "left_out": _left_out(read),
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


def _likeness(read: InputFacts) -> str:
    """What a basket is compared with others by, such as "size, store and month". It may be nothing."""
    ways = [*([] if read.get("layout") == "table" else ["size"]), *strata_of(read).values()]
    return " and ".join(", ".join(ways).rsplit(", ", 1))


def _items_asked_for(record: Record) -> dict[str, list[str]]:
    """By their names, where they have any."""
    names = record["input"].get("names_asked_for", {})
    asked = {key: record["mining"].get(key, []) for key in ("antecedents", "consequents", "excluded")}
    return {key: [names.get(code, code) for code in codes] for key, codes in asked.items()}


def _left_out(read: InputFacts) -> list[str]:
    """A line that repeats its basket's item is not lost: its money counts."""
    reasons = {why: rows for why, rows in read["rows_left_out"].items() if why != "repeat"}
    return [f"{rows:,} ({REASONS[why]})" for why, rows in sorted(reasons.items(), key=lambda each: -each[1])]


def _row_counts(read: InputFacts) -> list[tuple[str, int, float]]:
    counted = {f"Left out: {REASONS[why]}": rows for why, rows in read["rows_left_out"].items()}
    counted = {"Used": read["rows_used"], **counted, "All rows read": read["rows"]}
    return [(label, rows, rows / max(read["rows"], 1)) for label, rows in counted.items()]


def _size_chart(sizes: list[list[int]]) -> Markup:
    """Baskets of 1 item, 2, 3 to 4, 5 to 8, and so on."""
    baskets: Counter[int] = Counter()
    for size, count in sizes:
        baskets[(size - 1).bit_length()] += count
    powers = range(min(baskets), max(baskets) + 1)
    labels = [f"{2**power // 2 + 1:,} to {2**power:,}" if power > 1 else f"{2**power}" for power in powers]
    return charts.bars(labels, {"Baskets": [baskets[power] for power in powers]}, "Baskets")


def _run_facts(record: Record) -> dict[str, Any]:
    started = {"Started": record["started"].replace("T", " ")} if "started" in record else {}
    stages = {stage["name"]: f"{stage['seconds']:,.1f} s" for stage in record.get("stages", [])}
    return started | stages | record.get("versions", {})
