"""What sifting keeps in a result folder."""

import io
import json
import math
from dataclasses import asdict
from typing import Any, get_args

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.labels import Labels
from rulesift.engine.sessions.starting import session_for
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.naming import with_names
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import (
    PICK_CELLS,
    RULE_CELLS,
    AssessedRule,
    Branch,
    Cluster,
    Correlation,
    Funnel,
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
    return {
        **asdict(shortlist.funnel),
        "n_picks": len(shortlist.picks),
        "why_short": shortlist.why_short,
        "n_bands": shortlist.n_bands,
    }


def sound_rules_table(tested: DataFrame, shortlist: Shortlist, labels: Labels | None) -> DataFrame:
    """`rank` and `chosen_by` are null for a rule that is not on the shortlist."""

    def of_picks(name: str) -> Column:
        pairs = [F.lit(each) for pick in shortlist.picks for each in (pick.rule.rule_id, getattr(pick, name))]
        return F.create_map(*pairs)[F.col("rule_id")] if pairs else F.lit(None)

    n, n_antecedent, n_consequent, n_both = (F.col(name).cast("double") for name in COUNT_COLUMNS)
    derived = {
        "rank": of_picks("rank"),
        "chosen_by": of_picks("chosen_by"),
        "support": n_both / n,
        "confidence": n_both / n_antecedent,
        "lift": n * n_both / (n_antecedent * n_consequent),
    }
    columns = [derived.get(name, F.col(name)).cast(kind).alias(name) for name, kind in PICK_CELLS.items()]
    return with_names(tested.where("sound").select(columns), labels)


def write_sifted(result: ResultWriter, sifted: Sifted) -> None:
    result.write_table("sound_rules", sifted.sound_rules)
    branches = (sifted.strong, sifted.weak)
    result.write_csv("shortlist.csv", sifted.shortlist.to_pandas())
    result.write_csv("correlation.csv", _correlation_table(sifted.correlation))
    result.write_csv("cluster_rules.csv", _cluster_rules_table(branches))
    result.write_json("clusters.json", {each.name: _branch_record(each, sifted) for each in branches})


def open_sifted(stored: StoredResult) -> Sifted:
    """What the files hold. The rules folded under each pick, and the unconfirmed, are only in the report."""
    record, n = stored.record["sifting"], stored.record["mining"]["n"]
    rows = _read_csv(stored, "shortlist.csv")
    picks = [_pick(row, n) for row in rows.to_dict("records")]
    funnel = Funnel(record["n_rules"], record["n_screened"], record["n_tested"], record["n_sound"])
    shortlist = Shortlist(
        picks,
        record["why_short"],
        [pick.rule for pick in picks],
        [],
        funnel,
        record["n_bands"],
        "antecedent_codes" in rows,
    )
    clusters, listed = json.loads(stored.read_text("clusters.json")), _read_csv(stored, "cluster_rules.csv")
    table = _read_csv(stored, "correlation.csv").set_index("measure")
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


def _read_csv(stored: StoredResult, name: str) -> pd.DataFrame:
    text = io.StringIO(stored.read_text(name))
    return pd.read_csv(text, keep_default_na=False, na_values=[""], float_precision="round_trip")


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
