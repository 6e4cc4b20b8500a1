"""What sifting keeps in a result folder."""

import json
import math
from dataclasses import asdict, fields, replace
from typing import Any, get_args

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.labels import Labels
from rulesift.engine.sessions.starting import session_for
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.naming import GROUP_COLUMN, RULE_CODES, with_names
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import (
    AND,
    PICK_CELLS,
    RULE_CELLS,
    AssessedRule,
    Branch,
    Cluster,
    Correlation,
    Funnel,
    GroupFunnel,
    Groups,
    Pick,
    Rule,
    RuleList,
    Shortlist,
    Sifted,
    Trial,
    Way,
)


def sifting_record(sifted: Sifted) -> dict[str, Any]:
    """What run.json holds under `sifting`."""
    shortlist = sifted.shortlist
    record = {
        **asdict(shortlist.funnel),
        "n_picks": len(shortlist.picks),
        "why_short": shortlist.why_short,
        "n_bands": shortlist.n_bands,
        "across": shortlist.across,
    }
    if (groups := sifted.groups) is not None:
        record |= {
            "by": shortlist.by,
            "n_differences": groups.n_differences,
            "fewest_customers": groups.fewest_customers,
        }
    return record


def with_places(tested: DataFrame, shortlist: Shortlist) -> DataFrame:
    """The sound rules, with `rank` and `chosen_by`, which are null for one that is not on the shortlist."""

    def of_picks(name: str) -> Column:
        pairs = [F.lit(each) for pick in shortlist.picks for each in (pick.rule.rule_id, getattr(pick, name))]
        return (F.create_map(*pairs)[F.col("rule_id")] if pairs else F.lit(None)).cast(PICK_CELLS[name])

    return tested.where("sound").withColumns({name: of_picks(name) for name in ("rank", "chosen_by")})


def sound_rules_table(sound: DataFrame, labels: Labels | None) -> DataFrame:
    """From rules that have their places, and perhaps a group."""
    n, n_antecedent, n_consequent, n_both = (F.col(name).cast("double") for name in COUNT_COLUMNS)
    derived = {
        "if_items": F.array_join("antecedent", AND),
        "then_items": F.array_join("consequent", AND),
        "support": n_both / n,
        "confidence": n_both / n_antecedent,
        "lift": n * n_both / (n_antecedent * n_consequent),
    }
    columns = [derived.get(name, F.col(name)).cast(kind).alias(name) for name, kind in PICK_CELLS.items()]
    leading = [GROUP_COLUMN] if GROUP_COLUMN in sound.columns else []
    return with_names(sound, labels).select(*leading, *columns, *(RULE_CODES.values() if labels else ()))


def write_sifted(result: ResultWriter, sifted: Sifted) -> None:
    result.write_table("sound_rules", sifted.sound_rules)
    branches = (sifted.strong, sifted.weak)
    result.write_csv("shortlist.csv", sifted.shortlist.to_pandas())
    result.write_csv("correlation.csv", _correlation_table(sifted.correlation))
    if sifted.shortlist.across:
        result.write_csv("variants.csv", sifted.shortlist.variants_to_pandas())
    if sifted.groups is None:
        result.write_csv("cluster_rules.csv", _cluster_rules_table(branches))
    else:
        result.write_table("differences", sifted.differences)
        rows = [{sifted.shortlist.by: group, **asdict(each)} for group, each in sifted.groups.funnels.items()]
        result.write_csv("groups.csv", pd.DataFrame(rows))
    result.write_json("clusters.json", {each.name: _branch_record(each, sifted) for each in branches})


def open_sifted(stored: StoredResult) -> Sifted:
    """What the files hold. The rules folded under each pick, and the unconfirmed, are only in the report."""
    record, n = stored.record["sifting"], stored.record["mining"]["n"]
    by, groups = record.get("by"), _open_groups(stored)
    sizes = {group: funnel.n for group, funnel in groups.funnels.items()} if groups else {}

    def picks_in(name: str) -> list[Pick]:
        rows = stored.read_csv(name, filter(None, [by])).to_dict("records") if stored.has(name) else []
        return [replace(_pick(row, sizes[row[by]] if by else n), group=row.get(by)) for row in rows]

    picks = picks_in("shortlist.csv")
    shortlist = Shortlist(
        picks,
        record["why_short"],
        [],
        Funnel(*(record.get(each.name, 0) for each in fields(Funnel))),
        record["n_bands"],
        "antecedent_codes" in stored.read_csv("shortlist.csv"),
        picks_in("variants.csv"),
        record.get("across"),
        by=by,
    )
    clusters = json.loads(stored.read_text("clusters.json"))
    listed = stored.read_csv("cluster_rules.csv") if groups is None else _cluster_rules_table(())
    table = stored.read_csv("correlation.csv").set_index("measure")
    matrix = [[_or_none(value) for value in row] for row in table.to_numpy().tolist()]
    strong, weak = (
        _branch(name, clusters[name], listed[listed["branch"] == name], n) for name in ("strong", "weak")
    )
    return Sifted(
        SiftSettings.picked_from(stored.record["settings"]),
        shortlist,
        Correlation(list(table.columns), matrix, clusters["strong"]["constant"]),
        strong,
        weak,
        lambda: stored.read_table(session_for(), "sound_rules"),
        groups=groups,
    )


def _open_groups(stored: StoredResult) -> Groups | None:
    record = stored.record["sifting"]
    if "by" not in record:
        return None
    rows = stored.read_csv("groups.csv", [record["by"]]).to_dict("records")
    funnels = {
        row[record["by"]]: GroupFunnel(*(row[each.name] for each in fields(GroupFunnel))) for row in rows
    }
    return Groups(
        funnels,
        record["fewest_customers"],
        lambda: stored.read_table(session_for(), "differences"),
        record["n_differences"],
    )


def _cluster_rules_table(branches: tuple[Branch, ...]) -> pd.DataFrame:
    rows = [
        (branch.name, cluster.medoid, listed.way, rank, *rule.cells(), listed.measure, value)
        for branch in branches
        for cluster in branch.clusters
        for listed in cluster.rule_lists
        for rank, (rule, value) in enumerate(zip(listed.rules, listed.values, strict=True), 1)
    ]
    return pd.DataFrame(rows, columns=["branch", "medoid", "way", "rank", *RULE_CELLS, "measure", "value"])


def _correlation_table(correlation: Correlation) -> pd.DataFrame:
    names = correlation.measures
    matrix = pd.DataFrame(correlation.matrix, index=names, columns=names, dtype=float)
    return matrix.rename_axis("measure").reset_index()


def _branch_record(branch: Branch, sifted: Sifted) -> dict[str, Any]:
    return {
        "k": branch.k,
        "silhouette": branch.silhouette,
        "cost": branch.cost,
        "clusters": [{"medoid": cluster.medoid, "members": cluster.members} for cluster in branch.clusters],
        "by_k": [asdict(trial) for trial in branch.trials],
        "silhouettes": branch.silhouettes,
        "constant": sifted.correlation.constant,
    }


def _rule(row: dict[str, Any], n: int) -> Rule:
    """The counts of the two sides follow from the confidence and the lift."""
    antecedent, consequent = (tuple(json.loads(row[side])) for side in ("antecedent", "consequent"))
    codes = None
    if "antecedent_codes" in row:
        codes = tuple(json.loads(row["antecedent_codes"])), tuple(json.loads(row["consequent_codes"]))
    n_antecedent = round(row["n_both"] / row["confidence"])
    n_consequent = round(n * row["confidence"] / row["lift"])
    return Rule(
        row["rule_id"], antecedent, consequent, n, n_antecedent, n_consequent, row["n_both"], codes=codes
    )


def _pick(row: dict[str, Any], n: int) -> Pick:
    tests = {"adjusted_lift": row["adjusted_lift"], "p_value": row["p_value"], "critical_value": math.nan}
    if not pd.isna(row.get("customers")):
        tests["customers"] = int(row["customers"])
    if not pd.isna(row.get("value")):
        tests["value"] = row["value"]
    return Pick(row["rank"], AssessedRule(**vars(_rule(row, n)), **tests), row["chosen_by"], None, [], 0)


def _branch(name: Any, record: dict[str, Any], listed: pd.DataFrame, n: int) -> Branch:
    def rule_list(medoid: str, way: Way) -> RuleList:
        rows = listed[(listed["medoid"] == medoid) & (listed["way"] == way)].to_dict("records")
        values = [_or_none(row["value"]) for row in rows]
        measure = rows[0]["measure"] if rows else medoid
        return RuleList(way, measure, [_rule(row, n) for row in rows], values, None)

    clusters = [
        Cluster(each["medoid"], each["members"], [rule_list(each["medoid"], way) for way in get_args(Way)])
        for each in record["clusters"]
    ]
    trials = [Trial(**trial) for trial in record["by_k"]]
    figures = record["k"], record["silhouette"], record["cost"]
    return Branch(name, *figures, clusters, trials, record["silhouettes"], {}, 0.0)


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else value
