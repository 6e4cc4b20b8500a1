"""What sifting keeps in a result folder."""

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.batches import with_columns
from rulesift.engine.sessions.starting import session_for
from rulesift.log.roles import CUSTOMER, MONEY_ROLES, PROMOTION
from rulesift.results.opening import StoredResult
from rulesift.results.rule_columns import counts
from rulesift.results.writing import ResultWriter
from rulesift.sifting.clustering.branches import Branch, Cluster, Correlation, Trial
from rulesift.sifting.clustering.cluster_rules import CLUSTER_RULE_COLUMNS
from rulesift.sifting.columns import (
    BUNDLE_COLUMNS,
    GROUP_COLUMNS,
    LISTED_COLUMNS,
    MEMORY_COLUMNS,
    SHORTLIST,
    TREND_COLUMNS,
    VARIANTS,
    table_columns,
)
from rulesift.sifting.differences import DIFFERENCE_COLUMNS
from rulesift.sifting.item_differences import ITEM_DIFFERENCE_COLUMNS
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import Funnel, Groups, Shortlist, Sifted

_LISTED_RULES = "listed_rules"


def sifting_record(sifted: Sifted) -> dict[str, Any]:
    """What run.json holds under `sifting`."""
    shortlist = sifted.shortlist
    record = {
        **asdict(shortlist.funnel),
        "n_picks": len(shortlist.listed(SHORTLIST)),
        "why_short": shortlist.why_short,
        "n_bands": shortlist.n_bands,
        "across": shortlist.across,
    }
    if (groups := sifted.groups) is not None:
        record |= {
            "by": shortlist.by,
            "n_differences": len(groups.differences),
            "fewest_customers": groups.fewest_customers,
        }
    return record


def write_sifted(result: ResultWriter, sifted: Sifted) -> None:
    shortlist, measures = sifted.shortlist, sifted.correlation.measures
    result.write_table("sound_rules", sifted.sound_rules)
    result.write_arrow(_LISTED_RULES, shortlist.rules)
    result.write_csv("shortlist.csv", shortlist.to_pandas())
    if shortlist.across:
        result.write_csv("variants.csv", shortlist.variants_to_pandas())
    if PROMOTION in result.record["input"].get("roles", {}):
        result.write_csv("promotions.csv", shortlist.promotions_to_pandas())
    _write_actions(result, sifted)
    if sifted.groups is None:
        result.write_csv("cluster_rules.csv", CLUSTER_RULE_COLUMNS.to_pandas(sifted.cluster_rules))
    else:
        result.write_arrow("differences", sifted.groups.differences)
        result.write_arrow("item_differences", sifted.groups.item_differences)
        result.write_csv("groups.csv", sifted.groups.sizes.to_pandas())
    matrix = pd.DataFrame(sifted.correlation.matrix, index=measures, columns=measures, dtype=float)
    result.write_csv("correlation.csv", matrix.rename_axis("measure").reset_index())
    constant = {"constant": sifted.correlation.constant}
    result.write_json(
        "clusters.json", {each.name: asdict(each) | constant for each in (sifted.strong, sifted.weak)}
    )


def _write_actions(result: ResultWriter, sifted: Sifted) -> None:
    roles = result.record["input"].get("roles", {})
    if sifted.groups is None and CUSTOMER in roles and roles.keys() & MONEY_ROLES:
        result.write_csv("opportunities.csv", sifted.opportunities)
    if sifted.bundle_rows is not None:
        result.write_csv("bundles.csv", sifted.bundles)
    if sifted.trend_rows is not None:
        result.write_arrow("trends", sifted.trend_rows)
    if sifted.memory is not None:
        result.write_csv("news.csv", sifted.news)
        result.write_arrow("memory", sifted.memory)


def open_sifted(stored: StoredResult) -> Sifted:
    record = stored.record["sifting"]
    by, has_codes = record.get("by"), "antecedent_codes" in stored.read_csv("shortlist.csv").column_names
    groups, cluster_rules = None, CLUSTER_RULE_COLUMNS.empty()
    if by is None:
        cluster_rules = CLUSTER_RULE_COLUMNS.filled(stored.read_csv("cluster_rules.csv"))
    else:
        differences = table_columns(DIFFERENCE_COLUMNS, by, has_codes).filled(
            stored.read_arrow("differences")
        )
        sizes = table_columns(GROUP_COLUMNS, by).filled(stored.read_csv("groups.csv"))
        columns = table_columns(ITEM_DIFFERENCE_COLUMNS, by)
        items = (
            columns.filled(stored.read_arrow("item_differences"))
            if stored.has("item_differences")
            else columns.empty()
        )
        groups = Groups(sizes, record["fewest_customers"], differences.sort_by("rank"), items)
    rules = stored.read_arrow(_LISTED_RULES) if stored.has(_LISTED_RULES) else _listed_in_csv(stored, groups)
    funnel = Funnel(*(record.get(each.name, 0) for each in fields(Funnel)))
    shortlist = Shortlist(
        LISTED_COLUMNS.filled(rules),
        funnel,
        record["why_short"],
        record["n_bands"],
        has_codes,
        record.get("across"),
        by,
        stored.has("memory"),
    )
    cells = stored.read_csv("correlation.csv")
    # It is symmetric, so its columns are its rows.
    correlation = Correlation(
        cells.column(0).to_pylist(), [each.cast(pa.float64()).to_pylist() for each in cells.columns[1:]]
    )
    clusters = json.loads(stored.read_text("clusters.json"))
    return Sifted(
        SiftSettings.picked_from(stored.record["settings"]),
        shortlist,
        correlation,
        _branch("strong", clusters["strong"]),
        _branch("weak", clusters["weak"]),
        cluster_rules,
        groups,
        BUNDLE_COLUMNS.filled(stored.read_csv("bundles.csv")) if stored.has("bundles.csv") else None,
        TREND_COLUMNS.filled(stored.read_arrow("trends")) if stored.has("trends") else None,
        MEMORY_COLUMNS.filled(stored.read_arrow("memory")) if stored.has("memory") else None,
        lambda: stored.read_table(session_for(), "sound_rules"),
    )


def _branch(name: str, record: dict[str, Any]) -> Branch:
    known: dict[str, Any] = {each.name: record[each.name] for each in fields(Branch) if each.name in record}
    clusters, by_k = (
        [Cluster(**each) for each in record["clusters"]],
        [Trial(**each) for each in record["by_k"]],
    )
    known.update(name=name, clusters=clusters, by_k=by_k)
    return Branch(**known)


def _listed_in_csv(stored: StoredResult, groups: Groups | None) -> pa.Table:
    """Formats 1 and 2 stored only the picks. The counts of their sides follow from confidence and lift."""
    lists = []
    for name in filter(lambda name: stored.has(f"{name}.csv"), (SHORTLIST, VARIANTS)):
        cells = stored.read_csv(f"{name}.csv")
        n, own = np.full(len(cells), stored.record["mining"]["n"]), {"list": pa.repeat(name, len(cells))}
        if groups is not None:
            own["group"] = cells.column(0)
            n = np.asarray(groups.sizes["n"].take(pc.index_in(own["group"], groups.sizes.column(0))))
        n_both, confidence, lift = (counts(cells, each) for each in ("n_both", "confidence", "lift"))
        own |= {
            "n": n,
            "n_antecedent": np.rint(n_both / confidence),
            "n_consequent": np.rint(n * confidence / lift),
        }
        own |= {side: list(map(json.loads, cells[side].to_pylist())) for side in ("antecedent", "consequent")}
        if len(cells):
            lists.append(
                LISTED_COLUMNS.filled(
                    with_columns(cells.drop_columns(stored.record["sifting"].get("by", [])), own)
                )
            )
    return pa.concat_tables([LISTED_COLUMNS.empty(), *lists])
